"""What a binary records of how its functions take their arguments."""

from ctcheck.binary.declarations import Prototype
from ctcheck.binary.image import Image
from ctcheck.binary.unit import Unit


def prototype_at(image: Image, function: int) -> Prototype | None:
    """From debug information, unless that says that the function does not take its arguments as declared."""
    unit, place = debug_place(image, function) or (None, 0)
    return unit.subprograms.prototype(image.stored_name(function), place) if unit and unit.subprograms else None


def debug_place(image: Image, address: int) -> tuple[Unit, int] | None:
    placed = image.linker.space.at(address)
    return (placed.unit, placed.unit.debug_address(placed.section, address)) if placed and placed.unit else None


def float_register_bytes(image: Image, function: int) -> int:
    """On RISC-V and Cortex-M, the size of the largest float that this code takes in a register for floats."""
    placed = image.linker.space.at(function)
    return (placed.unit.file if placed and placed.unit else image.linker.first).float_register_bytes
