// A function under test may fork. Its children must not write results, outlive the harness or fill the process table.
#include "harness.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_CHILDREN = 256 };

static pid_t harness, parent;

static void before_fork(void) {
    static int unawaited;
    siginfo_t unused;
    int saved = errno;
    unawaited = waitid(P_ALL, 0, &unused, WEXITED | WNOHANG | WNOWAIT) == 0 ? unawaited + 1 : 0;
    errno = EAGAIN;
    if (unawaited == MOST_CHILDREN) ctcheck_fail("the function forks, and does not wait for its children");
    errno = saved;
    parent = getpid();
}

static void in_child(void) {
    if (parent == harness) close(RESULTS);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(1);
}

// Children that are made in other ways, as by system(), end with the harness's process group.
void ctcheck_contain_children(void) {
    harness = getpid();
    fcntl(RESULTS, F_SETFD, FD_CLOEXEC);
    pthread_atfork(before_fork, NULL, in_child);
}
