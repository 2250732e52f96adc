"""Statements in the shapes that only the engine's careful runs, or one of its models, can follow."""

from dataclasses import replace

from benchmarks.generated.expressions import below, condition, element, value
from benchmarks.generated.scope import SIZES, Scope, Weights, fixed_array
from benchmarks.generated.simple import assign, assignment, writable


def buffering(scope: Scope) -> None:
    """A fill count lies beside its block."""
    hasher, size = scope.unit.local_name("hasher"), scope.one_of(4, 8, 13)
    count, used = scope.one_of("u8", "u32", "u64"), f"{hasher}.used"
    by_bytes = f"{hasher}.block[{used}++] = (u8)(s + left); left--;"
    by_pieces = f"u64 take = {size} - {used}; take = take < left ? take : left; "
    by_pieces += f"memset({hasher}.block + {used}, (u8)s, take); {used} += take; left -= take;"
    scope.write(
        f"struct {{ u8 block[{size}]; {count} used; }} {hasher} = {{{{0}}, ({count})({below(scope, size)})}};",
        f"for (u64 left = {below(scope, 20)}; left;) {{ {scope.one_of(by_bytes, by_pieces)}",
        f"    use(&{hasher}); if ({used} == {size}) {used} = 0; }}",
        f"a += {used}; s += {hasher}.block[{used}];",
    )


def same_place(scope: Scope) -> None:
    """A store and a load through one unknown address, with a store between them that may overlap it."""
    array = writable(scope)
    if array is None:
        return assign(scope)
    place, size = scope.unit.local_name("place"), array.least * SIZES[array.element]
    other = scope.one_of(
        f"{element(scope, array)} = ({array.element}){value(scope, array.secret, 0)};",
        f"memset((u8 *){array.name} + {below(scope, size)}, 7, 1);",
        f"{array.name}[{scope.rng.randrange(array.least)}] = 3;",
    )
    scope.write(
        f"volatile {array.element} *{place} = &{element(scope, array)};",
        f"*{place} = ({array.element}){value(scope, False, 0)};",
        f"{other} ESCAPE({place}); {'s' if array.secret else 'a'} += *{place};",
    )


def checked(scope: Scope) -> None:
    """An assertion about a secret that cannot fail."""
    first, second = (scope.unit.local_name("limb") for _ in range(2))
    bits, shift = scope.one_of(8, 26, 31, 51), scope.one_of(1, 3, 7)
    most = (1 << bits) - 1
    test = scope.one_of(
        f"hide({first} + {second}) < {first}",
        f"hide({first} + {second}) > {2 * most}ul",
        f"hide({first} * 19) >> {shift} > {most * 19 >> shift}ul",
        f"hide((u64)((i64)({first} - {second}) >> {bits})) + 1 > 1",
        f"(hide({first} & 1) != 0) & (hide({first} & 1) > 1)",
        f"(u32)hide((u32)((i32)({first} % 64 - {second} % 64) >> {shift})) + 64 > 128",
    )
    scope.write(
        f"u64 {first} = hide({value(scope, True, 1)} & {most}ul), {second} = hide({value(scope, True, 0)} & {most}ul);",
        f"if ({test}) abort();",
    )


def cancelling(scope: Scope) -> None:
    width, secret = scope.one_of("u64", "u64", "u32"), scope.recent(scope.secrets)
    scope.write(f"a += ({width})(hide(({width})(a + {secret})) - ({width}){secret});")


def asked_twice(scope: Scope) -> None:
    """One flag says which kind of value a variable holds."""
    flag, either = scope.unit.local_name("flag"), scope.unit.local_name("either")
    scope.write(
        f"volatile u64 {flag} = {condition(scope)}, {either}; if ({flag}) {either} = s; else {either} = 1;",
        assignment(scope),
        f"if ({flag}) s ^= {either}; else a += {either};",
    )


def growing(scope: Scope) -> None:
    """Each round moves the elements to a larger block of the heap."""
    items, rounds = scope.unit.local_name("items"), below(scope, 6)
    moved = f"u8 *moved = (u8 *)malloc(i + 2); if (!moved) abort(); memcpy(moved, {items}, i + 1); free({items});"
    scope.write(
        f"u8 *{items} = (u8 *)calloc(1, 1); if (!{items}) abort();",
        f"for (u64 i = 0, last = {rounds}; i < last; i++) {{ {moved}",
        f"    {items} = moved; {items}[i + 1] = (u8)(i == 2 ? s : a); }}",
        f"use({items}); s += {items}[0]; free({items});",
    )


def deep_nest(scope: Scope) -> None:
    if scope.rounds > 1:
        return assign(scope)
    limit = scope.unit.local_name("limit")
    heads = " ".join(
        f"for (u64 {name} = 0; {name} < hide({limit}); {name}++)" for name in ("d1", "d2", "d3", "d4", "d5")
    )
    scope.write(f"const u64 {limit} = {below(scope, 3)}; {heads}", f"    {assignment(scope)}")


def label(scope: Scope) -> None:
    text = scope.unit.local_name("text")
    scope.write(
        f'char {text}[8] = "label"; {text}[{scope.one_of(1, 5, below(scope, 7))}] = (char)a; use({text});',
        f"a += strlen({text});",
    )


def once(scope: Scope) -> None:
    flag, ready, set_up = (scope.unit.global_name(stem) for stem in ("flag", "ready", "set_up"))
    scope.unit.declarations.append(
        f"static pthread_once_t {flag}; static u64 {ready}; static void {set_up}(void) {{ {ready} = 5; }}"
    )
    scope.write(f"{ready} = 1; pthread_once(&{flag}, {set_up}); a += {ready};")


def level(scope: Scope) -> None:
    """A static number that another function sets to a constant indexes a table."""
    number, table, choose = (scope.unit.global_name(stem) for stem in ("level", "by_level", "choose"))
    scope.unit.declarations += [
        f"static {scope.one_of('u8', 'u32', 'u64')} {number}; static const u16 {table}[] = {{3, 5, 7, 11}};",
        f"EXPORTED void {choose}(u64 id) {{ if (id) {number} = {scope.one_of(1, 2, 3, 'id & 3')}; }}",
    ]
    scope.unit.earlier_call = scope.unit.earlier_call or f"{choose}({scope.rng.randrange(4)})"
    scope.write(f"a += {table}[{number}];")


def repeated_call(scope: Scope) -> None:
    """From one place, so that it is summarised where the audit has lowered the least cost for that."""
    array = writable(scope)
    if array is None:
        return assign(scope)
    name, number = scope.unit.global_name("again"), scope.unit.local_name("turn")
    with scope.function(
        f"CALLED u64 {name}({array.pointer_type}p, u64 a, u64 s)",
        [replace(array, name="p", count=str(array.least), most=array.least)],
    ) as inner:
        for _ in range(scope.rng.randint(1, 3)):
            inner.write(assignment(inner))
    turn = scope.one_of("1", "a", number, f"{number} / 3")
    scope.write(
        f"for (u64 {number} = 0; hide({number}) < 5; {number}++) {{",
        f"    s = {name}({array.name}, {turn}, s); if ({number} == 3) {assignment(scope)} }}",
    )


def moving_operands(scope: Scope) -> None:
    """Calls on one part of an array after another, which get a portable summary. Some of the parts overlap."""
    name, words = scope.unit.global_name("kernel"), scope.unit.local_name("words")
    element, secret = scope.one_of("u8", "u16", "u32", "u64"), scope.chance(0.6)
    operands = [replace(fixed_array(each, element, 4, secret), roots=frozenset([words])) for each in ("p", "q")]
    with scope.function(f"CALLED u64 {name}({element} *p, {element} *q, u64 a, u64 s)", operands) as inner:
        for _ in range(scope.rng.randint(1, 3)):
            inner.write(scope.one_of("", "", f"if ({condition(inner)}) ") + assignment(inner))
    number = scope.one_of("2", "(u8)a")
    places = [(0, 4), (8, 4), (4, 8), *((scope.rng.randrange(9), scope.rng.randrange(9)) for _ in range(3))]
    calls = [f"s = {name}({words} + {first}, {words} + {second}, {number}, s);" for first, second in places]
    calls.insert(scope.rng.randint(3, 5), f"{words}[{scope.rng.randrange(12)}] = ({element}){value(scope, secret, 0)};")
    scope.write(
        f"{element} {words}[12] = {{1, 2, ({element})a, ({element}){value(scope, secret, 0)}}};", " ".join(calls)
    )
    scope.arrays.append(fixed_array(words, element, 12, secret))


def remainder(scope: Scope) -> None:
    width, divisor = scope.one_of("u16", "u32", "u64"), scope.one_of(3, 5, 7, 15, 136)
    scope.write(f"a += ({width})hide({value(scope, False, 1)}) {scope.one_of('%', '%', '/')} {divisor}u;")


def counted_from_secret(scope: Scope) -> None:
    """The secret cancels in the test that ends the loop."""
    first, step = scope.unit.local_name("first"), scope.unit.local_name("step")
    scope.write(
        f"const u64 {first} = hide({scope.recent(scope.secrets)} & 63);",
        f"for (u64 {step} = {first}; hide({step}) != hide({first} + 3); {step}++) s += {step};",
    )


STATEMENTS: Weights = {
    buffering: 2,
    same_place: 4,
    checked: 2,
    cancelling: 1,
    asked_twice: 1.5,
    growing: 1,
    deep_nest: 0.3,
    label: 0.5,
    once: 0.5,
    level: 1,
    repeated_call: 5,
    moving_operands: 5,
    remainder: 1.5,
    counted_from_secret: 0.5,
}
