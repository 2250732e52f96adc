// With 32-bit words, %llu takes two. With bad = 1, k[0] = 0 prints one digit and k[0] = 1 prints ten.
#include <stdint.h>
int printf(const char *, ...);
_Noreturn void abort(void);

// expect leak/inconclusive | f(secret k[4], public bad) | with clang --target=thumbv7em-none-eabi -mcpu=cortex-m4 -mfloat-abi=soft -ffreestanding -O2
// expect leak/inconclusive | f(secret k[4], public bad) | with clang --target=riscv32-none-elf -march=rv32imac -ffreestanding -O2
void f(const uint32_t *k, int bad) {
    if (bad) { printf("%llu", (unsigned long long)k[0] << 32); abort(); }
}

// The same for what follows a double: k[0] = 0 and k[0] = 1000.
// expect leak/inconclusive | after(secret k[4], public bad) | with clang --target=thumbv7em-none-eabi -mcpu=cortex-m4 -mfloat-abi=soft -ffreestanding -O2
// expect leak/inconclusive | after(secret k[4], public bad) | with clang --target=riscv32-none-elf -march=rv32imac -ffreestanding -O2
void after(const uint32_t *k, int bad) {
    if (bad) { printf("%f %u", 1.0, (unsigned)k[0]); abort(); }
}
