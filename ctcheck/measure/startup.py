"""What a process does before a contract's first call, for runs on the interpreter that are to match native ones."""

import contextlib
import struct

from ctcheck.binary.image import Section
from ctcheck.contract import Contract
from ctcheck.execute.machine import ConcreteMachine
from ctcheck.execute.memory import StopError


def run_constructors(machine: ConcreteMachine, contract: Contract) -> None:
    """They are where a library chooses its implementation. One that cannot be run leaves that as it was."""
    image = machine.image
    sections = image.sections_beside(image.lookup(contract.calls[0].function).address)
    tables = (section.read(section.start, section.end - section.start) for section in sections if _is_table(section))
    first = [section.start for section in sections if section.role == "start"]
    for constructor in first + [address for table in tables for (address,) in struct.iter_unpack("<Q", table)]:
        with contextlib.suppress(StopError):
            machine.call_aside(constructor)


def _is_table(section: Section) -> bool:
    return section.role == "constructors" and (section.end - section.start) % 8 == 0
