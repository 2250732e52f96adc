// Each function is constant-time. Each that leaves a secret behind is followed by its repair.
	.intel_syntax noprefix
	.macro CASE name
	.globl \name
	.type \name, @function
\name:
	.endm
	.text

// expect leak:residue | red_zone(out r[8], secret k[8]) | with clang --target=x86_64-linux-gnu
CASE red_zone
	mov rcx, [rsi]
	mov [rsp-24], rcx
	rol rcx, 13
	xor rcx, [rsp-24]
	mov [rdi], rcx
	xor ecx, ecx
	ret

// expect proved | red_zone_wiped(out r[8], secret k[8]) | with clang --target=x86_64-linux-gnu
CASE red_zone_wiped
	mov rcx, [rsi]
	mov [rsp-24], rcx
	rol rcx, 13
	xor rcx, [rsp-24]
	mov [rdi], rcx
	xor ecx, ecx
	mov [rsp-24], rcx
	ret

// The path for a bad length skips the wipe.
// expect leak:residue | error_path(out r[16], secret k[16], public length) | with clang --target=x86_64-linux-gnu
CASE error_path
	sub rsp, 24
	movdqu xmm0, [rsi]
	movdqu [rsp], xmm0
	pxor xmm0, xmm0
	cmp rdx, 16
	jne 1f
	movdqu xmm1, [rsp]
	movdqu [rdi], xmm1
	pxor xmm1, xmm1
	movdqu [rsp], xmm0
1:	add rsp, 24
	ret

// expect proved | error_path_wiped(out r[16], secret k[16], public length) | with clang --target=x86_64-linux-gnu
CASE error_path_wiped
	sub rsp, 24
	movdqu xmm0, [rsi]
	movdqu [rsp], xmm0
	pxor xmm0, xmm0
	cmp rdx, 16
	jne 1f
	movdqu xmm1, [rsp]
	movdqu [rdi], xmm1
	pxor xmm1, xmm1
1:	movdqu [rsp], xmm0
	add rsp, 24
	ret

// An SSE instruction leaves the upper half of a register as it was.
// expect leak:residue | upper_half(out r[32], secret k[32]) | with clang --target=x86_64-linux-gnu
CASE upper_half
	vmovdqu ymm3, [rsi]
	vmovdqu [rdi], ymm3
	pxor xmm3, xmm3
	ret

// expect proved | upper_half_wiped(out r[32], secret k[32]) | with clang --target=x86_64-linux-gnu
CASE upper_half_wiped
	vmovdqu ymm3, [rsi]
	vmovdqu [rdi], ymm3
	vpxor xmm3, xmm3, xmm3
	ret
