#include "delegate.h"

/* Weak, since OpenSSL 3.4 added them. */
int EVP_PKEY_sign_message_init(EVP_PKEY_CTX *, EVP_SIGNATURE *, const OSSL_PARAM[]) __attribute__((weak));
int EVP_PKEY_verify_message_init(EVP_PKEY_CTX *, EVP_SIGNATURE *, const OSSL_PARAM[]) __attribute__((weak));

typedef struct {
    EVP_PKEY_CTX *importer;
    EVP_PKEY *result;
} transfer;

static int receive_key(const OSSL_PARAM params[], void *argument) {
    transfer *to = argument;
    return EVP_PKEY_fromdata(to->importer, &to->result, EVP_PKEY_KEYPAIR, (OSSL_PARAM *)params) > 0;
}

/* The same key in OpenSSL's own provider, or null. */
static EVP_PKEY *their_key(OSSL_LIB_CTX *library, key *own) {
    transfer to = {EVP_PKEY_CTX_new_from_name(library, name_of(own->type), OPENSSLS_OWN), NULL};
    if (to.importer && EVP_PKEY_fromdata_init(to.importer) > 0) {
        key_export(own, OSSL_KEYMGMT_SELECT_KEYPAIR, receive_key, &to);
    }
    EVP_PKEY_CTX_free(to.importer);
    return to.result;
}

static int begin(delegate *self, OSSL_LIB_CTX *library, EVP_PKEY *theirs, purpose goal, const OSSL_PARAM params[]) {
    int signs = goal.direction == SIGNING;
    if (goal.way == BY_DIGEST_SIGN_INIT) {
        __auto_type init = signs ? EVP_DigestSignInit_ex : EVP_DigestVerifyInit_ex;
        self->digest_context = EVP_MD_CTX_new();
        if (!self->digest_context) return 0;
        return init(self->digest_context, NULL, NULL, library, OPENSSLS_OWN, theirs, params) > 0;
    }
    EVP_PKEY_CTX *context = self->key_context = EVP_PKEY_CTX_new_from_pkey(library, theirs, OPENSSLS_OWN);
    if (!context) return 0;
    if (goal.way == BY_SIGN_INIT) return (signs ? EVP_PKEY_sign_init_ex : EVP_PKEY_verify_init_ex)(context, params) > 0;
    __auto_type init = signs ? EVP_PKEY_sign_message_init : EVP_PKEY_verify_message_init;
    EVP_SIGNATURE *algorithm = EVP_SIGNATURE_fetch(library, name_of(ED25519), OPENSSLS_OWN);
    int begun = init && algorithm && init(context, algorithm, params) > 0;
    EVP_SIGNATURE_free(algorithm);
    return begun;
}

int delegate_start(delegate *self, OSSL_LIB_CTX *library, key *own, purpose goal, const OSSL_PARAM params[]) {
    EVP_PKEY *theirs = their_key(library, own);
    int started = theirs && begin(self, library, theirs, goal, params);
    EVP_PKEY_free(theirs);
    if (!started) delegate_end(self);
    return started;
}

int delegate_copy(delegate *self, const delegate *original) {
    if (original->key_context) return (self->key_context = EVP_PKEY_CTX_dup(original->key_context)) != NULL;
    if (!original->digest_context) return 1;
    self->digest_context = EVP_MD_CTX_new();
    if (self->digest_context && EVP_MD_CTX_copy_ex(self->digest_context, original->digest_context)) return 1;
    delegate_end(self);
    return 0;
}

void delegate_end(delegate *self) {
    if (self->digest_context) EVP_MD_CTX_free(self->digest_context);
    if (self->key_context) EVP_PKEY_CTX_free(self->key_context);
    *self = (delegate){};
}

EVP_PKEY_CTX *delegate_context(const delegate *self) {
    return self->digest_context ? EVP_MD_CTX_get_pkey_ctx(self->digest_context) : self->key_context;
}

/* An EVP_MD_CTX serves only once, so these two work on a copy. */
int delegate_sign(const delegate *self, uint8_t *signature, size_t *length, size_t room, const uint8_t *input,
                  size_t input_length) {
    delegate copy = {};
    if (!delegate_copy(&copy, self)) return 0;
    *length = room;
    int result = copy.digest_context ? EVP_DigestSign(copy.digest_context, signature, length, input, input_length)
                                 : EVP_PKEY_sign(copy.key_context, signature, length, input, input_length);
    delegate_end(&copy);
    return result > 0;
}

int delegate_verify(const delegate *self, const uint8_t *signature, size_t length, const uint8_t *input,
                    size_t input_length) {
    delegate copy = {};
    if (!delegate_copy(&copy, self)) return 0;
    int result = copy.digest_context ? EVP_DigestVerify(copy.digest_context, signature, length, input, input_length)
                                 : EVP_PKEY_verify(copy.key_context, signature, length, input, input_length);
    delegate_end(&copy);
    return result > 0;
}
