/* An Ed25519 operation that OpenSSL's own provider carries out. */
#pragma once

#include "provider.h"

/* How the application began the operation. Each way has its own rules for parameters. */
typedef struct {
    enum { BY_DIGEST_SIGN_INIT, BY_SIGN_MESSAGE_INIT, BY_SIGN_INIT } way;
    enum { SIGNING, VERIFYING } direction;
} purpose;

/* While it is in use, the first is set for BY_DIGEST_SIGN_INIT, and the second for the other ways. */
typedef struct {
    EVP_MD_CTX *digest_context;
    EVP_PKEY_CTX *key_context;
} delegate;

static inline int is_in_use(const delegate *self) { return self->digest_context || self->key_context; }

/* `self` is not in use before these two, nor after they fail. */
int delegate_start(delegate *self, OSSL_LIB_CTX *library, key *own, purpose goal, const OSSL_PARAM params[]);
int delegate_copy(delegate *self, const delegate *original);

void delegate_end(delegate *self);

/* What its parameters are set on and read from. */
EVP_PKEY_CTX *delegate_context(const delegate *self);

int delegate_sign(const delegate *self, uint8_t *signature, size_t *length, size_t room, const uint8_t *input,
                  size_t input_length);
int delegate_verify(const delegate *self, const uint8_t *signature, size_t length, const uint8_t *input,
                    size_t input_length);
