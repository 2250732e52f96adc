"""A routine as a list of instructions whose results are fresh values, not yet registers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar


@dataclass(frozen=True)
class Address:
    """`base` is a register that keeps its value throughout, or the label of a constant."""

    base: str
    offset: int = 0

    def __add__(self, distance: int) -> "Address":
        return Address(self.base, self.offset + distance)


@dataclass(frozen=True, eq=False)
class Bank:
    """Interchangeable registers, and the templates that move their contents."""

    registers: tuple[str, ...]
    size: int
    memory: str
    load: str
    store: str
    copy: str
    load_pair: str | None = None
    is_vector: bool = False


@dataclass(eq=False)
class Value:
    """Assigned once. One with a `home` is in memory on entry, and is loaded where it is needed."""

    bank: Bank
    home: Address | None = None


@dataclass(frozen=True)
class View:
    """A value under another spelling of its register: its low half, say, or shifted."""

    value: Value
    spell: Callable[[str], str]


Operand = Value | View | Address | int | str


@dataclass(frozen=True)
class Form:
    """What the scheduler and the allocator know of an instruction.

    It holds one of the pipes of `unit` for `busy` cycles. A `tied` one overwrites its first operand. Operand number
    `memory` may be in memory. `reads` and `writes` name flags and fixed registers.
    """

    bank: Bank
    unit: str = "alu"
    latency: int = 1
    busy: int = 1
    results: int = 1
    tied: bool = False
    memory: int | None = None
    commutes: bool = False
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    spell: Callable[[str], str] = str


@dataclass(eq=False)
class Instruction:
    """`stores` pairs each value that it writes to memory with its address. `note` says what it is part of."""

    mnemonic: str
    form: Form
    results: tuple[Value, ...]
    operands: tuple[Operand, ...]
    note: str
    stores: tuple[tuple[Value, Address], ...] = ()
    inputs: tuple[Value, ...] = field(init=False)

    def __post_init__(self) -> None:
        plain = (operand.value if isinstance(operand, View) else operand for operand in self.operands)
        self.inputs = tuple(operand for operand in plain if isinstance(operand, Value))

    @property
    def reads(self) -> list[object]:
        homes = [value.home for value in self.inputs if value.home]
        fixed = [operand for operand in self.operands if isinstance(operand, str)]
        return [*self.inputs, *homes, *fixed, *self.form.reads]

    @property
    def writes(self) -> list[object]:
        return [*self.results, *self.form.writes, *(address for _, address in self.stores)]


@dataclass(frozen=True)
class Pipeline:
    """The CPU that a routine is scheduled for.

    An instruction moves ahead of fewer than `window` others, and only while fewer than `registers` values are alive.
    With `vector_window`, the instructions that give or store vectors are a queue of their own, with their own limits.
    Each store is due `stagger` cycles before the next, so that the following call can start on what is stored first.
    """

    width: int
    pipes: Mapping[str, int]
    window: int
    registers: int
    vector_window: int = 0
    vector_registers: int = 0
    stagger: int = 0


class Code(ABC):
    """One routine under construction. Each architecture adds its instructions and its calling convention."""

    FORMS: ClassVar[Mapping[str, Form]]
    WORDS: ClassVar[Bank]
    ARGUMENTS: ClassVar[tuple[str, ...]]
    STACK: ClassVar[Address]
    PREAMBLE: ClassVar[str] = ""

    def __init__(self) -> None:
        self.instructions: list[Instruction] = []
        self.note = ""
        self.pointers: set[str] = set()
        self.arguments: dict[Value, str] = {}
        self.constants: dict[str, Sequence[int]] = {}
        self.scratch = self.STACK
        self._shared: dict[tuple[Operand, ...], Value] = {}

    def pointer(self, position: int) -> Address:
        """The memory that an argument points to. Its register is set aside for the whole routine."""
        self.pointers.add(self.ARGUMENTS[position])
        return Address(self.ARGUMENTS[position])

    def argument(self, position: int) -> Value:
        value = Value(self.WORDS)
        self.arguments[value] = self.ARGUMENTS[position]
        return value

    def emit(self, mnemonic: str, *operands: Operand) -> tuple[Value, ...]:
        """Append an instruction. What follows a colon in `mnemonic` only tells forms apart."""
        form = self.FORMS[mnemonic]
        results = tuple(Value(form.bank) for _ in range(form.results))
        self.instructions.append(Instruction(mnemonic.partition(":")[0], form, results, operands, self.note))
        return results

    def op(self, mnemonic: str, *operands: Operand) -> Value:
        [result] = self.emit(mnemonic, *operands)
        return result

    def shared(self, mnemonic: str, *operands: Operand) -> Value:
        """As `op`, but computed only once however often it is asked for."""
        key = (mnemonic, *operands)
        if key not in self._shared:
            self._shared[key] = self.op(mnemonic, *operands)
        return self._shared[key]

    def load(self, address: Address, count: int, bank: Bank | None = None) -> list[Value]:
        bank = bank or self.WORDS
        return [Value(bank, address + bank.size * i) for i in range(count)]

    def store(self, address: Address, values: Sequence[Value]) -> None:
        """Each store goes as early as it can, so that its value need not wait in a register."""
        for store in self.stores(address, values):
            awaited = {*store.inputs, *store.writes}
            position = len(self.instructions)
            while position and awaited.isdisjoint(_touched(self.instructions[position - 1])):
                position -= 1
            store.note = self.instructions[position - 1].note if position else self.note
            self.instructions.insert(position, store)

    def storing(self, mnemonic: str, operands: Sequence[Operand], at: Address, *values: Value) -> Instruction:
        places = tuple((value, at + value.bank.size * i) for i, value in enumerate(values))
        return Instruction(mnemonic, Form(values[0].bank, "store", results=0), (), tuple(operands), "", places)

    def spell_instruction(self, mnemonic: str, operands: Sequence[str]) -> str:
        return f"{mnemonic} {', '.join(operands)}"

    def spell_copy(self, bank: Bank, target: str, source: str) -> str:
        return bank.copy.format(target, source)

    def can_load_pair(self, address: Address) -> bool:
        return False

    @abstractmethod
    def stores(self, address: Address, values: Sequence[Value]) -> Iterator[Instruction]: ...

    @abstractmethod
    def spell_address(self, address: Address) -> str: ...

    @abstractmethod
    def frame(self, registers: set[str], size: int) -> tuple[list[str], list[str]]:
        """The prologue and the epilogue of a routine that overwrites `registers` and needs `size` bytes of stack."""


def _touched(earlier: Instruction) -> list[object]:
    """What `earlier` defines, and the memory that it still needs."""
    return [*earlier.results, *(value.home for value in earlier.inputs if value.home)]
