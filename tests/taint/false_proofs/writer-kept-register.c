// GCC knows that classify leaves rsi alone, although it has a jump table, and keeps `slot` there.
// After pick(), calls with k[0] = 0 or 1 take different branches.
// expect leak/inconclusive | run(secret k[16]) | with x86_64-linux-gnu-gcc -O2
// expect leak/inconclusive | run(secret k[16]) | with x86_64-linux-gnu-gcc -O2 -fPIC -shared
#include <stdint.h>
#define APART __attribute__((noinline))
typedef void (*fn)(const uint8_t *);
volatile int ticks;
static void safe(const uint8_t *k) { ticks = k[0]; }
static void leaky(const uint8_t *k) { if (k[0] & 1) ticks++; }
static fn hook = safe;
void run(const uint8_t *k) { hook(k); }
static APART void classify(int x) {
    switch (x) {
    case 0: ticks = 3; break;
    case 1: ticks += 7; break;
    case 2: ticks ^= 9; break;
    case 3: ticks |= 64; break;
    case 4: ticks *= 3; break;
    case 5: ticks -= 11; break;
    }
}
__attribute__((noipa)) static void put(int x, fn *slot) { classify(x); *slot = leaky; }
void pick(int x) { put(x, &hook); }
