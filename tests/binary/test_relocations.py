"""One program, built in every way, must give the same answer when it is run from the image."""

import struct

import pytest

from ctcheck.binary.elf.relocations import unpack_relr
from ctcheck.binary.image import Image
from tests.binary.building import ARCHITECTURES, archive, clang, compiled, gcc, llvm, returned, shared

MAIN = """
extern long far_data[4], far_function(long);
extern __thread long far_thread;
static __thread long own_thread[2] = {100, 200};
static __thread long zero_thread;
__thread long *thread_pointer_to = &far_data[3];
long common[3];
static long twice(long x) { return 2 * x; }
long (*const table[])(long) = {twice, far_function};
const long *const inner = &far_data[1];
const short halves[] = {1, 2, 3};
static __attribute__((noinline)) long choose(long x, long y) {
    switch (x) {
        case 0: return y + 3; case 1: return y * 5; case 2: return y ^ 9; case 3: return y - 7; case 4: return y << 2;
    }
    return 0;
}
long entry(long one) {
    common[one] = 7;
    own_thread[0] += one;
    zero_thread += one;
    return table[one](1) + table[one - 1](20) + *inner + halves[one] + choose(one, 11) + own_thread[one] + zero_thread
        + far_thread + far_data[2] + far_function(0) + *thread_pointer_to;
}
"""
OTHER = """
long common[3];
long far_data[4] = {0, 1000, 20000, 300000};
__thread long far_thread = 4000000;
long far_function(long x) { return x + common[1]; }
"""
ANSWER = 8 + 40 + 1000 + 2 + 55 + 200 + 1 + 4000000 + 20000 + 7 + 300000

MODELS = [
    *[(arch, cc, flags) for arch in ARCHITECTURES for cc in (clang, gcc) for flags in ("-fPIC", "-fPIE", "-fno-pic")],
    *[(arch, gcc, "-fpic -fno-plt -ffunction-sections -fdata-sections") for arch in ARCHITECTURES],
    ("aarch64", gcc, "-fno-pic -mcmodel=large"),
    ("x86_64", gcc, "-fPIC -mtls-dialect=gnu2"),
    ("x86_64", gcc, "-fPIC -mcmodel=large"),
    ("aarch64", gcc, "-fPIC -mtls-dialect=trad"),
    ("aarch64", clang, "-fno-pic -mtls-size=32"),
]


def objects(folder, arch, compiler, flags):
    return [
        compiled(folder / f"{name}.c", source, "-fcommon", *flags.split(), arch=arch, compiler=compiler)
        for name, source in (("main", MAIN), ("other", OTHER))
    ]


@pytest.mark.parametrize(("arch", "compiler", "flags"), MODELS)
def test_objects_and_archives(tmp_path, arch, compiler, flags):
    main, other = objects(tmp_path, arch, compiler, flags)
    assert returned(Image((main, other)), "entry(1)") == ANSWER
    assert returned(Image((archive(tmp_path / "lib.a", other, main),)), "entry(1)") == ANSWER


@pytest.mark.parametrize("arch", ARCHITECTURES)
@pytest.mark.parametrize(
    "words", ["-shared", "-shared -z now --pack-dyn-relocs=relr", "-shared -z norelro -Bsymbolic", "-pie", "-static"]
)
def test_linked_by_lld(tmp_path, arch, words):
    llvm(
        "ld.lld",
        *words.split(),
        *objects(tmp_path, arch, clang, "-fPIC"),
        "-e",
        "entry",
        "-o",
        tmp_path / "out",
        *(["--unresolved-symbols=ignore-all"]),
    )
    image = Image((tmp_path / "out",))
    assert returned(image, "entry(1)") == ANSWER
    assert image.fixed_addresses == (words == "-static")


@pytest.mark.parametrize("arch", ARCHITECTURES)
@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_library_without_section_headers(tmp_path, arch, style):
    library = tmp_path / "lib.so"
    gcc(arch, "-shared", f"-Wl,--hash-style={style}", *objects(tmp_path, arch, gcc, "-fPIC"), "-o", library)
    llvm("llvm-objcopy", "--strip-sections", library)
    assert returned(Image((library,)), "entry(1)") == ANSWER


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_calls_and_data_across_libraries(tmp_path, arch):
    main, other = objects(tmp_path, arch, gcc, "-fPIC")
    gcc(arch, "-shared", other, "-o", tmp_path / "libother.so")
    gcc(arch, "-shared", main, f"-L{tmp_path}", "-lother", "-o", tmp_path / "libmain.so")
    assert returned(Image((tmp_path / "libmain.so",)), "entry(1)") == ANSWER
    assert returned(Image((main, tmp_path / "libother.so")), "entry(1)") == ANSWER


def test_addresses_are_told_from_numbers(tmp_path):
    source = ".data\n.globl words\nwords: .quad words, 0x20000000, fixed, missing\n.long words\n.globl fixed\nfixed = 5"
    image = Image((compiled(tmp_path / "a.S", source),))
    words = image.lookup("words").address
    section = image.section_at(words)
    assert section.addresses_in(words, 32) == [(words, words + 8), (words + 24, words + 32)]
    assert section.addresses_in(words + 32, 4) == [(words + 32, words + 36)]
    assert struct.unpack("<3Q", section.read(words, 24)) == (words, 0x20000000, 5)


@pytest.mark.parametrize("field", [".reloc ., R_X86_64_GLOB_DAT, f\n.quad 0", ".word f"])
def test_relocation_of_unknown_type_or_out_of_range_is_not_plain_bytes(tmp_path, field):
    image = Image((compiled(tmp_path / "a.S", f".text\nf: ret\n{field}\nafter: ret"),))
    start, after = image.lookup("f").address, image.lookup("after").address
    section = image.section_at(start)
    assert [patch[:3] for patch in section.patches(section.start, section.end)] == [(start + 1, after, None)]
    assert [section.understood(address, 1) for address in (start, start + 1, after - 1, after)] == [1, 0, 0, 1]


def test_compact_relocations_make_the_section_unknown(tmp_path):
    unit = compiled(
        tmp_path / "a.c", "int g(void); int f(void) { return g() + 1; }", "-Wa,--crel,--allow-experimental-crel"
    )
    image = Image((unit,))
    assert not image.section_at(image.lookup("f").address).understood(image.lookup("f").address, 1)


def test_variable_copied_from_a_library_is_unknown(tmp_path):
    library = shared(tmp_path / "libdata.so", "const long limit = 9;")
    main = compiled(tmp_path / "main.c", "extern const long limit; long f(void) { return limit; }", "-fno-pic")
    llvm("ld.lld", main, library, "-e", "f", "-o", tmp_path / "program")
    image = Image((tmp_path / "program",))
    limit = image.lookup("limit").address
    assert not image.section_at(limit).understood(limit, 8)


def test_call_beyond_reach_goes_through_a_veneer(tmp_path):
    library = shared(tmp_path / "libfar.so", "long far(void) { return 5; }", arch="aarch64")
    main = compiled(tmp_path / "a.c", "long far(void); long f(void) { return far() + 1; }", arch="aarch64")
    image = Image((main, library))
    assert image.lookup("far").address - image.lookup("f").address > 1 << 27
    assert returned(image, "f()") == 6


def test_constants_are_within_reach_of_adr(tmp_path):
    source = (
        "f: adr x0, k\nldr x0, [x0]\nldr x1, k + 8\nadd x0, x0, x1\nret\n.section .rodata\n.balign 8\nk: .quad 5, 6"
    )
    assert returned(Image((compiled(tmp_path / "a.S", source, arch="aarch64"),)), "f()") == 11


def test_relr_bitmaps():
    table = struct.pack("<4Q", 0x1000, 1 | 1 << 1 | 1 << 63, 1 | 1 << 2, 0x9000)
    assert unpack_relr(memoryview(table)) == [0x1000, 0x1008, 0x1008 + 8 * 62, 0x1008 + 8 * 64, 0x9000]
