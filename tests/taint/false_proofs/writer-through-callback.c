// The caller of visit() may pass it the library's own install().
// expect leak/inconclusive | f(secret k[16]) | with x86_64-linux-gnu-gcc -O2
#include <stdint.h>
typedef void (*fn)(const uint8_t *);
static volatile int odd;
static void safe(const uint8_t *k) { odd = k[0]; }
static void leaky(const uint8_t *k) { if (k[0] & 1) odd++; }
static fn hook = safe;
void install(fn *place) { *place = leaky; }
void visit(void (*action)(fn *)) { action(&hook); }
void f(const uint8_t *k) { hook(k); }
