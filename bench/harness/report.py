"""Outcomes as text, as a Markdown table and as a chart."""

from harness.checks import reference_of
from harness.contenders import LIBRARIES, OURS, library_of
from harness.outcome import by_group, mean_ratio
from harness.targets import MEGABYTE, assess

PHASES = ("fit", "predict")


def _seconds(result, phase):
    if phase not in result:
        return ""
    seconds = f"{result[phase]:.3g}" if result[phase] < 100 else f"{result[phase]:.0f}"
    return f">{seconds}" if "timed_out" in result else seconds


def _megabytes(result):
    return f"{result['memory'] / MEGABYTE:.0f}" if "memory" in result else ""


def _ratio(outcome, phase, rival=None):
    if (ratio := outcome.ratio(phase, rival)) is None:
        return ""
    theirs = outcome.results[rival or outcome.fastest_peer(phase)]
    return f"{'>' if 'timed_out' in theirs else ''}{ratio:.2f}x"


def _remarks(outcome, contender):
    result = outcome.results[contender]
    if "error" in result:
        yield "FAILED: " + result["error"].replace("\n", "\n      ")
    if stats := result.get("stats"):
        if lookups := stats["cache_hits"] + stats["cache_misses"]:
            yield f"cache hits {stats['cache_hits'] / lookups:.0%}"
        yield f"{stats['kernel_entries']:.2e} kernel entries in {stats['rounds']} rounds"
    is_reference = contender == reference_of(outcome.results)
    for finding in outcome.findings(contender):
        text = f"{finding.name} {finding.value:.4g}"
        if not finding.passed:
            verdict = "WRONG: over" if library_of(contender) == OURS else "over"
            yield f"{text} ({verdict} {finding.limit:g})"
        elif finding.name != "infeasibility" and (finding.value or not is_reference):
            yield text
    if is_reference:
        yield "reference"
    if "reused" in result:
        yield "saved"


def workload_text(outcome):
    """A heading, a line for each contender, and kernelcore's ratios."""
    lines = [f"{outcome.workload.name}: {outcome.workload}"]
    lines.append(f"  {'':24}{'fit, s':>8}{'predict, s':>12}{'added MB':>10}")
    for contender, result in outcome.results.items():
        fit, predict = (_seconds(result, phase) for phase in PHASES)
        remarks = ", ".join(_remarks(outcome, contender))
        lines.append(f"  {contender:24}{fit:>8}{predict:>12}{_megabytes(result):>10}  {remarks}")
    rivals = {"over the fastest peer": None}
    rivals |= {
        f"over {name[len(OURS) + 1 :]}": name for name in outcome.results if f"{OURS}/" in name
    }
    for label, rival in rivals.items():
        fit, predict = (_ratio(outcome, phase, rival) for phase in PHASES)
        if fit:
            lines.append(f"  {label:24}{fit:>8}{predict:>12}")
    return "\n".join(line.rstrip() for line in lines)


def _means(outcomes):
    for group, members in by_group(outcomes).items():
        means = {phase: mean_ratio(members, phase) for phase in PHASES}
        parts = [f"{phase} {mean:.2f}x over {n}" for phase, (mean, n) in means.items() if n]
        if parts:
            yield f"Geometric mean of {group} workloads: {', '.join(parts)}"


def _caveats(outcomes):
    """What a reader must know before quoting these figures."""
    results = [result for outcome in outcomes for result in outcome.results.values()]
    if reused := [result["settings"] for result in results if "reused" in result]:
        settings = {"threads={threads}, cache_size={cache_size}".format(**each) for each in reused}
        yield f"Peers' results are from a saved run ({'; '.join(sorted(settings))}), not this one."
    if any("timed_out" in result for result in results):
        yield "A time or ratio marked > is a lower bound: that fit met the time limit."
    cases = {
        "Not checked": lambda each: "fit" in each.ours and "measures" not in each.ours,
        "Not compared with a peer": lambda each: (
            "measures" in each.ours and not reference_of(each.results)
        ),
        "WRONG OR FAILED, and left out of the ratios": lambda each: each.is_wrong,
    }
    for label, applies in cases.items():
        if names := [outcome.workload.name for outcome in outcomes if applies(outcome)]:
            yield f"{label}: {', '.join(names)}."


def summary_text(outcomes):
    """Geometric means, targets and caveats."""
    targets = [f"{'met' if met else 'MISSED':7}{text}" for met, text in assess(outcomes)]
    sections = [list(_means(outcomes)), targets, list(_caveats(outcomes))]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _markdown_row(outcome):
    cells = {"Workload": outcome.workload.name}
    for library in LIBRARIES:
        variants = [
            result
            for contender, result in outcome.results.items()
            if library_of(contender) == library and "fit" in result
        ]
        best = min(variants, key=lambda result: result["fit"], default={})
        cells[f"{library} fit, s"] = _seconds(outcome.ours if library == OURS else best, "fit")
    gap = outcome.ours.get("measures", {}).get("gap")
    return cells | {
        "Fit ratio": _ratio(outcome, "fit"),
        "Predict, s": _seconds(outcome.ours, "predict"),
        "Predict ratio": _ratio(outcome, "predict"),
        "Added MB": _megabytes(outcome.ours),
        "KKT gap": "" if gap is None else f"{gap:.2e}",
    }


def markdown_text(outcomes):
    """A table for each group, without its empty columns."""
    blocks = []
    for group, members in by_group(outcomes).items():
        rows = [_markdown_row(outcome) for outcome in members]
        columns = [column for column in rows[0] if any(row[column] for row in rows)]
        table = [columns, ["---"] + ["---:"] * (len(columns) - 1)]
        table += [[row[column] for column in columns] for row in rows]
        blocks += [f"### {group}", "\n".join(f"| {' | '.join(cells)} |" for cells in table)]
        blocks += _means(members)
    return "\n\n".join([*blocks, *_caveats(outcomes)]) + "\n"


def draw_chart(outcomes, path):
    """Save a bar for each ratio. Returns False, drawing nothing, if there are none."""
    from matplotlib.figure import Figure

    raced = [outcome for outcome in outcomes if outcome.ratio("fit")]
    if not raced:
        return False
    phases = [phase for phase in PHASES if any(outcome.ratio(phase) for outcome in raced)]
    groups = list(by_group(raced))
    figure = Figure(figsize=(10, 1.6 + 0.27 * len(raced)), layout="constrained")
    panels = figure.subplots(1, len(phases), sharey=True, squeeze=False)[0]
    for panel, phase in zip(panels, phases, strict=True):
        for colour, group in enumerate(groups):
            shown = {
                row: outcome
                for row, outcome in enumerate(raced)
                if outcome.workload.group == group and outcome.ratio(phase)
            }
            # On a log axis, bars grow from 1: left is slower than the peer, right is faster.
            widths = [outcome.ratio(phase) - 1 for outcome in shown.values()]
            bars = panel.barh(list(shown), widths, left=1, color=f"C{colour}", label=group)
            panel.bar_label(bars, [_ratio(each, phase) for each in shown.values()], padding=3)
        ratios = [1, *filter(None, (outcome.ratio(phase) for outcome in raced))]
        low, high = min(ratios), max(ratios)
        room = max(high / low, 2) ** 0.25
        panel.set_xscale("log", base=2)
        panel.set(title=phase, xlim=(low / room if low < 1 else 1, high * room))
        panel.xaxis.set_major_formatter("{x:g}x")
        panel.axvline(1, color="black", linewidth=0.8)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_yticks(range(len(raced)), [outcome.workload.name for outcome in raced])
    panels[0].set_ylim(len(raced) - 0.4, -0.6)
    figure.suptitle("kernelcore's speed over the fastest peer")
    legend = panels[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=len(groups), frameon=False)
    figure.savefig(path, dpi=110)
    return True
