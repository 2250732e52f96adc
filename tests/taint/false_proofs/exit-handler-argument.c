// The model of __cxa_atexit forgets its argument, so `exit` sees no way to a secret.
// Calls with n = 1 and k[0] = 0 or 1 take different branches in the handler.
#include <stdint.h>
#include <stdlib.h>

volatile int odd;
int __cxa_atexit(void (*)(void *), void *, void *);
static void last(void *k) { if (*(uint8_t *)k & 1) odd = 1; }

// expect leak/inconclusive | leave(secret k[16], public n) | with x86_64-linux-gnu-gcc -O2
void leave(uint8_t *k, long n) {
    if (n) { __cxa_atexit(last, k, 0); exit(0); }
}
