// DWARF says that x has 64 bits, but one parameter of another kind discards all sizes. x = 0 and x = 1 << 32 part.
#include <stdint.h>
volatile int odd;
struct options { int v; };

// expect leak/inconclusive/refused | f(secret x, public p) | with clang --target=thumbv7em-none-eabi -mcpu=cortex-m4 -mfloat-abi=soft -ffreestanding -O2 -g
// expect leak/inconclusive/refused | f(secret x, public p) | with clang --target=riscv32-none-elf -march=rv32imac -ffreestanding -O2 -g
void f(uint64_t x, struct options p) { if (x >> 32) odd++; }

// expect leak/inconclusive/refused | g(secret x, 0) | with clang --target=thumbv7em-none-eabi -mcpu=cortex-m4 -mfloat-abi=soft -ffreestanding -O2 -g
void g(uint64_t x, float p) { if (x >> 32) odd++; }
