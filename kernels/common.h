/* What all the C files share. They are compiled without a C library. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "constants.h"

/* Files that belong to a variant are compiled once for each, with these macros and those of its recipe in variants/.
 *
 *   VARIANT       its name
 *   WORD_VARIANT  the variant whose four-word field it uses, which may be itself
 *   LANE_VARIANT  the same for the routines on lanes
 *   LANES         how many independent elements its batches work on at once
 *   VECTOR_BITS   the widest registers that it uses */
#ifndef LANES
#define LANES 1
#endif
#ifndef VECTOR_BITS
#define VECTOR_BITS 128
#endif

#define SUFFIXED(name, suffix) ct25519_##name##_##suffix
#define EXPANDED(name, suffix) SUFFIXED(name, suffix)
#define OF_VARIANT(name) EXPANDED(name, VARIANT)
#define OF_WORD_VARIANT(name) EXPANDED(name, WORD_VARIANT)
#define OF_LANE_VARIANT(name) EXPANDED(name, LANE_VARIANT)

#define EXPORTED __attribute__((visibility("default")))
#define NOINLINE __attribute__((noinline))

/* Hides a value from the optimiser, which might otherwise turn arithmetic on a mask into a branch. */
static inline uint64_t opaque(uint64_t value) {
    __asm__("" : "+r"(value));
    return value;
}

/* A mispredicted loop runs too many rounds, and its stores then reach other variables or the return address. Each loop
 * that stores by its counter therefore has one of these two. `ctcheck verify --kernels` checks that none is missing. */

/* The same index, which must be below `count`, a power of two. The mask stays in the machine code. */
static inline size_t confined(size_t index, size_t count) { return opaque(index) & (count - 1); }

/* Nothing after this starts until every branch before it is resolved. */
static inline void speculation_barrier(void) {
#if defined(__x86_64__)
    __asm__ volatile("lfence" ::: "memory");
#else
    __asm__ volatile("dsb sy\n isb" ::: "memory");
#endif
}

/* Both architectures are little-endian and allow unaligned words. */
static inline uint64_t load_word(const uint8_t *bytes) {
    uint64_t word;
    __builtin_memcpy(&word, bytes, 8);
    return word;
}

static inline void store_word(uint8_t *bytes, uint64_t word) { __builtin_memcpy(bytes, &word, 8); }

/* A 256-bit number: a field element, which need not be canonical, or a scalar. */
typedef struct {
    uint64_t word[4];
} number;

static inline void load_number(number *x, const uint8_t bytes[32]) {
    for (int i = 0; i < 4; i++) x->word[i] = load_word(bytes + 8 * i);
}

static inline void store_number(uint8_t bytes[32], const number *x) {
    for (int i = 0; i < 4; i++) store_word(bytes + 8 * i, x->word[i]);
}

static inline void set_number(number *x, uint64_t value) {
    x->word[0] = value;
    x->word[1] = x->word[2] = x->word[3] = 0;
}

static const number ZERO = {{0}}, ONE = {{1}};

/* RFC 7748 and RFC 8032 prepare a secret scalar alike: a multiple of 8, with bit 254 as its highest. */
static inline void load_clamped(number *scalar, const uint8_t bytes[32]) {
    load_number(scalar, bytes);
    scalar->word[0] &= ~UINT64_C(7);
    scalar->word[3] = (scalar->word[3] & (UINT64_MAX >> 1)) | UINT64_C(1) << 62;
}

/* All ones if every word is zero, else 0. */
static inline uint64_t zero_mask(const number *x) {
    uint64_t any = x->word[0] | x->word[1] | x->word[2] | x->word[3];
    return opaque((opaque(any | -any) >> 63) - 1);
}
