// The landing pad follows the call of die, before which rbx has been given another value.
// After pick(), calls with k[0] = 0 or 1 take different branches.
// expect leak/inconclusive | run(secret k[16]) | with clang++ -O2
#include <stdint.h>
#define APART __attribute__((noinline))
typedef void (*fn)(const uint8_t *);
volatile int ticks;
static void safe(const uint8_t *k) { ticks = k[0]; }
static void leaky(const uint8_t *k) { if (k[0] & 1) ticks++; }
static fn hook = safe;
extern "C" void run(const uint8_t *k) { hook(k); }
void may_throw(int);
[[noreturn]] void die(int, int);
int count();
APART void put(fn *slot) {
    try { may_throw(1); } catch (...) { *slot = leaky; return; }
    int first = count();
    die(first, count());
}
void pick() { put(&hook); }
