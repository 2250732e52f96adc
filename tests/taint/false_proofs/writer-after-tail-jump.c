// choose loads a pointer from a table by an index and hands it on in a forward tail jump, so the load is forgotten.
// After choose(0), calls with k[0] = 0 or 1 take different branches.
// expect leak/inconclusive | f(secret k[16]) | with x86_64-linux-gnu-gcc -O2 -fno-toplevel-reorder -fPIC -shared
// expect leak/inconclusive | f(secret k[16]) | with aarch64-linux-gnu-gcc -O2 -fno-toplevel-reorder -fPIC -shared
// expect leak/inconclusive | f(secret k[16]) | with clang --target=x86_64-linux-gnu -O2 -fPIC -shared
#include <stdint.h>
typedef void (*fn)(const uint8_t *);
static volatile int odd;
static void safe(const uint8_t *k) { odd = k[0]; }
static void leaky(const uint8_t *k) { if (k[0] & 1) odd++; }
static fn hook = safe, spare = safe;
static fn *const slots[2] = {&hook, &spare};
static void install(fn *slot);
void choose(long i) { install(slots[i]); }
__attribute__((noinline)) static void install(fn *slot) { if (odd != 7) *slot = leaky; }
void f(const uint8_t *k) { hook(k); }
