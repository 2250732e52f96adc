/* One point of edwards25519 with a coordinate in each of four lanes. The formulas are generated. */
#pragma once

#include "field/limbs.h"

enum { Y, X, Z, T };
typedef struct {
    _Alignas(32) uint64_t limb[LIMBS][4];
} spread_point;

enum { Y_MINUS_X, Y_PLUS_X, T2D, Z2 };
typedef struct {
    _Alignas(32) uint64_t limb[LIMBS][4];
} spread_addend;

#define spread_double OF_VARIANT(spread_double)
#define spread_add OF_VARIANT(spread_add)
#define spread_addend_of OF_VARIANT(spread_addend)

void spread_double(spread_point *p);
void spread_add(spread_point *p, const spread_addend *q);
void spread_addend_of(spread_addend *q, const spread_point *p);

/* Each number is below 2^255. */
static inline void spread(uint64_t limbs[LIMBS][4], const number *a, const number *b, const number *c,
                          const number *d) {
    FOR_EACH_LIMB(i) {
        limbs[i][0] = limb_of(a, i), limbs[i][1] = limb_of(b, i);
        limbs[i][2] = limb_of(c, i), limbs[i][3] = limb_of(d, i);
    }
}

static inline void coordinate_of(number *x, const spread_point *p, unsigned lane) {
    join_limbs(x, (const uint64_t *)p->limb + lane, 4);
}
