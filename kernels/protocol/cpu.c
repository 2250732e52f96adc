#include "protocol/cpu.h"

cpu_identity ct25519_cpu;

#if defined(__x86_64__)
#include <cpuid.h>

/* The bits of XCR0 that say that the operating system saves those registers. */
enum { SAVES_YMM = 0x06, SAVES_ZMM_AND_MASKS = 0xe6 };

static int system_saves(uint32_t leaf1_ecx, uint32_t registers) {
    uint32_t enabled, high;
    if (!(leaf1_ecx & bit_OSXSAVE) || !(leaf1_ecx & bit_AVX)) return 0;
    __asm__ volatile("xgetbv" : "=a"(enabled), "=d"(high) : "c"(0));
    return (enabled & registers) == registers;
}

/* Intel's later cores say by MCDT_NO that their timing does not depend on MXCSR. */
static int rules_out_mcdt(uint32_t last_leaf) {
    uint32_t last_subleaf = 0, a, b, c, d = 0;
    if (last_leaf >= 7) __cpuid_count(7, 0, last_subleaf, b, c, d);
    if (last_subleaf < 2) return 0;
    __cpuid_count(7, 2, a, b, c, d);
    return d >> 5 & 1;
}

static cpu_identity identify(void) {
    cpu_identity cpu = {0};
    uint32_t last_leaf, leaf1_ecx, extensions = 0, a, b, c, d;
    __cpuid(0, last_leaf, cpu.vendor, c, d);
    __cpuid(1, cpu.signature, b, leaf1_ecx, d);
    if (last_leaf >= 7) __cpuid_count(7, 0, a, extensions, c, d);
    if (extensions & bit_BMI2) cpu.features |= FEATURE_BMI2;
    if (extensions & bit_ADX) cpu.features |= FEATURE_ADX;
    if (extensions & bit_AVX2 && system_saves(leaf1_ecx, SAVES_YMM)) cpu.features |= FEATURE_AVX2;
    if (extensions & bit_AVX512F && system_saves(leaf1_ecx, SAVES_ZMM_AND_MASKS)) {
        if (extensions & bit_AVX512DQ) cpu.features |= FEATURE_AVX512DQ;
        if (extensions & bit_AVX512VL) cpu.features |= FEATURE_AVX512VL;
        if (extensions & bit_AVX512IFMA) cpu.features |= FEATURE_AVX512IFMA;
    }
    if (cpu.vendor == signature_INTEL_ebx && !rules_out_mcdt(last_leaf)) cpu.features |= FEATURE_MCDT;
    if (cpu.vendor == signature_AMD_ebx) cpu.features |= FEATURE_AMD;
    return cpu;
}
#else
/* Weak, so that the library also links without a C library. Reading MIDR_EL1 traps unless Linux offers HWCAP_CPUID. */
EXPORTED unsigned long getauxval(unsigned long type) __attribute__((weak));
enum { AT_HWCAP = 16, HWCAP_CPUID = 1 << 11, HWCAP_SHA512 = 1 << 21, HWCAP_DIT = 1 << 24 };

static cpu_identity identify(void) {
    uint64_t midr = 0, has = getauxval ? getauxval(AT_HWCAP) : 0;
    if (has & HWCAP_CPUID) __asm__ volatile("mrs %0, midr_el1" : "=r"(midr));
    uint32_t features = (has & HWCAP_SHA512 ? FEATURE_SHA512 : 0) | (has & HWCAP_DIT ? FEATURE_DIT : 0);
    return (cpu_identity){.signature = (uint32_t)midr, .features = features};
}
#endif

__attribute__((constructor(101))) void ct25519_identify_cpu(void) {
    if (!ct25519_cpu.signature) ct25519_cpu = identify();
}
