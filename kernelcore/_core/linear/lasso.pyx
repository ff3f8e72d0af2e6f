"""Two ways to lower a quadratic plus |w|_1: sweeps find the signs, and slides the values."""
from libc.math cimport INFINITY, fabs, hypot
from libc.stdint cimport int64_t

from kernelcore._core.linear.loss cimport shrink
from kernelcore._core.linear.rows cimport kc_dense_add, kc_dense_dot, kc_rotate


cpdef bint lasso_sweeps(
    const double[:, ::1] hessian, double[::1] gradient, double[::1] w, double goal, int sweeps
) noexcept nogil:
    """Descend on a quadratic plus |w|_1. Return whether no variable moved by more than `goal`.

    `gradient` is the quadratic's at w, and moves are measured by their effect on it.
    """
    cdef int64_t j, size = w.shape[0]
    cdef double move, worst = INFINITY
    with nogil:
        while sweeps > 0 and worst > goal:
            sweeps -= 1
            worst = 0
            for j in range(size):
                move = shrink(hessian[j, j] * w[j] - gradient[j], 1)
                move = (move / hessian[j, j] if move != 0 else 0) - w[j]
                if move != 0:
                    w[j] += move
                    kc_dense_add(move, &hessian[j, 0], &gradient[0], size)
                    worst = max(worst, fabs(move) * hessian[j, j])
    return worst <= goal


def slide(double[:, ::1] upper, double[::1] pull, double[::1] w, double[::1] move, int64_t limit):
    """Move w towards w + H^-1 pull, where H = upper' upper, and hold at zero those that reach it.

    Ends at the minimum over the others, or after `limit` stops. A held weight's row is rotated
    into the rows below, so the last are the cheapest to hold. Overwrites every array.
    """
    cdef int64_t i, k, n = w.shape[0]
    cdef double step, length, cosine, sine
    with nogil:
        for i in range(n):
            pull[i] /= upper[i, i]
            kc_dense_add(-pull[i], &upper[i, i + 1], &pull[i + 1], n - i - 1)
        for _ in range(limit):
            step, k = 1, -1
            for i in range(n - 1, -1, -1):
                move[i] = 0
                if w[i] != 0:
                    move[i] = (pull[i] - kc_dense_dot(&upper[i, i], &move[i], n - i)) / upper[i, i]
                    if w[i] * move[i] < 0 and -w[i] / move[i] < step:
                        step, k = -w[i] / move[i], i
            for i in range(n):
                w[i] += step * move[i]
                pull[i] *= 1 - step
            if k < 0:
                break
            w[k] = 0
            for i in range(k + 1, n):
                if w[i] != 0:
                    length = hypot(upper[i, i], upper[k, i])
                    cosine, sine = upper[i, i] / length, upper[k, i] / length
                    kc_rotate(cosine, sine, &upper[i, i], &upper[k, i], n - i)
                    kc_rotate(cosine, sine, &pull[i], &pull[k], 1)
