// The table holds walk itself, and so looks like that of a switch.
// After pick(), calls with k[0] = 0 or 1 take different branches.
// expect leak/inconclusive | run(secret k[16]) | with x86_64-linux-gnu-gcc -O2
// expect leak/inconclusive | run(secret k[16]) | with x86_64-linux-gnu-gcc -O2 -fno-pic
// expect leak/inconclusive | run(secret k[16]) | with aarch64-linux-gnu-gcc -O2
#include <stdint.h>
#define APART __attribute__((noinline))
typedef void (*fn)(const uint8_t *);
volatile int ticks;
static void safe(const uint8_t *k) { ticks = k[0]; }
static void leaky(const uint8_t *k) { if (k[0] & 1) ticks++; }
static fn hook = safe;
void run(const uint8_t *k) { hook(k); }
static void put(fn *slot, int n) { *slot = leaky; }
void walk(fn *slot, int n);
static void (*const steps[])(fn *, int) = {walk, put};
APART void walk(fn *slot, int n) { steps[n & 1](slot, n >> 1); }
void pick(int n) { walk(&hook, n); }
