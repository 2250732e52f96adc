/* An OpenSSL 3 provider over libct25519. The manual pages provider-keymgmt, provider-keyexch and provider-signature say
 * what OpenSSL expects of each function. Unless they say otherwise, 1 is success and 0 is failure. */
#pragma once

#include <openssl/core_dispatch.h>
#include <openssl/core_names.h>
#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/params.h>
#include <openssl/proverr.h>

#include "ct25519.h"

/* The query for what this provider leaves to OpenSSL's own. */
#define OPENSSLS_OWN "provider=default"

/* An entry of a dispatch table. The conditional makes the compiler check the function against OpenSSL's type for it. */
#define ENTRY(ID, type, function) {OSSL_FUNC_##ID, (void (*)(void))(1 ? function : (OSSL_FUNC_##type##_fn *)NULL)}

/* Puts an error on OpenSSL's queue, and is 0. The reasons are those that the default provider gives. */
#define FAILURE(reason) (ERR_raise(ERR_LIB_PROV, PROV_R_##reason), 0)

enum { KEY_BYTES = 32, SIGNATURE_BYTES = 64 };

typedef enum { X25519, ED25519 } key_type;

/* A key holds no pointers, and an operation works on a copy of it. So threads share nothing that changes, and a
 * contract can describe a key. */
typedef struct {
    union {
        struct {
            uint8_t private_key[KEY_BYTES], public_key[KEY_BYTES];
        };
        uint8_t both[2 * KEY_BYTES]; /* as ct25519_ed25519_sign takes them */
    };
    key_type type;
    int has_private, has_public;
} key;

/* The provider's own context, which OpenSSL hands to many functions, is a child of the application's OSSL_LIB_CTX. */
extern const OSSL_DISPATCH X25519_KEYS[], ED25519_KEYS[], X25519_EXCHANGE[], ED25519_SIGNATURE[];

/* keys.c */
key *key_new(key_type type);
OSSL_FUNC_keymgmt_free_fn key_free;
OSSL_FUNC_keymgmt_export_fn key_export;
/* Completes a key whose private bytes are set. */
void key_derive_public(key *self);

/* generate.c */
OSSL_FUNC_keymgmt_gen_init_fn x25519_generation_new, ed25519_generation_new;
OSSL_FUNC_keymgmt_gen_set_params_fn generation_set_params;
OSSL_FUNC_keymgmt_gen_settable_params_fn x25519_generation_settable, ed25519_generation_settable;
OSSL_FUNC_keymgmt_gen_fn generation_run;
OSSL_FUNC_keymgmt_gen_cleanup_fn generation_free;

/* For the whole structure, the compiler would use `rep movs`, whose timing Intel does not promise. */
static inline void key_copy(key *self, const key *original) {
    __builtin_memcpy(self->private_key, original->private_key, KEY_BYTES);
    __builtin_memcpy(self->public_key, original->public_key, KEY_BYTES);
    self->type = original->type;
    self->has_private = original->has_private;
    self->has_public = original->has_public;
}

static inline const char *name_of(key_type type) { return type == X25519 ? "X25519" : "ED25519"; }

static inline int is_empty(const OSSL_PARAM params[]) { return !params || !params->key; }
