// All that the measuring loops know of an architecture: fences, clocks, a one-cycle instruction and the CPU's identity.
#pragma once
#include "harness.h"

#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

#if defined(__x86_64__)
#include <cpuid.h>

#define TIMER_NAME "rdtsc"
#define COUNTER_NAME "rdpmc"
#define COUNTER_CONFIG1 0
#define ONE_CYCLE "add %0, %0"

INLINE void drain_stores(void) { __asm__ volatile("mfence" ::: "memory"); }
INLINE void drain_instructions(void) { __asm__ volatile("lfence" ::: "memory"); }
INLINE uint64_t read_timer(void) { return __builtin_ia32_rdtsc(); }
INLINE bool can_read_counter(uint32_t index) { return index != 0; }
INLINE uint64_t read_counter(uint32_t index) { return __builtin_ia32_rdpmc(index - 1); }

static inline void identify(char *json, size_t size) {
    uint32_t vendor[4] = {0}, hypervisor[4] = {0}, brand[13] = {0}, signature, unused;
    __cpuid(0, unused, vendor[0], vendor[2], vendor[1]);
    __cpuid(1, signature, unused, unused, unused);
    __cpuid(0x40000000, unused, hypervisor[0], hypervisor[1], hypervisor[2]);
    for (int i = 0; i < 3; i++)
        __cpuid(0x80000002 + i, brand[4 * i], brand[4 * i + 1], brand[4 * i + 2], brand[4 * i + 3]);
    char *name = (char *)brand;
    for (char *c = name; *c; c++)
        if (*c < ' ' || *c == '"' || *c == '\\') *c = ' ';
    unsigned family = (signature >> 8 & 15) + (signature >> 20 & 255);
    unsigned model = (signature >> 4 & 15) | (signature >> 12 & 240);
    bool emulated = !strcmp((char *)hypervisor, "TCGTCGTCGTCG") || strstr(name, "TCG") || strstr(name, "VirtualApple");
    snprintf(json, size, "\"name\": \"%s\", \"vendor\": \"%s\", \"family\": %u, \"model\": %u, \"emulated\": %s", name,
             (char *)vendor, family, model, emulated ? "true" : "false");
}

#elif defined(__aarch64__)
#include <sys/auxv.h>

#define TIMER_NAME "cntvct_el0"
#define COUNTER_NAME "pmccntr_el0"
#define COUNTER_CONFIG1 3  // 64 bits wide, and readable from user space
#define ONE_CYCLE "add %0, %0, %0"

INLINE void drain_stores(void) { __asm__ volatile("dsb ish" ::: "memory"); }
INLINE void drain_instructions(void) { __asm__ volatile("isb" ::: "memory"); }
INLINE uint64_t read_timer(void) { return __builtin_arm_rsr64("cntvct_el0"); }
INLINE bool can_read_counter(uint32_t index) { return index == 32; }  // the dedicated cycle counter
INLINE uint64_t read_counter(uint32_t index) { return (void)index, __builtin_arm_rsr64("pmccntr_el0"); }

// qemu-user either calls itself implementer 0, which is reserved for software, or shows the host's /proc/cpuinfo.
static inline void identify(char *json, size_t size) {
    bool has_id = getauxval(AT_HWCAP) & HWCAP_CPUID;
    unsigned id = has_id ? __builtin_arm_rsr64("midr_el1") : 0;
    char cpuinfo[4096] = {0};
    FILE *file = fopen("/proc/cpuinfo", "r");
    bool foreign = file && fread(cpuinfo, 1, sizeof cpuinfo - 1, file) && !strstr(cpuinfo, "CPU implementer");
    if (file) fclose(file);
    snprintf(json, size, "\"implementer\": %u, \"part\": %u, \"emulated\": %s", id >> 24, id >> 4 & 0xfff,
             foreign || (has_id && id >> 24 == 0) ? "true" : "false");
}
#endif

// As fast as the core can dispatch. It slows down while another thread shares the core, which a chain hardly does.
static inline uint64_t canary(void) {
    for (int i = 0; i < 64; i++) __asm__ volatile(".rept 192\nnop\n.endr");
    return 0;
}

// Takes `cycles` cycles, a constant, because each addition needs the one before.
#define DELAY(value, cycles) __asm__ volatile(".rept " #cycles "\n" ONE_CYCLE "\n.endr" : "+r"(value) : : "cc")
