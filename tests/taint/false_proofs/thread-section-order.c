// The linker decides where each thread-local section lies, and the loader where each library's block does.
#include <stdint.h>

volatile int odd;
__thread uint8_t initialised[16] = {1}, zeroed[16];
static __thread uint8_t own_initialised[16] = {1}, own_zeroed[16];

// expect leak:branch | if_above(secret k[16]) | with x86_64-linux-gnu-gcc -O2
// expect leak:branch | if_above(secret k[16]) | with x86_64-linux-gnu-gcc -O2 -fPIC
// expect leak:branch | if_above(secret k[16]) | with x86_64-linux-gnu-gcc -O2 -fPIC -mtls-dialect=gnu2
// expect leak:branch | if_above(secret k[16]) | with x86_64-linux-gnu-gcc -O2 -fPIC -ftls-model=initial-exec
// expect leak:branch | if_above(secret k[16]) | with aarch64-linux-gnu-gcc -O2
// expect leak:branch | if_above(secret k[16]) | with aarch64-linux-gnu-gcc -O2 -fPIC
// expect leak:branch | if_above(secret k[16]) | with aarch64-linux-gnu-gcc -O2 -fno-pic -mcmodel=large
// expect leak:branch | if_above(secret k[16]) | with clang --target=arm64-apple-macos11 -O2
void if_above(const uint8_t *k) {
    if ((uintptr_t)zeroed > (uintptr_t)initialised && k[0] & 1) odd++;
}

// expect leak:branch | if_below(secret k[16]) | with x86_64-linux-gnu-gcc -O2
// expect leak:branch | if_below(secret k[16]) | with x86_64-linux-gnu-gcc -O2 -fPIC
// expect leak:branch | if_below(secret k[16]) | with x86_64-linux-gnu-gcc -O2 -fPIC -mtls-dialect=gnu2
// expect leak:branch | if_below(secret k[16]) | with x86_64-linux-gnu-gcc -O2 -fPIC -ftls-model=initial-exec
// expect leak:branch | if_below(secret k[16]) | with aarch64-linux-gnu-gcc -O2
// expect leak:branch | if_below(secret k[16]) | with aarch64-linux-gnu-gcc -O2 -fPIC
// expect leak:branch | if_below(secret k[16]) | with aarch64-linux-gnu-gcc -O2 -fno-pic -mcmodel=large
// expect leak:branch | if_below(secret k[16]) | with clang --target=arm64-apple-macos11 -O2
void if_below(const uint8_t *k) {
    if ((uintptr_t)zeroed < (uintptr_t)initialised && k[0] & 1) odd++;
}

// expect leak:branch | if_near(secret k[16]) | with x86_64-linux-gnu-gcc -O2
// expect leak:branch | if_near(secret k[16]) | with x86_64-linux-gnu-gcc -O2 -fPIC
// expect leak:branch | if_near(secret k[16]) | with aarch64-linux-gnu-gcc -O2 -fdata-sections
void if_near(const uint8_t *k) {
    if ((uintptr_t)own_zeroed - (uintptr_t)own_initialised == 16 && k[0] & 1) odd++;
}

// A library's block comes from the heap if it is loaded late.
// expect leak:branch | if_far(secret k[16]) | with aarch64-linux-gnu-gcc -O2 -fPIC -shared
// expect leak:branch | if_far(secret k[16]) | with x86_64-linux-gnu-gcc -O2 -fPIC -shared
void if_far(const uint8_t *k) {
    if ((uintptr_t)zeroed - (uintptr_t)__builtin_thread_pointer() >= 1ULL << 32 && k[0] & 1) odd++;
}

// expect proved | apart(secret k[16], public i) | with x86_64-linux-gnu-gcc -O2
// expect proved | apart(secret k[16], public i) | with x86_64-linux-gnu-gcc -O2 -fPIC
// expect proved | apart(secret k[16], public i) | with x86_64-linux-gnu-gcc -O2 -fPIC -mtls-dialect=gnu2
// expect proved | apart(secret k[16], public i) | with x86_64-linux-gnu-gcc -O2 -fPIC -ftls-model=initial-exec
// expect proved | apart(secret k[16], public i) | with aarch64-linux-gnu-gcc -O2
// expect proved | apart(secret k[16], public i) | with aarch64-linux-gnu-gcc -O2 -fPIC
// expect proved | apart(secret k[16], public i) | with aarch64-linux-gnu-gcc -O2 -fno-pic -mcmodel=large
void apart(const uint8_t *k, uintptr_t i) {
    for (uintptr_t j = 0; j < i; j++) ((volatile uint8_t *)zeroed)[j] = k[j & 15];
    if (((volatile uint8_t *)initialised)[i]) odd++;
}
