// The call that finds a thread's variable leaves x9 alone, and Clang keeps `slot` there.
// After pick(), calls with k[0] = 0 or 1 take different branches.
// expect leak/inconclusive | run(secret k[16]) | with clang --target=aarch64-linux-gnu -O2 -fPIC
#include <stdint.h>
#define APART __attribute__((noinline))
typedef void (*fn)(const uint8_t *);
volatile int ticks;
static void safe(const uint8_t *k) { ticks = k[0]; }
static void leaky(const uint8_t *k) { if (k[0] & 1) ticks++; }
static fn hook = safe;
void run(const uint8_t *k) { hook(k); }
__thread int calls;
APART void put(fn *slot, int i, fn f) { slot += i; calls++; *slot = f; }
void pick(int i) { put(&hook, i, leaky); }
