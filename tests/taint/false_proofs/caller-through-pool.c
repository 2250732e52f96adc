// The address of set lies in a pool of constants.
// After pick(), calls with k[0] = 0 or 1 take different branches.
// expect leak/inconclusive | run(secret k[16]) | with aarch64-linux-gnu-gcc -O2 -fno-pic -mcmodel=large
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
static void (*volatile later)(fn);
void prepare(void) { later = set; }
void pick(void) { later(leaky); }
