"""Statements that hold others: branches, loops, `try`, and calls of helpers that are generated for them."""

from dataclasses import replace

from benchmarks.generated import arrays, idioms, simple
from benchmarks.generated.expressions import below, blurred, condition, decider, element, value
from benchmarks.generated.scope import MOST_ROUNDS, Array, Scope, Weights, Writer, fixed_array

_DEEPEST = 3


def write_one(scope: Scope, weights: Weights) -> None:
    scope.rng.choices(list(weights), list(weights.values()))[0](scope)


def statement(scope: Scope) -> None:
    weights = simple.STATEMENTS | idioms.STATEMENTS | (simple.CPP_STATEMENTS if scope.unit.is_cpp else {})
    if scope.depth < _DEEPEST:
        rarer = 1 + scope.depth
        holders = _STATEMENTS | (_CPP_STATEMENTS if scope.unit.is_cpp else {})
        weights |= {writer: weight / rarer for writer, weight in holders.items()}
        weights |= {writer: weight / rarer / 3 for writer, weight in arrays.PLACES.items()}
        weights |= {writer: weight / rarer / 1.5 for writer, weight in arrays.ALIASES.items()}
    write_one(scope, weights)


def _body(scope: Scope) -> None:
    for _ in range(scope.one_of(1, 1, 2)):
        statement(scope)


def branch(scope: Scope) -> None:
    has_else = scope.chance(0.4)
    with scope.block(f"if ({condition(scope)}) {{", "" if has_else else "}") as inner:
        _body(inner)
    if has_else:
        with scope.block("} else {") as inner:
            _body(inner)


def loop(scope: Scope) -> None:
    room = MOST_ROUNDS // scope.rounds
    if room < 2:
        return simple.assign(scope)
    most, i = min(room, scope.one_of(2, 3, 4, 8, 12)), scope.unit.local_name("i")
    limit, kind = scope.unit.local_name("limit"), scope.one_of("size_t", "size_t", "i32", "u32", "u8", "i64")
    count = below(scope, most + 1)
    count = f"({kind}){scope.one_of(str(most), count, count, blurred(scope, count))}"
    opening, closing = scope.one_of(
        (f"for ({kind} {i} = 0, {limit} = {count}; {i} {scope.one_of('<', '!=')} {limit}; {i}++) {{", "}"),
        (f"for ({kind} {i} = 0, {limit} = {count}; {i} < {limit}; {i} += {scope.one_of(2, 3)}) {{", "}"),
        (f"for ({kind} {i} = {count}; {i}-- > 0;) {{", "}"),
        (f"for ({kind} {i} = 0; {i} < {most} && {condition(scope)}; {i}++) {{", "}"),
        (f"for (u64 {i} = 0, {limit} = {decider(scope)} % {1 << most}; {limit}; {limit} >>= 1, {i}++) {{", "}"),
        (f"{{ {kind} {i} = 0, {limit} = {count}; do {{", f"}} while (++{i} < {limit}); }}"),
    )
    with scope.block(opening, closing, most) as inner:
        inner.bounded[i] = most - 1
        if inner.chance(0.2):
            inner.write(f"if ({condition(inner)}) {inner.one_of('break', 'continue')};")
        _body(inner)


def walk(scope: Scope) -> None:
    """Over a whole array, with a pointer."""
    fitting = [array for array in scope.arrays if array.most * scope.rounds <= MOST_ROUNDS]
    if not fitting:
        return loop(scope)
    array, at = scope.recent(fitting), scope.unit.local_name("at")
    start, end = array.name, f"{array.name} + {array.count}"
    forwards = scope.chance(0.6)
    steps = f"{start}; {at} {scope.one_of('<', '!=')} {end}; {at}++" if forwards else f"{end}; {at} > {start}; {at}--"
    here = replace(array, name=at if forwards else f"({at} - 1)", count="1", least=1, most=1)
    with scope.block(f"for ({array.pointer_type}{at} = {steps}) {{", rounds=array.most) as inner:
        inner.arrays.append(here)
        inner.write(f"{'s' if array.secret else 'a'} += {here.name}[0];")
        statement(inner)


def catching(scope: Scope) -> None:
    with scope.block("try {", "") as inner:
        inner.is_caught = True
        write_one(inner, {simple.destructor: 1, statement: 1})
        call(inner)
    with scope.block("} catch (u32 thrown) {") as inner:
        inner.write("s += thrown;")
        statement(inner)


def _helper_name(scope: Scope) -> str:
    """Some look like the names of functions that never return."""
    return scope.unit.global_name(scope.one_of("step", "step", "step", "check_or_fail", "panic", "abort"))


def _linkage(scope: Scope) -> str:
    return scope.one_of("static CALLED", "static CALLED", "CALLED")


def _parameters(array: Array) -> str:
    return f"{array.pointer_type}p, size_t count, u64 a, u64 s"


def _arguments(scope: Scope, array: Array) -> str:
    count = scope.one_of(array.count, blurred(scope, array.count))
    return f"{array.name}, {count}, {value(scope, False, 1)}, {value(scope, True, 1)}"


def _helper(scope: Scope, array: Array, statements: Writer = _body) -> str:
    name = _helper_name(scope)
    parameter = replace(array, name="p", count="count")
    with scope.function(f"{_linkage(scope)} u64 {name}({_parameters(array)})", [parameter]) as inner:
        if inner.is_caught:
            simple.leave(inner)
        statements(inner)
    return name


def call(scope: Scope) -> None:
    array = scope.recent(scope.arrays)
    scope.write(f"s {scope.one_of('=', '+=')} {_helper(scope, array)}({_arguments(scope, array)});")


def many_arguments(scope: Scope) -> None:
    """Some go on the stack, and the callee keeps them in an array."""
    name, count = _helper_name(scope), scope.rng.randint(5, 9)
    words, names = fixed_array("words", "u64", count, secret=True), [f"x{n}" for n in range(count)]
    parameters = ", ".join(f"{scope.one_of('u64', 'u64', 'i32', 'u8')} {each}" for each in names)
    with scope.function(f"{_linkage(scope)} u64 {name}(u64 a, u64 s, {parameters})") as inner:
        inner.write(f"u64 words[] = {{{', '.join(f'(u64){each}' for each in names)}}};")
        arrays.adopt(inner, replace(words, roots=frozenset([name])))
        _body(inner)
    scope.write(f"s = {name}(a, s, {', '.join(value(scope, scope.chance(0.5), 0) for _ in names)});")


def variadic(scope: Scope) -> None:
    name, count = _helper_name(scope), scope.rng.randint(1, 9)
    kind = scope.one_of("u64", "u64", "i32")
    scope.unit.declarations += [
        f"{_linkage(scope)} u64 {name}(u64 s, int count, ...) {{",
        "    va_list rest; va_start(rest, count);",
        f"    while (count--) s = s * 3 + (u64)va_arg(rest, {kind});",
        "    va_end(rest); return s;",
        "}",
    ]
    passed = ", ".join(f"({kind}){value(scope, scope.chance(0.4), 0)}" for _ in range(count))
    scope.write(f"s ^= {name}(a, (int){scope.one_of(str(count), below(scope, count + 1))}, {passed});")


def by_value(scope: Scope) -> None:
    """A structure goes to a helper, in registers or in memory, and may come back."""
    record, name = scope.unit.local_name("record"), _helper_name(scope)
    member = arrays.new_array(scope, f"{record}.items")
    kind = f"struct {scope.unit.global_name('record')}"
    tag = scope.one_of("", "", " u8 tag;", " u64 tag;")
    scope.unit.declarations.append(f"{kind} {{ {member.element} items[{member.count}];{tag} }};")
    scope.write(f"{kind} {record} = {{{arrays.initialiser(scope, member)}}};")
    arrays.adopt(scope, member)
    simple.bulk(scope)
    comes_back = scope.chance(0.5)
    head = f"{_linkage(scope)} {kind if comes_back else 'u64'} {name}(u64 a, {kind} copy, u64 s)"
    with scope.function(head) as inner:
        if comes_back:
            inner.returning = "return (void)({}), copy;"
        arrays.adopt(inner, fixed_array("copy.items", member.element, member.least, member.secret))
        write_one(inner, {call: 1, _body: 1})
    scope.write(f"{record if comes_back else 's'} = {name}({value(scope, False, 1)}, {record}, s);")


def recursion(scope: Scope) -> None:
    if 4 * scope.rounds > MOST_ROUNDS:
        return call(scope)
    array, name = scope.recent(scope.arrays), _helper_name(scope)
    head = f"{_linkage(scope)} u64 {name}({_parameters(array)}, u32 left)"
    with scope.function(head, [replace(array, name="p", count="count")]) as inner:
        inner.rounds *= 4
        inner.bounded["left"] = 3
        with inner.block("{") as first_part:  # a pointer to its locals must not outlive the next call
            statement(first_part)
        inner.write(f"if (left) s = {name}(p, count, a + 1, s, left - 1){inner.one_of('', ' * 5')};")
    scope.write(f"s = {name}({_arguments(scope, array)}, {below(scope, 4)});")


def _run_before(scope: Scope, function: str, argument: str) -> None:
    """An exported function that sets a global is called by the contract, by the code, or unknown to the proof."""
    how = scope.one_of("contract", "code", "earlier")
    if how == "earlier" and not scope.unit.earlier_call:
        scope.unit.earlier_call = f"{function}({argument})"
    elif how == "code" and argument.isdigit():
        scope.write(f"if ({condition(scope)}) {function}({blurred(scope, argument)});")
    else:
        scope.unit.setup_calls.append(f"{function}({argument})")


def indirect_call(scope: Scope) -> None:
    array, table = scope.recent(scope.arrays), scope.unit.global_name("methods")
    usual, other = _helper(scope, array, simple.assign), _helper(scope, array, statement)
    if scope.chance(0.3):
        scope.unit.declarations.append(f"static __typeof__(&{usual}) const {table}[] = {{{usual}, {other}}};")
    else:
        install, first = scope.unit.global_name("install"), scope.one_of(0, 1, 1, 200)
        scope.unit.declarations += [
            f"static __typeof__(&{usual}) {table}[] = {{{usual}, {usual}}};",
            f"EXPORTED void {install}(size_t id) {{ {table}[id - {first}] = {other}; }}",
        ]
        _run_before(scope, install, str(first + scope.rng.randrange(2)))
    scope.write(f"s = {table}[{below(scope, 2)}]({_arguments(scope, array)});")


def global_pointer(scope: Scope) -> None:
    """It starts as null or at one array. A function points it at another, or at its caller's memory."""
    pointer, keep = scope.unit.global_name("current"), scope.unit.global_name("keep")
    array = replace(arrays.new_array(scope, pointer), element="u8")
    first, second = scope.unit.global_name("first"), scope.unit.global_name("second")
    scope.unit.declarations += [
        f"static u8 {first}[{array.count}] = {{1}}, {second}[{array.count}];",
        f"{scope.one_of('', 'static ')}u8 *{pointer}{scope.one_of('', f' = {first}')};",
    ]
    if scope.chance(0.5):
        scope.unit.declarations.append(f"EXPORTED void {keep}(u8 *p) {{ {pointer} = p; }}")
        _run_before(scope, keep, f"public {scope.unit.local_name('kept')}[{array.count}]")
    else:
        scope.unit.declarations.append(f"EXPORTED void {keep}(u64 id) {{ {pointer} = id ? {second} : {first}; }}")
        _run_before(scope, keep, str(scope.rng.randrange(3)))
    with scope.block(f"if ({pointer}) {{") as inner:
        inner.arrays += [replace(array, name=second), array]
        inner.write(f"s += {element(inner, array)};")
        _body(inner)


_STATEMENTS: Weights = {
    branch: 4,
    loop: 8,
    walk: 3,
    call: 4,
    many_arguments: 1.5,
    variadic: 1,
    by_value: 3,
    recursion: 0.5,
    indirect_call: 2.5,
    global_pointer: 2,
}
_CPP_STATEMENTS: Weights = {catching: 6}
