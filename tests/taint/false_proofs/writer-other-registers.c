// The hook's address goes by a register that holds no argument in the usual convention.
// expect leak/inconclusive | f(secret k[16]) | with clang --target=x86_64-linux-gnu -O2 -DBY_POINTER
// expect leak/inconclusive | f(secret k[16]) | with clang --target=x86_64-linux-gnu -O2 -DSPILLED
// expect leak/inconclusive | f(secret k[16]) | with clang --target=x86_64-linux-gnu -O0 -DSPILLED -DINDIRECT
// expect leak/inconclusive | f(secret k[16]) | with clang --target=aarch64-linux-gnu -O2 -DSPILLED -DINDIRECT
// expect leak/inconclusive | f(secret k[16]) | with x86_64-linux-gnu-gcc -O2 -DGLOBAL
#include <stdint.h>
typedef void (*fn)(const uint8_t *);
static volatile int odd;
static void safe(const uint8_t *k) { odd = k[0]; }
static void leaky(const uint8_t *k) { if (k[0] & 1) odd++; }
static fn hook = safe;
#if defined BY_POINTER
__attribute__((preserve_none)) static void install(fn *place) { *place = leaky; }
static __attribute__((preserve_none)) void (*volatile action)(fn *) = install;
int choose(void) { return action(&hook), 0; }
#elif defined SPILLED
__attribute__((preserve_none, noinline, used)) static void install(fn *place) { *place = leaky; }
__attribute__((preserve_none, noinline, used)) static void pause(void) { odd++; }
__attribute__((preserve_none, noinline, used)) static void later(fn *place) { pause(), install(place); }
#ifdef INDIRECT
static __attribute__((preserve_none)) void (*volatile action)(fn *) = later;
int choose(void) { return action(&hook), 0; }
#else
int choose(void) { return later(&hook), 0; }
#endif
#else
register fn *place __asm__("r15");
__attribute__((noipa)) static void find(int n) { place = &hook; while (odd < n) odd++; }
int choose(int n) { fn *old = place; find(n); *place = leaky; place = old; return 0; }
#endif
void f(const uint8_t *k) { hook(k); }
