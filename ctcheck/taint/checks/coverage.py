"""How much of the functions that a proof has entered it has reached."""

from ctcheck.isa.ir import Decoded
from ctcheck.taint.log import Log
from ctcheck.taint.program import Program


def reached(log: Log) -> dict[int, Decoded]:
    return {each.address: each for block in (*log.blocks, *log.set_up) for each in block.instructions}


def unreached(program: Program, log: Log) -> set[int]:
    """The instructions that no call gets to. Where a function has no size, those that its jumps lead to."""
    done, found, sizes = reached(log), set[int](), dict[int, int]()
    end = 0
    for block in sorted(log.blocks, key=lambda block: block.start):
        is_new = block.start >= end and not program.is_stub(block.start)
        if is_new and (function := program.image.function_at(block.start)):
            sizes[function.address], end = function.size, function.address + function.size
    for start, size in sizes.items():
        if size:
            instructions = list(program.code.instructions_in(start, size))
        else:
            blocks = program.graph(start).blocks.values()
            instructions = [
                each for block in blocks if _lies_in(program, block.start, start) for each in block.instructions
            ]
        found.update(
            each.address for each in instructions if each.address not in done and not program.code.is_padding(each)
        )
    return found


def _lies_in(program: Program, address: int, start: int) -> bool:
    function = program.image.function_at(address)
    return function is not None and function.address == start
