// Costly functions that are called on one array after another, and so get portable summaries.
#include <stddef.h>
#include <stdint.h>

#define CALLED __attribute__((noipa))
#define OFTEN(call) _Pragma("GCC unroll 12") for (int turn = 0; turn < 12; turn++) call
typedef uint64_t u64;
volatile int ticks;

static inline u64 stirred(u64 x) {
    _Pragma("GCC unroll 300") for (int i = 0; i < 300; i++) x = (x ^ x >> 7) * 0x9e3779b97f4a7c15 + i;
    return x;
}

// It is 3^9 products of single words.
static CALLED void karatsuba(u64 *out, const u64 *a, const u64 *b, size_t size, u64 *spare) {
    size_t half = size / 2;
    if (!half) { out[0] = stirred(a[0]) * b[0]; out[1] = a[0] ^ b[0]; return; }
    karatsuba(out, a, b, half, spare);
    karatsuba(out + size, a + half, b + half, half, spare);
    for (size_t i = 0; i < half; i++) spare[i] = a[i] ^ a[half + i], spare[half + i] = b[i] ^ b[half + i];
    karatsuba(spare + size, spare, spare + half, half, spare + 2 * size);
    for (size_t i = 0; i < size; i++) out[half + i] ^= spare[size + i];
}
// expect proved | product(out r[8192], secret a[4096], public b[4096], 0) | with x86_64-linux-gnu-gcc -O2 | flags --budget 0.1
// expect proved | product(out r[8192], secret a[4096], public b[4096], 0) | with aarch64-linux-gnu-gcc -O2 | flags --budget 0.1
// expect leak:branch | product(out r[8192], secret a[4096], public b[4096], 1) | with x86_64-linux-gnu-gcc -O2 | flags --budget 0.1
void product(u64 *r, const u64 *a, const u64 *b, int tests) {
    u64 spare[2048] = {0};
    karatsuba(r, a, b, 512, spare);
    if (tests && r[777]) ticks++;
}

// Its second operand is read after its first is written.
static CALLED void then_tests(volatile u64 *out, const volatile u64 *flags, u64 s) {
    out[1] = stirred(s);
    if (flags[0]) ticks;
}
// expect proved | overlapping(secret s, 2) | with x86_64-linux-gnu-gcc -O2
// expect leak:branch | overlapping(secret s, 1) | with x86_64-linux-gnu-gcc -O2
// expect leak:branch | overlapping(secret s, 1) | with aarch64-linux-gnu-gcc -O2
void overlapping(u64 s, size_t last) {
    u64 words[4] = {0};
    OFTEN(then_tests(words, words + 3, s));
    words[1] = 0;
    then_tests(words, words + last, s);
}

// expect leak:branch | other_content(secret s) | with x86_64-linux-gnu-gcc -O2
void other_content(u64 s) {
    u64 words[2], flag = 0;
    OFTEN(then_tests(words, &flag, s));
    flag = s;
    then_tests(words, &flag, s);
}

static CALLED void maybe_clears(u64 *out, const u64 *flag) {
    if (stirred(*flag) & 1) *out = 0;
}
// expect leak:branch | kept_on_one_path(secret s, public p[8]) | with x86_64-linux-gnu-gcc -O2
void kept_on_one_path(u64 s, const u64 *p) {
    u64 word;
    OFTEN((word = 1, maybe_clears(&word, p)));
    word = s;
    maybe_clears(&word, p);
    if (word) ticks++;
}

u64 setting;
static CALLED void adds_setting(u64 *out) { *out = stirred(setting); }
// expect leak:branch | other_global(secret s) | with x86_64-linux-gnu-gcc -O2
void other_global(u64 s) {
    u64 word;
    setting = 1;
    OFTEN(adds_setting(&word));
    setting = s;
    adds_setting(&word);
    setting = 0;
    if (word) ticks++;
}

static CALLED void unless_adjacent(u64 *out, const u64 *other, u64 s) {
    *out = stirred(s);
    if (out + 1 == other && s) ticks;
}
// expect leak:branch | adjacent(secret s) | with x86_64-linux-gnu-gcc -O2
void adjacent(u64 s) {
    u64 words[4];
    OFTEN(unless_adjacent(words, words + 2, s));
    unless_adjacent(words, words + 1, s);
}

static CALLED u64 seventh(u64 a, u64 b, u64 c, u64 d, u64 e, u64 f, u64 g) { return stirred(g); }
// expect leak:branch | on_the_stack(secret s) | with x86_64-linux-gnu-gcc -O2
void on_the_stack(u64 s) {
    OFTEN(seventh(0, 0, 0, 0, 0, 0, 1));
    if (seventh(0, 0, 0, 0, 0, 0, s)) ticks++;
}

static CALLED void fills_four(u64 *out, u64 s) { out[0] = out[3] = stirred(s); }
// expect inconclusive | too_short(out r[32], out last[24], secret s) | with x86_64-linux-gnu-gcc -O2
void too_short(u64 *r, u64 *last, u64 s) {
    OFTEN(fills_four(r, s));
    fills_four(last, s);
}

static CALLED u64 then_reads(volatile u64 *out, const volatile u64 *other, u64 s) {
    out[1] = stirred(s);
    return *other;
}
// expect proved | in_place(secret s) | with x86_64-linux-gnu-gcc -O2
u64 in_place(u64 s) {
    u64 words[3] = {0};
    OFTEN(then_reads(words, words + 2, s));
    words[1] = 0;
    return 1 + then_reads(words, words + 1, s);
}
