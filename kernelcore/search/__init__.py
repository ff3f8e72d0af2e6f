"""Cross-validated grid searches that share work between their points."""

from kernelcore.search._results import GridEdgeWarning
from kernelcore.search._ridge import KernelRidgeCV
from kernelcore.search._svm import SVCCV, SVRCV

__all__ = ["SVCCV", "SVRCV", "GridEdgeWarning", "KernelRidgeCV"]
