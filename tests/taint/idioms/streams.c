// Streaming hashes keep a count beside their buffer. It is public, and no store into the buffer reaches it.
#include <stddef.h>
#include <stdint.h>

#define KEEP __attribute__((noinline))

void *memset(void *, int, size_t), *memcpy(void *, const void *, size_t);

KEEP void compress(uint64_t *h, const uint8_t *block) {
    for (int i = 0; i < 8; i++) h[i & 3] = h[(i + 1) & 3] * 33 + block[8 * i];
}

#define TWICE(name, type)                                                       \
    uint64_t name(const uint8_t *a, size_t n, const uint8_t *b, size_t m) { \
        type c = {0};                                                           \
        name##_add(&c, a, n), name##_add(&c, b, m), name##_end(&c);             \
        return c.h[0];                                                          \
    }

typedef struct { uint64_t h[4]; uint8_t block[64]; size_t used; } counted;
typedef struct { uint64_t h[4]; uint8_t block[64]; uint32_t used; } narrow;
typedef struct { uint64_t h[4]; uint8_t block[64]; uint64_t total; } totalled;

// A full block is kept until more comes.
KEEP void lazy_add(counted *c, const uint8_t *m, size_t n) {
    if (!n) return;
    size_t room = 64 - c->used;
    if (n > room) {
        memcpy(c->block + c->used, m, room);
        c->used = 0, m += room, n -= room;
        compress(c->h, c->block);
        for (; n > 64; m += 64, n -= 64) compress(c->h, m);
    }
    memcpy(c->block + c->used, m, n);
    c->used += n;
}
KEEP void lazy_end(counted *c) { memset(c->block + c->used, 0, 64 - c->used), compress(c->h, c->block); }
TWICE(lazy, counted)

// What is left over is filled up first, byte by byte.
KEEP void leftover_add(counted *c, const uint8_t *m, size_t n) {
    if (c->used) {
        size_t want = 64 - c->used;
        if (want > n) want = n;
        for (size_t i = 0; i < want; i++) c->block[c->used + i] = m[i];
        n -= want, m += want, c->used += want;
        if (c->used < 64) return;
        compress(c->h, c->block);
        c->used = 0;
    }
    for (; n >= 64; m += 64, n -= 64) compress(c->h, m);
    for (size_t i = 0; i < n; i++) c->block[c->used + i] = m[i];
    c->used += n;
}
KEEP void leftover_end(counted *c) {
    size_t i = c->used;
    c->block[i++] = 1;
    for (; i < 64; i++) c->block[i] = 0;
    compress(c->h, c->block);
}
TWICE(leftover, counted)

// Each round takes as much as fits.
KEEP void chunked_add(narrow *c, const uint8_t *m, size_t n) {
    while (n) {
        size_t take = 64 - c->used < n ? 64 - c->used : n;
        memcpy(c->block + c->used, m, take);
        c->used += take, m += take, n -= take;
        if (c->used == 64) compress(c->h, c->block), c->used = 0;
    }
}
KEEP void chunked_end(narrow *c) {
    c->block[c->used++] = 0x80;
    if (c->used > 56) memset(c->block + c->used, 0, 64 - c->used), compress(c->h, c->block), c->used = 0;
    memset(c->block + c->used, 0, 56 - c->used), compress(c->h, c->block);
}
TWICE(chunked, narrow)

KEEP void bytewise_add(narrow *c, const uint8_t *m, size_t n) {
    for (size_t i = 0; i < n; i++) {
        c->block[c->used++] = m[i];
        if (c->used == 64) compress(c->h, c->block), c->used = 0;
    }
}
#define bytewise_end chunked_end
TWICE(bytewise, narrow)

// The position is the total modulo the size of a block.
KEEP void total_add(totalled *c, const uint8_t *m, size_t n) {
    size_t used = c->total & 63, room = 64 - used;
    c->total += n;
    if (used && n >= room) memcpy(c->block + used, m, room), compress(c->h, c->block), m += room, n -= room, used = 0;
    for (; n >= 64; m += 64, n -= 64) compress(c->h, m);
    if (n) memcpy(c->block + used, m, n);
}
KEEP void total_end(totalled *c) {
    size_t used = c->total & 63;
    c->block[used++] = 0x80;
    memset(c->block + used, 0, 64 - used), compress(c->h, c->block);
}
TWICE(total, totalled)

// The count is reset one byte too late, so that byte lands on it.
KEEP void late_add(narrow *c, const uint8_t *m, size_t n) {
    for (size_t i = 0; i < n; i++) {
        uint32_t at = c->used++;
        ((volatile uint8_t *)c)[32 + at] = m[i];
        if (at == 64) c->used &= 31;
    }
}
#define late_end chunked_end
TWICE(late, narrow)

// expect proved | lazy(secret a[n], public n, secret b[m], public m) | with x86_64-linux-gnu-gcc -O2
// expect proved | leftover(secret a[n], public n, secret b[m], public m) | with x86_64-linux-gnu-gcc -O0
// expect proved | chunked(secret a[n], public n, secret b[m], public m) | with clang --target=x86_64-linux-gnu -O2
// expect proved | bytewise(secret a[n], public n, secret b[m], public m) | with aarch64-linux-gnu-gcc -O2
// expect proved | total(secret a[n], public n, secret b[m], public m) | with aarch64-linux-gnu-gcc -O2
// expect leak | late(secret a[n], public n, secret b[m], public m) | with x86_64-linux-gnu-gcc -O2
