"""Which model stands for a function. A binary's own code is followed, unless it belongs to a language's runtime."""

from ctcheck.platform import library
from ctcheck.taint.context import OUTSIDE_CODE
from ctcheck.taint.models import libc, runtimes
from ctcheck.taint.models.call import Model
from ctcheck.taint.program import Program


def model_at(program: Program, address: int) -> tuple[str, Model] | None:
    """With its name."""
    if address == OUTSIDE_CODE:
        return "", lambda call: None
    if address not in program.models:
        name = library.name_at(program.image, address)
        model = libc.model(name)
        if program.settings.from_start:
            from ctcheck.taint.models import process

            model = process.model(name, model)
        found = (name, model) if model else runtimes.model(program.image, address)
        if program.settings.from_start and program.image.is_go and not found:
            from ctcheck.taint.models import go_process

            found = go_process.model(program.image, address)
        program.models[address] = found
    known: tuple[str, Model] | None = program.models[address]
    return known
