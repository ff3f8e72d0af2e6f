"""What this installation is and what it runs on, for bug reports and benchmarks."""

import platform
from importlib import metadata

from kernelcore._core import simd, threads
from kernelcore._solve.resources import MEGABYTE, cache_bytes, core_count, thread_count

__all__ = ["show_config"]


def show_config() -> None:
    """Print the version, the instruction set, the threads and the main dependencies' versions."""
    threading = "OpenMP" if threads.HAS_OPENMP else "built without OpenMP"
    facts = {
        "kernelcore": metadata.version("kernelcore"),
        "instruction set": f"{simd.selected()} (this CPU runs {', '.join(simd.supported())})",
        "threads": f"{thread_count(None)} ({threading}; cores available: {core_count()})",
        "automatic cache": f"up to {cache_bytes('auto') // MEGABYTE} MB",
        "platform": platform.platform(),
        "python": platform.python_version(),
        **{name: metadata.version(name) for name in ("numpy", "scipy", "scikit-learn")},
    }
    for name, fact in facts.items():
        print(f"{name + ':':<17}{fact}")
