// The hook's address is written to a pipe, and read back.
// expect leak/inconclusive | f(secret k[16]) | with x86_64-linux-gnu-gcc -O2
#include <stdint.h>
typedef void (*fn)(const uint8_t *);
static volatile int odd;
static void safe(const uint8_t *k) { odd = k[0]; }
static void leaky(const uint8_t *k) { if (k[0] & 1) odd++; }
long write(int, const void *, unsigned long), read(int, void *, unsigned long);
static fn hook = safe;
static fn *message = &hook;
void post(int pipe) { write(pipe, &message, sizeof message); }
void receive(int pipe) { fn *place; if (read(pipe, &place, sizeof place) == sizeof place) *place = leaky; }
void f(const uint8_t *k) { hook(k); }
