"""Says why a harness did not finish, and what to do about it."""

import signal

from ctcheck.isa.operations import signed
from ctcheck.measure.harness import Harness
from ctcheck.measure.source import return_mask

_CHECK_CONTRACT = "Check the contract's arguments and sizes, and whether an earlier call must set something up."
_SIGNAL_ADVICE: dict[int, str] = {
    signal.SIGILL: "It trapped on purpose, or it uses an instruction that this CPU or valgrind lacks.",
    signal.SIGABRT: "It may need valid inputs: give them with `= hex:` or `= file:`, or make them in an earlier call.",
    signal.SIGFPE: "It may have divided by zero.",
}


def _signal_name(number: int) -> str:
    return next((each.name for each in signal.Signals if each == number), f"signal {number}")


def _printed(message: str) -> str:
    return f" It printed: {' '.join(message.splitlines()[-3:])}" if message else ""


def describe_fault(harness: Harness, what: str, value: int, call: int, label: int, message: str = "") -> str:
    """`call` and `label` number the call that was running and the class of its secrets."""
    made, inputs = harness.target.contract.calls[call], harness.classes[label]
    is_drawn = inputs.is_random or inputs.name == "typical"
    given = "" if is_drawn else f" on the secrets `{inputs.name}`"
    if what == "overrun":
        cell = harness.layout.cells[value]
        return f"a call wrote past the {cell.size} bytes of {cell.argument.name}. Give its true size in the contract."
    if what == "return":
        found, expected = (signed(each & return_mask(made), made.return_width) for each in (value, made.returns or 0))
        event = f"returned {found}{given}, where the contract expects {expected}"
        advice = "That may be an error path. Give valid inputs with `= hex:` or `= file:`, or from an earlier call."
    elif what == "hang":
        event = f"did not return within {value} s{given}"
        advice = "Check its public values, or allow it more time with --timeout."
    elif what == "exit":
        event, advice = f"ended the process with status {value}{given}", _CHECK_CONTRACT
    else:
        event, advice = f"crashed with {_signal_name(value)}{given}", _SIGNAL_ADVICE.get(value, _CHECK_CONTRACT)
    if harness.undefined and what in ("exit", "signal"):
        advice += f" No binary defines {', '.join(harness.undefined[:5])}: if it uses one, add the binary that does."
    if given:
        advice += " If those secrets are not valid for it, choose the other classes with --fixed."
    subject = made.function if len(harness.target.contract.calls) > 1 else "it"
    return f"{subject} {event}. {advice}{_printed(message)}"


def describe_exit(status: int, message: str) -> str:
    """For a harness that ended outside the contract's calls."""
    if status == 128 + signal.SIGALRM:
        return "the binary's start-up code did not finish. Allow it more time with --timeout."
    ending = _signal_name(status - 128) if status > 128 else f"status {status}"
    return f"the harness ended with {ending} outside the contract's calls.{_printed(message)}"
