// A handler's object is taken for new memory, so a store through it misses the object that was thrown or pointed to.
// Calls with n = 1 and k[0] = 0 or 1 take different branches.
#include <stdint.h>

volatile int odd;
struct S { int v; };
__attribute__((noinline)) static void check(S *s, long n) { if (n) throw s; }

// expect leak/inconclusive | thrown_pointer(secret k[16], public n) | with x86_64-linux-gnu-g++ -O2
extern "C" void thrown_pointer(const uint8_t *k, long n) {
    S s = {0};
    try { check(&s, n); } catch (S *p) { p->v = k[0]; }
    if (s.v & 1) odd = 1;
}

struct E;
static E *volatile last;
struct E { volatile int v; E() : v(0) { last = this; } };

// expect leak/inconclusive | thrown_object(secret k[16], public n) | with x86_64-linux-gnu-g++ -O2
extern "C" void thrown_object(const uint8_t *k, long n) {
    try { if (n) throw E(); } catch (E &e) { e.v = k[0]; if (last->v & 1) odd = 1; }
}

// A pointer that is caught is also taken to be public and not null. Calls with n = 1 and k[0] = 0 or 255 part.
static S table[256];

// expect leak/inconclusive | thrown_secret(secret k[16], public n) | with x86_64-linux-gnu-g++ -O2
extern "C" void thrown_secret(const uint8_t *k, long n) {
    try { check(&table[k[0]], n); } catch (S *p) { p->v = 1; }
}

// expect leak/inconclusive | thrown_null(secret k[16], public n) | with x86_64-linux-gnu-g++ -O2
extern "C" void thrown_null(const uint8_t *k, long n) {
    try { check(nullptr, n); } catch (S *p) { if (!p && k[0] & 1) odd = 1; }
}
