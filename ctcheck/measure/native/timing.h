// Shared by the worker, which makes the calls, and the supervisor, which outlives it.
#pragma once
#include "harness.h"

#include <sched.h>
#include <time.h>

enum { MAX_BATCH = 4096, MAX_RETURNS = 5 };

struct budget {
    bool speed;
    uint64_t measurements;
    double seconds;
};

// In shared memory, so that the supervisor can tell where a worker died, and the next one can go on from there.
struct progress {
    volatile uint64_t beats;
    volatile bool in_calls, finished, wants_successor;
    volatile uint32_t call, position;
    uint64_t seed, measurements, plant_unit;
    int32_t returns[MAX_RETURNS];
    unsigned return_count;
    double started;
    unsigned char labels[MAX_BATCH];
};

void ctcheck_work(const struct budget *budget, struct progress *progress);

// To the CPU that it is on, if `cpu` is negative.
static inline void pin(int cpu) {
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(cpu < 0 ? sched_getcpu() : cpu, &set);
    if (sched_setaffinity(0, sizeof set, &set)) ctcheck_fail("cannot run on the CPU that --cpu names");
}

static inline double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}
