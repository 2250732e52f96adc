"""Each architecture's relocations, by its name."""

import importlib

from ctcheck.binary.elf.relocations import RelocationTypes


def machine(arch: str) -> RelocationTypes:
    """Only the one that is asked for is imported."""
    found: RelocationTypes = importlib.import_module(f"ctcheck.binary.elf.{arch}").TYPES
    return found
