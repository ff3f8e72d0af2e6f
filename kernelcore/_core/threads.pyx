"""The OpenMP runtime: its thread limit, and surviving a fork."""
import os

cdef extern from "openmp.h" nogil:
    bint KC_HAS_OPENMP
    int kc_max_threads()
    void kc_stop_threads()

HAS_OPENMP = KC_HAS_OPENMP


def max_threads():
    return kc_max_threads()


def _stop_threads():
    kc_stop_threads()


# A forked child would wait for ever on pool threads that it does not have.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_stop_threads)
