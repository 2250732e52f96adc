"""Random C functions that return a hash of all their arguments, each with a contract that gives those arguments."""

import itertools
import struct
from dataclasses import dataclass, field
from random import Random

SIZES = {"u8": 1, "u16": 2, "u32": 4, "u64": 8, "u128": 16, "f32": 4, "f64": 8, "v64": 8, "v128": 16, "v256": 32}
PROLOGUE = """
#include <stdarg.h>
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef unsigned long long u64;
typedef float f32; typedef double f64;
#ifdef __SIZEOF_INT128__
typedef unsigned __int128 u128;
#endif
typedef u32 v64 __attribute__((vector_size(8))), v128 __attribute__((vector_size(16)));
typedef u32 v256 __attribute__((vector_size(32)));
static __attribute__((noinline)) u32 mix(u32 h, const volatile void *p, int n) {
    for (int i = 0; i < n; i++) h = (h << 5 | h >> 27) ^ ((const volatile u8 *)p)[i];
    return h;
}
"""


@dataclass
class Function:
    """With `skips_floats`, it reads none of them. `contract` is for a call that returns `expected`."""

    name: str
    random: Random
    types: tuple[str, ...]
    skips_floats: bool = False
    attribute: str = ""
    expected: int = 0
    definitions: list[str] = field(default_factory=list)
    body: list[str] = field(default_factory=list)

    def __post_init__(self):
        self._numbers = itertools.count()
        named = [self._value(f"a{n}", 0) for n in range(self.random.randint(1, 14))]
        parameters, arguments = [f"{type} a{n}" for n, (type, _) in enumerate(named)], [text for _, text in named]
        if not self.attribute and self.random.random() < 0.25:
            self._add_variadics(parameters, arguments)
        head = f"{self.attribute} u32 {self.name}({', '.join(parameters)})"
        self.source = "\n".join([*self.definitions, head, "{ u32 h = 0;", *self.body, "return h; }"])
        self.contract = f"{self.attribute} {self.name}({', '.join(arguments)}) -> {self.expected}"

    def _add_variadics(self, parameters, arguments):
        parameters += ["u32 last", "..."]
        arguments += ["1: u32", "..."]
        self.body.append("va_list list; va_start(list, last);")
        for number in range(self.random.randint(1, 10)):
            type = self.random.choice(("u32", "u64", "f64"))
            read = "u64" if type == "f64" and self.skips_floats else type
            self.body.append(f"{read} v{number} = va_arg(list, {read});")
            arguments.append(self._number(f"v{number}", type))

    def _hash(self, expression, content):
        self.body.append(f"h = mix(h, {expression}, {len(content)});")
        for byte in content:
            self.expected = (self.expected << 5 | self.expected >> 27) & 0xFFFFFFFF ^ byte

    def _number(self, path, type, count=0):
        content = bytes(self.random.randrange(1, 0x70) for _ in range(SIZES[type] * max(count, 1)))
        if not (self.skips_floats and type[0] == "f"):
            self._hash(f"&{path}", content)
        if count or SIZES[type] > 8 or type[0] == "v":
            return f"public {type} x{next(self._numbers)}{f'[{count}]' * bool(count)} = hex:{content.hex()}"
        if type[0] == "f":
            return f"{struct.unpack('<f' if type == 'f32' else '<d', content)[0]:.17e}{'f' * (type == 'f32')}"
        return f"{int.from_bytes(content, 'little')}: {type}"

    def _value(self, path, depth):
        """Its type in C, and its text in the contract."""
        choice = self.random.random()
        if choice < 0.12:
            content = self.random.randbytes(2)
            self._hash(path, content)
            return "const u8 *", f"&public x{next(self._numbers)}[2] = hex:{content.hex()}"
        if choice < 0.17 and depth < 2:
            type, text = self._structure(f"(*{path})", depth + 1)
            return f"{type} *", f"&{text}"
        if choice < 0.5 - 0.3 * bool(depth) and depth < 2:
            return self._structure(path, depth + 1)
        type = self.random.choice([each for each in self.types if not depth or each != "v256"])
        return type, self._number(path, type)

    def _structure(self, path, depth):
        members, texts = [], []
        only = self.random.choice([each for each in self.types if each != "v256"] + [None] * 12)
        for number in range(self.random.choice((1, 2, 2, 2, 3, 4, 5))):
            if only or self.random.random() < 0.15:
                type, count = only or self.random.choice(("u8", "u32", "f32")), self.random.choice((0, 0, 1, 2, 3))
                members.append(f"{type} m{number}{f'[{count}]' * bool(count)};")
                texts.append(self._number(f"{path}.m{number}", type, count))
            else:
                type, text = self._value(f"{path}.m{number}", depth)
                members.append(f"{type} m{number};")
                texts.append(text)
        name = f"struct {self.name}_{next(self._numbers)}"
        self.definitions.append(f"{name} {{ {' '.join(members)} }};")
        return name, f"{{{', '.join(texts)}}}"


def functions(seeds, types, **options):
    return [Function(f"hash{seed}", Random(seed), tuple(types.split()), **options) for seed in seeds]


def source(functions):
    return PROLOGUE + "\n".join(each.source for each in functions)
