// One instruction names a constant pointer and gives its value, and the load is taken to show the value's section.
// After choose(1), calls with k[0] = 0 or 1 take different branches.
// expect leak/inconclusive | f(secret k[16]) | with x86_64-linux-gnu-gcc -O2 -fPIC -shared
#include <stdint.h>
typedef void (*fn)(const uint8_t *);
static volatile int odd;
static void safe(const uint8_t *k) { odd = k[0]; }
static void leaky(const uint8_t *k) { if (k[0] & 1) odd++; }
static fn hooks[4] = {safe, safe, safe, safe};
static fn *const table = hooks;
int choose(long i) { (*(fn *const volatile *)&table)[i] = leaky; return 0; }
void f(const uint8_t *k) { hooks[1](k); }
