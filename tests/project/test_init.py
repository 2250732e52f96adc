import tomllib

import pytest

from ctcheck.binary.image import load
from ctcheck.contract import parse
from ctcheck.platform.placement import place_call
from ctcheck.project.draft import draft
from tests.binary.building import archive, clang, compiled, gcc
from tests.binary.systems import built

HEADER = """
#include <stddef.h>
#define KEY_BYTES (16U * 2)
#define NAMESPACED(name) demo_##name
typedef struct { unsigned long words[5]; } element;
struct hidden;
struct slice { const char *data; size_t length; };
void NAMESPACED(mask)(unsigned char out[KEY_BYTES], const unsigned key[static 8], /* (, */ size_t n, char m[n]);
element invert(const element *x, double scale, struct hidden *, struct slice s) __attribute__((nonnull(1)));
int print(const char *format, ...);
int version(void);
void not_in_the_library(int x);
"""
SOURCE = """
#include "demo.h"
void demo_mask(unsigned char out[32], const unsigned key[static 8], size_t n, char m[n]) { out[0] = key[0] + m[n - 1]; }
element invert(const element *x, double scale, struct hidden *h, struct slice s) { return *x; }
int print(const char *format, ...) { return 0; }
int version(void) { return 1; }
"""


def library(folder, *flags, **options):
    (folder / "demo.h").write_text(HEADER)
    assembly = compiled(
        folder / "fast.S", ".globl fast\n.type fast, %function\nfast: ret\n.size fast, .-fast", *flags, **options
    )
    return archive(folder / "libdemo.a", compiled(folder / "demo.c", SOURCE, *flags, **options), assembly)


def contracts(drafted):
    return tomllib.loads(drafted.text)["check"][0]["functions"]


def test_from_headers(tmp_path):
    assert contracts(draft(library(tmp_path), [tmp_path / "demo.h"])) == [
        "demo_mask(? out_[32], ? key[32], ? n, ? m[n])",
        "invert(? x[40], ? scale: f64, ? argument3[?], {&? s_data[s_length], ? s_length}) -> out returned[40]",
        "print(? format[?], ..., ?)",
    ]


@pytest.mark.parametrize(("arch", "compiler"), [("x86_64", gcc), ("aarch64", clang)])
def test_from_dwarf(tmp_path, arch, compiler):
    assert contracts(draft(library(tmp_path, "-g", arch=arch, compiler=compiler))) == [
        "demo_mask(? out_[?], ? key[?], ? n, ? m[n])",
        "fast(?)",
        "invert(? x[40], ? scale: f64, ? h[?], {&? s_data[s_length], ? s_length}) -> out returned[40]",
        "print(? format[?], ..., ?)",
    ]


LENGTHS = """
#include <stddef.h>
#include <stdint.h>
struct job { uint32_t rounds; uint16_t key[4]; struct { const void *base; size_t len; } text; void (*done)(void); };
int seal(uint8_t *c, uint64_t *clen, const uint8_t *m, uint64_t mlen,
         size_t adSz, const uint8_t *ad, const uint8_t *k, int flags) BODY
int run(struct job *job, const uint32_t *limbs, int n_limbs) BODY
"""


@pytest.mark.parametrize("target", ["x86_64-linux-gnu", "thumbv7em-none-eabi"])
@pytest.mark.parametrize("has_header", [False, True])
def test_lengths_and_structures(tmp_path, target, has_header):
    (tmp_path / "a.h").write_text(LENGTHS.replace("BODY", ";"))
    unit = built(tmp_path / "a.c", LENGTHS.replace("BODY", "{ return 0; }"), target, "-g", "-ffreestanding")
    drafted = sorted(contracts(draft(unit, [tmp_path / "a.h"] * has_header)))
    expected = [
        "run(&{? job_rounds: u32, ? u16 job_key[4], {&? job_text_base[job_text_len], ? job_text_len}, ?}, "
        "? limbs[4 * n_limbs], ? n_limbs)",
        "seal(? c[?], ? clen[8], ? m[mlen], ? mlen, ? adSz, ? ad[adSz], ? k[?], ? flags)",
    ]
    if has_header and "thumb" in target:
        assert "? mlen: u64, ? adSz: usize" in drafted[1]
    else:
        assert drafted == expected
    for text in drafted:  # filled in, it agrees with the DWARF
        filled = text.replace("[?]", "[8]").replace("? ", "public ").replace("?", "NULL")
        assert place_call(load((unit,)), parse(filled).calls[0]).guessed == ()


@pytest.mark.parametrize("flag", ["-g0", "-g1"])
def test_without_types_nothing_is_guessed(tmp_path, flag):
    drafted = draft(library(tmp_path, flag, compiler=gcc), only=["*ver*"])
    assert (contracts(drafted), drafted.untyped) == (["invert(?)", "version(?)"], 2)


def test_verify_refuses_the_draft_and_init_never_overwrites(tmp_path, ctcheck):
    library(tmp_path, "-g")
    (tmp_path / "ci").mkdir()
    assert ctcheck("init", "libdemo.a", "-o", "ci/ctcheck.toml", cwd=tmp_path).returncode == 0
    written = (tmp_path / "ci/ctcheck.toml").read_text()
    assert 'binary = "../libdemo.a"' in written
    refused = ctcheck("verify", cwd=tmp_path / "ci")
    assert (refused.returncode, "not filled in" in refused.stderr) == (2, True)
    again = ctcheck("init", "../libdemo.a", "../demo.h", cwd=tmp_path / "ci")
    assert (again.returncode, (tmp_path / "ci/ctcheck.toml").read_text()) == (2, written)


def test_header_that_does_not_compile(tmp_path, ctcheck):
    (tmp_path / "broken.h").write_text('#include "absent.h"\n')
    done = ctcheck("init", library(tmp_path), "broken.h", cwd=tmp_path)
    assert (done.returncode, "absent.h" in done.stderr, "-I" in done.stderr) == (2, True, True)
    assert not (tmp_path / "ctcheck.toml").exists()
