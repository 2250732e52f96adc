"""The targets that `ctcheck matrix` compiles for, and what each compiler calls them."""

from typing import NamedTuple


class Platform(NamedTuple):
    """`gcc` starts the name of its cross compiler, which is in the Debian `package`. Without it there is none."""

    arch: str
    format: str
    clang: str
    rustc: str
    gcc: str = ""
    package: str = ""


def _linux(arch: str) -> Platform:
    triple = f"{arch}-linux-gnu"
    return Platform(arch, "ELF", f"--target={triple}", f"{arch}-unknown-linux-gnu", triple, triple.replace("_", "-"))


def _windows(arch: str, *gcc: str) -> Platform:
    return Platform(arch, "COFF", f"--target={arch}-pc-windows-msvc -gdwarf", f"{arch}-pc-windows-msvc", *gcc)


PLATFORMS = {
    "x86_64": _linux("x86_64"),
    "aarch64": _linux("aarch64"),
    "riscv64": _linux("riscv64")._replace(rustc="riscv64gc-unknown-linux-gnu"),
    "x86_64-macos": Platform("x86_64", "Mach-O", "--target=x86_64-apple-macos11", "x86_64-apple-darwin"),
    "aarch64-macos": Platform("aarch64", "Mach-O", "--target=arm64-apple-macos11", "aarch64-apple-darwin"),
    "x86_64-windows": _windows("x86_64", "x86_64-w64-mingw32", "mingw-w64-x86-64"),
    "aarch64-windows": _windows("aarch64"),
}
