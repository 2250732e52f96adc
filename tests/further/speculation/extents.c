// Objects that end before the engine's regions for them do. The answers are model-labelled.
#include <stddef.h>
#include <stdint.h>

void *malloc(size_t), free(void *), abort(void);
const uint8_t rows[256 * 64] = {1};
#define ROW(index) (*(volatile const uint8_t *)&rows[64 * (index)])

// Another file defines these, and may put the key just after the slots.
extern volatile uint8_t slots[16], key[16];

// expect possible:speculative | imported(secret k[1], public i) | with x86_64-linux-gnu-gcc -O2
// expect possible:speculative | imported(secret k[1], public i) | with aarch64-linux-gnu-gcc -O2
uint8_t imported(const uint8_t *k, uint8_t i) {
    key[0] = k[0];
    return i < 16 ? ROW(slots[i]) : 0;
}

// expect possible:speculative | imported_at(secret k[1], 16) | with x86_64-linux-gnu-gcc -O2
// expect proved | imported_at(secret k[1], 15) | with x86_64-linux-gnu-gcc -O2
uint8_t imported_at(const uint8_t *k, size_t i) {
    key[0] = k[0];
    uint8_t first = slots[0];
    volatile size_t limit = 16;
    if (i < limit) first = 0;
    return i < limit ? ROW(slots[i]) : first;
}

// The key's block may lie where the old one did, which a wrong path still reads.
static inline __attribute__((always_inline)) uint8_t after_freeing(const uint8_t *k, volatile uint8_t *old, void *freed) {
    volatile int is_used = 0;
    free(freed);
    volatile uint8_t *new = malloc(64);
    if (!new) abort();
    __asm__ volatile(
#ifdef __x86_64__
        "lfence"
#else
        "dsb sy\n isb"
#endif
        ::: "memory");
    new[32] = *k;
    return is_used ? ROW(old[32]) : 0;
}

// expect possible:speculative | freed_buffer(secret k[1], public old[64], old) | with x86_64-linux-gnu-gcc -O2
// expect proved | freed_buffer(secret k[1], public old[64], public other[64]) | with x86_64-linux-gnu-gcc -O2
uint8_t freed_buffer(const uint8_t *k, uint8_t *old, void *freed) { return after_freeing(k, old, freed); }

// expect possible:speculative | freed_unseen(secret k[1], public m) | with x86_64-linux-gnu-gcc -O2
uint8_t freed_unseen(const uint8_t *k, uintptr_t m) {
    volatile uint8_t *old = malloc(64);
    if (!old) abort();
    old[32] = 0;
    volatile uintptr_t masked = (uintptr_t)old ^ m;
    return after_freeing(k, old, (void *)(masked ^ m));
}
