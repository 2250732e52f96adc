// RISC-V extends a 32-bit result by its sign, even an unsigned one, and the caller tests the whole register.
// expect leak | f(secret k[1]) | with clang --target=riscv64-linux-gnu -O2
// expect proved | g(secret k[1]) | with clang --target=riscv64-linux-gnu -O2
unsigned arc4random(void);
static volatile unsigned odd;
void f(const unsigned char *k) { if (arc4random() >> 31) odd++; }
void g(const unsigned char *k) { odd += arc4random() >> 31; }
