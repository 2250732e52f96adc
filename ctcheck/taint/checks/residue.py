"""The check of `--wiped`: each place that still holds a secret when a call returns, or when a block is freed."""

from collections.abc import Collection, Iterable, Iterator

from ctcheck.isa.operations import mask
from ctcheck.taint.context import Context
from ctcheck.taint.domains.regions import FARTHEST, PAGE_BITS, Allocation, Argument, Data, HeapBlock, Region
from ctcheck.taint.domains.state import State
from ctcheck.taint.domains.values import Value, secret_bits
from ctcheck.taint.log import Spot
from ctcheck.taint.semantics.blame import NARROW_VECTOR, Blame, upper, written_bits
from ctcheck.taint.semantics.freeing import blocks_behind

LIVE_BLOCKS = "Blocks of the heap that hold secrets and are not freed are the caller's to wipe."
RESULT = "The result is secret, and is the caller's to wipe."
_UNPLACED_FREE = "cannot tell which block this frees, and one holds a secret"


class Residue(Blame):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._log, convention = context.log, context.program.convention
        self._arguments = {*convention.arguments, *convention.vector_arguments} - {convention.result}
        self._written: dict[str, int] = {}  # the bits of each register that the first `_blocks_seen` write
        self._blocks_seen = 0
        self._has_moved = self._has_lost_secret = False
        self._unplaced_frees: dict[int, None] = {}
        symbols = map(context.image.lookup, context.settings.secret_globals)
        self._secret_globals = [range(each.address, each.address + each.size) for each in symbols]

    def returned(self, state: State) -> None:
        spots = (*self._in_registers(state), *self._on_stack(state), *self._elsewhere(state))
        self._log.residues.update(dict.fromkeys(spots))
        self._check_copies(state)
        self._check_lost_blocks()
        self._log.hints.realignment = max(self._log.hints.realignment, self._context.stack.widest_realignment())

    def freed(self, state: State, pointer: Value) -> None:
        address, (blocks, may_be_any) = self._context.address, blocks_behind(pointer, state.constraints)
        for block in blocks:
            for start, end, write in _secrets_in(state, block):
                self._log.residues[Spot("heap", write, start, end, freed=address)] = None
        if may_be_any:
            self._unplaced_frees[address] = None
            if _has_secret_block(state, self._context.layout.regions):
                self._context.doubt(_UNPLACED_FREE)

    def may_forget(self, state: State, first: int) -> None:
        self._has_lost_secret = self._has_lost_secret or _has_secret_block(state, self._context.layout.regions[first:])

    def _check_lost_blocks(self) -> None:
        """No state need show such a block. It may have been freed in its own loop, so this waits for a return."""
        if self._has_lost_secret:
            self._context.assume(LIVE_BLOCKS)
            for address in self._unplaced_frees:
                self._context.doubt(_UNPLACED_FREE, address)

    def stack_moves(self, state: State) -> None:
        if not self._has_moved and (spot := next(self._on_stack(state), None)):
            self._has_moved = True
            self._log.residues[Spot("heap", spot.write, 0, spot.end - spot.start, freed=self._context.address)] = None

    def clobbered(self, registers: Collection[str]) -> None:
        self._written.update(dict.fromkeys(registers, -1))

    def _in_registers(self, state: State) -> Iterator[Spot]:
        context, blame = self._context, state.blame
        has_result = not (context.placement and context.placement.is_void)
        for name, width in context.arch.registers.items():
            secret = secret_bits(state.registers[name]) & mask(width)
            is_suspected = self._log.is_suspicious and not context.settings.from_start and name in self._arguments
            if secret and is_suspected and name not in context.secret_arguments:
                secret &= self._ever_written(name)
            if secret and has_result and name == context.program.convention.result:
                context.assume(RESULT)
            elif secret:
                yield Spot("registers", blame.get(name if secret & NARROW_VECTOR else upper(name)), name=name)

    def _ever_written(self, name: str) -> int:
        """An argument that the contract leaves out may count as secret, but is none where nothing has written it."""
        blocks, registers = list(self._log.blocks), self._context.arch.registers
        for step in (step for block in blocks[self._blocks_seen :] for step in block.steps if step[1] in registers):
            if self._written.get(step[1]) != -1:
                self._written[step[1]] = self._written.get(step[1], 0) | written_bits(step)
        self._blocks_seen = len(blocks)
        return self._written.get(name, 0)

    def _on_stack(self, state: State) -> Iterator[Spot]:
        """The arguments there are the caller's, unless the call has changed any. So is a result of Go's assembly."""
        context, stack = self._context, self._context.layout.stack
        top = FARTHEST if self.has_changed_arguments else self.first_argument - stack.origin
        result = context.stack.arguments_end if context.image.is_go else None
        for start, end, write in _secrets_in(state, stack):
            if start < top and (result is None or not result <= start < end <= result + context.layout.word):
                yield Spot("stack", write, start, min(end, top))
        if secret_bits(state.memory.spread_of(stack.left_out)):
            yield Spot("stack", state.blame.get(stack), context.stack.arguments_end, FARTHEST)

    def _check_copies(self, state: State) -> None:
        """An argument that is passed as a pointer to a copy lies in the caller's frame, like those on the stack."""
        sizes = dict(self._context.placement.copies if self._context.placement else ())
        for region in (each for each in self.changed if isinstance(each, Argument) and each.name in sizes):
            for start, _, write in _secrets_in(state, region):
                if start < sizes[region.name]:
                    self._context.doubt("this may leave a secret in its copy of an argument. Wipe that", write)
                    break

    def _elsewhere(self, state: State) -> Iterator[Spot]:
        layout, memory = self._context.layout, state.memory
        regions = dict.fromkeys([*(layout.region_of(key) for key in memory.pages), *memory.spreads])
        for region in regions:
            if isinstance(region, Data):
                for start, end, write in _secrets_in(state, region):
                    yield from (Spot("global", write, *part) for part in self._undeclared(start, end))
            elif isinstance(region, HeapBlock):
                if not secret_bits(memory.word(region.mark)) and next(_secrets_in(state, region), None):
                    self._context.assume(LIVE_BLOCKS)
            elif type(region) is Allocation and next(_secrets_in(state, region), None):
                self._context.doubt(f"this leaves a secret in {region.name}", self._context.caller)

    def _undeclared(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        """The parts that are in no secret global."""
        for declared in sorted(self._secret_globals, key=lambda each: each.start):
            if declared.start < end and start < declared.stop:
                if start < declared.start:
                    yield start, declared.start
                start = declared.stop
        if start < end:
            yield start, end


def _has_secret_block(state: State, regions: Iterable[Region]) -> bool:
    return any(next(_secrets_in(state, each), None) for each in regions if isinstance(each, HeapBlock | Argument))


def _secrets_in(state: State, region: Region) -> Iterator[tuple[int, int, int | None]]:
    """Where each run of bytes that may hold one starts and ends, from the region's base, and what has written it."""
    memory, blame = state.memory, state.blame
    first, last = region.start, region.end
    if isinstance(region, Allocation):
        least, most = state.constraints.range(region.size)
        first, last = region.origin, region.origin + (most if 0 <= least <= most < FARTHEST else FARTHEST)
    keys = {key for key in (*memory.pages, *region.near) if first >> PAGE_BITS <= key <= last - 1 >> PAGE_BITS}
    for key in sorted(keys):
        for index, secret in enumerate(map(secret_bits, memory.page(region, key))):
            at = (key << PAGE_BITS) + 8 * index
            secret &= mask(8 * min(max(last - at, 0), 8)) & ~mask(8 * min(max(first - at, 0), 8)) if secret else 0
            if secret:
                start, end = at + ((secret & -secret).bit_length() - 1 >> 3), at + (secret.bit_length() + 7 >> 3)
                yield start - region.origin, end - region.origin, blame.get(at) or blame.get(region)
    has_other_pages = len(keys) <= (last - 1 >> PAGE_BITS) - (first >> PAGE_BITS) and first < last
    if has_other_pages and secret_bits(memory.spread_of(region)):
        yield first - region.origin, last - region.origin, blame.get(region)
