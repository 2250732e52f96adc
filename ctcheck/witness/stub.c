/* Lends this processor to process.py. At each fault it reports its registers, then obeys requests until one resumes it. */
#define _GNU_SOURCE
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>

enum { MAP_DATA, MAP_CODE, CONFINE, READ, WRITE, RESUME, SET_VECTORS };
enum { VECTOR_BYTES = 512, CPU_SECONDS = 10 };

/* The general registers, the program counter and the status word lie side by side in the signal frame. */
#ifdef __x86_64__
enum { WORDS = 18, ARCH = AUDIT_ARCH_X86_64 };

static void *words_in(mcontext_t *frame) { return frame->gregs; }

static void copy_vectors(const mcontext_t *frame, char *to) {
    const char *saved = (const char *)frame->fpregs; /* in the format of xsave */
    int has_upper_halves = *(const uint32_t *)(saved + 464) == FP_XSTATE_MAGIC1 && saved[512] & 4;
    for (int n = 0; n < 16; n++) {
        memcpy(to + 32 * n, saved + 160 + 16 * n, 16);
        if (has_upper_halves)
            memcpy(to + 32 * n + 16, saved + 576 + 16 * n, 16);
    }
}

static void set_vectors(mcontext_t *frame, const char *from) {
    char *saved = (char *)frame->fpregs;
    int parts = *(const uint32_t *)(saved + 464) == FP_XSTATE_MAGIC1 ? saved[472] & 6 : 0; /* 2 is SSE, and 4 AVX */
    for (int n = 0; n < 16; n++) {
        memcpy(saved + 160 + 16 * n, from + 32 * n, 16);
        if (parts & 4)
            memcpy(saved + 576 + 16 * n, from + 32 * n + 16, 16);
    }
    if (parts)
        saved[512] |= parts; /* or they would be restored as zeros */
}
#else
enum { WORDS = 34, ARCH = AUDIT_ARCH_AARCH64 };

static void *words_in(mcontext_t *frame) { return (char *)frame + offsetof(mcontext_t, regs); }

static void copy_vectors(const mcontext_t *frame, char *to) {
    memcpy(to, ((const struct fpsimd_context *)frame->__reserved)->vregs, VECTOR_BYTES);
}

static void set_vectors(mcontext_t *frame, const char *from) {
    memcpy(((struct fpsimd_context *)frame->__reserved)->vregs, from, VECTOR_BYTES);
}
#endif

static void move(int sending, void *start, size_t size) {
    for (char *at = start; size;) {
        ssize_t moved = sending ? write(STDOUT_FILENO, at, size) : read(STDIN_FILENO, at, size);
        if (moved <= 0)
            _exit(0);
        at += moved, size -= moved;
    }
}

/* From here on the process can only talk over its pipes. */
static void confine(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, ARCH, 0, 5),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_read, 4, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_write, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_rt_sigreturn, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_exit_group, 1, 0),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        _exit(1);
}

static void serve(int number, siginfo_t *cause, void *context) {
    mcontext_t *frame = &((ucontext_t *)context)->uc_mcontext;
    char vectors[VECTOR_BYTES] = {0};
    copy_vectors(frame, vectors);
    move(1, words_in(frame), 8 * WORDS);
    move(1, vectors, sizeof vectors);
    for (;;) {
        struct { uint64_t kind; char *address; uint64_t size; } request;
        move(0, &request, sizeof request);
        char *address = request.address;
        int access = PROT_READ | PROT_WRITE | (request.kind == MAP_CODE ? PROT_EXEC : 0);
        switch (request.kind) {
        case MAP_DATA:
        case MAP_CODE:
            if (mmap(address, request.size, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != address)
                _exit(1);
            break;
        case CONFINE:
            confine();
            break;
        case READ:
        case WRITE:
            move(request.kind == READ, address, request.size);
            __builtin___clear_cache(address, address + request.size);
            break;
        case SET_VECTORS:
            move(0, vectors, sizeof vectors);
            set_vectors(frame, vectors);
            break;
        case RESUME:
            move(0, words_in(frame), 8 * WORDS);
            return;
        }
    }
}

int main(void) {
    static char stack[1 << 18];
    setrlimit(RLIMIT_CPU, &(struct rlimit){CPU_SECONDS, CPU_SECONDS});
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    const int faults[] = {SIGSEGV, SIGILL, SIGBUS, SIGFPE, SIGTRAP};
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigaction(faults[i], &(struct sigaction){.sa_sigaction = serve, .sa_flags = SA_SIGINFO | SA_ONSTACK}, NULL);
    __builtin_trap();
}
