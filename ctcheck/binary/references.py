"""Which files know of an address, and which words of their data hold it."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cache

from ctcheck.binary.image import Image, Section
from ctcheck.binary.linked import Holder, Linked
from ctcheck.binary.objects import Object
from ctcheck.binary.sections import Patch
from ctcheck.binary.space import GOT
from ctcheck.binary.symbols import STB_LOCAL
from ctcheck.binary.unit import Unit


class References:
    def __init__(self, image: Image) -> None:
        self._image = image
        self.absolute = image.fixed_addresses or not image.linker.linked
        self._content = cache(lambda section: section.read(section.start, section.end - section.start))
        self._holders = cache(self._find_holders)
        fixed = image.sections_from(image.fixed_group) if image.fixed_group is not None else []
        self._fixed = range(min(each.start for each in fixed), max(each.end for each in fixed)) if fixed else range(0)

    def _global_names(self, address: int) -> list[bytes]:
        """Those of the function or variable that holds an address."""
        placed = self._image.linker.space.at(address)
        if placed is None or placed.unit is None:
            return []
        names = []
        for found in placed.unit.symbols_before(placed.section, address):
            if found.entry.binding != STB_LOCAL and address < found.address + max(found.entry.size, 1):
                names.append(found.name)
            if found.entry.size and found.address + found.entry.size <= address:
                break
        return names

    def variables_in(self, section: Section) -> list[range]:
        """Those whose symbols have a size."""
        unit = self._owner(section.start)
        symbols = unit.symbols_before(section, section.end - 1) if unit else ()
        return [range(each.address, each.address + each.entry.size) for each in symbols if each.entry.size]

    def is_exported(self, address: int) -> bool:
        """Whether code outside the binary can name it."""
        unit, names = self._owner(address), self._global_names(address)
        return any(unit.export(name) for name in names) if isinstance(unit, Linked) else bool(names)

    def is_linked(self, address: int) -> bool:
        """Whether a group or an address belongs to a linked file."""
        return bool(self._image.linked_with(address)) or isinstance(self._owner(address), Linked)

    def header_for(self, address: int) -> int | None:
        """Of its file, if code there may reach an address by a constant offset from that."""
        unit = self._owner(address)
        return unit.base if isinstance(unit, Linked) and unit.has_image_offsets else None

    def is_near_fixed(self, address: int, margin: int) -> bool:
        return bool(self._fixed) and self._fixed.start - margin <= address < self._fixed.stop + margin

    def code_beside(self, address: int) -> list[Section]:
        """That of the file which holds an address, and of the others that know a name for it."""
        return [section for unit in self._units(address) for section in unit.sections() if section.executable]

    def referrers(self, address: int) -> set[int]:
        """Addresses in the code of objects that are relocated against the section which holds an address."""
        group = self._image.group_of(address)
        patches = (patch for code in self.code_beside(address) for patch in code.patches(code.start, code.end))
        return {patch.start for patch in patches if patch.group == group}

    def pool_words(self, address: int) -> list[Patch]:
        """The addresses that lie whole in the code of those objects, as they do in a pool of constants."""
        code = (section for section in self.code_beside(address) if not self.is_linked(section.start))
        patches = (patch for section in code for patch in section.patches(section.start, section.end))
        return [patch for patch in patches if patch.is_address and patch.end - patch.start == self._image.word_bytes]

    def may_be_hidden(self, address: int) -> bool:
        """Whether code that knows of an address has a relocation which may refer to it, and which no search sees.

        That is one of an unknown kind, or the distance to its section, as in the large code model and Thumb's PIC.
        """
        section = self._image.section_at(address)
        patches = [patch for code in self.code_beside(address) for patch in code.patches(code.start, code.end)]
        unknown = [patch for patch in patches if patch.content is None and not patch.group]
        if section is None or section.is_thread_local:
            return bool(unknown)
        is_far = any(patch.is_distance and patch.group == section.group for patch in patches)
        return is_far or not all(patch.is_thread_local for patch in unknown)

    def is_mentioned(self, name: str) -> bool:
        """Whether one of the given files may have a symbol of that name."""
        linker, clue = self._image.linker, name.encode()
        is_in_file = any(unit.may_name(clue) for unit in (*linker.objects, *linker.linked))
        return is_in_file or any(archive.mentioning(clue) for archive in linker.archives)

    def _owner(self, address: int) -> Unit | None:
        placed = self._image.linker.space.at(address)
        return placed.unit if placed else None

    def _units(self, address: int) -> list[Unit]:
        """The file that holds an address, and the others that know a name for it."""
        linker = self._image.linker
        units = [self._owner(address)]
        for name in self._global_names(address):
            units += [unit for unit in (*linker.objects, *linker.linked) if unit.may_name(name + b"\0")]
            units += [member for archive in linker.archives for member in archive.mentioning(name + b"\0")]
        return list(dict.fromkeys(filter(None, units)))

    def code(self, address: int) -> Iterator[tuple[bytes, int]]:
        return ((self._content(section), section.start) for section in self.code_beside(address))

    def _find_holders(self, unit: Unit) -> list[Holder]:
        """In a file with fixed addresses, any word may be one."""
        found: list[Holder] = []
        data = [section for section in unit.sections() if not section.executable and section.role != "loader"]
        if self._image.is_firmware:  # its constants often lie in one section with its code
            data = unit.sections()
        if isinstance(unit, Linked) and unit.base:
            found, others = unit.relocated_words()
            places = [(place, self._image.section_at(place)) for place in others]
            words = [(place, section.read(place, 8)) for place, section in places if section]
            words += self._relocated_words(each for each in data if each.is_thread_local)  # copies of a template
        elif isinstance(unit, Linked):
            words = [(at, content) for section in data for at, content in self._aligned_words(section)]
        else:
            words = self._relocated_words(data)
        return sorted(found + [Holder(int.from_bytes(content, "little"), place) for place, content in words])

    def _relocated_words(self, data: Iterable[Section]) -> list[tuple[int, bytes]]:
        fields = ((each, *field) for each in data for field in each.addresses_in(each.start, each.end - each.start))
        return [(at, each.read(at, end - at)) for each, at, end in fields if end - at == self._image.word_bytes]

    def _aligned_words(self, section: Section) -> Iterator[tuple[int, bytes]]:
        content, size = section.read(section.start, len(section.stored)), self._image.word_bytes
        for at in range(-section.start % size, len(content) - size + 1, size):
            if size < 8 or (content[at + 2] and not content[at + 7]):
                yield section.start + at, content[at : at + size]

    def holders(self, targets: range, subject: int) -> list[Holder]:
        """The words that start out as one of `targets`, in the files that know of `subject`."""
        found = []
        units = self._units(subject)
        for holders in map(self._holders, units):
            found += holders[bisect_left(holders, (targets.start,)) : bisect_left(holders, (targets.stop,))]
        if any(isinstance(unit, Object) for unit in units):
            list(self.code(subject))  # an object's table entries are made as its code is relocated
            found += [slot for slot in self._object_slots() if slot.content in targets]
        return found

    def _object_slots(self) -> Iterator[Holder]:
        slot = self._image.section_at(GOT)
        while slot and slot.group == GOT:
            yield Holder(int.from_bytes(slot.read(slot.start, 8), "little"), slot.start)
            slot = self._image.section_after(slot.start)
