"""The same requests to OpenSSL, with the provider and without."""

import hashlib
import itertools
import random
import subprocess
from pathlib import Path

import pytest

from ctcheck import toolchain
from ctcheck.kernels.curve import ORDER, P
from tests.kernels.reference import (
    BASE,
    LOW_ORDER,
    edge_numbers,
    encode,
    little,
    sodium_keypair,
    sodium_sign,
    sodium_x25519,
)
from tests.kernels.test_ed25519 import SPOILERS, cases_with_low_order_parts, signed
from tests.kernels.test_x25519 import LOW_ORDER_U

SEED = bytes(range(32))
PUBLIC_KEY, PRIVATE_KEY = sodium_keypair(SEED)
TYPES = ("X25519", "ED25519")


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    path, source = tmp_path_factory.mktemp("evp") / "evp", Path(__file__).with_name("evp.c")
    toolchain.run(toolchain.llvm_tool("clang"), "-std=gnu23", "-O1", "-g", "-fPIE", source, "-lcrypto", "-o", path)
    return path


@pytest.fixture
def ask(program, openssl):
    def run(configuration, requests, threads=0):
        words = ([each.hex() if isinstance(each, bytes) else each or "-" for each in request] for request in requests)
        text, environment = "".join(f"{' '.join(line)}\n" for line in words), openssl.environment(configuration)
        done = subprocess.run([program, str(threads)], input=text, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return [line.split() for line in done.stdout.splitlines()]

    return run


@pytest.fixture
def agreed(ask, ours):
    def answers(requests, threads=0):
        with_ours, without = ask(ours, requests, threads), ask(None, requests)
        assert [each for each in zip(requests, with_ours, without, strict=True) if each[1] != each[2]] == []
        return with_ours

    return answers


def derivations(count):
    rng = random.Random(1)
    points = [*LOW_ORDER_U, *map(little, edge_numbers(count)), *(rng.randbytes(32) for _ in range(count))]
    scalars = itertools.cycle([bytes(32), b"\xff" * 32, *(rng.randbytes(32) for _ in range(count))])
    return [("derive", scalar, "X25519", point) for scalar, point in zip(scalars, points, strict=False)]


def signings(count):
    rng = random.Random(2)
    return [("sign", rng.randbytes(32), None, rng.randbytes(length)) for length in range(count)]


def verifications(count):
    rng = random.Random(3)
    good = [signed(rng) for _ in range(count)]
    cases = [*good, *(spoil(*case) for spoil, case in zip(itertools.cycle(SPOILERS), good))]
    return [("verify", key, message, signature) for message, signature, key in cases]


def keys():
    private_keys, public_keys = (None, SEED, SEED[1:], SEED + b"!"), (None, PUBLIC_KEY, little(P), b"", bytes(33))
    parts = itertools.product(TYPES, private_keys, public_keys, (PUBLIC_KEY, little(9), bytes(31)))
    return [("key", *each) for each in parts]


def generations():
    parts = itertools.product(TYPES, (None, "x25519", "X25519", "x448", "x25519x"), (None, SEED, SEED[:5]))
    return [("generate", *each) for each in parts]


def other_kinds():
    instances = (None, "Ed25519", "Ed25519ph", "Ed25519ctx", "Ed448", "nonsense")
    ways, contexts = ("first", "later", "again", "digest"), (None, b"", b"context", bytes(256))
    algorithms, inputs = (None, "ED25519", "Ed25519ph", "Ed25519ctx"), (b"abc", hashlib.sha512(b"abc").digest())
    return [
        *(("sign_kind", *each, b"abc") for each in itertools.product(ways, [SEED], instances, contexts)),
        *(("sign_by_pkey", *each) for each in itertools.product(algorithms, [SEED], instances[:3], inputs)),
        ("encapsulate", SEED),
    ]


def test_the_configuration_chooses_the_provider_for_its_two_algorithms(ask, ours):
    requests = [("provider", name) for name in (*TYPES, "X448", "ED448")]
    assert ask(ours, requests) == [["ct25519"], ["ct25519"], ["default"], ["default"]]
    assert ask(None, requests) == [["default"]] * 4


def test_derivation(agreed):
    requests = derivations(200)
    expected = (sodium_x25519(scalar, point) for _, scalar, _, point in requests)
    assert [answer[0] for answer in agreed(requests)] == [each.hex() if any(each) else "no" for each in expected]


def test_derivation_needs_a_peer_of_its_own_type(agreed):
    assert agreed([("derive", SEED, "ED25519", PUBLIC_KEY)]) == [["no", "no", "yes", "no", "no"]]


def test_signing(agreed):
    requests = signings(300)
    expected = [[sodium_sign(message, sodium_keypair(seed)[1]).hex()] for _, seed, _, message in requests]
    assert agreed(requests) == expected


def test_signing_with_no_private_key_or_with_a_strangers_public_key(agreed):
    absent, mismatched = agreed([("sign", None, PUBLIC_KEY, b"m"), ("sign", SEED, encode(BASE), b"m")])
    assert (absent, mismatched) == (["no"], [sodium_sign(b"m", SEED + encode(BASE)).hex()])


def test_verification(agreed):
    assert agreed(verifications(100)) == [["yes"]] * 100 + [["no"]] * 100


def test_verification_with_parts_of_low_order(agreed):
    cases = cases_with_low_order_parts()
    answers = agreed([("verify", key, message, signature) for message, signature, key in cases])
    assert answers == [["yes" if valid else "no"] for valid in cases.values()]


def test_verification_refuses_other_spellings_of_a_signature(agreed):
    signature = sodium_sign(b"m", PRIVATE_KEY)
    large_s = signature[:32] + little(int.from_bytes(signature[32:], "little") + ORDER)
    requests = [("verify", PUBLIC_KEY, b"m", each) for each in (signature[:63], signature + b"\0", b"", large_s)]
    requests += [("verify", little(1), b"m", little(r) + bytes(32)) for r in (P + 1, 1 + 2**255)]
    assert agreed(requests) == [["no"]] * len(requests)


def test_only_keys_that_are_not_canonical_are_judged_otherwise(ask, ours):
    """Each spelling of y that is at least p, and each x of 0 with a sign. The docs list those that OpenSSL accepts."""
    spellings = [*(y + sign for y in range(P, 2**255) for sign in (0, 2**255)), 1 + 2**255, P - 1 + 2**255]
    requests = [("verify", little(key), b"m", encode(r) + bytes(32)) for key in spellings for r in LOW_ORDER]
    requests += [("verify", key, b"n", signature) for _, key, _, signature in requests]
    accepted = {request[1] for request, answer in zip(requests, ask(None, requests), strict=True) if answer == ["yes"]}
    assert accepted and accepted <= set(map(little, (P, P + 1, P + 2**255, P + 1 + 2**255, *spellings[-2:])))
    assert ask(ours, requests) == [["no"]] * len(requests)


def test_keys(agreed):
    assert {answer[0] for answer in agreed(keys())} == {"yes", "no"}


def test_generation(agreed, openssl):
    answers = dict(zip(generations(), agreed(generations()), strict=True))
    assert answers["generate", "X25519", None, None] == ["yes", "yes", "no", "yes"]
    assert answers["generate", "X25519", "x448", None] == ["no"]
    assert (answers["generate", "X25519", None, SEED][2] == "yes") == (openssl.version >= (3, 2))


def test_other_kinds_of_signature_fall_to_openssl(agreed, openssl):
    answers = dict(zip(other_kinds(), agreed(other_kinds()), strict=True))
    plain, prehashed = (answers["sign_kind", "first", SEED, name, None, b"abc"] for name in ("Ed25519", "Ed25519ph"))
    assert plain == [sodium_sign(b"abc", PRIVATE_KEY).hex(), "yes", "no"]
    assert (prehashed[1:], prehashed != plain) == (["yes", "no"], openssl.version >= (3, 2))


def test_many_threads(agreed):
    requests = [*[("use_common_keys", b"m")] * 20, *derivations(5), *signings(20), *verifications(10)]
    requests += [*generations()[::3], *other_kinds()[::7], *keys()[::11]]
    assert agreed(requests, threads=8)[0][0] != "no"


def test_freed_memory_holds_no_secret(ask, ours):
    secret = random.Random(4).randbytes(32)
    careful, careless = ask(ours, [("count_unwiped", secret, None), ("count_unwiped", secret, b"1")])
    assert (careful[-1], careless[-1]) == ("0", "1")


def test_a_leak_is_noticed(ask, ours):
    with pytest.raises(AssertionError, match="1 blocks leak"):
        ask(ours, [("leak",)])
