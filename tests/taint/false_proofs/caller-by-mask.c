// A mask chooses set, so its address is neither stored nor called as it is.
// After pick(), calls with k[0] = 0 or 1 take different branches.
// expect leak/inconclusive | run(secret k[16]) | with x86_64-linux-gnu-gcc -O2
#include <stdint.h>
#define APART __attribute__((noinline))
typedef void (*fn)(const uint8_t *);
volatile int ticks;
static void safe(const uint8_t *k) { ticks = k[0]; }
static void leaky(const uint8_t *k) { if (k[0] & 1) ticks++; }
static fn hook = safe;
void run(const uint8_t *k) { hook(k); }
__attribute__((noipa)) static void set(fn f) { if (ticks) hook = f; }
void reset(void) { set(safe); }
static void ignore(fn f) { ticks = 0; }
void pick(uintptr_t mask) { ((void (*)(fn))(((uintptr_t)set & mask) | ((uintptr_t)ignore & ~mask)))(leaky); }
