// The arena and its contents.
#include "harness.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LARGEST_PAGE = 1 << 16 };

unsigned char *ctcheck_arena;

// A library's constructor can hang too, before `main`. Every harness's first argument is the seconds to allow.
static void limit_start(int argc, char **argv) {
    if (argc > 1) alarm(atoi(argv[1]) + 1);
}
__attribute__((section(".preinit_array"), used)) static void (*const before_constructors)(int, char **) = limit_start;

void ctcheck_report_fault(const char *what, uint64_t value, size_t call, unsigned label) {
    ctcheck_report("fault", "{\"what\": \"%s\", \"value\": %" PRIu64 ", \"call\": %zu, \"label\": %u}", what, value,
                   call, label);
}

// Unmapped pages lie on both sides, so that a call that runs far out of its buffers stops at once.
void ctcheck_map_arena(void) {
    size_t size = (ctcheck_plan.arena_size + LARGEST_PAGE - 1) & -(size_t)LARGEST_PAGE;
    void *area = mmap(NULL, size + 3 * LARGEST_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ctcheck_arena = (unsigned char *)(((uintptr_t)area + 2 * LARGEST_PAGE) & -(uintptr_t)LARGEST_PAGE);
    if (area == MAP_FAILED || mprotect(ctcheck_arena, size, PROT_READ | PROT_WRITE))
        ctcheck_fail("cannot allocate the buffers");
}

// Runs the same instructions on the same addresses for every class, so it leaves no trace of the class in a cache
// or a predictor for the timed call to find.
void ctcheck_prepare(uint64_t *restrict varied, unsigned label, uint64_t *restrict seed) {
    const struct plan *plan = &ctcheck_plan;
    size_t words = plan->varied_size / 8;
    uint64_t chosen[MAX_CLASSES], random = 0;
    for (unsigned c = 0; c < plan->class_count; c++) {
        chosen[c] = -(uint64_t)(c == label);
        __asm__("" : "+r"(chosen[c]));  // or the compiler turns the mask back into a branch
        random |= plan->classes[c].random & chosen[c];
    }
    for (size_t i = 0; i < words; i++) varied[i] = next_random(seed) & plan->secret_mask[i] & random;
    for (const struct bounded_secret *b = plan->bounded; b < plan->bounded + plan->bounded_count; b++)
        varied[b->offset / 8] = (unsigned __int128)varied[b->offset / 8] * (b->maximum + 1) >> 64;
    for (unsigned c = 0; c < plan->class_count; c++)
        for (size_t i = 0; i < words; i++) varied[i] |= plan->templates[c * words + i] & chosen[c];
}

// Outputs are reset too: a store may cost less when it finds the value that it writes.
void ctcheck_load(const uint64_t *varied) {
    size_t split = ctcheck_plan.varied_size;
    memcpy(ctcheck_arena, varied, split);
    memcpy(ctcheck_arena + split, ctcheck_plan.image + split, ctcheck_plan.arena_size - split);
}

uintptr_t ctcheck_library_base(const char *name) {
    struct link_map *map;
    void *library = dlopen(name, RTLD_LAZY);
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map)) ctcheck_fail(dlerror());
    return map->l_addr;
}
