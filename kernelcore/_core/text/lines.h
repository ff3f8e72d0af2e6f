/* Lines of LIBSVM text: some numbers, then index:value pairs. No Python and no allocation. */
#include "decimal.h"

#ifndef LEAST_PIECE_BYTES /* that repay a thread; the fuzzer lowers it */
#define LEAST_PIECE_BYTES (1 << 18)
#endif

typedef enum { FINE, NEEDS_WIDE, BAD_TARGET, BAD_PAIR, BAD_VALUE, HUGE_INDEX, ZERO_INDEX } Fault;

/* Whole lines of text, of which the last ends in '\n', and the room for what they hold. */
typedef struct {
    const char *start, *end;
    int64_t n_targets, base;
    int wide; /* whether the indices take 64 bits, or 32 */
    double *targets, *values;
    void *indices;
    int64_t *ends, *lines; /* by row: the entries and the line breaks so far in this piece */
    int64_t n_rows, n_entries, n_lines, width;
    int unsorted; /* or repeated */
    Fault fault;
    const char *word; /* at which the fault lies */
} Piece;

/* Set n_rows and n_entries to the most that parse_piece can write. */
static void measure_piece(Piece *piece) {
    enum { RUN = 240 }; /* a fixed length whose counts fit a byte, so that it vectorises */
    const char *p = piece->start;
    int64_t breaks = 0, colons = 0;
    for (; piece->end - p >= RUN; p += RUN) {
        uint8_t run_breaks = 0, run_colons = 0;
        for (int k = 0; k < RUN; k++) {
            run_breaks += (p[k] == '\n') | (p[k] == '\r');
            run_colons += p[k] == ':';
        }
        breaks += run_breaks, colons += run_colons;
    }
    for (; p < piece->end; p++) breaks += *p == '\n' || *p == '\r', colons += *p == ':';
    int64_t fitting = (piece->end - piece->start) / (2 * piece->n_targets) + 1;
    piece->n_rows = breaks < fitting ? breaks : fitting;
    piece->n_entries = colons;
}

static inline int is_blank(char c) { return c == ' ' || c == '\t'; }
static inline int is_break(char c) { return c == '\n' || c == '\r'; }
static inline int ends_row(char c) { return is_break(c) || c == '#'; }
static inline int ends_word(char c) { return is_blank(c) || ends_row(c); }

static inline const char *skip_blanks(const char *p) {
    while (is_blank(*p)) p++;
    return p;
}

/* The end of a qid or of a closing remark, which LIBSVM allows if it has no colon; or NULL. */
static const char *skip_remark(const char *p, int after_pairs) {
    if (p[0] == 'q' && p[1] == 'i' && p[2] == 'd' && p[3] == ':') {
        for (p += 4; !ends_word(*p); p++)
            if (*p == ':' || *p == ',') return NULL;
        return p;
    }
    if (!after_pairs || (unsigned char)((*p | 32) - 'a') >= 26) return NULL;
    for (; !ends_row(*p); p++)
        if (*p == ':') return NULL;
    return p;
}

static inline const char *fail(Piece *piece, Fault fault, const char *word) {
    piece->fault = fault, piece->word = word;
    return NULL;
}

/* Read one row, and return where it ends, or NULL. */
static inline const char *parse_row(Piece *piece, const char *p) {
    const char *end = piece->end, *word;
    double value, *values = piece->values;
    for (int64_t k = 0; k < piece->n_targets; k++) {
        p = read_real(word = skip_blanks(p), end, &value);
        if (!p || !ends_word(*p) || isinf(value)) return fail(piece, BAD_TARGET, word);
        piece->targets[piece->n_rows * piece->n_targets + k] = value;
    }
    const int wide = piece->wide;
    const uint64_t base = piece->base, limit = wide ? INT64_MAX : INT32_MAX;
    int64_t n = piece->n_entries, previous = -1;
    int unsorted = 0;
    for (;;) {
        word = p = skip_blanks(p);
        if (!is_digit(*p)) {
            if (ends_row(*p)) break;
            if (*p == '+' && is_digit(p[1])) p++;
            else if ((p = skip_remark(p, n > piece->n_entries))) continue;
            else return fail(piece, BAD_PAIR, word);
        }
        uint64_t index = 0;
        p = read_digits(p, &index);
        if (*p != ':') return fail(piece, BAD_PAIR, word);
        if (p - word > WORD_DIGITS) return fail(piece, HUGE_INDEX, word);
        if (index - base >= limit)
            return fail(piece, index < base ? ZERO_INDEX : wide ? HUGE_INDEX : NEEDS_WIDE, word);
        index -= base;
        if (is_digit(p[1]) && p[2] == ' ') { /* indicators and counts */
            value = p[1] - '0';
            p += 3;
        } else {
            p = read_real(skip_blanks(p + 1), end, &value);
            if (!p || !ends_word(*p) || isinf(value)) return fail(piece, BAD_VALUE, word);
        }
        if ((int64_t)index <= previous) unsorted = 1;
        else previous = index;
        if (wide) ((int64_t *)piece->indices)[n] = index;
        else ((int32_t *)piece->indices)[n] = (int32_t)index;
        values[n++] = value;
    }
    piece->unsorted |= unsorted;
    if (previous >= piece->width) piece->width = previous + 1;
    piece->lines[piece->n_rows] = piece->n_lines;
    piece->ends[piece->n_rows++] = piece->n_entries = n;
    return p;
}

/* At a fault, n_lines counts the lines before it. */
static void parse_piece(Piece *shared) {
    Piece piece = *shared; /* neighbours in an array would share a cache line */
    piece.n_rows = piece.n_entries = piece.n_lines = piece.width = piece.unsorted = 0;
    piece.fault = FINE;
    for (const char *p = piece.start; p < piece.end; piece.n_lines++) {
        /* Joined files have byte-order marks further in too. */
        if (p[0] == '\xef' && p[1] == '\xbb' && p[2] == '\xbf') p += 3;
        p = skip_blanks(p);
        if (!ends_row(*p) && !(p = parse_row(&piece, p))) break;
        while (!is_break(*p)) p++;
        p += 1 + (p[0] == '\r' && p[1] == '\n');
    }
    *shared = piece;
}
