// Releases in functions that are inlined. The name of each caller says what its verdict must be.
typedef unsigned char u8;
volatile int ticks;
#define DECIDES(x) do { if (x) ticks++; } while (0)
#define INLINE static inline __attribute__((always_inline))
#define APART __attribute__((noinline))

APART void mix(u8 *to, const u8 *from) { for (int i = 0; i < 8; i++) ((volatile u8 *)to)[i] = from[i] ^ 5; }
APART void look(const volatile u8 *p) { DECIDES(p[0]); }

INLINE void mark(const void *const p) { __asm__ volatile("" : : "r"(p) : "memory"); }
INLINE void sample(int unused, const u8 *const seed) {
    for (int i = 0; i < 4; i++) DECIDES(seed[i]);
    ticks = 0;
}
INLINE void derive(u8 *const to, const u8 *from) { mix(to, from); }
INLINE void report(const unsigned flag) { ticks = flag; }
INLINE void moves_on(const u8 *p) {
    p += 4;
    DECIDES(p[0]);
}
INLINE void overwrites(u8 *const p, const u8 *k, int n) {
    do {
        DECIDES(p[0]);
        *(volatile u8 *)p = k[4];
    } while (--n);
}
INLINE int is_valid(const u8 *k) { return *(const volatile u8 *)k != 7; }

void proved_marked(const u8 *k, int n) {
    u8 b[8];
    mix(b, k);
    mark(b);
    look(b);
}
void leak_beyond_the_mark(const u8 *k, int n) {
    u8 b[8];
    mix(b, k);
    mark(b);
    look(b + 4);
}
void leak_before_the_mark(const u8 *k, int n) {
    u8 b[8];
    mix(b, k);
    look(b);
    mark(b);
    ticks = 1;
}
void leak_when_not_marked(const u8 *k, int n) {
    u8 b[8];
    mix(b, k);
    if (n)
        mark(k);
    look(k);
}
void leak_of_a_later_store(const u8 *k, int n) {
    u8 b[8];
    mix(b, k);
    mark(b);
    b[0] = k[5];
    look(b);
}
void proved_sampled(const u8 *k, int n) { sample(n, k); }
void proved_sampled_in_frame(const u8 *k, int n) {
    u8 b[8];
    mix(b, k);
    sample(n, b + 2);
}
void proved_sampled_in_a_loop(const u8 *k, int n) {
    u8 b[8];
    for (int i = 0; i < n; i++) {
        mix(b, k);
        mark(b);
        look(b);
    }
}
void leak_in_a_round_without_a_call(const u8 *k, int n) {
    for (int i = 0; i < n; i++)
        if (ticks > 5)
            sample(n, k);
    look(k);
}
void proved_derived(const u8 *k, int n) {
    u8 b[8];
    derive(b, k);
    look(b);
}
void leak_of_the_source(const u8 *k, int n) {
    u8 b[8];
    derive(b, k);
    look(k);
}
void proved_reported(const u8 *k, int n) {
    unsigned flag = *(const volatile unsigned *)k;
    report(flag);
    DECIDES(flag > 9);
}
void leak_of_the_upper_half(const u8 *k, int n) {
    unsigned long long both = *(const volatile unsigned long long *)k;
    report(both);
    DECIDES(both >> 32);
}
void leak_after_a_change(const u8 *k, int n) { moves_on(k); }
void leak_in_the_second_round(u8 *k, int n) { overwrites(k, k, n); }
void leak_of_a_result(const u8 *k, int n) { DECIDES(is_valid(k)); }
