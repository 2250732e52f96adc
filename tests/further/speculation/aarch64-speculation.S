// Each function is constant-time until a branch is mispredicted. Each leak is followed by its repair.
	.macro CASE name
	.globl \name
	.type \name, %function
\name:
	.endm
	.macro ROW			// read the row that x9 names
	adrp x10, rows
	add x10, x10, :lo12:rows
	add x10, x10, x9, lsl #6
	ldrb w0, [x10]
	.endm
	.section .rodata
rows:	.fill 16384, 1, 7
	.text

// csdb does not stop a wrong path. It only makes an earlier csel count.
// expect leak:speculative | csdb_alone(public slots[20], public i, secret k[32]) | with clang --target=aarch64-linux-gnu
CASE csdb_alone
	cmp x1, #20
	b.hs 1f
	csdb
	ldrb w9, [x0, x1]
	ROW
1:	ret

// expect proved | csel_and_csdb(public slots[20], public i, secret k[32]) | with clang --target=aarch64-linux-gnu
CASE csel_and_csdb
	cmp x1, #20
	b.hs 1f
	csel x1, x1, xzr, lo
	csdb
	ldrb w9, [x0, x1]
	ROW
1:	ret

// The wrong path hands a division what lies past the end.
// expect leak:speculative | divide_by_slot(public moduli[32], public i, secret k[32]) | with clang --target=aarch64-linux-gnu
CASE divide_by_slot
	cmp x1, #7
	b.hi 1f
	ldr w9, [x0, x1, lsl #2]
	orr w9, w9, #1
	mov w10, #50000
	udiv w0, w10, w9
1:	ret

// expect proved | divide_after_barrier(public moduli[32], public i, secret k[32]) | with clang --target=aarch64-linux-gnu
CASE divide_after_barrier
	cmp x1, #7
	b.hi 1f
	dsb sy
	isb
	ldr w9, [x0, x1, lsl #2]
	orr w9, w9, #1
	mov w10, #50000
	udiv w0, w10, w9
1:	ret

read_slot:
	ldrb w9, [x0, x1]
	ROW
	ret

// The check is in the caller and the use in the callee.
// expect leak:speculative | check_then_call(public slots[n], public i, public n, secret k[32]) | with clang --target=aarch64-linux-gnu
CASE check_then_call
	stp x29, x30, [sp, #-16]!
	cmp x1, x2
	b.hs 1f
	bl read_slot
1:	ldp x29, x30, [sp], #16
	ret

read_slot_masked:
	ldrb w9, [x0, x1]
	and x9, x9, x15
	csdb
	ROW
	ret

// expect proved | mask_then_call(public slots[n], public i, public n, secret k[32]) | with clang --target=aarch64-linux-gnu
CASE mask_then_call
	stp x29, x30, [sp, #-16]!
	cmp x1, x2
	b.hs 1f
	csetm x15, lo
	bl read_slot_masked
1:	ldp x29, x30, [sp], #16
	ret
