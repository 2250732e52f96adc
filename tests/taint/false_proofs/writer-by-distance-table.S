// A table holds distances from its start to the pointer or its setter, and a helper adds an entry to that start.
// In each variant, setup() leaves the leaky function in the pointer.
// expect leak/inconclusive | f(secret s) | with x86_64-linux-gnu-gcc -DPLACE=.text
// expect leak/inconclusive | f(secret s) | with x86_64-linux-gnu-gcc -DPLACE=.text -shared -nostdlib
// expect leak/inconclusive | f(secret s) | with x86_64-linux-gnu-gcc -DSTORE -DPLACE=.text
// expect leak/inconclusive | f(secret s) | with x86_64-linux-gnu-gcc -DSTORE -DPLACE=.rodata -shared -nostdlib
// expect leak/inconclusive | f(secret s) | with x86_64-linux-gnu-gcc -DSTORE -DPLACE=.data
// expect leak/inconclusive | f(secret s) | with x86_64-linux-gnu-gcc -DPLACE=.text -DINSIDE
// expect leak/inconclusive | f(secret s) | with x86_64-linux-gnu-gcc -DPLACE=.text -DSHORT
// expect leak/inconclusive | f(secret s) | with x86_64-linux-gnu-gcc -DPLACE=.text -DSHORT -shared -nostdlib
// expect leak/inconclusive | f(secret s) | with x86_64-linux-gnu-gcc -DPLACE=.rodata -DSHORT
// expect leak/inconclusive | f(secret s) | with x86_64-linux-gnu-gcc -DPLACE=.rodata -DSHORT -shared -nostdlib
// expect leak/inconclusive | f(secret s) | with x86_64-linux-gnu-gcc -DPLACE=.text -DSHORT -no-pie -nostdlib -Wl,-ef
// expect leak/inconclusive | f(secret s) | with x86_64-linux-gnu-gcc -DPLACE=.text -DBYTES -shared -nostdlib
// expect proved | f(secret s) | with x86_64-linux-gnu-gcc -DSTORE -DPLACE=.data -DHARMLESS
#if defined SHORT
#define ENTRIES .short
#define LOAD movswq (%rdi,%rsi,2),%rax
#elif defined BYTES
#define ENTRIES .byte
#define LOAD movsbq (%rdi,%rsi),%rax
#else
#define ENTRIES .long
#define LOAD movslq (%rdi,%rsi,4),%rax
#endif
#define FN(n) .type n,@function; n:
#define END(n) .size n,.-n
	.text
	.globl f, setup
FN(fast) ret; END(fast)
FN(slow) test $1,%dil; jz 1f; nop; 1: ret; END(slow)
FN(f) jmp *impl(%rip); END(f)
FN(set) test %rdi,%rdi; jz 1f; mov %rdi,impl(%rip); 1: ret; END(set)
FN(reset) lea fast(%rip),%rdi; jmp set; END(reset)
FN(resolve) LOAD; test %rax,%rax; jz 1f; add %rdi,%rax; 1: ret; END(resolve)
FN(setup) lea table(%rip),%rdi; mov $1,%esi; call resolve; lea slow(%rip),%rdi
#ifdef STORE
	mov %rdi,(%rax); xor %eax,%eax; ret
#else
	jmp *%rax
#endif
#ifndef INSIDE
END(setup)
#endif
	.section PLACE
	.balign 4
#ifndef STORE
table: ENTRIES fast-table, set-table
#elif defined HARMLESS
table: ENTRIES spare-table, spare-table
#else
table: ENTRIES spare-table, impl-table
#endif
#ifdef INSIDE
END(setup)
#endif
	.data
	.balign 8
	.type spare,@object
spare: .quad fast; END(spare)
	.skip 128
	.type impl,@object
impl: .quad fast; END(impl)
	.section .note.GNU-stack,"",@progbits
