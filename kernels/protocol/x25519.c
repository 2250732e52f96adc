/* X25519 (RFC 7748). */
#include "group/edwards.h"
#include "group/ladder.h"
#include "protocol/timing.h"
#include "protocol/wipe.h"

/* How many results of a batch share one inversion. */
enum { CHUNK = 16 };

/* Stores x * inverse, and returns a mask that is all ones if that is zero. */
static inline uint64_t store_quotient(uint8_t bytes[32], const number *x, const number *inverse) {
    number u;
    field_mul_canonical(&u, x, inverse);
    store_number(bytes, &u);
    return zero_mask(&u);
}

NOINLINE static int x25519(uint8_t shared[32], const uint8_t scalar[32], const uint8_t point[32]) {
    fraction result;
    ladder(&result, scalar, point);
    field_invert(&result.z, &result.z);
    return (int)(store_quotient(shared, &result.x, &result.z) + 1);
}

/* The Edwards point with coordinate y is the Montgomery point with u = (1 + y) / (1 - y). */
NOINLINE static void x25519_base(uint8_t public_key[32], const uint8_t scalar[32]) {
    number clamped;
    point p;
    fraction u;
    load_clamped(&clamped, scalar);
    base_mul(&p, &clamped);
    field_add(&u.x, &p.z, &p.y);
    field_sub(&u.z, &p.z, &p.y);
    field_invert(&u.z, &u.z);
    store_quotient(public_key, &u.x, &u.z);
}

/* A point of low order gives z = 0, which would wipe out the product of all the z. It becomes 0 / 1. */
static inline void make_invertible(fraction *u) {
    field_canonical(&u->z, &u->z);
    uint64_t infinite = zero_mask(&u->z);
    u->z.word[0] |= infinite & 1;
    for (int i = 0; i < 4; i++) u->x.word[i] &= ~infinite;
}

/* Where result i of a batch waits. The mask stays in the machine code, which so shows that the place is in bounds. */
static inline fraction *slot(fraction chunk[CHUNK], size_t i, size_t width) {
    return &chunk[opaque(i) & (CHUNK - width)];
}

/* Montgomery's trick: with x[i] times all the earlier z, only the inverse of z[0] ... z[i] is left to find. */
NOINLINE static uint64_t divide_all(uint8_t *quotients, fraction chunk[CHUNK], size_t count) {
    number product;
    set_number(&product, 1);
    for (size_t i = 0; i < count; i++) {
        fraction *u = slot(chunk, i, 1);
        make_invertible(u);
        field_mul(&u->x, &u->x, &product);
        field_mul(&product, &product, &u->z);
    }
    field_invert(&product, &product);
    uint64_t any_zero = 0;
    for (size_t i = count; i--;) {
        fraction *u = slot(chunk, i, 1);
        speculation_barrier();
        any_zero |= store_quotient(quotients + 32 * i, &u->x, &product);
        field_mul(&product, &product, &u->z);
    }
    return any_zero;
}

NOINLINE static int x25519_batch(uint8_t *shared, const uint8_t *scalars, const uint8_t *points, size_t count) {
    fraction chunk[CHUNK];
    uint64_t any_zero = 0;
    for (size_t done = 0; done < count; done += LANES) {
        size_t left = count - done, waiting = done % CHUNK;
        ladders(slot(chunk, done, LANES), scalars + 32 * done, points + 32 * done, left);
        if (left <= LANES || waiting == CHUNK - LANES) {
            any_zero |= divide_all(shared + 32 * (done - waiting), chunk, waiting + (left < LANES ? left : LANES));
        }
    }
    return (int)(any_zero + 1);
}

EXPORTED int OF_VARIANT(x25519)(uint8_t shared[32], const uint8_t scalar[32], const uint8_t point[32]) {
    timing_mode before = enter_timing_mode();
    int nonzero = x25519(shared, scalar, point);
    wipe_after_ladder();
    leave_timing_mode(before);
    return nonzero;
}

EXPORTED void OF_VARIANT(x25519_base)(uint8_t public_key[32], const uint8_t scalar[32]) {
    timing_mode before = enter_timing_mode();
    x25519_base(public_key, scalar);
    wipe_after_base();
    leave_timing_mode(before);
}

EXPORTED int OF_VARIANT(x25519_batch)(uint8_t *shared, const uint8_t *scalars, const uint8_t *points, size_t count) {
    timing_mode before = enter_timing_mode();
    int nonzero = x25519_batch(shared, scalars, points, count);
    wipe_after_batch();
    leave_timing_mode(before);
    return nonzero;
}
