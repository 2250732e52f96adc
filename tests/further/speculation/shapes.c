// Longer code, with and without hardening. The answers are model-labelled.
#include <stddef.h>
#include <stdint.h>

void *memcpy(void *, const void *, size_t);
#define NOINLINE __attribute__((noinline))
#define KEEP(p) __asm__ volatile("" : : "r"(p) : "memory")

#if defined(__x86_64__)
#define BARRIER() __asm__ volatile("lfence" ::: "memory")
#elif defined(__riscv)
#define BARRIER() __asm__ volatile("fence" ::: "memory")
#else
#define BARRIER() __asm__ volatile("dsb sy\n isb" ::: "memory")
#endif

extern const uint8_t rows[256 * 64];
const uint8_t rows[256 * 64] = {1};

NOINLINE static uint8_t row(uint8_t index) { return *(volatile const uint8_t *)&rows[64 * index]; }
NOINLINE static uint8_t slot(const uint8_t *slots, size_t i) { return slots[i]; }

// expect leak:speculative | across_calls(public slots[n], public n, public i, secret k[1]) | with clang --target=x86_64-linux-gnu -O2
// expect leak:speculative | across_calls(public slots[n], public n, public i, secret k[1]) | with clang --target=x86_64-linux-gnu -O0
// expect leak:speculative | across_calls(public slots[n], public n, public i, secret k[1]) | with clang --target=x86_64-windows-msvc -O2
// expect leak:speculative | across_calls(public slots[n], public n, public i, secret k[1]) | with clang --target=arm64-apple-macos -O2
// expect leak:speculative | across_calls(public slots[n], public n, public i, secret k[1]) | with clang --target=riscv64 -O2
// expect leak:speculative | across_calls(public slots[n], public n, public i, secret k[1]) | with clang --target=riscv32 -O2
// expect leak:speculative | across_calls(public slots[n], public n, public i, secret k[1]) | with clang --target=thumbv7em-none-eabi -O2
// expect leak:speculative | across_calls(public slots[n], public n, public i, secret k[1]) | with clang --target=thumbv6m-none-eabi -O2
// expect proved | across_calls(public slots[n], public n, public i, secret k[1]) | with clang --target=x86_64-linux-gnu -O2 -mspeculative-load-hardening
// expect proved | across_calls(public slots[n], public n, public i, secret k[1]) | with clang --target=x86_64-linux-gnu -O0 -mspeculative-load-hardening
// expect proved | across_calls(public slots[n], public n, public i, secret k[1]) | with clang --target=aarch64-linux-gnu -O2 -mspeculative-load-hardening
// expect proved | across_calls(public slots[n], public n, public i, secret k[1]) | with clang --target=aarch64-linux-gnu -O0 -mspeculative-load-hardening
// expect proved | across_calls(public slots[n], public n, public i, secret k[1]) | with clang --target=x86_64-windows-msvc -O2 -mspeculative-load-hardening
int across_calls(const uint8_t *slots, size_t n, size_t i) { return i < n ? row(slot(slots, i)) + 1 : 0; }

// RISC-V has no barrier: its `fence` orders only memory.
// expect proved | fenced(public slots[n], public n, public i, secret k[1]) | with clang --target=x86_64-linux-gnu -O2
// expect proved | fenced(public slots[n], public n, public i, secret k[1]) | with clang --target=thumbv7em-none-eabi -O2
// expect leak:speculative | fenced(public slots[n], public n, public i, secret k[1]) | with clang --target=riscv64 -O2
int fenced(const uint8_t *slots, size_t n, size_t i) {
    if (i >= n) return 0;
    BARRIER();
    return row(slot(slots, i)) + 1;
}

static inline size_t below(size_t i, size_t n) {
    __asm__("" : "+r"(i));
    size_t mask = -(size_t)(i < n);
    __asm__("" : "+r"(mask));
    return i & mask;
}

// The mask must hold on a path that has gone wrong before, too.
// expect proved | masked(public slots[20], public i, public j, secret k[1]) | with clang --target=x86_64-linux-gnu -O2
// expect proved | masked(public slots[20], public i, public j, secret k[1]) | with aarch64-linux-gnu-gcc -O2
// expect proved | masked(public slots[20], public i, public j, secret k[1]) | with clang --target=riscv64 -O2
int masked(const uint8_t *slots, size_t i, size_t j) {
    int total = 0;
    if (i < 20) total += row(slots[below(i, 20)]);
    if (j < 20) total += row(slots[below(j, 20)]);
    return total;
}

// expect proved | value_masked(public slots[n], public n, public i, secret k[1]) | with clang --target=x86_64-linux-gnu -O2
// expect proved | value_masked(public slots[n], public n, public i, secret k[1]) | with clang --target=riscv32 -O2
// expect proved | value_masked(public slots[n], public n, public i, secret k[1]) | with clang --target=thumbv7em-none-eabi -O2
int value_masked(const uint8_t *slots, size_t n, size_t i) {
    if (i >= n) return 0;
    __asm__ volatile("" : "+r"(i));
    size_t mask = -(size_t)(i < n);
    __asm__("" : "+r"(mask));
    return row(slots[i] & mask) + 1;
}

// expect possible:speculative | through_a_pointer(public slots[16], public i, secret k[1]) | with clang --target=x86_64-linux-gnu -O2 -mretpoline
// expect proved | through_a_pointer(public slots[16], public i, secret k[1]) | with clang --target=x86_64-linux-gnu -O2 -mretpoline -mspeculative-load-hardening
// expect proved | through_a_pointer(public slots[16], public i, secret k[1]) | with clang --target=x86_64-linux-gnu -O2 -mspeculative-load-hardening -mllvm -x86-slh-lfence
// expect proved | through_a_pointer(public slots[16], public i, secret k[1]) | with clang --target=aarch64-linux-gnu -O2 -mspeculative-load-hardening
int through_a_pointer(const uint8_t *slots, size_t i) {
    uint8_t (*function)(uint8_t) = row;
    __asm__ volatile("" : "+r"(function));
    return i < 16 ? function(slots[i]) + 1 : 0;
}

#ifndef __clang__
// expect proved | tracked(public slots[n], public n, public i, secret k[1]) | with aarch64-linux-gnu-gcc -O2 -mtrack-speculation
int tracked(const uint8_t *slots, size_t n, size_t i) {
    return i < n ? row(__builtin_speculation_safe_value(slots[i])) + 1 : 0;
}
#endif

// expect leak:speculative | masked_too_wide(public slots[20], public i, secret k[1]) | with clang --target=x86_64-linux-gnu -O2
int masked_too_wide(const uint8_t *slots, size_t i) { return i < 20 ? row(slots[below(i, 25)]) : 0; }

// expect leak:speculative | sum_rows(public slots[n], public n, secret k[1]) | with clang --target=x86_64-linux-gnu -O1
// expect proved | sum_rows(public slots[n], public n, secret k[1]) | with clang --target=x86_64-linux-gnu -O2 -mspeculative-load-hardening
// expect proved | sum_rows(public slots[n], public n, secret k[1]) | with clang --target=aarch64-linux-gnu -O2 -mspeculative-load-hardening
int sum_rows(const uint8_t *slots, size_t n) {
    int total = 0;
    for (size_t i = 0; i < n; i++) {
        if (i % 3 == 0) total += row(slots[i]);
    }
    return total;
}

#define ROTATE(x, n) ((x) << (n) | (x) >> (32 - (n)))

NOINLINE static void mix(uint32_t out[16], const uint32_t in[16]) {
    for (int i = 0; i < 16; i++) out[i] = in[i];
    for (int round = 0; round < 20; round++) {
        for (int i = 0; i < 4; i++) {
            out[i] += out[4 + i], out[12 + i] = ROTATE(out[12 + i] ^ out[i], 16);
            out[8 + i] += out[12 + i], out[4 + i] = ROTATE(out[4 + i] ^ out[8 + i], 12);
        }
    }
}

// expect possible:speculative | stream(out c[n], secret m[n], public n, secret k[64] align 4) | with x86_64-linux-gnu-gcc -O1
// expect proved | stream(out c[n], secret m[n], public n, secret k[64] align 4) | with clang --target=x86_64-linux-gnu -O2 -mspeculative-load-hardening
// expect proved | stream(out c[n], secret m[n], public n, secret k[64] align 4) | with clang --target=aarch64-linux-gnu -O2 -mspeculative-load-hardening
void stream(uint8_t *c, const uint8_t *m, size_t n, uint32_t *k) {
    uint32_t block[16];
    for (size_t i = 0; i < n; i++) {
        if (i % 64 == 0) mix(block, k), k[12]++;
        c[i] = m[i] ^ ((uint8_t *)block)[i % 64];
    }
}

// The length goes to the library unchecked, and the copy runs over a pointer.
// expect possible:speculative | copied_in(secret m[n], public n, public slots[1]) | with x86_64-linux-gnu-gcc -O2
int copied_in(const uint8_t *m, size_t n, const uint8_t *slots) {
    struct {
        uint8_t bytes[32];
        const uint8_t *volatile next;
    } held = {.next = slots};
    if (n <= 32) memcpy(held.bytes, m, n);
    KEEP(held.bytes);
    return *held.next;
}

static volatile uint8_t chosen;

// A stray store reaches a section that nothing has touched so far.
// expect possible:speculative | onto_a_global(out r[8], secret k[1], public i) | with aarch64-linux-gnu-gcc -O2
int onto_a_global(uint8_t *r, const uint8_t *k, size_t i) {
    if (i < 8) r[i] = *k;
    return row(chosen);
}

// The barrier ends what the first loop has started, and the check after it can go wrong by itself.
// expect leak:speculative | after_a_barrier(public slots[16], public i, secret k[1]) | with x86_64-linux-gnu-gcc -O2
int after_a_barrier(const uint8_t *slots, size_t i) {
    for (int round = 0; round < 50; round++) KEEP(slots);
    BARRIER();
    return i < 16 ? row(slots[i]) : 0;
}

// The same where each round has a barrier, which only later rounds reach.
// expect possible:speculative | barrier_in_a_loop(public slots[16], public i, public n, secret k[1]) | with x86_64-linux-gnu-gcc -O2
int barrier_in_a_loop(const uint8_t *slots, size_t i, size_t n) {
    int total = 0;
    for (int round = 0; round < 50; round++) KEEP(slots);
    for (size_t round = 0; round < n; round++) {
        BARRIER();
        if (round == 1000 && i < 16) total += row(slots[i]);
    }
    return total;
}

// The wrong path skips the store, and finds what an earlier call has left in that place.
NOINLINE static void leave_key(const uint8_t *k) {
    volatile uint8_t held[64];
    for (int i = 0; i < 64; i++) held[i] = *k;
}

NOINLINE static int reuse(int is_set) {
    volatile uint8_t held[64];
    if (is_set) held[40] = 1;
    __asm__ volatile("" : "+r"(is_set) : "r"(held) : "memory");
    return is_set ? row(held[40]) : 0;
}

// expect leak:speculative | stale_stack(secret k[1], public is_set <= 1) | with aarch64-linux-gnu-gcc -O2
int stale_stack(const uint8_t *k, int is_set) {
    leave_key(k);
    BARRIER();
    return reuse(is_set) + 1;
}

// The table of jumps is read past its end.
// expect possible:speculative | switched(public i, secret k[1]) | with clang --target=x86_64-linux-gnu -O2
// expect proved | switched(public i, secret k[1]) | with clang --target=x86_64-linux-gnu -O2 -mspeculative-load-hardening
int switched(unsigned i) {
    switch (i) {
    case 0: return row(3);
    case 1: return row(9) + 1;
    case 2: return row(1) * 3;
    case 3: return row(7) - 5;
    case 4: return row(2) ^ 9;
    default: return 0;
    }
}

// Without its check, the array is as large as the caller likes, and the stack pointer may lead anywhere.
// expect possible:speculative | sized_by_caller(public n, secret k[1]) | with x86_64-linux-gnu-gcc -O2
int sized_by_caller(size_t n, const uint8_t *k) {
    if (n > 64 || n == 0) return 0;
    volatile uint8_t held[n];
    held[0] = *k;
    return row(chosen);
}

NOINLINE static int local_slot(size_t i) {
    volatile uint8_t slots[16] = {0};
    KEEP(slots);
    return i + 1 < 17 && i != SIZE_MAX ? row(slots[i]) : 0;
}

// The index is known, and leads out of the stack: from a frame of its own, or from below one that has aligned itself.
// expect leak:speculative | far_from_the_stack(0x40000000, secret k[1]) | with x86_64-linux-gnu-gcc -O2
// expect leak:speculative | far_from_the_stack(-0x40000000, secret k[1]) | with x86_64-linux-gnu-gcc -O2
// expect leak:speculative | far_from_the_stack(0x40000000, secret k[1]) | with x86_64-linux-gnu-gcc -O2 -DALIGNMENT=64
// expect leak:speculative | far_from_the_stack(-0x40000000, secret k[1]) | with x86_64-linux-gnu-gcc -O2 -DALIGNMENT=64
// expect proved | far_from_the_stack(3, secret k[1]) | with x86_64-linux-gnu-gcc -O2 -DALIGNMENT=64
#ifndef ALIGNMENT
#define ALIGNMENT 8
#endif
int far_from_the_stack(size_t i, const volatile uint8_t *k) {
    _Alignas(ALIGNMENT) uint8_t held[8] = {*k};
    KEEP(held);
    return local_slot(i) + 1;
}

// A new block may lie where a freed one did, and a wrong path may read it before it is set.
// expect possible:speculative | stale_block(secret k[1], public is_used) | with x86_64-linux-gnu-gcc -O2
// expect proved | fresh_block(secret k[1], public is_used) | with x86_64-linux-gnu-gcc -O2
void *malloc(size_t), free(void *), abort(void);
static inline volatile uint8_t *allocated(void) {
    uint8_t *block = malloc(64);
    if (!block) abort();
    BARRIER();
    return block;
}
static inline uint8_t second_block(const uint8_t *k, int wanted, int frees) {
    volatile int is_used = wanted;
    volatile uint8_t *old = allocated();
    old[32] = *k;
    if (frees) free((void *)old);
    volatile uint8_t *new = allocated();
    if (is_used) new[32] = 1;
    return is_used ? row(new[32]) : 0;
}
uint8_t stale_block(const uint8_t *k, int is_used) { return second_block(k, is_used, 1); }
uint8_t fresh_block(const uint8_t *k, int is_used) { return second_block(k, is_used, 0); }
