/* The function tables of one instruction set (KC_SIMD) and precision (KC_SINGLE). */
#include "evaluate.h"
#include "pack.h"
#include "smo.h"
#include "stored.h"

#define ROUTINES {sizeof(real), pack_row, pack_panel, evaluate, combine, mix, mirror, smo}
#define QUOTE_(name) #name
#define QUOTE(name) QUOTE_(name)

#if KC_SINGLE
const kc_routines JOIN(kc_floats_, KC_SIMD) = ROUTINES;
#else
#include "newton.h"
#include "scan.h"

extern const kc_routines JOIN(kc_floats_, KC_SIMD);
static const kc_routines doubles = ROUTINES;
const kc_simd JOIN(kc_simd_, KC_SIMD) = {
    QUOTE(KC_SIMD), &JOIN(kc_floats_, KC_SIMD), &doubles, moments, extremes, rank, largest, newton};
#endif
