"""Writes the part of the harness that depends on the contract, as C. `native/harness.h` describes it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ctcheck.contract import WORD, Call, Contract, Scalar, SymbolAddress
from ctcheck.isa.machines import architecture
from ctcheck.measure.inputs import InputClass, Layout, secret_mask, slot_counts
from ctcheck.platform.arguments import Caller
from ctcheck.platform.calls import CallPlan

DATA_FILE = "inputs.bin"
MARKER_PREFIX = "ctcheck_mark_"

_PROLOGUE = f"""#include "harness.h"
// Variadic, because that sets the register that such a function needs on x86-64, and changes nothing else.
typedef uint64_t function(uint64_t, ...);
#define BUFFER(offset) (uint64_t)(ctcheck_arena + offset)
#define SCALAR(offset) *(uint64_t *)(ctcheck_arena + offset)
extern const unsigned char ctcheck_data[];
__asm__(".pushsection .rodata\\n.balign 64\\nctcheck_data: .incbin \\"{DATA_FILE}\\"\\n.popsection");
"""

# C cannot name x8, where AArch64 passes the address for a result in memory.
_WITH_RESULT = """
struct { uint64_t result, function; } ctcheck_pending;
function ctcheck_with_result;
__asm__(".pushsection .text\\n.balign 4\\nctcheck_with_result:\\n"
        "adrp x16, ctcheck_pending\\nadd x16, x16, :lo12:ctcheck_pending\\nldp x8, x16, [x16]\\nbr x16\\n.popsection");
"""


@dataclass(frozen=True)
class Reference:
    """A symbol that the linker can find, or the address `offset` in the shared library `name`."""

    name: str
    offset: int = 0
    is_library: bool = False


def symbol_names(contract: Contract) -> list[str]:
    addresses = (part.symbol for part in contract.parts if isinstance(part, SymbolAddress))
    return list(dict.fromkeys((*(call.function for call in contract.calls), *addresses)))


def return_mask(call: Call) -> int:
    return 0 if call.returns is None else (1 << call.return_width) - 1


def data(layout: Layout, classes: Sequence[InputClass]) -> bytes:
    return b"".join((layout.image, secret_mask(layout), *(each.template for each in classes)))


class _Writer(Caller[str]):
    """Its values are C expressions."""

    def __init__(self, contract: Contract, layout: Layout, symbols: Sequence[str]) -> None:
        self._symbols = symbols
        self._named = {call.binds: f"ctcheck_returned[{index}]" for index, call in enumerate(contract.calls)}
        for cell in layout.cells:
            macro = "SCALAR" if isinstance(cell.argument, Scalar) else "BUFFER"
            self._named[cell.argument.name] = f"{macro}({cell.offset})"

    def number(self, value: int) -> str:
        return f"UINT64_C({value})"

    def named(self, name: str) -> str:
        return self._named[name]

    def symbol(self, name: str) -> str:
        return f"symbols[{self._symbols.index(name)}]"

    def add(self, base: str, term: str, factor: int) -> str:
        return f"({base} + {term} * {self.number(factor & WORD)})"

    def load(self, pointer: str) -> str:
        return f"(*(uint64_t *){pointer})"


def generate(
    contract: Contract,
    layout: Layout,
    classes: Sequence[InputClass],
    references: Mapping[str, Reference],
    secret_globals: Mapping[str, int],
    arch: str,
) -> str:
    """`secret_globals` gives the size of each."""
    is_pointer_first = CallPlan(machine := architecture(arch), machine.convention, by_pointer=True).is_pointer_first
    lines = [_PROLOGUE, "" if is_pointer_first else _WITH_RESULT, *_symbols(references)]
    lines.append(f"uint64_t ctcheck_returned[{len(contract.calls)}];")
    names = list(references)
    value = _Writer(contract, layout, names).value_of
    for index, call in enumerate(contract.calls):
        address = value(SymbolAddress(call.function))
        values, callee, before = [value(argument) for argument in call.arguments], f"((function *){address})", ""
        if call.result and not is_pointer_first:
            callee = "ctcheck_with_result"
            before = f"ctcheck_pending.result = {value(call.result)}, ctcheck_pending.function = {address}; "
        elif call.result:
            values.insert(0, value(call.result))
        lines.append(f"static uint64_t call_{index}(void) {{ {before}return {callee}({', '.join(values) or 0}); }}")
    return "\n".join((*lines, *_plan(contract, layout, classes), *_markers(layout, names, secret_globals), ""))


def _symbols(references: Mapping[str, Reference]) -> Iterator[str]:
    """Addresses come from data relocations, so a call skips the PLT and still gets what an IFUNC chooses."""
    initial, lookups = [], []
    for index, reference in enumerate(references.values()):
        name = "".join(f"\\{byte:03o}" for byte in reference.name.encode(errors="surrogateescape"))
        if reference.is_library:
            initial.append("0")
            lookups.append(f'symbols[{index}] = ctcheck_library_base("{name}") + {reference.offset};')
        else:
            yield f'extern char symbol_{index}[] __asm__("{name}");'
            initial.append(f"(uint64_t)symbol_{index}")
    yield f"static volatile uint64_t symbols[] = {{{', '.join(initial)}}};"
    yield f"void ctcheck_find_symbols(void) {{ {' '.join(lookups)} }}"


def _plan(contract: Contract, layout: Layout, classes: Sequence[InputClass]) -> Iterator[str]:
    def table(kind: str, field: str, count: str, rows: Sequence[str]) -> str:
        return f"    .{field} = (const {kind}[]){{{', '.join(rows)}}}, .{count}_count = {len(rows)},"

    size, varied = len(layout.image), layout.extent("secret")
    calls = [f"{{call_{i}, {return_mask(c)}u, {c.returns or 0}u}}" for i, c in enumerate(contract.calls)]
    bounded = [
        f"{{{cell.offset}, {cell.argument.maximum}u}}"
        for cell in layout.with_role("secret")
        if isinstance(cell.argument, Scalar) and cell.argument.maximum < WORD
    ]
    slots = [str(label) for label, count in enumerate(slot_counts(classes)) for _ in range(count)]
    yield "const struct plan ctcheck_plan = {"
    yield f"    .arena_size = {size}, .input_size = {layout.extent('secret', 'public')}, .varied_size = {varied},"
    yield f"    .image = ctcheck_data, .secret_mask = (const uint64_t *)(ctcheck_data + {size}),"
    yield f"    .templates = (const uint64_t *)(ctcheck_data + {size + varied}),"
    yield table("struct input_class", "classes", "class", [f"{{{-c.is_random}, {c.plant}}}" for c in classes])
    yield table("struct call", "calls", "call", calls)
    yield table("struct bounded_secret", "bounded", "bounded", bounded)
    yield table("size_t", "gaps", "gap", [str(cell.end) for cell in layout.cells])
    yield f"    .slots = {{{', '.join(slots)}}},"
    yield "};"


def _markers(layout: Layout, names: Sequence[str], secret_globals: Mapping[str, int]) -> Iterator[str]:
    """One function marks each argument and then each global, so that the origin that memcheck reports names it."""
    ranges = [[f"BUFFER({start}), {end - start}" for start, end in cell.secret_ranges()] for cell in layout.cells]
    ranges += [[f"symbols[{names.index(name)}], {size}"] for name, size in secret_globals.items()]
    yield "#ifdef MEMCHECK\n#include <valgrind/memcheck.h>"
    for index, own in enumerate(ranges):
        marks = " ".join(f"VALGRIND_MAKE_MEM_UNDEFINED({each});" for each in own)
        yield f"__attribute__((noinline)) void {MARKER_PREFIX}{index}(void) {{ {marks} }}"
    calls = " ".join(f"{MARKER_PREFIX}{index}();" for index in range(len(ranges)))
    yield f"void ctcheck_mark_secrets(void) {{ {calls} }}\n#endif"
