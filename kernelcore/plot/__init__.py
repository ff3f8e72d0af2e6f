"""Pictures of fitted models. Each function takes and returns matplotlib axes."""

try:
    import matplotlib  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError(
        "kernelcore.plot needs matplotlib. Install the extra: pip install 'kernelcore[plot]'"
    ) from error

from kernelcore.plot._boundary import decision_boundary
from kernelcore.plot._heatmap import search_heatmap
from kernelcore.plot._spectrum import spectrum

__all__ = ["decision_boundary", "search_heatmap", "spectrum"]
