"""Where a binary's code mentions an address."""

import importlib
import re
from collections.abc import Iterable

from ctcheck.binary.image import Image, Section
from ctcheck.binary.references import References
from ctcheck.isa.machines import architecture

_STUB_ALIGNMENT = 8
LONGEST_STUB = 24
WIDEST_ACCESS = 64


class CrossReferences(References):
    def __init__(self, image: Image) -> None:
        super().__init__(image)
        self.machine = importlib.import_module(architecture(image.arch).references)

    def users(self, targets: range, subject: int) -> set[int]:
        """Addresses in the code that may take one of `targets`, also from the global offset table."""
        slots = [
            holder.address
            for holder in self.holders(targets, subject)
            if self._image.role_at(holder.address) == "addresses"
        ]
        sites: set[int] = set()
        for code, start in self.code(subject):
            sites.update(self.machine.uses(code, start, self._bases(targets, subject), self.absolute))
            for slot in slots:
                sites.update(self.machine.table_reads(code, start, slot))
        return sites

    def users_from(self, header: int, targets: range, subject: int) -> tuple[set[int], set[int]]:
        """Addresses in the code that take the file's header, and those that may hold a target's offset from it."""
        code, offsets = list(self.code(subject)), range(targets.start - header, targets.stop - header)
        takers = {site for part in code for site in self.machine.uses(*part, range(header, header + 1), False)}
        return takers, {site for part in code if takers for site in self.machine.uses(*part, offsets, True)}

    def data_beside(self, subject: int) -> list[Section]:
        sections = (section for unit in self._units(subject) for section in unit.sections())
        return [section for section in sections if not section.executable and section.role != "loader"]

    def is_held_in_part(self, subject: int, most_bytes: int = WIDEST_ACCESS) -> bool:
        """Whether data in an object refers to its section by anything but a whole address, such as a distance."""
        group, data = self._image.group_of(subject), self.data_beside(subject)
        patches = (
            patch for each in data if not self.is_linked(each.start) for patch in each.patches(each.start, each.end)
        )
        return any(
            patch.group == group and not (patch.is_address and patch.end - patch.start == self._image.word_bytes)
            for patch in patches
            if patch.end - patch.start <= most_bytes
        )

    def is_held_unaligned(self, targets: range, subject: int) -> bool:
        """Whether data with fixed addresses has one of `targets` in any four bytes that start no holder."""
        if not self._image.fixed_addresses or self._image.is_go:
            return False
        known = {holder.address for holder in self.holders(targets, subject)}
        uppers = range(targets.start >> 16, (targets.stop >> 16) + 1)
        pattern = b"(?=..(?:%b))" % b"|".join(re.escape((upper & 0xFFFF).to_bytes(2, "little")) for upper in uppers)
        for section in self.data_beside(subject):
            content = section.read(section.start, len(section.stored))
            for at in (match.start() for match in re.finditer(pattern, content, re.S)):
                above = targets.start & -(1 << 32)
                if (
                    above + int.from_bytes(content[at : at + 4], "little") in targets
                    and section.start + at not in known
                ):
                    return True
        return False

    def stub_starts(self, site: int) -> range:
        """Where the stub around an address may begin."""
        section = self._image.section_at(site)
        step = min(_STUB_ALIGNMENT, section.alignment if section else 1)
        return range(site & -step, site - LONGEST_STUB, -step)

    def _bases(self, targets: range, subject: int) -> range:
        """The addresses from which code may reach `targets` by a fixed offset."""
        section = self._image.section_at(subject)
        if section is None or section.executable:
            return targets
        pieces = [
            each for each in self._image.sections_beside(subject) if each.name == section.name
        ]  # RELRO can split one
        first = min(targets.start, section.start, *(each.start for each in pieces))
        reach = self.machine.ANCHOR_REACH
        return range(max(first, targets.start - reach.stop), targets.stop - reach.start)

    def takers(self, code: Section) -> Iterable[int]:
        """The instructions that may take any address, if the code is position-independent."""
        sites: Iterable[int] = self.machine.takers(self._content(code), code.start)
        return sites

    def accessors(self, word: int, with_loads: bool) -> set[int]:
        """Addresses in the code that may write a word, or also read it, without taking its address."""
        targets = range(word - WIDEST_ACCESS + 1, word + 8)
        return {site for part in self.code(word) for site in self.machine.accesses(*part, targets, with_loads)}

    def branches(self, target: int, stubs: list[int]) -> set[int]:
        """Addresses in the code that may branch to a function, or to one of the `stubs` that lead to it."""
        code = list(self.code(target))
        return {site for each in (target, *stubs) for part in code for site in self.machine.branches(*part, each)}
