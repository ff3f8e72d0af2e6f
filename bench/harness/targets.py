"""The speed and memory targets. A ratio is the fastest peer's time over kernelcore's."""

from statistics import geometric_mean

from harness.contenders import ONE_THREAD, OUR_GRID
from harness.outcome import by_group, mean_ratio
from harness.workloads import PUBLIC, SVMS

MEGABYTE = 2**20

# (group, phase): the least ratio as a geometric mean, and on each workload.
RATIOS = {
    ("svc", "fit"): (6, 2),
    ("svc", "predict"): (2.5, 1),
    ("family", "fit"): (4, 2),
    ("family", "predict"): (None, 1),
    ("kernels", "fit"): (4, 1.5),
    ("linear", "fit"): (3, 2),
    ("search", "fit"): (15, 10),
}
FIT_RATIO_OF = {"gram16": 8, "ridge": 8, "nystroem": 1.25, "svc_linear": 10}
SVC_OVER_LIBSVM = 20  # As a geometric mean, over the faster of its two builds.
UNSCALED_OVER_LIBSVM = 10
SEARCH_OVER_OUR_GRID = 2
TWO_THREADS_OVER_ONE = 1.6  # For svc fits that take one thread over a second.
MOST_TIME_FOR_TEN_TIMES_THE_ROWS = 15

AUTO_CACHE_MB = 2048
SPARE_MB = 100  # An SVM may add its cache, three times its data, and this.
MEMORY_MB_OF = {"kpca_large": 3e9 / MEGABYTE, "ridge_large": 3e9 / MEGABYTE}


def assess(outcomes):
    """Each target that these outcomes bear on, as (met, what was measured against what)."""
    public = [outcome for outcome in outcomes if outcome.workload in PUBLIC]
    for name, value, least in _speed_targets(public):
        if value is not None:
            yield value >= least, f"{name}: {value:.2f}x, at least {least:g}x"
    for name, value, most, unit in _ceilings(outcomes):
        yield value <= most, f"{name}: {value:.1f}{unit}, at most {most:.0f}{unit}"


def _speed_targets(outcomes):
    groups = by_group(outcomes)
    for (group, phase), (mean, each) in RATIOS.items():
        for outcome in groups.get(group, []):
            name = outcome.workload.name
            least = FIT_RATIO_OF.get(name, each) if phase == "fit" else each
            yield f"{name} {phase}", outcome.ratio(phase), least
        value, count = mean_ratio(groups.get(group, []), phase)
        if mean and count == sum(workload.group == group for workload in PUBLIC):
            yield f"{group} {phase}, geometric mean", value, mean

    over_libsvm = [
        min(filter(None, (each.ratio("fit", build) for build in ("sklearn", "libsvm"))), default=0)
        for each in groups.get("svc", [])
    ]
    if sum(map(bool, over_libsvm)) == sum(workload.group == "svc" for workload in PUBLIC):
        yield "svc fit over LIBSVM, geometric mean", geometric_mean(over_libsvm), SVC_OVER_LIBSVM

    for outcome in outcomes:
        name = outcome.workload.name
        yield f"{name} over {OUR_GRID}", outcome.ratio("fit", OUR_GRID), SEARCH_OVER_OUR_GRID
        if name == "unscaled":
            yield f"{name} over LIBSVM", outcome.ratio("fit", "sklearn"), UNSCALED_OVER_LIBSVM
        if (
            outcome.workload.group == "svc"
            and outcome.results.get(ONE_THREAD, {}).get("fit", 0) > 1
        ):
            yield f"{name} over one thread", outcome.ratio("fit", ONE_THREAD), TWO_THREADS_OVER_ONE


def _ceilings(outcomes):
    finished = {each.workload.name: each for each in outcomes if "memory" in each.ours}
    for name, outcome in finished.items():
        most = MEMORY_MB_OF.get(name)
        if outcome.workload.call in (*SVMS, "SVCCV"):
            cache = outcome.ours["settings"]["cache_size"] or AUTO_CACHE_MB
            most = cache + 3 * outcome.data_bytes / MEGABYTE + SPARE_MB
        if most:
            yield f"{name} memory", outcome.ours["memory"] / MEGABYTE, most, " MB"
    if finished.keys() >= {"linear_all", "linear_tenth"}:
        growth = finished["linear_all"].ours["fit"] / finished["linear_tenth"].ours["fit"]
        yield "linear_all time over linear_tenth", growth, MOST_TIME_FOR_TEN_TIMES_THE_ROWS, "x"
