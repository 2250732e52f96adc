// Clang turns the switch into a table of distances, which lead to constants that hold the hook's address.
// expect leak/inconclusive | f(secret k[16]) | with clang --target=x86_64-linux-gnu -O2 -fPIC
// expect leak/inconclusive | f(secret k[16]) | with clang --target=x86_64-linux-gnu -O2 -fPIC -shared -nostdlib
#include <stdint.h>
typedef void (*fn)(const uint8_t *);
static volatile int odd;
static void safe(const uint8_t *k) { odd = k[0]; }
static void leaky(const uint8_t *k) { if (k[0] & 1) odd++; }
static fn hook = safe, spare;
struct option { long size; fn *place; };
static const struct option a = {1, &spare}, b = {2, &hook}, c = {3, &spare}, d = {4, &spare};
static const struct option *find(int name) {
    switch (name) { case 0: return &a; case 1: return &b; case 2: return &c; case 3: return &d; }
    __builtin_unreachable();
}
void choose(int name) { *find(name & 3)->place = leaky; }
void f(const uint8_t *k) { hook(k); }
