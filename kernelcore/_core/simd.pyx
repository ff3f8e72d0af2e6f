"""The choice of instruction set: the widest that the CPU runs, or KERNELCORE_SIMD."""
import os


cdef extern from "kernelcore.h" nogil:
    const kc_simd *kc_supported_simd(int index)

cdef const kc_simd *chosen


cdef const kc_simd *current() noexcept nogil:
    return chosen


def supported():
    """Names of the instruction sets that this CPU runs, narrowest first."""
    names = []
    while kc_supported_simd(len(names)):
        names.append(kc_supported_simd(len(names)).name.decode())
    return names


def selected():
    return chosen.name.decode()


def select(name):
    global chosen
    if name not in supported():
        raise ValueError(f"KERNELCORE_SIMD is {name!r}, but this CPU runs only {supported()}.")
    chosen = kc_supported_simd(supported().index(name))


select(os.environ.get("KERNELCORE_SIMD") or supported().pop())
