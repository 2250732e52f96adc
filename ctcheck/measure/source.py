"""Writes the part of the harness that depends on the contract, as C. `native/harness.h` describes it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ctcheck.binary.image import Image
from ctcheck.contract.model import WORD, Buffer, Call, Contract, Scalar, SymbolAddress
from ctcheck.errors import InputError
from ctcheck.measure.inputs import InputClass, Layout, secret_mask, slot_counts
from ctcheck.platform.arguments import Caller
from ctcheck.platform.placement import Move, Placement, place_call

DATA_FILE = "inputs.bin"
MARKER_PREFIX = "ctcheck_mark_"

_PROLOGUE = f"""#include "harness.h"
#define BUFFER(offset) (uint64_t)(ctcheck_arena + offset)
#define SCALAR(offset) *(uint64_t *)(ctcheck_arena + offset)
#define PUT(place, size, value) __builtin_memcpy(place, &(uint64_t){{value}}, size)
static inline uint64_t load(uint64_t address, size_t size) {{
    uint64_t value = 0;
    __builtin_memcpy(&value, (const void *)address, size);
    return value;
}}
extern const unsigned char ctcheck_data[];
__asm__(".pushsection .rodata\\n.balign 64\\nctcheck_data: .incbin \\"{DATA_FILE}\\"\\n.popsection");
"""

# C cannot name x8, where AArch64 passes the address for a result in memory. Nor can it pass wide vectors on x86-64,
# unless the whole file is built for them. So such a call goes through a few instructions that load those registers.
_THROUGH = """
struct {{ uint64_t function, result; uint64_t vectors[8][8]; }} ctcheck_pending_{index};
void ctcheck_through_{index}(void);
__asm__(".pushsection .text\\n.balign 4\\nctcheck_through_{index}:\\n{code}\\n.popsection");
"""
_LOAD_RESULT = "adrp x16, {pending}\\nadd x16, x16, :lo12:{pending}\\nldp x16, x8, [x16]\\nbr x16"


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
    """Writes one call. Its values are C expressions, and each register is a variable of that name."""

    def __init__(self, placement: Placement, named: Mapping[str, str], symbols: Sequence[str]) -> None:
        super().__init__(placement, named)
        self._symbols = symbols
        self._statements: list[str] = []

    def number(self, value: int) -> str:
        return f"UINT64_C({value})"

    def symbol(self, name: str) -> str:
        return f"symbols[{self._symbols.index(name)}]"

    def add(self, base: str, term: str, factor: int) -> str:
        return f"({base} + {term} * {self.number(factor & WORD)})"

    def load(self, pointer: str, size: int) -> str:
        return f"load({pointer}, {size})"

    def cut(self, value: str, start: int, size: int) -> str:
        return f"({value} >> {8 * start} & {self.number((1 << 8 * size) - 1)})"

    def put(self, move: Move, value: str) -> None:
        base = self.named[move.to.name] if isinstance(move.to, Buffer) else f"&{move.to or 'stack'}"
        self._statements.append(f"PUT((char *){base} + {move.offset}, {move.size}, {value});")

    def function(self, index: int, call: Call) -> str:
        """Whatever the types are, the call passes words and then vectors, which C puts just where they belong.

        It is variadic, because that sets the register that such a function needs on x86-64, and changes nothing else.
        """
        self.pass_arguments()
        usual, moves = self.placement.plan.arch.convention, self.placement.moves
        stacked = [f"stack[{at // 8}]" for at in range(usual.stack_arguments, self.placement.stack_end, 8)]
        words = usual.arguments if stacked else _up_to_last_used(usual.arguments, moves) or usual.arguments[:1]
        vectors = _up_to_last_used(usual.vector_arguments, moves)
        size = 1 << (max([16, *(move.offset + move.size for move in moves if move.to in vectors)]) - 1).bit_length()
        registers = dict.fromkeys((*usual.arguments, usual.result_pointer, usual.result))
        lines = [
            f"typedef uint64_t vector __attribute__((vector_size({size})));",
            f"uint64_t stack[{self.placement.stack_end // 8 + 1}] = {{0}};",
            *(f"uint64_t {name} = 0;" for name in registers),
            *(f"vector {name} = {{0}};" for name in vectors),
            *self._statements,
        ]
        callee, pending, code = self.symbol(call.function), f"ctcheck_pending_{index}", ""
        if call.result and not self.placement.plan.is_pointer_first:
            lines.append(f"{pending}.result = {usual.result_pointer};")
            code = _LOAD_RESULT.format(pending=pending)
        elif size > 16:
            lines += (f"__builtin_memcpy({pending}.vectors[{n}], &{name}, {size});" for n, name in enumerate(vectors))
            kind = "ymm" if size == 32 else "zmm"
            loads = (f"vmovups {pending}+{16 + 64 * n}(%rip), %{kind}{n}" for n in range(len(vectors)))
            code, vectors = "\\n".join((*loads, f"jmp *{pending}(%rip)")), ()
        if code:
            lines.append(f"{pending}.function = {callee};")
            callee = f"(uint64_t)ctcheck_through_{index}"
        result = "unsigned __int128" if len(call.binds) > 1 else "uint64_t"
        arguments = ", ".join((*words, *vectors, *stacked))
        lines.append(f"{result} result = (({result} (*)(uint64_t, ...)){callee})({arguments});")
        lines += [f"second_results[{index}] = result >> 64;"] * (len(call.binds) > 1)
        body = "".join(f"    {line}\n" for line in (*lines, "return result;"))
        through = _THROUGH.format(index=index, code=code) if code else ""
        return f"{through}static uint64_t call_{index}(void) {{\n{body}}}"


def _up_to_last_used(registers: Sequence[str], moves: Sequence[Move]) -> Sequence[str]:
    return registers[: max((registers.index(move.to) + 1 for move in moves if move.to in registers), default=0)]


def generate(
    contract: Contract,
    layout: Layout,
    classes: Sequence[InputClass],
    references: Mapping[str, Reference],
    secret_globals: Mapping[str, int],
    image: Image,
) -> str:
    """`secret_globals` gives the size of each."""
    placements = [place_call(image, call) for call in contract.calls]
    names, count = list(references), len(contract.calls)
    lines = [_PROLOGUE, *_symbols(references)]
    lines.append(
        f"uint64_t ctcheck_returned[{count}];\nstatic uint64_t second_results[{count}] __attribute__((unused));"
    )
    named = {
        cell.argument.name: f"{'SCALAR' if isinstance(cell.argument, Scalar) else 'BUFFER'}({cell.offset})"
        for cell in layout.cells
    }
    for index, (call, placement) in enumerate(zip(contract.calls, placements, strict=True)):
        if placement.plan.is_go:
            raise InputError(f"{call.function} is Go, which cannot be called from C. `ctcheck verify` checks it.")
        lines.append(_Writer(placement, named, names).function(index, call))
        named.update(zip(call.binds, (f"ctcheck_returned[{index}]", f"second_results[{index}]"), strict=False))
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
    for cell in layout.cells:  # memcheck takes a bit as defined once a constant has cleared or set it
        masks, ones = (each.to_bytes(cell.size, "little") for each in cell.argument.fixed)
        for at in (at for at in range((cell.argument.fixed.mask.bit_length() + 7) // 8) if masks[at]):
            byte = f"*(volatile uint8_t *)BUFFER({cell.offset + at})"
            calls += f" {byte} = ({byte} & {masks[at] ^ 0xFF}) | {ones[at]};"
    yield f"void ctcheck_mark_secrets(void) {{ {calls} }}\n#endif"
