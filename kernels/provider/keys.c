/* Keys: import, export, comparison and checks. Through the export, OpenSSL's own encoders write them to files. */
#include "provider.h"

enum { PUBLIC = OSSL_KEYMGMT_SELECT_PUBLIC_KEY, PRIVATE = OSSL_KEYMGMT_SELECT_PRIVATE_KEY, PAIR = PUBLIC | PRIVATE };

#define KEY_PARTS                                              \
    OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PUB_KEY, NULL, 0), \
        OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PRIV_KEY, NULL, 0)
#define KEY_SIZES                                                                                    \
    OSSL_PARAM_int(OSSL_PKEY_PARAM_BITS, NULL), OSSL_PARAM_int(OSSL_PKEY_PARAM_SECURITY_BITS, NULL), \
        OSSL_PARAM_int(OSSL_PKEY_PARAM_MAX_SIZE, NULL), OSSL_PARAM_int(SECURITY_CATEGORY, NULL)

/* Since OpenSSL 3.6: NIST's category against quantum computers, or 0 for none. */
#define SECURITY_CATEGORY "security-category"

key *key_new(key_type type) {
    key *self = OPENSSL_secure_zalloc(sizeof *self);
    if (self) self->type = type;
    return self;
}

static void *x25519_new(void *) { return key_new(X25519); }

static void *ed25519_new(void *) { return key_new(ED25519); }

void key_free(void *self) { OPENSSL_secure_clear_free(self, sizeof(key)); }

void key_derive_public(key *self) {
    if (self->type == X25519) ct25519_x25519_base(self->public_key, self->private_key);
    if (self->type == ED25519) ct25519_ed25519_keypair(self->public_key, self->both, self->private_key);
    self->has_private = self->has_public = 1;
}

static void forget_private(key *self) {
    OPENSSL_cleanse(self->private_key, KEY_BYTES);
    self->has_private = 0;
}

static void *key_dup(const void *original, int selection) {
    const key *from = original;
    key *self = key_new(from->type);
    if (!self || !(selection & PAIR)) return self;
    key_copy(self, from);
    if (!(selection & PRIVATE)) forget_private(self);
    return self;
}

static int key_has(const void *data, int selection) {
    const key *self = data;
    return self && (self->has_public || !(selection & PUBLIC)) && (self->has_private || !(selection & PRIVATE));
}

static int key_match(const void *first, const void *second, int selection) {
    const key *a = first, *b = second;
    if (a->type != b->type) return 0;
    if (selection & PUBLIC && a->has_public && b->has_public) {
        return CRYPTO_memcmp(a->public_key, b->public_key, KEY_BYTES) == 0;
    }
    if (selection & PRIVATE && a->has_private && b->has_private) {
        return CRYPTO_memcmp(a->private_key, b->private_key, KEY_BYTES) == 0;
    }
    return !(selection & PAIR);
}

/* As in the default provider, any 32 bytes pass for a public key. */
static int key_validate(const void *data, int selection, int) {
    if (!key_has(data, selection)) return 0;
    if ((selection & PAIR) != PAIR) return 1;
    key derived;
    key_copy(&derived, data);
    key_derive_public(&derived);
    forget_private(&derived);
    return key_match(data, &derived, PUBLIC);
}

/* Leaves `part` as it was if the length is wrong. */
static int read_part(uint8_t part[KEY_BYTES], const OSSL_PARAM *param) {
    if (param->data_type != OSSL_PARAM_OCTET_STRING || !param->data || param->data_size != KEY_BYTES) {
        return FAILURE(INVALID_KEY_LENGTH);
    }
    __builtin_memcpy(part, param->data, KEY_BYTES);
    return 1;
}

static int key_import(void *data, int selection, const OSSL_PARAM params[]) {
    key *self = data;
    const OSSL_PARAM *public_key = OSSL_PARAM_locate_const(params, OSSL_PKEY_PARAM_PUB_KEY);
    const OSSL_PARAM *private_key = OSSL_PARAM_locate_const(params, OSSL_PKEY_PARAM_PRIV_KEY);
    if (!(selection & PRIVATE)) private_key = NULL;
    if (!self || !(selection & PAIR) || !(public_key || private_key)) return 0;
    if (private_key && !read_part(self->private_key, private_key)) return 0;
    if (public_key && !read_part(self->public_key, public_key)) return 0;
    if (!public_key) key_derive_public(self);
    if (!private_key) forget_private(self);
    self->has_public = 1;
    self->has_private = private_key != NULL;
    return 1;
}

int key_export(void *data, int selection, OSSL_CALLBACK *callback, void *argument) {
    key *self = data;
    if (!self || !(selection & PAIR) || !self->has_public) return 0;
    OSSL_PARAM params[3] = {OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PUB_KEY, self->public_key, KEY_BYTES)};
    if (selection & PRIVATE && self->has_private) {
        params[1] = OSSL_PARAM_construct_octet_string(OSSL_PKEY_PARAM_PRIV_KEY, self->private_key, KEY_BYTES);
    }
    return callback(params, argument);
}

static const OSSL_PARAM *key_parts(int selection) {
    static const OSSL_PARAM names[] = {KEY_PARTS, OSSL_PARAM_END};
    return selection & PAIR ? names : NULL;
}

static int give_int(OSSL_PARAM params[], const char *name, int value) {
    OSSL_PARAM *param = OSSL_PARAM_locate(params, name);
    return !param || OSSL_PARAM_set_int(param, value);
}

static int give_part(OSSL_PARAM params[], const char *name, const uint8_t part[KEY_BYTES], int is_there) {
    OSSL_PARAM *param = OSSL_PARAM_locate(params, name);
    return !param || !is_there || OSSL_PARAM_set_octet_string(param, part, KEY_BYTES);
}

static int get_common_params(const key *self, OSSL_PARAM params[], int bits, int output_bytes) {
    return give_int(params, OSSL_PKEY_PARAM_BITS, bits) && give_int(params, OSSL_PKEY_PARAM_SECURITY_BITS, 128) &&
           give_int(params, OSSL_PKEY_PARAM_MAX_SIZE, output_bytes) && give_int(params, SECURITY_CATEGORY, 0) &&
           give_part(params, OSSL_PKEY_PARAM_PUB_KEY, self->public_key, self->has_public) &&
           give_part(params, OSSL_PKEY_PARAM_PRIV_KEY, self->private_key, self->has_private);
}

static int x25519_get_params(void *data, OSSL_PARAM params[]) {
    const key *self = data;
    return get_common_params(self, params, 253, KEY_BYTES) &&
           give_part(params, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY, self->public_key, self->has_public);
}

/* An empty name says that the caller may not choose a digest. */
static int ed25519_get_params(void *self, OSSL_PARAM params[]) {
    OSSL_PARAM *digest = OSSL_PARAM_locate(params, OSSL_PKEY_PARAM_MANDATORY_DIGEST);
    return get_common_params(self, params, 256, SIGNATURE_BYTES) && (!digest || OSSL_PARAM_set_utf8_string(digest, ""));
}

static const OSSL_PARAM *x25519_gettable(void *) {
    static const OSSL_PARAM names[] = {
        KEY_SIZES, KEY_PARTS, OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY, NULL, 0), OSSL_PARAM_END};
    return names;
}

static const OSSL_PARAM *ed25519_gettable(void *) {
    static const OSSL_PARAM names[] = {
        KEY_SIZES, KEY_PARTS, OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_MANDATORY_DIGEST, NULL, 0), OSSL_PARAM_END};
    return names;
}

/* This is how TLS makes the peer's key. An Ed25519 key has nothing to set. */
static int key_set_params(void *data, const OSSL_PARAM params[]) {
    key *self = data;
    const OSSL_PARAM *encoded = OSSL_PARAM_locate_const(params, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY);
    if (!encoded || self->type != X25519) return 1;
    if (!read_part(self->public_key, encoded)) return 0;
    self->has_public = 1;
    forget_private(self);
    return 1;
}

static const OSSL_PARAM X25519_SETTABLE[] = {
    OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY, NULL, 0), OSSL_PARAM_END};

static const OSSL_PARAM *x25519_settable(void *) { return X25519_SETTABLE; }

static const OSSL_PARAM *ed25519_settable(void *) { return &X25519_SETTABLE[1]; }

#define KEY_FUNCTIONS(type)                                                                          \
    ENTRY(KEYMGMT_NEW, keymgmt_new, type##_new),                                                     \
    ENTRY(KEYMGMT_FREE, keymgmt_free, key_free),                                                     \
    ENTRY(KEYMGMT_DUP, keymgmt_dup, key_dup),                                                        \
    ENTRY(KEYMGMT_HAS, keymgmt_has, key_has),                                                        \
    ENTRY(KEYMGMT_MATCH, keymgmt_match, key_match),                                                  \
    ENTRY(KEYMGMT_VALIDATE, keymgmt_validate, key_validate),                                         \
    ENTRY(KEYMGMT_IMPORT, keymgmt_import, key_import),                                               \
    ENTRY(KEYMGMT_IMPORT_TYPES, keymgmt_import_types, key_parts),                                    \
    ENTRY(KEYMGMT_EXPORT, keymgmt_export, key_export),                                               \
    ENTRY(KEYMGMT_EXPORT_TYPES, keymgmt_export_types, key_parts),                                    \
    ENTRY(KEYMGMT_GET_PARAMS, keymgmt_get_params, type##_get_params),                                \
    ENTRY(KEYMGMT_GETTABLE_PARAMS, keymgmt_gettable_params, type##_gettable),                        \
    ENTRY(KEYMGMT_SET_PARAMS, keymgmt_set_params, key_set_params),                                   \
    ENTRY(KEYMGMT_SETTABLE_PARAMS, keymgmt_settable_params, type##_settable),                        \
    ENTRY(KEYMGMT_GEN_INIT, keymgmt_gen_init, type##_generation_new),                                \
    ENTRY(KEYMGMT_GEN_SET_PARAMS, keymgmt_gen_set_params, generation_set_params),                    \
    ENTRY(KEYMGMT_GEN_SETTABLE_PARAMS, keymgmt_gen_settable_params, type##_generation_settable),     \
    ENTRY(KEYMGMT_GEN, keymgmt_gen, generation_run),                                                 \
    ENTRY(KEYMGMT_GEN_CLEANUP, keymgmt_gen_cleanup, generation_free)

const OSSL_DISPATCH X25519_KEYS[] = {KEY_FUNCTIONS(x25519), {}};
const OSSL_DISPATCH ED25519_KEYS[] = {KEY_FUNCTIONS(ed25519), {}};
