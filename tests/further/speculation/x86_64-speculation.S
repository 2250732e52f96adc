// Each function is constant-time until a branch is mispredicted. Each leak is followed by its repair.
	.intel_syntax noprefix
	.macro CASE name
	.globl \name
	.type \name, @function
\name:
	.endm
	.macro ROW			// read the row that rax names
	shl eax, 6
	lea r11, [rip+rows]
	movzx eax, byte ptr [r11+rax]
	.endm
	.section .rodata
rows:	.fill 16384, 1, 7
	.text

// expect leak:speculative | slot_row(public slots[16], public i, secret k[32]) | with clang --target=x86_64-linux-gnu
CASE slot_row
	xor eax, eax
	cmp rsi, 16
	jae 1f
	movzx eax, byte ptr [rdi+rsi]
	ROW
1:	ret

// expect proved | slot_row_fenced(public slots[16], public i, secret k[32]) | with clang --target=x86_64-linux-gnu
CASE slot_row_fenced
	xor eax, eax
	cmp rsi, 16
	jae 1f
	lfence
	movzx eax, byte ptr [rdi+rsi]
	ROW
1:	ret

// A fence before the branch does nothing for it.
// expect leak:speculative | fence_too_early(public slots[24], public i, secret k[32]) | with clang --target=x86_64-linux-gnu
CASE fence_too_early
	lfence
	cmp rsi, 24
	jae 1f
	cmp byte ptr [rdi+rsi], 0x80
	jb 1f
	xor byte ptr [rdx], 1
1:	ret

// expect proved | index_clamped(public slots[24], public i, secret k[32]) | with clang --target=x86_64-linux-gnu
CASE index_clamped
	cmp rsi, 24
	jae 1f
	cmp rsi, 24
	sbb rax, rax
	and rsi, rax
	cmp byte ptr [rdi+rsi], 0x80
	jb 1f
	xor byte ptr [rdx], 1
1:	ret

// Nothing is out of bounds here. The wrong path takes the key for the label.
// expect leak:speculative | key_taken_for_label(public label[8], secret k[8], public is_key) | with clang --target=x86_64-linux-gnu
CASE key_taken_for_label
	xor eax, eax
	test rdx, rdx
	cmovnz rdi, rsi
	jnz 1f
	movzx eax, byte ptr [rdi]
	ROW
1:	ret

// expect proved | key_masked_as_label(public label[8], secret k[8], public is_key) | with clang --target=x86_64-linux-gnu
CASE key_masked_as_label
	xor eax, eax
	xor ecx, ecx
	mov r8, -1
	test rdx, rdx
	cmovnz rdi, rsi
	jnz 1f
	cmovnz rcx, r8
	movzx eax, byte ptr [rdi]
	or al, cl
	ROW
1:	ret

// One round too many reads past the end of `order`.
// expect leak:speculative | gather_in_order(public order[n], public n, secret k[32]) | with clang --target=x86_64-linux-gnu
CASE gather_in_order
	xor eax, eax
	xor ecx, ecx
1:	cmp rcx, rsi
	jae 2f
	movzx r8d, byte ptr [rdi+rcx]
	and r8d, 31
	xor al, [rdx+r8]
	inc rcx
	jmp 1b
2:	ret

// This reads too far as well, but what it reads decides nothing. It needs no fence.
// expect proved | fold_in_order(public order[n], public n, secret k[32]) | with clang --target=x86_64-linux-gnu
CASE fold_in_order
	xor eax, eax
	xor ecx, ecx
1:	cmp rcx, rsi
	jae 2f
	mov r8d, ecx
	and r8d, 31
	xor al, [rdi+rcx]
	add al, [rdx+r8]
	inc rcx
	jmp 1b
2:	ret

// A store past the end of a local array lands on a spilled index.
// expect leak:speculative | store_onto_index(secret k[32], public i) | with clang --target=x86_64-linux-gnu
CASE store_onto_index
	sub rsp, 24
	mov qword ptr [rsp+16], 3
	movzx eax, byte ptr [rdi]
	cmp rsi, 16
	jae 1f
	mov [rsp+rsi], al
1:	movzx eax, byte ptr [rsp+16]
	ROW
	add rsp, 24
	ret

// expect proved | store_masked(secret k[32], public i) | with clang --target=x86_64-linux-gnu
CASE store_masked
	sub rsp, 24
	mov qword ptr [rsp+16], 3
	movzx eax, byte ptr [rdi]
	cmp rsi, 16
	jae 1f
	and esi, 15
	mov [rsp+rsi], al
1:	movzx eax, byte ptr [rsp+16]
	ROW
	add rsp, 24
	ret
