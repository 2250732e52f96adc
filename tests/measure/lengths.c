// Functions whose path depends on a public number. Each leaks, hugely, on one path only.
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

static volatile uint8_t sink;

static int leak(const uint8_t *m) {
    for (int i = 0; i < (m[0] & 1 ? 3000 : 0); i++) sink++;
    return 0;
}

static int sum(const volatile uint8_t *m, size_t n) {
#pragma clang loop unroll(disable)
    for (size_t i = 0; i < n; i++) sink += m[i];
    return 0;
}

int when_long(const uint8_t *m, size_t n) { return n >= 128 ? leak(m) : sum(m, n); }
int never(const uint8_t *m, size_t n) { return n >= 128 ? sum(m, 128) + sum(m, n) : sum(m, n); }
int when_exact(const uint8_t *m, size_t n) { return n == 1000 ? leak(m) : 0; }
int when_both(const uint8_t *m, size_t n, size_t more) { return n > 300 && more == 5 ? leak(m) : 0; }
int when_magic(const uint8_t *m, const uint32_t *mode) { return *mode == 0x12345 ? leak(m) : 0; }
int when_refused(const uint8_t *m, size_t n) { return n > 200 ? leak(m) - 1 : 0; }

int in_blocks(const uint8_t *m, size_t n) {
    if (n % 16) abort();
    return n / 16 > 37 && n / 16 < 41 ? leak(m) : 0;
}
