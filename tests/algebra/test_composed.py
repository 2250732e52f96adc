"""Proofs from the claims of callees. Nothing is run here, so only the proof can notice a fault."""

import random
from dataclasses import replace
from pathlib import Path

import pytest

from ctcheck import kernels, toolchain
from ctcheck.algebra import edwards, terms
from ctcheck.algebra.composed.calls import Callee
from ctcheck.algebra.composed.lemmas import ComposedClaim, Lemma
from ctcheck.algebra.composed.multiples import Addition
from ctcheck.algebra.composed.prover import Composer
from ctcheck.algebra.composed.tables import lower_to_tables
from ctcheck.algebra.evaluation import column, evaluate
from ctcheck.algebra.prove import Proofs, prove
from ctcheck.algebra.solver import Solver
from ctcheck.algebra.statement import Statement
from ctcheck.algebra.whole.gaps import GapError
from ctcheck.algebra.x25519 import P, x25519
from ctcheck.binary.image import load
from ctcheck.contract import parse
from ctcheck.isa import operations
from ctcheck.kernels.catalog import ARCHITECTURES, variants_of
from ctcheck.kernels.library import built
from ctcheck.kernels.whole_claims import whole_targets
from ctcheck.target import Claim, Target


def test_the_base_point_gives_the_vectors_of_both_rfcs():
    x, y = edwards.base_multiple(0x4FE94D9006F020A5A3C080D96827FFFD3C010AC0F12E7A42CB33284F86837C30)
    public_key = bytes.fromhex("d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a")
    assert (y | x % 2 << 255).to_bytes(32, "little") == public_key
    y = edwards.base_multiple(k := 2**254 + 8 * 12345).y
    assert (1 + y) * pow(1 - y, -1, P) % P == x25519(k, 9)


def test_the_formula_is_the_sum_of_points():
    a, b = edwards.base_multiple(5), edwards.base_multiple(9)
    addend = tuple(7 * value for value in (b.y + b.x, b.y - b.x, 2 * edwards.D * b.x * b.y, 2))
    total = edwards.extended_sum((3 * a.x, 3 * a.y, 3, 3 * a.x * a.y), addend)
    assert edwards.extended_point(*total) == edwards.base_multiple(14)


@pytest.mark.parametrize(
    "coordinates", [(0, 0, 0, 0), (0, 2, 1, 0), (*edwards.BASE, 1, -edwards.BASE.x * edwards.BASE.y)]
)
def test_not_all_coordinates_are_a_point(coordinates):
    assert edwards.extended_point(*coordinates) is None


# z = x + 1 for x below 100. It writes z before it has done with x, and it clobbers what a callee may.
NEXT = """
.globl next
next: mov qword ptr [rdi], 1; mov rax, [rsi]; add [rdi], rax; xor ecx, ecx; mov [rsp - 8], rcx; ret
"""
NEXT_LEMMA = Lemma(parse("next(out z[8], secret x[8])"), Claim(("z == x + 1",), ("x < 100",)))


@pytest.fixture
def with_lemma(assemble, monkeypatch):
    monkeypatch.setattr("ctcheck.algebra.prove._Attempt.fails_on", lambda *_: False)

    def run(body, ensures="z == x + 1", requires="x < 100", lemma=NEXT_LEMMA):
        claim = ComposedClaim((ensures,), (requires,), lemmas=(lemma,))
        return prove(Target((assemble(body + NEXT),), parse("f(out z[8], secret x[8])"), claim=claim))

    return run


@pytest.mark.parametrize(
    "body",
    [
        "jmp next",
        "push rdi; sub rsp, 16; mov rdi, rsp; call next; pop rax; pop rdi; pop rdi; mov [rdi], rax; ret",
        "push rbp; mov rbp, rsp; and rsp, -64; sub rsp, 64; call next; leave; ret",
    ],
)
def test_a_call_is_replaced_by_its_claim(with_lemma, body):
    assert with_lemma(body).verdict == "proved"


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("push rax; inc qword ptr [rsi]; call next; pop rax; ret", "not shown to meet its `requires`"),
        ("mov rax, [rsi]; mov [rdi], rax; mov rsi, rdi; jmp next", "arguments for which that has no claim"),
        ("call next; ret", "stack that may not be aligned"),
        ("inc rdi; jmp next", "past its 8 bytes"),
        ("push rax; mov rax, [rsi]; mov [rsp - 16], rax; lea rsi, [rsp - 16]; call next; pop rax; ret", "outside"),
        ("push rdi; xor ecx, ecx; call next; pop rdi; add [rdi], rcx; ret", "does not follow"),
        (
            "push rdi; mov qword ptr [rsp - 16], 0; call next; mov rax, [rsp - 16]; pop rdi; add [rdi], rax; ret",
            "follow",
        ),
        # How far the stack moves when it is aligned is not known.
        ("push rbp; mov rbp, rsp; and rsp, -64; mov [rsp], rax; call next; leave; ret", "outside its stack frame"),
        ("push rbp; mov rbp, rsp; and rsp, -64; mov [rbp - 8], rax; call next; leave; ret", "the stack[-16:-8]"),
        ("push rbp; mov rbp, rsp; lea rsp, [rsp + 256]; and rsp, -64; call next; leave; ret", "above its stack frame"),
    ],
)
def test_a_claim_says_no_more_than_was_proved(with_lemma, body, reason):
    result = with_lemma(body)
    assert result.verdict == "inconclusive" and reason in result.reason


def test_a_lemma_is_proved_before_it_is_used(with_lemma):
    false = replace(NEXT_LEMMA, claim=Claim(("z == x + 2",), ("x < 100",)))
    assert "rests on the claim of next" in with_lemma("jmp next", "z == x + 2", lemma=false).reason


def test_a_call_must_pass_the_bytes_that_the_lemma_was_given(with_lemma):
    given = Lemma(parse(f"next(out z[8] = hex:{'00' * 8}, secret x[8])"), Claim(("new(x) == x",)))
    assert with_lemma("mov qword ptr [rdi], 0; jmp next", "new(x) == x", lemma=given).verdict == "proved"
    assert "meet its `requires`" in with_lemma("jmp next", "new(x) == x", lemma=given).reason


def test_a_buffer_that_the_callee_writes_does_not_keep_its_value(with_lemma):
    silent = Lemma(parse("next(secret z[8], secret x[8])"), Claim(("new(x) == x",)))
    assert with_lemma("jmp next", "new(x) == x", lemma=silent).verdict == "proved"
    assert with_lemma("jmp next", "z == old(z)", lemma=silent).verdict == "inconclusive"


@pytest.fixture(scope="module")
def claims():
    return {(target.contract.function.removeprefix("ct25519_"), target.label): target for target in whole_targets()}


def test_every_variant_has_each_claim(claims):
    for variant in (variant for arch in ARCHITECTURES for variant in variants_of(arch)):
        for operation in ("x25519", "x25519_base", "base_mul", "encode_point"):
            assert (f"{operation}_{variant.name}", variant.label) in claims
        assert (f"x25519_batch_{variant.name}", f"{variant.label}, count 17") in claims


@pytest.fixture(scope="module")
def adx(claims):
    """Some claims on the variant `adx`, each with the footprints of its lemmas."""
    whole = claims["x25519_adx", "x86_64 adx"]
    ladder = whole.claim.lemmas[0]
    targets = {
        "ladder": replace(whole, contract=ladder.contract, claim=ladder.claim),
        "batch": claims["x25519_batch_adx", "x86_64 adx, count 2"],
        "base": claims["base_mul_adx", "x86_64 adx"],
        "public key": claims["x25519_base_adx", "x86_64 adx"],
    }
    proofs = Proofs()
    assert {result.verdict for result in proofs.prove_all(list(targets.values()), True, jobs=1)} == {"proved"}
    return {
        name: (target, {lemma: proof.written for lemma, proof in proofs.of_lemmas(target).items()})
        for name, target in targets.items()
    }


def gap_in(target, footprints, binary=None):
    composer = Composer(load((binary,) if binary else target.binaries), Solver())
    gap = composer.find_gap(Statement(target.contract, target.claim), footprints, lambda machine: None)
    return gap.reason if gap else ""


RARE = "(load_word(scalar + 8) == 0x123456789abcdef)"


@pytest.mark.parametrize(
    ("name", "file", "old", "new", "reason"),
    [
        ("ladder", "group/ladder.c", "bit = 255", "bit = 255", ""),
        ("ladder", "group/ladder.c", "bit = 255", "bit = 254", "254 times"),
        ("ladder", "group/ladder.c", "bit, 1))", f"bit, 1) ^ (bit == 7 && {RARE}))", "swap by the bits"),
        ("ladder", "group/ladder.c", "z2, 0)", f"z2, {RARE})", "at the start of the ladder, z2"),
        ("ladder", "group/ladder.c", "x3 = state.x1", "x3 = *(const number *)point", "meet its `requires`"),
        ("ladder", "group/ladder.c", "--;) ", f"--;) state.x1.word[0] ^= bit == 7 && {RARE}, ", "call 248"),
        ("ladder", "group/ladder.c", "state.z2;", f"state.z2; result->z.word[0] ^= {RARE};", "does not follow"),
        ("batch", "protocol/x25519.c", "CHUNK = 16", "CHUNK = 16", ""),
        # Each of these is wrong only where a point has low order.
        ("batch", "protocol/x25519.c", "|= infinite & 1", "|= 0", "does not follow"),
        ("batch", "protocol/x25519.c", "&= ~infinite", "&= ~(infinite << 1)", "does not follow"),
        ("batch", "protocol/x25519.c", "field_canonical(&u->z, &u->z);", "", "does not follow"),
        ("batch", "protocol/x25519.c", "any_zero |= store", "any_zero = store", "`result"),
        ("public key", "protocol/x25519.c", "load_clamped(", "load_number(", "does not follow"),
        ("base", "group/base.c", "negative) % ROW", "negative ^ (row == 1 && window == 9)) % ROW", "in addition 1,"),
        ("base", "group/base.c", "{SCALAR_HALF_OF_ONES}", "{SCALAR_HALF_OF_256_ONES}", "to sum up to that multiple"),
    ],
)
def test_a_fault_between_the_calls_is_not_proved(adx, tmp_path, name, file, old, new, reason):
    folder, sources = built("x86_64"), Path(kernels.__file__).parent
    text = (sources / file).read_text()
    assert old in text
    (tmp_path / "changed.c").write_text(text.replace(old, new, 1))
    flags = ["--target=x86_64-linux-gnu", "-O2", "-fPIC", "-ffreestanding", "-nostdlibinc", "-mgeneral-regs-only"]
    flags += ["-DVARIANT=adx", "-DWORD_VARIANT=adx", *(f"-I{x}" for x in (sources, folder, folder / "generated"))]
    toolchain.run(toolchain.llvm_tool("clang"), *flags, "-c", "changed.c", cwd=tmp_path)
    inputs = ["changed.o", "--whole-archive", *adx[name][0].binaries]
    toolchain.run(toolchain.llvm_tool("ld.lld"), "-shared", "-Bsymbolic", "-zmuldefs", *inputs, cwd=tmp_path)
    gap = gap_in(*adx[name], tmp_path / "a.out")
    assert reason in gap and bool(gap) == bool(reason)


def test_each_entry_of_the_table_is_checked(adx, tmp_path):
    target, footprints = adx["base"]
    point = edwards.base_multiple(31 * 2**10)
    entry = (edwards.D * point.x * point.y % P).to_bytes(32, "little")
    content = target.binaries[0].read_bytes()
    assert content.count(entry) == 1
    (library := tmp_path / "changed.a").write_bytes(content.replace(entry, bytes([entry[0] ^ 1]) + entry[1:]))
    assert "in addition 2," in gap_in(target, footprints, library)


def test_what_a_lemma_is_said_to_do_is_not_trusted(adx):
    target, footprints = adx["ladder"]
    [step] = (lemma for lemma in footprints if lemma.ladders)
    [lane] = step.ladders
    crossed = replace(lane, held={**lane.held, "x3": lane.held["z3"], "z3": lane.held["x3"]})
    assert "a round of RFC 7748" in gap_in(target, {replace(step, ladders=(crossed,)): footprints[step]})
    congruences = tuple(text for text in step.claim.ensures if "% p" in text)
    unbounded = replace(step, claim=replace(step.claim, ensures=congruences))
    assert "its own `requires`" in gap_in(target, {unbounded: footprints[step]})

    _, footprints = adx["base"]
    [addition] = (lemma for lemma in footprints if lemma.additions)
    [lane] = addition.additions
    crossed = replace(addition, additions=(replace(lane, point=(*lane.point[1::-1], *lane.point[2:])),))
    with pytest.raises(GapError, match="addition of RFC 8032"):
        Addition(Callee(crossed, footprints[addition]), Solver())


def test_operations_on_tables_give_what_they_do_on_numbers():
    rng, bits = random.Random(3), [terms.fresh("bit", 0, 1) for _ in range(10)]
    points = {bit: column(rng.getrandbits(1) for _ in range(16)) for bit in bits}

    def samples(value):
        return [value] * 16 if isinstance(value, int) else list(evaluate(terms.cone([value]), points, 16)[value])

    def word():
        chosen = sorted(rng.sample(bits, rng.randint(0, 4)), key=lambda bit: bit.number, reverse=rng.random() < 0.2)
        return terms.table(chosen, rng.choices([0, 1, 2**64 - 1, rng.getrandbits(64)], k=1 << len(chosen)))

    for _ in range(200):
        kind, lane = rng.choice(["add", "sub", "and", "xor", "equal", "mul"]), rng.choice([32, 64])
        args = [terms.join([(0, word()), (64, word())]) for _ in range(2)]
        expected = [operations.evaluate(kind, 128, lane, row) for row in zip(*map(samples, args), strict=True)]
        assert samples(lower_to_tables(kind, 128, lane, args)) == expected


def test_a_multiple_of_the_base_point_in_other_code_is_only_tested(check):
    body = "mov qword ptr [rdi], 1; xor eax, eax; mov [rdi + 8], rax; mov [rdi + 16], rax; mov [rdi + 24], rax; ret"
    claim = "f(out y[32], secret k[1])", "y == ed25519_y(k) or k > 0"
    assert "only in the bundled kernels" in check(body, *claim).reason
    assert check(body, claim[0], "y == ed25519_y(k)").verdict == "refuted"
