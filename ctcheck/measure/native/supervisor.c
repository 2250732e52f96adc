// harness PATIENCE speed|dudect SEED MEASUREMENTS SECONDS CPU
// The calls run in a child, so that a crash, an exit or a hang still ends in a frame that says where it happened.
#include "timing.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

// False when one call took more than `patience` seconds. Time spent waiting for the reader does not count.
static bool await(pid_t worker, const struct progress *progress, int patience, const sigset_t *child, int *status) {
    const struct timespec interval = {.tv_nsec = 250000000};
    uint64_t beats = progress->beats;
    for (int silent = 0; waitpid(worker, status, WNOHANG) == 0;) {
        sigtimedwait(child, NULL, &interval);
        // Once the reader is gone, so are we, and the worker goes with us.
        if (poll(&(struct pollfd){.fd = RESULTS}, 1, 0) > 0) _exit(1);
        silent = progress->in_calls && progress->beats == beats ? silent + 1 : 0;
        beats = progress->beats;
        if (silent >= 4 * patience) {
            kill(worker, SIGKILL);
            waitpid(worker, status, 0);
            return false;
        }
    }
    return true;
}

// The linker sends the start-up code here, so the binary under test may have a `main` of its own.
int __wrap_main(int argc, char **argv) {
    if (argc != 7) return 2;
    alarm(0);
    struct budget budget = {!strcmp(argv[2], "speed"), strtoull(argv[4], NULL, 10), atof(argv[5])};
    struct progress *progress = mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (progress == MAP_FAILED) ctcheck_fail("cannot allocate memory");
    progress->seed = strtoull(argv[3], NULL, 10);
    pin(atoi(argv[6]));
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child, NULL);

    int status, patience = atoi(argv[1]);
    bool answered;
    do {
        progress->wants_successor = false;
        pid_t worker = fork();
        if (worker < 0) ctcheck_fail("cannot start a process");
        if (worker == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            ctcheck_work(&budget, progress);
            _exit(0);
        }
        answered = await(worker, progress, patience, &child, &status);
    } while (progress->wants_successor);

    int ending = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
    if (progress->finished)
        ctcheck_report("finished", "{}");
    else if (progress->in_calls)
        ctcheck_report_fault(!answered ? "hang" : WIFSIGNALED(status) ? "signal" : "exit", answered ? ending : patience,
                             progress->call, progress->labels[progress->position]);
    _exit(progress->finished ? 0 : WIFSIGNALED(status) ? 128 + ending : ending ? ending : 1);
}
