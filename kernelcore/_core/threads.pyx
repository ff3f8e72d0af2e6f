"""The OpenMP runtime: its thread limit, and surviving a fork."""
import os

cdef extern from "openmp.h" nogil:
    bint KC_HAS_OPENMP, KC_STOPS_THREADS
    int kc_max_threads()
    void kc_stop_threads()

HAS_OPENMP = KC_HAS_OPENMP
cdef bint usable = KC_HAS_OPENMP


def are_usable():
    return usable


def max_threads():
    return kc_max_threads() if usable else 1


def _before_fork():
    kc_stop_threads()


def _in_child():
    global usable
    usable = usable and KC_STOPS_THREADS


# A forked child would wait for ever on pool threads that it does not have.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
