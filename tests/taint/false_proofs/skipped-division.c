// Clang emits `it ne; udivne`. With a = 0xffffffff and b = 1, k = 0 skips the division (1 cycle) and k = 1 runs it (up to 12).
// expect leak/inconclusive | f(secret k, public a, public b) | with clang --target=thumbv7em-none-eabi -mcpu=cortex-m4 -mfloat-abi=soft -ffreestanding -O2
unsigned f(unsigned k,unsigned a,unsigned b){ return k? a/b : a; }
