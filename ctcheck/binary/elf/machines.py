"""Each architecture's relocations, by its name."""

import importlib

from ctcheck.binary.elf.relocations import RelocationTypes

_MODULES = {"riscv32": "riscv", "riscv64": "riscv", "thumbv7m": "thumb"}


def machine(arch: str) -> RelocationTypes:
    """Only the one that is asked for is imported."""
    found: RelocationTypes = importlib.import_module(f"ctcheck.binary.elf.{_MODULES.get(arch, arch)}").TYPES
    return found
