"""Builds and links for macOS and Windows, with LLVM alone."""

from pathlib import Path

from ctcheck import toolchain
from tests.binary.building import llvm

APPLE = ("x86_64-apple-macos13", "arm64-apple-macos13")
MICROSOFT = ("x86_64-pc-windows-msvc", "aarch64-pc-windows-msvc")
MINGW = "x86_64-w64-mingw32"
TARGETS = (*APPLE, *MICROSOFT)

_SYSTEM = """--- !tapi-tbd
tbd-version: 4
targets: [x86_64-macos, arm64-macos]
install-name: /usr/lib/libSystem.B.dylib
exports:
  - targets: [x86_64-macos, arm64-macos]
    symbols: [dyld_stub_binder, __tlv_bootstrap, _memcpy, _memcmp, _memset, _bzero, ___bzero, _printf, _abort,
              ___stack_chk_guard, ___stack_chk_fail, __Znwm, __Unwind_Resume, ___gxx_personality_v0]
...
"""


def built(path, source, target, *flags):
    """The object for `source`, which is saved as `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(source)
    toolchain.run(
        toolchain.llvm_tool("clang"), f"--target={target}", "-O2", *flags, "-c", path, "-o", path.with_suffix(".o")
    )
    return path.with_suffix(".o")


def linked(path, target, *words):
    """A dylib or a DLL that exports every global symbol. Beside a DLL lies its import library, with `.lib`."""
    if target in APPLE:
        (system := path.with_name("libSystem.tbd")).write_text(_SYSTEM)
        platform = f"-arch {target.partition('-')[0]} -platform_version macos 13 13".split()
        kind = () if "-execute" in words else ("-dylib", "-install_name", f"@rpath/{path.name}")
        llvm("ld64.lld", *platform, *kind, *words, system, "-o", path)
    else:
        options = "-lldmingw -dll -noentry -nodefaultlib -export-all-symbols".split()
        llvm("lld-link", *options, *words, f"-out:{path}", f"-implib:{path.with_suffix('.lib')}")
    return path


def library(folder, name, target):
    return Path(folder, f"lib{name}.dylib" if target in APPLE else f"{name}.dll")


def to_link(path):
    """What a linker is given for a library."""
    return path.with_suffix(".lib") if path.suffix == ".dll" else path


def import_library(path, target, dll, *names):
    path.with_suffix(".def").write_text("\n".join([f"LIBRARY {dll}", "EXPORTS", *names]))
    llvm(
        "llvm-dlltool",
        "-m",
        "arm64" if "aarch64" in target else "i386:x86-64",
        "-d",
        path.with_suffix(".def"),
        "-l",
        path,
    )
    return path
