"""The registers that a function overwrites, those that it only saves, and those that it may read."""

from collections.abc import Iterator

from ctcheck.isa.ir import Decoded, Op, Operand
from ctcheck.platform.library import FUNCTIONS, Function, keeps_registers, name_at
from ctcheck.taint.points_to.functions import Functions


def overwritten(functions: Functions, function: int) -> frozenset[str]:
    """The registers in which no caller keeps anything across the call. It may list too few, and never too many.

    GCC keeps values in any register that it knows the callee to leave alone, and some callees save every register.
    """
    if function not in functions.overwritten:
        functions.overwritten[function] = frozenset()  # a call of itself adds nothing
        functions.overwritten[function] = _find_overwritten(functions, function)
    return functions.overwritten[function]


def _find_overwritten(functions: Functions, function: int) -> frozenset[str]:
    every = frozenset(functions.arch.registers)
    if keeps_registers(functions.image, function):
        return frozenset()
    if not functions.has_code(function):
        known = FUNCTIONS.get(name_at(functions.image, function))
        if functions.image.is_go or (known and known.effect not in ("thread_offset", "thread_address")):
            return every
        # It may find a thread's variable, which changes few registers. What it is passed counts as lost.
        return frozenset((*functions.arguments, functions.arch.convention.result))
    graph = functions.code.graph(function, {})
    own = [graph.blocks[start] for start in graph.order if functions.has_code(start)]
    ops = [op for block in own for each in block.instructions for op in functions.arch.lift(each).ops]
    flows = (functions.arch.flow(block.instructions[-1]) for block in own if block.instructions)
    callees = {target or 0 for flow, target in flows if flow == "call"}
    callees.update(start for start in graph.order if not functions.has_code(start))
    written = {op.out for op in ops}
    for callee in sorted(map(functions.behind, callees), key=functions.has_code):
        if not (written >= every or functions.never_returns(callee)):
            written |= overwritten(functions, callee)
    return every.intersection(written) - saved(ops)


def saved(ops: list[Op]) -> set[Operand]:
    """The registers that the code stores before it writes them, and loads later."""
    stored, written = set[Operand](), set[Operand]()
    for op in ops:
        if op.kind == "store" and op.args[1] not in written:
            stored.add(op.args[1])
        written.add(op.out)
    loaded = {op.out for op in ops if op.kind == "load"}
    return stored & (loaded | {op.out for op in ops if op.kind == "copy" and op.args[0] in loaded})


def outside_may_read(functions: Functions, known: Function | None, number: int) -> bool:
    """Whether code outside the binary may use one of `Call.arguments`. It keeps to the usual convention."""
    if known is None or "format" in known.roles:
        return number < len(functions.arguments) or number == len(functions.registers)
    return number < (len(known.roles) or len(functions.arguments))


def may_read(functions: Functions, function: int, register: str, clean: set[int]) -> bool:
    """Whether it or a direct callee may use what a register holds on entry. From the `clean` places, nothing does."""
    seen, pending, saving = set[int](), [function], set[range]()
    while pending:
        address = pending.pop()
        if address in seen or address in clean or not functions.has_code(address):
            continue
        seen.add(address)
        if (instruction := functions.code.instruction_at(address)) is None:
            continue  # such as constants after a call that does not return
        meaning = functions.arch.lift(instruction)
        if meaning.flow == "unsupported" or meaning.target == register:
            return True
        for op in meaning.ops:
            if register in op.args:
                extent = functions.extent(address)
                is_save = op.kind == "store" and op.args[0] != register and extent not in saving
                if not (is_save and (exits := _restoring_exits(functions, extent, register))):
                    return True
                saving.add(extent)  # a second store is a spill
                pending += exits
            if op.out == register:
                break
        else:
            pending += _following(functions, instruction, register)
    clean |= seen
    return False


def _restoring_exits(functions: Functions, extent: range, register: str) -> list[int]:
    """The returns and jumps that come after a load of the register, with no use of it between.

    Without one, a store of it is no save. And a tail call may be handed what was only spilled.
    """
    if register not in functions.arch.convention.callee_saved:
        return []
    exits, loaded = list[int](), set[Operand]()
    for instruction in functions.code_of(extent.start):
        flow, target = functions.arch.flow(instruction)
        if register in instruction.operands or register in loaded or not instruction.operands:
            for op in functions.arch.lift(instruction).ops:
                is_load = op.kind == "load" or (op.kind == "copy" and op.args[0] in loaded - {register})
                loaded -= {op.out, *op.args}
                loaded.update([op.out] * is_load)
        if register in loaded and (flow == "return" or (flow in ("jump", "branch") and (target or 0) not in extent)):
            exits.append(instruction.address)
        if flow not in ("next", "branch"):
            loaded.clear()
    return exits


def _following(functions: Functions, instruction: Decoded, register: str) -> Iterator[int]:
    """Where it may take a register's value. A computed jump may lead to whatever follows another jump or a return."""
    flow, target = functions.arch.flow(instruction)
    extent = functions.extent(instruction.address)
    if flow == "call":
        landing = functions.image.landing(instruction.address)
        callee = functions.behind(target or 0)
        is_scratch = register not in functions.arch.convention.callee_saved
        if callee and not functions.has_code(callee) and is_scratch and register in overwritten(functions, callee):
            return
        yield from filter(None, (callee, landing and landing.pad))
        if (after := instruction.address + instruction.size) in extent:
            yield after
    elif flow == "jump" and target is None:
        code = functions.code_of(extent.start)
        ends = (each.address + each.size for each in code if functions.arch.flow(each)[0] in ("jump", "return"))
        yield from (end for end in ends if end in extent)
    else:
        yield from map(functions.behind, functions.code.successors(instruction))
