"""Machine states that bring out an instruction's corners, and what the IR makes of them."""

import functools
import math
import random

from ctcheck.isa import floating
from ctcheck.isa.building import ones
from ctcheck.isa.operations import evaluate
from tests.isa.processor import CODE_PAGE, INSTRUCTION, LINE, MAPPABLE, State

_LONGEST_RUN = 40  # elements of a string instruction
_SYSTEM_REGION = 0xE000_0000  # of Cortex-M
_ADDRESS_ARGUMENTS = {
    **dict.fromkeys(("load", "store", "load_masked", "store_masked", "touch"), (0,)),
    "copy_memory": (0, 1, 2),
    "fill_memory": (0, 2),
}
_NUMBERS = (0.0, 0.5, 1.0, 1.5, 2.5, 3.0, 1e-7, 1e-40, 1e-310, 65520.0, 2.0**31, 2.0**32, 2.0**63, 2.0**64, math.inf)


class UnrunnableError(Exception):
    """The state sends the instruction to memory that the runner cannot provide."""


def _integer_edge(rng, width):
    top = 1 << width - 1
    near = rng.choice((0, 0, top, 1 << rng.randrange(width), 1 << width // 2))
    return (near + rng.choice((-1, 0, 0, 1))) & ones(width)


def _float_edge(rng, width):
    nan = floating.infinity(width) | rng.choice((1, floating.quiet_bit(width), rng.randrange(1, 1024)))
    number = rng.choice((rng.choice(_NUMBERS), rng.uniform(0, 300)))
    return rng.getrandbits(1) << width - 1 | (nan if rng.random() < 0.15 else floating.encode(width, number))


def _lanes(width, make):
    return sum((make() & ones(width)) << at for at in range(0, 512, width))


@functools.cache
def _pools():
    """512-bit values: some for data, and some that can be part of an address."""
    rng = random.Random(0)
    data = [rng.getrandbits(512) for _ in range(600)] + [0, ones(512)] * 30
    for width in (8, 16, 32, 64):
        for _ in range(150):
            data.append(_lanes(width, functools.partial(_integer_edge, rng, width)))
        for _ in range(40):
            data.append(_lanes(width, functools.partial(rng.randrange, width + 4)))
        for _ in range({16: 30, 32: 150, 64: 150}.get(width, 0)):
            data.append(_lanes(width, functools.partial(_float_edge, rng, width)))
    pointers = [_lanes(64, lambda: rng.randrange(1 << 32, 3 << 32, 64)) for _ in range(100)]
    pointers += [_lanes(64, lambda: rng.randrange(1 << 32, 3 << 32)) for _ in range(30)]
    indices = [_lanes(width, lambda: rng.randrange(-30, 40)) for width in (32, 64) for _ in range(40)]
    return data, pointers + indices + [0] * 15 + [64] * 10 + data[:20]


@functools.cache
def _background(widths):
    rng = random.Random(1)
    return {name: rng.getrandbits(width) for name, width in widths}


class Subject:
    """One instruction, with its meaning."""

    def __init__(self, cpu, encoding, instruction, meaning):
        self.cpu, self.encoding, self.instruction, self.meaning = cpu, encoding, instruction, meaning
        used = {name for op in meaning.ops for name in (op.out, *op.args)} | {meaning.target, meaning.condition}
        self.registers = [name for name in cpu.widths if name in used or name in cpu.arch.flags]
        self.has_choices = any(op.kind in _CHOICES for op in meaning.ops)
        sizes = [op.width for op in meaning.ops if op.kind in _ADDRESS_ARGUMENTS]
        self.may_object = max(sizes, default=128) >= 128  # to a misaligned vector, or to a value that is no address
        self.may_object |= any(op.kind == "set_mode" for op in meaning.ops)  # to reserved bits
        self.addressing = _address_sources(meaning)
        # A register that the meaning wrongly leaves out must hold something that shows up.
        self._background = _background(tuple(cpu.widths.items())) | {cpu.arch.thread_pointer: 1 << 32}

    def random_state(self, rng, aligned=False):
        """A state to start from and the IR's prediction for it, or None if no state was found that can run."""
        for _ in range(60):
            values = _Values(rng, self.addressing, self.cpu.arch.code_mark * (self.meaning.flow != "next"))
            drawn = {name: values.register(name) & ones(self.cpu.widths[name]) for name in self.registers}
            drawn |= {flag: rng.getrandbits(1) for flag in self.cpu.arch.flags}
            drawn[self.cpu.arch.thread_pointer] = rng.randrange(1 << 32, 2 << 32, 64)
            if self.cpu.arch.word_bytes == 4:
                drawn[self.cpu.arch.thread_pointer] = 0
                drawn["sp"] = drawn.get("sp", 0) & -4  # Cortex-M has no lower bits
            before = State(self._background | drawn, {})
            try:
                predicted = self.predict(before, new_line=values.line)
            except UnrunnableError:
                continue
            if self.cpu.arch.word_bytes == 4 and max(before.memory, default=0) >= _SYSTEM_REGION:
                continue
            if not (aligned and self.may_object and values.first_access % LINE):
                return before, predicted
        return None

    def predict(self, before, choice=0, new_line=None):
        """The state after the instruction, if every bit that the machine may choose is `choice`."""
        run = Run(before, choice, new_line, self.cpu.reserved)
        for _ in range(_LONGEST_RUN):
            pc = run.step(self.meaning, INSTRUCTION + len(self.encoding))
            if pc != INSTRUCTION:
                break
        # With 32 bits, an odd address has no meaning, and on Cortex-M a high one returns from an exception.
        is_odd = self.cpu.arch.word_bytes == 4 and (pc & 1 or pc >= _SYSTEM_REGION or run.values["sp"] & 3)
        if 0 <= pc - INSTRUCTION < len(self.encoding) or pc not in MAPPABLE or is_odd:
            raise UnrunnableError
        return State({name: run.values[name] for name in before.registers}, run.memory, pc)


def _address_sources(meaning):
    """The names that addresses, counts and jump targets are computed from, with "memory" for what is loaded."""
    wanted = {meaning.target, meaning.condition if meaning.target == INSTRUCTION else ""}
    for op in reversed(meaning.ops):
        if op.out and op.out in wanted:
            wanted |= {"memory"} if op.kind.startswith("load") else set(op.args)
        wanted |= {op.args[at] for at in _ADDRESS_ARGUMENTS.get(op.kind, ())}
    return wanted


class _Values:
    def __init__(self, rng, addressing, code_mark):
        self._marks = _lanes(32, lambda: code_mark) if code_mark else 0  # so that a loaded word can be jumped to
        self._rng, self._addressing, self._drawn = rng, addressing, []
        self.first_access = 0
        self._likeness = rng.choice((0, 0, 0.7))

    def register(self, name):
        rng, (data, addresses) = self._rng, _pools()
        value = rng.choice(addresses if name in self._addressing else data)
        if self._drawn and rng.random() < self._likeness:  # comparisons need operands that are equal, or nearly
            value = rng.choice(self._drawn) ^ rng.choice((0, value & 0xFF << 8 * rng.randrange(16)))
        self._drawn.append(value)
        return value

    def line(self, start):
        """The line that a first access at `start` finds, with its lanes in step with that address."""
        self.first_access = self.first_access or start
        data, turn = (self.register("memory") | self._marks).to_bytes(LINE, "little"), -start % LINE
        return data[turn:] + data[:turn]


_CHOICES = {
    "unknown": lambda choice, *_: -choice,
    "random": lambda choice: -choice,
    "sign_pointer": lambda choice, pointer, _: pointer ^ -choice << 48,
    "authenticate": lambda choice, pointer, _: pointer ^ -choice << 48,
}


class Run:
    def __init__(self, before, choice, new_line, reserved=CODE_PAGE):
        self._reserved = reserved
        self.values, self.memory = dict(before.registers), dict(before.memory)
        self._before, self._choice, self._new_line = before, choice, new_line

    def step(self, meaning, following):
        values = self.values
        for kind, width, out, names, lane in meaning.ops:
            args = [values[arg] if isinstance(arg, str) else arg for arg in names]
            if kind in _CHOICES:
                values[out] = _CHOICES[kind](self._choice, *args) & ones(width)
            elif hasattr(self, "do_" + kind):
                values[out] = getattr(self, "do_" + kind)(width, args[0] & ones(64), *args[1:])
            else:
                values[out] = evaluate(kind, width, lane, args)
        if meaning.flow in ("next", "trap") or (meaning.flow == "branch" and not values[meaning.condition]):
            return following
        return values[meaning.target] if isinstance(meaning.target, str) else meaning.target

    def _span(self, address, width):
        """The lines around an access, with a margin that shows one that is really wider."""
        starts = range((address - 8) // LINE * LINE, address + width // 8 + 8, LINE)
        for start in starts:
            if start not in self.memory:
                if start not in MAPPABLE or start in self._reserved or self._new_line is None:
                    raise UnrunnableError
                self.memory[start] = self._before.memory[start] = self._new_line(address)
        return starts, int.from_bytes(b"".join(self.memory[at] for at in starts), "little"), 8 * (address - starts[0])

    def do_address(self, width, address):
        return address

    def do_touch(self, width, address):
        self._span(address, width)

    def do_load(self, width, address, mask=-1):
        _, content, shift = self._span(address, width)
        return content >> shift & mask & ones(width)

    def do_store(self, width, address, value, mask=-1):
        starts, content, shift = self._span(address, width)
        content ^= (content ^ value << shift) & (mask & ones(width)) << shift
        for at in starts:
            self.memory[at] = (content >> 8 * (at - starts[0]) & ones(8 * LINE)).to_bytes(LINE, "little")

    do_load_masked, do_store_masked = do_load, do_store

    def do_copy_memory(self, width, to, source, count):
        for at in _offsets(width, count):
            self.do_store(width, to + at, self.do_load(width, source + at))

    def do_fill_memory(self, width, to, value, count):
        for at in _offsets(width, count):
            self.do_store(width, to + at, value)


def _offsets(width, count):
    if count > _LONGEST_RUN:
        raise UnrunnableError
    return range(0, count * width // 8, width // 8)
