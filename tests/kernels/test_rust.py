"""The crate, built by cargo in a folder of its own."""

import re

import pytest

from ctcheck import toolchain
from ctcheck.binary.image import load
from ctcheck.kernels.catalog import ARCHITECTURES, INTERFACE


@pytest.fixture(scope="module")
def crate(ctcheck, tmp_path_factory):
    folder = tmp_path_factory.mktemp("crate")
    done = ctcheck("kernels", "build", "--out", folder, "--rust")
    assert done.returncode == 0, done.stderr
    return (folder / "rust").rename(folder / "moved here")


def test_its_own_tests_pass(crate, monkeypatch):
    monkeypatch.setenv("RUSTFLAGS", "--deny warnings")
    cargo = toolchain.find("cargo", "cargo")
    written = (crate / "tests/api.rs").read_text().count("#[test]")
    for options in ((), ("--release", "--features=std")):
        printed = toolchain.run(cargo, "test", "--offline", *options, cwd=crate)
        assert re.findall(r"test result: ok\. (\d+) passed", printed) == ["0", str(written), "1"]


def test_it_has_a_library_for_each_architecture(crate):
    assert [load((crate / "lib" / arch / "libct25519.a",)).arch for arch in ARCHITECTURES] == list(ARCHITECTURES)


def test_the_declarations_follow_the_contracts(crate):
    declarations = " ".join((crate / "src/ffi.rs").read_text().split())
    assert all(kernel.contract() in declarations for kernel in INTERFACE)
    parameters = "signature: *mut [u8; 64], message: *const u8, length: usize, private_key: *const [u8; 64],"
    assert f"pub fn ct25519_ed25519_sign( {parameters} );" in declarations
