// In a program with fixed addresses, the word that holds the hook's address is not aligned.
// expect leak/inconclusive | f(secret k[16]) | with x86_64-linux-gnu-gcc -O2 -fno-pic -no-pie -nostdlib -Wl,-e,f
#include <stdint.h>
typedef void (*fn)(const uint8_t *);
static volatile int odd;
static void safe(const uint8_t *k) { odd = k[0]; }
static void leaky(const uint8_t *k) { if (k[0] & 1) odd++; }
__attribute__((aligned(64))) static fn hook = safe;
__attribute__((aligned(64))) static volatile struct __attribute__((packed)) { char kind; fn *place; } option = {1, &hook};
int choose(void) { return *option.place = leaky, 0; }
void f(const uint8_t *k) { hook(k); }
