// The resolver's `cpuid` has run when the program was loaded, so it is no barrier here. The answer is model-labelled.
#include <stddef.h>
#include <stdint.h>

static const uint8_t rows[256 * 64] = {1};

static int row(uint8_t index) { return *(volatile const uint8_t *)&rows[64 * index]; }

static int (*resolve(void))(uint8_t) {
    unsigned leaf = 1;
    __asm__ volatile("cpuid" : "+a"(leaf) : : "rbx", "rcx", "rdx");
    return row;
}

int dispatched(uint8_t) __attribute__((ifunc("resolve")));

// expect leak:speculative | through_an_ifunc(public slots[16], public i, secret k[1]) | with x86_64-linux-gnu-gcc -O2
int through_an_ifunc(const uint8_t *slots, size_t i) { return i < 16 ? dispatched(slots[i]) + 1 : 0; }
