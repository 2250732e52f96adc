"""What the engine knows of an image under some settings, whatever the contract. None of it depends on a run."""

import functools
import re
from typing import TYPE_CHECKING, Any

from ctcheck.binary.image import Image
from ctcheck.code import graph
from ctcheck.code.code import code_of
from ctcheck.errors import InputError
from ctcheck.isa.ir import Decoded, Meaning, Op
from ctcheck.platform.calls import plan_call
from ctcheck.taint.blocks import Block, Compiler
from ctcheck.target import Settings

if TYPE_CHECKING:
    from ctcheck.binary.copies import Copy
    from ctcheck.taint.inlined import InlinedReleases
    from ctcheck.taint.points_to.functions import Functions

_NOT_TIMED = ("unknown", "load", "load_masked", "address")
# Their data is in memory, or beyond the low `width` bits of an argument, so only the result shows it.
_TIMED_RESULTS = ("load", "load_masked", "extract", "shuffle", "lookup")


class Program:
    def __init__(self, image: Image, settings: Settings) -> None:
        self.image = image
        self.settings = settings
        self.code = code_of(image)
        self.arch = self.code.arch
        if settings.policy == "dit" and self.arch.has_data_independent_timing is None:
            raise InputError(
                f"no list says which instructions of {image.arch} take a fixed time. Use the default policy."
            )
        self.convention = self.arch.go_convention if image.is_go else self.arch.convention  # of most of the code
        self.preserved = (*self.convention.callee_saved, *self.convention.saved_vectors)
        # A word is tracked whole, whatever its size: no operation reads more of it than the machine has.
        self.widths = {
            name: 64 if width == 8 * self.arch.word_bytes else width for name, width in self.arch.registers.items()
        }
        self.compiler = Compiler(self.arch, self.convention.callee_saved)
        self.plan_call = functools.cache(functools.partial(plan_call, image))
        self.block = functools.cache(self._compile)
        self.variable_name = functools.cache(self._variable_name)
        self.defers = functools.cache(self._defers)
        self.graph = functools.cache(lambda entry: self.code.graph(entry, {}, self.special))
        self.models: dict[int, Any] = {}
        self.special: dict[int, list[tuple[str, Copy]]] = {}  # the random sources and releases, by address
        for name in settings.functions:
            from ctcheck.binary.copies import copies

            for copy in copies(image, name):
                self.special.setdefault(copy.address, []).append((name, copy))
        self.pins = {image.lookup(pin).address for pin in settings.pins if "=" not in pin}

    @functools.cached_property
    def functions(self) -> "Functions":
        from ctcheck.taint.points_to.functions import Functions

        return Functions(self.image, self.settings.trust_pointers)

    @functools.cached_property
    def inlined(self) -> "InlinedReleases":
        from ctcheck.taint.inlined import InlinedReleases

        return InlinedReleases(self.code, self.settings)

    def pinned(self, targets: list[int]) -> list[int]:
        """Of the implementations that code can choose from, those that the user has asked for."""
        return [target for target in targets if target in self.pins] or targets

    def _variable_name(self, address: int) -> str:
        place = self.image.locate(self.functions.behind(address) if self.is_stub(address) else address, lines=False)
        return place.function + (f"+{place.offset:#x}" if place.offset else "")

    def starts_function(self, address: int) -> bool:
        function = self.image.function_at(address)
        return function.address == address if function else not self.image.is_code(address)

    def is_stub(self, address: int) -> bool:
        return self.image.role_at(address) == "stubs"

    def text_at(self, address: int) -> str:
        instruction = self.code.instruction_at(address)
        return self.text_of(instruction) if instruction else ""

    def text_of(self, instruction: Decoded) -> str:
        """With addresses by name, since the image's own would mean nothing to the reader."""
        target = self.arch.flow(instruction)[1]
        if target is None:
            addresses = (op.args[0] for op in self.arch.lift(instruction).ops if op.kind == "address")
            target = next((each for each in addresses if isinstance(each, int)), None)
        if target is None or not (self.image.section_at(target) or self.image.import_at(target)):
            return instruction.text
        return re.sub(self.arch.address_text, lambda _: self.variable_name(target), instruction.text, count=1)

    def _defers(self, address: int) -> bool:
        """Whether the Go function around an address has deferred calls."""
        function = self.image.function_at(address)
        if function is None:
            return True
        targets = (self.arch.flow(each)[1] for each in self.code.instructions_in(function.address, function.size))
        return not set(self.image.addresses_of("runtime.deferreturn")).isdisjoint(targets)

    def _compile(self, block: graph.Block) -> Block:
        section = self.image.section_at(block.start)
        if not section or not block.instructions:
            return Block(self.compiler, block, [Meaning((), "unsupported", note="these bytes are not an instruction")])
        meanings = self.code.meanings(block.instructions)
        if self.settings.policy == "dit":
            meanings = [self._under_policy(*pair) for pair in zip(block.instructions, meanings, strict=True)]
        self._mark_requests(section.read(block.start, block.end - block.start), block, meanings)
        self._mark_releases(block, meanings)
        count = next((index + 1 for index, meaning in enumerate(meanings) if meaning.flow != "next"), len(meanings))
        return Block(self.compiler, block, meanings[:count])

    def _under_policy(self, instruction: Decoded, meaning: Meaning) -> Meaning:
        if (is_listed := self.arch.has_data_independent_timing) and is_listed(instruction):
            return meaning
        ops: list[Op] = []
        for op in meaning.ops:
            if op.kind not in _NOT_TIMED:
                ops.append(Op("timed", op.width, "", op.args[1:2] if op.kind == "insert" else op.args))
            if op.kind == "copy_memory":
                ops.append(Op("timed_memory", op.width, "", op.args[1:]))
            ops.append(op)
            if op.kind in _TIMED_RESULTS:
                ops.append(Op("timed", op.width, "", (op.out,)))
            elif op.kind == "insert":  # the bits that it keeps are inputs too, but for those above an SSE register
                ops.append(Op("timed", min(op.width, 128), "", (op.out,)))
        return meaning._replace(ops=tuple(ops))

    def _mark_releases(self, block: graph.Block, meanings: list[Meaning]) -> None:
        numbers = {each.address: index for index, each in enumerate(block.instructions)}
        for number, point in enumerate(self.inlined.points_near(block.start) if self.settings.releases else ()):
            if (index := numbers.get(point.address)) is not None:
                release = Op("release", 64, "", (number, point.register or self.arch.stack_pointer))
                meanings[index] = meanings[index]._replace(ops=(release, *meanings[index].ops))

    def _mark_requests(self, code: bytes, block: graph.Block, meanings: list[Meaning]) -> None:
        marker, arguments, result = self.arch.client_request
        if marker in code:
            for index, each in enumerate(block.instructions):
                if code.startswith(marker, each.address - block.start):
                    count = sum(other.address < each.address + len(marker) for other in block.instructions[index:])
                    request = Meaning((Op("client_request", 64, result, (arguments, result)),))
                    meanings[index : index + count] = [*[Meaning(())] * (count - 1), request]


@functools.lru_cache(maxsize=8)
def program(image: Image, settings: Settings) -> Program:
    return Program(image, settings)
