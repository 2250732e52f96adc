// One load in a short function gives addresses in two sections, and an access to the first is taken to show both.
// After choose(1), calls with k[0] = 0 or 1 take different branches.
// expect leak/inconclusive | f(secret k[16]) | with aarch64-linux-gnu-gcc -O2 -fPIC -shared
#include <stdint.h>
typedef void (*fn)(const uint8_t *);
static volatile int odd;
static void safe(const uint8_t *k) { odd = k[0]; }
static void leaky(const uint8_t *k) { if (k[0] & 1) odd++; }
static fn hooks[4] = {safe, safe, safe, safe}, spare[4];
static fn *const both[2] = {spare, hooks};
__attribute__((noipa)) static fn *get(fn *const *p) { return *p; }
int choose(long i) { get(&both[0])[0] = safe; get(&both[1])[i] = leaky; return 0; }
void f(const uint8_t *k) { hooks[1](k); }
