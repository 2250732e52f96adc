// Wipes that a compiler removes or that nobody wrote. The flag clears the registers, so memory decides each answer.
#include <stddef.h>
#include <stdint.h>

void *malloc(size_t);
void free(void *);
#define KEEP(p) __asm__ volatile("" : : "r"(p) : "memory")

static inline void whiten(uint64_t *r, uint64_t *pad, const uint64_t *k) {
    for (int i = 0; i < 4; i++) pad[i] = k[i] ^ 0x3636363636363636;
    KEEP(pad);
    for (int i = 0; i < 4; i++) r[i] = pad[3 - i];
}

// expect leak:residue | dead_wipe(out r[32], secret k[32]) | with x86_64-linux-gnu-gcc -O2 -fzero-call-used-regs=used
void dead_wipe(uint64_t *r, const uint64_t *k) {
    uint64_t pad[4];
    whiten(r, pad, k);
    __builtin_memset(pad, 0, sizeof pad);
}

// expect proved | kept_wipe(out r[32], secret k[32]) | with x86_64-linux-gnu-gcc -O2 -fzero-call-used-regs=used
void kept_wipe(uint64_t *r, const uint64_t *k) {
    uint64_t pad[4];
    whiten(r, pad, k);
    __builtin_memset(pad, 0, sizeof pad);
    KEEP(pad);
}

// expect leak:residue | freed_as_it_is(out r[32], secret k[32]) | with aarch64-linux-gnu-gcc -O2 -fzero-call-used-regs=all
void freed_as_it_is(uint64_t *r, const uint64_t *k) {
    uint64_t *pad = malloc(32);
    whiten(r, pad, k);
    free(pad);
    KEEP(r);
}

// expect proved | freed_after_wipe(out r[32], secret k[32]) | with aarch64-linux-gnu-gcc -O2 -fzero-call-used-regs=all
void freed_after_wipe(uint64_t *r, const uint64_t *k) {
    uint64_t *pad = malloc(32);
    whiten(r, pad, k);
    __builtin_memset(pad, 0, 32);
    KEEP(pad);
    free(pad);
    KEEP(r);
}
