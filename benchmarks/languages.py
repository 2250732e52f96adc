"""X25519 in Rust and in Go, and RustCrypto's AEADs, built for the survey."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ctcheck import toolchain
from ctcheck.storage import cached

_HERE = Path(__file__).parent
_AEADS = {  # the sizes of the key and of the nonce
    "aes_gcm": (32, 12),
    "aes_gcm_siv": (32, 12),
    "ascon": (16, 16),
    "chacha20poly1305": (32, 12),
    "xchacha20poly1305": (32, 24),
}
_GO_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def rust(folder_name: str) -> Path:
    """For this host, since Rust's library for another architecture is seldom installed."""
    sources = sorted((_HERE / folder_name).iterdir())

    def fill(entry: Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            for source in sources:
                shutil.copy(source, folder)
            toolchain.run(toolchain.find("cargo", "cargo"), "build", "--release", "--target-dir=out", cwd=Path(folder))
            shutil.copy(Path(folder, "out/release/libsubject.so"), entry)

    return cached("rust", map(Path.read_bytes, sources), fill) / "libsubject.so"


def go_ecdh(arch: str) -> Path:
    go, source = toolchain.find("go", "golang-go"), _HERE / "x25519_go/main.go"

    def fill(entry: Path) -> None:
        toolchain.run("env", f"GOARCH={_GO_ARCHITECTURES[arch]}", go, "build", "-o", entry / "ecdh", source)

    return cached("go-ecdh", [arch.encode(), source.read_bytes(), toolchain.run(go, "version").encode()], fill) / "ecdh"


def go_module(folder_name: str) -> Path:
    """For this host."""
    go, sources = toolchain.find("go", "golang-go"), sorted((_HERE / folder_name).iterdir())

    def fill(entry: Path) -> None:
        for source in sources:
            shutil.copy(source, entry)
        toolchain.run(go, "build", "-mod=mod", "-buildvcs=false", "-o", "subject", cwd=entry)

    return (
        cached("go-module", [*map(Path.read_bytes, sources), toolchain.run(go, "version").encode()], fill) / "subject"
    )


def subjects() -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """Each library's name, an architecture, and the words that follow `ctcheck verify`."""
    for contract in ("public_key(out r[32], secret k[32])", "shared_secret(out r[32], secret k[32], public u[32])"):
        yield "x25519-dalek", toolchain.host_arch(), (str(rust("x25519_rust")), contract)
    for name, (key, nonce) in _AEADS.items():
        inputs = f"secret key[{key}], public nonce[{nonce}]", "data[n], public n, public ad[m], public m"
        for contract in ("{}_seal(out tag[16], {}, secret {})", "{}_open(public tag[16], {}, public {})"):
            yield "RustCrypto AEADs", toolchain.host_arch(), (str(rust("aeads_rust")), contract.format(name, *inputs))
    for arch in _GO_ARCHITECTURES:
        for contract in (
            "crypto/ecdh.x25519ScalarMult(out r[32], 32, 32, secret k[32], 32, 32, public u[32], 32, 32)",
            "main.publicKey(out r[32], secret k[32])",
            "main.sharedSecret(out r[32], secret k[32], public u[32])",
        ):
            yield "Go crypto/ecdh", arch, ("--from-start", str(go_ecdh(arch)), contract)
