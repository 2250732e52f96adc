// A word holds the distance from itself to the pointer or its setter, and a helper adds the two.
// In each variant, setup() leaves the leaky function in the pointer.
// expect leak/inconclusive | f(secret s) | with x86_64-linux-gnu-gcc -DTARGET=set -DPLACE=.rodata
// expect leak/inconclusive | f(secret s) | with x86_64-linux-gnu-gcc -DTARGET=set -DPLACE=.rodata -shared -nostdlib
// expect leak/inconclusive | f(secret s) | with x86_64-linux-gnu-gcc -DTARGET=set -DPLACE=.text
// expect leak/inconclusive | f(secret s) | with x86_64-linux-gnu-gcc -DTARGET=impl -DSTORE -DPLACE=.rodata -shared -nostdlib
// expect leak/inconclusive | f(secret s) | with x86_64-linux-gnu-gcc -DTARGET=impl -DSTORE -DPLACE=.text
// expect leak/inconclusive | f(secret s) | with x86_64-linux-gnu-gcc -DTARGET=impl -DSTORE -DPLACE=.text -shared -nostdlib
// expect leak/inconclusive | f(secret s) | with x86_64-linux-gnu-gcc -DTARGET=impl -DSTORE -DPLACE=.data
// expect leak/inconclusive | f(secret s) | with x86_64-linux-gnu-gcc -DTARGET=impl -DSTORE -DPLACE=.data -shared -nostdlib
#define FN(n) .type n,@function; n:
#define END(n) .size n,.-n
	.text
	.globl f, setup
FN(fast) ret; END(fast)
FN(slow) test $1,%dil; jz 1f; nop; 1: ret; END(slow)
FN(f) jmp *impl(%rip); END(f)
FN(set) test %rdi,%rdi; jz 1f; mov %rdi,impl(%rip); 1: ret; END(set)
FN(reset) lea fast(%rip),%rdi; jmp set; END(reset)
FN(resolve) movslq (%rdi),%rax; test %rax,%rax; jz 1f; add %rdi,%rax; 1: ret; END(resolve)
FN(setup) lea distance(%rip),%rdi; call resolve; lea slow(%rip),%rdi
#ifdef STORE
	mov %rdi,(%rax); xor %eax,%eax; ret
#else
	jmp *%rax
#endif
END(setup)
	.section PLACE
	.balign 4
distance: .long TARGET-.
	.data
	.type impl,@object
impl: .quad fast; END(impl)
	.section .note.GNU-stack,"",@progbits
