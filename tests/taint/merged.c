// Code that a compiler may merge. One path makes a release, and another runs the same code without one, and so leaks.
#ifdef RAISED
#pragma GCC optimize("Os")
#endif
typedef unsigned char u8;
volatile int ticks;
#define INLINE static inline __attribute__((always_inline))

__attribute__((noinline)) void look(const volatile u8 *p) { if (p[0]) ticks++; }
__attribute__((noinline)) void count(int n) { ticks = n; }
u8 table[256], seen;

INLINE void shows(const u8 *const p) { look(p); }
INLINE void indexes(const u8 *const p) { seen = table[p[0]]; }
INLINE void marks(const u8 *const p) { __asm__ volatile("" : : "r"(p) : "memory"); }
INLINE int mixes(const u8 *const p, int x) { return (x ^ (int)(long)p) + 77; }
INLINE void scans(const u8 *const p) { do look(p); while (ticks); }
INLINE void replaces(u8 *const p) { p[0] = p[7]; look(p); }
INLINE void derives(u8 *const p) { count(7); look(p); }
INLINE void loops(u8 *const p) {
    p[0] = p[7];
    for (int i = 0; i < 99; i++) look(p);
}

#define EITHER(name, with, without) \
    void name##_first(const u8 *k, int n) { if (n) { with; } else { without; } look(k); ticks = 1; } \
    void name##_second(const u8 *k, int n) { if (n) { without; } else { with; } look(k); ticks = 2; }

EITHER(whole_call, shows(k), look(k))
EITHER(whole_load, indexes(k), seen = table[k[0]])
EITHER(tail_call, count(1); shows(k), ticks = 3; look(k))
EITHER(tail_load, count(1); indexes(k), ticks = 3; seen = table[k[0]])
EITHER(head_call, shows(k); count(1), look(k); ticks = 3)
EITHER(head_load, indexes(k); count(1), seen = table[k[0]]; ticks = 3)
EITHER(whole_mark, marks(k), __asm__ volatile("" : : "r"(k) : "memory"))
EITHER(whole_loop, scans(k), do look(k); while (ticks))
EITHER(hoisted, count(mixes(k, n)), ticks = (n ^ (int)(long)k) + 77)

// The first store of the copy, and its last call, are also those of the other path.
void early_store(u8 *k, int n) {
    if (n)
        replaces(k);
    else
        k[0] = k[7], count(3), ticks = 4;
}
void early_store_of_loop(u8 *k, int n) {
    if (n)
        k[0] = k[7], count(3), ticks = 4;
    else
        loops(k);
}
void late_call(u8 *k, int n) {
    u8 zeros[4] = {0};
    if (n)
        derives(k);
    else
        ticks = 8, look(zeros);
    ticks = 9;
}

void selected(const u8 *k, int n) { count(n & 4 ? mixes(k, n) : n); look(k); }

// GCC folds the second into the first.
void with_release(const u8 *k, int n) { shows(k); look(k + 1); count(n); look(k + 2); count(n + 1); look(k + 3); ticks = 5; }
void folded(const u8 *k, int n) { look(k); look(k + 1); count(n); look(k + 2); count(n + 1); look(k + 3); ticks = 5; }

// Clang describes a function only if some of its code is left.
void named(u8 *k) {
    replaces(k); derives(k); loops(k); shows(k); indexes(k); marks(k); scans(k); count(mixes(k, 3));
}
