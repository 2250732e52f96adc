// Where q starts at the end of p, a join spells q as p + 16. The store to q[0] is then placed outside p, and misses q.
// Calls with q = p + 16 and k[0] = 0 or 1 take different branches. The buffers do not overlap.
#include <stdint.h>

volatile int odd;
#define HIDE(x) __asm__ volatile("" : "+r"(x))

// expect leak/inconclusive | adjacent(secret k[16], public p[16], public q[16]) | with x86_64-linux-gnu-gcc -O2
void adjacent(const uint8_t *k, uint8_t *p, uint8_t *q) {
    uint8_t *end = p + 16, *a = end, *b = q, *c = q;
    HIDE(a); HIDE(b); HIDE(c);
    uint8_t *next = end == q ? b : a;
    HIDE(next); HIDE(end);
    if (end == c) *(volatile uint8_t *)next = k[0];
    if (*(volatile uint8_t *)q & 1) odd = 1;
}
