// Secrets that cancel, and checks that no secret can trip. Each twin is one step from it.
#include <stddef.h>
#include <stdint.h>

_Noreturn void abort(void);
static inline uint64_t hide(uint64_t x) { __asm__ volatile("" : "+r"(x)); return x; }
#define LIMB ((1ul << 51) - 1)

// expect proved | sum_at_most(secret a, secret b, 0xffffffffffffe) | with x86_64-linux-gnu-gcc -O2
// expect proved | sum_at_most(secret a, secret b, 0xffffffffffffe) | with aarch64-linux-gnu-gcc -O0
// expect leak:branch | sum_at_most(secret a, secret b, 0xffffffffffffd) | with x86_64-linux-gnu-gcc -O2
void sum_at_most(uint64_t a, uint64_t b, uint64_t most) { if (hide(a & LIMB) + hide(b & LIMB) > most) abort(); }

// expect proved | checked_product(secret a, secret b, 13) | with x86_64-linux-gnu-gcc -O2
// expect proved | checked_product(secret a, secret b, 13) | with aarch64-linux-gnu-gcc -O2
// expect leak:branch | checked_product(secret a, secret b, 0) | with x86_64-linux-gnu-gcc -O2
uint64_t checked_product(uint64_t a, uint64_t b, int shift) {
    unsigned __int128 product = (unsigned __int128)hide(a >> shift) * hide(b >> shift), sum;
    if (__builtin_add_overflow(product, (unsigned __int128)hide(a >> shift) * hide(a >> shift), &sum)) abort();
    return sum >> 51;
}

// expect proved | is_a_mask(secret a, 31) | with x86_64-linux-gnu-gcc -O2
// expect proved | is_a_mask(secret a, 31) | with clang --target=aarch64-linux-gnu -O2
// expect leak:branch | is_a_mask(secret a, 30) | with x86_64-linux-gnu-gcc -O2
void is_a_mask(int32_t a, int shift) {
    uint32_t mask = hide((uint32_t)(a >> shift));
    if (!(hide(mask == 0) | hide(mask == 0xffffffff))) abort();
}

// expect proved | cancels(public p[n], public n, secret s, 1) | with x86_64-linux-gnu-gcc -O2
// expect leak:address | cancels(public p[n], public n, secret s, 0) | with x86_64-linux-gnu-gcc -O2
uint8_t cancels(const uint8_t *p, size_t n, uint64_t s, int whole) {
    uint8_t sum = 0;
    for (uint64_t i = hide(-s); i != hide(n - s); i++) sum ^= p[hide(i + (whole ? s : (s & -2)))];
    return sum;
}

// Two loads of secrets have different names, though they are described alike.
// expect leak:branch | two_secrets(secret k[16]) | with x86_64-linux-gnu-gcc -O2
void two_secrets(const uint64_t *k) { if (hide(k[0]) - hide(k[1])) abort(); }
// The secret of one round is not that of the next.
// expect leak:branch | across_rounds(secret k[8 * n + 8], public n) | with x86_64-linux-gnu-gcc -O2
void across_rounds(const uint64_t *k, size_t n) {
    uint64_t last = k[0];
    for (size_t i = 0; i < n; i++) { uint64_t next = k[i]; if (i > 9000 && hide(next) - last) abort(); last = next; }
}

// A conditional subtraction leaves less than its modulus, whether a move or a mask chooses.
// expect proved | reduced_by_a_move(secret a, 999) | with x86_64-linux-gnu-gcc -O2
// expect proved | reduced_by_a_move(secret a, 999) | with aarch64-linux-gnu-gcc -O2
// expect leak:branch | reduced_by_a_move(secret a, 998) | with x86_64-linux-gnu-gcc -O2
void reduced_by_a_move(uint64_t a, uint64_t most) {
    uint64_t x = hide(a & 1023), less = hide(x - 1000);
    if (hide(x < 1000 ? x : less) > most) abort();
}
// expect proved | kept_by_a_mask(secret a, 999) | with x86_64-linux-gnu-gcc -O2
// expect proved | kept_by_a_mask(secret a, 999) | with aarch64-linux-gnu-gcc -O2
// expect leak:branch | kept_by_a_mask(secret a, 998) | with x86_64-linux-gnu-gcc -O2
__attribute__((noinline)) uint64_t below_1000(uint64_t a) {
    uint64_t x = hide(a & 1023);
    return x & hide(-(uint64_t)(x < 1000));
}
__attribute__((noinline)) void kept_by_a_mask(uint64_t a, uint64_t most) { if (below_1000(a) > most) abort(); }

// The same check in the midst of much other work, where only it and its callees get names for their secrets.
// expect proved | amid_work(secret k[8], 999) | with x86_64-linux-gnu-gcc -O2
// expect leak:branch | amid_work(secret k[8], 998) | with x86_64-linux-gnu-gcc -O2
#ifdef __x86_64__
void amid_work(uint64_t *k, uint64_t most) {
    kept_by_a_mask(*k, most);
    __asm__ volatile(".rept 12000; rol %0; add (%1), %0; .endr" : "+r"(most) : "r"(k) : "memory");
}
#endif
