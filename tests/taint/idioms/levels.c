// A static level indexes a table of implementations, and a table of leaky ones lies right after it.
#include <stdint.h>

#define KEEP __attribute__((noinline))

volatile int ticks;
KEEP static void clean(uint8_t s) { ticks = s; }
KEEP static void leaky(uint8_t s) { if (s) ticks++; }
void (*const methods[])(uint8_t) = {clean, clean, clean, leaky};

long read(int, void *, unsigned long);
int pthread_mutex_lock(void *);

// expect proved | by_small(secret s) | with x86_64-linux-gnu-gcc -O2 -fdata-sections
// expect proved | by_small(secret s) | with aarch64-linux-gnu-gcc -O2 -fdata-sections
// expect leak:branch | by_large(secret s) | with x86_64-linux-gnu-gcc -O2 -fdata-sections
// expect leak:branch | by_given(secret s) | with x86_64-linux-gnu-gcc -O2 -fdata-sections
// expect leak:branch | by_stepped(secret s) | with x86_64-linux-gnu-gcc -O2 -fdata-sections
// expect leak:branch | by_input(secret s) | with x86_64-linux-gnu-gcc -O2 -fdata-sections
// expect leak:branch | by_outside(secret s) | with x86_64-linux-gnu-gcc -O2 -fdata-sections
#define LEVEL(name, setting)                    \
    static unsigned name;                       \
    void set_##name(unsigned flags) { setting; } \
    void by_##name(uint8_t s) { methods[name](s); }
LEVEL(small, if (flags & 1) small = 2)
LEVEL(large, if (flags & 1) large = 3)
LEVEL(given, given = flags)
LEVEL(stepped, stepped++)
LEVEL(input, read(0, &input, 1))
LEVEL(outside, pthread_mutex_lock(&outside))

// An indexed store can reach a hook in its structure only if its index can be large enough.
// expect proved | call_beyond(secret s) | with x86_64-linux-gnu-gcc -O2 -fdata-sections
// expect inconclusive/leak | call_within(secret s) | with x86_64-linux-gnu-gcc -O2 -fdata-sections
#define HOOKED(name, mask)                                                                      \
    static volatile union { uintptr_t words[17]; void (*hooks[17])(uint8_t); } name = {.hooks[16] = clean}; \
    int put_##name(unsigned i, uintptr_t word) { name.words[(i & mask) + 1] = word * 3; return 0; } \
    void call_##name(uint8_t s) { name.hooks[16](s); }
HOOKED(beyond, 7)
HOOKED(within, 15)
