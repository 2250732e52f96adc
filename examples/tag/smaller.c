#include <stdint.h>

/* The source has no branch, but a compiler may see what the mask is for. */
uint32_t smaller(uint32_t a, uint32_t b) {
    uint32_t mask = -(uint32_t)(a < b);
    return (a & mask) | (b & ~mask);
}
