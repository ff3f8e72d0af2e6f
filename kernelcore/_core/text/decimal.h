/* Decimal text to the nearest double, whatever the locale. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { POWER_REACH = 280, WORD_DIGITS = 19, DECIDING_DIGITS = 770 };

/* 10^q is in [mantissa, mantissa + 1) * 2^exponent, and the mantissa's top bit is set.
   Entry q + POWER_REACH; the module fills them in. */
static struct {
    uint64_t mantissa;
    int64_t exponent;
} powers_of_ten[2 * POWER_REACH + 1];

static inline int is_digit(char c) { return (unsigned char)(c - '0') < 10; }

/* Append a run of digits to *number, which wraps after 19 of them. */
static inline const char *read_digits(const char *p, uint64_t *number) {
    uint64_t sum = *number;
    for (; is_digit(*p); p++) sum = 10 * sum + (uint64_t)(*p - '0');
    *number = sum;
    return p;
}

/* The same, eight at a time where the run is long. */
static inline const char *read_fraction(const char *p, const char *end, uint64_t *number) {
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
    for (uint64_t word; end - p >= 8; p += 8) {
        memcpy(&word, p, 8);
        word ^= 0x3030303030303030;
        if ((word | (word + 0x7676767676767676)) & 0x8080808080808080) break;
        word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
        word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
        *number = *number * 100000000 + (uint32_t)(word * 10000 + (word >> 32));
    }
#endif
    return read_digits(p, number);
}

/* digits * 10^power from one wide product, unless that lies too near a tie to tell. */
static inline int scale_by_table(uint64_t digits, int64_t power, double *result) {
#ifdef __SIZEOF_INT128__
    if (power < -POWER_REACH || power > POWER_REACH) return 0;
    int zeros = __builtin_clzll(digits);
    __uint128_t product = (__uint128_t)(digits << zeros) * powers_of_ten[power + POWER_REACH].mantissa;
    uint64_t high = (uint64_t)(product >> 64); /* the true value is in [high, high + 2) */
    int spare = 10 + (int)(high >> 63);
    uint64_t half = (uint64_t)1 << (spare - 1), rest = high & (2 * half - 1);
    if (rest == half || rest == half - 1) return 0;
    int64_t exponent = powers_of_ten[power + POWER_REACH].exponent + 64 - zeros + spare;
    /* The mantissa's leading bit, and any carry from rounding, add to the exponent's field. */
    uint64_t bits = ((uint64_t)(exponent + 1074) << 52) + (high >> spare) + (rest > half);
    memcpy(result, &bits, 8);
    return 1;
#else
    return 0;
#endif
}

/* The digits in [p, end), less any point, times 10^power. With no point, strtod has no locale. */
static double scale_by_library(const char *p, const char *end, int64_t power) {
    char text[DECIDING_DIGITS + 32];
    int length = 0, more = 0;
    for (; p < end; p++) {
        if (*p == '.' || (*p == '0' && !length)) continue;
        if (length < DECIDING_DIGITS) text[length++] = *p;
        else more |= *p != '0', power++;
    }
    snprintf(text + length, 32, "%de%lld", more, (long long)power - 1);
    return strtod(text, NULL);
}

/* Return the end of the number at p, or NULL if there is none. The text ends in a line break,
   at end[-1]. A number too large for a double gives infinity. */
static inline __attribute__((always_inline)) const char *read_real(const char *p, const char *end,
                                                                  double *result) {
    static const double exact[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                   1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                   1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    uint64_t negative = *p == '-', digits = 0, bits;
    const char *first = p += negative | (*p == '+');
    p = read_digits(p, &digits);
    int64_t count = p - first, power = 0;
    if (*p == '.') {
        const char *fraction = p + 1;
        p = read_fraction(fraction, end, &digits);
        power = fraction - p;
        count -= power;
    }
    if (!count) return NULL;
    const char *last = p;
    if ((*p | 32) == 'e') {
        int down = *++p == '-';
        p += down | (*p == '+');
        if (!is_digit(*p)) return NULL;
        int64_t stated = 0;
        for (; is_digit(*p); p++)
            if (stated < INT64_MAX / 100) stated = 10 * stated + (*p - '0');
        power += down ? -stated : stated;
    }
    if (count > WORD_DIGITS)
        for (const char *lead = first; lead < last && (*lead == '0' || *lead == '.'); lead++)
            count -= *lead == '0';

    double value;
    if (count > WORD_DIGITS) value = scale_by_library(first, last, power);
    else if (count < 16 && !power) value = (double)(int64_t)digits;
    else if (count < 16 && power < 0 && power >= -22) value = (double)(int64_t)digits / exact[-power];
    else if (!digits) value = 0;
    else if (!scale_by_table(digits, power, &value)) value = scale_by_library(first, last, power);
    memcpy(&bits, &value, 8);
    bits |= negative << 63;
    memcpy(result, &bits, 8);
    return p;
}
