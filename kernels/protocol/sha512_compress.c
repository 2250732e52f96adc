/* The compression function of SHA-512 (FIPS 180-4). The vector unit extends the message, two words at a time and
 * sixteen rounds ahead, while the integer unit runs the rounds. */
#include "protocol/sha512.h"

enum { ROUNDS = 80, AHEAD = 16, HELD = AHEAD / 2 };

typedef uint64_t pair __attribute__((vector_size(16), aligned(8), may_alias));

#define ROTATE(x, count) ((x) >> (count) | (x) << (64 - (count)))

static inline uint64_t big_sigma0(uint64_t x) { return ROTATE(x, 28) ^ ROTATE(x, 34) ^ ROTATE(x, 39); }
static inline uint64_t big_sigma1(uint64_t x) { return ROTATE(x, 14) ^ ROTATE(x, 18) ^ ROTATE(x, 41); }
static inline pair small_sigma0(pair x) { return ROTATE(x, 1) ^ ROTATE(x, 8) ^ x >> 7; }
static inline pair small_sigma1(pair x) { return ROTATE(x, 19) ^ ROTATE(x, 61) ^ x >> 6; }

static inline pair pair_at(const uint64_t *words) { return *(const pair *)words; }

/* The high word of x, and then the low word of y. On x86-64 the compiler would pick a shuffle of floating-point
 * numbers, for which no timing is promised. */
static inline pair middle(pair x, pair y) {
#if defined(__AVX__)
    __asm__("vpalignr $8, %1, %2, %0" : "=x"(x) : "x"(x), "x"(y));
#elif defined(__x86_64__)
    __asm__("psrldq $8, %0; punpcklqdq %1, %0" : "+&x"(x) : "x"(y));
#else
    x = __builtin_shufflevector(x, y, 1, 2);
#endif
    return x;
}

/* Words pass to the integer unit through memory. */
static inline void store_pair(uint64_t *words, pair value) {
    *(pair *)words = value;
    __asm__ volatile("" ::: "memory");
}

static inline pair big_endian_pair(const uint8_t *bytes) {
    typedef uint8_t octets __attribute__((vector_size(16), aligned(1), may_alias));
    octets x = *(const octets *)bytes;
    return (pair)__builtin_shufflevector(x, x, 7, 6, 5, 4, 3, 2, 1, 0, 15, 14, 13, 12, 11, 10, 9, 8);
}

/* The pair that follows the HELD that are held, of which number `oldest` is the first. They stay in registers, since
 * each waits for the one before it, and through memory that wait would be longer than two rounds. */
static inline pair extended(const pair w[HELD], size_t oldest) {
#define W(distance) w[(oldest + distance) % HELD]
    pair early = W(0) + small_sigma0(middle(W(0), W(1))) + middle(W(4), W(5));
    return early + small_sigma1(W(7));
}

/* v is (a, ..., h). One round's a ^ b is the next one's b ^ c, and what is known earliest is added first. */
static inline void run_round(uint64_t v[8], uint64_t *b_xor_c, uint64_t input) {
    uint64_t a = v[0], b = v[1], e = v[4], a_xor_b = opaque(a ^ b);
    uint64_t t = opaque(v[7] + input);
    t = opaque(t + ((opaque(v[5] ^ v[6]) & e) ^ v[6])) + big_sigma1(e);
    v[7] = v[6], v[6] = v[5], v[5] = e, v[4] = v[3] + t;
    v[3] = v[2], v[2] = b, v[1] = a, v[0] = opaque(t + ((a_xor_b & *b_xor_c) ^ b)) + big_sigma0(a);
    *b_xor_c = a_xor_b;
}

void sha512_compress(uint64_t state[8], const uint8_t block[SHA512_BLOCK]) {
    static const uint64_t constants[ROUNDS] = SHA512_ROUND_CONSTANTS;
    _Alignas(16) uint64_t inputs[ROUNDS]; /* a round's input is its word plus its constant */
    pair w[HELD];
    uint64_t v[8];
#pragma clang loop unroll(full)
    for (int i = 0; i < HELD; i++) {
        w[i] = big_endian_pair(block + 16 * i);
        store_pair(inputs + 2 * i, w[i] + pair_at(constants + 2 * i));
    }
    __asm__ volatile("" : : "r"(inputs) : "memory");
    for (int i = 0; i < 8; i++) v[i] = state[i];
    uint64_t b_xor_c = v[1] ^ v[2];
    size_t start = 0;
#pragma clang loop unroll(disable)
    for (; start < ROUNDS - AHEAD; start += AHEAD) {
        size_t at = confined(start, ROUNDS - AHEAD) & -(size_t)AHEAD;
#pragma clang loop unroll(full)
        for (size_t i = 0; i < AHEAD; i++) {
            if (i % 2 == 0) {
                size_t later = at + i + AHEAD;
                w[i / 2] = extended(w, i / 2);
                store_pair(inputs + later, w[i / 2] + pair_at(constants + later));
            }
            run_round(v, &b_xor_c, inputs[at + i]);
        }
    }
#pragma clang loop unroll(disable)
    for (; start < ROUNDS; start += 8) {
#pragma clang loop unroll(full)
        for (size_t i = 0; i < 8; i++) run_round(v, &b_xor_c, inputs[start + i]);
    }
    for (int i = 0; i < 8; i++) state[i] += v[i];
}
