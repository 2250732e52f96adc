"""Mach-O, COFF and PE. One program, linked by ctcheck and by lld in every way, must give the same answer."""

import random
import re
import shutil

import pytest

from ctcheck.binary.describe import describe, each_slice, exported_functions
from ctcheck.binary.image import Image
from ctcheck.errors import InputError
from tests.binary.building import archive, compiled, llvm, returned
from tests.binary.exercise import exercise
from tests.binary.systems import APPLE, MICROSOFT, MINGW, TARGETS, built, import_library, library, linked, to_link

MAIN = """
typedef __INTPTR_TYPE__ word;
#ifndef FACTOR
#define FACTOR 2.5
#endif
#ifndef FAR
#define FAR
#endif
FAR extern word far_data[4], far_function(word);
word common[3];
static word twice(word x) { return 2 * x; }
word (*const table[])(word) = {twice, far_function};
word own[4] = {1, 20, 300, 4000};
word *const inner = &own[2];
static const short halves[] = {1, 2, 3};
static volatile char flag;
static volatile short half;
static volatile int whole;
__attribute__((weak, noinline)) word replaced(void) { return 9; }
static __attribute__((noinline)) word choose(word x, word y) {
    switch (x) {
        case 0: return y + 3; case 1: return y * 5; case 2: return y ^ 9; case 3: return y - 7; case 4: return y << 2;
    }
    return 0;
}
word entry(word one) {
    common[one] = 7, flag = 1, half = 1000, whole = 100000;
    return table[one](1) + table[one - 1](20) + *inner + halves[one] + choose(one, 11) + far_data[2] + far_function(0)
        + "text"[one] + (word)(one * FACTOR) + flag + half + whole + replaced() + common[1];
}
"""
OTHER = """
typedef __INTPTR_TYPE__ word;
word far_data[4] = {0, 1000, 20000, 300000};
word far_function(word x) { return x + 5; }
"""
ANSWER = 6 + 40 + 300 + 2 + 55 + 20000 + 5 + ord("e") + 2 + 1 + 1000 + 100000 + 9 + 7
FLOATS = "int _fltused;"  # Microsoft's C library defines it


def objects(folder, target, *flags):
    sources = {"main": MAIN, "other": OTHER + FLOATS}
    return [built(folder / f"{name}.c", text, target, "-fcommon", *flags) for name, text in sources.items()]


def refusal(*paths):
    with pytest.raises(InputError) as raised:
        returned(Image(paths), "entry(1)")
    return str(raised.value)


@pytest.mark.parametrize("target", [*TARGETS, MINGW])
@pytest.mark.parametrize("flags", ["-O0 -g", "-O2 -ffunction-sections -fdata-sections"])
def test_objects_and_archives(tmp_path, target, flags):
    main, other = objects(tmp_path, target, *flags.split())
    assert returned(Image((main, other)), "entry(1)") == ANSWER
    assert returned(Image((archive(tmp_path / "lib.a", other, main),)), "entry(1)") == ANSWER
    strong = built(tmp_path / "strong.c", "long long replaced(void) { return 10; }", target)
    assert returned(Image((main, other, strong)), "entry(1)") == ANSWER + 1
    assert {"entry", "replaced"} == set(exported_functions(main, with_hidden=True))


@pytest.mark.parametrize("target", APPLE)
@pytest.mark.parametrize(
    "words", ["-no_fixup_chains", "-fixup_chains", "-no_data_const -flat_namespace -x", "-execute -e _entry"]
)
def test_linked_by_ld64(tmp_path, target, words):
    path = linked(tmp_path / "out", target, *objects(tmp_path, target), *words.split())
    image = Image((path,))
    assert returned(image, "entry(1)") == ANSWER
    assert [image.section_at(image.lookup(name).address).writable for name in ("table", "own")] == [False, True]
    assert describe(path).kind == ("executable" if "execute" in words else "shared")


@pytest.mark.parametrize("target", [*MICROSOFT, MINGW])
@pytest.mark.parametrize("words", ["-opt:noref", "-debug:symtab -merge:.rdata=.text -base:0x7ff000000000"])
def test_linked_by_lld_link(tmp_path, target, words):
    path = linked(tmp_path / "out.dll", target, *objects(tmp_path, target), *words.split())
    image = Image((path,))
    assert returned(image, "entry(1)") == ANSWER
    assert [image.section_at(image.lookup(name).address).writable for name in ("table", "own")] == [False, True]
    shown = re.search(r"(\w+) <entry>:", llvm("llvm-objdump", "-d", path))[1]
    assert image.lookup(f"0x{shown}") == image.lookup("entry")._replace(is_measured=True)


@pytest.mark.parametrize("target", APPLE)
@pytest.mark.parametrize("chains", ["-no_fixup_chains", "-fixup_chains"])
def test_every_fixup_is_one_that_llvm_lists(tmp_path, target, chains):
    source = "extern char a[], b[]; char own[9]; void *many[600] = {[0 ... 99] = own, [101 ... 140] = a + 3, "
    source += ", ".join(f"[{n}] = {'own + 1' if n % 7 else 'b - 70000'}" for n in range(200, 600, 3)) + "};"
    path = linked(
        tmp_path / "out", target, built(tmp_path / "a.c", source, target), chains, "-undefined", "dynamic_lookup"
    )
    listing = llvm(
        "llvm-objdump", "--macho", *(["--dyld-info"] if chains == "-fixup_chains" else ["--rebase", "--bind"]), path
    )
    image = Image((path,))
    start = image.lookup("many").address
    section, shift = image.section_at(start), start - image.locate(start).address
    listed = {int(each, 16) + shift for each in re.findall(r"__data\s+(0x\w+)", listing)}
    assert set(section.addresses_in(section.start, section.end - section.start)) == {(at, at + 8) for at in listed}
    assert len(listed) == 100 + 40 + 134
    word = [int.from_bytes(section.read(start + 8 * n, 8), "little") for n in range(600)]
    assert (image.import_at(word[101] - 3).name, image.import_at(word[203] + 70000).name) == ("a", "b")
    assert word[200] == image.lookup("own").address + 1


@pytest.mark.parametrize("target", TARGETS)
def test_calls_and_data_across_libraries(tmp_path, target):
    imported = ["-DFAR=__declspec(dllimport)"] * (target in MICROSOFT)
    main = built(
        tmp_path / "main.c",
        MAIN.replace(", far_function(word);", "; word far_function(word);") + FLOATS,
        target,
        *imported,
    )
    other = linked(library(tmp_path, "other", target), target, built(tmp_path / "other.c", OTHER, target))
    user = linked(library(tmp_path, "main", target), target, main, to_link(other))
    assert returned(Image((user,)), "entry(1)") == ANSWER
    assert returned(Image((main, other)), "entry(1)") == ANSWER


@pytest.mark.parametrize("target", TARGETS)
def test_a_reference_takes_only_its_own_library(tmp_path, target):
    def giving(name, number):
        unit = built(tmp_path / f"{name}.c", f"int far(void) {{ return {number}; }}", target)
        return linked(library(tmp_path, name, target), target, unit)

    right, wrong = giving("right", 1), giving("wrong", 2)
    main = built(tmp_path / "main.c", "int far(void); int entry(void) { return far() + 10; }", target)
    user = linked(library(tmp_path, "main", target), target, main, to_link(right))
    assert returned(Image((wrong, user)), "entry()") == 11
    right.unlink()
    with pytest.raises(AssertionError, match="calls far, which no given binary defines"):
        returned(image := Image((wrong, user)), "entry()")
    assert [name.endswith(right.name) for name in image.missing_libraries] == [True]


def test_exports_that_are_passed_on_or_have_only_an_ordinal(tmp_path):
    target = MICROSOFT[0]
    inner = built(tmp_path / "inner.c", "int real(void) { return 1; } int bare(void) { return 20; }", target)
    linked(tmp_path / "Inner.DLL", target, inner, "-export:real", "-export:bare,@7,NONAME")
    linked(tmp_path / "front.dll", target, built(tmp_path / "f.c", "int unused;", target), "-export:far=inner.real")
    main = built(tmp_path / "main.c", "int far(void), bare(void); int entry(void) { return far() + bare(); }", target)
    user = linked(tmp_path / "main.dll", target, main, tmp_path / "front.lib", tmp_path / "Inner.lib")
    assert returned(Image((user,)), "entry()") == 21
    assert "import library" in refusal(tmp_path / "front.lib")

    target = APPLE[1]
    inner = linked(
        tmp_path / "libinner.dylib",
        target,
        built(tmp_path / "inner.c", "int far(void) { return 1; }", target),
        "-install_name",
        "@loader_path/libinner.dylib",
    )
    front = linked(tmp_path / "libfront.dylib", target, "-reexport_library", inner)
    main = built(tmp_path / "main.c", "int far(void); int entry(void) { return far() + 1; }", target)
    assert returned(Image((linked(tmp_path / "libmain.dylib", target, main, front),)), "entry()") == 2


def test_a_variable_that_mingw_imports_at_run_time_is_unknown(tmp_path):
    other = linked(tmp_path / "other.dll", MINGW, built(tmp_path / "other.c", OTHER, MINGW))
    source = (
        "extern long long far_data[]; long long entry(void) { return far_data[1]; } void _pei386_runtime_relocator(){}"
    )
    main = built(tmp_path / "main.c", source + " long long *const second = far_data + 1;", MINGW)
    image = Image((linked(tmp_path / "main.dll", MINGW, main, to_link(other)),))
    second = image.lookup("second").address
    assert not image.section_at(second).understood(second, 8)


def test_a_delayed_import_leads_to_its_function(tmp_path):
    target = MICROSOFT[0]
    other = linked(tmp_path / "other.dll", target, built(tmp_path / "other.c", OTHER, target))
    source = (
        "long long far_function(long long); int entry(void) { return far_function(1); } void __delayLoadHelper2(){}"
    )
    user = linked(
        tmp_path / "main.dll", target, built(tmp_path / "a.c", source, target), to_link(other), "-delayload:other.dll"
    )
    assert returned(Image((user,)), "entry()") == 6


def test_a_name_without_an_underscore_is_another_symbol(tmp_path):
    bare = built(tmp_path / "bare.s", ".globl far\nfar: mov x0, 2\nret", APPLE[1])
    main = built(tmp_path / "main.c", "int far(void); int entry(void) { return far(); }", APPLE[1])
    library = archive(tmp_path / "lib.a", bare, main)
    assert returned(Image((library,)), "far()") == 2
    with pytest.raises(AssertionError, match="calls far, which no given binary defines"):
        returned(Image((library,)), "entry()")


def test_variables_that_a_linker_may_move_are_apart(tmp_path):
    source = ".data\n.globl _a, _b, _c\n_a: .quad 1\n_b: .quad 2\n.alt_entry _c\n_c: .quad 3\n"
    for directive, groups in (("", 1), (".subsections_via_symbols", 2)):
        image = Image((built(tmp_path / f"a{groups}.s", source + directive, APPLE[1]),))
        assert len({image.group_of(image.lookup(name).address) for name in "abc"}) == groups
        assert [image.lookup(name).size for name in "abc"] == [8, 8, 8]


@pytest.mark.parametrize("target", [*TARGETS, MINGW])
def test_source_lines(tmp_path, target):
    source = "int first(int x) { return x; }\nint entry(int x) {\n    return 3 * x;\n}"
    unit = built(tmp_path / "lines.c", source, target, "-g", "-ffunction-sections")
    paths = [unit]
    if target in APPLE:
        llvm("dsymutil", path := linked(tmp_path / "out.dylib", target, unit))
        llvm("llvm-strip", "-x", path)
        paths.append(path)
    elif target == MINGW:
        paths.append(linked(tmp_path / "out.dll", target, unit, "-debug:dwarf"))
    for image in (Image((path,)) for path in paths):
        places = [
            image.locate(image.lookup(name).address + at)
            for name, at in (("first", 0), ("entry", 4 * (target == APPLE[0])))
        ]
        assert [(each.file.endswith("lines.c"), each.line) for each in places] == [(True, 1), (True, 3)]


def test_a_dsym_from_another_build_is_not_used(tmp_path):
    unit = built(tmp_path / "a.c", "int entry(void) { return 1; }", APPLE[1], "-g")
    llvm("dsymutil", path := linked(tmp_path / "out.dylib", APPLE[1], unit))
    assert "only debug information" in refusal(tmp_path / "out.dylib.dSYM/Contents/Resources/DWARF/out.dylib")
    image = Image((linked(path, APPLE[1], built(tmp_path / "a.c", "int entry(void) { return 2; }", APPLE[1])),))
    assert image.locate(image.lookup("entry").address).line is None


def test_universal_files(tmp_path):
    units = [built(tmp_path / f"{n}.c", f"int entry(void) {{ return {n}; }}", target) for n, target in enumerate(APPLE)]
    archives = [archive(tmp_path / f"{n}.a", unit) for n, unit in enumerate(units)]
    for name, parts in (("fat.o", units), ("fat.a", archives)):
        llvm("llvm-lipo", "-create", *parts, "-output", fat := tmp_path / name)
        found = {name: returned(Image(paths), "entry()") for name, paths in each_slice((fat,))}
        assert found == {"x86_64": 0, "arm64": 1}
        assert [name for name, _ in each_slice((fat, units[1]))] == ["arm64"]
        assert f"Name one, as in {fat}@" in refusal(fat)
    assert "not a universal file" in refusal(tmp_path / "0.o@arm64")


def test_refusals(tmp_path):
    source = "int entry(void) { return 1; }"
    apple, microsoft = (built(tmp_path / f"{n}.c", source, target) for n, target in enumerate((APPLE[0], MICROSOFT[0])))
    assert "is Mach-O and" in refusal(compiled(tmp_path / "elf.c", "int other;"), apple)
    assert "fixed addresses" in refusal(
        linked(tmp_path / "old", APPLE[0], apple, "-execute", "-e", "_entry", "-no_pie")
    )
    assert "fixed addresses" in refusal(linked(tmp_path / "old.dll", MICROSOFT[0], microsoft, "-fixed"))
    for target, message in (
        ("i686-pc-windows-msvc", "32-bit x86"),
        ("arm64ec-pc-windows-msvc", "Arm64EC"),
        ("i386-apple-macos10.12", "i386"),
    ):
        assert message in refusal(built(tmp_path / "other.c", source, target))
    go = f'{source} __attribute__((section("__DATA,__go_buildinfo"))) char mark[] = "\\xff Go buildinf:";'
    assert "holds Go" in refusal(linked(tmp_path / "go", APPLE[0], built(tmp_path / "go.c", go, APPLE[0])))


@pytest.mark.parametrize("target", [APPLE[1], MICROSOFT[0]])
def test_damage_gives_an_input_error_or_nothing(tmp_path, target):
    main, other = objects(tmp_path, target, "-g")
    c_library = [import_library(tmp_path / "c.lib", target, "ucrtbase.dll", "abort"), "-include:abort"] * (
        target in MICROSOFT
    )
    whole = [linked(tmp_path / "a", target, main, other, *c_library)]
    whole += [linked(tmp_path / "b", target, main, other, "-no_fixup_chains")] if target in APPLE else []
    generator, case = random.Random(22), tmp_path / "case"
    for path in (main, *whole):
        content = path.read_bytes()
        places = [at for at, byte in enumerate(content) if byte]
        assert exercise(shutil.copy(path, case))
        for _ in range(60):
            damaged = bytearray(content[: generator.randrange(len(content))] if generator.random() < 0.1 else content)
            for at in (at for at in generator.sample(places, 4) if at < len(damaged)):
                damaged[at + generator.randrange(-1, 1)] = generator.choice(
                    (0, 1, 0x80, 0xFF, generator.randrange(256))
                )
            case.write_bytes(damaged)
            exercise(case, lines=True)
