// detect runs on into the next function, whose write of eax is not counted among its clobbers.
// After init(), calls with k[0] = 0 or 1 take different branches.
// expect leak/inconclusive | f(secret k[16]) | with x86_64-linux-gnu-gcc -O2 -fPIC -shared
#include <stdint.h>
typedef void (*fn)(const uint8_t *);
static volatile int odd;
static void safe(const uint8_t *k) { odd = k[0]; }
static void leaky(const uint8_t *k) { if (k[0] & 1) odd++; }
static unsigned level;
static const fn table[4] = {safe, leaky, leaky, leaky};
__asm__(".text\n.type detect,@function\ndetect: mov $1, %edi\n.size detect,.-detect\n"
        ".type at_least,@function\nat_least: mov %edi, %eax\ntest %edi, %edi\njns 1f\nxor %eax, %eax\n1: ret\n.size at_least,.-at_least");
__attribute__((visibility("hidden"))) int detect();
void init(void) { level = detect(); }
void f(const uint8_t *k) { table[level](k); }
