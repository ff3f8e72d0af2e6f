"""Race kernelcore against its peers, checking every answer in the run that times it."""

import argparse
import json
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from harness import report
from harness.arguments import library_list, positive, run
from harness.checks import measure
from harness.contenders import LIBRARIES, ONE_THREAD, OURS, contenders_for, is_installed, library_of
from harness.outcome import Outcome, save, saved_peers
from harness.timing import run_contender
from harness.workloads import load, select
from joblib import cpu_count


def _parser():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help="workloads, or the groups svc family kernels linear search limits")
    add("--data", type=Path, metavar="DIR", help="the public data sets (default: built-in data)")
    add(
        "--contenders",
        type=library_list,
        default=list(LIBRARIES),
        metavar="A,B",
        help=f"some of {','.join(LIBRARIES)}",
    )
    add("--threads", type=positive(int), default=cpu_count(), metavar="N", help="for everyone")
    add("--scaling", action="store_true", help="also time kernelcore on one thread")
    add("--cache-size", type=positive(float), metavar="MB", help="for everyone")
    add("--time-limit", type=positive(float), metavar="SECONDS", help="for each fit")
    add("--no-checks", action="store_true", help="time without checking the answers")
    add("--save", type=Path, metavar="JSON", help="add the results to this file")
    add("--reuse", type=Path, metavar="JSON", help="take the peers' results from this file")
    add("--markdown", type=Path, metavar="FILE", help="write the results as tables")
    add("--chart", type=Path, default=Path("build/race.png"), metavar="PNG", help="%(default)s")
    return parser


def _race(workload, libraries, saved, options):
    job = load(workload.name, options.data)
    contenders = [each for each in contenders_for(workload) if library_of(each) in libraries]
    if options.scaling and OURS in contenders:
        contenders.insert(1, ONE_THREAD)
    results = {}
    for contender in contenders:
        threads = 1 if contender == ONE_THREAD else options.threads
        result = run_contender(contender, job, threads, options.cache_size, options.time_limit)
        result["settings"] = {"threads": threads, "cache_size": options.cache_size}
        answer = result.pop("answer", None)
        if answer and not options.no_checks:
            result["measures"] = measure(job, answer)
        results[contender] = result
    for contender, result in saved_peers(saved, workload).items():
        if library_of(contender) in options.contenders:
            results[contender] = result
    return Outcome(workload, results, job.data_bytes)


def main(arguments=None):
    """Returns 1 if kernelcore failed or gave a wrong answer. A missed target is only reported."""
    parser = _parser()
    options = parser.parse_intermixed_args(arguments)
    if options.data and not options.data.is_dir():
        parser.error(f"--data: {options.data} is not a folder")
    try:
        workloads = select(options.names, options.data)
        saved = json.loads(options.reuse.read_text()) if options.reuse else {}
    except (OSError, ValueError) as error:
        parser.error(str(error))
    for path in filter(None, [options.save, options.markdown, options.chart]):
        path.parent.mkdir(parents=True, exist_ok=True)

    libraries = []
    for library in options.contenders:
        distribution = LIBRARIES[library][1]
        if options.reuse and library != OURS:
            continue
        if is_installed(library):
            libraries.append(library)
            print(f"{library}: {distribution} {version(distribution)}")
        elif library == OURS:
            parser.error("kernelcore is not installed; `python3 run.py race` installs it")
        else:
            print(f"{library}: skipped, since {distribution} is not installed")
    print(f"Threads: {options.threads}\n")

    outcomes = []
    for workload in workloads:
        try:
            outcome = _race(workload, libraries, saved, options)
        except FileNotFoundError as error:
            print(f"{workload.name}: skipped, since {error.filename} is missing\n")
            continue
        outcomes.append(outcome)
        print(report.workload_text(outcome), end="\n\n", flush=True)
        if options.save:
            save(outcome, options.save)
    if not outcomes:
        parser.error("no data set was found; bench/README.md describes the files")

    print(report.summary_text(outcomes))
    if options.markdown:
        options.markdown.write_text(report.markdown_text(outcomes))
    if not find_spec("matplotlib"):
        print("Chart: skipped, since matplotlib is not installed")
    elif report.draw_chart(outcomes, options.chart):
        print(f"Chart: {options.chart}")
    return int(any(outcome.is_wrong for outcome in outcomes))


if __name__ == "__main__":
    run(main)
