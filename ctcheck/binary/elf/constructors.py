"""The functions that an ELF file has the system call as a process starts."""

import re
import struct
from collections.abc import Iterator

from ctcheck.binary.elf.dynamic import Dynamic
from ctcheck.binary.sections import Section
from ctcheck.binary.unit import Constructor, Unit
from ctcheck.errors import InputError

DT_INIT, DT_INIT_ARRAY, DT_INIT_ARRAYSZ, DT_PREINIT_ARRAY, DT_PREINIT_ARRAYSZ = 12, 25, 27, 32, 33
_TABLE = re.compile(r"\.(preinit_array|init_array|ctors)(?:\.(\d+))?")
_LAST_PRIORITY = 65535
_X86_CALL = struct.Struct("<Bi")


def of_linked(unit: Unit, dynamic: Dynamic, base: int) -> Iterator[Constructor]:
    for function in words_at(unit, base + dynamic.value(DT_PREINIT_ARRAY), dynamic.value(DT_PREINIT_ARRAYSZ)):
        yield Constructor(function, is_first=True)
    if dynamic.value(DT_INIT):
        yield Constructor(base + dynamic.value(DT_INIT))
    yield from map(Constructor, words_at(unit, base + dynamic.value(DT_INIT_ARRAY), dynamic.value(DT_INIT_ARRAYSZ)))


def of_object(unit: Unit) -> Iterator[Constructor]:
    """The linker puts `.ctors` among `.init_array`, with its order and its priorities reversed."""
    for section in unit.sections():
        if section.name == ".init":
            yield from (Constructor(function, priority=-1) for function in _calls_in(unit, section))
        elif table := _TABLE.fullmatch(section.name):
            functions, is_old = words_at(unit, section.start, section.end - section.start), table[1] == "ctors"
            priority = int(table[2] or 0)
            priority = _LAST_PRIORITY + 1 if not table[2] else _LAST_PRIORITY - priority if is_old else priority
            for function in reversed(functions) if is_old else functions:
                yield Constructor(function, priority, table[1] == "preinit_array")


def words_at(unit: Unit, address: int, size: int) -> list[int]:
    placed, word = unit.space.at(address), unit.file.word_bytes
    content = placed.section.read(address, size) if placed and placed.section.understood(address, size) else b""
    if len(content) != size or size % word:
        raise InputError(f"the constructors of {unit.name} cannot be read, so --from-start cannot run them.")
    return [int.from_bytes(content[at : at + word], "little") for at in range(0, size, word)]


def _calls_in(unit: Unit, section: Section) -> Iterator[int]:
    """An object's `.init` is no function. It is a piece of one, which by custom only makes calls."""
    code = section.read(section.start, section.end - section.start)
    if unit.file.arch != "x86_64" or len(code) % _X86_CALL.size or set(code[:: _X86_CALL.size]) != {0xE8}:
        raise InputError(f"{unit.name} has code in .init, which --from-start can run only once it is linked.")
    for number, (_, distance) in enumerate(_X86_CALL.iter_unpack(code), 1):
        yield section.start + number * _X86_CALL.size + distance
