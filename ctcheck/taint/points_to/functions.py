"""A binary's functions: where each lies, which registers it uses, and which of them name an address."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

from ctcheck.binary.image import Image, Section, Symbol
from ctcheck.code.code import code_of
from ctcheck.isa.ir import Decoded, Meaning, Op
from ctcheck.isa.operations import mask
from ctcheck.platform.library import FUNCTIONS, keeps_registers, name_at
from ctcheck.taint import tuning
from ctcheck.taint.points_to.cross_references import CrossReferences
from ctcheck.taint.points_to.terms import ON_STACK, Summary, Term

ANY_OTHER = "any other"  # among the registers that a function writes, if it may also write the rest
_LONGEST_FRAGMENT = 128  # instructions
_STEP = 16  # a shorter function that a search steps over is summarised along with the gap


class Functions:
    """A function goes by its first address."""

    def __init__(self, image: Image, is_trusting: bool = False) -> None:
        """If it `is_trusting`, the user has said that a pointer has no writers but those that plainly name it."""
        self.image, self.is_trusting = image, is_trusting
        self.references = CrossReferences(image)
        self.ends: dict[Section, list[tuple[int, int]]] = {}  # these three as `distances` has found
        self.reached: dict[range, list[range]] = {}
        self.short_ends: dict[Section, set[int]] = {}
        self.summaries: dict[int, Summary] = {}
        self.meant: dict[tuple[int, int], set[Section] | None] = {}  # as `provenance` has found
        self.overwritten: dict[int, frozenset[str]] = {}  # as `registers` has found
        self.callers: dict[int, tuple[set[int], bool]] = {}  # these two as `callers` has found
        self.read_by_pointer: dict[tuple[int, str], bool] = {}
        self.never_returns = cache(self._never_returns)
        self.takers: dict[int, dict[int, list[int] | None]] = {}  # by group, as `takers` has found
        self.users = cache(self._users)
        self.extent = cache(self._find_extent)
        self._gaps: list[range] = []
        self.code = code_of(image)
        self.arch = self.code.arch
        convention = self.arch.convention
        self.arguments = tuple(dict.fromkeys((*convention.arguments, convention.result_pointer)))
        results = (convention.result, *convention.further_results)
        general = () if is_trusting else self.arch.dwarf_registers.values()
        others = (name for name in general if name not in (self.arch.stack_pointer, self.arch.link_register))
        # Those that are followed into a callee and back. Each goes by its place here.
        self.registers = tuple(dict.fromkeys((*self.arguments, *results, *others)))
        self.result = self.registers.index(convention.result)
        self.fragment = cache(self._find_fragment)
        self.is_called = cache(self._is_called)
        self.code_of = cache(self._decode)
        self.lifted = cache(self._lift)
        self._callers = cache(lambda function: self.references.branches(function, []))
        self.thunks_to = cache(self._thunks_to)
        self._side_entries = cache(self._find_side_entries)
        self._every_register = frozenset(self.arch.registers)
        self._written: dict[int, frozenset[str]] = {}

    def argument(self, number: int) -> Term:
        """What a callee calls the one of `Call.arguments` that has this number."""
        return Term("argument", 0, number) if number < len(self.registers) else ON_STACK

    def _lift(self, instruction: Decoded) -> tuple[Meaning, list[Op], bool]:
        """Its meaning, the operations that set no flag, and whether it holds a part of an address."""
        [meaning], section = self.code.meanings([instruction]), self.image.section_at(instruction.address)
        ops = [op for op in meaning.ops if op.out not in self.arch.flags]
        if meaning.flow == "call":  # nothing is reached through its return address
            following = instruction.address + instruction.size
            ops = [
                op._replace(kind="unknown") if (op.kind, *op.args[:1]) == ("address", following) else op for op in ops
            ]
        return meaning, ops, bool(section and section.addresses_in(instruction.address, instruction.size))

    def _find_extent(self, address: int) -> range:
        """Code that neither a symbol nor the unwind table measures runs from one known function to the next."""
        function, section = self.image.function_at(address), self.image.section_at(address)
        if function and function.size:
            return range(function.address, function.address + function.size)
        if section is None:
            return range(address, address)
        gap = next((gap for gap in self._gaps if address in gap), None)
        if gap is None:
            before = self._next_function(range(address, section.start - 1, -_STEP), function)
            after = self._next_function(range(address, section.end, _STEP), function)
            start = function.address if function else before.address + before.size if before else section.start
            self._gaps.append(gap := range(start, after.address if after else section.end))
        return gap

    def is_measured(self, address: int) -> bool:
        """Whether its extent is that of one function."""
        function = self.image.function_at(address)
        return function is not None and function.size > 0

    def _next_function(self, addresses: range, current: Symbol | None) -> Symbol | None:
        return next((found for found in map(self.image.function_at, addresses) if found and found != current), None)

    def behind(self, address: int) -> int:
        """Where a stub leads: it loads an entry of a table of addresses, and jumps there."""
        slot = 0
        for meaning in (
            self.code.meanings(self.code.run_from(address)) if self.image.role_at(address) == "stubs" else ()
        ):
            for op in meaning.ops:
                if op.kind == "address" or (op.kind == "add" and isinstance(op.args[1], int)):
                    slot = int(op.args[0]) if op.kind == "address" else slot + int(op.args[1]) & mask(64)
                elif op.kind == "load" and (table := self.image.section_at(slot)):
                    return int.from_bytes(table.read(slot, self.arch.word_bytes), "little")
        return slot or address

    def may_be_cold(self, address: int) -> bool:
        """Whether the code there may be a part of another function."""
        function = self.image.function_at(address)
        if not self.has_code(address):
            return False
        return function is None or function.address != address or bool(re.match(r"sub_|.*\.cold", function.name))

    def is_cold_label(self, address: int) -> bool:
        """Whether an instruction of such a part starts there."""
        start = self.extent(address).start
        return self.may_be_cold(start) and any(each.address == address for each in self.code_of(start))

    def _find_fragment(self, start: int) -> list[Decoded]:
        """The instructions of a short local function with no branch and no call, as compilers outline them."""
        code = self.code.run_from(start) if self.has_code(start) and not self.image.is_go else []
        is_straight = 1 < len(code) <= _LONGEST_FRAGMENT and self._leaves(code[-1])
        return code if is_straight and not self.references.is_exported(start) and self._is_understood(code) else []

    def _leaves(self, last: Decoded) -> bool:
        """Whether it returns or makes a tail call, and is no jump to a loop's test or a case of a switch."""
        flow, target = self.arch.flow(last)
        if flow != "jump":
            return flow == "return"
        if target is not None:
            return not self.has_code(target) or self.extent(target).start == target
        rest = self.code_of(last.address)[1:]
        return self.is_measured(last.address) and all(map(self.code.is_padding, rest))

    def _is_understood(self, code: list[Decoded]) -> bool:
        return all(self.arch.lift(instruction).flow != "unsupported" for instruction in code)

    def _never_returns(self, function: int) -> bool:
        """A library function that is known not to, or code with no way out but a call at its very end."""
        if not self.has_code(function):
            known = FUNCTIONS.get(name_at(self.image, function))
            return known is not None and known.effect in ("abort", "terminate", "exit")
        extent = self.extent(function)
        flows = [self.arch.flow(each) for each in self.code_of(function) if "nop" not in each.mnemonic]
        stays = all(flow in ("next", "call", "trap") or (target or 0) in extent for flow, target in flows)
        flow, target = flows[-1] if flows else ("next", None)
        return (
            stays
            and flow == "call"
            and not self.has_code(callee := self.behind(target or 0))
            and self.never_returns(callee)
        )

    def _thunks_to(self, target: int) -> list[str]:
        """The functions that only jump there. GCC makes one so if it has the same code, and redirects its callers."""
        names = []
        for function in {self.extent(site).start for site in self._callers(target) if self.has_code(site)}:
            code = self.code.run_from(function)
            is_jump = bool(code) and self.arch.flow(code[-1]) == ("jump", target)
            if is_jump and not any(self.arch.lift(each).ops for each in code) and (name := self.name_of(function)):
                names.append(name)
        return names

    def name_of(self, function: int) -> str:
        imported = self.image.import_at(function)
        return imported.name if imported else self.image.stored_name(function)

    def has_code(self, address: int) -> bool:
        section = self.image.section_at(address)
        return section is not None and section.executable and section.role != "stubs"

    def _decode(self, function: int) -> list[Decoded]:
        return list(self.code.instructions_in(function, self.extent(function).stop - function))

    def clobbers(self, function: int) -> frozenset[str]:
        """The registers that it may write."""
        if function not in self._written:
            self._written[function] = self._every_register  # as for a recursive function
            self._written[function] = self._find_clobbers(function)
        return self._written[function]

    def _find_clobbers(self, function: int) -> frozenset[str]:
        if keeps_registers(self.image, function):
            return frozenset()
        if not self.has_code(function):
            return self._every_register
        extent, code = range(function, self.extent(function).stop), self.code_of(function)
        exits = [(flow, target) for flow, target in map(self.arch.flow, code) if flow in ("call", "jump", "branch")]
        written: set[str] = set()
        for target in sorted({target or 0 for _, target in exits if not target or target not in extent}):
            if (more := self.clobbers(target)) == self._every_register:
                return more
            written |= more
        flows = [self.arch.flow(each)[0] for each in code if "nop" not in each.mnemonic]
        if not flows or flows[-1] in ("next", "branch") or not self._is_understood(code):
            written.add(ANY_OTHER)
        return frozenset(written.union(op.out for instruction in code for op in self.arch.lift(instruction).ops))

    def around(self, sites: set[int]) -> set[int]:
        """A fragment may leave an address in any register, so those that call it count too."""
        functions = {self.extent(site).start for site in sites if self.image.role_at(site) != "stubs"}
        calls = (site for each in functions if self.fragment(each) for site in self._callers(each))
        functions |= {self.extent(site).start for site in calls}
        is_read = not (self.image.is_go or self.is_trusting)
        pending = [each for each in functions if is_read and not self.is_too_large(each)]
        for function in pending:
            code = tuple(
                range(each.start, each.end) for each in self.image.sections_beside(function) if each.executable
            )
            pending += (entering := self._side_entries(code).get(function, set()) - functions)
            functions |= entering
        return functions

    def _find_side_entries(self, code: tuple[range, ...]) -> dict[int, set[int]]:
        """By function, the others that run on into it or go to its middle, as assembly may."""
        found = defaultdict[int, set[int]](set)
        for function in self._functions_in(code):
            if ".cold" in self.image.stored_name(function):  # it is summarised with the function that it belongs to
                continue
            extent, own = (
                self.extent(function),
                [each for each in self.code_of(function) if "nop" not in each.mnemonic],
            )
            flows = list(map(self.arch.flow, own))
            for flow, target in flows:
                is_entry = target and (flow == "call" or target not in extent)
                if target and is_entry and self.has_code(target) and self.extent(target).start != target:
                    found[self.extent(target).start].add(target if flow == "call" else function)
            if flows and flows[-1][0] in ("next", "branch"):
                following = (each for each in self.code.run_from(extent.stop) if "nop" not in each.mnemonic)
                found[self.extent(next((each.address for each in following), extent.stop)).start].add(function)
        return found

    def _functions_in(self, code: Iterable[range]) -> Iterator[int]:
        for part in code:
            address = part.start
            while address < part.stop:
                yield (extent := self.extent(address)).start
                address = max(extent.stop, address + 1)

    def referrers(self, word: int) -> set[int]:
        group = self.image.group_of(word)
        pool = (patch.start for patch in self.references.pool_words(word) if patch.group == group)
        return self.around(self.references.referrers(word)) | self.readers(pool)

    def readers(self, pool: Iterable[int]) -> set[int]:
        """Of these words of code. They may lie outside every function."""
        found: set[int] = set()
        for word in pool:
            found |= self.around({word}) | self.users(range(word, word + 1), word) | self.accessors(word, True)
        return found

    def _is_called(self, name: str) -> bool:
        """Whether the binary may call the library function of that name."""
        if not self.image.defines(name):
            return self.references.is_mentioned(name)
        return any(self._callers(each) for each in self.image.addresses_of(name) if self.has_code(each))

    def all_beside(self, word: int) -> set[int]:
        code = [section for section in self.references.code_beside(word) if section.role != "stubs"]
        return set(self._functions_in(range(section.start, section.end) for section in code))

    def is_too_large(self, address: int) -> bool:
        """Whether the file around an address has too much code to read."""
        code = (each.end - each.start for each in self.image.sections_beside(address) if each.executable)
        return sum(code) > tuning.MOST_CODE

    def accessors(self, word: int, with_loads: bool) -> set[int]:
        return self.around(self.references.accessors(word, with_loads))

    def _users(self, targets: range, subject: int) -> set[int]:
        found = self.around(self.references.users(targets, subject))
        if (header := self.references.header_for(subject)) is not None:
            takers, counters = self.references.users_from(header, targets, subject)
            found |= self.around(takers) & self.around(counters)
        return found
