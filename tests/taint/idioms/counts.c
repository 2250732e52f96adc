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

// The factor is too coarse for a division of such numbers by 15.
// expect proved | almost_a_quotient(secret s, public n) | with x86_64-linux-gnu-gcc -O2
uint64_t almost_a_quotient(uint64_t s, uint64_t n) {
    uint64_t number = n & 0xffffff | 0x800000, rough = number * 0x112 >> 12;
    __asm__("" : "+r"(rough));
    return s * (number - rough * 15);
}

// Only the remainder that it has dealt with shows that the unrolled loop meets its end.
// expect proved | unrolled(secret k[1], public n, 200) | with x86_64-linux-gnu-gcc -O1
// expect leak:branch | unrolled(secret k[1], public n, 204) | with x86_64-linux-gnu-gcc -O1
void unrolled(const uint8_t *k, size_t n, size_t most) {
    volatile struct { uint8_t block[200], count; } context = {{0}, 0};
    if (n > most || n & 3) return;
    for (size_t i = 0; i != n; i += 4) context.block[i] = *k;
    if (context.count) ticks++;
}

// The place and the size come from one join, and only together stay inside the block.
// expect proved | rest_of_block(secret k[1], public a, public b, 64) | with x86_64-linux-gnu-gcc -O1
// expect leak:branch | rest_of_block(secret k[1], public a, public b, 65) | with x86_64-linux-gnu-gcc -O1
static __attribute__((noipa)) void part(volatile size_t *place, size_t a, size_t b, size_t size) {
    if (b & 64) place[0] = a & 31, place[1] = size - (a & 31);
    else place[0] = (b & 31) + 7, place[1] = size - 7 - (b & 31);
}
void rest_of_block(const uint8_t *k, size_t a, size_t b, size_t size) {
    struct { uint8_t block[64]; volatile uint8_t count; } context = {{0}, 0};
    size_t place[2];
    part(place, a, b, size);
    __builtin_memset(context.block + place[0], *k, place[1]);
    __asm__ volatile("" : : "r"(&context) : "memory");
    if (context.count) ticks++;
}

// Padding has 9 to 72 bytes. With one more it can reach the count.
// expect proved | padded(secret k[1], public n, 9) | with x86_64-linux-gnu-gcc -O2
// expect leak:branch | padded(secret k[1], public n, 10) | with x86_64-linux-gnu-gcc -O2
void padded(const uint8_t *k, size_t n, size_t least) {
    volatile struct { uint8_t block[73], count; } context = {{0}, 0};
    size_t size = 64 - n % 64;
    size += 64 * (size < least);
    if (size > 64) context.block[size] = *k;
    if (context.count) ticks++;
}

// A count of blocks, whose size in bytes bounds the loop.
// expect proved | last_blocks(secret k[1], public n, 3) | with x86_64-linux-gnu-gcc -O2
// expect leak:branch | last_blocks(secret k[1], public n, 2) | with x86_64-linux-gnu-gcc -O2
static inline size_t hidden(size_t x) { __asm__("" : "+r"(x)); return x; }
void last_blocks(const uint8_t *k, size_t n, size_t spare) {
    volatile uint8_t bytes[96] = {0};
    size_t blocks = hidden(n >> 4) - hidden(hidden(n >> 6) * 4);
    for (size_t i = 0; i != hidden(blocks * 16); i += 16) bytes[i] = *k;
    if (bytes[16 * spare]) ticks++;
}

// A count and a place that lie in memory, and move together by an amount that the data decides.
// expect proved | sampled(secret k[1], public data[4096], 256) | with x86_64-linux-gnu-gcc -O0
// expect proved | sampled(secret k[1], public data[4096], 256) | with aarch64-linux-gnu-gcc -O0
// expect leak:branch | sampled(secret k[1], public data[4096], 257) | with x86_64-linux-gnu-gcc -O0
void sampled(const uint8_t *k, const volatile uint8_t *data, size_t wanted) {
    volatile struct { uint8_t samples[256], after; } out;
    volatile uint8_t *place = out.samples;
    out.after = 0;
    for (size_t count = 0; count < wanted;) {
        *place = *k;
        if (*data < 200) count++, place++;
    }
    if (out.after) ticks++;
}

// A rejection sampler. Its place in the buffer is reset by a test for equality.
// expect proved | samples(out c[1024], public stream[136], secret k[32]) | with x86_64-linux-gnu-gcc -O2
void samples(int *c, const volatile unsigned char *stream, const volatile unsigned char *k) {
    volatile unsigned char buffer[136], copy[32];
    unsigned place = 8, drawn;
    for (int i = 0; i < 32; i++) copy[i] = k[i];
    for (int i = 0; i < 136; i++) buffer[i] = stream[i];
    for (unsigned i = 217; i < 256; i++) {
        do {
            if (place == 136) {
                for (int j = 0; j < 136; j++) buffer[j] = stream[j];
                place = 0;
            }
            drawn = buffer[place++];
        } while (drawn > i);
        c[drawn] = copy[0];
    }
}
