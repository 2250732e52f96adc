/* Inversion modulo p in constant time, by Bernstein and Yang's divsteps.
 *
 * From (delta, f, g) = (1/2, p, x), a step gives (1 - delta, g, (g - f) / 2) if delta > 0 and g is odd, and otherwise
 * (1 + delta, f, (g + (g mod 2) f) / 2). After 590 steps g is 0, and f is 1 or -1 unless x was 0. The next n steps
 * depend only on the low n bits of f and g, so they run on single words, and their matrix is then applied in full.
 *
 * Counting with `zeta` in place of delta is libsecp256k1's idea. Packing a row of the matrix into the same word as f or
 * g is also how s2n-bignum inverts. */
#include "field/field.h"

enum { PACKED_STEPS = 15, ROUND_STEPS = 4 * PACKED_STEPS, LIMBS = 5 };
_Static_assert(DIVSTEPS >= 590 && DIVSTEPS % ROUND_STEPS == 0, "whole rounds must reach the proved bound");

#define LOW(bits) ((INT64_C(1) << (bits)) - 1)

/* n steps take (f, g) to (u f + v g, q f + r g) / 2^n, where |u| + |v| and |q| + |r| are at most 2^n. */
typedef struct {
    int64_t u, v, q, r;
} matrix;

/* f and g are shifted right by a whole round at a time, so their limbs have 60 bits; the top one has the sign. */
typedef struct {
    int64_t limb[LIMBS];
} integer;

/* A field element in signed limbs that count 2^51 each and stay below 2^52 in size. */
typedef struct {
    int64_t limb[LIMBS];
} residue;

/* One step, short of halving g. It is in assembly so that no choice can become a branch. The sign that f is added with
 * does not depend on g, so it is chosen first, and g waits for only one choice. */
static inline void step(int64_t *zeta, int64_t *f, int64_t *g) {
    int64_t before = *g, addend = -*f, flipped = (int64_t)opaque((uint64_t)(-2 - *zeta)), positive = *zeta;
    __asm__(
#if defined(__x86_64__)
        "shr $63, %[positive]; cmovz %[f], %[addend]"
#else
        "tst %[positive], 1 << 63; lsr %[positive], %[positive], 63; csel %[addend], %[f], %[addend], eq"
#endif
        : [positive] "+&r"(positive), [addend] "+&r"(addend)
        : [f] "r"(*f)
        : "cc");
    *g += addend;
    *zeta -= 1;
    __asm__(
#if defined(__x86_64__)
        "test $1, %[before];           cmovz %[before], %[g];"
        "test %[positive], %[before];  cmovnz %[flipped], %[zeta]; cmovnz %[before], %[f]"
#else
        "tst %[before], 1;             csel %[g], %[before], %[g], eq;"
        "tst %[before], %[positive];   csel %[zeta], %[flipped], %[zeta], ne; csel %[f], %[before], %[f], ne"
#endif
        : [zeta] "+&r"(*zeta), [f] "+&r"(*f), [g] "+&r"(*g)
        : [before] "r"(before), [flipped] "r"(flipped), [positive] "r"(positive)
        : "cc");
}

/* Hiding that a limb is not negative keeps its products to one signed multiplication. */
static inline int64_t low_bits(__int128 x, int count) { return (int64_t)opaque((uint64_t)x & (uint64_t)LOW(count)); }

/* A word holds the low bits of f or g, and at bits 20 and 40 its row of the matrix. All three change in the same way,
 * so one addition updates them. The rows start scaled by 2^15, which makes every halving exact. `zeta` is
 * -(delta + 1/2), negative just when delta > 0. */
static inline matrix packed_steps(int64_t *zeta, uint64_t f_bits, uint64_t g_bits) {
    int64_t f = (int64_t)(f_bits & LOW(PACKED_STEPS)) + (INT64_C(1) << (20 + PACKED_STEPS));
    int64_t g = (int64_t)(g_bits & LOW(PACKED_STEPS)) + (INT64_C(1) << (40 + PACKED_STEPS));
#pragma clang loop unroll(full)
    for (int i = 0; i < PACKED_STEPS; i++) {
        step(zeta, &f, &g);
        g >>= 1;
    }
    /* Each field is below 2^19 in size, so rounding separates it from those beneath. */
    int64_t half = INT64_C(1) << 19, f_row = (f + half) >> 20, g_row = (g + half) >> 20;
    int64_t v = (f_row + half) >> 20, r = (g_row + half) >> 20;
    return (matrix){f_row - v * (1 << 20), v, g_row - r * (1 << 20), r};
}

static inline matrix round_of_steps(int64_t *zeta, uint64_t f, uint64_t g) {
    matrix all = {1, 0, 0, 1};
#pragma clang loop unroll(disable)
    for (int part = 0; part < ROUND_STEPS / PACKED_STEPS; part++) {
        matrix m = packed_steps(zeta, f, g);
        uint64_t next_f = ((uint64_t)m.u * f + (uint64_t)m.v * g) >> PACKED_STEPS;
        g = ((uint64_t)m.q * f + (uint64_t)m.r * g) >> PACKED_STEPS;
        f = next_f;
        all = (matrix){m.u * all.u + m.v * all.q, m.u * all.v + m.v * all.r, m.q * all.u + m.r * all.q,
                       m.q * all.v + m.r * all.r};
    }
    return all;
}

/* (a x + b y) / 2^60, which is exact. */
static inline integer combine_integers(int64_t a, const integer *x, int64_t b, const integer *y) {
    integer z;
    __int128 sum = ((__int128)a * x->limb[0] + (__int128)b * y->limb[0]) >> ROUND_STEPS;
    for (int i = 1; i < LIMBS; i++) {
        sum += (__int128)a * x->limb[i] + (__int128)b * y->limb[i];
        z.limb[i - 1] = low_bits(sum, ROUND_STEPS);
        sum >>= ROUND_STEPS;
    }
    z.limb[LIMBS - 1] = (int64_t)sum;
    return z;
}

/* a x + b y modulo p. */
static inline residue combine_residues(int64_t a, const residue *x, int64_t b, const residue *y) {
    residue z;
    __int128 sum = 0;
    for (int i = 0; i < LIMBS; i++) {
        sum += (__int128)a * x->limb[i] + (__int128)b * y->limb[i];
        z.limb[i] = low_bits(sum, 51);
        sum >>= 51;
    }
    sum = (__int128)(int64_t)sum * 19 + z.limb[0];
    z.limb[0] = low_bits(sum, 51);
    z.limb[1] += (int64_t)(sum >> 51);
    return z;
}

void ct25519_field_invert(number *z, const number *x) {
    integer f = {{LOW(60) - 18, LOW(60), LOW(60), LOW(60), LOW(15)}}, g;
    for (unsigned i = 0; i < LIMBS; i++) g.limb[i] = low_bits(bits_at(x, 60 * i, 60), 60);
    /* (f, g) is x (d, e) times a power of two. d and e are never halved, so e starts at 2^-DIVSTEPS. */
    residue d = {{0}}, e = {UNDO_HALVINGS};
    int64_t zeta = -1;
    for (int round = 0; round < DIVSTEPS / ROUND_STEPS; round++) {
        matrix m = round_of_steps(&zeta, (uint64_t)f.limb[0], (uint64_t)g.limb[0]);
        integer next_f = combine_integers(m.u, &f, m.v, &g);
        g = combine_integers(m.q, &f, m.r, &g);
        f = next_f;
        residue next_d = combine_residues(m.u, &d, m.v, &e);
        e = combine_residues(m.q, &d, m.r, &e);
        d = next_d;
    }
    /* The inverse is d f. Adding 2p makes each limb positive, and the carries then keep the whole below 2^256. */
    int64_t sign = (int64_t)opaque((uint64_t)(f.limb[LIMBS - 1] >> 63)) | 1;
    residue two_p = {{2 * (LOW(51) - 18), 2 * LOW(51), 2 * LOW(51), 2 * LOW(51), 2 * LOW(51)}};
    d = combine_residues(sign, &d, 1, &two_p);
    set_number(z, 0);
    for (unsigned i = 0; i < LIMBS; i++) add_at(z, 51 * i, (uint64_t)d.limb[i]);
}
