"""The run-time choice of variant follows picks.json, and never needs a feature that the CPU lacks."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

import ctcheck.kernels
from ctcheck.binary.image import load
from ctcheck.execute.identity import AVX512, Identity
from ctcheck.execute.machine import ConcreteMachine
from ctcheck.kernels.catalog import ARCHITECTURES, INTERFACE, find_variant, variants_of
from ctcheck.kernels.library import STATIC, built
from ctcheck.kernels.protocol.interface import FEATURES, dispatch_header
from ctcheck.uarch_models import model
from tests.kernels.driver import Out
from tests.kernels.reference import sodium_keypair, sodium_sign, sodium_x25519

PICKS = json.loads(Path(ctcheck.kernels.__file__).with_name("picks.json").read_text())["cpus"]
INTEL = int.from_bytes(b"Genu", "little")


class WithoutSavedMasks(Identity):
    """The operating system has not turned on one part of AVX-512's state."""

    def answer(self, mnemonic, *question):
        return super().answer(mnemonic, *question) & ~(0x20 if mnemonic == "xgetbv" else 0)


def identities(match):
    """The vendor and the signature that CPUID gives, or MIDR_EL1, each with a stepping that must not matter."""
    for part in match.get("parts", ()):
        yield 0, match["implementer"] << 24 | 0x3F << 16 | part << 4 | 1
    for number in match.get("models", ()):
        base = min(match["family"], 15)
        signature = match["family"] - base << 20 | number >> 4 << 16 | base << 8 | (number & 15) << 4 | 6
        yield int.from_bytes(match["vendor"][:4].encode(), "little"), signature


def choices(driver, arch, identity, features=FEATURES):
    bits = sum(1 << FEATURES.index(feature) for feature in features)
    numbers = (driver.call("ct25519_choose_variant", *identity, bits, i) for i in range(len(INTERFACE)))
    return {kernel.operation: variants_of(arch)[n].name for kernel, n in zip(INTERFACE, numbers, strict=True)}


@pytest.mark.parametrize("cpu", PICKS, ids=lambda cpu: cpu["cpu"])
def test_known_cpu_gets_its_picks(start_driver, cpu):
    wanted = {kernel.operation: cpu["picks"][kernel.operation] for kernel in INTERFACE}
    found = [choices(start_driver(cpu["arch"]), cpu["arch"], identity) for identity in identities(cpu["match"])]
    assert found and all(each == wanted for each in found)


@pytest.mark.parametrize(
    ("features", "best"),
    [
        ((), "schoolbook"),
        (("bmi2", "avx2"), "schoolbook"),
        (("adx", "avx2"), "schoolbook"),
        (("bmi2", "adx"), "adx"),
        (("bmi2", "adx", "avx2"), "avx2"),
        (("bmi2", "adx", "avx2", "avx512dq", "avx512vl"), "avx2"),
        (("bmi2", "adx", "avx2", "avx512dq", "avx512ifma"), "avx2"),
        (("bmi2", "adx", "avx2", "avx512dq", "avx512vl", "avx512ifma"), "ifma"),
    ],
)
def test_features_bound_the_choice(start_driver, features, best):
    driver = start_driver("x86_64")
    unlisted = choices(driver, "x86_64", (0x12345678, 0x600), features)
    assert unlisted.pop("x25519") == best.replace("avx2", "adx")
    assert set(unlisted.values()) == {best}
    for identity in (each for cpu in PICKS if cpu["arch"] == "x86_64" for each in identities(cpu["match"])):
        picked = choices(driver, "x86_64", identity, features).values()
        assert all(set(find_variant("x86_64", name).features) <= set(features) for name in picked)


@pytest.mark.parametrize(("features", "variant"), [((), "hybrid"), (("dit",), "neon")])
def test_unknown_arm_core_goes_by_its_age(start_driver, features, variant):
    another_makers_part_d0c = 0x61 << 24 | 0xD0C << 4
    for midr in (0, another_makers_part_d0c):
        assert set(choices(start_driver("aarch64"), "aarch64", (0, midr), features).values()) == {variant}


def test_a_changed_pick_changes_the_table():
    cpu = {"arch": "x86_64", "match": {"vendor": "GenuineIntel", "family": 6, "models": [106]}}
    picks = json.dumps({"cpus": [cpu | {"picks": {"x25519": "schoolbook", "ed25519_sign": "adx"}}]})
    assert f"{{{INTEL:#x}, 6, 106, 0, {{0, 255, 255, 255, 1, 255, 255}}}}" in dispatch_header(
        variants_of("x86_64"), picks
    )


@pytest.mark.parametrize(
    ("arch", "cpu", "variant"),
    [
        ("x86_64", "Nehalem", "schoolbook"),
        ("x86_64", "Haswell", "schoolbook"),
        ("x86_64", "Broadwell", "adx"),
        ("x86_64", "EPYC-Milan", "avx2"),
        ("x86_64", "EPYC-Milan,-avx2", "adx"),
        ("x86_64", "EPYC-Milan,-xsave", "adx"),
        ("aarch64", "neoverse-n1", next(cpu for cpu in PICKS if cpu["cpu"] == "neoverse-n1")["picks"]["x25519"]),
        ("aarch64", "cortex-a53", "hybrid"),
    ],
)
def test_loaded_library_runs_the_variant_for_the_emulated_cpu(start_driver, tmp_path, arch, cpu, variant):
    driver, shared = start_driver(arch, cpu, ("-d", "in_asm", "-D", tmp_path / "log")), Out.of(32)
    assert driver.call("ct25519_x25519", shared, b"k" * 32, b"u" * 32) == 1
    assert shared.content == sodium_x25519(b"k" * 32, b"u" * 32)
    driver.close()
    log = (tmp_path / "log").read_text()
    assert [v.name for v in variants_of(arch) if f"IN: {v.symbol('x25519')}\n" in log] == [variant]


@pytest.mark.parametrize(
    ("identity", "variant"),
    [
        (model.load("zen5").identity, "ifma8"),
        (replace(model.load("zen5").identity, family=27), "ifma8"),
        (model.load("icelake").identity, "ifma"),
        (Identity(extensions=tuple(AVX512)), "ifma"),
        (replace(model.load("icelake").identity, extensions=("avx512f", "avx512dq", "avx512vl")), "adx"),
        (replace(model.load("icelake").identity, extensions=("avx512dq", "avx512vl", "avx512ifma")), "adx"),
        (WithoutSavedMasks(extensions=tuple(AVX512)), "adx"),
    ],
)
def test_loaded_library_uses_avx512_only_where_all_of_it_is_there(identity, variant):
    """No emulator but ctcheck's own answers cpuid for such a CPU."""
    machine = ConcreteMachine(load((built("x86_64") / STATIC,)), identity=identity)
    chosen = machine.image.lookup("chosen").address
    machine.call(machine.image.lookup("choose_variants").address)
    assert variants_of("x86_64")[machine.memory.load(chosen, 1)].name == variant


@pytest.mark.parametrize(("cpu", "has_them"), [("max", True), ("neoverse-n1", False)])
def test_arms_sha512_instructions_are_used_where_the_cpu_has_them(start_driver, tmp_path, cpu, has_them):
    driver, signature = start_driver("aarch64", cpu, ("-d", "in_asm", "-D", tmp_path / "log")), Out.of(64)
    _, private_key = sodium_keypair(bytes(32))
    for message in (bytes(range(length % 256)) * (1 + length // 256) for length in range(0, 1000, 37)):
        driver.call("ct25519_ed25519_sign_schoolbook", signature, message, len(message), private_key)
        assert signature.content == sodium_sign(message, private_key)
    driver.close()
    log = (tmp_path / "log").read_text()
    assert [f"IN: ct25519_sha512_compress_{kind}\n" in log for kind in ("armv8", "schoolbook")] == [
        has_them,
        not has_them,
    ]


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_public_functions(start_driver, arch):
    call, seed, nine = start_driver(arch).call, bytes(range(32)), bytes([9] + [0] * 31)
    public_key, private_key, signature, base, batch = map(Out.of, (32, 64, 64, 32, 96))
    call("ct25519_ed25519_keypair", public_key, private_key, seed)
    call("ct25519_ed25519_sign", signature, b"abc", 3, private_key.content)
    call("ct25519_x25519_base", base, seed)
    assert call("ct25519_x25519_batch", batch, seed * 3, nine * 3, 3) == 1
    assert (public_key.content, private_key.content) == sodium_keypair(seed)
    assert signature.content == sodium_sign(b"abc", private_key.content)
    assert [call("ct25519_ed25519_verify", m, 3, signature.content, public_key.content) for m in (b"abc", b"abd")] == [
        1,
        0,
    ]
    assert batch.content == base.content * 3 == sodium_x25519(seed, nine) * 3
