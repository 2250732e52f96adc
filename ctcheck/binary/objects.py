"""A relocatable object, whose sections are placed as they are reached."""

from abc import abstractmethod
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from ctcheck.binary import files
from ctcheck.binary.marks import Mark, run_among, thumb_marks
from ctcheck.binary.relocations import Referent, Rule, Table
from ctcheck.binary.sections import Import, Patch, Section
from ctcheck.binary.space import GOT, IMAGE_BASE, PAGE, THREAD_POINTER
from ctcheck.binary.symbols import ABSOLUTE, COMMON, STB_GLOBAL, STB_LOCAL, STT_FUNC, UNDEFINED, Entry
from ctcheck.binary.unit import TLS_DESCRIPTOR_FUNCTION, Binder, Definition, Unit

_LARGEST_NEAR_CODE = 1 << 17
_THREAD_LOCAL = ("thread_offset", "rest_of_thread_offset", "got_thread_offset", "got_tls_index", "got_tls_descriptor")


class Object(Unit):
    """`provided` are the symbols that the linker defines.

    With `addend_in_slot`, the addend of a reference to the offset table belongs to the entry, and not to the field.
    `code_mark` is added to the address of a function to make a pointer to it.
    """

    provided: Mapping[bytes, int] = {}
    addend_in_slot = False
    code_mark = 0

    def __init__(self, file: files.File, path: Path, linker: Binder) -> None:
        super().__init__(file, path, linker)
        self._placed: dict[int, Section] = {}
        self._indices: dict[Section, int] = {}
        self.binding = cache(self._bind)
        self._veneer = cache(self._add_veneer)
        self._marks = cache(self._read_marks)

    @abstractmethod
    def part(self, index: int) -> Section:
        """Bytes that a linker keeps together, as if they lay at 0. A symbol names its part by number, from 1."""

    @abstractmethod
    def loaded_parts(self) -> list[int]:
        """The numbers of those that a process would hold."""

    @abstractmethod
    def relocations(self, index: int, section: Section) -> Table | None:
        """Of a part that has been placed as `section`. None if any of its bytes may change in unknown ways."""

    def require_code(self) -> None:
        """Refuses a file that a compiler has left for the linker to finish."""

    def needed_names(self) -> list[bytes]:
        """The undefined symbols that make a linker take more members from an archive."""
        undefined = (entry for entry in self.symbols if entry.section == UNDEFINED and entry.binding == STB_GLOBAL)
        return [self.symbols.name(entry) for entry in undefined]

    def address_of(self, entry: Entry) -> int:
        if entry.section == ABSOLUTE:
            return entry.value
        if entry.section == COMMON:
            return self._common(entry).start
        return self._section(entry.section).start + entry.value

    def group_of(self, entry: Entry) -> int:
        return (self._common(entry) if entry.section == COMMON else self._section(entry.section)).group

    def sections(self) -> list[Section]:
        return list(map(self._section, self.loaded_parts()))

    def shown_start(self, index: int) -> int:
        """Where objdump starts a part."""
        return 0

    def shown_address(self, section: Section, address: int) -> int:
        return self.shown_start(self._indices[section]) + address - section.start

    def code_at(self, shown: int) -> list[int]:
        places = ((index, self.part(index), shown - self.shown_start(index)) for index in self.loaded_parts())
        return [self._section(index).start + at for index, part, at in places if part.executable and 0 <= at < part.end]

    def symbols_before(self, section: Section, address: int) -> Iterator[Definition]:
        index = self._indices[section]
        entries = self._by_section[index] if index > 0 else [self.symbols[-index]]
        end = bisect_right(entries, address - section.start, key=lambda entry: entry.value) if index > 0 else 1
        return self._by_preference(self.symbols, map(entries.__getitem__, reversed(range(end))))

    def run_around(self, section: Section, address: int) -> tuple[bool, int]:
        if not self.code_mark:
            return super().run_around(section, address)
        return run_among(self._marks(section), address, section.end)

    def _read_marks(self, section: Section) -> list[Mark]:
        return thumb_marks(self.symbols, self._by_section[self._indices[section]], section.start)

    @cached_property
    def _by_section(self) -> dict[int, list[Entry]]:
        found = defaultdict(list)
        for entry in sorted(self.symbols, key=lambda entry: entry.value):
            is_label = entry.binding == STB_LOCAL and not entry.type and self.symbols.name(entry).startswith(b".L")
            if entry.is_definition and not is_label:  # RISC-V has one for each branch
                found[entry.section].append(entry)
        return found

    def debug_address(self, section: Section, address: int) -> int:
        return self.file.debug_address(self._indices[section], address - section.start)

    def _common(self, entry: Entry) -> Section:
        """A common symbol gets a section of its own, filed under its negated number. Its value is its alignment."""
        if -entry.number not in self._placed:
            alignment = self._alignment(entry.value)
            start = self.space.data.take(entry.size, alignment)
            section = Section("COMMON", start, start + entry.size, alignment=alignment, group=start, writable=True)
            self._add(-entry.number, section)
        return self._placed[-entry.number]

    def _alignment(self, stated: int) -> int:
        if stated & stated - 1:
            raise self.file.damaged("an alignment is not a power of two")
        return stated or 1

    def _add(self, index: int, section: Section) -> None:
        self._placed[index] = section
        self._indices[section] = index
        self.space.add(section, self)

    def _section(self, index: int) -> Section:
        if index not in self._placed:
            part = self.part(index)
            alignment = self._alignment(part.alignment)
            start = self._room_for(part, alignment)
            table = cache(lambda: self.relocations(index, self._placed[index]))

            def patches(low: int, high: int) -> Sequence[Patch]:
                known = table()
                return known.patches(start, low, high) if known else [Patch(start, start + part.end, None)]

            section = replace(
                part, start=start, end=start + part.end, alignment=alignment, group=start, patches=patches
            )
            self._add(index, section)
        return self._placed[index]

    def _room_for(self, part: Section, alignment: int) -> int:
        if part.is_thread_local:
            return self.space.thread_data.take(part.end, alignment)
        if part.executable:
            return self.space.code.take(part.end, alignment)
        if part.writable or part.end > _LARGEST_NEAR_CODE:
            return self.space.data.take(part.end, alignment)
        # Assembly may reach its constants with `adr`, which spans 1 MiB, so they lie beside the code that first asks.
        margin = max(alignment, PAGE)
        return self.space.code.take(part.end + 2 * margin, margin) + margin

    def _bind(self, number: int) -> Definition | Import:
        entry = self.symbols[number]
        own = Definition(self, entry if number else entry._replace(section=ABSOLUTE), self.symbols.name(entry))
        if own.entry.section != UNDEFINED and (entry.binding == STB_LOCAL or entry.is_strong):
            return own
        if own.name in self.provided:
            return Definition(self, entry._replace(section=ABSOLUTE, value=self.provided[own.name]), own.name)
        return self.linker.bind(own)

    def patch(self, section: Section, offset: int, rule: Rule, bound: Definition | Import, addend: int) -> Patch:
        """What a relocation at an offset in a section writes."""
        place, size = section.start + offset, rule.field.size
        old = int.from_bytes(section.stored[offset : offset + size], "little")
        value = self._referent(rule.referent, bound, addend)
        new = None if value is None else rule.field.encode(_relative(rule, value, place), old)
        if new is None and value is not None and rule.referent == "branch" and self.file.arch == "aarch64":
            new = rule.field.encode(self._veneer(value) - place, old)
        if new is None:
            return Patch(place, place + size, None)
        group = self._group(rule.referent, bound)
        is_address = rule.origin == "zero" and rule.referent == "symbol" and bool(group)
        made = rule.field.made(value) if rule.field.made and value else 0
        origin = IMAGE_BASE if rule.origin == "image" else 0
        if rule.referent == "thread_offset" and isinstance(bound, Definition):  # only the linker knows this distance
            group, origin = bound.group, THREAD_POINTER
        is_word = rule.origin == "place" and rule.field.is_number and size == self.file.word_bytes
        is_distance = rule.referent == "symbol" and (rule.origin == "got" or is_word)
        return Patch(place, place + size, new.to_bytes(size, "little"), is_address, group, origin, made, is_distance)

    def _group(self, referent: Referent, bound: Definition | Import) -> int:
        if referent.startswith("got"):
            return GOT
        if referent not in ("symbol", "branch"):
            return 0
        if isinstance(bound, Import):
            return self.space.import_address(bound)
        is_base = bound.name in self.provided and bound.address != THREAD_POINTER
        return bound.group if bound.moves else bound.address if is_base else 0

    def _referent(self, referent: Referent, bound: Definition | Import, addend: int) -> int | None:
        if referent == "got_base":
            return GOT + addend
        if referent == "got_tls_module":
            return self.space.slot((0, 0), (0, 0)) + addend
        if referent == "size":
            return None if isinstance(bound, Import) else bound.entry.size + addend
        if referent in _THREAD_LOCAL and isinstance(bound, Import):
            return None
        address = self.space.import_address(bound) if isinstance(bound, Import) else bound.address
        if referent != "branch" and isinstance(bound, Definition) and bound.entry.type == STT_FUNC:
            address += self.code_mark
        if referent in ("symbol", "branch", "label"):
            return address + addend
        if referent in ("thread_offset", "rest_of_thread_offset"):
            return address + addend - THREAD_POINTER
        inner = addend if self.addend_in_slot else 0
        address += inner
        words: list[tuple[int, ...]] = [(address, self._group("symbol", bound))]
        if referent != "got":
            words = [(*words[0], THREAD_POINTER)]
            if referent == "got_tls_index":
                words.insert(0, (0, 0))
            elif referent == "got_tls_descriptor":
                function = self.space.import_address(Import(TLS_DESCRIPTOR_FUNCTION, False))
                words.insert(0, (function, function))
        return self.space.slot(*words) + addend - inner

    def _add_veneer(self, target: int) -> int:
        """Code that carries a call on to a target beyond its reach."""
        from ctcheck.binary import aarch64

        start = self.space.code.take(16)
        code = aarch64.veneer(start, target)
        end = start + len(code)
        veneer = Section(".plt", start, end, alignment=4, group=start, executable=True, role="stubs", stored=code)
        self.space.add(veneer, None)
        return start


def _relative(rule: Rule, value: int, place: int) -> int:
    if rule.origin == "page":
        return (value & -PAGE) - (place & -PAGE)
    return value - {"zero": 0, "place": place, "got": GOT, "image": IMAGE_BASE}[rule.origin]
