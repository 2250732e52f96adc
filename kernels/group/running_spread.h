/* The point that verification doubles and adds to, with a coordinate in each of four lanes. */
#pragma once

#include "field/quads.h"
#include "group/edwards_spread.h"
#include "group/equation.h"

typedef spread_point running_point;
typedef spread_addend running_addend;

#define running_double spread_double
#define running_add spread_add
#define running_addend_of spread_addend_of

static inline void running_start(running_point *p, const number *x, const number *y) {
    number t;
    field_mul_canonical(&t, x, y);
    spread(p->limb, y, x, &ONE, &t);
}

static inline void running_negate(running_addend *negative, const running_addend *q) {
    FOR_EACH_LIMB(i) {
        quad limb = *(const quad *)q->limb[i];
        *(quad *)negative->limb[i] = __builtin_shufflevector(limb, limb, Y_PLUS_X, Y_MINUS_X, T2D, Z2);
    }
    negate_quads_if((quad *)negative->limb, 1, &(quad){0, 0, UINT64_MAX, 0});
}

static inline void running_add_affine(running_point *p, const affine_addend *q, int negated) {
    const number *minus = negated ? &q->y_plus_x : &q->y_minus_x, *plus = negated ? &q->y_minus_x : &q->y_plus_x;
    running_addend spread_q;
    split_into_quads((quad *)spread_q.limb, 1, (const number *[]){minus, plus, &q->t2d, &ONE});
    negate_quads_if((quad *)spread_q.limb, 1, &(quad){0, 0, negated ? UINT64_MAX : 0, 0});
    running_add(p, &spread_q);
}

static inline int running_is_neutral(const running_point *p) {
    number y, z;
    coordinate_of(&y, p, Y);
    coordinate_of(&z, p, Z);
    return is_neutral_vartime(&y, &z);
}

/* The two elements whose square roots verification takes together, in the first two lanes. */
typedef struct {
    _Alignas(32) uint64_t limb[LIMBS][4];
} running_pair;

#define pair_sqr OF_VARIANT(narrow_sqr)
#define pair_sqr_five_times OF_VARIANT(narrow_sqr_five_times)
#define pair_mul OF_VARIANT(narrow_mul)

void pair_sqr(running_pair *x);
void pair_sqr_five_times(running_pair *x);
void pair_mul(running_pair *x, const running_pair *y);

static inline void pair_sqr_times(running_pair *x, int times) {
    for (; times >= 5; times -= 5) pair_sqr_five_times(x);
    while (times--) pair_sqr(x);
}

static inline void pair_set(running_pair *pair, const number x[2]) { spread(pair->limb, &x[0], &x[1], &ZERO, &ZERO); }

static inline void pair_get(number x[2], const running_pair *pair) {
    for (int i = 0; i < 2; i++) join_limbs(&x[i], (const uint64_t *)pair->limb + i, 4);
}
