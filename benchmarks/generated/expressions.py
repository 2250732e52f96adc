"""Expressions without side effects. A value has the type `u64`."""

from benchmarks.generated.scope import SIZES, Array, Scope

_CONSTANTS = (0, 1, 2, 3, 7, 8, 16, 31, 100, 255, 256, 0x7FFF, 0xFFF0, 2**31, 2**32 - 1, 2**63, 2**64 - 8, 2**64 - 1)
_SMALL_BASES = (1, 1, 2, 8, 16, 48, 200, 1000)
_HUGE_BASES = (5000, 70_000, 1 << 20, 100_000_000)
_LEAK = 0.008  # the chance that a secret decides a given branch or address


def constant(scope: Scope) -> str:
    return f"{scope.one_of(*_CONSTANTS)}ul"


def value(scope: Scope, secret: bool, depth: int = 2) -> str:
    """A `secret` value is made from secrets, and from public values too."""
    if depth == 0 or scope.chance(0.25):
        return _leaf(scope, secret, depth)
    first = value(scope, secret, depth - 1)
    second = constant(scope) if scope.chance(0.3) else value(scope, secret and scope.chance(0.5), depth - 1)
    narrow, short = scope.one_of(*SIZES), scope.one_of("u8", "i8", "i16")
    choices = [
        f"({first} {scope.one_of(*'++--^^&|*')} {second})",
        f"({second} {scope.one_of(*'+-^&|')} {first})",
        f"({first} {scope.one_of('<<', '>>')} {scope.rng.randrange(1, 64)})",
        f"({first} {scope.one_of('<<', '>>')} ({second} & {scope.one_of(7, 31, 63)}))",
        f"(u64)({narrow}){first}",
        f"(u64)(({scope.one_of('i8', 'i16', 'i32')}){first} >> {scope.rng.randrange(1, 32)})",
        f"(u64)(({short}){first} {scope.one_of(*'+-*')} ({short}){second})",  # the result fits an int
        f"(u64)((u32){first} {scope.one_of(*'+-*')} (u32){second})",
        f"(u64)(({narrow}){first} {scope.one_of('<', '==', '>=')} ({narrow}){second})",
        scope.one_of(f"rotate({first}, {scope.rng.randrange(1, 64)})", f"__builtin_bswap64({first})", f"(~{first})"),
        scope.one_of(f"MULTIPLY_HIGH({first}, {second})", f"pick({first}, {second}, {first})"),
    ]
    if not secret:
        divisor = scope.one_of(3, 8, 10, 24)
        choices += [
            scope.one_of(f"({first} / ({second} | 1))", f"({first} % {divisor})", f"(u64)((i32){first} / {divisor})"),
            f"({condition(scope, 0)} ? {first} : {second})",
        ]
    return scope.one_of(*choices)


def _leaf(scope: Scope, secret: bool, depth: int) -> str:
    arrays = [array for array in scope.arrays if array.secret == secret]
    if arrays and scope.chance(0.5 if secret else 0.3):
        array = scope.recent(arrays)
        return f"(u64){element(scope, array) if depth else fixed_element(scope, array)}"
    if secret:
        return scope.recent(scope.secrets)
    return scope.one_of(*scope.publics, *(f"(u64){name}" for name in scope.bounded))


def decider(scope: Scope, depth: int = 1) -> str:
    """A value for a branch or an address. It is rarely secret, since two runs can be compared only until they part."""
    return value(scope, scope.chance(_LEAK), depth)


def condition(scope: Scope, depth: int = 1) -> str:
    first, narrow = decider(scope, depth), scope.one_of(*SIZES)
    relation = scope.one_of("<", "<=", ">", ">=", "!=", "==")
    choices = [
        f"({first} & {1 << scope.rng.randrange(4)})",
        f"({first} % {scope.one_of(3, 4, 8)} {relation} {scope.one_of(1, 2)})",
        f"(({narrow}){first} {relation} ({narrow}){decider(scope, 0)})",
        f"(({scope.one_of('i8', 'i32', 'i64')}){first} {relation} {scope.one_of(-1, 0, 5)})",
    ]
    for name, maximum in scope.bounded.items():
        choices.append(f"({name} {relation} {scope.rng.randint(0, maximum)})")
    if depth and scope.chance(0.15):
        return f"({scope.one_of(*choices)} {scope.one_of('&&', '||')} {condition(scope, 0)})"
    return scope.one_of(*choices)


def blurred(scope: Scope, number: str) -> str:
    """The same number. Its bounds are lost to the compiler, and often to the analysis too."""
    mask = scope.one_of(*scope.publics)
    return scope.one_of(f"hide({number})", f"blur_xor({number}, {mask})", f"blur_sum({number}, {mask})")


def below(scope: Scope, limit: int) -> str:
    """A number from 0 to `limit - 1`."""
    fitting = [name for name, maximum in scope.bounded.items() if maximum < limit]
    if fitting and scope.chance(0.6):
        name = scope.recent(fitting)
        spare = limit - 1 - scope.bounded[name]
        return scope.one_of(name, f"({limit - 1} - {name})", f"({name} + {scope.rng.randint(0, spare)})")
    source = decider(scope, 0)
    return scope.one_of(
        str(scope.rng.randrange(limit)),
        f"({source} % {limit})",
        f"({source} & {(1 << limit.bit_length() - 1) - 1})",
        f"({source} < {limit} ? {source} : {scope.rng.randrange(limit)})",
    )


def _index(scope: Scope, array: Array) -> str:
    if not array.count.isdigit() and scope.chance(0.6):
        return scope.one_of(
            f"({array.count} - {scope.rng.randint(1, array.least)})",
            f"({array.count} - 1 - {below(scope, array.least)})",
            f"({decider(scope, 0)} % {array.count})",
        )
    return below(scope, array.least)


def fixed_element(scope: Scope, array: Array) -> str:
    return f"{array.name}[{scope.one_of(0, array.least - 1, scope.rng.randrange(array.least))}]"


def element(scope: Scope, array: Array) -> str:
    """An element, often through an index that the compiler folds into an address outside the array."""
    name, index = array.name, f"(u64){_index(scope, array)}"
    base = scope.one_of(*_SMALL_BASES) if scope.chance(0.7) else scope.one_of(*_HUGE_BASES)
    signed = scope.one_of("i32", "i64")
    offset = f"{index} * {SIZES[array.element]}"
    return scope.one_of(
        fixed_element(scope, array),
        f"{name}[{index}]",
        f"{name}[{index}]",
        f"{name}[{blurred(scope, index)}]",
        f"{name}[{blurred(scope, f'{index} + {base}')} - {base}]",
        f"{name}[({signed}){blurred(scope, f'{index} + {base}')} - {base}]",
        f"{name}[({signed}){blurred(scope, f'{index} - {base}')} + {base}]",
        f"{name}[{base} - ({signed}){blurred(scope, f'{base} - {index}')}]",
        f"({name} + {array.count})[(i64){blurred(scope, f'{index} - {array.count}')}]",
        f"(*({array.pointer_type})((uintptr_t){name} + {blurred(scope, offset)}))",
    )
