// Call trees with millions of calls. A summary must not hide what a later call does differently.
#include <stdint.h>

#define KEEP __attribute__((noinline))
#define LEVEL(name, below) KEEP void name(volatile uint64_t *p) { below(p), below(p), p[1] ^= p[0]; }
#define FOUR(name, below) LEVEL(name##1, below) LEVEL(name##2, name##1) LEVEL(name##3, name##2) LEVEL(name, name##3)
#define TWELVE(name, below) FOUR(name##a, below) FOUR(name##b, name##a) FOUR(name, name##b)
volatile int ticks;

KEEP void mix(volatile uint64_t *p) { p[0] = p[0] * 33 + p[1]; if (p[2] & 1) ticks = 1; }
TWELVE(half, mix)
TWELVE(whole, half)
FOUR(few, mix)
FOUR(more, few)
// expect proved | deep(secret s) | with x86_64-linux-gnu-gcc -O2
// expect proved | deep(secret s) | with aarch64-linux-gnu-gcc -O0
void deep(uint64_t s) { uint64_t words[3] = {s, 0, 0}; whole(words); }

// Only the last call has a secret in the word that is tested.
// expect leak:branch | late(secret s) | with x86_64-linux-gnu-gcc -O2
void late(uint64_t s) {
    uint64_t words[3] = {s, 0, 0};
    for (volatile int i = 0; i < 6; i++) words[2] = i == 5 ? s : 0, more(words);
}

// What a summarised call leaves behind is seen after it.
KEEP void spill(volatile uint64_t *p, uint64_t s) { more(p); p[3] = s; }
// expect leak:branch | left(secret s, 3) | with x86_64-linux-gnu-gcc -O2
// expect proved | left(secret s, 2) | with x86_64-linux-gnu-gcc -O2
void left(uint64_t s, int tested) {
    volatile uint64_t words[4] = {s, s, 0, 0};
    for (volatile int i = 0; i < 6; i++) words[3] = 0, spill(words, s);
    if (words[tested]) ticks++;
}

// A public count differs in every call.
KEEP void count(volatile uint64_t *p) { p[0] = p[0] * 33 + p[1], p[2]++; }
TWELVE(some, count)
TWELVE(all, some)
// expect proved | counted(secret s) | with x86_64-linux-gnu-gcc -O2
void counted(uint64_t s) { uint64_t words[3] = {s, 0, 0}; all(words); }
