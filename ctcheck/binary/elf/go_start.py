"""What a Go program runs before `main`: each package's initialisers, in the order that the linker has listed."""

import re
from collections.abc import Iterator

from ctcheck.binary.elf.constructors import words_at
from ctcheck.binary.linked import Linked
from ctcheck.binary.unit import Constructor
from ctcheck.errors import InputError

# These are set up by the runtime or by asking the system. Their initialisers write no variable of any other package.
_OF_THE_SYSTEM = re.compile(
    rb"((internal/)?(runtime|syscall)(/[\w/]+)?|internal/(cpu|bytealg|godebug|poll|testlog)|os(/exec|/signal|/user)?|net|sync|time|unique"
    rb"|crypto/internal/fips140deps/time|(vendor/)?golang\.org/x/sys/(cpu|unix))"
)
# Compiled code reads these, and nothing writes what it reads.
_CONSTANT = re.compile(
    rb"runtime\.(emptyTypeAssertCache|emptyInterfaceSwitchCache|staticuint64s|zeroVal|godebugDefault|firstmoduledata)"
)
_MARKS_A_SECTION = re.compile(rb"runtime\.e?(noptr)?(data|bss)")


def initialisers(unit: Linked) -> Iterator[Constructor]:
    """Each task is a word whose upper half counts its functions, and then those."""
    tasks = unit.definitions(b"go:main.inittasks")
    if not tasks:
        raise InputError(
            f"{unit.name} lists no initialisers. For --from-start, build it with Go 1.21 or later, unstripped."
        )
    for task in words_at(unit, tasks[0].address, tasks[0].entry.size):
        placed = unit.space.at(task)
        symbol = unit.symbol_at(placed.section, task) if placed else None
        if not (symbol and _is_of_the_system(symbol.name.encode(errors="replace"))):
            yield from map(Constructor, words_at(unit, task + 8, 8 * (words_at(unit, task, 8)[0] >> 32)))


def set_by_runtime(unit: Linked) -> Iterator[range]:
    for number, name in unit.symbols.defined_names():
        if _is_of_the_system(name) and not (_CONSTANT.fullmatch(name) or _MARKS_A_SECTION.fullmatch(name)):
            entry = unit.symbols[number]
            if not unit.is_function(entry):
                yield range(unit.address_of(entry), unit.address_of(entry) + entry.size)


def _is_of_the_system(name: bytes) -> bool:
    """A package's path may have dots before its last slash, and the types in a name may have slashes."""
    folder, slash, last = re.split(rb"[(\[]", name)[0].rpartition(b"/")
    return _OF_THE_SYSTEM.fullmatch(folder + slash + last.partition(b".")[0]) is not None
