"""Arrays to LIBSVM text, whatever the locale."""
from cpython.conversion cimport PyOS_double_to_string
from cpython.mem cimport PyMem_Free
from libc.math cimport fabs, signbit
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy, strlen

# Characters in a word and its space: 20 for an index, a colon, and 24 for a double.
cdef int64_t WORD_ROOM = 48


cdef char *put_integer(char *out, uint64_t number) noexcept:
    cdef char[20] digits
    cdef int first = 20
    while number or first == 20:
        first -= 1
        digits[first] = c"0" + number % 10
        number //= 10
    memcpy(out, &digits[first], 20 - first)
    return out + 20 - first


cdef char *put_real(char *out, double value, int digits) except NULL:
    if fabs(value) < 1e6 and value == <int64_t>value:
        out[0] = c"-"
        return put_integer(out + (signbit(value) != 0), <uint64_t>fabs(value))
    cdef char *text = PyOS_double_to_string(value, c"g" if digits else c"r", digits, 0, NULL)
    cdef size_t length = strlen(text)
    memcpy(out, text, length)
    PyMem_Free(text)
    return out + length


def print_rows(const double[:, ::1] targets, const double[::1] values, const int64_t[::1] indices,
               const int64_t[::1] starts, int base, int target_digits, int value_digits,
               bint closing_space):
    """Return the lines. Digits are as in %g, from 6 to 17, or 0 for the fewest that read back."""
    cdef bytearray text = bytearray(WORD_ROOM * (targets.size + values.shape[0]))
    cdef char *out = text
    cdef int64_t row, k
    for row in range(targets.shape[0]):
        for k in range(targets.shape[1]):
            out = put_real(out, targets[row, k], target_digits) + 1
            (out - 1)[0] = c" "
        for k in range(starts[row], starts[row + 1]):
            out = put_integer(out, <uint64_t>indices[k] + base) + 1
            (out - 1)[0] = c":"
            out = put_real(out, values[k], value_digits) + 1
            (out - 1)[0] = c" "
        out += closing_space
        (out - 1)[0] = c"\n"
    return (<char *>text)[:out - <char *>text]
