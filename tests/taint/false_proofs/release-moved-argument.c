// A float, a pair of words or a result in memory moves an argument into its neighbour's place.
// release show entry 1
#include <stdint.h>

volatile int sink;
const uint8_t table[256] = {1};

struct pair { long first, second; };
struct triple { long first, second, third; };

#if defined(FLOAT)
__attribute__((noipa)) void show(double a, long b, long c) { sink = table[c & 255]; }
void f(const long *k) { show(1, k[0], k[1]); }
#elif defined(PAIR)
__attribute__((noipa)) void show(struct pair a, long b) { sink = table[a.second & 255]; }
void f(const long *k) { show((struct pair){0, k[0]}, k[1]); }
#elif defined(RESULT)
__attribute__((noipa)) struct triple show(long a, long b) { return (struct triple){sink = table[a & 255]}; }
void f(const long *k) { show(k[0], k[1]); }
#else
__attribute__((noipa)) void show(long a, long b, double c) { sink = table[b & 255]; }
void f(const long *k) { show(k[0], k[1], 1); }
#endif

// expect refused | f(secret k[16]) | with x86_64-linux-gnu-gcc -O2 -DFLOAT
// expect refused | f(secret k[16]) | with x86_64-linux-gnu-gcc -O2 -DPAIR
// expect refused | f(secret k[16]) | with x86_64-linux-gnu-gcc -O2 -DRESULT
// expect leak | f(secret k[16]) | with aarch64-linux-gnu-gcc -O2 -DRESULT
// expect proved | f(secret k[16]) | with x86_64-linux-gnu-gcc -O2
