/* The padding of SHA-512 (FIPS 180-4). Positions are counted in 8-byte words from the start of the prefix. */
#include "protocol/sha512.h"

#include "protocol/cpu.h"

enum { BLOCK_WORDS = SHA512_BLOCK / 8, LENGTH_WORDS = 2 };

static inline void compress(uint64_t state[8], const uint8_t block[SHA512_BLOCK]) {
#if defined(__aarch64__)
    if (cpu_has(FEATURE_SHA512)) {
        ct25519_sha512_compress_armv8(state, block);
        return;
    }
#endif
    sha512_compress(state, block);
}

/* The bytes of the message that do not fill a word, and the one bit that follows them. */
static inline uint64_t last_word(const uint8_t *message, size_t length) {
    uint64_t word = 0x80;
#pragma clang loop unroll(disable)
    for (size_t i = length % 8; i--;) word = word << 8 | message[length - length % 8 + i];
    return word;
}

void sha512(uint8_t digest[64], const number *prefix, size_t prefix_count, const uint8_t *message, size_t length) {
    uint64_t state[8] = SHA512_START, buffer[BLOCK_WORDS], last = last_word(message, length);
    size_t first = 4 * prefix_count, end = first + length / 8, total = 32 * prefix_count + length;
    for (size_t i = 0; i < prefix_count; i++) store_number((uint8_t *)&buffer[4 * confined(i, BLOCK_WORDS / 4)], &prefix[i]);
    for (size_t start = 0; start <= end + LENGTH_WORDS; start += BLOCK_WORDS) {
        const uint8_t *block = (const uint8_t *)buffer;
        if (start && start + BLOCK_WORDS <= end) {
            block = message + 8 * (start - first);
        } else {
#pragma clang loop unroll(disable)
            for (size_t at = start ? start : first; at < start + BLOCK_WORDS; at++) {
                uint64_t word = at < end ? load_word(message + 8 * (at - first)) : at == end ? last : 0;
                buffer[confined(at, BLOCK_WORDS)] = word;
            }
            if (end + LENGTH_WORDS < start + BLOCK_WORDS) { /* the length in bits fits this block */
                buffer[BLOCK_WORDS - 2] = __builtin_bswap64(total >> 61);
                buffer[BLOCK_WORDS - 1] = __builtin_bswap64(total << 3);
            }
        }
        compress(state, block);
    }
    for (int i = 0; i < 8; i++) store_word(digest + 8 * i, __builtin_bswap64(state[i]));
}
