// Memory at an address that is known only as a form.
#include <stddef.h>
#include <stdint.h>

#define KEEP __attribute__((noinline))

void *memset(void *, int, size_t), *memcpy(void *, const void *, size_t);
size_t strlen(const char *);
volatile int ticks;

typedef struct { uint64_t key[12], count; uint8_t block[16]; } state;
static state *aligned(uint8_t *bytes) { return (state *)(((uintptr_t)bytes + 31) & -32); }
KEEP void start(uint8_t *bytes, const uint64_t *k) {
    state fresh = {{k[0]}, 0, {0}};
    memcpy(aligned(bytes), &fresh, sizeof fresh);
}
KEEP void add(uint8_t *bytes, const uint8_t *m, size_t n) {
    state *s = aligned(bytes);
    for (size_t i = 0; i < n; i++) s->block[s->count] = m[i], s->count = (s->count + 1) & 15;
}
// expect proved | opaque(out c[160], secret k[8], secret m[n], public n) | with x86_64-linux-gnu-gcc -O2
// expect proved | opaque(out c[160], secret k[8], secret m[n], public n) | with clang --target=aarch64-linux-gnu -O1
void opaque(uint8_t *c, const uint64_t *k, const uint8_t *m, size_t n) { start(c, k), add(c, m, n); }
// expect leak:address | overwritten(out c[160], secret k[8], secret m[n], public n) | with x86_64-linux-gnu-gcc -O2
void overwritten(uint8_t *c, const uint64_t *k, const uint8_t *m, size_t n) { start(c, k), c[100] = *k, add(c, m, n); }

// expect proved | ends_apart(secret p[n + 2], public n, secret s) | with x86_64-linux-gnu-gcc -O2
void ends_apart(volatile uint8_t *p, size_t n, uint8_t s) { p[n + 1] = 1, p[n] = s, p[0] = s; if (!p[n + 1]) ticks++; }
// expect leak:branch | ends_may_meet(secret p[n + 1], public n, secret s) | with x86_64-linux-gnu-gcc -O2
void ends_may_meet(volatile uint8_t *p, size_t n, uint8_t s) { p[n] = 1, p[0] = s; if (!p[n]) ticks++; }
// expect leak:branch | other_index(secret p[64], public i <= 63, public j <= 63, secret s) | with x86_64-linux-gnu-gcc -O2
void other_index(volatile uint8_t *p, size_t i, size_t j, uint8_t s) { p[i] = 1, p[j] = s; if (!p[i]) ticks++; }
// expect leak:branch | later_round(secret p[n + 1], public n, secret s) | with x86_64-linux-gnu-gcc -O2
void later_round(volatile uint8_t *p, size_t n, uint8_t s) {
    p[n] = 1;
    for (size_t i = 0; i < n; i++) { if (!p[n]) ticks++; if (i == 5000) p[i + 2] = s; }
}

// expect proved | label_beside_key(secret s) | with x86_64-linux-gnu-gcc -O2
// expect leak:branch | key_in_label(secret s) | with x86_64-linux-gnu-gcc -O2
size_t label_beside_key(char s) { char text[8] = {'a', 'b', 0, s}; return strlen(text); }
size_t key_in_label(char s) { char text[8] = {'a', 'b', s, 0}; return strlen(text); }

extern volatile uint32_t imported[4096];
// expect proved | far_entry(secret s) | with x86_64-linux-gnu-gcc -O2
// expect inconclusive | far_store(secret s) | with x86_64-linux-gnu-gcc -O2
// expect leak:branch | near_or_far(secret s, public i <= 4095) | with x86_64-linux-gnu-gcc -O2
uint32_t far_entry(uint32_t s) { return imported[3000] ? s * 3 : imported[3001]; }
void far_store(uint32_t s) { imported[3000] = s; if (imported[3000]) ticks++; }
void near_or_far(uint32_t s, size_t i) { imported[1] = s; if (imported[i]) ticks++; }

// The two halves of an aligned array take turns, and the low byte of a spilled pointer is tested.
// expect proved | flipped(secret s, 0) | with x86_64-linux-gnu-gcc -O2
// expect leak:branch | flipped(secret s, 8) | with x86_64-linux-gnu-gcc -O2
void flipped(uint64_t s, size_t at) {
    volatile uint64_t halves[16] __attribute__((aligned(128))) = {0};
    volatile union { uintptr_t whole; uint8_t low; } pointer = {(uintptr_t)halves};
    if (pointer.low & 7) return;
    *(volatile uint64_t *)(pointer.whole ^ 64) = s * s;
    if (halves[at]) ticks++;
}
