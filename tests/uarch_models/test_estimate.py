"""Loops whose cycles follow from the manuals' latencies and throughputs."""

import pytest

from ctcheck.contract import parse
from ctcheck.errors import InputError
from ctcheck.target import Target
from ctcheck.uarch_models import model, sample
from ctcheck.uarch_models.estimate import estimate, estimate_one_call
from ctcheck.uarch_models.mca import Mca

TURNS = 1000
LOOPS = {
    "x86_64": f".intel_syntax noprefix\n.globl f\nf: mov esi, {TURNS}\n1: BODY\ndec esi\njnz 1b\nret\ng: ret\n",
    "aarch64": f".globl f\nf: mov x15, #{TURNS}\nmov x14, x30\n1: BODY\nsubs x15, x15, #1\nb.ne 1b\nret x14\ng: ret\n",
}
SOURCE = """
typedef unsigned long word;
void *memset(void *, int, word);
word power(word x, word n) { word y = x; while (n--) y = y * y ^ x; return y; }
word fixed(word x) { return power(x, TURNS); }
word first_zero(volatile char *p) { word n = 0; while (n < 8 && p[n]) n++; return n; }
word add(word *p, word x) { return *p + x; }
void wipe(char *p, word n) { memset(p, 0, n); }
static word turns = 1;
__attribute__((constructor)) static void start(void) { *(volatile word *)&turns = TURNS; }
word configured(word x) { return power(x, *(volatile word *)&turns); }
word wipe_then_add(char *p, word n, word *q) { memset(p, 0, n); return configured(*q); }
int refuse(void) { return -1; }
"""


@pytest.fixture
def loop(compile_source):
    def one_turn(cpu, body, depth="listings"):
        own = model.load(cpu) if isinstance(cpu, str) else cpu
        binary = compile_source(LOOPS[own.arch].replace("BODY", body), own.arch, ".S", ("-c",))
        [result] = estimate_one_call(Target((binary,), parse("f(public p[64])")), [own], Mca.find(), depth)
        return (result.cycles or 0) / TURNS, result

    return one_turn


def repeated(times, body):
    return f".rept {times}\n{body}\n.endr"


@pytest.mark.parametrize(
    ("cpu", "body", "cycles", "limit"),
    [
        ("icelake", repeated(4, "imul rax, rax"), 12, "chain"),
        ("icelake", repeated(8, "imul rax, rcx, 3"), 8, "port"),
        ("icelake", repeated(48, "nop"), 10, "dispatch"),
        ("icelake", repeated(10, "adcx rax, rcx; adox rdx, rcx"), 11, "port"),
        ("sapphire-rapids", repeated(10, "adcx rax, rcx; adox rdx, rcx"), 11, "port"),
        ("sapphire-rapids", repeated(10, "xor rax, rcx; and rax, rdx"), 20, "chain"),
        ("neoverse-v2", repeated(8, "umulh x1, x2, x3"), 4, "port"),
        ("zen3", repeated(10, "add r8, rcx; adc r9, rcx; adc r10, rcx; adc r11, rcx"), 10.5, "port"),
        ("zen3", repeated(10, "adcx r8, rcx; adcx r9, rcx"), 20, "chain"),
        ("neoverse-n1", repeated(4, "umulh x1, x2, x3"), 16, "port"),
        ("neoverse-v1", repeated(8, "umulh x1, x2, x3"), 4, "port"),
        ("neoverse-v1", repeated(5, "mul x1, x1, x1"), 10, "chain"),
    ],
)
def test_loops_take_their_known_cycles_for_the_known_reason(loop, cpu, body, cycles, limit):
    found, result = loop(cpu, body)
    assert found == pytest.approx(cycles, rel=0.12)
    assert result.blocks[0].limit == limit
    assert result.blocks[0].visits == TURNS - 1


@pytest.mark.parametrize(
    ("cpu", "body"),
    [
        ("icelake", "mov rax, [rdi]; imul rax, rax; mov [rdi + AT], rax; xor eax, eax"),
        ("zen4", "vmovdqu ymm0, [rdi]; vpaddq ymm0, ymm0, ymm0; vmovdqu [rdi + AT], ymm0"),
        ("neoverse-v1", "ldp x1, x2, [x0]; mul x1, x1, x2; stp x1, x2, [x0, #AT]; mov x1, #0"),
        ("neoverse-n1", "ldr q0, [x0]; add v0.2d, v0.2d, v0.2d; str q0, [x0, #AT]"),
    ],
)
def test_a_load_waits_for_a_store_only_at_the_same_address(loop, cpu, body):
    (same, result), (apart, _) = (loop(cpu, body.replace("AT", offset)) for offset in ("0", "32"))
    assert same >= 7
    assert apart < 3.5
    assert [line.on_chain for line in result.blocks[0].listing[:3]] == [True] * 3
    assert loop(model.load(cpu).stock(), body.replace("AT", "0"), "cycles")[0] < 3.5


@pytest.mark.parametrize(("store", "warned"), [("movq [rdi], xmm0", True), ("movups [rdi], xmm0", False)])
def test_a_load_that_is_wider_than_its_store_is_pointed_out(loop, store, warned):
    assert (
        any("wider than a store" in note for note in loop("zen4", f"{store}; movups xmm1, [rdi]")[1].assumptions)
        == warned
    )


@pytest.mark.parametrize(("cpu", "call"), [("zen3", "call g"), ("neoverse-n1", "bl g")])
def test_a_call_costs_what_its_callee_does(loop, cpu, call):
    assert 1 <= loop(cpu, call)[0] < 5


def test_the_sample_stands_for_the_whole_trace(loop, monkeypatch):
    body = "and x4, x15, #3; cbz x4, 2f; " + "mul x1, x1, x1; " * 3 + "2: add x2, x2, x1; umulh x3, x2, x2"
    sampled, result = loop("neoverse-n1", body)
    monkeypatch.setattr(sample, "BACK_TO_BACK", result.instructions + 1)
    assert sampled == pytest.approx(loop("neoverse-n1", body)[0], rel=0.03)


def test_a_key_expansion_does_not_hang_llvm(loop):
    assert loop("sapphire-rapids", "aeskeygenassist xmm1, xmm0, 1", "cycles")[1].verdict == "estimated"


def test_an_instruction_that_the_cpu_lacks_is_named(loop):
    body = ".arch armv8.2-a+sha3\neor3 v0.16b, v0.16b, v1.16b, v2.16b"
    result = loop("neoverse-n1", body)[1]
    assert (result.verdict, result.cycles) == ("inconclusive", None)
    assert "`eor3 v0.16b" in result.reason
    assert loop("neoverse-v1", body)[0] == pytest.approx(2, rel=0.1)


@pytest.mark.parametrize(
    ("instruction", "lacks", "able"),
    [
        ("vpternlogq ymm0, ymm1, ymm2, 1", ("avx512f", "avx512vl"), "zen4"),
        ("vpaddd ymm16, ymm1, ymm2", ("avx512f", "avx512vl"), "icelake"),
        ("vpmadd52luq ymm0, ymm1, ymm2", ("avx512f", "avx512ifma", "avx512vl"), "sapphire-rapids"),
        ("gf2p8affineqb xmm0, xmm1, 0", ("gfni",), "zen5"),
        ("vaesenc ymm0, ymm1, ymm2", (), "zen3"),
    ],
)
def test_code_gets_no_cycles_on_a_cpu_that_lacks_its_extension(loop, instruction, lacks, able):
    result = loop("zen3", instruction, "cycles")[1]
    assert (result.lacks, result.cycles is None) == (lacks, bool(lacks))
    assert loop(able, instruction, "cycles")[1].verdict == "estimated"


def test_a_model_that_names_no_extensions_is_taken_at_its_word(loop, tmp_path):
    (tmp_path / "mine.toml").write_text('like = "zen3"\nllvm_cpu = "znver4"\nlacks = ["adx"]')
    silent = model.load(str(tmp_path / "mine.toml"))
    assert "taken to have gfni" in loop(silent, "gf2p8mulb xmm0, xmm1", "cycles")[1].assumptions[0]
    assert loop(silent, "adcx rax, rcx", "cycles")[1].lacks == ("adx",)


@pytest.fixture(scope="module")
def builds(compile_source):
    return [compile_source(SOURCE, "aarch64", flags=("-O1", "-c", f"-DTURNS={turns}")) for turns in (1000, 2000, 1050)]


def on_v1(binary, contract, **options):
    [result] = estimate(
        Target((binary,), parse(contract)), model.select(["neoverse-v1", "zen3"]), Mca.find(), **options
    )
    return result


@pytest.mark.parametrize(
    ("contract", "message"),
    [
        ("power(secret x, public n)", "may depend on n"),
        ("wipe(out p[n], public n)", "depend on n"),
        ("first_zero(public p[8])", "may depend on p"),
    ],
)
def test_public_values_that_choose_the_path_are_asked_for(builds, contract, message):
    with pytest.raises(InputError, match=message):
        on_v1(builds[0], contract)


@pytest.mark.parametrize(
    ("contract", "note"),
    [
        ("power(secret x, 1000)", ""),
        ("add(secret p[8], public x)", "overlap"),
        ("first_zero(public p[8] = hex:0101000000000000)", "overlap"),
        ("first_zero(secret p[8])", "branches on a secret"),
        ("wipe(out p[64], 64)", "inside memset is left out"),
        ("wipe_then_add(out p[64], 64, public q[8])", "does not show a single path"),
        ("refuse() -> -1", "overlap"),
    ],
)
def test_what_an_estimate_assumes_is_said(builds, contract, note):
    result = on_v1(builds[0], contract)
    assert result.verdict == "estimated"
    assert note in " ".join(result.assumptions) if note else not result.assumptions


@pytest.mark.parametrize(
    ("contract", "reason"), [("refuse() -> 0", "must return 0"), ("add(0, 1)", "stops at add+0x0")]
)
def test_a_call_that_fails_is_not_timed(builds, contract, reason):
    assert reason in on_v1(builds[0], contract).reason


def test_constructors_run_before_the_call(builds):
    result = on_v1(builds[0], "configured(secret x)")
    assert result.cycles == pytest.approx(on_v1(builds[0], "fixed(secret x)").cycles, rel=0.02)
    assert "globals as they are at start-up" in result.assumptions[0]


def test_two_builds_are_compared_and_ties_are_called_ties(builds):
    slower, close = (on_v1(builds[0], "fixed(secret x)", against=(other,)).against for other in builds[1:])
    assert (slower.ratio, slower.tie) == (pytest.approx(2, rel=0.02), False)
    assert (close.ratio, close.tie) == (pytest.approx(1.05, rel=0.02), True)
