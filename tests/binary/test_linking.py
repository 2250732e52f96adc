"""Which definition a reference or a name gets."""

import shutil

import pytest

from ctcheck import toolchain
from ctcheck.binary.describe import describe, needed_libraries
from ctcheck.binary.image import Image, Import, load
from ctcheck.errors import InputError
from tests.binary.building import ARCHITECTURES, archive, compiled, gcc, llvm, returned, shared

CALLER = "long g(void); long f(void) { return g(); } long (*const pointer)(void) = g;"
WEAK = "__attribute__((weak)) long g(void) { return 1; }"


def pointee(image, name="pointer"):
    address = image.lookup(name).address
    return int.from_bytes(image.section_at(address).read(address, 8), "little")


def giving(value):
    return f"long g(void) {{ return {value}; }}"


def test_members_with_one_name_and_long_names(tmp_path):
    members = [
        compiled(tmp_path / "one/a member with a long namé.c", CALLER),
        compiled(tmp_path / "two/a member with a long namé.c", giving(7)),
    ]
    for number, mode in enumerate(("qcs", "qcsT", "qcS")):
        image = Image((archive(tmp_path / f"lib{number}.a", *members, mode=mode),))
        assert returned(image, "f()") == 7
        assert image.locate(image.lookup("g").address).binary.endswith("a member with a long namé.o)")
    llvm("llvm-ar", "--format=bsd", "qcs", tmp_path / "bsd.a", *members)
    assert returned(Image((tmp_path / "bsd.a",)), "f()") == 7


def test_a_member_that_is_not_needed_is_not_read(tmp_path):
    bitcode = compiled(tmp_path / "lto.c", "int unused(void) { return 1; }", "-flto")
    image = Image((archive(tmp_path / "lib.a", bitcode, compiled(tmp_path / "g.c", giving(7))),))
    assert returned(image, "g()") == 7
    with pytest.raises(InputError, match=r"lib\.a\(lto\.o\) is LLVM bitcode"):
        image.lookup("unused")


def test_strong_definition_overrides_weak(tmp_path):
    weak, strong = compiled(tmp_path / "weak.c", WEAK + CALLER), compiled(tmp_path / "strong.c", giving(2))
    assert returned(Image((weak,)), "f()") == 1
    assert returned(Image((weak, strong)), "f()") == 2
    assert returned(Image((weak, strong)), "g()") == 2


def test_override_in_an_archive_counts_only_if_a_linker_must_take_it(tmp_path):
    strong = compiled(tmp_path / "strong.c", giving(2) + "long also;")
    pulling = compiled(tmp_path / "pulling.c", WEAK + CALLER + "extern long also; long *use = &also;")
    assert returned(Image((archive(tmp_path / "taken.a", pulling, strong),)), "f()") == 2
    either = Image((archive(tmp_path / "either.a", compiled(tmp_path / "weak.c", WEAK + CALLER), strong),))
    assert either.import_at(pointee(either)) == Import("g", False)
    assert either.definition_of(Import("g", False)) is None


def test_weak_reference_may_stay_null(tmp_path):
    user = compiled(tmp_path / "user.c", "__attribute__((weak))" + CALLER)
    image = Image((archive(tmp_path / "lib.a", user, compiled(tmp_path / "g.c", giving(3))),))
    imported = image.import_at(pointee(image))
    assert imported == Import("g", True)
    assert image.definition_of(imported) == image.lookup("g").address
    assert {pointee(image), image.lookup("g").address} <= set(image.addresses_of("g"))


def test_two_strong_definitions_are_refused(tmp_path):
    units = [
        compiled(tmp_path / f"{name}.c", text) for name, text in (("f", CALLER), ("a", giving(1)), ("b", giving(2)))
    ]
    with pytest.raises(InputError, match="defined in both"):
        pointee(Image(tuple(units)))


def test_largest_common_wins(tmp_path):
    units = [compiled(tmp_path / f"c{size}.c", f"char block[{size}];", "-fcommon") for size in (8, 64)]
    image = Image(tuple(units))
    block = image.lookup("block")
    assert (block.size, block.kind, image.section_at(block.address).writable) == (64, "data", True)


def test_ambiguous_name_lists_spellings_that_work(tmp_path):
    local = "static __attribute__((used)) long g(void) { return 5; }"
    image = Image(
        (archive(tmp_path / "lib.a", compiled(tmp_path / "a.c", local), compiled(tmp_path / "b.c", giving(6))),)
    )
    with pytest.raises(InputError, match="g matches 2 symbols") as raised:
        image.lookup("g")
    assert sorted(returned(image, f"{name}()") for name in str(raised.value).split(":", 1)[1].split()) == [5, 6]


def test_lookup_agrees_before_and_after_it_builds_an_index(tmp_path):
    source = "".join(f"long f{i}(void) {{ return {i}; }} long xf{i}(void) {{ return -1; }}" for i in range(60))
    unit = compiled(tmp_path / "many.c", source)
    for binary in (unit, archive(tmp_path / "lib.a", unit), shared(tmp_path / "lib.so", source)):
        image = Image((binary,))
        assert [returned(image, f"f{i}()") for i in range(60)] == list(range(60))


def test_versions(tmp_path):
    (tmp_path / "map").write_text("V1 { global: g; local: *; }; V2 { global: g; } V1;")
    source = (
        'long old(void) { return 1; } long new(void) { return 2; } __asm__(".symver old, g@V1; .symver new, g@@V2");'
    )
    library = shared(tmp_path / "libv.so", source, "--version-script", tmp_path / "map")
    user = shared(tmp_path / "libuser.so", CALLER + '__asm__(".symver g, g@V1");', library)
    image = Image((library,))
    assert [returned(image, f"{name}()") for name in ("g", "g@V1", "g@V2", "g@@V2")] == [2, 1, 2, 2]
    assert returned(Image((user,)), "f()") == 1
    assert returned(Image((tmp_path / "libv.o",)), "g()") == 2


@pytest.mark.parametrize("arch", ARCHITECTURES)
@pytest.mark.parametrize("kind", ["object", "shared", "hidden"])
def test_ifunc(tmp_path, arch, kind):
    visibility = "hidden" if kind == "hidden" else "default"
    source = f"""static long one(void) {{ return 1; }} static void *pick(void) {{ return one; }}
        __attribute__((ifunc("pick"), visibility("{visibility}"))) {CALLER}"""
    binary = compiled(tmp_path / "a.c", source, "-fPIC", arch=arch, compiler=gcc)
    if kind != "object":
        gcc(arch, "-shared", binary, "-o", binary := tmp_path / "lib.so")
    image = Image((binary,))
    assert image.lookup("g").kind == "ifunc"
    assert image.ifunc_at(image.lookup("g").address) == ("g", image.lookup("pick").address)
    assert returned(image, "f()") == 1


def test_what_only_the_loader_writes_is_read_only(tmp_path):
    source = CALLER + "long flag = 1;"
    for binary in (shared(tmp_path / "lib.so", source, "-z", "lazy"), tmp_path / "lib.o"):
        image = Image((binary,))
        assert not image.section_at(image.lookup("pointer").address).writable
        assert image.section_at(image.lookup("flag").address).writable
        assert not any(s.writable for s in image.sections_beside(image.lookup("f").address) if ".got" in s.name)


def test_static_glibc_sets_some_protected_variables_as_it_starts(tmp_path):
    unit = compiled(tmp_path / "main.c", giving(1) + CALLER + "int main(void) { return 0; }", "-fPIC", arch="aarch64")
    gcc("aarch64", "-static", unit, "-o", tmp_path / "program")
    image = Image((tmp_path / "program",))
    assert image.section_at(image.lookup("__stack_chk_guard").address).writable
    assert not image.section_at(image.lookup("pointer").address).writable
    assert image.ifunc_at(image.lookup("memcpy").address).name == "memcpy"
    assert describe(tmp_path / "program") == ("executable", "aarch64", "ELF", None, ())


def test_needed_libraries_by_runpath_and_sysroot(tmp_path):
    root = tmp_path / "root"
    deep = shared(root / "opt/libdeep.so", giving(4), arch="aarch64")
    (root / "usr/lib/aarch64-linux-gnu").mkdir(parents=True)
    (root / "usr/lib/aarch64-linux-gnu/libdeep.so").symlink_to("/opt/libdeep.so")
    middle = shared(tmp_path / "private/libmiddle.so", CALLER, deep, arch="aarch64")
    source = "long f(void); long top(void) { return f(); }"
    top = shared(tmp_path / "bin/libtop.so", source, middle, "-rpath", "$ORIGIN/../private", arch="aarch64")
    shared(tmp_path / "bin/libdeep.so", giving(9), arch="x86_64")
    assert returned(Image((top,), root), "top()") == 4
    assert list(needed_libraries(top, root)) == ["libmiddle.so", "libdeep.so"]
    alone = Image((middle,))
    assert alone.import_at(pointee(alone)) == Import("g", False)
    assert alone.missing_libraries == ("libdeep.so",)


@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_libc_stays_an_import_and_is_never_the_hosts_for_a_foreign_binary(tmp_path, arch):
    unit = compiled(tmp_path / "a.c", "int puts(const char *); void *const pointer = puts;", "-fPIC", arch=arch)
    gcc(arch, "-shared", unit, "-o", tmp_path / "lib.so")
    image = Image((tmp_path / "lib.so",))
    imported = image.import_at(pointee(image))
    assert imported == Import("puts", False)
    assert (image.definition_of(imported) is not None) == (arch == toolchain.host_arch())


def test_earlier_library_interposes(tmp_path):
    inner = shared(tmp_path / "libinner.so", "long g(void); long f(void) { return g(); }" + WEAK)
    outer = shared(tmp_path / "libouter.so", giving(2) + "long f(void); long top(void) { return f(); }", inner)
    assert returned(Image((outer,)), "top()") == 2


def test_load_is_cached_until_the_file_changes(tmp_path):
    unit = compiled(tmp_path / "a.c", giving(1))
    first = load((unit,))
    assert load((unit,)) is first
    shutil.copy(compiled(tmp_path / "b.c", giving(2) + CALLER), unit)
    assert returned(load((unit,)), "g()") == 2
    assert load((unit,)).sha256 == toolchain.run("sha256sum", unit).split()[0] != first.sha256
