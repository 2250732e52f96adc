// What the code that is generated from a contract gives to the fixed parts of the harness.
#pragma once
#define _GNU_SOURCE
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MAX_CLASSES = 16, SLOTS = 256, GAP = 64, RESULTS = 3 };

struct call {
    uint64_t (*run)(void);
    uint64_t return_mask, expected_return;  // a mask of 0 accepts anything
};

struct bounded_secret {
    size_t offset;
    uint64_t maximum;
};

struct input_class {
    uint64_t random;  // all ones where the secrets are drawn anew for each call, else 0
    uint64_t plant;   // cycles of delay to add on purpose
};

// Every argument lives in one arena. Those that hold secrets come first, then other inputs, then outputs.
struct plan {
    size_t arena_size, input_size, varied_size;
    const unsigned char *image;   // the arena before the first call
    const uint64_t *secret_mask;  // varied_size bytes
    const uint64_t *templates;    // varied_size bytes for each class; zero where the class is random
    size_t class_count, call_count, bounded_count, gap_count;
    const struct input_class *classes;
    const struct call *calls;
    const struct bounded_secret *bounded;
    const size_t *gaps;  // GAP bytes follow each argument, which no call may touch
    unsigned char slots[SLOTS];  // a class is drawn as often as it stands here
};

extern const struct plan ctcheck_plan;
extern unsigned char *ctcheck_arena;
extern uint64_t ctcheck_returned[];
void ctcheck_find_symbols(void);
void ctcheck_mark_secrets(void);

// inputs.c
void ctcheck_map_arena(void);
void ctcheck_prepare(uint64_t *varied, unsigned label, uint64_t *seed);
void ctcheck_load(const uint64_t *varied);
uintptr_t ctcheck_library_base(const char *name);
void ctcheck_report_fault(const char *what, uint64_t value, size_t call, unsigned label);

// frames.c
_Noreturn void ctcheck_fail(const char *what);
void ctcheck_contain_children(void);
void ctcheck_send(const char *kind, const void *payload, size_t size);
__attribute__((format(printf, 2, 3))) void ctcheck_report(const char *kind, const char *json, ...);

// SplitMix64.
static inline uint64_t next_random(uint64_t *seed) {
    uint64_t z = *seed += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

static inline bool is_unexpected(const struct call *call, uint64_t value) {
    return (value ^ call->expected_return) & call->return_mask;
}
