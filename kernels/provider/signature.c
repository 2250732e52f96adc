/* Ed25519 signatures. Only the plain kind is done here.
 *
 * Parameters choose the others, Ed25519ph and Ed25519ctx, and may come after OpenSSL has settled on this provider. So
 * any parameter at all, known or not, hands the operation to a delegate. */
#include "delegate.h"

/* OpenSSL 3.4 added these. Earlier releases pass over them. */
#ifndef OSSL_FUNC_SIGNATURE_SIGN_MESSAGE_INIT
enum { OSSL_FUNC_SIGNATURE_SIGN_MESSAGE_INIT = 27, OSSL_FUNC_SIGNATURE_VERIFY_MESSAGE_INIT = 30 };
#endif

typedef struct {
    key own; /* empty until an operation has begun, and after a failure to hand it over */
    purpose goal;
    OSSL_LIB_CTX *library;
    delegate theirs;
} signer;

static void *signer_new(void *library, const char *) {
    signer *self = OPENSSL_secure_zalloc(sizeof *self);
    if (self) self->library = library;
    return self;
}

static void signer_free(void *context) {
    signer *self = context;
    if (self) delegate_end(&self->theirs);
    OPENSSL_secure_clear_free(self, sizeof *self);
}

static void *signer_dup(void *context) {
    const signer *original = context;
    signer *self = signer_new(original->library, NULL);
    if (!self) return NULL;
    key_copy(&self->own, &original->own);
    self->goal = original->goal;
    if (delegate_copy(&self->theirs, &original->theirs)) return self;
    signer_free(self);
    return NULL;
}

/* If this fails, a caller that carries on must not get a plain signature in place of the kind that it asked for. */
static int hand_over(signer *self, const OSSL_PARAM params[]) {
    if (delegate_start(&self->theirs, self->library, &self->own, self->goal, params)) return 1;
    OPENSSL_cleanse(&self->own, sizeof self->own);
    return 0;
}

static int signer_set_params(void *context, const OSSL_PARAM params[]) {
    signer *self = context;
    if (is_empty(params)) return 1;
    if (!is_in_use(&self->theirs) && !hand_over(self, NULL)) return 0;
    return EVP_PKEY_CTX_set_params(delegate_context(&self->theirs), params) > 0;
}

/* Without a key, this begins the same operation again, and keeps the parameters that were set.
 * EVP_PKEY_sign_init is only for Ed25519ph on a hash that the caller has made. */
static int begin(signer *self, purpose goal, const key *own, const OSSL_PARAM params[]) {
    if (!own) return self->own.has_public ? signer_set_params(self, params) : FAILURE(NO_KEY_SET);
    if (own->type != ED25519 || !own->has_public) return FAILURE(INVALID_KEY);
    delegate_end(&self->theirs);
    key_copy(&self->own, own);
    self->goal = goal;
    if (is_empty(params) && goal.way != BY_SIGN_INIT) return 1;
    return hand_over(self, params);
}

static int signer_sign_message_init(void *self, void *own, const OSSL_PARAM params[]) {
    return begin(self, (purpose){BY_SIGN_MESSAGE_INIT, SIGNING}, own, params);
}

static int signer_verify_message_init(void *self, void *own, const OSSL_PARAM params[]) {
    return begin(self, (purpose){BY_SIGN_MESSAGE_INIT, VERIFYING}, own, params);
}

static int signer_sign_init(void *self, void *own, const OSSL_PARAM params[]) {
    return begin(self, (purpose){BY_SIGN_INIT, SIGNING}, own, params);
}

static int signer_verify_init(void *self, void *own, const OSSL_PARAM params[]) {
    return begin(self, (purpose){BY_SIGN_INIT, VERIFYING}, own, params);
}

static int signer_digest_sign_init(void *self, const char *digest, void *own, const OSSL_PARAM params[]) {
    if (digest && *digest) return FAILURE(INVALID_DIGEST);
    return begin(self, (purpose){BY_DIGEST_SIGN_INIT, SIGNING}, own, params);
}

static int signer_digest_verify_init(void *self, const char *digest, void *own, const OSSL_PARAM params[]) {
    if (digest && *digest) return FAILURE(INVALID_DIGEST);
    return begin(self, (purpose){BY_DIGEST_SIGN_INIT, VERIFYING}, own, params);
}

static int signer_sign(void *context, unsigned char *signature, size_t *length, size_t room,
                       const unsigned char *message, size_t message_length) {
    const signer *self = context;
    if (is_in_use(&self->theirs)) return delegate_sign(&self->theirs, signature, length, room, message, message_length);
    if (signature) {
        if (room < SIGNATURE_BYTES) return FAILURE(OUTPUT_BUFFER_TOO_SMALL);
        if (!self->own.has_private) return FAILURE(NOT_A_PRIVATE_KEY);
        ct25519_ed25519_sign(signature, message, message_length, self->own.both);
    }
    *length = SIGNATURE_BYTES;
    return 1;
}

static int signer_verify(void *context, const unsigned char *signature, size_t length, const unsigned char *message,
                         size_t message_length) {
    const signer *self = context;
    if (is_in_use(&self->theirs)) return delegate_verify(&self->theirs, signature, length, message, message_length);
    if (!self->own.has_public) return FAILURE(NO_KEY_SET);
    if (length != SIGNATURE_BYTES) return 0;
    return ct25519_ed25519_verify(message, message_length, signature, self->own.public_key);
}

/* Certificates name the algorithm by this DER, from RFC 8410: a sequence that holds only the OID 1.3.101.112. */
static int signer_get_params(void *context, OSSL_PARAM params[]) {
    static const uint8_t identifier[] = {0x30, 5, 0x06, 3, 43, 101, 112};
    const signer *self = context;
    if (is_in_use(&self->theirs)) return EVP_PKEY_CTX_get_params(delegate_context(&self->theirs), params) > 0;
    OSSL_PARAM *wanted = OSSL_PARAM_locate(params, OSSL_SIGNATURE_PARAM_ALGORITHM_ID);
    return !wanted || OSSL_PARAM_set_octet_string(wanted, identifier, sizeof identifier);
}

static const OSSL_PARAM *signer_gettable(void *, void *) {
    static const OSSL_PARAM names[] = {
        OSSL_PARAM_octet_string(OSSL_SIGNATURE_PARAM_ALGORITHM_ID, NULL, 0), OSSL_PARAM_END};
    return names;
}

/* The list depends on OpenSSL's release. It is a constant of the default provider, and so outlives `theirs`. */
static const OSSL_PARAM *signer_settable(void *, void *library) {
    EVP_SIGNATURE *theirs = EVP_SIGNATURE_fetch(library, name_of(ED25519), OPENSSLS_OWN);
    const OSSL_PARAM *names = theirs ? EVP_SIGNATURE_settable_ctx_params(theirs) : NULL;
    EVP_SIGNATURE_free(theirs);
    return names;
}

const OSSL_DISPATCH ED25519_SIGNATURE[] = {
    ENTRY(SIGNATURE_NEWCTX, signature_newctx, signer_new),
    ENTRY(SIGNATURE_FREECTX, signature_freectx, signer_free),
    ENTRY(SIGNATURE_DUPCTX, signature_dupctx, signer_dup),
    ENTRY(SIGNATURE_DIGEST_SIGN_INIT, signature_digest_sign_init, signer_digest_sign_init),
    ENTRY(SIGNATURE_DIGEST_SIGN, signature_digest_sign, signer_sign),
    ENTRY(SIGNATURE_DIGEST_VERIFY_INIT, signature_digest_verify_init, signer_digest_verify_init),
    ENTRY(SIGNATURE_DIGEST_VERIFY, signature_digest_verify, signer_verify),
    ENTRY(SIGNATURE_SIGN_INIT, signature_sign_init, signer_sign_init),
    ENTRY(SIGNATURE_SIGN_MESSAGE_INIT, signature_sign_init, signer_sign_message_init),
    ENTRY(SIGNATURE_SIGN, signature_sign, signer_sign),
    ENTRY(SIGNATURE_VERIFY_INIT, signature_verify_init, signer_verify_init),
    ENTRY(SIGNATURE_VERIFY_MESSAGE_INIT, signature_verify_init, signer_verify_message_init),
    ENTRY(SIGNATURE_VERIFY, signature_verify, signer_verify),
    ENTRY(SIGNATURE_GET_CTX_PARAMS, signature_get_ctx_params, signer_get_params),
    ENTRY(SIGNATURE_GETTABLE_CTX_PARAMS, signature_gettable_ctx_params, signer_gettable),
    ENTRY(SIGNATURE_SET_CTX_PARAMS, signature_set_ctx_params, signer_set_params),
    ENTRY(SIGNATURE_SETTABLE_CTX_PARAMS, signature_settable_ctx_params, signer_settable),
    {},
};
