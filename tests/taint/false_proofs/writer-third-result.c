// The hook's address is returned in a register that the usual convention has no result in.
// expect leak/inconclusive | f(secret k[16]) | with clang --target=x86_64-linux-gnu -O2
// expect leak/inconclusive | f(secret k[16]) | with clang --target=aarch64-linux-gnu -O2
#include <stdint.h>
typedef void (*fn)(const uint8_t *);
static volatile int odd;
static void safe(const uint8_t *k) { odd = k[0]; }
static void leaky(const uint8_t *k) { if (k[0] & 1) odd++; }
static fn hook = safe;
struct found { long size, kind; fn *place; };
__attribute__((swiftcall, noinline, used)) static struct found find(long n) {
    while (odd) n++;
    return (struct found){n, n + 1, n ? &hook : 0};
}
void choose(long n) { *find(n).place = leaky; }
void f(const uint8_t *k) { hook(k); }
