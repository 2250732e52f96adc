// preserve_none passes `slot` in r12 (x20), and forward hands it on without reading it.
// After pick(), calls with k[0] = 0 or 1 take different branches.
// expect leak/inconclusive | run(secret k[16]) | with clang --target=x86_64-linux-gnu -O2
// expect leak/inconclusive | run(secret k[16]) | with clang --target=aarch64-linux-gnu -O2
#include <stdint.h>
#define APART __attribute__((noinline))
typedef void (*fn)(const uint8_t *);
volatile int ticks;
static void safe(const uint8_t *k) { ticks = k[0]; }
static void leaky(const uint8_t *k) { if (k[0] & 1) ticks++; }
static fn hook = safe;
void run(const uint8_t *k) { hook(k); }
__attribute__((preserve_none)) APART void put(fn *slot, fn f) { if (ticks) *slot = f; }
__attribute__((preserve_none)) APART void forward(fn *slot, fn f) { put(slot, f); }
void pick(void) { forward(&hook, leaky); }
