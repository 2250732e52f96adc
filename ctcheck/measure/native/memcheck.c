// harness PATIENCE, under valgrind: makes the calls once for each class of secrets, with the secrets marked undefined.
#include "harness.h"

#include <inttypes.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>
#include <valgrind/memcheck.h>

static const struct plan *const plan = &ctcheck_plan;

static int report_library(struct dl_phdr_info *library, size_t size, void *unused) {
    char text[4200];
    snprintf(text, sizeof text, "%" PRIuPTR " %s", (uintptr_t)library->dlpi_addr, library->dlpi_name);
    ctcheck_send("library", text, strlen(text));
    return 0;
}

static void load(unsigned label) {
    VALGRIND_MAKE_MEM_DEFINED(ctcheck_arena, plan->arena_size);
    ctcheck_load(plan->templates + label * (plan->varied_size / 8));
    for (size_t i = 0; i < plan->gap_count; i++) VALGRIND_MAKE_MEM_NOACCESS(ctcheck_arena + plan->gaps[i], GAP);
    ctcheck_mark_secrets();
}

// Only the first class must return what the contract says. The others are there to reach more paths.
static bool make_calls(unsigned label, unsigned patience) {
    pid_t harness = getpid();
    for (size_t i = 0; i < plan->call_count; i++) {
        ctcheck_report("calling", "{\"call\": %zu, \"label\": %u}", i, label);
        alarm(patience);
        volatile uint64_t value = ctcheck_returned[i] = plan->calls[i].run();
        alarm(0);
        if (getpid() != harness) _exit(0);  // a child that the call forked has returned from it
        VALGRIND_MAKE_MEM_DEFINED(&value, sizeof value);
        if (i == plan->call_count - 1) ctcheck_report("returned", "%" PRId32, (int32_t)value);
        if (!is_unexpected(&plan->calls[i], value)) continue;
        if (label == 0) ctcheck_report_fault("return", value, i, label);
        return label != 0;
    }
    return true;
}

int __wrap_main(int argc, char **argv) {
    if (argc != 2 || !RUNNING_ON_VALGRIND) return 2;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    ctcheck_contain_children();
    ctcheck_map_arena();
    ctcheck_find_symbols();
    dl_iterate_phdr(report_library, NULL);
    for (unsigned label = 0; label < plan->class_count; label++) {
        load(label);
        if (!make_calls(label, atoi(argv[1]))) _exit(1);
    }
    ctcheck_report("finished", "{}");
    _exit(0);
}
