/* The point that verification doubles and adds to, on four-word elements. */
#pragma once

#include "group/equation.h"

typedef point running_point;
typedef addend running_addend;

#define running_double edwards_double
#define running_add edwards_add
#define running_addend_of edwards_addend

static inline void running_start(running_point *p, const number *x, const number *y) {
    p->x = p->e = *x;
    p->y = p->h = *y;
    p->z = ONE;
}

static inline void running_negate(running_addend *negative, const running_addend *q) {
    negative->y_plus_x = q->y_minus_x;
    negative->y_minus_x = q->y_plus_x;
    negative->z2 = q->z2;
    field_sub(&negative->t2d, &ZERO, &q->t2d);
}

static inline void running_add_affine(running_point *p, const affine_addend *q, int negated) {
    affine_addend entry;
    negate_affine_if(&entry, q, negated ? UINT64_MAX : 0);
    edwards_add_affine(p, &entry);
}

static inline int running_is_neutral(const running_point *p) { return is_neutral_vartime(&p->y, &p->z); }

/* The two elements whose square roots verification takes together. */
typedef struct {
    number each[2];
} running_pair;

static inline void pair_set(running_pair *pair, const number x[2]) { pair->each[0] = x[0], pair->each[1] = x[1]; }

static inline void pair_get(number x[2], const running_pair *pair) { x[0] = pair->each[0], x[1] = pair->each[1]; }

static inline void pair_sqr_times(running_pair *x, int times) {
    while (times--) {
        for (int i = 0; i < 2; i++) field_sqr(&x->each[i], &x->each[i]);
    }
}

static inline void pair_mul(running_pair *x, const running_pair *y) {
    for (int i = 0; i < 2; i++) field_mul(&x->each[i], &x->each[i], &y->each[i]);
}
