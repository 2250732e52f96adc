// Each function is constant-time. Each that leaves a secret behind is followed by its repair.
	.macro CASE name
	.globl \name
	.type \name, %function
\name:
	.endm
	.text

count_up:
	str x19, [sp, #-16]!
	add x19, x2, #1
	mov x2, x19
	ldr x19, [sp], #16
	ret

// The callee never sees a secret of its own, but saves the caller's x19.
// expect leak:residue | saved_by_callee(out r[8], secret k[8], public counter) | with clang --target=aarch64-linux-gnu
CASE saved_by_callee
	stp x19, x30, [sp, #-16]!
	ldr x19, [x1]
	bl count_up
	eor x19, x19, x2
	str x19, [x0]
	ldp x19, x30, [sp], #16
	ret

// expect proved | loaded_after_call(out r[8], secret k[8], public counter) | with clang --target=aarch64-linux-gnu
CASE loaded_after_call
	stp x19, x30, [sp, #-16]!
	bl count_up
	ldr x19, [x1]
	eor x19, x19, x2
	str x19, [x0]
	ldp x19, x30, [sp], #16
	ret

// expect leak:residue | scratch_register(secret a[8], secret b[8]) | with clang --target=aarch64-linux-gnu
CASE scratch_register
	ldr x9, [x0]
	ldr x10, [x1]
	eor x0, x9, x10
	mov x9, #0
	ret

// The result is the caller's to look after.
// expect proved | only_the_result(secret a[8], secret b[8]) | with clang --target=aarch64-linux-gnu
CASE only_the_result
	ldr x9, [x0]
	ldr x10, [x1]
	eor x0, x9, x10
	mov x9, #0
	mov x10, #0
	ret
