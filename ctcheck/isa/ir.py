"""The meaning of one instruction, as straight-line operations on named registers.

Every value is a non-negative integer. An operand is a constant (`int`) or a name (`str`): one of the architecture's
registers, or a temporary `t0`, `t1`, ... that lives for one instruction. Flags are one-bit registers. A vector register
is one wide value.

An operation of width `w` reads the low `w` bits of its operands and replaces the whole of `out` with a result below
`2**w`. So `add` at width 32 from `rax` and `rbx` to `rax` is all of `add eax, ebx` but its flags. With `lane` set, the
operation is done on each `lane`-bit element by itself, and a comparison gives 0 or 1 in each.

`operations.py` defines the pure kinds. These kinds touch the machine instead:

| Kind | Arguments | Meaning |
|---|---|---|
| `address` | constant | That address in the image, wherever it is loaded, as from `adr` or `[rip + 8]` |
| `load` | address | `width` bits of memory, little-endian |
| `store` | address, value | |
| `load_masked` | address, mask | As `load`, but bytes whose `mask` bits are clear are not read and give 0 |
| `store_masked` | address, value, mask | Writes the bytes whose `mask` bits are set. A mask byte is 0 or 0xff |
| `touch` | address | The address is seen but not read: a prefetch or a cache flush |
| `copy_memory` | to, from, count | `count` elements of `width` bits, one by one upwards: `rep movs` |
| `fill_memory` | to, value, count | `rep stos` |
| `unknown` | any number | Bits that the machine chooses, perhaps from the arguments: undefined flags, `cpuid` |
| `unknown` with the one argument `EXCLUSIVE` | | 1 if an exclusive store fails |
| `random` | | Secret bits: `rdrand` |

Addresses and counts are read at 64 bits. The arguments of `unknown` are read whole.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

Operand = int | str
EXCLUSIVE = 0xE8C1  # only a mark
POPPED = "return_address"  # the temporary into which an instruction loads a saved link register, to go there


class Op(NamedTuple):
    kind: str
    width: int
    out: str  # empty for kinds with no result
    args: tuple[Operand, ...]
    lane: int = 0


Flow = Literal["next", "jump", "branch", "call", "return", "trap", "unsupported"]


class Decoded(NamedTuple):
    """An instruction as it is printed."""

    address: int
    size: int
    mnemonic: str
    operands: str

    @property
    def text(self) -> str:
        return f"{self.mnemonic} {self.operands}".rstrip()


class Meaning(NamedTuple):
    """`ops` run first, the push of a call and the pop of a return among them. Then control moves.

    `target` is an address in the image, or the name that holds a computed one. A `branch` is taken when the name
    `condition` holds 1. A `trap` ends the program. An `unsupported` instruction says why in `note`. On any other, a
    `note` is an assumption that a proof through it must state.
    """

    ops: tuple[Op, ...]
    flow: Flow = "next"
    target: Operand = 0
    condition: str = ""
    note: str = ""


@dataclass(frozen=True)
class Convention:
    """Where a function finds its arguments."""

    arguments: tuple[str, ...]
    result: str
    result_pointer: str  # where the address of a result in memory goes; it takes an argument's place if it is one
    callee_saved: tuple[str, ...]
    stack_arguments: int  # offset from the stack pointer on entry
    passing: Literal["system_v", "microsoft", "arm64", "riscv", "arm32", "go"]  # its rules in `platform/passing.py`
    further_results: tuple[str, ...] = ()  # for a result of several words
    vector_count: str = ""  # tells a variadic function how many vector registers hold arguments
    vector_arguments: tuple[str, ...] = ()
    saved_vectors: tuple[str, ...] = ()
    saved_vector_bytes: int = 8  # a callee keeps so many of their low bytes
    packs_arguments: bool = False  # one on the stack takes only its own size, and not a word
    # Where the `...` of a variadic function goes: like other arguments, all as integers, or all on the stack.
    variadics: Literal["usual", "integers", "stack"] = "usual"
    probe_size: str = ""  # holds the size of a large frame, for the helper that touches each of its pages
    extends_by_sign: bool = False  # a 32-bit argument, even an unsigned one
    has_leaf_copies: bool = False  # the C library's `memcpy` and its kind save none of their caller's registers
    other_arguments: tuple[str, ...] = ()  # where a function that was given another convention finds some


class ClientRequest(NamedTuple):
    """How code speaks to valgrind: instructions that do nothing, a register that points to six words, and a result."""

    marker: bytes
    arguments: str
    result: str


@dataclass(frozen=True)
class Architecture:
    """All that the engines know of a machine."""

    name: str
    word_bytes: int  # of a pointer, and of a slot on the stack
    registers: dict[str, int]  # name to width in bits
    flags: tuple[str, ...]
    stack_pointer: str
    thread_pointer: str
    link_register: str  # empty where a call pushes its return address
    entry_misalignment: int  # the stack pointer modulo its alignment on entry to a function
    red_zone: int
    convention: Convention
    go_convention: Convention
    go_registers: dict[str, Literal["goroutine", "zero"]]  # what Go code expects to find in registers
    dwarf_registers: dict[int, str]  # the general ones, by their numbers in debug information
    exception_registers: tuple[str, str]  # where a landing pad finds the exception, and which handler is to run
    client_request: ClientRequest
    address_text: str  # matches an address in an instruction that is known to have one
    decode: Callable[[bytes, int], Iterator[Decoded]]  # code and its address; stops at bytes that do not decode
    flow: Callable[[Decoded], tuple[Flow, int | None]]  # the kind and the direct target, cheaply, with no lifting
    lift: Callable[[Decoded], Meaning]
    has_data_independent_timing: Callable[[Decoded], bool] | None  # on the list of DOIT, DIT or Zkt, if there is one
    references: str  # the module that finds where code names an address
    barriers: tuple[tuple[str, ...], ...] = ()  # the runs of instructions that no mispredicted path gets past
    # These fault if the divisor is 0, or if the quotient needs more than half of the dividend's width.
    faulting_divisions: tuple[str, ...] = ()
    # Whether an access of 16 bytes or more faults unless its address is a multiple of its size.
    needs_alignment: Callable[[Decoded], bool] | None = None
    global_pointer: str = ""  # holds one address in a program's data, which the linker chooses
    stack_alignment: int = 16
    code_mark: int = 0  # is added to a return address, and to a pointer to a function
    far_jump: Callable[[Decoded], Decoded] | None = None  # marks a call that only jumps within its function
    # Whether an instruction depends on one before it, so that it cannot be decoded by itself.
    is_dependent: Callable[[Decoded], bool] | None = None
