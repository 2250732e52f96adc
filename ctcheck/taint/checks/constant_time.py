"""The constant-time check: each place where a secret is revealed is a finding."""

from collections.abc import Iterable, Sequence

from ctcheck.findings import Kind
from ctcheck.taint.blocks import Instruction
from ctcheck.taint.context import Context
from ctcheck.taint.domains.ranges import AccessRange
from ctcheck.taint.domains.regions import Argument, Data, Region
from ctcheck.taint.domains.state import State
from ctcheck.taint.domains.values import secret_bits
from ctcheck.taint.log import Leak
from ctcheck.taint.notes import INEXACT_LOAD, INEXACT_STORE, UNBOUNDED_STORE, Trail
from ctcheck.taint.observers import Observer

_LONGEST_NOTED = 1 << 12
_WIDEST_OPERAND = 64


class ConstantTime(Observer):
    is_stepwise = False

    def __init__(self, context: Context) -> None:
        self.context = context

    def reveal(self, kind: Kind, state: State) -> None:
        context, log = self.context, self.context.log
        if state.overrun:  # what lies outside a buffer only counts as secret
            context.doubt(*state.overrun)
        elif (kind, context.address) not in log.leaks:
            sites = [frame.call_site for frame in reversed(context.frames) if frame.call_site]
            in_model = context.block is None and sites[:1] == [context.caller]
            loop = context.widening[-1] if context.widening else None
            log.leaks[kind, context.address] = Leak(tuple(sites[in_model:]), self._trail_to(kind, state), loop)
            log.hints.holders[context.address] = context.frames[-1].function
            log.hints.early_leaks += not log.hints.widened
            log.hints.suspects = len(log.hints.widened)

    def _trail_to(self, kind: Kind, state: State) -> Trail | None:
        return None


class Explained(ConstantTime):
    """Also notes how each secret got where it is, and which `operands` of each instruction hold one.

    Each register has a trail in the state. Memory has one for each byte: that of its latest secret.
    """

    is_stepwise = is_about_secrets = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.operands: dict[int, set[str]] = {}
        self._current: Trail | None = None  # of the secret in hand
        self._instruction: Instruction | None = None
        self._written: list[AccessRange] = []
        self._bytes: dict[int, Trail] = {}
        self._regions: dict[Region, Trail] = {}

    def given(self, at: int, trail: Trail) -> None:
        self._bytes[at] = trail

    def before(self, state: State, instruction: Instruction | None) -> None:
        names = instruction.read if instruction else self.context.program.convention.arguments[:3]
        secrets = [name for name in names if name in state.trails or secret_bits(state.registers[name])]
        self._instruction, self._current = instruction, _shortest(state, secrets) if secrets else None
        if instruction and secrets:
            self.operands.setdefault(instruction.decoded.address, set()).update(secrets)

    def access(self, state: State, areas: Sequence[AccessRange], writing: bool) -> None:
        if writing:
            self._written += areas
        elif areas and (secret := _secret_in(state, area := areas[0])):
            at = area.start + ((secret & -secret).bit_length() - 1) // 8 * bool(area.certain)
            is_input = area.certain and isinstance(area.region, Argument) and secret_bits(area.region.filler)
            found = self._bytes.get(at) or (None if is_input else self._regions.get(area.region))
            is_blurred = not area.certain and not (isinstance(area.region, Argument) and area.region.role == "secret")
            self._current = self._extended(
                found or Trail(None, self._name(area, at)), "loaded", INEXACT_LOAD * is_blurred
            )
            self.operands.setdefault(self.context.address, set()).add("memory")

    def after(self, state: State, instruction: Instruction | None) -> None:
        for area in self._written and [area for area in self._written if _secret_in(state, area)]:
            earlier = self._current or Trail(None, "bytes that the code makes secret")
            if self._current and self._current.address == self.context.address:
                earlier = self._current._replace(action="copied")
            is_exact = area.certain == range(area.start, area.end)
            loss = "" if is_exact else UNBOUNDED_STORE if area.assumed else INEXACT_STORE
            self._regions[area.region] = trail = self._extended(earlier, "stored", loss)
            self._bytes.update(dict.fromkeys(range(area.start, min(area.end, area.start + _LONGEST_NOTED)), trail))
        self._written = []
        computed = None
        for name in instruction.written if instruction else (self.context.program.convention.result,):
            if secret_bits(state.registers[name]):
                state.trails[name] = computed = computed or self._extended(self._current, "computed")
            else:
                state.trails.pop(name, None)

    def _trail_to(self, kind: Kind, state: State) -> Trail | None:
        if self._instruction and kind == "address":
            return _shortest(state, self._instruction.addressing)
        block = self.context.block  # a branch may use a flag or a register as it is, with no step that reads it
        return self._current or (
            _shortest(state, map(str, (block.last.condition, block.last.target))) if block else None
        )

    def _extended(self, trail: Trail | None, action: str, loss: str = "") -> Trail:
        address = self._instruction.decoded.address if self._instruction else self.context.address
        if trail and trail.address == address:
            return trail._replace(loss=loss) if loss else trail
        return Trail(address, action, trail, trail.length + 1 if trail else 0, loss)

    def _name(self, area: AccessRange, at: int) -> str:
        offset = at - area.region.origin
        if isinstance(area.region, Data):
            return self.context.program.variable_name(offset)
        return (
            f"{area.region.name}[{offset}]" if isinstance(area.region, Argument) and area.certain else area.region.name
        )


def _secret_in(state: State, area: AccessRange) -> int:
    if not area.region.writable or area.start >= area.end:
        return 0
    if area.end - area.start <= _WIDEST_OPERAND:
        return secret_bits(state.memory.read(area.region, area.start, area.end - area.start, state.constraints))
    return secret_bits(state.memory.summary(area.region, area.start, area.end, state.constraints))


def _shortest(state: State, names: Iterable[str]) -> Trail | None:
    best = None
    for trail in map(state.trails.get, names):
        if trail and (best is None or trail.length < best.length):
            best = trail
    return best
