// A tail call by `pop {pc}` is taken for a return, so the writer is missed. After setup(), s = 0 and s = 1 part.
// expect leak/inconclusive | f(secret s) | with clang --target=thumbv7em-none-eabi -mcpu=cortex-m4 -mfloat-abi=soft -ffreestanding
#define FN(n) .type n,%function; .thumb_func; n:
#define END(n) .size n,.-n
	.syntax unified
	.text
	.globl f, setup
FN(fast) bx lr; END(fast)
FN(slow) cmp r0,#0; beq 1f; nop; 1: bx lr; END(slow)
FN(put) str r3,[r2]; bx lr; END(put)
FN(setup) ldr r2,=impl; ldr r3,=slow; ldr r1,=put; push {r1}; pop {pc}; .ltorg; END(setup)
FN(f) ldr r1,=impl; ldr r1,[r1]; bx r1; .ltorg; END(f)
	.data
	.type impl,%object
impl: .word fast; END(impl)
