// Arguments, and the models of the C library.
// build x86_64 -O2 -c -fno-builtin
// build aarch64 -O2 -c -fno-builtin
#include "traps.h"

// expect leak:branch | compare_prefix(public a[32], public b[32], secret n)
// expect proved | compare_prefix(public a[32], public b[32], public n <= 32, secret unused)
int compare_prefix(const char *a, const char *b, size_t n) { return strncmp(a, b, n); }

// DWARF shows that the argument lies in a vector register.
// expect leak:latency | reciprocal(secret x)
double reciprocal(double x) { return 1 / x; }

// expect proved | negative(secret x)
double negative(double x) { return -x; }

// With n = 0, nothing faults.
// expect leak:branch | clear_nothing(0, public n, secret x)
// expect proved | clear_nothing(0, public n, public x, secret unused)
void clear_nothing(u8 *p, size_t n, u8 x) {
    if (n > 5) return;
    memset(p, 0, n);
    BRANCH(x);
}

// expect leak:branch | shrinks_in_place(secret x)
// expect proved | shrinks_in_place(public x, secret unused)
void shrinks_in_place(u8 x) {
    u8 *block = malloc(16);
    u64 before = (u64)block;
    OPAQUE(before);
    block = realloc(block, 8);
    if (before == (u64)block) BRANCH(x);
    free(block);
}

// expect leak:branch | far_into_heap(secret k[n], public n, 8000)
// expect proved | far_into_heap(secret k[n], public n, 3)
void far_into_heap(const u8 *k, size_t n, size_t at) {
    u8 *block = calloc(n + 4, 1);
    memcpy(block + 4, k, n);
    if (n > 9000) BRANCH(block[at]);
    free(block);
}

// expect inconclusive | prints_padded(secret x, public fails)
// expect proved | prints_padded(public x, public fails, secret unused)
void prints_padded(int x, int fails) {
    if (!fails) return;
    printf("%*d", 3, x);
    abort();
}

// The binary's own code is followed, whatever its name.
static void *clear_if_set(u8 *p, int byte, size_t n) {
    BRANCH(*p);
    return p;
}
static void *choose_clear(void) { return clear_if_set; }
void *memset_explicit(void *, int, size_t) __attribute__((ifunc("choose_clear")));

// expect leak:branch | wipes(secret k[8])
// expect proved | wipes(public k[8], secret unused)
void wipes(u8 *k) {
    memset_explicit(k, 0, 8);
    ESCAPE(k);
}
