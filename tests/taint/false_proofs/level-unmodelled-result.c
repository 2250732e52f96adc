// Only an instruction with no meaning writes detect's result, so the 0 in eax before the call is taken to stay.
// After init() on CPU 1, calls with k[0] = 0 or 1 take different branches.
// expect leak/inconclusive | f(secret k[16]) | with x86_64-linux-gnu-gcc -O2 -fPIC -shared
#include <stdint.h>
typedef void (*fn)(const uint8_t *);
static volatile int odd;
static void safe(const uint8_t *k) { odd = k[0]; }
static void leaky(const uint8_t *k) { if (k[0] & 1) odd++; }
static unsigned level;
static const fn table[4] = {safe, leaky, leaky, leaky};
__attribute__((noinline, noipa)) static unsigned detect() { unsigned long r; __asm__ volatile("rdpid %0" : "=a"(r)); return r; }
void init(void) { level = detect(); }
void f(const uint8_t *k) { table[level](k); }
