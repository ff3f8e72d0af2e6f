"""Some of SciPy's LAPACK and BLAS, without the GIL that its Python wrappers hold.

The pointers are looked up on import, as a cimport would do, so that building needs no SciPy.
LAPACK reads by column: its upper triangle is the lower one here.
"""
from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer

import numpy as np
from scipy.linalg import cython_blas, cython_lapack

ctypedef void (*Factorise)(const char *, int *, double *, int *, int *) noexcept nogil
ctypedef void (*DivideOne)(const char *, const char *, const char *, int *, const double *, int *,
                           double *, int *) noexcept nogil
ctypedef void (*Reduce)(const char *, int *, double *, int *, double *, double *, double *,
                        double *, int *, int *) noexcept nogil
ctypedef void (*Reflect)(const char *, const char *, const char *, int *, int *, double *, int *,
                         double *, double *, int *, double *, int *, int *) noexcept nogil
ctypedef void (*Multiply)(const char *, const char *, int *, int *, int *, double *, double *,
                          int *, double *, int *, double *, double *, int *) noexcept nogil
ctypedef void (*Divide)(const char *, const char *, const char *, const char *, int *, int *,
                        double *, const double *, int *, double *, int *) noexcept nogil


cdef void *routine(str name, library=cython_lapack) except NULL:
    capsule = library.__pyx_capi__[name]
    cdef bytes signature = PyCapsule_GetName(capsule)
    if not signature.endswith(b", int *)"):
        raise ImportError(f"SciPy's {name} has the unknown signature {signature.decode()}.")
    return PyCapsule_GetPointer(capsule, signature)


cdef Factorise dpotrf = <Factorise>routine("dpotrf")
cdef Reduce dsytrd = <Reduce>routine("dsytrd")
cdef Reflect dormtr = <Reflect>routine("dormtr")
cdef Multiply dgemm = <Multiply>routine("dgemm", cython_blas)
cdef Divide dtrsm = <Divide>routine("dtrsm", cython_blas)
cdef DivideOne dtrsv = <DivideOne>routine("dtrsv", cython_blas)


def cholesky_upper(double[:, ::1] matrix):
    """Overwrite the upper triangle with Cholesky's factor. False if there is none."""
    cdef int n = matrix.shape[0], failed = 0
    if matrix.shape[1] != n:
        raise ValueError("Only a square matrix can be factorised.")
    if n:
        with nogil:
            dpotrf("L", &n, &matrix[0, 0], &n, &failed)
    return not failed


def cholesky_strip(double[:, ::1] matrix, int start, int width):
    """The same for some columns of the lower triangle, once all those before them are done."""
    cdef int n = matrix.shape[0], height = n - start, failed = 0
    cdef double one = 1, minus = -1
    if matrix.shape[1] != n or not 0 <= start < n or width < 1:
        raise ValueError("The strip does not lie in a square matrix.")
    width = min(width, height)
    cdef int below = height - width
    cdef double *done = &matrix[start, 0]
    cdef double *corner = done + start
    with nogil:
        if start:
            dgemm("T", "N", &width, &height, &start, &minus, done, &n, done, &n, &one, corner, &n)
        dpotrf("U", &width, corner, &n, &failed)
        if below and not failed:
            dtrsm("L", "U", "T", "N", &width, &below, &one, corner, &n,
                  &matrix[start + width, start], &n)
    return not failed


def substitute(const double[:, ::1] factor, double[:, ::1] rows, bint upper=False,
               bint forward=True, bint back=True):
    """Overwrite each row with the solution for that right-hand side, or do one half of that."""
    cdef int n = rows.shape[1], count = rows.shape[0], stride = 1, half
    cdef double one = 1
    cdef const char *triangle = b"L" if upper else b"U"
    cdef const char *transposed
    if not factor.shape[0] == factor.shape[1] == n:
        raise ValueError("The factor does not fit the right-hand sides.")
    with nogil:
        for half in range(not forward, 1 + back if n and count else 0):
            transposed = <const char *>"N" if half != upper else <const char *>"T"
            if count == 1:  # dtrsm would pack the whole factor
                dtrsv(triangle, transposed, "N", &n, &factor[0, 0], &n, &rows[0, 0], &stride)
            else:
                dtrsm("L", triangle, transposed, "N", &n, &count, &one, &factor[0, 0], &n,
                      &rows[0, 0], &n)


cdef class Tridiagonal:
    """Q' A Q for a symmetric A, which is overwritten with Q's reflectors."""
    cdef readonly object diagonal, beside
    cdef double[:, ::1] reflectors
    cdef double[::1] scales

    def __cinit__(self, double[:, ::1] matrix not None):
        cdef int n = matrix.shape[0], room = 16 * n, failed = 0  # sets LAPACK's block size
        if not 0 < n == matrix.shape[1]:
            raise ValueError("Only a square matrix can be made tridiagonal.")
        bands = np.zeros((2, n))
        cdef double[:, ::1] out = bands
        cdef double[::1] work = np.empty(room)
        self.reflectors, self.scales = matrix, np.empty(n)
        self.diagonal, self.beside = bands[0], bands[1, :n - 1]
        with nogil:
            dsytrd("L", &n, &matrix[0, 0], &n, &out[0, 0], &out[1, 0], &self.scales[0], &work[0],
                   &room, &failed)

    def rotate(self, columns, bint back):
        """Return Q' @ columns, or with `back` Q @ columns."""
        result = np.array(columns, np.float64, order="F")
        cdef double[::1, :] out = result
        cdef int n = out.shape[0], count = out.shape[1], failed = 0
        cdef int room = count + 1 if count < 8 else 64 * (count + 65)  # a few do not repay blocks
        cdef double[::1] work = np.empty(room)
        cdef const char *transposed = b"N" if back else b"T"
        if n != self.scales.shape[0]:
            raise ValueError("The columns do not fit the matrix.")
        with nogil:
            dormtr("L", "L", transposed, &n, &count, &self.reflectors[0, 0], &n, &self.scales[0],
                   &out[0, 0], &n, &work[0], &room, &failed)
        return result
