// One byte of the pointer's slot is written, and the rest is then read with it.
// expect leak/inconclusive | f(secret k[16]) | with x86_64-linux-gnu-gcc -O2
#include <stdint.h>
typedef void (*fn)(const uint8_t *);
static volatile int odd;
static void safe(const uint8_t *k) { odd = k[0]; }
static void leaky(const uint8_t *k) { if (k[0] & 1) odd++; }
static fn hook = safe;
int choose(void) {
    volatile union { fn *place; uint8_t bytes[8]; } tagged;
    tagged.place = &hook;
    tagged.bytes[7] = 0;
    *tagged.place = leaky;
    return 0;
}
void f(const uint8_t *k) { hook(k); }
