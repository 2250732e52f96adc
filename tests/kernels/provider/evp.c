/* Answers one request on each line through OpenSSL's EVP interface, so that two configurations can be compared.
 *
 * A request is a name and its arguments: hexadecimal, text, or - for none. With a number of threads as its argument,
 * the program also answers all requests in each, and fails on any other answer. It fails too if memory leaks. */
#define _GNU_SOURCE
#include <malloc.h>
#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/provider.h>
#include <openssl/x509.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Since OpenSSL 3.4. */
int EVP_PKEY_sign_message_init(EVP_PKEY_CTX *, EVP_SIGNATURE *, const OSSL_PARAM[]) __attribute__((weak));
int EVP_PKEY_verify_message_init(EVP_PKEY_CTX *, EVP_SIGNATURE *, const OSSL_PARAM[]) __attribute__((weak));

typedef struct {
    const char *text;
    unsigned char bytes[1024];
    size_t length;
    int is_given;
} argument;

static _Atomic long blocks;
static _Thread_local const argument *watched;
static _Thread_local int unwiped;
static _Thread_local FILE *answer;

static void *counted_malloc(size_t size, const char *, int) { return blocks++, calloc(1, size); }

static void counted_free(void *block, const char *, int) {
    if (!block) return;
    if (watched && memmem(block, malloc_usable_size(block), watched->bytes + 8, 8)) unwiped++;
    blocks--, free(block);
}

static void *counted_realloc(void *block, size_t size, const char *, int) {
    if (!size) return counted_free(block, NULL, 0), NULL;
    return blocks += !block, realloc(block, size);
}

static int say(int result) { return fprintf(answer, result > 0 ? " yes" : " no"), result > 0; }

static void say_bytes(int result, const unsigned char *bytes, const size_t *length) {
    fprintf(answer, result > 0 ? " " : " no");
    for (size_t i = 0; result > 0 && i < *length; i++) fprintf(answer, "%02x", bytes[i]);
}

/* The call leaves its result in `out` and `length`. */
#define SAY_BYTES(call)                  \
    do {                                 \
        unsigned char out[2048];         \
        size_t length = sizeof out;      \
        say_bytes((call), out, &length); \
    } while (0)

static OSSL_PARAM *add_bytes(OSSL_PARAM *next, const char *name, const argument *value) {
    if (value->is_given) *next++ = OSSL_PARAM_construct_octet_string(name, (void *)value->bytes, value->length);
    return next;
}

static OSSL_PARAM *add_text(OSSL_PARAM *next, const char *name, const argument *value) {
    if (value->is_given) *next++ = OSSL_PARAM_construct_utf8_string(name, (char *)value->text, 0);
    return next;
}

static const argument NONE;

static EVP_PKEY *imported(const char *type, const argument *private_key, const argument *public_key) {
    OSSL_PARAM params[3] = {};
    add_bytes(add_bytes(params, "priv", private_key), "pub", public_key);
    EVP_PKEY *key = NULL;
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(NULL, type, NULL);
    if (EVP_PKEY_fromdata_init(context) > 0) EVP_PKEY_fromdata(context, &key, EVP_PKEY_KEYPAIR, params);
    EVP_PKEY_CTX_free(context);
    return key;
}

/* Through DER, and so into the default provider. */
static EVP_PKEY *decoded(const EVP_PKEY *key) {
    unsigned char der[256], *end = der;
    int length = i2d_PrivateKey(key, &end);
    return length > 0 ? d2i_AutoPrivateKey(NULL, &(const unsigned char *){der}, length) : NULL;
}

/* The context that does the work is a copy, and outlives its original. */
static void say_shared_secret(EVP_PKEY *own, EVP_PKEY *peer) {
    EVP_PKEY_CTX *original = EVP_PKEY_CTX_new_from_pkey(NULL, own, NULL);
    int ready = EVP_PKEY_derive_init(original) > 0 && EVP_PKEY_derive_set_peer(original, peer) > 0;
    EVP_PKEY_CTX *context = ready ? EVP_PKEY_CTX_dup(original) : NULL;
    EVP_PKEY_CTX_free(original);
    SAY_BYTES(ready && EVP_PKEY_derive(context, NULL, &length) > 0 && EVP_PKEY_derive(context, out, &length) > 0);
    SAY_BYTES(ready && (length = 31, EVP_PKEY_derive(context, out, &length) > 0));
    EVP_PKEY_CTX_free(context);
}

static void say_signature(EVP_PKEY *key, const argument *message) {
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    int ready = EVP_DigestSignInit(context, NULL, NULL, NULL, key) > 0;
    SAY_BYTES(ready && EVP_DigestSign(context, NULL, &length, message->bytes, message->length) > 0 &&
              EVP_DigestSign(context, out, &length, message->bytes, message->length) > 0);
    EVP_MD_CTX_free(context);
}

/* own private key, peer's type, peer's public key */
static void derive(const argument a[]) {
    EVP_PKEY *own = imported("X25519", &a[0], &NONE), *peer = imported(a[1].text, &NONE, &a[2]);
    say_shared_secret(own, peer);
    say(ERR_peek_error() != 0);
    say_shared_secret(peer, own);
    EVP_PKEY_free(own), EVP_PKEY_free(peer);
}

/* private key, public key, message */
static void sign(const argument a[]) {
    EVP_PKEY *key = imported("ED25519", &a[0], &a[1]);
    say_signature(key, &a[2]);
    EVP_PKEY_free(key);
}

/* public key, message, signature */
static void verify(const argument a[]) {
    EVP_PKEY *key = imported("ED25519", &NONE, &a[0]);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    say(EVP_DigestVerifyInit(context, NULL, NULL, NULL, key) > 0 &&
        EVP_DigestVerify(context, a[2].bytes, a[2].length, a[1].bytes, a[1].length) > 0);
    EVP_MD_CTX_free(context), EVP_PKEY_free(key);
}

/* `how` says when the parameters are given, and to which interface. */
static int begin(EVP_MD_CTX *context, int signs, const char *how, EVP_PKEY *key, const OSSL_PARAM params[]) {
    __auto_type init = signs ? EVP_DigestSignInit_ex : EVP_DigestVerifyInit_ex;
    EVP_PKEY_CTX *inner;
    int later = !strcmp(how, "later");
    const char *digest = strcmp(how, "digest") ? NULL : "SHA512";
    if (init(context, &inner, digest, NULL, NULL, key, later ? NULL : params) <= 0) return 0;
    if (later && params->key) say(EVP_PKEY_CTX_set_params(inner, params));
    if (!strcmp(how, "again")) return init(context, NULL, NULL, NULL, NULL, NULL, NULL) > 0;
    return 1;
}

/* how, private key, instance, context string, message */
static void sign_kind(const argument a[]) {
    OSSL_PARAM params[3] = {};
    add_bytes(add_text(params, "instance", &a[2]), "context-string", &a[3]);
    unsigned char signature[64];
    size_t size = sizeof signature;
    EVP_PKEY *key = imported("ED25519", &a[1], &NONE);
    EVP_MD_CTX *signer = EVP_MD_CTX_new(), *copy = EVP_MD_CTX_new(), *verifier = EVP_MD_CTX_new();
    int done = begin(signer, 1, a[0].text, key, params) && EVP_MD_CTX_copy_ex(copy, signer) &&
               EVP_DigestSign(copy, signature, &size, a[4].bytes, a[4].length) > 0;
    say_bytes(done, signature, &size);
    for (size_t cut = 0; done && cut < 2 && begin(verifier, 0, a[0].text, key, params); cut++) {
        say(EVP_DigestVerify(verifier, signature, size, a[4].bytes, a[4].length - cut));
        EVP_MD_CTX_reset(verifier);
    }
    EVP_MD_CTX_free(signer), EVP_MD_CTX_free(copy), EVP_MD_CTX_free(verifier), EVP_PKEY_free(key);
}

/* With an algorithm, the input is the message. OpenSSL before 3.4 has only the other way. */
static int begin_by_pkey(EVP_PKEY_CTX *context, int signs, const argument *name, const OSSL_PARAM params[]) {
    __auto_type init = signs ? EVP_PKEY_sign_message_init : EVP_PKEY_verify_message_init;
    if (!name->is_given || !init) return (signs ? EVP_PKEY_sign_init_ex : EVP_PKEY_verify_init_ex)(context, params) > 0;
    EVP_SIGNATURE *algorithm = EVP_SIGNATURE_fetch(NULL, name->text, NULL);
    int begun = init(context, algorithm, params) > 0;
    EVP_SIGNATURE_free(algorithm);
    return begun;
}

/* algorithm to fetch or none, private key, instance, input */
static void sign_by_pkey(const argument a[]) {
    OSSL_PARAM params[2] = {};
    add_text(params, "instance", &a[2]);
    unsigned char signature[64];
    size_t size = sizeof signature;
    EVP_PKEY *key = imported("ED25519", &a[1], &NONE);
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL);
    int done = begin_by_pkey(context, 1, &a[0], params) &&
               EVP_PKEY_sign(context, signature, &size, a[3].bytes, a[3].length) > 0;
    say_bytes(done, signature, &size);
    say(done && begin_by_pkey(context, 0, &a[0], params) &&
        EVP_PKEY_verify(context, signature, size, a[3].bytes, a[3].length) > 0);
    EVP_PKEY_CTX_free(context), EVP_PKEY_free(key);
}

static void say_all_of(EVP_PKEY *key) {
    char digest[32] = "";
    fprintf(answer, " %d %d %d %d", EVP_PKEY_get_id(key), EVP_PKEY_get_bits(key), EVP_PKEY_get_security_bits(key),
            EVP_PKEY_get_size(key));
    fprintf(answer, " %d%s", EVP_PKEY_get_default_digest_name(key, digest, sizeof digest), digest);
    SAY_BYTES(EVP_PKEY_get_raw_private_key(key, out, &length));
    SAY_BYTES(EVP_PKEY_get_raw_public_key(key, out, &length));
    SAY_BYTES(EVP_PKEY_get_octet_string_param(key, OSSL_PKEY_PARAM_ENCODED_PUBLIC_KEY, out, length, &length));
    SAY_BYTES((length = i2d_PUBKEY(key, &(unsigned char *){out}), (int)length));
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL);
    say(EVP_PKEY_public_check(context)), say(EVP_PKEY_private_check(context)), say(EVP_PKEY_pairwise_check(context));
    EVP_PKEY_CTX_free(context);
}

/* type, private key, public key, another public key */
static void key(const argument a[]) {
    EVP_PKEY *key = imported(a[0].text, &a[1], &a[2]);
    if (!say(key != NULL)) return;
    EVP_PKEY *copy = EVP_PKEY_dup(key), *read = decoded(key), *other = imported(a[0].text, &NONE, &a[3]);
    say_all_of(copy);
    say(EVP_PKEY_eq(key, copy)), say(read && EVP_PKEY_eq(key, read) > 0), say(other && EVP_PKEY_eq(key, other) > 0);
    if (say(EVP_PKEY_set1_encoded_public_key(copy, a[3].bytes, a[3].length))) say_all_of(copy);
    EVP_PKEY_free(key), EVP_PKEY_free(copy), EVP_PKEY_free(read), EVP_PKEY_free(other);
}

static EVP_PKEY *generated(const char *type, const OSSL_PARAM params[]) {
    EVP_PKEY *key = NULL;
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(NULL, type, NULL);
    if (EVP_PKEY_keygen_init(context) > 0 && EVP_PKEY_CTX_set_params(context, params) > 0) {
        EVP_PKEY_generate(context, &key);
    }
    EVP_PKEY_CTX_free(context);
    return key;
}

/* type, group, key material to derive from. The answer leaves out what is random. */
static void generate(const argument a[]) {
    OSSL_PARAM params[3] = {};
    add_bytes(add_text(params, "group", &a[1]), "dhkem-ikm", &a[2]);
    EVP_PKEY *key = generated(a[0].text, params), *second = generated(a[0].text, params);
    if (!say(key && second)) return;
    EVP_PKEY *read = decoded(key);
    unsigned char bytes[32];
    say(EVP_PKEY_eq(key, read));
    if (say(EVP_PKEY_eq(key, second))) {
        say_all_of(key);
    } else if (EVP_PKEY_is_a(key, "X25519") && EVP_PKEY_get_raw_private_key(key, bytes, &(size_t){32})) {
        say(bytes[0] % 8 == 0 && bytes[31] >> 6 == 1);
    }
    EVP_PKEY_free(key), EVP_PKEY_free(second), EVP_PKEY_free(read);
}

/* private key. DHKEM is the default provider's, which gets the key by export. */
static void encapsulate(const argument a[]) {
    OSSL_PARAM params[] = {OSSL_PARAM_utf8_string("operation", "DHKEM", 5), {}, {}};
    add_bytes(&params[1], "ikme", &a[0]);
    EVP_PKEY *key = imported("X25519", &a[0], &NONE);
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_pkey(NULL, key, NULL);
    SAY_BYTES(EVP_PKEY_encapsulate_init(context, params) > 0 &&
              EVP_PKEY_encapsulate(context, (unsigned char[32]){}, &(size_t){32}, out, &length) > 0);
    EVP_PKEY_CTX_free(context), EVP_PKEY_free(key);
}

/* Keys that all threads use at once: of each type, one as imported and one as decoded. */
static EVP_PKEY *common[2][2];

/* message */
static void use_common_keys(const argument a[]) {
    for (int i = 0; i < 2; i++) say_shared_secret(common[0][i], common[0][!i]), say_signature(common[1][i], &a[0]);
}

/* type */
static void provider(const argument a[]) {
    EVP_PKEY *key = generated(a[0].text, (OSSL_PARAM[1]){});
    fprintf(answer, " %s", OSSL_PROVIDER_get0_name(EVP_PKEY_get0_provider(key)));
    EVP_PKEY_free(key);
}

/* private key, and whether to be careless with it. How many freed blocks held a part of it. */
static void count_unwiped(const argument a[]) {
    watched = &a[0], unwiped = 0;
    EVP_PKEY *exchange = imported("X25519", &a[0], &NONE), *signer = imported("ED25519", &a[0], &NONE);
    EVP_PKEY *copy = EVP_PKEY_dup(exchange);
    say_shared_secret(copy, exchange), say_signature(signer, &a[1]);
    EVP_PKEY_free(exchange), EVP_PKEY_free(signer), EVP_PKEY_free(copy);
    if (a[1].is_given) OPENSSL_free(OPENSSL_memdup(a[0].bytes, a[0].length));
    fprintf(answer, " %d", unwiped);
    watched = NULL;
}

static void leak(const argument[]) { (void)OPENSSL_malloc(1); }

#define REQUEST(name) {#name, name}
static const struct {
    const char *name;
    void (*run)(const argument[]);
} REQUESTS[] = {REQUEST(derive),   REQUEST(sign),        REQUEST(verify),          REQUEST(sign_kind),
                REQUEST(key),      REQUEST(generate),    REQUEST(sign_by_pkey),    REQUEST(encapsulate),
                REQUEST(provider), REQUEST(leak),        REQUEST(use_common_keys), REQUEST(count_unwiped)};

static void answer_line(char *line) {
    argument arguments[6] = {};
    const char *name = strsep(&line, " ");
    for (argument *a = arguments; line; a++) {
        a->text = strsep(&line, " ");
        a->is_given = strcmp(a->text, "-");
        a->length = strlen(a->text) / 2;
        for (size_t i = 0; i < a->length; i++) sscanf(a->text + 2 * i, "%2hhx", &a->bytes[i]);
    }
    size_t i = 0;
    while (strcmp(REQUESTS[i].name, name)) i++;
    REQUESTS[i].run(arguments);
    ERR_clear_error();
    fputc('\n', answer);
}

static void *answer_all(void *requests) {
    char *text, *lines = strdup(requests), *rest = lines;
    size_t size;
    answer = open_memstream(&text, &size);
    while (*rest) answer_line(strsep(&rest, "\n"));
    fclose(answer), free(lines);
    return text;
}

int main(int, char **words) {
    char *requests = NULL;
    pthread_t threads[64];
    int count = atoi(words[1]), differing = 0;
    if (!CRYPTO_set_mem_functions(counted_malloc, counted_realloc, counted_free)) return 2;
    if (getdelim(&requests, &(size_t){0}, 0, stdin) < 0) return 2;
    for (int i = 0; i < 2; i++) {
        common[i][0] = imported(i ? "ED25519" : "X25519", &(argument){.bytes = {1, 2, 3}, 32, 1}, &NONE);
        common[i][1] = decoded(common[i][0]);
    }
    /* The threads go first, so that they race for whatever is set up on first use. */
    char *answers[64];
    for (int i = 0; i < count; i++) pthread_create(&threads[i], NULL, answer_all, requests);
    for (int i = 0; i < count; i++) pthread_join(threads[i], (void **)&answers[i]);
    char *alone = answer_all(requests);
    for (int i = 0; i < count; i++) differing += strcmp(answers[i], alone) != 0, free(answers[i]);
    fputs(alone, stdout);
    free(alone), free(requests);
    for (int i = 0; i < 4; i++) EVP_PKEY_free(common[i / 2][i % 2]);
    OPENSSL_cleanup();
    if (differing || blocks) fprintf(stderr, "%d threads differ, and %ld blocks leak\n", differing, (long)blocks);
    return differing || blocks;
}
