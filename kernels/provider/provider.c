/* What the provider tells OpenSSL about itself. */
#include "provider.h"

#include <openssl/prov_ssl.h>

#define OURS "provider=ct25519"
#define X25519_NAMES "X25519:1.3.101.110"
#define ED25519_NAMES "ED25519:1.3.101.112"

static const OSSL_ALGORITHM *query_operation(void *, int operation, int *no_cache) {
    static const OSSL_ALGORITHM keys[] = {
        {X25519_NAMES, OURS, X25519_KEYS, "ct25519's X25519 keys"},
        {ED25519_NAMES, OURS, ED25519_KEYS, "ct25519's Ed25519 keys"},
        {},
    };
    static const OSSL_ALGORITHM exchanges[] = {{X25519_NAMES, OURS, X25519_EXCHANGE, "ct25519's X25519"}, {}};
    static const OSSL_ALGORITHM signatures[] = {{ED25519_NAMES, OURS, ED25519_SIGNATURE, "ct25519's Ed25519"}, {}};
    *no_cache = 0;
    switch (operation) {
    case OSSL_OP_KEYMGMT: return keys;
    case OSSL_OP_KEYEXCH: return exchanges;
    case OSSL_OP_SIGNATURE: return signatures;
    default: return NULL;
    }
}

/* libssl 3.0 drops a group unless the provider that makes its keys also lists it. 29 is its number in RFC 8446. */
static int get_capabilities(void *, const char *capability, OSSL_CALLBACK *callback, void *argument) {
    unsigned id = 29, security_bits = 128;
    int oldest_tls = TLS1_VERSION, oldest_dtls = DTLS1_VERSION, no_limit = 0;
    const OSSL_PARAM group[] = {
        OSSL_PARAM_utf8_string(OSSL_CAPABILITY_TLS_GROUP_NAME, "x25519", sizeof "x25519"),
        OSSL_PARAM_utf8_string(OSSL_CAPABILITY_TLS_GROUP_NAME_INTERNAL, "X25519", sizeof "X25519"),
        OSSL_PARAM_utf8_string(OSSL_CAPABILITY_TLS_GROUP_ALG, "X25519", sizeof "X25519"),
        OSSL_PARAM_uint(OSSL_CAPABILITY_TLS_GROUP_ID, &id),
        OSSL_PARAM_uint(OSSL_CAPABILITY_TLS_GROUP_SECURITY_BITS, &security_bits),
        OSSL_PARAM_int(OSSL_CAPABILITY_TLS_GROUP_MIN_TLS, &oldest_tls),
        OSSL_PARAM_int(OSSL_CAPABILITY_TLS_GROUP_MAX_TLS, &no_limit),
        OSSL_PARAM_int(OSSL_CAPABILITY_TLS_GROUP_MIN_DTLS, &oldest_dtls),
        OSSL_PARAM_int(OSSL_CAPABILITY_TLS_GROUP_MAX_DTLS, &no_limit),
        OSSL_PARAM_END,
    };
    return __builtin_strcmp(capability, "TLS-GROUP") == 0 ? callback(group, argument) : 1;
}

static const OSSL_PARAM *gettable_params(void *) {
    static const OSSL_PARAM names[] = {
        OSSL_PARAM_utf8_ptr(OSSL_PROV_PARAM_NAME, NULL, 0),
        OSSL_PARAM_utf8_ptr(OSSL_PROV_PARAM_VERSION, NULL, 0),
        OSSL_PARAM_int(OSSL_PROV_PARAM_STATUS, NULL),
        OSSL_PARAM_END,
    };
    return names;
}

static int get_params(void *, OSSL_PARAM params[]) {
    OSSL_PARAM *name = OSSL_PARAM_locate(params, OSSL_PROV_PARAM_NAME);
    OSSL_PARAM *version = OSSL_PARAM_locate(params, OSSL_PROV_PARAM_VERSION);
    OSSL_PARAM *status = OSSL_PARAM_locate(params, OSSL_PROV_PARAM_STATUS);
    return (!name || OSSL_PARAM_set_utf8_ptr(name, "ct25519")) &&
           (!version || OSSL_PARAM_set_utf8_ptr(version, CTCHECK_VERSION)) &&
           (!status || OSSL_PARAM_set_int(status, 1));
}

static void teardown(void *library) { OSSL_LIB_CTX_free(library); }

int OSSL_provider_init(const OSSL_CORE_HANDLE *core, const OSSL_DISPATCH *in, const OSSL_DISPATCH **out,
                       void **library) {
    static const OSSL_DISPATCH functions[] = {
        ENTRY(PROVIDER_QUERY_OPERATION, provider_query_operation, query_operation),
        ENTRY(PROVIDER_GET_CAPABILITIES, provider_get_capabilities, get_capabilities),
        ENTRY(PROVIDER_GETTABLE_PARAMS, provider_gettable_params, gettable_params),
        ENTRY(PROVIDER_GET_PARAMS, provider_get_params, get_params),
        ENTRY(PROVIDER_TEARDOWN, provider_teardown, teardown),
        {},
    };
    *out = functions;
    *library = OSSL_LIB_CTX_new_child(core, in);
    return *library != NULL;
}
