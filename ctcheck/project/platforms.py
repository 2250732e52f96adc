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


def _cortex(core: str, version: str, arch: str = "thumb") -> Platform:
    flags = f"-mcpu=cortex-{core} -mfloat-abi=soft"
    triple = f"thumb{version}-none-eabi"
    return Platform(arch, "ELF", f"--target={triple} {flags}", triple, f"arm-none-eabi {flags}", "arm-none-eabi")


PLATFORMS = {
    "x86_64": _linux("x86_64"),
    "aarch64": _linux("aarch64"),
    "riscv64": _linux("riscv64")._replace(rustc="riscv64gc-unknown-linux-gnu"),
    "riscv32": Platform(
        "riscv32",
        "ELF",
        "--target=riscv32-unknown-elf -march=rv32imac",
        "riscv32imac-unknown-none-elf",
        "riscv64-unknown-elf -march=rv32imac -mabi=ilp32",
        "riscv64-unknown-elf",
    ),
    "cortex-m0": _cortex("m0", "v6m"),
    "cortex-m3": _cortex("m3", "v7m", "thumbv7m"),
    "cortex-m4": _cortex("m4", "v7em"),
    "cortex-m33": _cortex("m33", "v8m.main"),
    "x86_64-macos": Platform("x86_64", "Mach-O", "--target=x86_64-apple-macos11", "x86_64-apple-darwin"),
    "aarch64-macos": Platform("aarch64", "Mach-O", "--target=arm64-apple-macos11", "aarch64-apple-darwin"),
    "x86_64-windows": _windows("x86_64", "x86_64-w64-mingw32", "mingw-w64-x86-64"),
    "aarch64-windows": _windows("aarch64"),
}
