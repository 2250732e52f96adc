/* New keys. With any parameter but X25519's own group, OpenSSL's provider makes the private key: "dhkem-ikm", for one,
 * asks for a key that is derived and not random. */
#include "provider.h"

#include <openssl/rand.h>

typedef struct {
    OSSL_LIB_CTX *library;
    key_type type;
    int wants_key; /* or else only domain parameters, which make an empty key */
    EVP_PKEY_CTX *theirs;
} generation;

void generation_free(void *context) {
    generation *self = context;
    if (self) EVP_PKEY_CTX_free(self->theirs);
    OPENSSL_free(self);
}

/* TLS names the group, in one of these two spellings. */
static int only_names_the_group(const generation *self, const OSSL_PARAM params[]) {
    const char *group = params->data;
    if (self->type != X25519 || __builtin_strcmp(params->key, OSSL_PKEY_PARAM_GROUP_NAME) != 0) return 0;
    if (!is_empty(params + 1) || params->data_type != OSSL_PARAM_UTF8_STRING || !group) return 0;
    return params->data_size == 6 && (!__builtin_memcmp(group, "X25519", 6) || !__builtin_memcmp(group, "x25519", 6));
}

int generation_set_params(void *context, const OSSL_PARAM params[]) {
    generation *self = context;
    if (is_empty(params) || only_names_the_group(self, params)) return 1;
    if (!self->theirs) {
        self->theirs = EVP_PKEY_CTX_new_from_name(self->library, name_of(self->type), OPENSSLS_OWN);
        if (!self->theirs || EVP_PKEY_keygen_init(self->theirs) <= 0) return 0;
    }
    return EVP_PKEY_CTX_set_params(self->theirs, params) > 0;
}

static void *generation_new(OSSL_LIB_CTX *library, key_type type, int selection, const OSSL_PARAM params[]) {
    generation *self = OPENSSL_malloc(sizeof *self);
    if (!self) return NULL;
    *self = (generation){library, type, selection & OSSL_KEYMGMT_SELECT_KEYPAIR, NULL};
    if (generation_set_params(self, params)) return self;
    generation_free(self);
    return NULL;
}

void *x25519_generation_new(void *library, int selection, const OSSL_PARAM params[]) {
    return generation_new(library, X25519, selection, params);
}

void *ed25519_generation_new(void *library, int selection, const OSSL_PARAM params[]) {
    return generation_new(library, ED25519, selection, params);
}

/* The list depends on OpenSSL's release. It is a constant of the default provider, and so outlives `theirs`. */
static const OSSL_PARAM *settable(OSSL_LIB_CTX *library, key_type type) {
    EVP_KEYMGMT *theirs = EVP_KEYMGMT_fetch(library, name_of(type), OPENSSLS_OWN);
    const OSSL_PARAM *names = theirs ? EVP_KEYMGMT_gen_settable_params(theirs) : NULL;
    EVP_KEYMGMT_free(theirs);
    return names;
}

const OSSL_PARAM *x25519_generation_settable(void *, void *library) { return settable(library, X25519); }

const OSSL_PARAM *ed25519_generation_settable(void *, void *library) { return settable(library, ED25519); }

static int choose_private_key(const generation *self, uint8_t bytes[KEY_BYTES]) {
    if (self->theirs) {
        EVP_PKEY *made = NULL;
        size_t length = KEY_BYTES;
        int done = EVP_PKEY_generate(self->theirs, &made) > 0 && EVP_PKEY_get_raw_private_key(made, bytes, &length);
        EVP_PKEY_free(made);
        return done;
    }
    if (RAND_priv_bytes_ex(self->library, bytes, KEY_BYTES, 0) <= 0) return 0;
    if (self->type == X25519) { /* stored clamped, as the default provider's are */
        bytes[0] &= 248;
        bytes[31] = (bytes[31] & 127) | 64;
    }
    return 1;
}

void *generation_run(void *context, OSSL_CALLBACK *, void *) {
    const generation *self = context;
    key *made = key_new(self->type);
    if (!made || !self->wants_key) return made;
    if (!choose_private_key(self, made->private_key)) {
        key_free(made);
        return NULL;
    }
    key_derive_public(made);
    return made;
}
