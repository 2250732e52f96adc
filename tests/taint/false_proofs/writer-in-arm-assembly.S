// In each variant, setup() leaves the leaky function in the pointer.
// expect leak/inconclusive | f(secret s) | with aarch64-linux-gnu-gcc -DSPILLED
// expect leak/inconclusive | f(secret s) | with aarch64-linux-gnu-gcc -DPASSED
// expect leak/inconclusive | f(secret s) | with aarch64-linux-gnu-gcc -DBRANCH
#define FN(n) .type n,@function; n:
#define END(n) .size n,.-n
	.text
	.globl f, setup
FN(fast) ret; END(fast)
FN(slow) tbz w0,0,1f; nop; 1: ret; END(slow)
FN(f) adrp x1,impl; ldr x16,[x1,:lo12:impl]; br x16; END(f)
#if defined SPILLED // the pointer's page goes through a realigned frame
FN(setup) mov x9,sp; and sp,x9,-64; adrp x1,impl; str x1,[sp,-16]!; ldr x2,[sp]; adr x1,slow
	str x1,[x2,:lo12:impl]; mov sp,x9; ret; END(setup)
#elif defined PASSED // or to a helper, which adds the rest of the address
FN(put) cbz x1,1f; str x1,[x0,:lo12:impl]; 1: ret; END(put)
FN(setup) adrp x0,impl; adr x1,slow; b put; END(setup)
#elif defined BRANCH // a tail call is conditional
FN(set) cbz x0,1f; adrp x2,impl; str x0,[x2,:lo12:impl]; 1: ret; END(set)
FN(reset) adr x0,fast; b set; END(reset)
FN(setup) mov x1,x0; adr x0,slow; cbz x1,set; ret; END(setup)
#endif
	.data
	.quad 0, 0
	.type impl,@object
impl: .quad fast; END(impl)
	.section .note.GNU-stack,"",@progbits
