"""The survey's checks of the interfaces that applications call, each as the first thing that a process does."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import languages, peers
from ctcheck import toolchain
from ctcheck.isa.machines import NAMES

_X25519, _ED25519 = 1034, 1087  # OpenSSL's numbers for them
_EVP = (
    "md = EVP_sha256(); HMAC(md, secret key[32], 32, secret m[n], public n, out mac[32], 0)",
    "c = EVP_CIPHER_CTX_new(); t = EVP_chacha20_poly1305(); "
    "EVP_EncryptInit_ex(c, t, 0, secret key[32], public iv[12]); "
    "EVP_EncryptUpdate(c, out o[n], out written[4], secret m[n], public n <= 65536)",
    f"own = EVP_PKEY_new_raw_private_key({_X25519}, 0, secret k[32], 32); "
    f"peer = EVP_PKEY_new_raw_public_key({_X25519}, 0, public u[32], 32); c = EVP_PKEY_CTX_new(own, 0); "
    "EVP_PKEY_derive_init(c); EVP_PKEY_derive_set_peer(c, peer); "
    "EVP_PKEY_derive(c, out shared[32], public size[8] = hex:2000000000000000) -> 1",
    f"key = EVP_PKEY_new_raw_private_key({_ED25519}, 0, secret k[32], 32); c = EVP_MD_CTX_new(); "
    "EVP_DigestSignInit(c, 0, 0, 0, key); "
    "EVP_DigestSign(c, out signature[64], public size[8] = hex:4000000000000000, public m[n], public n) -> 1",
)
_AWS_LC = (
    "md = {0}EVP_sha256(); {0}HMAC(md, secret key[32], 32, secret m[n], public n, out mac[32], out size[4])",
    "a = {0}EVP_aead_aes_256_gcm(); c = {0}EVP_AEAD_CTX_new(a, secret key[32], 32, 16); {0}EVP_AEAD_CTX_seal(c, "
    "out o[n + 16], out size[8], 65552, public iv[12], 12, secret m[n], public n <= 65536, public ad[13], 13) -> 1",
)
_GO = (
    "main.sign(slice(secret k[64] except [32:64]), slice(public m[n]))",
    "main.authenticate(slice(secret k[32]), slice(secret m[n]))",
)
_GO_ML_KEM = "main.decapsulate(slice(secret seed[64]), slice(public c[1088]))"


def subjects(packages: tuple[str, ...]) -> Iterator[tuple[str, str, tuple[object, ...]]]:
    """Each library's name, an architecture, and the words that follow `ctcheck verify`."""
    host, go = toolchain.host_arch(), languages.go_module("interfaces_go")
    for arch in NAMES:
        root = peers.debian(arch, *packages)
        library = root / f"usr/lib/{arch}-linux-gnu/libcrypto.so.3"
        yield from (("OpenSSL's EVP", arch, ("--from-start", "--sysroot", root, library, each)) for each in _EVP)
    yield from (
        ("AWS-LC", host, ("--from-start", peers.aws_lc(), each.format(peers.AWS_LC_PREFIX))) for each in _AWS_LC
    )
    yield from (("Go's interfaces", host, ("--from-start", go, each)) for each in _GO)
    yield "Go's interfaces", host, ("--config", Path(__file__).with_name("interfaces_ml_kem.toml"), go, _GO_ML_KEM)
