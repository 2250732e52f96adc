// What compilers make of a checked lookup, with and without their own hardening.
#include <stddef.h>
#include <stdint.h>

// expect leak:speculative | key_for_channel(public map[n], public n, public channel, secret keys[2048]) | with x86_64-linux-gnu-gcc -O2
// expect leak:speculative | key_for_channel(public map[n], public n, public channel, secret keys[2048]) | with aarch64-linux-gnu-gcc -O2
// expect leak:speculative | key_for_channel(public map[n], public n, public channel, secret keys[2048]) | with clang --target=x86_64-linux-gnu -O2
// expect leak:speculative | key_for_channel(public map[n], public n, public channel, secret keys[2048]) | with clang --target=aarch64-linux-gnu -O2
// expect proved | key_for_channel(public map[n], public n, public channel, secret keys[2048]) | with clang --target=x86_64-linux-gnu -O2 -mspeculative-load-hardening
// expect proved | key_for_channel(public map[n], public n, public channel, secret keys[2048]) | with clang --target=aarch64-linux-gnu -O2 -mspeculative-load-hardening
uint64_t key_for_channel(const uint8_t *map, size_t n, size_t channel, const uint64_t *keys) {
    return channel < n ? keys[map[channel]] : 0;
}

#ifndef __clang__
// expect proved | key_for_safe_channel(public map[n], public n, public channel, secret keys[2048]) | with x86_64-linux-gnu-gcc -O2
// expect proved | key_for_safe_channel(public map[n], public n, public channel, secret keys[2048]) | with aarch64-linux-gnu-gcc -O2
uint64_t key_for_safe_channel(const uint8_t *map, size_t n, size_t channel, const uint64_t *keys) {
    return channel < n ? keys[map[__builtin_speculation_safe_value(channel)]] : 0;
}
#endif
