// A loop allocates a block in each round, and only late rounds put the key in theirs. One of those is then freed through a
// pointer that is not followed. The answers are model-labelled.
#include <stddef.h>
#include <stdint.h>

void *malloc(size_t), free(void *), abort(void);

static inline __attribute__((always_inline)) volatile uint8_t *allocated(void) {
    uint8_t *block = malloc(16);
    if (!block) abort();
    return block;
}

#define EACH(do_it) do_it(0) do_it(1) do_it(2) do_it(3) do_it(4) do_it(5) do_it(6) do_it(7) do_it(8) do_it(9) do_it(10)
#define ADVANCE(i) queue[i] = queue[i + 1];
#define CLEAR(i) queue[i] = 0;

// The key takes so many rounds to get through the queue that only the last pass over the loop stores it.
static inline __attribute__((always_inline)) void free_one(uint8_t k, size_t n, int wipes) {
    void *list[64] = {0};
    volatile uint64_t queue[12] = {0}, key = k;
    for (size_t i = 0; i < n; i++) {
        volatile uint8_t *block = allocated();
        *block = queue[0];
        if (wipes) *block = 0;
        EACH(ADVANCE)
        queue[11] = key;
        list[(n + i) % 64] = (void *)block;
    }
    EACH(CLEAR)
    queue[11] = key = 0;
    free(list[3 * n % 64]);
    __asm__ volatile("");  // a tail call would skip the clearing of registers
}

// expect inconclusive | from_a_list(secret k, public n) | with x86_64-linux-gnu-gcc -Os -fzero-call-used-regs=all
// expect proved | from_a_wiped_list(secret k, public n) | with x86_64-linux-gnu-gcc -Os -fzero-call-used-regs=all
void from_a_list(uint8_t k, size_t n) { free_one(k, n, 0); }
void from_a_wiped_list(uint8_t k, size_t n) { free_one(k, n, 1); }

// A careful run knows only the latest block, which is still empty.
// expect inconclusive | before_the_latest(secret k, public n, public m) | with x86_64-linux-gnu-gcc -Os -fzero-call-used-regs=all
void before_the_latest(uint8_t k, size_t n, uintptr_t m) {
    volatile uint8_t key = k, *latest = allocated();
    volatile uintptr_t before = m;
    for (size_t i = 0; i < n; i++) {
        if (i > 8) *latest = key;
        before = (uintptr_t)latest ^ m;
        latest = allocated();
    }
    key = 0;
    free((void *)(before ^ m));
}
