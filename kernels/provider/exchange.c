/* X25519 derivation. */
#include "provider.h"

typedef struct {
    key own;
    uint8_t peer[KEY_BYTES];
    int has_peer;
} exchange;

static void *exchange_new(void *) { return OPENSSL_secure_zalloc(sizeof(exchange)); }

static void exchange_free(void *self) { OPENSSL_secure_clear_free(self, sizeof(exchange)); }

static void *exchange_dup(void *context) {
    const exchange *original = context;
    exchange *self = exchange_new(NULL);
    if (!self) return NULL;
    key_copy(&self->own, &original->own);
    __builtin_memcpy(self->peer, original->peer, KEY_BYTES);
    self->has_peer = original->has_peer;
    return self;
}

/* The default provider has no parameters for this either. */
static int exchange_init(void *context, void *data, const OSSL_PARAM[]) {
    exchange *self = context;
    const key *own = data;
    if (!own || own->type != X25519) return FAILURE(INVALID_KEY);
    key_copy(&self->own, own);
    return 1;
}

static int exchange_set_peer(void *context, void *data) {
    exchange *self = context;
    const key *peer = data;
    if (!peer || peer->type != X25519) return FAILURE(INVALID_KEY);
    __builtin_memcpy(self->peer, peer->public_key, KEY_BYTES);
    self->has_peer = peer->has_public;
    return 1;
}

static int exchange_derive(void *context, unsigned char *shared, size_t *length, size_t room) {
    const exchange *self = context;
    if (!self->own.has_private || !self->has_peer) return FAILURE(MISSING_KEY);
    if (shared && room < KEY_BYTES) return FAILURE(OUTPUT_BUFFER_TOO_SMALL);
    if (shared && !ct25519_x25519(shared, self->own.private_key, self->peer)) return FAILURE(FAILED_DURING_DERIVATION);
    *length = KEY_BYTES;
    return 1;
}

const OSSL_DISPATCH X25519_EXCHANGE[] = {
    ENTRY(KEYEXCH_NEWCTX, keyexch_newctx, exchange_new),
    ENTRY(KEYEXCH_FREECTX, keyexch_freectx, exchange_free),
    ENTRY(KEYEXCH_DUPCTX, keyexch_dupctx, exchange_dup),
    ENTRY(KEYEXCH_INIT, keyexch_init, exchange_init),
    ENTRY(KEYEXCH_SET_PEER, keyexch_set_peer, exchange_set_peer),
    ENTRY(KEYEXCH_DERIVE, keyexch_derive, exchange_derive),
    {},
};
