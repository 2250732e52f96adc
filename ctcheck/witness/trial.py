"""One traced run of a target on given inputs."""

import functools
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from ctcheck.binary.image import Image
from ctcheck.execute.blocks import Block, Site
from ctcheck.execute.call import place_arguments, run_calls
from ctcheck.execute.identity import QUESTIONS, Identity
from ctcheck.execute.machine import ConcreteMachine
from ctcheck.execute.memory import Memory, StopError
from ctcheck.isa.building import ones
from ctcheck.isa.operations import VARIABLE_LATENCY
from ctcheck.platform.calls import plan_call
from ctcheck.platform.library import FUNCTIONS
from ctcheck.target import RandomSource, Target
from ctcheck.witness.inputs import CPU, MOST_BYTES, PROCESSORS, RANDOM, Field, Inputs, Shape, place_text

_CAPABILITY_MODELS = [name for name, function in FUNCTIONS.items() if function.effect == "ask_kernel"]
_HARDWARE_CAPABILITIES = 16  # AT_HWCAP


@dataclass(frozen=True)
class _Baseline(Identity):
    """A processor with no optional feature, on which libraries fall back to their portable code."""

    def answer(self, mnemonic: str, operands: str, out: str, question: list[int]) -> int:
        full = super().answer(mnemonic, operands, out, question)
        is_optional = mnemonic == "cpuid" and question[0] in (1, 7, 0x80000001) and out in ("rbx", "rcx")
        return 0 if is_optional else full


def start_of(block: Block) -> int:
    return block.instructions[0].address if block.instructions else block.sites[0].address


class Trial(ConcreteMachine):
    """Memory and arguments are set up at once, and `make_calls` runs them."""

    def __init__(
        self, target: Target, shape: Shape, inputs: Inputs, step_limit: int, memory: Memory | None = None
    ) -> None:
        processor = PROCESSORS[inputs.get(CPU, 0)]
        identity = {"generic": Identity(), "baseline": _Baseline()}.get(processor) or Identity(vendor=processor)
        seed = inputs.get(RANDOM, 0)
        super().__init__(shape.image, trace=True, step_limit=step_limit, seed=seed, identity=identity, memory=memory)
        self.target, self.shape, self.inputs, self.step_limit = target, shape, inputs, step_limit
        self.named = place_arguments(self, target.contract, inputs)
        self._sources = _source_addresses(self.image, target)
        self._first_stack = self.registers[self.arch.stack_pointer]
        self._first_random = self.random.getstate()
        self.stopped = False
        self.outside: set[int] = set()  # where the run met a model, an import or an IFUNC
        self._set_globals()
        if target.settings.from_start:
            try:
                self.start(_constructors(self.image, target))
            except StopError:
                self.stopped = True
            self._set_globals()

    def _set_globals(self) -> None:
        for field in self.shape.fields(self.inputs):
            if field.address is not None:
                with suppress(StopError):  # bytes that cannot be written stop any run that reads them
                    self.memory.write(field.address, self.inputs[field.name].to_bytes(field.size, "little"), force=True)

    def make_calls(self) -> None:
        self.stopped = self.stopped or run_calls(self, self.target.contract, self.named).stopped is not None

    def block_at(self, address: int) -> Block:
        if address in self._sources or self.image.import_at(address) or self.image.ifunc_at(address):
            self.outside.add(address)
        if source := self._sources.get(address):
            return _model(address, source.function, lambda machine: _fill_randomly(machine, address, source))
        block = super().block_at(address)
        if block.model:
            self.outside.add(address)
        if block.model in _CAPABILITY_MODELS and isinstance(self.identity, _Baseline):
            return _model(
                address, block.model, lambda machine: 3 * (_argument(machine, address, 0) == _HARDWARE_CAPABILITIES)
            )
        return block

    def blocks(self) -> list[Block]:
        """Each that was run, once."""
        return list(dict.fromkeys(block for block, _ in self.visits))

    def drew_random_bytes(self) -> bool:
        return self.random.getstate() != self._first_random

    def asked_about_processor(self) -> bool:
        return any(
            block.model in _CAPABILITY_MODELS or any(each.mnemonic in QUESTIONS for each in block.instructions)
            for block in self.blocks()
        )

    def globals_read(self) -> list[Field]:
        """The public variables that were read before they were written. A new process has no others."""
        first_access: dict[int, Site] = {}
        for block, seen in () if self.host else self.visits:
            for site, value in zip(block.sites, seen, strict=False):
                if site.size:
                    first_access.setdefault(value, site)
        reads = ((address, site.size) for address, site in first_access.items() if site.kind == "load")
        return [field for address, size in reads if (field := self.shape.add_global(address, size))]

    def describe(self, visit: int, position: int) -> str:
        """What was seen at one site of one visit."""
        block, seen = self.visits[visit]
        site, value = block.sites[position], seen[position]
        meanings = [self.arch.lift(each) for each in block.instructions if each.address == site.address]
        ops = [op for meaning in meanings for op in meaning.ops]
        if site.kind == "latency":
            op = next(op for op in ops if op.kind in VARIABLE_LATENCY)
            return "works on " + " and ".join(
                f"{value >> n * op.width & ones(op.width):#x}" for n in range(len(op.args))
            )
        if site.kind == "branch":
            transfers_control = any(meaning.flow != "next" for meaning in meanings)  # a model or `rep movs` does not
            return f"goes to {self._place(value)}" if transfers_control else f"counts {value}"
        if not site.size and any(op.kind.endswith("masked") for op in ops):
            return f"has the mask {value:#x}"
        verb = {"load": "reads", "store": "writes", "touch": "touches"}[site.kind]
        return f"{verb} {self._place(value)}"

    def _place(self, address: int) -> str:
        if self.image.section_at(address) or self.image.import_at(address):
            return place_text(self.image, address)
        bases = {buffer.name: self.named[buffer.name] for buffer in self.target.contract.buffers}
        name, base = min({**bases, "stack": self._first_stack}.items(), key=lambda pair: abs(address - pair[1]))
        return f"{name}{address - base:+#x}" if abs(address - base) <= 8 * MOST_BYTES else f"{address:#x}"


@functools.lru_cache(maxsize=8)
def _constructors(image: Image, target: Target) -> tuple[int, ...]:
    from ctcheck.binary.start import start_of

    return start_of(image, [image.lookup(call.function).address for call in target.contract.calls]).constructors


def _source_addresses(image: Image, target: Target) -> dict[int, RandomSource]:
    sources = target.settings.random_sources
    return {address: source for source in sources for address in image.addresses_of(source.function)}


def _argument(machine: ConcreteMachine, function: int, index: int) -> int:
    return machine.read(plan_call(machine.image, function).argument(index))


def _fill_randomly(machine: ConcreteMachine, function: int, source: RandomSource) -> int:
    size = min(_argument(machine, function, source.length), MOST_BYTES)
    machine.memory.write(_argument(machine, function, source.buffer), machine.random.randbytes(size))
    return 0


def _model(address: int, name: str, function: Callable[[ConcreteMachine], int]) -> Block:
    return Block((), (Site(address, "branch"),), lambda machine: (machine.leave(function(machine)), (0,)), name)
