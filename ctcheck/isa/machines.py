"""The supported architectures, by name."""

import importlib

from ctcheck.isa.ir import Architecture

NAMES = ("x86_64", "aarch64")  # those on which code is also run and measured


def architecture(name: str, file_format: str = "ELF") -> Architecture:
    """With the conventions of the systems that use a format. Only the one that is asked for is imported."""
    found: Architecture = importlib.import_module(f"ctcheck.isa.{name}").BY_FORMAT[file_format]
    return found
