// A summary of `inner` is made while one of `outer` is being tried, when the finding is already in the log. The attempt
// is then taken back with its finding, but the summary of `inner` stays, and hides the finding from the real call.
// Calls with k[0] = 0 or 255 read different addresses.
#include <stdint.h>

#define APART __attribute__((noipa))
static const volatile uint8_t table[256] = {1};

APART int inner(const uint8_t *p) {
    __asm__ volatile(".rept 2100\nnop\n.endr");
    (void)table[*p];
    return 0;
}
APART int outer(const uint8_t *p) {
#pragma GCC unroll 1
    for (int i = 0; i < 3; i++) inner(p);
    return 0;
}
APART int middle(const uint8_t *p) { outer(p); return 0; }

// expect leak:address | nested(secret k[16], public u[16]) | with x86_64-linux-gnu-gcc -O2
// expect leak:address | nested(secret k[16], public u[16]) | with aarch64-linux-gnu-gcc -O2
void nested(const uint8_t *k, const uint8_t *u) {
    middle(u); middle(u); middle(u); middle(u); middle(u);
    middle(k);
    __asm__ volatile("");
}
