// With 16 registers, RISC-V passes the seventh argument where the ninth would be.
#include <stdint.h>

volatile int sink;
const uint8_t table[256] = {1};

// expect refused | seventh(0, 0, 0, 0, 0, 0, secret g, 0, public i) | with clang --target=riscv32 -O2 -march=rv32e -mabi=ilp32e
// expect leak | seventh(0, 0, 0, 0, 0, 0, secret g, 0, public i) | with clang --target=riscv32 -O2
void seventh(int a, int b, int c, int d, int e, int f, int g, int h, int i) { sink = table[g & 255]; }
