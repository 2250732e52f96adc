// find() starts with straight code and a jump, as an outlined tail call does. But its jump stays inside it.
// After choose(1), calls with k[0] = 0 or 1 take different branches.
// expect leak | f(secret k[16]) | with x86_64-linux-gnu-gcc -O0
// expect leak | f(secret k[16]) | with aarch64-linux-gnu-gcc -O0
// expect leak/inconclusive | f(secret k[16]) | with x86_64-linux-gnu-gcc -O2 -DCASES
#include <stdint.h>
typedef void (*fn)(const uint8_t *);
static volatile int odd;
static void safe(const uint8_t *k) { odd = k[0]; }
static void leaky(const uint8_t *k) { if (k[0] & 1) odd++; }
static fn hook = safe, spare;
__attribute__((noipa)) static fn *find(unsigned n) {
#ifdef CASES
    switch (n) {
        case 0: odd += 3; return &spare;
        case 1: odd *= 5; return &hook;
        case 2: odd ^= 7; return &spare;
        case 3: odd |= 9; return &spare;
        case 4: odd <<= 2; return &spare;
        case 5: odd &= 6; return &spare;
        default: __builtin_unreachable();
    }
#else
    while (odd) n++;
    return &hook;
#endif
}
int choose(unsigned n) { return *find(n) = leaky, 0; }
void f(const uint8_t *k) { hook(k); }
