// harness SECONDS: times loops of instructions, each for a few microseconds, in pass after pass over all of them.
// For each loop it keeps the timings that had the fastest canaries around them.
#include "processor.h"
#include "timing.h"

#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>

enum { CHAIN_CYCLES = 1 << 13, BETWEEN_YARDSTICKS = 3, KEPT = 12, MOST_TURNS = 1 << 16 };

typedef void loop(uint64_t turns, void *data);
extern loop *const ctcheck_loops[];
extern const uint64_t ctcheck_loop_count;

struct yardsticks {
    double canary, chain;  // in ticks
};

struct timings {
    uint32_t loop;
    struct { float canary, cycles_per_turn; } kept[KEPT];
};

static _Alignas(4096) unsigned char data[2 * 4096];
static double overhead;
static sigjmp_buf refused;

static void nothing(uint64_t turns, void *data) {}
static void run_canary(uint64_t turns, void *data) { canary(); }

static void addition_chain(uint64_t value, void *data) {
    for (int i = 0; i < CHAIN_CYCLES / 64; i++) DELAY(value, 64);
}

__attribute__((noinline)) static double timed(loop *run, uint64_t turns) {
    __asm__("" : "+r"(run));
    drain_stores();
    drain_instructions();
    uint64_t start = read_timer();
    drain_instructions();
    run(turns, data);
    drain_instructions();
    return read_timer() - start - overhead;
}

static double fastest(loop *run, uint64_t turns, int tries) {
    double best = INFINITY;
    while (tries--) best = fmin(best, timed(run, turns));
    return best;
}

static struct yardsticks yardsticks(void) {
    return (struct yardsticks){timed(run_canary, 0), timed(addition_chain, 0)};
}

static void refuse(int number) { siglongjmp(refused, 1); }

// As many as take about `ticks`, or 0 if the loop has an instruction that this CPU lacks.
static uint32_t choose_turns(loop *run, double ticks) {
    if (sigsetjmp(refused, 1)) return 0;
    uint32_t turns = 1;
    while (turns < MOST_TURNS && fastest(run, turns, 3) < ticks) turns *= 2;
    return turns;
}

static void keep(struct timings *timings, float canary, float cycles_per_turn) {
    int worst = 0;
    for (int i = 1; i < KEPT; i++)
        if (timings->kept[i].canary > timings->kept[worst].canary) worst = i;
    if (canary < timings->kept[worst].canary)
        timings->kept[worst].canary = canary, timings->kept[worst].cycles_per_turn = cycles_per_turn;
}

static void make_pass(struct timings *timings, const uint32_t *turns, size_t count) {
    struct yardsticks before = yardsticks();
    for (size_t first = 0; first < count; first += BETWEEN_YARDSTICKS) {
        double ticks[BETWEEN_YARDSTICKS];
        size_t end = first + BETWEEN_YARDSTICKS < count ? first + BETWEEN_YARDSTICKS : count;
        for (size_t i = first; i < end; i++) {
            loop *run = ctcheck_loops[timings[i].loop];
            run(turns[i] / 4 + 2, data);  // fills the caches, and wakes the units that it uses
            ticks[i - first] = timed(run, turns[i]);
        }
        struct yardsticks after = yardsticks();
        double cycles_per_tick = CHAIN_CYCLES / fmax(fmin(before.chain, after.chain), 1);
        for (size_t i = first; i < end; i++)
            keep(&timings[i], fmax(before.canary, after.canary), ticks[i - first] * cycles_per_tick / turns[i]);
        before = after;
    }
}

int __wrap_main(int argc, char **argv) {
    if (argc != 2) return 2;
    pin(-1);
    char identity[256];
    identify(identity, sizeof identity);
    ctcheck_report("processor", "{%s, \"clock\": \"%s\", \"core\": %d}", identity, TIMER_NAME, sched_getcpu());

    struct timings *timings = calloc(ctcheck_loop_count, sizeof *timings);
    uint32_t *turns = calloc(ctcheck_loop_count, sizeof *turns);
    if (!timings || !turns) ctcheck_fail("cannot allocate memory");
    overhead = fastest(nothing, 0, 1000);
    double chain = fastest(addition_chain, 0, 100);
    size_t count = 0;
    signal(SIGILL, refuse);
    for (uint32_t index = 0; index < ctcheck_loop_count; index++) {
        timings[count].loop = index;
        for (int i = 0; i < KEPT; i++) timings[count].kept[i].canary = INFINITY;
        if ((turns[count] = choose_turns(ctcheck_loops[index], chain))) count++;
    }
    signal(SIGILL, SIG_DFL);

    double end = seconds_now() + atof(argv[1]);
    for (int pass = 0; pass < KEPT || seconds_now() < end; pass++) make_pass(timings, turns, count);
    for (size_t i = 0; i < count; i++) ctcheck_send("timings", &timings[i], sizeof *timings);
    ctcheck_report("finished", "{}");
    return 0;
}
