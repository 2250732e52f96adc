"""The built file, and the proofs of its entry points."""

import json
import os
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from ctcheck.kernels.catalog import ARCHITECTURES, variants_of
from ctcheck.kernels.provider.proofs import PROOFS
from tests.kernels.test_library import dynamic_symbols

# A key's whole life, in the order in which OpenSSL calls the provider. 3 selects both halves of the key.
DERIVATION = """g = x25519_generation_new(0, 3, 0); own = generation_run(g, 0, 0); c = exchange_new(0);
    exchange_init(c, own, 0); exchange_set_peer(c, public peer[76]);
    exchange_derive(c, out shared[32], out length[8], public room); exchange_free(c); key_free(own)"""
SIGNING = """g = ed25519_generation_new(0, 3, 0); own = generation_run(g, 0, 0); c = signer_new(0, 0);
    signer_digest_sign_init(c, 0, own, 0);
    signer_sign(c, out signature[64], out length[8], public room, secret message[n], public n);
    signer_free(c); key_free(own)"""
RELEASE = """version = 1
[[release]]
function = "ct25519_x25519"
at = "return"
reason = "The caller is told whether the result is zero."
"""


@pytest.fixture(scope="module", params=ARCHITECTURES)
def built(request, ctcheck, compile_source):
    """The architecture, its module, and the stand-in for libcrypto."""
    flags = ("-O2", "-shared", "-fPIC", "-Wl,-soname,libcrypto.so.3")
    source = Path(__file__).with_name("libcrypto.c").read_text()
    stand_in = compile_source(source, request.param, flags=flags, name="libcrypto.so.3")
    done = ctcheck("kernels", "build", "--out", stand_in.parent, "--arch", request.param, "--openssl-provider")
    assert done.returncode == 0, done.stderr
    return request.param, stand_in.parent / "ossl-modules/ct25519.so", stand_in


def test_the_module_exports_one_function_and_needs_libcrypto(built):
    with built[1].open("rb") as file:
        needed = [tag.needed for tag in ELFFile(file).get_section_by_name(".dynamic").iter_tags("DT_NEEDED")]
    assert (dynamic_symbols(built[1])[0], needed) == ({"OSSL_provider_init"}, ["libcrypto.so.3"])


def verified(ctcheck, built, *words):
    done = ctcheck("verify", *built[1:], *words, "--policy=dit", "--format=json")
    [result] = json.loads(done.stdout)["results"]
    return result


def test_derivation_is_proved_with_only_the_check_for_zero_released(ctcheck, built, tmp_path):
    (tmp_path / "release.toml").write_text(RELEASE)
    result = verified(ctcheck, built, DERIVATION, "--config", tmp_path / "release.toml")
    assert (result["verdict"], len(result["releases"])) == ("proved", 1)
    assert all(variant.symbol("x25519") in str(result["implementations"]) for variant in variants_of(built[0]))


def test_without_the_release_that_check_is_the_only_finding(ctcheck, built):
    contract = "exchange_derive(secret context[112] except [64:112], out shared[32], out length[8], 32)"
    result = verified(ctcheck, built, contract, "--no-witnesses")
    [(function, _)] = {(each["location"]["function"], each["location"]["address"]) for each in result["findings"]}
    assert function == "exchange_derive"


def test_signing_is_proved(ctcheck, built):
    result = verified(ctcheck, built, SIGNING)
    assert (result["verdict"], result["releases"]) == ("proved", [])
    assert all(variant.symbol("ed25519_sign") in str(result["implementations"]) for variant in variants_of(built[0]))


def test_the_shipped_file_proves_derivation_through_the_real_libcrypto(ctcheck, module):
    """Signing, the other architecture and a planted leak take as long each, and are left to the benchmark."""
    done = ctcheck("verify", "--config", module.parents[1] / PROOFS, "-k", "EVP_PKEY_derive", "--format=json")
    [result] = json.loads(done.stdout)["results"]
    assert (result["verdict"], len(result["releases"])) == ("proved", 1)
    assert all(
        variant.symbol("x25519") in str(result["implementations"]) for variant in variants_of(result["architecture"])
    )


def test_unusable_headers_are_named_and_nothing_is_written(ctcheck, tmp_path):
    (tmp_path / "openssl").mkdir()
    (tmp_path / "openssl/core_dispatch.h").write_text("#error too old\n")
    environment = os.environ | {"CPATH": str(tmp_path)}
    done = ctcheck("kernels", "build", "--out", tmp_path / "out", "--openssl-provider", env=environment)
    assert (done.returncode, "apt-get install libssl-dev" in done.stderr, "too old" in done.stderr) == (2, True, True)
    assert not (tmp_path / "out").exists()
