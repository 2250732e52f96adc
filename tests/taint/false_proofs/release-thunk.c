// GCC turns mix into a jump to its twin, so its result is released too. s = 0 and s = 4 take different branches.
// release declassify return
// expect leak/inconclusive | f(secret s, secret t) | with x86_64-linux-gnu-gcc -Os
// expect leak/inconclusive | f(secret s, secret t) | with x86_64-linux-gnu-gcc -O2 -fno-inline
#include <stdint.h>
volatile uint32_t odd;
#define BODY { for (int i = 0; i < 9; i++) { x ^= x >> 7; x *= 0x12345; x ^= x >> 9; x += 77; } return x; }
uint64_t declassify(uint64_t x) BODY
uint64_t mix(uint64_t x) BODY
uint64_t (*volatile keep[2])(uint64_t) = {declassify, mix};
void f(uint64_t s, uint64_t t) { if (declassify(t & 1) & 1) odd += 2; if (mix(s) & 1) odd++; }
