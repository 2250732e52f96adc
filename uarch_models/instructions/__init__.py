"""What holds for an instruction on any CPU: the name of its form, and the extensions that it needs."""

import functools
import re
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from ctcheck.binary.image import Image
from ctcheck.isa.ir import Decoded

BRANCH = "branch"  # the form of every transfer of control
_EVEX = re.compile(rb"[\x26\x2e\x36\x3e\x64\x65\x67]*\x62")  # only segment and address prefixes may come before it


class Extension(NamedTuple):
    """A model has a `usual` one unless it says otherwise. `example` runs only on a CPU that has it."""

    match: str
    example: str
    usual: bool = False


@functools.cache
def _data(arch: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{arch}.toml").read_text())


@functools.cache
def _naming(arch: str) -> list[tuple[re.Pattern[str], str]]:
    return [(re.compile(pattern), replacement) for pattern, replacement in _data(arch)["naming"]]


@functools.lru_cache(maxsize=1 << 16)
def form_of(arch: str, text: str) -> str:
    """Such as `shl reg, imm` for `sar eax, 3`."""
    for pattern, replacement in _naming(arch):
        text = pattern.sub(replacement, text)
    return text


def plain_access(arch: str, is_vector: bool, kind: str) -> str:
    """The form of a `load` or a `store` that does nothing else."""
    return str(_data(arch)["plain_accesses"][kind][is_vector])


@functools.cache
def extensions(arch: str) -> dict[str, Extension]:
    return {name: Extension(**fields) for name, fields in _data(arch)["extensions"].items()}


def needed_extensions(image: Image, instruction: Decoded) -> tuple[str, ...]:
    section = image.section_at(instruction.address)
    is_evex = image.arch == "x86_64" and section and _EVEX.match(section.read(instruction.address, instruction.size))
    return _needed(image.arch, "{evex} " * bool(is_evex) + instruction.text)


@functools.lru_cache(maxsize=1 << 16)
def _needed(arch: str, text: str) -> tuple[str, ...]:
    return tuple(name for name, extension in extensions(arch).items() if re.fullmatch(extension.match, text))
