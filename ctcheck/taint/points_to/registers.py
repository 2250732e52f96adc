"""The registers that a call reads and overwrites, where that is not what the usual convention says."""

from collections.abc import Iterable, Iterator

from ctcheck.isa.ir import Decoded, Op, Operand
from ctcheck.platform.library import FUNCTIONS, keeps_registers, name_at
from ctcheck.taint.points_to.functions import Functions, Inputs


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
    return every.intersection(written) - _saved(functions, ops)


def _saved(functions: Functions, ops: list[Op]) -> set[Operand]:
    """The registers that the code stores before it writes them, and loads later."""
    stored, written = set[Operand](), set[Operand]()
    for op in ops:
        if op.kind == "store" and op.args[1] not in written:
            stored.add(op.args[1])
        written.add(op.out)
    loaded = {op.out for op in ops if op.kind == "load"}
    return stored & (loaded | {op.out for op in ops if op.kind == "copy" and op.args[0] in loaded})


def unusual_inputs(functions: Functions, function: int) -> frozenset[str]:
    """The registers that it or its callees read first and that hold no usual argument, such as a static chain."""
    if functions.fragment(function):  # it is run in place
        return frozenset()
    read, seen, pending = set[str](), dict[int, frozenset[str]](), [(function, _unusual(functions))]
    for callee, left in pending:  # which grows
        if functions.has_code(callee) and (new := left - seen.get(callee, frozenset())):
            seen[callee] = new | seen.get(callee, frozenset())
            if callee not in functions.inputs:
                functions.inputs[callee] = _find_inputs(functions, callee)
            read |= new & functions.inputs[callee].read
            pending += [(each, new & more) for each, more in functions.inputs[callee].left.items()]
    return frozenset(read)


def _unusual(functions: Functions) -> frozenset[str]:
    arch = functions.arch
    usual = (*functions.arguments, arch.stack_pointer, arch.thread_pointer, arch.link_register)
    return frozenset(name for name, width in arch.registers.items() if 1 < width <= 64 and name not in usual)


def _find_inputs(functions: Functions, function: int) -> Inputs:
    """A register that it stores first and loads later is only saved.

    One that saves more than its frame pointer keeps to the usual convention, and so hands no such argument on.
    """
    code = {each.address: each for each in functions.code_of(function)}
    ops = {address: list(_operations(functions, each)) for address, each in code.items()}
    loaded = {op.out for each in ops.values() for op in each if op.kind == "load"}
    read, saved, left = set[Operand](), set[Operand](), dict[int, frozenset[str]]()
    unwritten, pending = {function: _unusual(functions)}, [function]
    while pending:
        if (instruction := code.get(address := pending.pop())) is None:
            callee = functions.behind(address)
            left[callee] = unwritten[address] | left.get(callee, frozenset())
            continue
        names = unwritten[address]
        for op in ops[address]:
            is_saved = op.kind == "store" and op.args[1] in loaded
            read.update(names.intersection(op.args[: 1 if is_saved else None]))
            saved.update(names.intersection(op.args[1:2] if is_saved else ()))
            names -= {op.out}
        for following in _following(functions, instruction, code.values()):
            if following not in unwritten or not names <= unwritten[following]:
                unwritten[following] = names | unwritten.get(following, names)
                pending.append(following)
    is_usual = len(saved.intersection(functions.arch.convention.callee_saved)) > 1
    return Inputs(frozenset(map(str, read)), {} if is_usual else left)


def _operations(functions: Functions, instruction: Decoded) -> Iterator[Op]:
    """With those of the outlined code that it goes to."""
    target = functions.arch.flow(instruction)[1]
    for each in (instruction, *(functions.fragment(target) if target else ())):
        yield from functions.arch.lift(each).ops


def _following(functions: Functions, instruction: Decoded, code: Iterable[Decoded]) -> Iterator[int]:
    """Where it may go, a callee included. A computed jump may lead to whatever follows another jump or a return."""
    flow, target = functions.arch.flow(instruction)
    yield from functions.code.successors(instruction)
    if flow == "call":
        landing = functions.image.landing(instruction.address)
        callee = functions.arch.flow(part[-1])[1] if target and (part := functions.fragment(target)) else target
        yield from filter(None, (callee, landing and landing.pad))
    elif flow == "jump" and target is None:
        yield from (each.address + each.size for each in code if functions.arch.flow(each)[0] in ("jump", "return"))
