// `clear` is called often enough to get a summary. Its loop clears *a or *b, by a conditional move and with no branch
// that is undecided. So neither store is certain, and the last call leaves the key in `a` if x[0] is 0.
#include <stdint.h>

volatile int odd;

__attribute__((noipa)) void clear(volatile uint64_t *p, volatile uint64_t *a, volatile uint64_t *b, int which,
                                  int rounds, int skipped) {
    __asm__ volatile(".rept 700\n nop\n .endr");
    do {
        *p = 0;
        if (rounds == skipped) __asm__ volatile("nop");
        __asm__ volatile("" : "+r"(which));
        p = which ? a : b;
    } while (--rounds);
}

#define CLEAR clear(&first, &a, b, x[0], 2, 9);
#define FOUR(calls) calls calls calls calls

// expect leak:branch | clears_one(secret k[8], public x[1], public b[8]) | with x86_64-linux-gnu-gcc -O2
// expect leak:branch | clears_one(secret k[8], public x[1], public b[8]) | with aarch64-linux-gnu-gcc -O2
void clears_one(const uint64_t *k, const uint8_t *x, uint64_t *b) {
    volatile uint64_t first = 0, a = 0;
    FOUR(CLEAR CLEAR CLEAR)
    a = k[0];
    CLEAR
    if (a & 1) odd++;
}

// expect proved | clears_both(secret k[8], public x[1], public b[8]) | with x86_64-linux-gnu-gcc -O2
void clears_both(const uint64_t *k, const uint8_t *x, uint64_t *b) {
    volatile uint64_t first = 0, a = 0;
    FOUR(CLEAR CLEAR CLEAR)
    a = k[0];
    clear(&first, &a, &a, x[0], 2, 9);
    if (a & 1) odd++;
}
