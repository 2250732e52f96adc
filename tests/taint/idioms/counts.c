// Loops whose counts only arithmetic shows.
#include <stddef.h>
#include <stdint.h>

volatile int ticks;

// GCC counts from minus the secret. The rest of the function is too much for a run that names every secret.
// expect proved | selects(secret k[n], public n, public table[128], 16) | with x86_64-linux-gnu-gcc -O2
// expect leak | selects(secret k[n], public n, public table[128], 0) | with x86_64-linux-gnu-gcc -O2
static __attribute__((noipa)) uint64_t chosen(const uint64_t *table, uint64_t secret, uint64_t most) {
    uint64_t index = secret & 15, entry = 0;
    for (size_t i = 0; i < (most ? 16 : index); i++) {
        uint64_t gap = index - i;
        entry ^= table[i] & (((gap | -gap) >> 63) - 1);
    }
    return entry;
}
uint64_t selects(const uint8_t *k, size_t n, const uint64_t *table, uint64_t most) {
    uint64_t sum = 0;
    for (size_t i = 0; i < n; i++) sum += chosen(table, k[i], most);
    return sum;
}

// expect proved | ring(secret k[1], public n, 0) | with x86_64-linux-gnu-gcc -O2
// expect proved | ring(secret k[1], public n, 0) | with aarch64-linux-gnu-gcc -Os
// expect proved | ring(secret k[1], public n, 0) | with clang -O2
// expect leak:branch | ring(secret k[1], public n, 1) | with x86_64-linux-gnu-gcc -O2
// expect leak:branch | ring(secret k[1], public n, 1) | with aarch64-linux-gnu-gcc -Os
void ring(const uint8_t *k, size_t n, size_t shift) {
    volatile uint8_t bytes[137] = {0};
    bytes[n % 15 + shift] = *k;
    bytes[(uint32_t)n % 120 + 16] = *k;
    if (bytes[15] | bytes[136]) ticks++;
}
