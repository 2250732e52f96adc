// A tail call through t0 is taken for a return, so the writer is missed. After setup(), s = 0 and s = 1 part.
// expect leak/inconclusive | f(secret s) | with clang --target=riscv32-none-elf -march=rv32imac -ffreestanding
#define FN(n) .type n,@function; n:
#define END(n) .size n,.-n
	.text
	.globl f, setup
FN(fast) ret; END(fast)
FN(slow) beqz a0,1f; nop; 1: ret; END(slow)
FN(put) sw a3,0(a2); ret; END(put)
FN(setup) lla a2,impl; lla a3,slow; lla t0,put; jr t0; END(setup)
FN(f) lw t1,impl; jr t1; END(f)
	.data
	.type impl,@object
impl: .word fast; END(impl)
