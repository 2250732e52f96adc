"""The state in which a contract's calls begin."""

from ctcheck.contract.model import Buffer, Contract
from ctcheck.errors import InputError
from ctcheck.isa.operations import mask
from ctcheck.platform.calls import RETURN
from ctcheck.platform.placement import Placement
from ctcheck.taint.context import Context
from ctcheck.taint.domains import regions
from ctcheck.taint.domains.bits import Bits, anything, bits
from ctcheck.taint.domains.constraints import Constraints
from ctcheck.taint.domains.linear import WORD, Number, add, atoms_in, fresh, plus
from ctcheck.taint.domains.memory import Memory
from ctcheck.taint.domains.regions import SECRET_WORD, WORDS, Data
from ctcheck.taint.domains.state import State
from ctcheck.taint.domains.values import Value
from ctcheck.taint.fixpoint.caller import AbstractCaller, any_value
from ctcheck.taint.models.runtimes import start_go


class Entry:
    """With `suspicious`, each argument that a call leaves out counts as secret, which shows whether it matters."""

    def __init__(self, context: Context, contract: Contract, suspicious: bool) -> None:
        self.layout = context.layout
        self.use_in(context, suspicious)
        self.values: dict[str, Value] = {}
        self._lengths = contract.lengths
        lengths: dict[str, Number] = {}
        for scalar in contract.scalars:
            factors = [factor for b in contract.buffers for name, factor in b.size.terms if name == scalar.name]
            most = min(
                scalar.maximum, self.layout.largest_size // max(factors) if factors else mask(8 * self.layout.word)
            )
            known = any_value(scalar, most)
            if not scalar.secret:
                lengths[scalar.name] = known if isinstance(known, int) else fresh(known, (0, most))
                context.scalars.update(atoms_in(lengths[scalar.name]))
            self.values[scalar.name] = lengths.get(scalar.name, known)
        for buffer in contract.buffers:
            size: Number = buffer.size.constant & WORD
            for name, factor in buffer.size.terms:
                size = add(size, lengths[name], factor)
            self.values[buffer.name] = regions.Argument(self.layout, buffer, size, max(buffer.size.constant, 0)).base

    def use_in(self, context: Context, suspicious: bool) -> None:
        """A run with the same layout."""
        self.context, self.suspicious = context, suspicious
        self.layout.stack.spare = [Bits(0, WORD, WORD * suspicious, False)] * WORDS

    def first_state(self) -> State:
        state = State({}, Memory(self.layout), Constraints(budget=self.context.budget))
        for (start, end), secret in self.context.plan.leftovers:
            state.memory.fill(*self._variable(start, end - start), bits(0, WORD, secret, True), state.constraints)
        self.mark_secret_globals(state)
        return state

    def mark_secret_globals(self, state: State) -> None:
        for name in self.context.settings.secret_globals:
            symbol = self.context.image.lookup(name)
            if symbol.kind != "data" or not symbol.size:
                raise InputError(f"{name} is not a variable with a size, so it cannot be a secret global.")
            region, start, end = self._variable(symbol.address, symbol.size)
            region.writable = True
            state.memory.fill(region, start, end, SECRET_WORD, state.constraints)

    def pin(self, state: State) -> None:
        for name, _, text in (pin.partition("=") for pin in self.context.settings.pins if "=" in pin):
            self._pin(state, name.strip(), text.strip())

    def _variable(self, address: int, size: int) -> tuple[Data, int, int]:
        region = self.layout.data_at(address)
        if region is None:
            raise InputError(f"there is no variable at {address:#x}.")
        return region, region.origin + address, region.origin + address + size

    def _pin(self, state: State, name: str, text: str) -> None:
        symbol = self.context.image.lookup(name)
        try:
            value = int(text, 0)
        except ValueError:
            raise InputError(f"cannot pin {name} to `{text}`. Give a number, as in {name}=1.") from None
        if symbol.kind != "data" or not 0 <= value < 1 << 8 * symbol.size:
            raise InputError(f"{name} is not a variable that can hold {text}.")
        if not symbol.is_measured:
            raise InputError(f"cannot pin {name}, since this file does not record its size. Pin a function instead.")
        region, start, _ = self._variable(symbol.address, symbol.size)
        state.memory.write(region, start, symbol.size, value, state.constraints)
        self.context.assume(f"{name} holds {text}, as pinned.")

    def prepare(self, state: State, placement: Placement) -> None:
        """Memory stays as earlier calls have left it."""
        arch, layout, image, plan = self.context.arch, self.layout, self.context.image, placement.plan
        registers = state.registers = {name: anything(width) for name, width in arch.registers.items()}
        registers |= {arch.stack_pointer: layout.stack.base, arch.thread_pointer: layout.address(image.thread_pointer)}
        if plan.is_go:
            start_go(self.context, state)
        for name in (*plan.convention.arguments, *plan.convention.vector_arguments, *plan.convention.other_arguments):
            registers[name] = anything(arch.registers[name], self.suspicious)
        state.trails = {}
        AbstractCaller(placement, self.context, state, self.values, self._lengths).pass_arguments()
        caller = plus(layout.address(RETURN), arch.code_mark)
        if arch.link_register:
            registers[arch.link_register] = caller
        else:
            state.memory.write(layout.stack, layout.stack.origin, layout.word, caller, state.constraints)

    def results(self, state: State, placement: Placement) -> list[Value]:
        stack = self.layout.stack
        return [
            state.registers[slot]
            if isinstance(slot, str)
            else state.memory.read(stack, stack.origin + slot, self.layout.word, state.constraints)
            for slot in placement.results
        ]


def has_secrets(contract: Contract) -> bool:
    """Apart from what `out` buffers hold on entry."""

    def has_secret_bytes(buffer: Buffer) -> bool:
        public = sum(max(end - start, 0) for start, end in regions.disjoint(buffer.public_ranges))
        return buffer.role == "secret" and (bool(buffer.size.terms) or public < buffer.size.constant)

    return any(s.secret and s.maximum for s in contract.scalars) or any(map(has_secret_bytes, contract.buffers))
