/* One equation in each lane. All lanes take the same steps, so the windows are fixed: 4 bits for the two points, and 8
 * for each half of the base point's scalar. */
#include "field/quads.h"
#include "group/edwards_lanes.h"
#include "group/equation.h"

enum { NIBBLES = 64, LARGEST_DIGIT = 8, BASE_NIBBLES = 32 };
_Static_assert(ODD_MULTIPLES == 128, "the base point's digits are the odd numbers up to 255");

/* The longer functions on quads are not inlined, since the loop only just fits a cache of decoded code. */
static inline quad *quad_at(const lanes_element *x, unsigned limb, unsigned lane) {
    return (quad *)&x->limb[limb][lane];
}

/* An addend's negative has y + x and y - x exchanged, and t2d negated. t2d must be tight. */
NOINLINE static void negate_t2d_if(addends *q, unsigned lane, const int digits[4]) {
    quad negative = -((quad){(uint64_t)digits[0], (uint64_t)digits[1], (uint64_t)digits[2], (uint64_t)digits[3]} >> 63);
    negate_quads_if(quad_at(&q->t2d, 0, lane), LANES / 4, &negative);
}

/* Each of four lanes takes that same lane from an element of its own. */
NOINLINE static void take_four_lanes(lanes_element *x, unsigned lane, const lanes_element *const from[4]) {
    const lanes_element *a = from[0], *b = from[1], *c = from[2], *d = from[3];
    FOR_EACH_LIMB(i) {
        quad low = __builtin_shufflevector(*quad_at(a, i, lane), *quad_at(b, i, lane), 0, 5, 2, 7);
        quad high = __builtin_shufflevector(*quad_at(c, i, lane), *quad_at(d, i, lane), 0, 5, 2, 7);
        *quad_at(x, i, lane) = __builtin_shufflevector(low, high, 0, 1, 6, 7);
    }
}

NOINLINE static void split_four_lanes(lanes_element *x, unsigned lane, const number *const from[4]) {
    split_into_quads(quad_at(x, 0, lane), LANES / 4, from);
}

static void gather_multiples(addends *q, const addends multiples[LARGEST_DIGIT + 1], const int digits[LANES]) {
    for (unsigned lane = 0; lane < LANES; lane += 4) {
        const lanes_element *plus[4], *minus[4], *t2d[4], *z2[4];
        for (unsigned j = 0; j < 4; j++) {
            int digit = digits[lane + j];
            const addends *entry = &multiples[__builtin_abs(digit)];
            plus[j] = digit < 0 ? &entry->y_minus_x : &entry->y_plus_x;
            minus[j] = digit < 0 ? &entry->y_plus_x : &entry->y_minus_x;
            t2d[j] = &entry->t2d, z2[j] = &entry->z2;
        }
        take_four_lanes(&q->y_plus_x, lane, plus);
        take_four_lanes(&q->y_minus_x, lane, minus);
        take_four_lanes(&q->t2d, lane, t2d);
        take_four_lanes(&q->z2, lane, z2);
        negate_t2d_if(q, lane, digits + lane);
    }
}

static void gather_base_multiples(addends *q, const affine_addend table[ODD_MULTIPLES], const int digits[LANES]) {
    for (unsigned lane = 0; lane < LANES; lane += 4) {
        const number *plus[4], *minus[4], *t2d[4];
        for (unsigned j = 0; j < 4; j++) {
            int digit = digits[lane + j];
            const affine_addend *entry = &table[__builtin_abs(digit) / 2];
            plus[j] = digit < 0 ? &entry->y_minus_x : &entry->y_plus_x;
            minus[j] = digit < 0 ? &entry->y_plus_x : &entry->y_minus_x;
            t2d[j] = &entry->t2d;
        }
        split_four_lanes(&q->y_plus_x, lane, plus);
        split_four_lanes(&q->y_minus_x, lane, minus);
        split_four_lanes(&q->t2d, lane, t2d);
        negate_t2d_if(q, lane, digits + lane);
    }
}

/* Entry j is j times the point that `p` starts as. */
static void make_multiples(addends multiples[LARGEST_DIGIT + 1], points *p, lanes_scratch *scratch) {
    FOR_EACH_LIMB(i) {
        for (unsigned lane = 0; lane < LANES; lane += 4) {
            quad one = (quad){1, 1, 1, 1} * (i == 0);
            *quad_at(&multiples->y_plus_x, i, lane) = *quad_at(&multiples->y_minus_x, i, lane) = one;
            *quad_at(&multiples->t2d, i, lane) = one - one;
            *quad_at(&multiples->z2, i, lane) = one + one;
        }
    }
    for (int j = 1; j <= LARGEST_DIGIT; j++) {
        if (j == 2) lanes_double(p, scratch);
        if (j > 2) lanes_add(p, &multiples[1], scratch);
        lanes_addend(&multiples[j], p, scratch);
    }
}

static void add_numbers(number *z, const number *x, const number *y) {
    *z = *x;
    for (unsigned i = 0; i < 4; i++) add_at(z, 64 * i, y->word[i]);
}

/* A nibble n of `of_point` stands for the digit n - 8. A byte b of `of_base` stands for the odd digit 2 b - 255. */
typedef struct {
    number of_point[2], of_base;
} windows;

static inline int point_digit(const windows *w, int i, unsigned nibble) {
    return (int)bits_at(&w->of_point[i], 4 * nibble, 4) - 8;
}

/* Half i of the scalar has a digit at each even nibble. */
static inline int base_digit(const windows *w, unsigned i, unsigned nibble) {
    return 2 * (int)bits_at(&w->of_base, 128 * i + 4 * nibble, 8) - 255;
}

/* Returns how many nibbles have a digit that is not zero at or above them. */
static unsigned recode(windows *w, const equation *sum) {
#define EIGHTS UINT64_C(0x8888888888888888)
    static const number eights = {{EIGHTS, EIGHTS, EIGHTS, EIGHTS}}, order = {GROUP_ORDER};
    /* The odd digits of n add up to 2 n - (2^256 - 1). Adding the order of B makes an even scalar odd. */
    number odd;
    add_numbers(&odd, &sum->base_scalar, sum->base_scalar.word[0] % 2 ? &ZERO : &order);
    for (int i = 0; i < 4; i++) w->of_base.word[i] = odd.word[i] >> 1 | (i < 3 ? odd.word[i + 1] : 1) << 63;
    for (int i = 0; i < 2; i++) add_numbers(&w->of_point[i], &sum->scalars[i], &eights);
    unsigned length = NIBBLES;
    while (length && !point_digit(w, 0, length - 1) && !point_digit(w, 1, length - 1)) length--;
    return length;
}

unsigned equations_hold_vartime(const equation sums[LANES]) {
    addends multiples[2][LARGEST_DIGIT + 1], q[2];
    points p;
    lanes_scratch scratch;
    windows w[LANES];
    int digits[LANES];
    unsigned length = BASE_NIBBLES - 1, holding = 0;
    for (int i = 0; i < 2; i++) {
        for (unsigned lane = 0; lane < LANES; lane++) {
            set_point(&p, lane, &sums[lane].points[i].x, &sums[lane].points[i].y);
        }
        make_multiples(multiples[i], &p, &scratch);
    }
    for (unsigned lane = 0; lane < LANES; lane++) {
        unsigned own = recode(&w[lane], &sums[lane]);
        if (own > length) length = own;
        set_point(&p, lane, &ZERO, &ONE);
    }
    for (unsigned nibble = length; nibble--;) {
        for (int i = 0; i < 2; i++) {
            for (unsigned lane = 0; lane < LANES; lane++) digits[lane] = point_digit(&w[lane], i, nibble);
            gather_multiples(&q[i], multiples[i], digits);
        }
        for (int i = 0; i < 2; i++) lanes_add(&p, &q[i], &scratch);
        if (nibble < BASE_NIBBLES && nibble % 2 == 0) {
            for (unsigned i = 0; i < 2; i++) {
                for (unsigned lane = 0; lane < LANES; lane++) digits[lane] = base_digit(&w[lane], i, nibble);
                gather_base_multiples(&q[i], ct25519_base_odd_multiples[i], digits);
            }
            for (int i = 0; i < 2; i++) lanes_add_affine(&p, &q[i], &scratch);
        }
        for (int i = 0; nibble && i < 4; i++) lanes_double(&p, &scratch);
    }
    for (unsigned lane = 0; lane < LANES; lane++) {
        number y, z;
        get_lane(&y, &p.y, lane);
        get_lane(&z, &p.z, lane);
        if (is_neutral_vartime(&y, &z)) holding |= 1u << lane;
    }
    return holding;
}
