"""What writable pointers can hold, in every form that a library is shipped in."""

import functools
import subprocess

import pytest

from ctcheck import toolchain
from ctcheck.binary.image import load
from ctcheck.contract import parse
from ctcheck.taint import analysis
from ctcheck.taint.points_to.functions import Functions
from ctcheck.taint.points_to.pointers import Pointers
from ctcheck.target import Target

PRELUDE = """
#define APART __attribute__((noinline, used)) static
typedef int (*function)(int);
struct methods { long tag; function first, second; };
void keep(void *), *allocate(void);
int choose(void), touch(function, int);

#define DEFINE(name, value) __attribute__((visibility("protected"))) int name(int x) { return x * value; }
DEFINE(plain, 3) DEFINE(fast, 5) DEFINE(faster, 7) DEFINE(fastest, 11)

// With a gap after each, no pointer to a variable is also one just past another.
#define SPACED __attribute__((aligned(64))) static
#define POINTER(name) SPACED function volatile name = plain; int call_##name(int x) { return name(x) + 1; }
"""
CASES = """
POINTER(untouched)

POINTER(selected)
void select_it(int level) { selected = level > 1 ? faster : fast; }

POINTER(switched)
void switch_it(int level) {
    function chosen = fastest;
    switch (level) {
        case 0: choose(); chosen = fast; break;
        case 1: keep(0); break;
        case 2: allocate(); chosen = faster; /* fall through */
        case 3: touch(0, 3); break;
        case 4: touch(0, choose()); break;
        case 5: keep(allocate()); break;
        default: return;
    }
    switched = chosen;
}

POINTER(passed)
APART void put(function volatile *where, function what) { *where = what; }
void pass_it(void) { put(&passed, fast); }

POINTER(set_inside)
APART void set(function what) { set_inside = what; }
void set_both(void) { set(fast); set(faster); }

POINTER(hooked)
void set_hook(function what) { hooked = what; }

POINTER(copied)
void copy_it(void) { copied = selected; }

POINTER(returned)
APART function volatile *place(void) { choose(); return &returned; }
void through_result(void) { *place() = fastest; }

POINTER(constructed) POINTER(maybe_constructed)
__attribute__((constructor)) static void start(void) {
    if (choose()) { constructed = fast; maybe_constructed = fast; } else constructed = faster;
}

POINTER(escaped)
void let_go(void) { *(void **)allocate() = (void *)&escaped; }

POINTER(given_away)
void give_away(void) { keep((void *)&given_away); }

POINTER(listed)
void through_list(int i) { function volatile *volatile list[] = {0, &listed, 0}; *list[i] = fast; }

POINTER(computed)
void compute_it(void) { computed = *(function *)allocate(); }

SPACED struct methods table = {1, plain, plain};
SPACED struct methods other = {2, plain, plain};
SPACED struct methods *volatile current = &table;
void use_other(void) { current = &other; }
void patch(void) { current->second = faster; }
int call_current(int x) { return current->first(x) + current->second(x); }

SPACED struct { function first, second; } pair = {plain, plain};
void set_pair(void) { pair.first = fast; pair.second = faster; }
int call_pair(int x) { return pair.first(x) + pair.second(x); }

SPACED char pool[60];
SPACED char *cursor = pool;
void bump(char x) { *cursor++ = x; }
"""
SOURCE = PRELUDE + CASES
ROUNDABOUT = """
SPACED function several[4] = {plain, plain, plain, plain};
void set_one(int i) { several[i] = fast; }
int call_one(int i) { return several[i](i); }

SPACED function backwards[8] = {plain, plain, plain, plain, plain, plain, plain, plain};
APART void fill_back(function *end, long n) { while (n--) *--end = fast; }
void set_backwards(long n) { function *volatile end = backwards + 8; fill_back(end, n); }
int call_backwards(int i) { return backwards[i](i); }

SPACED function shifted[4] = {plain, plain, plain, plain};
void set_shifted(unsigned long i) { shifted[i - 9] = fastest; }
int call_shifted(int i) { return shifted[i](i); }

POINTER(in_pair)
struct two { long number; function volatile *place; };
APART struct two both(void) { return (struct two){choose(), &in_pair}; }
void through_pair(void) { *both().place = faster; }
"""

BOUNDED = {
    ("untouched", 0): {"plain"},
    ("selected", 0): {"plain", "fast", "faster"},
    ("switched", 0): {"plain", "fast", "faster", "fastest"},
    ("passed", 0): {"plain", "fast"},
    ("set_inside", 0): {"plain", "fast", "faster"},
    ("hooked", 0): {"plain"},
    ("copied", 0): {"plain", "fast", "faster"},
    ("returned", 0): {"plain", "fastest"},
    ("constructed", 0): {"fast", "faster"},
    ("maybe_constructed", 0): {"plain", "fast"},
    ("current", 0): {"table", "other"},
    ("table", 8): {"plain"},
    ("other", 16): {"plain", "faster"},
}
UNBOUNDED = ("escaped", "given_away", "listed", "computed", "cursor")
BUILDS = [
    (arch, compiler, flags)
    for arch in ("x86_64", "aarch64")
    for compiler, flags in [
        ("gcc", "-O2 -fPIC -c"),
        ("gcc", "-O0 -fno-pic -c"),
        ("gcc", "-O2 -fPIC -shared -nostdlib"),
        ("clang", "-O2 -fPIC -c"),
        ("gcc", "-O2 -fno-pic -no-pie -rdynamic -Wl,--unresolved-symbols=ignore-all"),
    ]
]


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    @functools.cache
    def run(arch, compiler, flags, source=SOURCE):
        output = tmp_path_factory.mktemp("hooks") / "unit"
        words = (
            [f"{arch}-linux-gnu-gcc"]
            if compiler == "gcc"
            else [toolchain.llvm_tool("clang"), f"--target={arch}-linux-gnu"]
        )
        words.append("-fzero-call-used-regs=used-gpr")  # an address that is left in a register may be a result
        toolchain.run(*words, "-xc", "-", *flags.split(), "-o", output, stdin=source)
        return output

    return run


@functools.cache
def pointers(image):
    return Pointers(Functions(image))


def stored_pointers(image, address):
    return pointers(image).stored_at(address)


def targets(image, name, offset=0):
    stored = stored_pointers(image, image.lookup(name).address + offset)
    return stored, {image.symbol_at(target).name for target in stored.targets if target}


@pytest.mark.parametrize("how", BUILDS, ids=" ".join)
def test_every_target_is_found(build, how):
    image = load((build(*how),))
    for (name, offset), expected in BOUNDED.items():
        stored, names = targets(image, name, offset)
        assert (name, names, stored.complete, stored.unnamed) == (name, expected, True, False)
    assert targets(image, "hooked")[0].given


@pytest.mark.parametrize("how", BUILDS, ids=" ".join)
def test_what_cannot_be_followed_is_incomplete(build, how):
    image = load((build(*how),))
    assert [name for name in UNBOUNDED if targets(image, name)[0].complete] == []


@pytest.mark.parametrize("how", BUILDS, ids=" ".join)
def test_no_roundabout_store_is_missed(build, how):
    image = load((build(*how, PRELUDE + ROUNDABOUT),))
    assert targets(image, "several", 16)[1] >= {"plain", "fast"}
    for name, offset, target in [("backwards", 0, "fast"), ("shifted", 8, "fastest"), ("in_pair", 0, "faster")]:
        stored, names = targets(image, name, offset)
        assert target in names or not stored.complete, name


def test_a_pointer_that_only_the_binary_sets_is_no_hook(build):
    assert not targets(load((build(*BUILDS[0]),)), "set_inside")[0].given


@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
def test_two_pointers_stored_as_one_vector(build, arch):
    image = load((build(arch, "gcc", "-O3 -fPIC -c"),))
    assert [targets(image, "pair", offset)[1] for offset in (0, 8)] == [{"plain", "fast"}, {"plain", "faster"}]


@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
def test_a_stripped_library_gives_no_fewer_targets(build, arch, tmp_path):
    """Any address that is lost may lead to any pointer in its section, unless the user trusts that none does."""
    named = build(arch, "gcc", "-O2 -fPIC -shared -nostdlib")
    subprocess.run([f"{arch}-linux-gnu-strip", named, "-o", tmp_path / "stripped.so"], check=True)
    full, stripped = load((named,)), load((tmp_path / "stripped.so",))
    trusting = Pointers(Functions(stripped, is_trusting=True))
    for name in ("selected", "switched", "passed"):
        address = full.lookup(name).address
        stored = stored_pointers(stripped, address)
        assert stored.unnamed and not stored.complete
        assert trusting.stored_at(address)[:2] == stored_pointers(full, address)[:2]


TABLES = """
POINTER(hook)
static int counts[256], later[256];
int read_count(int i) { return counts[i & 255] + later[i & 255]; }
"""
HARMLESS = {
    "a masked index": "void f(int i) { counts[i & 255] = i; }",
    "a byte as the index": "void f(unsigned char *p) { counts[*p] = 1; }",
    "a checked index": "void f(unsigned long i) { if (i < 200) counts[i] = choose(); }",
    "a loop from the start": "void f(int n) { for (int i = 0; i < n; i++) counts[i] = choose(); }",
}
FOLDED = {
    "a store": "void f(long i) { counts[i - 300000] = 1; }",
    "a loop that skips its first rounds": """
        void f(long n) { for (long i = 0; i < n; i++) if (choose() && i >= 300000) counts[i - 300000] = 1; }""",
    "a loop from anywhere": "void f(long i, long n) { for (; i < n; i++) later[i - 300000] = choose(); }",
}


@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
@pytest.mark.parametrize("kind", [*HARMLESS, *FOLDED])
def test_an_index_into_another_section_of_a_linked_file(build, arch, kind):
    """With no relocation to say which variable an address means, only the index's bounds can show it."""
    image = load((build(arch, "gcc", "-O2 -fPIC -shared -nostdlib", PRELUDE + TABLES + (HARMLESS | FOLDED)[kind]),))
    assert targets(image, "hook")[0].complete == (kind in HARMLESS)


@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
def test_another_member_of_an_archive_can_store(build, arch, tmp_path):
    owner = "int plain(int x) { return x; } int (*shared)(int) = plain;"
    writer = "extern int (*shared)(int); static int fast(int x) { return -x; } void init(void) { shared = fast; }"
    members = [build(arch, "gcc", "-O2 -fPIC -c", source) for source in (owner, writer)]
    subprocess.run([f"{arch}-linux-gnu-ar", "qs", tmp_path / "lib.a", *members], check=True)
    stored, names = targets(load((tmp_path / "lib.a",)), "shared")
    assert (names, stored.complete, stored.exported) == ({"plain", "fast"}, True, True)


BY_DISTANCE = {
    "a holder": "SPACED function volatile *volatile places[3] = {0, &hook}; void f(long i) { *places[i] = fast; }",
    "a shifted address": """
        APART void install(unsigned long long tagged) { if (choose()) *(function *)(long)(tagged >> 3) = fast; }
        void f(void) { install((unsigned long long)(long)&hook << 3); }""",
}


@pytest.mark.parametrize("kind", BY_DISTANCE)
@pytest.mark.parametrize(
    "flags",
    [
        "thumbv7m-none-eabi",
        "x86_64-linux-gnu -mcmodel=large",
        "x86_64-linux-gnu -mcmodel=medium -mlarge-data-threshold=0",
    ],
)
def test_an_address_that_code_takes_by_a_distance(flags, kind, tmp_path):
    """The sum of a distance and another address does not say which section it lies in."""
    words = f"--target={flags} -O2 -fPIC -c -xc -".split()
    source = PRELUDE + "POINTER(hook)" + BY_DISTANCE[kind]
    toolchain.run(toolchain.llvm_tool("clang"), *words, "-o", tmp_path / "unit", stdin=source)
    stored, names = targets(load((tmp_path / "unit",)), "hook")
    assert "fast" in names or not stored.complete


TWO_IMPLEMENTATIONS = """
static volatile int kept, sink;
static void keeps(const int *k) { kept = *k; }
static void tests(const int *k) { if (kept) sink = 1; }
static void (*volatile chosen)(const int *) = keeps;
void choose(void) { chosen = tests; }
void f(const int *k) { chosen(k); chosen(k); }
"""


def test_implementations_share_what_they_leave_in_globals(compile_source, monkeypatch):
    """Each is checked by itself, here as after a first run that a doubt has ended before it saw any global written."""
    cases, counts = analysis._cases, []

    def without_leftovers(plan, log):
        counts.append(len(plans := cases(plan, log)))
        return [each._replace(leftovers=()) for each in plans]

    monkeypatch.setattr(analysis, "_cases", without_leftovers)
    target = Target((compile_source(TWO_IMPLEMENTATIONS, flags=("-O2", "-c")),), parse("f(secret k[4])"))
    assert analysis.Analysis(target).settle().leaks
    assert counts == [2]
