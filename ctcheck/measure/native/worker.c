// The measuring loops. They only record: every decision is taken from the frames, so a run can be judged elsewhere.
#include "processor.h"
#include "timing.h"

#include <inttypes.h>
#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    CHAIN_CYCLES = 1 << 16,
    SAMPLE_CYCLES = 1 << 14,       // speed repeats a short call until a sample is this long
    BATCH_BYTES = 1 << 18,         // prepared inputs stay in the second-level cache
    GROWTH_KILOBYTES = 256 << 10,  // a worker whose calls never free their memory is replaced
};
enum { CALL_SAMPLE, CHAIN_SAMPLE, EMPTY_SAMPLE, ALONE_SAMPLE, CANARY_SAMPLE };  // the labels of `speed`

static const struct plan *const plan = &ctcheck_plan;
static struct progress *progress;
static const volatile struct perf_event_mmap_page *counter;  // null where the timer is used
static uint64_t *inputs, returns[MAX_BATCH];
static uint32_t times[MAX_BATCH];

INLINE uint64_t read_clock(uint32_t index) {
    drain_instructions();
    return can_read_counter(index) ? read_counter(index) : read_timer();
}

// Ticks for `repeats` calls, after a delay of `plant` cycles that starts from the clock's own reading.
INLINE uint32_t timed(uint64_t (*run)(void), uint64_t repeats, uint64_t plant, uint64_t *returned) {
    uint32_t index = counter ? counter->index : 0;
    uint64_t value;
    drain_stores();
    uint64_t start = read_clock(index), chain = start;
    if (__builtin_constant_p(plant) && plant == 4)
        DELAY(chain, 4);
    else
        for (uint64_t done = 0; done < plant; done += 16) DELAY(chain, 16);
    drain_instructions();
    do value = run();
    while (--repeats);
    uint64_t ticks = read_clock(index) - start;
    *returned = value;
    return ticks > UINT32_MAX ? UINT32_MAX : ticks;
}

static uint64_t nothing(void) { return 0; }

static uint64_t addition_chain(void) {
    uint64_t value = 1;
    for (int i = 0; i < CHAIN_CYCLES / 64; i++) DELAY(value, 64);
    return value;
}

// One body for the call under test and for its yardsticks, which the compiler must not see through.
__attribute__((noinline)) static uint32_t timed_run(uint64_t (*run)(void), uint64_t repeats, uint64_t *returned) {
    __asm__("" : "+r"(run), "+r"(repeats));
    return timed(run, repeats, 0, returned);
}

static uint32_t best_ticks(uint64_t (*run)(void)) {
    uint64_t unused;
    uint32_t best = UINT32_MAX;
    for (int i = 0; i < 5; i++) {
        uint32_t ticks = timed_run(run, 1, &unused);
        if (ticks < best) best = ticks;
    }
    return best;
}

// Takes the cycle counter if the kernel lets us read it, it counts a known chain rightly, and no hypervisor traps it.
static void choose_clock(void) {
    struct perf_event_attr event = {
        .type = PERF_TYPE_HARDWARE, .size = sizeof event, .config = PERF_COUNT_HW_CPU_CYCLES,
        .config1 = COUNTER_CONFIG1, .pinned = 1, .exclude_kernel = 1, .exclude_hv = 1,
    };
    int descriptor = syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
    if (descriptor < 0) return;
    counter = mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, descriptor, 0);
    if (counter != MAP_FAILED && counter->cap_user_rdpmc && can_read_counter(counter->index) &&
        best_ticks(nothing) < 300 && fabs((double)best_ticks(addition_chain) / CHAIN_CYCLES - 1) < 0.05)
        return;
    if (counter != MAP_FAILED) munmap((void *)counter, getpagesize());
    counter = NULL;
    close(descriptor);
}

static void report_processor(void) {
    char identity[256];
    identify(identity, sizeof identity);
    ctcheck_report("processor", "{%s, \"clock\": \"%s\", \"core\": %d}", identity, counter ? COUNTER_NAME : TIMER_NAME,
                   sched_getcpu());
}

// A timer's ticks are not cycles, and their ratio moves with the core's frequency. Returns cycles per tick.
static double report_rate(void) {
    double seconds = INFINITY, ticks = (double)best_ticks(addition_chain) - best_ticks(nothing);
    for (int i = 0; i < 3; i++) {
        double start = seconds_now();
        addition_chain();
        double took = seconds_now() - start;
        if (took < seconds) seconds = took;
    }
    double cycles_per_tick = counter || ticks < 1 ? 1 : CHAIN_CYCLES / ticks;
    ctcheck_report("rate", "{\"cycles_per_tick\": %.6f, \"hertz\": %.0f}", cycles_per_tick,
                   CHAIN_CYCLES / (seconds + 1e-9));
    return cycles_per_tick;
}

static _Noreturn void give_up(const char *what, uint64_t value, size_t call, unsigned label) {
    progress->in_calls = false;
    ctcheck_report_fault(what, value, call, label);
    _exit(1);
}

// Loads one input, and makes the untimed calls that come before the last.
INLINE void set_up(size_t position) {
    progress->position = position;
    progress->beats++;
    ctcheck_load(inputs + position * (plan->varied_size / 8));
    size_t last = plan->call_count - 1;
    for (size_t i = 0; i < last; i++) {
        progress->call = i;
        ctcheck_returned[i] = plan->calls[i].run();
        if (is_unexpected(&plan->calls[i], ctcheck_returned[i]))
            give_up("return", ctcheck_returned[i], i, progress->labels[position]);
    }
    progress->call = last;
}

// Looks at what the calls did only once they are all timed, since it branches on that.
static void check_batch(size_t count) {
    size_t last = plan->call_count - 1;
    for (size_t i = 0; i < plan->gap_count; i++)
        if (memcmp(ctcheck_arena + plan->gaps[i], plan->image + plan->gaps[i], GAP))
            give_up("overrun", i, last, progress->labels[count - 1]);
    for (size_t i = 0; i < count; i++) {
        if (is_unexpected(&plan->calls[last], returns[i])) give_up("return", returns[i], last, progress->labels[i]);
        if (progress->return_count == MAX_RETURNS) continue;
        int32_t value = returns[i];
        unsigned seen = 0;
        while (seen < progress->return_count && progress->returns[seen] != value) seen++;
        if (seen < progress->return_count) continue;
        progress->returns[progress->return_count++] = value;
        ctcheck_report("returned", "%" PRId32, value);
    }
}

static void send_samples(const unsigned char *labels, size_t count) {
    static unsigned char frame[MAX_BATCH * 5];
    memcpy(frame, times, 4 * count);
    memcpy(frame + 4 * count, labels, count);
    ctcheck_send("samples", frame, 5 * count);
}

static bool has_grown(void) {
    static long first;
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    if (!first) first = usage.ru_maxrss;
    return usage.ru_maxrss - first > GROWTH_KILOBYTES;
}

// Every class but the planted ones takes the same path. Those part from it before the clock starts.
static void time_batch(size_t count, uint64_t plant_unit) {
    static uint64_t plants[MAX_BATCH];
    for (size_t i = 0; i < count; i++) {
        unsigned label = progress->labels[i] = plan->slots[next_random(&progress->seed) % SLOTS];
        plants[i] = plan->classes[label].plant * plant_unit;
        ctcheck_prepare(inputs + i * (plan->varied_size / 8), label, &progress->seed);
    }
    uint64_t (*run)(void) = plan->calls[plan->call_count - 1].run;
    progress->in_calls = true;
    for (size_t i = 0; i < count; i++) {
        set_up(i);
        uint64_t plant = plants[i];
        times[i] = plant == 0    ? timed(run, 1, 0, &returns[i])
                   : plant == 4  ? timed(run, 1, 4, &returns[i])
                   : plant == 16 ? timed(run, 1, 16, &returns[i])
                                 : timed(run, 1, plant, &returns[i]);
    }
    progress->in_calls = false;
}

// Planted delays grow with the call, as its noise does.
static uint64_t choose_plant_unit(size_t count, double cycles_per_tick) {
    uint32_t shortest = UINT32_MAX;
    for (size_t i = 0; i < count; i++)
        if (times[i] < shortest) shortest = times[i];
    uint64_t unit = 1;
    while (unit * 4 * 4096 <= shortest * cycles_per_tick) unit *= 4;
    return unit;
}

static void measure_classes(const struct budget *budget, size_t largest_batch) {
    double rated = -INFINITY, cycles_per_tick = 1;
    size_t count = 1;
    while (progress->measurements < budget->measurements) {
        double start = seconds_now();
        if (start - progress->started > budget->seconds && progress->measurements) break;
        if (start - rated > 0.25) cycles_per_tick = report_rate(), rated = start;
        uint64_t left = budget->measurements - progress->measurements;
        if (count > left) count = left;
        time_batch(count, progress->plant_unit);
        check_batch(count);
        send_samples(progress->labels, count);
        if (progress->measurements < 8) {
            progress->plant_unit = choose_plant_unit(count, cycles_per_tick);
            ctcheck_report("plant", "%" PRIu64, progress->plant_unit);
        }
        progress->measurements += count;
        if (seconds_now() - start < 0.05 && 2 * count <= largest_batch) count *= 2;
        if (has_grown()) {
            progress->wants_successor = true;
            return;
        }
    }
    progress->finished = true;
}

static uint32_t time_repeats(uint64_t repeats) {
    ctcheck_prepare(inputs, 0, &progress->seed);
    progress->in_calls = true;
    set_up(0);
    uint32_t ticks = timed_run(plan->calls[plan->call_count - 1].run, repeats, returns);
    progress->in_calls = false;
    check_batch(1);
    return ticks;
}

static bool inputs_are_intact(void) {
    size_t split = plan->varied_size;
    return !memcmp(ctcheck_arena, inputs, split) &&
           !memcmp(ctcheck_arena + split, plan->image + split, plan->input_size - split);
}

// One round of `speed`, on class 0. Between the calls stand a chain of known length, the cost of timing nothing, and
// the canary.
static void measure_speed(const struct budget *budget) {
    static unsigned char labels[MAX_BATCH];
    double cycles_per_tick = report_rate();
    uint64_t repeats = 1, unused;
    uint32_t ticks = time_repeats(1);
    bool back_to_back = plan->call_count == 1 && inputs_are_intact();
    // The first call is cold, so it is kept as a sample only where another would take long.
    if (seconds_now() - progress->started < budget->seconds) ticks = time_repeats(1);
    while (back_to_back && ticks * cycles_per_tick < SAMPLE_CYCLES && repeats < SAMPLE_CYCLES)
        ticks = time_repeats(repeats *= 2);
    ctcheck_report("repeats", "{\"calls\": %" PRIu64 ", \"back_to_back\": %s, \"chain_cycles\": %d}", repeats,
                   back_to_back ? "true" : "false", CHAIN_CYCLES);
    size_t count = 0;
    for (unsigned sample = 0;; sample++) {
        labels[count] = CALL_SAMPLE, times[count++] = ticks;
        if (back_to_back || ticks * cycles_per_tick > SAMPLE_CYCLES || sample % 16 == 0)
            labels[count] = CANARY_SAMPLE, times[count++] = timed_run(canary, 1, &unused);
        labels[count] = EMPTY_SAMPLE, times[count++] = timed_run(nothing, 1, &unused);
        if (repeats > 1) labels[count] = ALONE_SAMPLE, times[count++] = time_repeats(1);
        if (sample % (back_to_back ? 2 : 16) == 0)
            labels[count] = CHAIN_SAMPLE, times[count++] = timed_run(addition_chain, 1, &unused);
        if (count + 5 > MAX_BATCH || seconds_now() - progress->started > budget->seconds) break;
        ticks = time_repeats(repeats);
    }
    send_samples(labels, count);
    progress->finished = true;
}

void ctcheck_work(const struct budget *budget, struct progress *shared) {
    progress = shared;
    ctcheck_contain_children();
    // A child that returns from the call then faults, where it would measure too and hide a hang.
    madvise(progress, sizeof *progress, MADV_DONTFORK);
    size_t batch = MAX_BATCH;
    while (batch > 1 && batch * plan->varied_size > BATCH_BYTES) batch /= 2;
    inputs = mmap(NULL, batch * plan->varied_size + 8, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (inputs == MAP_FAILED) ctcheck_fail("cannot allocate the inputs");
    ctcheck_map_arena();
    ctcheck_find_symbols();
    choose_clock();
    if (!progress->measurements) {
        report_processor();
        progress->started = seconds_now();
        progress->plant_unit = 1;
    }
    if (budget->speed)
        measure_speed(budget);
    else
        measure_classes(budget, batch);
}
