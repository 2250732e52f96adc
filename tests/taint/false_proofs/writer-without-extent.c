// With no symbol and no unwind table, nothing says where one local function ends and the next begins.
// expect leak/inconclusive | f(secret k[16]) | with x86_64-linux-gnu-gcc -O1 -fPIC -shared -nostdlib -s -fno-asynchronous-unwind-tables -fno-toplevel-reorder
// expect leak/inconclusive | f(secret k[16]) | with x86_64-linux-gnu-gcc -O1 -fPIC -shared -nostdlib -s -fno-asynchronous-unwind-tables -fno-toplevel-reorder -DBY_POINTER
#include <stdint.h>
typedef void (*fn)(const uint8_t *);
static volatile int odd;
__attribute__((used)) static void first(void) { odd = 0; }
static void safe(const uint8_t *k) { odd = k[0]; }
static void leaky(const uint8_t *k) { if (k[0] & 1) odd++; }
static fn hook = safe;
__attribute__((noipa)) static fn *place(int wanted) {
    if (!wanted) return odd++, (fn *)0;
    return &hook;
}
#ifdef BY_POINTER
static fn *(*volatile find)(int) = place;
#else
#define find place
#endif
__attribute__((noipa)) static int install(void) { return *find(1) = leaky, 0; }
int choose(void) { return install() + 1; }
void f(const uint8_t *k) { hook(k); }
