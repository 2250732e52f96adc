/* Stands in for libcrypto's allocator, random bytes and error queue in the proofs. The real ones go through writable
 * pointers and system calls, which `verify` cannot follow. */
#include <stdlib.h>
#include <string.h>

/* A contract cannot leave out the calls that follow a failure, as OpenSSL does. */
static void *or_abort(void *block) {
    if (!block) abort();
    return block;
}

void *CRYPTO_malloc(size_t size) { return or_abort(malloc(size)); }
void *CRYPTO_secure_zalloc(size_t size) { return or_abort(calloc(1, size)); }

void CRYPTO_secure_clear_free(void *block, size_t size) {
    explicit_bzero(block, size);
    free(block);
}

int RAND_priv_bytes_ex(void *library, void *bytes, size_t size) {
    arc4random_buf(bytes, size);
    return 1;
}

void ERR_new(void) {}
void ERR_set_debug(void) {}
void ERR_set_error(void) {}
