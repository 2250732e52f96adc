// A large library installs the leaky function through an index whose constant is folded into the address.
// After install(500002, 500003), calls with k[0] = 0 or 1 take different branches.
#include <stdint.h>

typedef int (*cipher)(const uint8_t *);
volatile int odd;

static int bitsliced(const uint8_t *k) { return k[0] & 1; }
static int with_branches(const uint8_t *k) {
    if (k[0] & 1) odd++;
    return 0;
}

static cipher ciphers[4] = {bitsliced, bitsliced, bitsliced, bitsliced};

void padding(void) { __asm__(".fill 30000, 4, 0"); }
void install(long first, long last) {
    for (long id = first; id < last; id++) ciphers[id - 500000] = with_branches, odd++;
}

// expect leak/inconclusive | run(secret k[16]) | with x86_64-linux-gnu-gcc -O2 -fno-pie -no-pie -nostartfiles -Wl,-e,run
// expect leak/inconclusive | run(secret k[16]) | with x86_64-linux-gnu-gcc -Os -fPIC -shared
// expect leak/inconclusive | run(secret k[16]) | with aarch64-linux-gnu-gcc -Os -fPIC -shared -s
int run(const uint8_t *k) { return ciphers[2](k); }
