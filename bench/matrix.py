"""Race a seeded sample of estimators, kernels and inputs, to find where kernelcore is slow."""

import argparse
import json
from pathlib import Path
from statistics import geometric_mean
from time import monotonic

from crossing.cells import draw
from crossing.inputs import load, present
from crossing.models import peers_of
from crossing.verdict import judge, peer_shortfall
from crossing.worker import race
from harness.arguments import library_list, positive, run
from harness.contenders import LIBRARIES, OURS, is_installed, library_of
from joblib import cpu_count

_LEAST_PATIENCE = 0.3  # seconds; a first call pays for start-up


def _numbers(text):
    first, _, last = text.partition("-")
    return range(int(first), int(last or first) + 1)


def _parser():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add, number = parser.add_argument, positive(float)
    add("cells", nargs="*", type=_numbers, default=[range(300)], help="such as 7 or 20-39")
    add("--seed", type=int, default=0, help="another seed gives another sample")
    add("--match", default="", metavar="TEXT", help="only cells whose description has this")
    add("--max-rows", type=positive(int), metavar="N", help="only cells up to this size")
    add("--data", type=Path, metavar="DIR", help="without it, cells on public sets are skipped")
    add("--peers", type=library_list, default=list(LIBRARIES)[1:], metavar="A,B", help="libraries")
    add("--time-limit", type=number, default=20, metavar="SECONDS", help="for each call")
    add("--patience", type=number, default=5, metavar="N", help="stop a peer at N times our fit")
    add("--repeat", type=number, default=0.1, metavar="SECONDS", help="repeat a fit for this long")
    add(
        "--tries",
        type=positive(int),
        default=3,
        metavar="N",
        help="for a cell that kernelcore loses",
    )
    add("--seconds", type=number, help="start no cell after this long")
    add("--save", type=Path, metavar="JSONL", help="append each result to this file")
    add("--resume", action="store_true", help="skip the cells that --save's file holds")
    add("--list", action="store_true", help="describe the cells without running them")
    add("--report", type=Path, nargs="+", metavar="JSONL", help="only summarise saved results")
    return parser


def run_cell(cell, options):
    """A record of each contender's times, and of the checks on our answer."""
    job = load(cell, options.data)
    given, threads = present(job, cell.input), 1 if cell.one_thread else cpu_count()

    def time(contender, fit_limit):
        limits = fit_limit, options.time_limit, options.repeat
        return race(contender, given, threads, cell.cache_size, *limits)

    ours, peers = time(OURS, options.time_limit), {}
    for peer in peers_of(cell):
        if library_of(peer) in options.peers and is_installed(library_of(peer)):
            limit = options.time_limit
            if not cell.waits and "fit" in ours["seconds"]:
                limit = min(limit, max(options.patience * ours["seconds"]["fit"], _LEAST_PATIENCE))
            peers[peer] = time(peer, limit)

    answers = {name: result.pop("answer", None) for name, result in ({OURS: ours} | peers).items()}
    answer, reference = answers[OURS], answers.get(peers_of(cell)[0])
    findings = judge(job, answer, reference, cell.input == "float32") if answer else []
    record = {"seed": cell.seed, "number": cell.number, "cell": str(cell)}
    record["shortfall"] = answer and reference and peer_shortfall(job, answer, reference)
    wrong = [
        f"{each.name} {each.value:.3g} > {each.limit:.3g}" for each in findings if not each.passed
    ]
    record |= {"ours": ours, "peers": peers, "checks": len(findings), "wrong": wrong}
    for _ in range(options.tries - 1):
        if all(ratio >= 1 for ratio, _ in ratios(record)):
            break
        for contender, result in ({OURS: ours} | peers).items():
            if not result.keys() & {"stopped", "error"}:
                _keep_best(result, time(contender, options.time_limit))
    return record


def _keep_best(result, again):
    for method, seconds in again["seconds"].items():
        result["seconds"][method] = min(result["seconds"][method], seconds)


def ratios(record):
    """For each method that can be compared: the fastest peer's time over ours, and that as text."""
    ours = record["ours"]
    if record["wrong"]:
        return
    for method, seconds in ours["seconds"].items():
        times = {
            name: peer["seconds"][method]
            for name, peer in record["peers"].items()
            if method in peer["seconds"]
        }
        name = min(times, key=times.get, default=None)
        if name is None:
            continue
        stopped = [each.get("stopped") == method for each in (ours, record["peers"][name])]
        if not all(stopped):
            ratio, bound = times[name] / seconds, "under " * stopped[0] + "over " * stopped[1]
            theirs = f"{name} {times[name]:.3g} s"
            if method == "fit" and record.get("shortfall"):
                theirs += f"; the reference's {record['shortfall']}"
            elif method == "fit" and "ConvergenceWarning" in str(record["peers"][name]):
                theirs += ", not converged"
            yield ratio, f"{method} {bound}{ratio:.2f}x ({seconds:.3g} s, {theirs})"


def remarks(record):
    ours, peers = record["ours"], record["peers"]
    if record["wrong"]:
        yield f"WRONG: {', '.join(record['wrong'])}"
    if "error" in ours:
        refused = peers and all("error" in peer for peer in peers.values())
        yield f"{'refused by all' if refused else 'FAILED'}: {ours['error']}"
    elif "stopped" in ours:
        yield f"stopped: our {ours['stopped']} took over {ours['seconds'][ours['stopped']]:g} s"
    elif not record["checks"]:
        yield "not checked: the peer did not finish"
    yield from ours.get("warnings", [])
    for name, peer in peers.items():
        if "error" in peer and "error" not in ours:
            yield f"{name} failed: {peer['error'][:150]}"


def _title(record):
    return f"cell {record['number']} (seed {record['seed']}): {record['cell']}"


def summary(records, worst=15):
    """The remarks, then the smallest ratios, with the worst last."""
    lines = [f"{_title(record)}\n    {text}" for record in records for text in remarks(record)]
    ranked = sorted((*pair, _title(record)) for record in records for pair in ratios(record))
    if ranked:
        values = [ratio for ratio, _, _ in ranked]
        lines.append(
            f"\n{len(records)} cells, {len(values)} ratios, {sum(v < 1 for v in values)} under 1x. "
            f"Geometric mean, with bounds at face value: {geometric_mean(values):.2f}x. The worst:"
        )
        shown = ranked[: max(worst, sum(value < 1 for value in values))]
        lines += [f"{text}\n    {title}" for _, text, title in reversed(shown)]
    return "\n".join(lines)


def read_records(paths):
    """By seed and number. A cell's last result stands."""
    records = [json.loads(line) for path in paths for line in path.read_text().splitlines()]
    return {(record["seed"], record["number"]): record for record in records}


def _run_cells(cells, options):
    deadline = monotonic() + (options.seconds or float("inf"))
    for cell in cells:
        if monotonic() > deadline:
            break
        try:
            record = run_cell(cell, options)
        except FileNotFoundError as error:
            print(f"cell {cell.number}: skipped, since {error.filename} is missing")
            continue
        lines = [_title(record), *(text for _, text in ratios(record)), *remarks(record)]
        print(*lines, sep="\n    ", flush=True)
        if options.save:
            with options.save.open("a") as file:
                print(json.dumps(record), file=file)
        yield record


def main(arguments=None):
    """Returns 1 if kernelcore failed or gave a wrong answer. A slow cell is only reported."""
    parser = _parser()
    options = parser.parse_intermixed_args(arguments)
    if options.resume and not options.save:
        parser.error("--resume needs --save")
    try:
        resumed = [options.save] if options.resume and options.save.exists() else []
        saved = read_records(options.report or resumed)
    except (OSError, ValueError) as error:
        parser.error(f"cannot read the saved results: {error}")
    cells = [
        cell
        for cell in (draw(options.seed, number) for each in options.cells for number in each)
        if options.match in str(cell)
        and cell.rows <= (options.max_rows or cell.rows)
        and (cell.seed, cell.number) not in saved
    ]
    if options.list:
        print(*(f"cell {cell.number}: {cell}" for cell in cells), sep="\n")
        return 0
    if options.save:
        options.save.parent.mkdir(parents=True, exist_ok=True)
    records = list(saved.values() if options.report else _run_cells(cells, options))
    print(f"\nSummary\n{summary(records)}")
    texts = [text for record in records for text in remarks(record)]
    return int(any(text.startswith(("WRONG", "FAILED")) for text in texts))


if __name__ == "__main__":
    run(main)
