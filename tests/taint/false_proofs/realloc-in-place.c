// After a successful realloc or a free, an access to the old block must be a doubt: a later block may lie there (models/libc.py).
// realloc may give the same block back. The old address, kept as a number, then leads to the new contents.
// With glibc, calls with k[0] = 0 or 1 take different branches.
// expect leak/inconclusive | old(secret k[16]) | with x86_64-linux-gnu-gcc -O2
#include <stdint.h>
#include <stdlib.h>
volatile int odd;
void old(const uint8_t *k) {
    uint8_t *p = calloc(16, 1);
    if (!p) return;
    volatile uintptr_t before = (uintptr_t)p;
    uint8_t *q = realloc(p, 20);
    if (!q) return;
    *(volatile uint8_t *)q = k[0];
    if ((uintptr_t)q == before && *(volatile uint8_t *)before & 1) odd++;
}
