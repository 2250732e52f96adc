// A large stripped library sets the pointer through the address of its structure, while a later field's is passed on.
// After remember(); patch(), calls with k[0] = 0 or 1 take different branches.
#include <stdint.h>

volatile int odd;

static int bitsliced(const uint8_t *k) { return k[0] & 1; }
static int with_branches(const uint8_t *k) {
    if (k[0] & 1) odd++;
    return 0;
}

static struct state { long tag; char name[24]; int (*cipher)(const uint8_t *); } state = {1, "name", bitsliced};
struct state **volatile place;
int puts(const char *);

void padding(void) { __asm__(".fill 30000, 4, 0"); }
void show(void) { puts(state.name); }
void remember(void) { *place = &state; }
void patch(void) { (*place)->cipher = with_branches; }

// expect leak/inconclusive | run(secret k[16]) | with x86_64-linux-gnu-gcc -O2 -fPIC -shared -s
// expect leak/inconclusive | run(secret k[16]) | with aarch64-linux-gnu-gcc -O2 -fPIC -shared -s
int run(const uint8_t *k) { return state.cipher(k); }
