"""Which processors and convention an Arm object is for, from its build attributes."""

from collections.abc import Iterator

from ctcheck.binary.files import leb128
from ctcheck.errors import InputError

_ARCHITECTURE, _PROFILE, _FLOAT_ARGUMENTS, _COMPATIBILITY = 6, 7, 28, 32
_V6, _V7 = (11, 12), 10
_MICROCONTROLLERS = (11, 12, 13, 16, 17)  # v6-M, v6S-M, v7E-M, and v8-M's baseline and mainline
_HEADER = b"aeabi\0\1"  # the vendor, and the tag of what holds for the whole file


def thumb_variant(name: str, content: bytes, is_object: bool) -> str:
    """ARMv7-M is apart, since Cortex-M3 ends a long multiplication early.

    lld keeps the attributes of its first object only. So a linked file that says ARMv6-M may hold code for Cortex-M3.
    """
    found = _numbers(content)
    if (found.get(_ARCHITECTURE), found.get(_PROFILE)) == (_V7, ord("M")):
        return "thumbv7m"
    if found.get(_ARCHITECTURE) in _V6 and not is_object:
        return "thumbv7m"
    if found.get(_ARCHITECTURE) in _MICROCONTROLLERS:
        return "thumb"
    raise InputError(
        f"{name} is for another architecture: 32-bit Arm that is not marked as ARMv6-M, v7-M, v7E-M or v8.0-M. "
        "Build it with an -mcpu from cortex-m0 to cortex-m35p."
    )


def has_hard_floats(content: bytes) -> bool:
    """Whether floats are passed in the registers of the floating-point unit."""
    return _numbers(content).get(_FLOAT_ARGUMENTS) == 1


def _numbers(content: bytes) -> dict[int, int]:
    start = content.find(_HEADER) + len(_HEADER)
    size = int.from_bytes(content[start : start + 4], "little")
    return dict(_attributes(iter(content[start + 4 : start - 1 + size]))) if _HEADER in content else {}


def _attributes(stream: Iterator[int]) -> Iterator[tuple[int, int]]:
    """Those whose values are numbers."""
    while tag := leb128(stream):
        is_text = tag in (4, 5) or (tag > _COMPATIBILITY and tag % 2)
        if not is_text:
            yield tag, leb128(stream)
        if is_text or tag == _COMPATIBILITY:
            bytes(iter(lambda: next(stream, 0), 0))
