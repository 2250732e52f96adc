// Without a symbol table, nothing shows that another function has been folded into the released one.
// release publish return
#include <stdint.h>

volatile int sink;
const uint8_t table[256] = {1};

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#define LOCAL
#else
#define EXPORT
#define LOCAL static
#endif

EXPORT __attribute__((noinline)) int publish(int x) { return x * 5 + (x >> 3) * x; }
LOCAL __attribute__((noinline)) int mix(int x) { return x * 5 + (x >> 3) * x; }

// expect inconclusive | both(secret k[2]) | with x86_64-linux-gnu-gcc -O2 -fPIC -shared -s -fvisibility=protected
// expect inconclusive | both(secret k[2]) | with clang --target=x86_64-pc-windows-msvc -O2 -g0 -ffunction-sections -shared -nostdlib -fuse-ld=lld -Wl,/noentry,/opt:icf
EXPORT void both(const uint8_t *k) { sink = table[publish(k[0]) & 255], sink = table[mix(k[1]) & 255]; }

// expect proved | through_stub(secret k[1]) | with x86_64-linux-gnu-gcc -O2 -fPIC -shared -s
EXPORT void through_stub(const uint8_t *k) { sink = table[publish(k[0]) & 255]; }
