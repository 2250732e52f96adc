// pick calls set as the large code model does, by its distance from the global offset table.
// After pick(), calls with k[0] = 0 or 1 take different branches.
// expect leak/inconclusive | run(secret k[16]) | with x86_64-linux-gnu-gcc -O2 -fPIC
// expect leak/inconclusive | run(secret k[16]) | with x86_64-linux-gnu-gcc -O2 -fPIC -shared
#include <stdint.h>
#define APART __attribute__((noinline))
typedef void (*fn)(const uint8_t *);
volatile int ticks;
static void safe(const uint8_t *k) { ticks = k[0]; }
static void leaky(const uint8_t *k) { if (k[0] & 1) ticks++; }
static fn hook = safe;
void run(const uint8_t *k) { hook(k); }
__attribute__((noipa)) static void set(fn f) { if (ticks) hook = f; }
void reset(void) { set(safe); }
fn chosen(void) { return leaky; }
__asm__(".text; .globl pick; .type pick, @function; pick:"
        "1: lea 1b(%rip), %rax; movabs $_GLOBAL_OFFSET_TABLE_ - 1b, %r11; add %r11, %rax;"
        "movabs $leaky@GOTOFF, %rdi; add %rax, %rdi; movabs $set@GOTOFF, %rdx; add %rdx, %rax; jmp *%rax;"
        ".size pick, . - pick");
