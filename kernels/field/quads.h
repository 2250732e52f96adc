/* Four lanes of one limb, for the C that is compiled with AVX2. Wider vectors are put together from these. */
#pragma once

#include "field/limbs.h"

typedef uint64_t quad __attribute__((vector_size(32), may_alias));

/* Splits four canonical numbers into limbs, which are `stride` quads apart. */
static inline void split_into_quads(quad *limbs, size_t stride, const number *const from[4]) {
    quad words[4];
    for (int i = 0; i < 4; i++) {
        words[i] = (quad){from[0]->word[i], from[1]->word[i], from[2]->word[i], from[3]->word[i]};
    }
    FOR_EACH_LIMB(i) {
        unsigned word = limb_start(i) / 64, shift = limb_start(i) % 64;
        quad bits = words[word] >> shift;
        if (shift + limb_width(i) > 64) bits |= words[word + 1] << (64 - shift);
        limbs[i * stride] = bits & limb_mask(i);
    }
}

/* Takes tight elements from 2 p in the lanes where `mask` is all ones. */
static inline void negate_quads_if(quad *limbs, size_t stride, const quad *mask) {
    FOR_EACH_LIMB(i) limbs[i * stride] = (limbs[i * stride] ^ *mask) + ((limb_of_two_p(i) + 1) & *mask);
}
