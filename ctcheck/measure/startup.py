"""What a process does before a contract's first call, for runs on the interpreter that are to match native ones."""

from contextlib import suppress

from ctcheck.binary.start import start_of
from ctcheck.contract.model import Contract
from ctcheck.errors import InputError
from ctcheck.execute.machine import ConcreteMachine
from ctcheck.execute.memory import StopError


def run_constructors(machine: ConcreteMachine, contract: Contract) -> None:
    """They are where a library chooses its implementation. One that cannot be read or run leaves that as it was."""
    image = machine.image
    with suppress(InputError):
        for constructor in start_of(
            image, [image.lookup(call.function).address for call in contract.calls]
        ).constructors:
            with suppress(StopError):
                machine.call_aside(constructor)
