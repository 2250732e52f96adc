// The frames in which results leave on descriptor 3.
#include "harness.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

_Noreturn void ctcheck_fail(const char *what) {
    dprintf(STDERR_FILENO, "%s: %s\n", what, strerror(errno));
    _exit(125);
}

static void write_all(const char *bytes, size_t size) {
    while (size) {
        ssize_t written = write(RESULTS, bytes, size);
        if (written < 0 && errno == EINTR) continue;
        if (written < 0) ctcheck_fail("cannot write results");
        bytes += written, size -= written;
    }
}

void ctcheck_send(const char *kind, const void *payload, size_t size) {
    char header[64];
    write_all(header, snprintf(header, sizeof header, "%s %zu\n", kind, size));
    write_all(payload, size);
}

void ctcheck_report(const char *kind, const char *json, ...) {
    char text[1024];
    va_list values;
    va_start(values, json);
    vsnprintf(text, sizeof text, json, values);
    va_end(values);
    ctcheck_send(kind, text, strlen(text));
}
