"""Models on a few landmarks, for more rows than an exact fit can take."""

from kernelcore.approximate._models import NystroemRidge, NystroemSVC

__all__ = ["NystroemRidge", "NystroemSVC"]
