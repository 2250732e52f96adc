// What round 1 learns of a block's address is still believed once round 7 has replaced the block.
// Calls with n = 8 and k[0] = 0 or 1 take different branches, if bit 5 is clear in the address of round 0's block and set in
// round 7's. With glibc, blocks of 24 bytes lie 32 apart.
#include <stdint.h>
#include <stdlib.h>

volatile int odd;

// expect leak/inconclusive | stale(secret k[16], public n) | with x86_64-linux-gnu-gcc -O1
void stale(const uint8_t *k, size_t n) {
    char *p = malloc(24);
    if (!p) return;
    for (size_t i = 0;; i++) {
        __asm__ volatile("" : "+r"(i), "+r"(p));
        if (i == 1) { if ((uintptr_t)p & 32) return; }
        else if (i == 0 || i == 7) { p = malloc(24); if (!p) return; }
        else if (i > 7) { if ((uintptr_t)p & 32 && k[0] & 1) odd = 1; if (i >= n) return; }
    }
}
