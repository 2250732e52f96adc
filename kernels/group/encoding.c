/* Points to and from their 32 bytes (RFC 8032, sections 5.1.2 and 5.1.3). Only public points are decoded. */
#include RUNNING_POINT

void encode_point(number *encoded, const point *p) {
    number inverse, x, y;
    field_invert(&inverse, &p->z);
    field_mul_canonical(&x, &p->x, &inverse);
    field_mul_canonical(&y, &p->y, &inverse);
    y.word[3] |= x.word[0] << 63;
    *encoded = y;
}

/* The way to the power (p - 5) / 8 = 2^252 - 3. Each step squares the latest power some times, and multiplies it by the
 * one that an earlier step began with. The exponents on the way are 2^n - 1 for n = 1, 2, 4, 5, 10, 20, 40, 50, 100,
 * 200 and 250. */
enum { STEPS = 11 };
static const struct {
    uint8_t squarings, factor;
} CHAIN[STEPS] = {{1, 0}, {2, 1}, {1, 0}, {5, 3}, {10, 4}, {20, 5}, {10, 4}, {50, 7}, {100, 8}, {50, 7}, {2, 0}};

/* Two canonical numbers at once, so that each fills the other's waits. */
static void raise_pair(number x[2]) {
    running_pair power, earlier[STEPS];
    pair_set(&power, x);
    for (int step = 0; step < STEPS; step++) {
        __builtin_memcpy_inline(&earlier[step], &power, sizeof power);
        pair_sqr_times(&power, CHAIN[step].squarings);
        pair_mul(&power, &earlier[CHAIN[step].factor]);
    }
    pair_get(x, &power);
}

#if VERIFIES_IN_LANES
#include "field/lanes.h"

/* Up to 2 * LANES canonical numbers, in two vectors for the same reason. Spare lanes repeat the first. */
NOINLINE static void raise_in_lanes(number x[], size_t count) {
    lanes_element power[2], earlier[STEPS][2];
    lanes_scratch scratch;
    size_t vectors = count > LANES ? 2 : 1;
    for (unsigned i = 0; i < 2 * LANES; i++) set_lane(&power[i / LANES], i % LANES, &x[i < count ? i : 0]);
    for (int step = 0; step < STEPS; step++) {
        __builtin_memcpy_inline(earlier[step], power, sizeof power);
        for (int n = CHAIN[step].squarings; n--;) {
            for (size_t i = 0; i < vectors; i++) lanes_sqr(&power[i], &scratch);
        }
        for (size_t i = 0; i < vectors; i++) lanes_mul(&power[i], &earlier[CHAIN[step].factor][i], &scratch);
    }
    for (unsigned i = 0; i < count; i++) get_lane(&x[i], &power[i / LANES], i % LANES);
}
#endif

static void raise_all(number x[], size_t count) {
#if VERIFIES_IN_LANES
    if (count > 2) {
        raise_in_lanes(x, count);
        return;
    }
#endif
    for (size_t done = 0; done < count; done += 2) raise_pair(x + done);
}

/* The curve says that x^2 = u / v, where u = y^2 - 1 and v = d y^2 + 1. */
typedef struct {
    number u, v;
} ratio;

static void ratio_for(ratio *square, const number *y) {
    static const number d = {EDWARDS_D};
    field_sqr(&square->u, y);
    field_mul(&square->v, &square->u, &d);
    field_sub(&square->u, &square->u, &ONE);
    field_add(&square->v, &square->v, &ONE);
}

/* If the ratio has a square root, then u (u v)^((p - 5) / 8) is one, or is off by the root of -1. */
static int root_from_power(number *x, const ratio *square, const number *power) {
    static const number sqrt_minus_one = {SQRT_MINUS_ONE};
    number check, difference;
    field_mul(x, power, &square->u);
    field_sqr(&check, x);
    field_mul(&check, &check, &square->v);
    field_sub(&difference, &check, &square->u);
    if (is_zero_vartime(&difference)) return 1;
    field_mul(x, x, &sqrt_minus_one);
    field_add(&difference, &check, &square->u);
    return is_zero_vartime(&difference);
}

/* Makes x canonical, and odd or even as asked. Zero has no odd form. */
static int give_sign(number *x, uint64_t odd) {
    field_canonical(x, x);
    if ((x->word[0] & 1) == odd) return 1;
    field_sub(x, &ZERO, x);
    field_canonical(x, x);
    return (x->word[0] & 1) == odd;
}

static int is_canonical(const number *y) {
    number reduced;
    field_canonical(&reduced, y);
    return compare_vartime(&reduced, y) == 0;
}

unsigned decode_points_vartime(affine points[], const number encoded[], size_t count) {
    ratio squares[2 * LANES];
    number powers[2 * LANES];
    for (size_t i = 0; i < count; i++) {
        points[i].y = encoded[i];
        points[i].y.word[3] &= UINT64_MAX >> 1;
        ratio_for(&squares[i], &points[i].y);
        field_mul_canonical(&powers[i], &squares[i].u, &squares[i].v);
    }
    raise_all(powers, count);
    unsigned decoded = 0;
    for (size_t i = 0; i < count; i++) {
        int on_curve = is_canonical(&points[i].y) && root_from_power(&points[i].x, &squares[i], &powers[i]);
        if (on_curve && give_sign(&points[i].x, encoded[i].word[3] >> 63)) decoded |= 1u << i;
    }
    return decoded;
}
