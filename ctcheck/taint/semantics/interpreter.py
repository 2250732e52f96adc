"""Runs the steps of a block on a state."""

from collections.abc import Sequence
from typing import Any

from ctcheck.isa.ir import POPPED, Op, Operand
from ctcheck.isa.operations import evaluate
from ctcheck.taint import tuning
from ctcheck.taint.blocks import BINARY, LOAD, NAME, NAMING_LOAD, PURE, SAVE, STORE, TERNARY, UNARY, Block, Step
from ctcheck.taint.context import Context
from ctcheck.taint.domains import secrets, symbolic
from ctcheck.taint.domains.bits import Bits, field
from ctcheck.taint.domains.constraints import Constraints
from ctcheck.taint.domains.frames import Save
from ctcheck.taint.domains.linear import WORD, Linear, Number, plus, split_base
from ctcheck.taint.domains.ranges import AccessRange
from ctcheck.taint.domains.regions import ABSENT, PAGE_BITS, WORDS, Region
from ctcheck.taint.domains.state import State
from ctcheck.taint.domains.transfer import transfer
from ctcheck.taint.domains.values import Pack, Value, insert, plain, resolved, secret_bits
from ctcheck.taint.observers import Observer
from ctcheck.taint.semantics import effects
from ctcheck.taint.semantics.access import Access
from ctcheck.taint.semantics.naming import Names


class Interpreter:
    def __init__(self, context: Context, access: Access) -> None:
        self.context = context
        self.access = access
        self._names = Names(context)
        self._word_bits = 8 * context.layout.word
        self._all: list[Observer] = []
        self._stepwise: list[Observer] = []
        self._hearing: list[Observer] = []  # of every access

    def run_block(self, block: Block, state: State, names_secrets: bool = False) -> None:
        context = self.context
        if context.observers != self._all:
            self._all = context.observers.copy()
            self._stepwise = [observer for observer in context.observers if observer.is_stepwise]
            self._hearing = [observer for observer in context.observers if observer.hears_accesses]
        observers = self._stepwise
        run = self._run_with_names if context.plan.names_secrets or names_secrets else self.run
        if not observers:
            run(block.steps, state)
        for instruction in block.by_instruction if observers else ():
            self.context.step = instruction.first
            for observer in observers:
                observer.before(state, instruction)
            run(instruction.steps, state, instruction.first)
            for observer in observers:
                observer.after(state, instruction)
        if self.context.blame:
            self.context.blame.ran(state, block)

    def run(self, steps: Sequence[Step], state: State, first: int = 0) -> None:
        """Operations that have been seen before, and accesses to exact places, never leave this loop."""
        registers, memory, blame = state.registers, state.memory, self.context.blame
        get: Any = registers.get  # a constant is not a register, so it stands for itself
        value: Any
        pages, canaries = memory.pages, self.context.layout.canaries
        observers, tables = self._hearing, self.context.results
        for index, (code, out, a, b, c, table, op) in enumerate(steps):
            if code == BINARY:
                value = tables[table].get((get(a, a), get(b, b)))
            elif code == TERNARY:
                value = tables[table].get((get(a, a), get(b, b), get(c, c)))
            elif code == UNARY:
                value = tables[table].get((get(a, a),))
            elif code == PURE:
                value = tables[table].get(tuple(map(get, op.args, op.args)))
            elif code == NAME and (type(value := registers[out]) is int or type(value) is Linear):
                continue
            else:
                if code <= NAMING_LOAD and type(pointer := get(a)) is Linear and (region := pointer.region):
                    at, size = pointer.at + b, op[1] >> 3
                    if region.start <= at <= region.end - size:
                        if observers:
                            self._observe(state, plus(pointer, b), region, at, size, code == STORE)
                        if code != STORE:
                            page = pages.get(at >> PAGE_BITS) if size == 8 and not at & 7 else None
                            if not page or (value := page[at >> 3 & WORDS - 1]) is ABSENT:
                                value = memory.read(region, at, size, state.constraints)
                            is_final = code == LOAD or (
                                value.secret if type(value) is Bits else type(value) is not Linear or not value.gates
                            )
                            if is_final and at not in memory.saves:
                                registers[out] = value
                                continue
                        elif region.writable and (value := get(c, c)) not in canaries:
                            memory.write(region, at, size, value, state.constraints)
                            if blame:
                                blame.stored(state, region, at, size, value, first + index)
                            continue
                self.context.step = first + index
                self.perform(steps[index], state)
                continue
            registers[out] = self.compute(op, tables[table], state) if value is None else value

    def _run_with_names(self, steps: Sequence[Step], state: State, first: int = 0) -> None:
        """As `run`, but a secret word gets a name where it is loaded or used."""
        registers = state.registers
        for index, step in enumerate(steps, first):
            code, out, a, b, _, _, op = step
            is_scalar = op.width <= 64 and not op.lane
            self.context.budget.spent += 1
            if (
                is_scalar
                and code <= PURE
                and any(secret_bits(registers[name]) for name in op.args if isinstance(name, str))
            ):
                self.context.budget.spent += tuning.SECRET_WORK
                registers.update(
                    {name: secrets.with_name(registers[name]) for name in op.args if isinstance(name, str)}
                )
                args = [registers[name] if isinstance(name, str) else name for name in op.args]
                registers[out] = secrets.computed(op.kind, op.width, args, state.constraints)
            elif is_scalar and code in (LOAD, NAMING_LOAD):
                pointer = self._address(state, a, b)
                self.run((step,), state, index)
                is_save = isinstance(pointer, Linear) and pointer.region and pointer.at in state.memory.saves
                if not is_save and (name := secrets.with_name(registers[out])) is not registers[out]:
                    registers[out] = self._name_in_memory(state, pointer, name, op.width)
            else:
                self.run((step,), state, index)

    def compute(self, op: Op, results: dict[object, Value], state: State) -> Value:
        kind, width, _, names, lane = op
        get: Any = state.registers.get
        args: Any = tuple(map(get, names, names))
        types = set(map(type, args))
        value: Value | None = None
        if kind == "address":
            value = self.context.layout.address(args[0], args[1], bool(args[2]))
        elif Linear in types or Pack in types:
            if Bits not in types and Pack not in types and not lane and width <= 64:
                numbers = [arg if isinstance(arg, Linear) else arg & (1 << width) - 1 for arg in args]
                value = symbolic.on_any_path(kind, width, numbers)
            if value is None:
                self.context.budget.spent += tuning.SLOW_WORK
                if kind in ("and", "or") and types == {Linear} and (args[0].pointer or args[1].pointer):
                    args = _decided(args, state.constraints)
                if (value := symbolic.by_rule(kind, width, lane, args, state.constraints)) is not None:
                    return value
                args = tuple([plain(arg, state.constraints) for arg in args])
                value = results.get(args)
        elif Bits not in types and kind != "unknown":
            value = evaluate(kind, width, lane, args)
        if len(results) > tuning.MOST_RESULTS:
            results.clear()
        value = results[args] = transfer(kind, width, lane, args) if value is None else value
        return value

    def perform(self, step: Step, state: State) -> None:
        """Any step but a pure one."""
        code, out, a, b, c, _, op = step
        registers = state.registers
        if code in (LOAD, NAMING_LOAD):
            pointer = self._address(state, a, b)
            value = self.load(state, pointer, op.width >> 3)
            register = self.context.arch.link_register if out == POPPED else out
            if op.width == self._word_bits and (save := state.memory.save_at(pointer, register)):
                value = self._restore(state, save, value)
            elif code == NAMING_LOAD and isinstance(value, Bits) and not value.secret and self._names.is_wanted():
                value = self._names.give(field(value, 0, op.width), op.width, state.constraints)
                self._name_in_memory(state, pointer, value, op.width)
            registers[out] = resolved(value, state.constraints)
        elif code in (STORE, SAVE):
            pointer, value = self._address(state, a, b), registers[c] if isinstance(c, str) else c
            self.store(state, pointer, op.width >> 3, value)
            if op.width == self._word_bits and (code == SAVE or value in self.context.layout.canaries):
                self.note_save(state, pointer, c, value)
        elif code == NAME:
            if isinstance(value := registers[out], Bits | Pack) and (b or self._names.is_wanted()):
                registers[out] = self._names.give(value, a, state.constraints)
        else:
            args = [registers[name] if isinstance(name, str) else name for name in op.args]
            result = effects.EFFECTS[op.kind](self.access, state, op.width, *args)
            if result is not None:
                registers[out] = result

    def _address(self, state: State, name: Operand, offset: int) -> Value:
        pointer = state.registers[name] if isinstance(name, str) else name
        if not offset:
            return pointer
        if isinstance(pointer, Linear):
            return plus(pointer, offset)
        return symbolic.apply("add", 64, (pointer, offset & WORD), state.constraints)

    def _observe(self, state: State, pointer: Number, region: Region, at: int, size: int, writing: bool) -> None:
        for observer in self._hearing:
            observer.access(state, [AccessRange(region, at, at + size, 1, range(at, at + size), pointer)], writing)

    def load(self, state: State, pointer: Value, size: int) -> Value:
        if isinstance(pointer, Linear) and (region := _region_holding(pointer, size)):
            self._observe(state, pointer, region, pointer.at, size, writing=False)
            return state.memory.read(region, pointer.at, size, state.constraints)
        self.context.budget.spent += tuning.SLOW_WORK
        return self.access.load(state, pointer, size)

    def store(self, state: State, pointer: Value, size: int, value: Value) -> None:
        if isinstance(pointer, Linear) and (region := _region_holding(pointer, size)) and region.writable:
            self._observe(state, pointer, region, pointer.at, size, writing=True)
            state.memory.write(region, pointer.at, size, value, state.constraints)
            if self.context.blame:
                self.context.blame.stored(state, region, pointer.at, size, value, self.context.step)
        else:
            if self.context.blame and isinstance(value, int | Bits) and isinstance(field(value, 0, 8 * size), int):
                self.context.log.hints.wipes.update(self.context.widening)
            self.context.budget.spent += tuning.SLOW_WORK
            self.access.store(state, pointer, size, value)

    def _restore(self, state: State, save: Save, found: Value) -> Value:
        """Code that takes arguments in callee-saved registers stores them as others save them, and then uses them."""
        block, following = self.context.block, self.context.step + 1
        if block is None or found == save.value:
            return found
        if save.bit:
            if block.uses(save.register, following):
                return found
            state.restored |= save.bit
        elif save.register not in ("", self.context.arch.link_register):  # the caller's stack pointer
            return save.value if block.sets_stack_pointer_from(save.register, following) else found
        return save.value

    def _name_in_memory(self, state: State, pointer: Value, result: Value, width: int) -> Value:
        """The memory gets the name too, so that a second load gives the same. A pointer there stays whole."""
        region = _region_holding(pointer, width >> 3) if isinstance(pointer, Linear) else None
        if isinstance(pointer, Linear) and region and region.writable and (pointer.at & 7) * 8 + width <= 64:
            word = state.memory.word(pointer.at)
            if word is not ABSENT and not (isinstance(word, Linear) and split_base(word)[0]):
                state.memory.set_word(pointer.at, insert(word, result, 8 * (pointer.at & 7), width, state.constraints))
        elif not region:
            self.access.keep(state, pointer, width >> 3, result)
        return result

    def note_save(self, state: State, pointer: Value, name: Operand, value: Value) -> None:
        """Only a function's first store of something that it must keep is a save. A later one may be of data."""
        context, depth = self.context, len(self.context.frames) - 1
        is_own = isinstance(pointer, Linear) and context.stack.depth_of(pointer) == depth and pointer.constant < 0
        if not (is_own and isinstance(pointer, Linear) and pointer.region and not pointer.at % context.layout.word):
            return
        bit = state.unsaved & context.program.compiler.saved.get(str(name), 0)
        if self._is_canary(name, value):
            save = Save(pointer, value, depth)
        elif bit or self._leads_back(name, value):
            save = Save(pointer, value, depth, str(name), bit)
        else:
            return
        earlier = (each for each in state.memory.saves.values() if each.depth == depth)
        if not any(each.register == save.register and (each.register or each.value is value) for each in earlier):
            state.memory.saves = state.memory.saves | {pointer.at: save}

    def _is_canary(self, name: Operand, value: Value) -> bool:
        """It must just have been read. A caller may leave its own in a register that is pushed only to make room."""
        block = self.context.block
        if block is None or value not in self.context.layout.canaries:
            return False
        return any(step[1] == name for step in block.steps[: self.context.step])

    def _leads_back(self, name: Operand, value: Value) -> bool:
        """Whether it is the return address, or the caller's stack pointer, which GCC keeps in a realigned frame."""
        frame = self.context.frames[-1]
        if self.context.arch.link_register:
            return name == self.context.arch.link_register and value == plus(
                frame.return_address, self.context.arch.code_mark
            )
        above_return_address = plus(frame.top, self.context.layout.word)
        return isinstance(value, Linear) and self.context.stack.canonical(value) == above_return_address


def _decided(forms: Sequence[Linear], constraints: Constraints) -> tuple[Number, ...]:
    """Hardened code masks its pointers with numbers that its branches have decided."""
    return tuple(form if (known := constraints.constant(form)) is None else known for form in forms)


def _region_holding(pointer: Linear, size: int) -> Region | None:
    region = pointer.region
    return region if region and region.start <= pointer.at <= region.end - size else None
