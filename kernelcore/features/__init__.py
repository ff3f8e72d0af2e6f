"""Explicit feature maps, whose dot products equal or approximate a kernel."""

from kernelcore.features._fourier import RBFSampler
from kernelcore.features._landmarks import LandmarkFeatures, Nystroem
from kernelcore.features._polynomial import PolynomialMap

__all__ = ["LandmarkFeatures", "Nystroem", "PolynomialMap", "RBFSampler"]
