"""The built library: in the cache, keyed by everything that goes into it, or installed into a folder."""

import functools
import os
from pathlib import Path

from ctcheck import __version__, toolchain
from ctcheck.errors import InputError
from ctcheck.kernels.catalog import ARCHITECTURES, find_variant, variants_of
from ctcheck.kernels.provider.build import MODULE, provider_module
from ctcheck.kernels.provider.proofs import PROOFS, libcrypto_of, proofs_file
from ctcheck.kernels.rust.build import crate_files
from ctcheck.storage import cached, write_whole

STATIC, SHARED, HEADER, PKG_CONFIG = "libct25519.a", "libct25519.so", "ct25519.h", "ct25519.pc"

_HERE = Path(__file__).resolve().parent
_TOOLS = ("clang", "llvm-mc", "llvm-ar", "ld.lld")
_NOT_BUILT_FROM = ("binding.py", "claims.py", "targets.py", "whole_claims.py", "provider", "rust")
# The paths are relative to the file itself, so the folder can be moved.
_PKG_CONFIG = f"""\
Name: ct25519
Description: X25519 and Ed25519, proved constant-time by ctcheck
Version: {__version__}
Cflags: -I${{pcfiledir}}
Libs: -L${{pcfiledir}} -lct25519
"""


def built(arch: str, variant: str | None = None) -> Path:
    """The folder of a library that has only `variant`, or else all of them and picks one at run time."""
    variants = variants_of(arch) if variant is None else (find_variant(arch, variant),)

    def fill(folder: Path) -> None:
        from ctcheck.kernels.compile import compile_library

        compile_library(folder, variants)

    tools = (toolchain.llvm_tool(name).resolve() for name in _TOOLS)
    stamps = (os.fsencode(f"{tool} {tool.stat().st_size} {tool.stat().st_mtime_ns}") for tool in tools)
    return cached(f"kernels-{arch}-{variant or 'all'}", [*_sources(), *stamps], fill)


def install(
    out: Path,
    arch: str,
    variant: str | None = None,
    *,
    assembly: bool = False,
    openssl_provider: bool = False,
    rust: bool = False,
) -> list[Path]:
    """Write the libraries, the header, the pkg-config file and what else is asked for into `out`. Returns their paths.

    The crate has a library for each architecture, and `variant` limits only that of `arch`.
    """
    folder = built(arch, variant)
    files = {name: (folder / name).read_bytes() for name in (STATIC, SHARED, HEADER)}
    files[PKG_CONFIG] = _PKG_CONFIG.encode()
    if assembly:
        files |= {path.name: path.read_bytes() for path in sorted((folder / "generated").glob("*.s"))}
    if openssl_provider:
        files[MODULE] = provider_module(arch, folder / STATIC)
        files[PROOFS] = proofs_file(libcrypto_of(arch))
    if rust:
        files |= crate_files({each: (folder if each == arch else built(each)) / STATIC for each in ARCHITECTURES})
    for parent in dict.fromkeys((out / name).parent for name in files):
        try:
            parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the folder {parent}: {error.strerror}. Choose another --out.") from error
    for name, content in files.items():
        write_whole(out / name, content)
    return [out / name for name in files]


@functools.cache
def _sources() -> list[bytes]:
    paths = sorted(path for path in _HERE.rglob("*") if path.suffix in (".py", ".c", ".h", ".json"))
    return [
        os.fsencode(path.relative_to(_HERE)) + b"\0" + path.read_bytes()
        for path in paths
        if path.relative_to(_HERE).parts[0] not in _NOT_BUILT_FROM
    ]
