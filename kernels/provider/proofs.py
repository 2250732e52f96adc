"""The `ctcheck.toml` that proves the module through OpenSSL, which loads it and calls it by its dispatch tables."""

import json

from ctcheck import toolchain
from ctcheck.kernels.catalog import KERNELS
from ctcheck.kernels.provider.build import MODULE

PROOFS = "ct25519-provider.toml"

_OURS = '"provider=ct25519"'
_LOAD = 'OSSL_PROVIDER_add_builtin(NULL, "ct25519", &OSSL_provider_init); OSSL_PROVIDER_load(NULL, "ct25519")'


def libcrypto_of(arch: str) -> str:
    """Clang gives a bare name for a library that it does not find, which then means one beside the proofs' file."""
    clang = toolchain.llvm_tool("clang")
    return toolchain.run(clang, f"--target={arch}-linux-gnu", "-print-file-name=libcrypto.so.3").strip()


def proofs_file(libcrypto: str) -> bytes:
    binaries = json.dumps([MODULE, libcrypto], ensure_ascii=False)
    return f"""\
# Run `ctcheck verify --config {PROOFS}`. Each `binary` must name the libcrypto that your programs load.
version = 1
from_start = true
policy = "dit"

[[check]]
binary = {binaries}
functions = '''{_derivation()}'''

[[check.release]]
function = "ct25519_x25519"
at = "return"
reason = "OpenSSL tells its caller whether the result is zero."

[[check]]
binary = {binaries}
functions = '''{_signing()}'''
""".encode()


def _arguments(operation: str) -> list[str]:
    return KERNELS[operation].arguments.split(", ")


def _derivation() -> str:
    shared, scalar, point = _arguments("x25519")
    return f"""
    {_LOAD};
    own = EVP_PKEY_new_raw_private_key_ex(NULL, "X25519", {_OURS}, {scalar}, 32);
    peer = EVP_PKEY_new_raw_public_key_ex(NULL, "X25519", {_OURS}, {point}, 32);
    context = EVP_PKEY_CTX_new_from_pkey(NULL, own, {_OURS});
    EVP_PKEY_derive_init(context);
    EVP_PKEY_derive_set_peer(context, peer);
    EVP_PKEY_derive(context, {shared}, &{{32}}) -> 1"""


def _signing() -> str:
    (*_, seed), (signature, message, length, _) = _arguments("ed25519_keypair"), _arguments("ed25519_sign")
    return f"""
    {_LOAD};
    own = EVP_PKEY_new_raw_private_key_ex(NULL, "ED25519", {_OURS}, {seed}, 32);
    context = EVP_MD_CTX_new();
    EVP_DigestSignInit_ex(context, NULL, NULL, NULL, {_OURS}, own, NULL);
    EVP_DigestSign(context, {signature}, &{{64}}, {message}, {length}) -> 1"""
