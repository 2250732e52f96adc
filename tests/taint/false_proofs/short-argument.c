// A callee may count on its caller to have extended a short number.
#include <stdint.h>

volatile int sink;
const uint8_t table[256] = {1};

// expect leak | all_ones((uint8_t)-1, secret k[1]) | with clang --target=thumbv7em-none-eabi -O2 -g0
// expect leak | all_ones(-1, secret k[1]) | with clang --target=thumbv7em-none-eabi -O2
// expect proved | all_ones(-2, secret k[1]) | with clang --target=thumbv7em-none-eabi -O2
// expect leak | x = minus_one(); all_ones(x, secret k[1]) | with clang --target=thumbv7em-none-eabi -O2
void all_ones(uint8_t mode, const uint8_t *k) { sink = mode == 255 ? table[k[0]] : k[0]; }
int minus_one(void) { return -1; }

// expect leak | negative(0x80: i8, secret k[1]) | with clang --target=thumbv7em-none-eabi -O2 -g0
// expect leak | negative(0x80, secret k[1]) | with clang --target=thumbv7em-none-eabi -O2
// expect proved | negative(0x7f, secret k[1]) | with clang --target=thumbv7em-none-eabi -O2
// expect refused | negative(0x80: char, secret k[1]) | with clang --target=thumbv7em-none-eabi -O2
// expect leak | set(out h[8]); negative(*h: i8, secret k[1]) | with clang --target=riscv64 -O2 -g0
void negative(int8_t mode, const uint8_t *k) { sink = mode < 0 ? table[k[0]] : k[0]; }

// expect leak | set(out h[8]); failed(*h, secret k[1]) | with clang --target=riscv64 -O2
// expect leak | set(out h[8]); failed(*h: u32, secret k[1]) | with clang --target=riscv64 -O2 -g0
// expect proved | set(out h[8]); failed(*(h + 4): u32, secret k[1]) | with clang --target=riscv64 -O2
void set(int *h) { h[0] = -1, h[1] = 0; }
void failed(int handle, const uint8_t *k) { sink = handle < 0 ? table[k[0]] : k[0]; }
