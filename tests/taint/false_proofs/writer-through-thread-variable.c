// Each thread's variable starts as the hook's address, and a library relocates only the template of those.
// After choose(), calls with k[0] = 0 or 1 take different branches.
// expect leak/inconclusive | f(secret k[16]) | with x86_64-linux-gnu-gcc -O2 -fPIC -shared -nostdlib
// expect leak/inconclusive | f(secret k[16]) | with aarch64-linux-gnu-gcc -O2 -fPIC -shared -nostdlib
#include <stdint.h>
typedef void (*fn)(const uint8_t *);
static volatile int odd;
static void safe(const uint8_t *k) { odd = k[0]; }
static void leaky(const uint8_t *k) { if (k[0] & 1) odd++; }
__attribute__((aligned(64))) static fn hook = safe;
static __thread fn *volatile place = &hook;
void choose(void) { *place = leaky; }
void f(const uint8_t *k) { hook(k); }
