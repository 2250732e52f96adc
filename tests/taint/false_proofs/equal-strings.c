// Strings that are written alike are still distinct buffers.
#include <stdint.h>

volatile int sink;
const uint8_t table[256] = {1};

// expect leak | first("ab", "ab", secret k[1]) | with x86_64-linux-gnu-gcc -O2
// expect proved | second("ab", "ab", secret k[1]) | with x86_64-linux-gnu-gcc -O2
void first(volatile uint8_t *a, volatile uint8_t *b, const uint8_t *k) { *a = *k, *b = 0, sink = table[*a]; }
void second(volatile uint8_t *a, volatile uint8_t *b, const uint8_t *k) { *a = *k, *b = 0, sink = table[*b]; }
