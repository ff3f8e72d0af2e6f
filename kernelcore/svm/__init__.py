"""Kernel support vector machines with scikit-learn's interface."""

from kernelcore.svm._classifiers import SVC, NuSVC
from kernelcore.svm._one_class import OneClassSVM
from kernelcore.svm._regressors import SVR, NuSVR

__all__ = ["SVC", "SVR", "NuSVC", "NuSVR", "OneClassSVM"]
