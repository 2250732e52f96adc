// Other places where a secret stays, and other ways to wipe it. The answers are model-labelled.
#include <stddef.h>
#include <stdint.h>

void *malloc(size_t), *realloc(void *, size_t), *memcpy(void *, const void *, size_t), free(void *);
void explicit_bzero(void *, size_t);
#define KEEP(p) __asm__ volatile("" : : "r"(p) : "memory")
#define NOINLINE __attribute__((noinline))

static inline void whiten(uint64_t *pad, const uint64_t *k, size_t words) {
    for (size_t i = 0; i < words; i++) pad[i] = k[i % 4] ^ 0x36;
    KEEP(pad);
}

static inline void wipe(volatile void *p, size_t n) {
    for (size_t i = 0; i < n; i++) ((volatile uint8_t *)p)[i] = 0;
}

// expect proved | long_wipe(secret k[32]) | with x86_64-linux-gnu-gcc -O2 -fzero-call-used-regs=all
// expect proved | long_wipe(secret k[32]) | with aarch64-linux-gnu-gcc -O2 -fzero-call-used-regs=all
void long_wipe(const uint64_t *k) {
    uint64_t pad[256];
    whiten(pad, k, 256);
    wipe(pad, sizeof pad);
}

// expect proved | wide_wipe(secret k[32]) | with x86_64-linux-gnu-gcc -O2 -fzero-call-used-regs=all
void wide_wipe(const uint64_t *k) {
    typedef uint64_t pair __attribute__((vector_size(16)));
    pair pad[2048];
    whiten((uint64_t *)pad, k, 4096);
    for (size_t i = 0; i < 2048; i++) ((volatile pair *)pad)[i] = (pair){0, 0};
}

// expect leak:residue | short_wipe(secret k[32]) | with x86_64-linux-gnu-gcc -O2 -fzero-call-used-regs=all
// expect leak:residue | short_wipe(secret k[32]) | with clang --target=riscv32 -O2
// expect leak:residue | short_wipe(secret k[32]) | with clang --target=thumbv7em-none-eabi -O2
// expect leak:residue | short_wipe(secret k[32]) | with clang --target=x86_64-windows-msvc -O2 -fzero-call-used-regs=all
// expect leak:residue | short_wipe(secret k[32]) | with clang --target=arm64-apple-macos -O2 -fzero-call-used-regs=all -fno-stack-protector
void short_wipe(const uint64_t *k) {
    uint64_t pad[256];
    whiten(pad, k, 256);
    wipe(pad, sizeof pad - 1);
}

// expect proved | realigned(secret k[32]) | with x86_64-linux-gnu-gcc -O2 -fzero-call-used-regs=all
// expect proved | realigned(secret k[32]) | with aarch64-linux-gnu-gcc -O2 -fzero-call-used-regs=all
// expect proved | realigned(secret k[32]) | with clang --target=x86_64-windows-msvc -O2 -fzero-call-used-regs=all
// expect proved | realigned(secret k[32]) | with clang --target=arm64-apple-macos -O2 -fzero-call-used-regs=all -fno-stack-protector
void realigned(const uint64_t *k) {
    _Alignas(64) uint64_t pad[8];
    whiten(pad, k, 8);
    wipe(pad, sizeof pad);
}

// expect leak:residue | realigned_in_part(secret k[32]) | with x86_64-linux-gnu-gcc -O2 -fzero-call-used-regs=all
void realigned_in_part(const uint64_t *k) {
    _Alignas(64) uint64_t pad[8];
    whiten(pad, k, 8);
    wipe(pad, sizeof pad - 8);
}

static uint64_t scratch[4];

// expect leak:residue | in_a_global(secret k[32]) | with x86_64-linux-gnu-gcc -O2 -fzero-call-used-regs=all
void in_a_global(const uint64_t *k) { whiten(scratch, k, 4); }

// expect proved | global_wiped(secret k[32]) | with x86_64-linux-gnu-gcc -O2 -fzero-call-used-regs=all
void global_wiped(const uint64_t *k) {
    whiten(scratch, k, 4);
    explicit_bzero(scratch, sizeof scratch);
    KEEP(k);
}

// The first call has returned before the second wipes.
// expect leak:residue | in_a_global(secret k[32]); wipe_scratch() | with x86_64-linux-gnu-gcc -O2 -fzero-call-used-regs=all
void wipe_scratch(void) { wipe(scratch, sizeof scratch); }

// expect leak:residue | grown(secret k[32]) | with aarch64-linux-gnu-gcc -O2 -fzero-call-used-regs=all
void *grown(const uint64_t *k) {
    uint64_t *pad = malloc(32);
    if (!pad) return 0;
    whiten(pad, k, 4);
    return realloc(pad, 64);
}

// expect proved | any_length(secret k[32], public n <= 4096) | with aarch64-linux-gnu-gcc -O2 -fzero-call-used-regs=all
void any_length(const uint64_t *k, size_t n) {
    uint64_t *pad = malloc(8 * n);
    if (!pad) return;
    whiten(pad, k, n);
    explicit_bzero(pad, 8 * n);
    free(pad);
    KEEP(k);
}

// expect leak:residue | words_for_bytes(secret k[32], public n <= 4096) | with aarch64-linux-gnu-gcc -O2 -fzero-call-used-regs=all
void words_for_bytes(const uint64_t *k, size_t n) {
    uint64_t *pad = malloc(8 * n);
    if (!pad) return;
    whiten(pad, k, n);
    explicit_bzero(pad, n);
    free(pad);
    KEEP(k);
}

// A copy goes through registers of the library's choice, which the interpreter's model of it does not show.
// expect possible:residue | copies(out r[n], secret k[n], public n) | with aarch64-linux-gnu-gcc -O2
// expect proved | copies(out r[n], secret k[n], public n) | with aarch64-linux-gnu-gcc -O2 -fzero-call-used-regs=all
// expect proved | copies(out r[n], public k[n], public n, secret other[1]) | with aarch64-linux-gnu-gcc -O2
void copies(void *r, const void *k, size_t n) {
    memcpy(r, k, n);
    KEEP(r);
}

// `free` may save the register in which the word waits.
// expect possible:residue | held_across_a_call(out r[8], secret k[8]) | with aarch64-linux-gnu-gcc -O2 -fzero-call-used-regs=all
void held_across_a_call(uint64_t *r, const uint64_t *k) {
    uint64_t word = *k;
    void *block = malloc(8);
    KEEP(block);
    free(block);
    *r = word;
}

// expect leak:residue | left_as_passed(public a, secret b) | with x86_64-linux-gnu-gcc -O2
// expect proved | left_as_passed(public a, secret b) | with x86_64-linux-gnu-gcc -O2 -fzero-call-used-regs=all
// expect proved | left_as_passed(secret a, public b) | with clang --target=riscv64 -O2
// On Thumb, the flags have the sign of the result.
// expect leak:residue | left_as_passed(secret a, public b) | with clang --target=thumbv7em-none-eabi -O2
size_t left_as_passed(size_t a, size_t b) { return a ^ b; }

// The place of an argument on the stack is the caller's.
// expect proved | seventh(0, 0, 0, 0, 0, 0, secret k) | with x86_64-linux-gnu-gcc -O2
size_t seventh(long a, long b, long c, long d, long e, long f, size_t k) { return k; }

NOINLINE static void work(const uint64_t *k) {
    uint64_t pad[64];
    whiten(pad, k, 64);
}

NOINLINE static void burn(void) {
    uint64_t area[96];
    wipe(area, sizeof area);
}

// expect proved | burnt(secret k[32]) | with aarch64-linux-gnu-gcc -O2 -fzero-call-used-regs=all
// expect leak:residue | burnt(secret k[32]) | with aarch64-linux-gnu-gcc -O2
void burnt(const uint64_t *k) {
    work(k);
    burn();
    KEEP(k);
}

// Without a result, its register is like any other.
// expect possible:residue | no_result(secret k[8]) | with x86_64-linux-gnu-gcc -O2
void no_result(const volatile uint64_t *k) { (void)*k; }

// AArch64 passes this as a pointer to a copy in the caller's frame.
struct triple { uint64_t first, second, third; };
// expect inconclusive | in_copy({public a, public b, public c}, secret k[8]) | with aarch64-linux-gnu-gcc -O2 -fzero-call-used-regs=all
void in_copy(struct triple own, const uint64_t *k) { own.first = *k; KEEP(&own); }
// expect proved | copy_wiped({secret a, secret b, secret c}) | with aarch64-linux-gnu-gcc -O2 -fzero-call-used-regs=all
void copy_wiped(struct triple own) { wipe(&own, sizeof own); }
// expect proved | copy_read({secret a, secret b, secret c}, out r[8]) | with aarch64-linux-gnu-gcc -O2 -fzero-call-used-regs=all
void copy_read(struct triple own, uint64_t *r) { *r = own.first; }
