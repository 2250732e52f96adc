// Secrets that a test marks for valgrind or for MemorySanitizer.
#include <stddef.h>
#include <stdint.h>
#include <valgrind/memcheck.h>

void __msan_poison(const volatile void *, size_t), __msan_unpoison(const volatile void *, size_t);
void __msan_partial_poison(const volatile void *, void *, size_t);
void __msan_check_mem_is_initialized(const volatile void *, size_t);
volatile int ticks;

// expect proved | by_bits(0x0f) | with x86_64-linux-gnu-gcc -O2 -idirafter /usr/include
// expect leak:branch | by_bits(0x10) | with x86_64-linux-gnu-gcc -O2 -idirafter /usr/include
void by_bits(uint8_t tested) {
    volatile uint8_t key[2] = {ticks, ticks};
    uint8_t shadow[2] = {0xff, 0xf0};
    if (VALGRIND_SET_VBITS(key, shadow, 2) != 1) return;
    ticks = key[0] * 3;
    if (key[1] & tested) ticks++;
}

// expect leak:branch | by_command() | with x86_64-linux-gnu-gcc -O2 -idirafter /usr/include
void by_command(void) {
    static volatile uint8_t key;
    char line[] = "make_memory undef 0x0000000000000000 1";
    for (int i = 0; i < 16; i++) line[20 + i] = "0123456789abcdef"[(uintptr_t)&key >> (60 - 4 * i) & 15];
    VALGRIND_MONITOR_COMMAND(line);
    if (key) ticks++;
}

// expect inconclusive | other_command(secret s) | with x86_64-linux-gnu-gcc -O2 -idirafter /usr/include
void other_command(int s) { VALGRIND_MONITOR_COMMAND("v.set hostvisibility yes"), ticks = s; }

// expect proved | by_sanitizer(2) | with x86_64-linux-gnu-gcc -O2 -idirafter /usr/include
// expect leak:branch | by_sanitizer(1) | with x86_64-linux-gnu-gcc -O2 -idirafter /usr/include
void by_sanitizer(size_t released) {
    volatile uint8_t key[2] = {0};
    __msan_poison(key, 2);
    ticks = key[0] * 3;
    __msan_unpoison(key, released);
    __msan_check_mem_is_initialized(key, 2);
}

// A release through a pointer that may be null releases nothing there.
// expect leak:branch | perhaps_released(secret k[1], public really) | with x86_64-linux-gnu-gcc -O2 -idirafter /usr/include
void perhaps_released(volatile uint8_t *k, int really) {
    volatile uint8_t *volatile chosen = really ? k : NULL;
    VALGRIND_MAKE_MEM_DEFINED(chosen, 1);
    if (*k) ticks++;
}

// expect proved | by_shadow(0x0f) | with x86_64-linux-gnu-gcc -O2 -idirafter /usr/include
// expect leak:branch | by_shadow(0x10) | with x86_64-linux-gnu-gcc -O2 -idirafter /usr/include
void by_shadow(uint8_t tested) {
    volatile uint8_t key[2] = {1, 2};
    uint8_t shadow[2] = {0xff, 0xf0};
    __msan_partial_poison(key, shadow, 2);
    ticks = key[0] * 3;
    if (key[1] & tested) ticks++;
}

// expect proved | partly_released() | with x86_64-linux-gnu-gcc -O2 -idirafter /usr/include
void partly_released(void) {
    volatile uint8_t key[2] = {0};
    __msan_poison(key, 2);
    __msan_unpoison(key, 1);
    if (key[0]) ticks = key[1];
    ticks = key[1];
}
