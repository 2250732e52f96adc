// In each variant, setup() leaves the leaky function in the pointer.
// expect leak/inconclusive | f(secret s) | with x86_64-linux-gnu-gcc -DSPILLED
// expect leak/inconclusive | f(secret s) | with x86_64-linux-gnu-gcc -DSTACK
// expect leak/inconclusive | f(secret s) | with x86_64-linux-gnu-gcc -DSUBROUTINE
// expect leak/inconclusive | f(secret s) | with x86_64-linux-gnu-gcc -DMOVED
// expect leak/inconclusive | f(secret s) | with x86_64-linux-gnu-gcc -DENTERED
// expect leak/inconclusive | f(secret s) | with x86_64-linux-gnu-gcc -DUNDECODED
// expect leak/inconclusive | f(secret s) | with x86_64-linux-gnu-gcc -DUNMODELLED
// expect leak/inconclusive | f(secret s) | with x86_64-linux-gnu-gcc -DINNER
// expect leak/inconclusive | f(secret s) | with x86_64-linux-gnu-gcc -DDISTANCE
// expect leak/inconclusive | f(secret s) | with x86_64-linux-gnu-gcc -DSPILLED -shared -nostdlib
// expect leak/inconclusive | f(secret s) | with x86_64-linux-gnu-gcc -DUNMODELLED -shared -nostdlib
// expect leak/inconclusive | f(secret s) | with x86_64-linux-gnu-gcc -DDISTANCE -shared -nostdlib
#define FN(n) .type n,@function; n:
#define END(n) .size n,.-n
	.text
	.globl f, setup
FN(fast) ret; END(fast)
FN(slow) test $1,%dil; jz 1f; incl ticks(%rip); 1: ret; END(slow)
FN(f) jmp *impl(%rip); END(f)
#if defined SPILLED // an address with an offset folded in goes through a realigned frame
FN(setup) push %rbp; mov %rsp,%rbp; and $-32,%rsp; lea impl-4000(%rip),%rax; push %rax; lea slow(%rip),%rax
	pop %rcx; mov %rax,4000(%rcx); leave; ret; END(setup)
#elif defined STACK // an argument on the stack is read before the call
FN(put) mov 8(%rsp),%rax; lea slow(%rip),%rcx; 1: mov %rcx,(%rax); xor %eax,%eax; jnz 1b; ret; END(put)
FN(setup) lea impl(%rip),%rax; push %rax; xor %eax,%eax; cmpq $0,(%rsp); call put; add $8,%rsp; ret; END(setup)
#elif defined SUBROUTINE // a call stays inside its function
FN(install) call 2f; lea slow(%rip),%rcx; mov %rcx,(%rax); xor %eax,%eax; ret
2:	test %edi,%edi; jz 3f; nop; 3: lea impl(%rip),%rax; ret; END(install)
FN(setup) call install; xor %eax,%eax; ret; END(setup)
#elif defined MOVED // a callee moves its argument on
FN(next) test %rdi,%rdi; jz 1f; add $8,%rdi; 1: ret; END(next)
FN(setup) lea impl(%rip),%rdi; call next; lea slow(%rip),%rax; mov %rax,-8(%rdi); ret; END(setup)
#elif defined ENTERED // a jump to a function's start is no tail call
FN(set) mov %rdi,impl(%rip); test %esi,%esi; jz 1f; pop %rbx; 1: ret; END(set)
FN(reset) lea fast(%rip),%rdi; xor %esi,%esi; jmp set; END(reset)
FN(setup) push %rbx; lea slow(%rip),%rdi; mov $1,%esi; jmp set; END(setup)
#elif defined UNDECODED // the store follows an instruction that the decoder may not know
FN(setup) .byte 0x0f, 0x0d, 0xc0; lea slow(%rip),%rax; mov %rax,impl(%rip); ret; END(setup)
#elif defined UNMODELLED // an instruction with no meaning stores through a folded address
FN(setup) mov leaky(%rip),%rcx; lea impl-4000(%rip),%rax; movdiri %rcx,4000(%rax); mov $0,%eax; ret; END(setup)
	.data
leaky: .quad slow
#elif defined INNER // the pointer has a symbol of its own, inside that of a table
FN(put) lea slow(%rip),%rax; 1: mov %rax,16(%rdi); xor %eax,%eax; jnz 1b; ret; END(put)
FN(setup) lea table(%rip),%rdi; call put; ret; END(setup)
#elif defined DISTANCE // a table holds the distances to variables
FN(setup) and $1,%edi; lea places(%rip),%rcx; movslq (%rcx,%rdi,4),%rdx; lea slow(%rip),%rax; mov %rax,(%rcx,%rdx)
	xor %edx,%edx; xor %ecx,%ecx; ret; END(setup)
	.section .rodata
places: .long table-places, impl-places
#endif
	.data
	.type table,@object; .type impl,@object
table: .quad 0, 0
impl: .quad fast; END(impl)
#ifdef INNER
	END(table)
#endif
	.bss
ticks: .long 0
	.section .note.GNU-stack,"",@progbits
