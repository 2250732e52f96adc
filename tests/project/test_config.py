import codecs
import random
import re
from contextlib import suppress

import pytest

from ctcheck.errors import InputError
from ctcheck.project.config import read_project
from ctcheck.project.tables import parse_toml, quoted
from ctcheck.project.waivers import Waiver
from ctcheck.target import Claim, RandomSource, Release, Settings
from tests.binary.building import compiled

EVERY_KEY = '''version = 1
sysroot = "root"
random_sources = ["randombytes"]

[[check]]
binary = ["build/é.a", "b.o"]
label = "fast"
run = ["verify", "prove"]
functions = [
    """f(out r[32],
         secret k[32])""",
]
policy = "dit"
pins = "f_avx2"
trust_pointers = true
secret_globals = ["key"]
random_sources = [{ function = "rng", buffer = 1, length = 2 }]
ensures = "r == k"
requires = ["k < 5"]
let = ["p = 7"]

[[check.release]]
function = "expand"
at = "return"
argument = 1
start = 8
end = 40
reason = "The seed is published."

[[matrix]]
sources = "src/*.c"
functions = ["g(secret x)"]
compilers = ["gcc"]
targets = ["aarch64"]
flags = ["-O2 -fno-inline"]
common_flags = "-Iinclude"

[[waiver]]
function = "f"
inside = "sample"
kind = "branch"
instruction = "jae"
source = "if (x < Q)"
count = 2
label = "fa*"
reason = "Rejection sampling."
'''
CHECK = '[[check]]\nbinary = "a.o"\nfunctions = ["f(secret x)"]\n'


def read(folder, content):
    (folder / "ctcheck.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_project(folder / "ctcheck.toml")


def test_every_key(tmp_path):
    project = read(tmp_path, EVERY_KEY)
    [check], [matrix] = project.checks, project.matrices
    [target] = check.targets(check.contracts[0])
    assert target.binaries == (tmp_path / "build/é.a", tmp_path / "b.o")
    assert target.contract.text == "f(out r[32], secret k[32])"
    assert (target.label, target.sysroot, check.purposes) == ("fast", tmp_path / "root", ("verify", "prove"))
    assert target.claim == Claim(("r == k",), ("k < 5",), ("p = 7",))
    assert target.settings == Settings(
        ("key",),
        (RandomSource("randombytes"), RandomSource("rng", 1, 2)),
        (Release("expand", "return", "The seed is published.", 1, 8, 40),),
        ("f_avx2",),
        "dit",
        trust_pointers=True,
    )
    assert matrix.builds == [("aarch64", "gcc", "-O2 -fno-inline")]
    assert matrix.settings == Settings(random_sources=(RandomSource("randombytes"),))
    assert project.waivers == (Waiver("f", "sample", "branch", "Rejection sampling.", "jae", "if (x < Q)", 2, "fa*"),)


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + EVERY_KEY.encode(),
        EVERY_KEY.replace("\n", "\r\n").encode(),
        EVERY_KEY.replace("\n", " \r\n").replace("    ", "\t").encode("utf-16"),
    ],
    ids=["bom", "crlf", "utf-16"],
)
def test_as_people_save_it(tmp_path, saved):
    assert read(tmp_path, saved) == read(tmp_path, EVERY_KEY)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CHECK.replace("functions", "function"), "check 1: unknown key 'function'. Did you mean functions"),
        (CHECK.replace("check", "checks"), "Did you mean check"),
        (CHECK + "zzz = 1", "The keys are: binary, functions"),
        ("version = 2\nfuture = 1", "version = 1"),
        ("[[check]]\nbinary = 'a.o'", "`functions` is missing"),
        (CHECK.replace('"a.o"', "3"), "`binary` must be"),
        (CHECK.replace("secret", "?"), "not filled in"),
        (CHECK.replace("secret", "\nsecret"), 'line 3.*between """'),
        (CHECK + "trust_pointers = 'no'", "must be true or false"),
        (CHECK + "policy = 'strict'", "Choose from: default, dit"),
        (CHECK + "run = ['prove']", "without `ensures`"),
        (CHECK + "[[waiver]]\nfunction = 'f'\nkind = 'branch'\nreason = ' '", "`reason` is empty"),
        (CHECK + "[[waiver]]\nfunction = 'ff'\nkind = 'branch'\nreason = 'r'", "no contract is for ff. Did you mean f"),
        (CHECK + "[[release]]\nfunction = 'g'\nat = 'entry'\nreason = 'r'", "`argument` is missing"),
        (CHECK + "[[release]]\nfunction = 'g'\nat = 'entry'\nargument = 0", "`reason` is missing"),
        (CHECK + "[[release]]\nfunction = 'g'\nat = 'entry'\nargument = true\nreason = 'r'", "whole number"),
        ("check = 1", r"\[\[check\]\]"),
        ("a = " + "[" * 5000, "too deeply"),
        ("# é".encode("latin-1"), "not UTF-8"),
    ],
    ids=lambda value: ascii(value)[-30:],
)
def test_errors_name_cause_and_cure(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_any_value_under_any_key_is_read_or_refused(tmp_path):
    generator = random.Random(1)
    values = ["-1", "1e3", "true", '""', '"\\u0000"', "[]", "[[]]", "[1]", "{}", "[{}]", "1979-05-27", "9" * 30]
    lines = EVERY_KEY.split("\n")
    refused = 300
    for _ in range(300):
        changed = list(lines)
        position = generator.randrange(len(lines))
        changed[position] = re.sub(r"= .*", lambda _: f"= {generator.choice(values)}", lines[position])
        with suppress(InputError):
            read(tmp_path, "\n".join(changed))
            refused -= 1
    assert 0 < refused < 300


def test_quoted_text_reads_back():
    text = 'a "b" \\ \n \x7f \x1b é \U0001f511'
    assert parse_toml(f"key = {quoted(text)}".encode(), "draft") == {"key": text}


def builds(folder, binary):
    [check] = read(folder, CHECK.replace('"a.o"', binary)).checks
    targets = check.targets(check.contracts[0])
    return [(target.label, [str(path.relative_to(folder)) for path in target.binaries]) for target in targets]


def test_globs_link_parts_and_separate_builds(tmp_path):
    folder = tmp_path / "a [b]"
    for arch in ("aarch64", "x86_64"):
        compiled(folder / arch / "f.c", "int f(void) { return 0; }", arch=arch)
        compiled(folder / arch / "g.c", "int g(void) { return 0; }", arch=arch)
    (folder / "x86_64/link.o").symlink_to("g.o")
    assert builds(folder, '"x86_64/*.o"') == [("", ["x86_64/f.o", "x86_64/g.o"])]
    assert builds(folder, '"**/*.o"') == [
        ("aarch64/f.o", ["aarch64/f.o", "aarch64/g.o"]),
        ("x86_64/f.o", ["x86_64/f.o", "x86_64/g.o"]),
    ]
    with pytest.raises(InputError, match=r"no file matches .*\*\.so"):
        builds(folder, '["x86_64/f.o", "*.so"]')
