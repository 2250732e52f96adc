"""The state in which a contract's calls begin."""

from ctcheck.contract import Argument, Buffer, Call, Constant, Contract, Returned, Scalar
from ctcheck.errors import InputError
from ctcheck.isa.operations import mask
from ctcheck.platform.arguments import Caller, symbol_address
from ctcheck.platform.calls import RETURN, CallPlan
from ctcheck.taint.context import Context
from ctcheck.taint.domains import regions
from ctcheck.taint.domains.bits import Bits, anything, between, bits
from ctcheck.taint.domains.constraints import Constraints
from ctcheck.taint.domains.linear import WORD, Number, add, atoms_in, fresh, plus
from ctcheck.taint.domains.memory import Memory
from ctcheck.taint.domains.regions import SECRET_WORD, WORDS, Data
from ctcheck.taint.domains.state import State
from ctcheck.taint.domains.symbolic import apply
from ctcheck.taint.domains.values import Value, secret_bits
from ctcheck.taint.log import PathEndedError
from ctcheck.taint.models.runtimes import start_go
from ctcheck.taint.notes import Trail
from ctcheck.taint.semantics.access import Access


class _AbstractCaller(Caller[Value]):
    def __init__(self, context: Context, state: State, named: dict[str, Value]) -> None:
        self._context, self._state, self._named = context, state, named

    def number(self, value: int) -> Value:
        return value

    def named(self, name: str) -> Value:
        return self._named[name]

    def symbol(self, name: str) -> Value:
        return self._context.layout.address(symbol_address(self._context.image, name))

    def add(self, base: Value, term: Value, factor: int) -> Value:
        constraints = self._state.constraints
        return apply("add", 64, (base, apply("mul", 64, (term, factor & WORD), constraints)), constraints)

    def load(self, pointer: Value) -> Value:
        try:
            return Access(self._context).load(self._state, pointer, self._context.layout.word)
        except PathEndedError:  # the caller would not get as far as this call, so any value will do
            if not self._context.generation:
                self._context.doubt("the contract reads through a null pointer with `*`. Check the calls before it")
            return 0


class Entry:
    """With `suspicious`, each argument that a call leaves out counts as secret, which shows whether it matters."""

    def __init__(self, context: Context, contract: Contract, suspicious: bool) -> None:
        self.context = context
        self.layout = context.layout
        self.suspicious = suspicious
        self.layout.stack.spare = [Bits(0, WORD, WORD * suspicious, False)] * WORDS
        self.values: dict[str, Value] = {}
        self._lengths = {name for buffer in contract.buffers for name, _ in buffer.size.terms}
        lengths: dict[str, Number] = {}
        for scalar in contract.scalars:
            factors = [factor for b in contract.buffers for name, factor in b.size.terms if name == scalar.name]
            most = min(
                scalar.maximum, self.layout.largest_size // max(factors) if factors else mask(8 * self.layout.word)
            )
            known = between(0, most, scalar.secret)
            if not scalar.secret:
                lengths[scalar.name] = fresh(known, (0, most)) if most else 0
                context.scalars.update(atoms_in(lengths[scalar.name]))
            self.values[scalar.name] = lengths.get(scalar.name, known)
        for buffer in contract.buffers:
            size: Number = buffer.size.constant & WORD
            for name, factor in buffer.size.terms:
                size = add(size, lengths[name], factor)
            self.values[buffer.name] = regions.Argument(self.layout, buffer, size, max(buffer.size.constant, 0)).base

    def first_state(self) -> State:
        state = State({}, Memory(self.layout), Constraints(budget=self.context.budget))
        for (start, end), secret in self.context.plan.leftovers:
            state.memory.fill(*self._variable(start, end - start), bits(0, WORD, secret, True), state.constraints)
        for name in self.context.settings.secret_globals:
            symbol = self.context.image.lookup(name)
            if symbol.kind != "data" or not symbol.size:
                raise InputError(f"{name} is not a variable with a size, so it cannot be a secret global.")
            region, start, end = self._variable(symbol.address, symbol.size)
            region.writable = True
            state.memory.fill(region, start, end, SECRET_WORD, state.constraints)
        for name, _, text in (pin.partition("=") for pin in self.context.settings.pins if "=" in pin):
            self._pin(state, name.strip(), text.strip())
        return state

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

    def prepare(self, state: State, call: Call, plan: CallPlan) -> None:
        """Memory stays as earlier calls have left it."""
        arch, layout, image = self.context.arch, self.layout, self.context.image
        registers = state.registers = {name: anything(width) for name, width in arch.registers.items()}
        registers |= {arch.stack_pointer: layout.stack.base, arch.thread_pointer: layout.address(image.thread_pointer)}
        if plan.is_go:
            start_go(self.context, state)
        for name in (*plan.convention.arguments, *plan.convention.vector_arguments, *plan.convention.other_arguments):
            registers[name] = anything(arch.registers[name], self.suspicious)
        arguments = list(map(_AbstractCaller(self.context, state, self.values).value_of, call.arguments))
        pointer = self.values[call.result.name] if call.result else None
        caller, upper_halves = plus(layout.address(RETURN), arch.code_mark), list(map(self._upper_half, call.arguments))
        for slot, value in plan.placed(arguments, pointer, caller, upper_halves).items():
            if isinstance(slot, str):
                self.context.secret_arguments.update([slot] if secret_bits(value) else ())
                registers[slot] = value & mask(arch.registers[slot]) if isinstance(value, int) else value
            else:
                state.memory.write(
                    layout.stack, layout.stack.origin + slot, plan.size_at(slot), value, state.constraints
                )
        secrets = (
            (plan.argument(index), each) for index, each in enumerate(call.arguments) if isinstance(each, Scalar)
        )
        state.trails = {slot: Trail(None, each.name) for slot, each in secrets if each.secret and isinstance(slot, str)}

    def _upper_half(self, argument: Argument) -> Value:
        """Of one that is passed in two 32-bit words. Only the lower half of an earlier result is kept."""
        if isinstance(argument, Scalar) and argument.name not in self._lengths:
            return between(0, argument.maximum >> 32, argument.secret)
        return (
            anything(32, True)
            if isinstance(argument, Returned)
            else argument.value >> 32
            if isinstance(argument, Constant)
            else 0
        )

    def result(self, state: State, plan: CallPlan) -> Value:
        if isinstance(plan.result, str):
            return state.registers[plan.result]
        return state.memory.read(
            self.layout.stack, self.layout.stack.origin + plan.result, self.layout.word, state.constraints
        )


def has_secrets(contract: Contract) -> bool:
    """Apart from what `out` buffers hold on entry."""

    def has_secret_bytes(buffer: Buffer) -> bool:
        public = sum(max(end - start, 0) for start, end in regions.disjoint(buffer.public_ranges))
        return buffer.role == "secret" and (bool(buffer.size.terms) or public < buffer.size.constant)

    return any(s.secret and s.maximum for s in contract.scalars) or any(map(has_secret_bytes, contract.buffers))
