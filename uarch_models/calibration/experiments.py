"""The loops that a calibration times. Each function gives the same loops again when their cycles are read."""

import functools
import itertools
import random
import re
from collections.abc import Iterable, Iterator, Sequence

from ctcheck.measure.loops import Loop
from ctcheck.uarch_models.calibration.templates import ALL, BESIDE, OWN, Template, subjects
from ctcheck.uarch_models.instructions import extensions

_LOOP_INSTRUCTIONS = 200  # so that the loop's own branch hardly counts
# The instructions, registers and copies of each.
_TANGLES = ((150, 6, 1), (150, 8, 1), (150, 10, 1), (30, 3, 2), (30, 3, 3), (30, 5, 2)) * 3
_FILLER_COUNTS = (8, 11)
BUSY_COUNTS = (7, 12)  # how many instructions keep a unit busy beside one of a form. Two, since some ratios resonate
LONG_CHAIN = 300
SLOW_STEPS = 16
DISTANCES = range(16, 720, 16)
CODE_SIZES = (500, 750, 1000, 1500, 2000, 2500, 3000, 3500, 4000, 5000, 6000, 7000, 8000, 12_000)
FAR_CODE_SIZE = 24_000


class Experiments:
    def __init__(self, arch: str) -> None:
        self.arch, self._data = arch, subjects(arch)
        self._core, self._templates = self._data["core"], dict[str, Template]()
        widened = (self._widened(text, w) for text in self._data["forms"] for w in self._data["widths"])
        self.forms = list(dict.fromkeys(widened))
        # Streams that dispatch may limit, each with how many of its instructions stand beside one of a form.
        self.streams = [(tuple(fillers), count) for fillers in self._core["fillers"] for count in _FILLER_COUNTS]

    def _template(self, text: str) -> Template:
        return self._templates.setdefault(text, Template(self.arch, text))  # each finds its operands only once

    def _widened(self, text: str, width: str) -> Template:
        return self._template(re.sub(r"\bV\b", width, text).replace("Vmm", f"{width.lower()}mm"))

    def _loop(self, body: Iterable[str], before: Sequence[str] = (), repeats: int = 0) -> Loop:
        lines = tuple(body)
        has_vectors = any("mm" in line and line.startswith("v") for line in lines)
        start = (*self._data["start"], *self._data["start_vectors"] * has_vectors, *before)
        return Loop(lines, repeats or max(_LOOP_INSTRUCTIONS // len(lines), 1), start)

    def _mixture(self, texts: Sequence[str], count: int, pool: Sequence[int] = ALL) -> list[str]:
        """`count` instructions, which take the templates and the registers in turn."""
        templates, numbers = itertools.cycle(map(self._template, texts)), itertools.cycle(pool)
        return [next(templates).copy(itertools.repeat(next(numbers)), at) for at in range(count)]

    # One form.

    def separator(self, form: Template) -> Template | None:
        text = self._data["separated"].get(form.text)
        return self._template(text) if text else None

    def _copies(self, form: Template, pool: Sequence[int], count: int) -> list[list[str]]:
        """Each has its separator before it."""
        written, before = itertools.cycle(pool), filter(None, [self.separator(form)])
        templates = (*before, form)
        return [[template.copy(written, at) for template in templates] for at in range(count)]

    def alone(self, form: Template) -> Loop:
        """It has `len(ALL)` copies."""
        return self._loop(itertools.chain(*self._copies(form, ALL, len(ALL))))

    def beside(self, form: Template, others: Sequence[str], count: int) -> Loop:
        """It has `len(OWN)` copies, each with `count` other instructions."""
        rest = iter(self._mixture(others, count * len(OWN), BESIDE))
        copies = self._copies(form, OWN, len(OWN))
        return self._loop(line for copy in copies for line in (*copy, *itertools.islice(rest, count)))

    def units(self, form: Template | None = None) -> dict[str, Template]:
        """Those that the form may use, or all. A vector unit is kept busy at the form's own width."""
        kind = form.kind if form else None
        width = max(set(self._data["widths"]).intersection(form.letters if form else ()), default=None)
        return {
            name: self._widened(unit["busy"], width or self._data["widths"][0])
            for name, unit in self._data["units"].items()
            if kind in (None, *unit["beside"])
        }

    def chains(self, form: Template) -> dict[str, tuple[Loop, int, Template | None]]:
        """By field of `Form`: a loop, how often the form stands in it, and any instruction that closes the chain."""
        if given := self._data["chains"].get(form.text):
            return {"latency": (self._loop(given[0]), 1, None), "last_output": (self._loop(given[1]), 1, None)}
        if not (form.inputs and form.outputs):
            return {}
        ends = {"first_input": form.inputs[0], "latency": form.inputs[-1]}
        return {name: self._chain(form, position) for name, position in ends.items()}

    def _chain(self, form: Template, position: int) -> tuple[Loop, int, Template | None]:
        if form.is_vector(position) == form.is_vector(form.outputs[0]):
            return self._loop(form.chain(position)), 2, None
        back = self.crossing("to_vector" if form.is_vector(position) else "to_general")
        return self._loop([form.linked(position, OWN[0], OWN[0]), back.linked(1, OWN[0], OWN[0])]), 1, back

    def among_additions(self, form: Template) -> list[Loop]:
        return [self._loop(body) for body in self._data["among_additions"].get(form.text, ())]

    def microcoded(self) -> dict[str, Loop]:
        return {name: self._loop(each["body"], each["before"], 4) for name, each in self._data["microcoded"].items()}

    def crossing(self, direction: str) -> Template:
        return self._template(self._data["crossing"][direction])

    def round_trip(self) -> Loop:
        return self._chain(self.crossing("to_vector"), 1)[0]

    # The core.

    def only(self, fillers: tuple[str, ...]) -> Loop:
        return self._loop(self._mixture(fillers, len(fillers) * len(ALL)))

    def latencies(self) -> dict[str, tuple[Loop, Loop | None]]:
        """By field of `Core`: a chain, and any part of it that does not count."""
        return {
            name: (
                self._loop(each["chain"], each.get("before", ())),
                self._loop(each["less"]) if "less" in each else None,
            )
            for name, each in self._data["latencies"].items()
        }

    def taken_branch(self) -> Loop:
        return self._loop(self._core["taken_branch"], repeats=32)

    def queue(self, scheduler: str) -> tuple[Loop, Template]:
        """A long chain that starts afresh in each turn, and its link. Turns overlap by as much as may wait."""
        data = self._data["schedulers"][scheduler]
        link, restart = self.units()[data["units"][0]], self._template(data["restart"])
        fresh = [restart.filled([number]) for number in OWN[:2]]
        return self._loop([*fresh, *link.chain(link.inputs[0]) * (LONG_CHAIN // 2)]), link

    def tangles(self, scheduler: str) -> list[Loop]:
        """Random dependencies among a few registers, whose cycles show how well the scheduler chooses ports.

        Some have several copies of a short tangle side by side, as ciphers do.
        """
        draw, mixture = random.Random(0), self._data["schedulers"][scheduler]["mixture"]
        loops = []
        for length, registers, copies in _TANGLES:
            drawn = map(self._template, draw.choices(mixture, k=length))
            steps = [(each, draw.sample(range(registers), len(each.letters))) for each in drawn]
            body = (each.filled([ALL[c * registers + n] for n in own]) for each, own in steps for c in range(copies))
            loops.append(self._loop(body))
        return loops

    def slow_chain(self) -> Loop:
        """It has one step."""
        return self._loop([self._core["slow_step"]], self._core["slow"])

    def windows(self) -> dict[str, dict[int, Loop]]:
        """Slow chains at each distance from one another. Two overlap only while all between them can be in flight."""
        chain = [*self._core["slow"], *[self._core["slow_step"]] * SLOW_STEPS]
        return {
            name: {count: self._loop([*chain, *self._mixture([text], count)], repeats=1) for count in DISTANCES}
            for name, text in self._core["in_flight"].items()
        }

    def straight_code(self, kind: str, size: int) -> Loop:
        """`kind` is `short_code` or `long_code`. It has about `size` instructions."""
        body = self._mixture(self._core[kind], len(self._core[kind]) * len(ALL))
        return self._loop(body, repeats=size // len(body))

    def extensions(self) -> dict[str, Loop]:
        return {name: self._loop([each.example], repeats=8) for name, each in extensions(self.arch).items()}

    @functools.cached_property
    def loops(self) -> list[Loop]:
        return list(dict.fromkeys(filter(None, self._loops())))

    def _loops(self) -> Iterator[Loop | None]:
        yield from (self.round_trip(), self.taken_branch(), self.slow_chain())
        yield from self.extensions().values()
        yield from (self.only(fillers) for fillers, _ in self.streams)
        yield from itertools.chain(*self.latencies().values())
        yield from (loop for scan in self.windows().values() for loop in scan.values())
        yield from (self.straight_code("short_code", size) for size in CODE_SIZES)
        yield self.straight_code("long_code", FAR_CODE_SIZE)
        yield from self.microcoded().values()
        for scheduler in self._data["schedulers"]:
            yield from (self.queue(scheduler)[0], *self.tangles(scheduler))
        for form in (*self.forms, *filter(None, map(self.separator, self.forms)), *self.units().values()):
            yield from (self.alone(form), *self.among_additions(form))
            yield from (self.beside(form, *stream) for stream in self.streams)
            yield from (loop for loop, _, _ in self.chains(form).values())
            for busy in self.units(form).values():
                yield self.alone(busy)
                yield from (self.beside(form, [busy.text], count) for count in BUSY_COUNTS)
