// The scheduler lifts a store that follows an inlined copy above the place where the copy is entered.
// release show entry 0 32
#include <stdint.h>

volatile int sink;
const uint8_t table[256] = {1};

__attribute__((noinline)) void look_up(const uint32_t *p) { sink = table[*p & 255]; }
static inline void show(const uint32_t *const words, uint32_t n) { sink = n; }

// expect leak/inconclusive | f(public words[32], secret s, public n) | with aarch64-linux-gnu-gcc -O2 -fno-tree-tail-merge -fno-crossjumping
void f(uint32_t *words, uint32_t s, uint32_t n) {
    n = n * n * n + 1;
    show(words, n);
    words[3] = s;
    look_up(words + 3);
}
