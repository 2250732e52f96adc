// What was chosen once stays chosen.
#include <stddef.h>
#include <stdint.h>

#define KEEP __attribute__((noinline))

volatile int ticks;
int has_vectors;
typedef union { uint64_t key, rounds; } either;
KEEP void start(volatile either *e, uint64_t key) { if (has_vectors) e->rounds = 3, ticks++; else e->key = key; }
KEEP void finish(volatile either *e) { if (has_vectors && e->rounds) ticks++; }
// expect proved | same_flag(secret key) | with x86_64-linux-gnu-gcc -O2
// expect leak:branch | changed_flag(secret key) | with x86_64-linux-gnu-gcc -O2
void same_flag(uint64_t key) { either e; start(&e, key), finish(&e); }
void changed_flag(uint64_t key) { either e; start(&e, key), has_vectors ^= 1, finish(&e); }

KEEP static void first(uint8_t s) { ticks = s; }
KEEP void leaky(uint8_t s) { if (s) ticks++; }
KEEP static void second(uint8_t s) { ticks = s + 1; }
KEEP static void third(uint8_t s) { ticks = s + 2; }
#define CHOOSE(name, last)                                                                      \
    void name(uint8_t s, unsigned flags) {                                                      \
        void (*volatile chosen)(uint8_t) = flags & 4 ? last : (flags & 3) == 3 ? second : first; \
        chosen(s);                                                                              \
    }
// expect proved | one_of_three(secret s, public flags) | with x86_64-linux-gnu-gcc -O2 -fPIC -fno-toplevel-reorder
// expect leak:branch | one_leaks(secret s, public flags) | with x86_64-linux-gnu-gcc -O2 -fPIC -fno-toplevel-reorder
CHOOSE(one_of_three, third)
CHOOSE(one_leaks, leaky)

int pthread_once(int *, void (*)(void));
static int once;
static uint8_t kept;
static void count(void) { ticks++; }
static void inspect(void) { leaky(kept); }
// expect proved | set_up(secret s) | with aarch64-linux-gnu-gcc -O2
// expect leak:branch | set_up_leaks(secret s) | with aarch64-linux-gnu-gcc -O2
// expect leak:branch | set_up_earlier(secret s) | with x86_64-linux-gnu-gcc -O2
static void clear(void) { kept = 0; }
void set_up(uint8_t s) { pthread_once(&once, count), first(s); }
void set_up_leaks(uint8_t s) { kept = s, pthread_once(&once, inspect); }
void set_up_earlier(uint8_t s) { kept = s, pthread_once(&once, clear), inspect(); }

#define EACH(i) for (size_t i = 0; i < n; ticks++, i++)
// expect proved | nest(secret k[n], public n, 0) | with aarch64-linux-gnu-gcc -O1
// expect leak:branch | nest(secret k[n], public n, 1) | with x86_64-linux-gnu-gcc -O1
void nest(const uint8_t *k, size_t n, int leaks) {
    volatile uint8_t late = 0, sum = 0;
    EACH(a) {
        EACH(b) EACH(c) EACH(d) EACH(e) EACH(f) { sum += k[f]; if (late) ticks++; }
        if (leaks && a == 77777) late = sum;
    }
}
