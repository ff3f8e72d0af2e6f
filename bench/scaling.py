"""How an exact SVC(C=10, gamma=0.5) fit grows with the rows of covtype, beside a peer."""

import argparse
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from harness.arguments import library_list, positive, run
from harness.contenders import OURS, is_installed
from harness.duals import binary_gap
from harness.targets import MEGABYTE
from harness.timing import run_contender
from harness.workloads import load
from joblib import cpu_count

PARAMS = {"C": 10, "gamma": 0.5}
ROWS = [25_000, 50_000, 100_000, 200_000, 500_000]
BUILT_IN_ROWS = [5_000, 10_000, 20_000, 40_000]
TOL = 1e-3
_COLUMNS = ["Rows", "Contender", "Fit, s", "Over ours", "KKT gap", "Accuracy", "Vectors", "Peak MB"]


def _parser():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", type=positive(int), help=f"default: {ROWS}")
    add("--data", type=Path, metavar="DIR", help="holds covtype.npz (default: generated data)")
    add("--contenders", type=library_list, metavar="A,B", help="default: ours and the best peer")
    add("--time-limit", type=positive(float), default=600, metavar="SECONDS", help="for a peer")
    add("--check-rows", type=positive(int), metavar="N", help="take the gap on N rows, not all")
    add("--save", type=Path, metavar="JSON", help="add to this file, and show all that it holds")
    return parser


def measure(contender, job, time_limit, check_rows):
    result = run_contender(contender, job, cpu_count(), time_limit=time_limit)
    if answer := result.pop("answer", None):
        # The training rows are already in random order.
        rows = np.arange(len(job.y))[:check_rows]
        result |= {
            "gap": binary_gap(job, answer, rows),
            "checked": len(rows),
            "accuracy": float(np.mean(answer["output"] == job.y_test)),
            "vectors": len(answer["support_"]),
        }
    return result


def is_right(result):
    return result.get("gap", np.inf) <= TOL


def _line(cells):
    return f"| {' | '.join(cells)} |"


def table_row(rows, contender, results):
    result, ours = results[contender], results.get(OURS, {})
    if "error" in result:
        return _line([f"{rows:,}", contender, f"FAILED: {result['error'].splitlines()[-1]}"])
    bound = ">" * ("timed_out" in result)
    cells = [f"{rows:,}", contender, f"{bound}{result['fit']:.2f}"]
    has_ratio = contender != OURS and is_right(ours)
    cells.append(f"{bound}{result['fit'] / ours['fit']:.1f}x" if has_ratio else "")
    if bound:
        return _line(cells + [""] * 4)
    gap = f"{result['gap']:.2e}" + " (over tol)" * (not is_right(result))
    gap += f" on {result['checked']:,} rows" * (result["checked"] < rows)
    peak = f"{result['peak'] / MEGABYTE:.0f}"
    return _line([*cells, gap, f"{result['accuracy']:.4f}", f"{result['vectors']:,}", peak])


def main(arguments=None):
    """Returns 1 if kernelcore failed or ended over tol."""
    parser = _parser()
    options = parser.parse_intermixed_args(arguments)
    name, sizes = ("covtype", ROWS) if options.data else ("clusters16", BUILT_IN_ROWS)
    contenders = options.contenders or [OURS, "intelex" if is_installed("intelex") else "sklearn"]
    saved = json.loads(options.save.read_text()) if options.save and options.save.exists() else {}
    table, stopped = saved.setdefault(name, {}), set()
    for rows in sorted(options.rows or sizes):
        try:
            job = replace(load(name, options.data, rows), params=PARAMS)
        except FileNotFoundError as error:
            parser.error(f"{error.filename} is missing; bench/README.md describes the files")
        if len(job.y) < rows:
            parser.error(f"{name} has only {len(job.y):,} rows")
        results = table.setdefault(str(rows), {})
        for contender in [each for each in contenders if each not in stopped]:
            limit = None if contender == OURS else options.time_limit
            results[contender] = measure(contender, job, limit, options.check_rows)
            if "timed_out" in results[contender]:
                stopped.add(contender)
            print(table_row(rows, contender, results), flush=True)
            if options.save:
                options.save.write_text(json.dumps(saved))

    print(f"\nSVC(C={PARAMS['C']}, gamma={PARAMS['gamma']}) on {name}, {cpu_count()} threads\n")
    print(_line(_COLUMNS), _line(["---:", "---"] + ["---:"] * 6), sep="\n")
    for rows in sorted(table, key=int):
        for contender in table[rows]:
            print(table_row(int(rows), contender, table[rows]))
    return int(not all(is_right(results[OURS]) for results in table.values() if OURS in results))


if __name__ == "__main__":
    run(main)
