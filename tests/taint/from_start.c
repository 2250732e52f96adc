// The first calls of a new process, beside repaired twins. The answers are model-labelled.
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#define APART __attribute__((noinline))
typedef int (*cipher)(const uint8_t *);
static const volatile uint8_t box[256] = {1, 2, 3};
APART int look_up(const uint8_t *key) { return box[key[0]]; }
APART int mix(const uint8_t *key) { return key[0] ^ key[1]; }

static unsigned features(void) {
#ifdef __x86_64__
    unsigned a, b, c, d;
    __cpuid(1, a, b, c, d);
    return c;
#else
    return getauxval(AT_HWCAP);
#endif
}

// expect proved | as_stored(secret k[32])
int use_table;
int as_stored(const uint8_t *key) { return use_table ? look_up(key) : mix(key); }
// expect leak | turn_on(); as_stored(secret k[32])
void turn_on(void) { use_table = 1; }

// expect leak | set_by_constructor(secret k[32])
// expect proved | set_in_order(secret k[32])
int is_set, order = 1;
unsigned cpu;
__attribute__((constructor)) static void third(void) { is_set = 1, order *= 5, cpu = features(); }
__attribute__((constructor(300))) static void second(void) { order += 2; }
__attribute__((constructor(200))) static void first(void) { order *= 3; }
int set_by_constructor(const uint8_t *key) { return is_set ? look_up(key) : mix(key); }
int set_in_order(const uint8_t *key) { return order == 25 ? mix(key) : look_up(key); }

// expect leak | by_cpu(secret k[32])
// expect leak | by_cpu_otherwise(secret k[32])
// expect proved | by_cpu(secret k[32]) | pin mix
int by_cpu(const uint8_t *key) { return cpu & 8 ? mix(key) : look_up(key); }
int by_cpu_otherwise(const uint8_t *key) { return cpu & 8 ? look_up(key) : mix(key); }

// A registry on the heap, filled once and searched by name. What it holds depends on the CPU.
struct entry {
    struct entry *next;
    char *name;
    cipher run;
};
static struct entry *registry;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t error_key;
static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static atomic_int users;

APART void *allocate(size_t size) {
    void *block = calloc(1, size);
    if (!block) puts("no memory");
    return block;
}
APART void add(const char *name, cipher run) {
    struct entry *entry = allocate(sizeof *entry);
    *entry = (struct entry){registry, strdup(name), run};
    registry = entry;
}
APART static void fill(void) {
    pthread_key_create(&error_key, 0);
    add("fallback", look_up), add("either", look_up), add("safe", mix);
    for (unsigned i = 0; i < 40; i++) {
        char name[] = {'a' + i % 26, 'a' + i / 26, 0};
        if (i != 7 || cpu & 16) add(i == 7 ? "either" : name, mix);
    }
}
APART struct entry *fetch(const char *name) {
    pthread_once(&once, fill);
    if (pthread_rwlock_rdlock(&lock)) return 0;
    struct entry *entry = registry;
    while (entry && strcmp(entry->name, name)) entry = entry->next;
    pthread_rwlock_unlock(&lock);
    return atomic_fetch_add(&users, 1) < 5 ? entry : 0;
}
// expect proved | by_name("safe", secret k[32])
// expect leak | by_name("fallback", secret k[32])
// expect leak | by_name("either", secret k[32])
// expect inconclusive | by_name("missing", secret k[32])
int by_name(const char *name, const uint8_t *key) {
    struct entry *entry = fetch(name);
    return entry ? entry->run(key) : -1;
}

// expect proved | through_key(secret k[32], 0)
// expect leak | through_key(secret k[32], 1)
int through_key(const uint8_t *key, int leaks) {
    pthread_setspecific(error_key, fetch(leaks ? "fallback" : "safe"));
    pthread_setspecific(error_key, fetch(leaks ? "fallback" : "safe"));
    return ((struct entry *)pthread_getspecific(error_key))->run(key);
}

// expect proved | by_environment(secret k[32])
int by_environment(const uint8_t *key) { return getenv("SLOW") || fopen("slow", "r") ? look_up(key) : mix(key); }
// expect leak | by_time(secret k[32])
int by_time(const uint8_t *key) { return time(0) % 1000 == 999 ? look_up(key) : mix(key); }

// Where a block lies is not known, in set-up as elsewhere.
// expect leak | by_alignment(secret k[32])
// expect leak | by_order(secret k[32])
// expect leak | by_reuse(secret k[32])
// expect proved | by_identity(secret k[32])
APART int is_odd(void) { return ((uintptr_t)allocate(64) & 0xFF0) == 0x7F0; }
APART int is_below(void) { return (uintptr_t)allocate(64) < (uintptr_t)allocate(64); }
APART int is_same(int frees) {
    void *old = allocate(64);
    volatile uintptr_t address = (uintptr_t)old;
    if (frees) free(old);
    return address == (uintptr_t)allocate(64);
}
int by_alignment(const uint8_t *key) { return is_odd() ? look_up(key) : mix(key); }
int by_order(const uint8_t *key) { return is_below() ? mix(key) : look_up(key); }
int by_reuse(const uint8_t *key) { return is_same(1) ? look_up(key) : mix(key); }
int by_identity(const uint8_t *key) { return is_same(0) ? look_up(key) : mix(key); }

// A function that reads a secret is no set-up, so its own allocations may fail.
// expect leak | without_memory(secret k[32])
// expect leak | without_memory_inside(secret k[32])
// expect leak | only_without_memory(secret k[32])
void *volatile kept;
APART int without_memory(const uint8_t *key) { return (kept = malloc(32)) ? mix(key) : look_up(key); }
int without_memory_inside(const uint8_t *key) { return without_memory(key) + 1; }
int only_without_memory(const uint8_t *key) { return (kept = malloc(32)) ? 0 : look_up(key); }

// The callback's own result is not that of pthread_once, whichever way it ends.
// expect leak | after_failure_in_once(secret k[32])
static const uint8_t *volatile given;
static volatile int has_failed;
APART static int prepare(void) { return has_failed = !(kept = malloc(32)), mix(given) | 1 << 8; }
int after_failure_in_once(const uint8_t *key) {
    static pthread_once_t flag = PTHREAD_ONCE_INIT;
    given = key;
    return pthread_once(&flag, (void (*)(void))prepare) == 0 && has_failed ? look_up(key) : 0;
}

// expect leak | from_random_bytes()
int from_random_bytes(void) {
    uint8_t key[32];
    fetch("safe");
    return getrandom(key, sizeof key, 0) == sizeof key ? look_up(key) : 0;
}

// The secret is first read late in a loop that has long been run as set-up.
// expect leak | late_in_loop(secret k[32], 1)
// expect proved | late_in_loop(secret k[32], 0)
int late_in_loop(const uint8_t *key, int leaks) {
    static uint8_t zeros[32];
    const uint8_t *volatile sources[2] = {zeros, key};
    int sum = 0;
    for (unsigned i = 0; i < 200; i++) sum += (leaks ? look_up : mix)(sources[i == 180]);
    return sum;
}

// An inexact store comes after frames whose saves were put off.
// expect proved | copy_in(secret m[n], public n <= 100)
APART static int inner(const uint8_t *message, size_t length) {
    uint8_t buffer[100] = {0};
    return memcpy(buffer, message, length), mix(buffer);
}
int copy_in(const uint8_t *message, size_t length) { return !!fetch("safe") + inner(message, length); }

// Nothing defines the first, and the C library the second.
// expect leak | by_weak_function(secret k[32])
void slow_hook(void) __attribute__((weak));
int getloadavg(double *, int) __attribute__((weak));
int by_weak_hook(const uint8_t *key) { return slow_hook ? look_up(key) : mix(key); }
int by_weak_function(const uint8_t *key) { return getloadavg ? look_up(key) : mix(key); }

// A compiled block reads a vector register that it has not written.
// expect leak | from_vector(secret k[32])
static volatile double doubles[200];
__attribute__((noipa)) static void fill_doubles(double value) {
    for (int i = 0; i < 200; i++) (void)has_failed, doubles[i] = value;
}
int from_vector(const uint8_t *key) { return fill_doubles(1.0), ((volatile int *)doubles)[399] ? look_up(key) : mix(key); }

// One path jumps to pthread_once, and the other has a result of its own.
// expect leak | beside_once(secret k[32])
__attribute__((noipa)) static int start_early(long now) { return now < 5 ? pthread_once(&once, turn_on) : -1; }
int beside_once(const uint8_t *key) { return start_early(time(0)) ? look_up(key) : mix(key); }

// Each has a long path that is safe, beside a short one that leaks.
static int long_and_safe(const uint8_t *key) { return fill_doubles(0), mix(key); }
static cipher resolve(void) { return features() & 8 ? long_and_safe : look_up; }
int resolved(const uint8_t *) __attribute__((ifunc("resolve")));
int by_mode(const uint8_t *key, int mode) { return mode == 3 ? long_and_safe(key) : look_up(key) + 1; }

// A resolver may run before the constructors, and what it writes stays.
// expect leak | resolved_early(secret k[32])
// expect leak | after_resolver(secret k[32])
static volatile long is_resolved;
static cipher resolve_early(void) { return is_resolved = 1, is_set ? mix : look_up; }
int resolved_early(const uint8_t *) __attribute__((ifunc("resolve_early")));
int after_resolver(const uint8_t *key) { return is_resolved ? look_up(key) : mix(key); }

// expect inconclusive | after_advice(secret k[32])
int after_advice(const uint8_t *key) {
    volatile int *page = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) return 0;
    *page = 1, madvise((void *)page, 4096, MADV_DONTNEED);
    return *page ? mix(key) : look_up(key);
}
// expect inconclusive | through_signals(secret k[32])
int through_signals(const uint8_t *key) {
    static sigset_t set;
    return sigaddset(&set, 1 + (key[0] & 7)), look_up((uint8_t *)&set);
}
// expect leak | by_errno(secret k[32])
int by_errno(const uint8_t *key) {
    static struct timespec now;
    return errno = 0, clock_gettime(12345, &now), errno ? look_up(key) : mix(key);
}
// expect inconclusive | by_own_environment(secret k[32])
int by_own_environment(const uint8_t *key) {
    static char *variables[] = {"SLOW=1", 0};
    return environ = variables, getenv("SLOW") ? look_up(key) : mix(key);
}
// expect leak | while_locked(secret k[32])
APART static int is_busy(void) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    return pthread_mutex_lock(&mutex), !!pthread_mutex_trylock(&mutex);
}
int while_locked(const uint8_t *key) { return is_busy() ? look_up(key) : mix(key); }
