"""Instructions, their meanings and the graphs of functions, each worked out when it is first asked for."""

import functools
import itertools
from collections.abc import Container, Iterator, Mapping, Sequence

from ctcheck.binary.image import Image
from ctcheck.code.addresses import with_addresses_marked, with_global_pointer
from ctcheck.code.graph import Block, Graph, arrange
from ctcheck.isa.ir import Decoded, Meaning
from ctcheck.isa.machines import architecture

_FIRST_CHUNK, _LONGEST_CHUNK = 1 << 8, 1 << 12  # bytes that are decoded at a time


class Code:
    def __init__(self, image: Image) -> None:
        self.image = image
        self.arch = architecture(image.arch, image.format)
        self._runs: dict[int, tuple[list[Decoded], int]] = {}
        self._dependent: dict[int, Decoded] = {}  # those that follow a branch, and were decoded along with it
        self._blocks: dict[tuple[int, int], Block] = {}

    def instruction_at(self, address: int) -> Decoded | None:
        run, index = self._run_around(address)
        return run[index] if run else None

    def run_from(self, address: int) -> list[Decoded]:
        """The instructions up to the next that moves control, or up to bytes that are none."""
        run, index = self._run_around(address)
        return run[index:]

    def instructions_in(self, start: int, size: int) -> Iterator[Decoded]:
        """Without the constants that are known to lie among them."""
        address = start
        while address < start + size:
            if instruction := self.instruction_at(address):
                yield instruction
                address += instruction.size
                continue
            is_code, end = self.image.run_around(address)
            if is_code or end <= address:
                return
            address = end

    def _run_around(self, address: int) -> tuple[list[Decoded], int]:
        if address in self._runs:
            return self._runs[address]
        section, flow = self.image.section_at(address), self.arch.flow
        run: list[Decoded] = []
        at, size = address, _FIRST_CHUNK
        is_code, end = self.image.run_around(address)
        while section and is_code and (not run or flow(run[-1])[0] == "next"):
            count = len(run)
            if at in self._dependent:
                decoded = iter([self._dependent[at]])
            else:
                decoded = self.arch.decode(section.read(at, min(size, end - at)), at)
            for instruction in decoded:
                run.append(instruction)
                if flow(instruction)[0] != "next":
                    break
            if is_dependent := self.arch.is_dependent:
                self._dependent.update({each.address: each for each in itertools.takewhile(is_dependent, decoded)})
            if len(run) == count:
                break
            at, size = run[-1].address + run[-1].size, min(4 * size, _LONGEST_CHUNK)
        if run and self.arch.far_jump and self._calls_own_label(run[-1]):
            run[-1] = self.arch.far_jump(run[-1])
        self._runs.update({each.address: (run, index) for index, each in enumerate(run)})
        return run, 0

    def _calls_own_label(self, instruction: Decoded) -> bool:
        kind, target = self.arch.flow(instruction)
        function = self.image.function_at(instruction.address) if kind == "call" and target else None
        return bool(function and target and function.address < target < function.address + function.size)

    def meanings(self, instructions: Sequence[Decoded]) -> list[Meaning]:
        """Of instructions that follow each other, with their addresses marked."""
        start, end = instructions[0].address, instructions[-1].address + instructions[-1].size
        section, meanings = self.image.section_at(start), list(map(self.arch.lift, instructions))
        if section is None or section.writable:
            return [Meaning((), "unsupported", note="this code is writable")] * len(meanings)
        has_addresses = section.patches(start, end) or section.group == self.image.fixed_group
        for index, each in enumerate(instructions):
            if has_addresses and not section.understood(each.address, each.size):
                meanings[index] = Meaning((), "unsupported", note="its relocation is not understood")
            elif has_addresses or any(op.kind == "address" for op in meanings[index].ops):
                meanings[index] = with_addresses_marked(self.image, section, each, meanings[index])
        if register := self.arch.global_pointer:
            return [with_global_pointer(self.image, register, meaning) for meaning in meanings]
        return meanings

    def is_barrier(self, instruction: Decoded) -> bool:
        """Whether it starts a run of instructions that no mispredicted path gets past."""
        for first, *rest in self.arch.barriers:
            if instruction.mnemonic in first and instruction.text == first:
                following = self.run_from(instruction.address)[1 : 1 + len(rest)]
                if [each.text for each in following] == rest:
                    return True
        return False

    def is_padding(self, instruction: Decoded) -> bool:
        return "nop" in instruction.mnemonic or self.arch.flow(instruction)[0] == "trap"

    def successors(self, last: Decoded) -> list[int]:
        """Where control can go within a function, as far as the instruction itself says."""
        kind, target = self.arch.flow(last)
        following = [last.address + last.size] if kind in ("next", "call", "branch") else []
        return [*following, target] if kind in ("jump", "branch") and target is not None else following

    def graph(self, entry: int, computed: Mapping[int, Sequence[int]], apart: Container[int] = ()) -> Graph:
        """`computed` has the targets of computed jumps, by their ends. The functions `apart` get no blocks."""
        leaders, pending = {entry}, [entry]
        ends: dict[int, Sequence[int]] = {}
        while pending:
            address = pending.pop()
            if address == entry or (address not in apart and self.image.is_code(address)):
                run, _ = self._run_around(address)
                targets = [*self.successors(run[-1]), *computed.get(run[-1].address + run[-1].size, ())] if run else []
                ends[address] = tuple(dict.fromkeys(targets))
                pending += [target for target in ends[address] if target not in leaders]
                leaders.update(targets)
        blocks = {address: self.block(address, leaders) for address in ends}
        successors: dict[int, Sequence[int]] = dict.fromkeys(leaders, ())
        for address, block in blocks.items():
            is_cut = block.instructions and block.instructions[-1] != self._run_around(address)[0][-1]
            successors[address] = (block.end,) if is_cut else ends[address]
        return arrange(entry, blocks, successors)

    def block(self, start: int, leaders: Container[int] = ()) -> Block:
        run = self.run_from(start)
        count = next((index for index in range(1, len(run)) if run[index].address in leaders), len(run))
        end = run[count - 1].address + run[count - 1].size if run else start
        return self._blocks.setdefault((start, end), Block(run[:count], start, end))


@functools.lru_cache(maxsize=32)
def code_of(image: Image) -> Code:
    return Code(image)
