"""Compiles the provider against OpenSSL's headers, and links the library into it."""

from pathlib import Path

from ctcheck import __version__, toolchain
from ctcheck.cleanup import scratch_folder
from ctcheck.errors import InputError

MODULE = "ossl-modules/ct25519.so"
SOURCES = Path(__file__).resolve().parent

_C_FLAGS = (
    *("-std=gnu23", "-O2", "-g", "-Wall", "-Wextra", "-Wconversion", "-Werror=pointer-type-mismatch", "-fPIC"),
    *(
        "-fno-stack-protector",
        "-gdwarf-4",
        "-fdebug-compilation-dir=.",
        f"-ffile-prefix-map={SOURCES}=kernels/provider",
    ),
    f'-DCTCHECK_VERSION="{__version__}"',
    # As for the library: secrets then meet only instructions on the vendors' lists.
    "-mgeneral-regs-only",
)
_PROBE = """\
#include <openssl/core_dispatch.h>
#include <openssl/evp.h>
"""


def provider_module(arch: str, archive: Path, sources: Path = SOURCES) -> bytes:
    """The library's header is beside `archive`."""
    clang: list[str | Path] = [toolchain.llvm_tool("clang"), f"--target={arch}-linux-gnu", *_C_FLAGS]
    # Debian keeps OpenSSL's configuration header apart for each architecture. Nothing that is used here differs.
    clang += ["-I", archive.parent, f"-idirafter/usr/include/{toolchain.host_arch()}-linux-gnu"]
    _require_headers(clang, arch)
    with scratch_folder() as folder:
        toolchain.run(*clang, "-c", *sorted(sources.glob("*.c")), cwd=folder)
        objects = sorted(path.name for path in folder.glob("*.o"))
        # An empty stand-in gives the module its need of libcrypto, whose own file is here for one architecture only.
        linker: list[str | Path] = [toolchain.llvm_tool("ld.lld"), "-shared"]
        toolchain.run(*clang, "-c", "-xc", "-", "-o", "empty", stdin="", cwd=folder)
        toolchain.run(*linker, "-soname=libcrypto.so.3", "empty", "-o", "libcrypto.so", cwd=folder)
        (folder / "exports").write_text("{ global: OSSL_provider_init; local: *; };")
        options = ("-znow", "--eh-frame-hdr", "--build-id", "--version-script=exports")
        toolchain.run(*linker, *options, *objects, archive, "libcrypto.so", "-o", "module", cwd=folder)
        return (folder / "module").read_bytes()


def _require_headers(clang: list[str | Path], arch: str) -> None:
    try:
        toolchain.run(*clang, "-fsyntax-only", "-xc", "-", stdin=_PROBE)
    except InputError as error:
        cross = {"x86_64": " libc6-dev-amd64-cross", "aarch64": " libc6-dev-arm64-cross"}[arch]
        raise InputError(
            f"the provider needs the headers of OpenSSL 3 and of the C library for {arch}. Install them with: sudo "
            f"apt-get install libssl-dev{'' if arch == toolchain.host_arch() else cross} (or name their folder in "
            f"CPATH)\n{str(error).partition(' failed:')[2].strip()}"
        ) from error
