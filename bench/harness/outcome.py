"""One workload's results, and the ratios and verdict that follow from them."""

import json
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from harness.checks import judge, reference_of
from harness.contenders import OURS, library_of
from harness.workloads import Workload


@dataclass
class Outcome:
    """`results` maps each contender to its timings, with `measures` if its answer was checked."""

    workload: Workload
    results: dict
    data_bytes: int

    @property
    def ours(self):
        return self.results.get(OURS, {})

    def findings(self, contender):
        if "measures" not in self.results[contender]:
            return []
        reference = reference_of(self.results)
        compared = self.results[reference]["measures"] if reference else None
        return judge(self.workload, self.results[contender]["measures"], compared)

    @property
    def is_wrong(self):
        """Whether a kernelcore run failed or gave a wrong answer."""
        return any(
            "error" in result or not all(finding.passed for finding in self.findings(contender))
            for contender, result in self.results.items()
            if library_of(contender) == OURS
        )

    def fastest_peer(self, phase):
        """The name of the peer with the least "fit" or "predict" time, or None."""
        times = {
            contender: result[phase]
            for contender, result in self.results.items()
            if library_of(contender) != OURS and phase in result
        }
        return min(times, key=times.get, default=None)

    def ratio(self, phase, rival=None):
        """A rival's time over ours: by default the fastest peer's. None unless ours counts."""
        theirs = self.results.get(rival or self.fastest_peer(phase), {})
        if phase not in theirs or phase not in self.ours or "timed_out" in self.ours:
            return None
        return None if self.is_wrong else theirs[phase] / self.ours[phase]


def by_group(outcomes):
    groups = {}
    for outcome in outcomes:
        groups.setdefault(outcome.workload.group, []).append(outcome)
    return groups


def mean_ratio(outcomes, phase):
    """The geometric mean of the ratios that exist, and how many those are."""
    ratios = [ratio for outcome in outcomes if (ratio := outcome.ratio(phase))]
    return geometric_mean(ratios) if ratios else None, len(ratios)


def saved_peers(saved, workload):
    """The peers' results in a saved race, provided that it ran the same call on the same data."""
    entry = saved.get(workload.name, {})
    if entry.get("call") != str(workload):
        return {}
    return {
        contender: result | {"reused": True}
        for contender, result in entry["results"].items()
        if library_of(contender) != OURS and "error" not in result
    }


def save(outcome, path: Path):
    """Put an outcome into the JSON file, keeping the other workloads and peers that it holds."""
    saved = json.loads(path.read_text()) if path.exists() else {}
    results = saved_peers(saved, outcome.workload) | outcome.results
    saved[outcome.workload.name] = {"call": str(outcome.workload), "results": results}
    draft = path.with_name(f"{path.name}.part")
    draft.write_text(json.dumps(saved))
    draft.replace(path)
