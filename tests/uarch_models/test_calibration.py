"""A made-up CPU's timings must give back its costs, and a calibrated model must then time loops as that CPU would."""

import io
import re
import subprocess
from dataclasses import replace

import pytest

from ctcheck import toolchain
from ctcheck.contract import parse
from ctcheck.measure.frames import read_job
from ctcheck.measure.loops import loops_job, read_timings
from ctcheck.measure.machines import script
from ctcheck.measure.recording import Processor
from ctcheck.target import Target
from ctcheck.uarch_models import model
from ctcheck.uarch_models.calibration.checking import check_forms
from ctcheck.uarch_models.calibration.experiments import Experiments
from ctcheck.uarch_models.calibration.fitting import Fit
from ctcheck.uarch_models.calibration.writing import model_text
from ctcheck.uarch_models.dataflow import steps_for
from ctcheck.uarch_models.estimate import estimate_one_call
from ctcheck.uarch_models.instructions import form_of
from ctcheck.uarch_models.mca import Mca
from ctcheck.uarch_models.model import Correction
from tests.measure.fixtures import FOREIGN
from tests.uarch_models.test_estimate import LOOPS, TURNS, repeated

V1 = Processor("Arm Neoverse V1", "cntvct_el0", 0, False, implementer=0x41, part=0xD40)
LATENCIES = {"load": 4, "indexed_load": 5, "vector_load": 8, "vector_forwarding": 9, "failed_forwarding": 15}


@pytest.fixture(scope="module")
def calibration(tmp_path_factory):
    """Of LLVM's Neoverse V1. llvm-mca stands in for the hardware in a few forms' loops, and the rest are made up."""
    plan, v1 = Experiments("aarch64"), model.load("neoverse-v1")
    kept = ("add x", "adds x", "umulh x", "madd x", "umlal v128, v64", "eor v128")
    kept += ("lsl x, imm", "add v128", "shl v128, imm", "umull v128, v64")
    plan.forms = [form for form in plan.forms if form.form in kept or form.form.startswith(("ldr", "str"))]
    cycles = {chain: LATENCIES.get(name, 6) + 3 * bool(less) for name, (chain, less) in plan.latencies().items()}
    cycles |= {less: 3 for _, less in plan.latencies().values() if less}
    cycles |= {plan.taken_branch(): 1, plan.slow_chain(): 10}
    cycles |= {loop: 80 if count < 200 else 170 for scan in plan.windows().values() for count, loop in scan.items()}
    cycles |= {
        loop: len(loop.body) / 8 for loop in plan.loops if len(loop.body) * loop.repeats > 400 and loop not in cycles
    }
    rest = [loop for loop in plan.loops if loop not in cycles and "sm4" not in loop.body[0]]
    pieces = [loop.body * 2 * -(-60 // len(loop.body)) for loop in rest]
    for loop, times in zip(rest, Mca.find().finishing_times(v1, pieces), strict=True):
        cycles[loop] = (times[-1] - times[len(times) // 2 - 1]) * 2 * len(loop.body) / len(times)
    fit, path = Fit(plan, cycles), tmp_path_factory.mktemp("model") / "fitted.toml"
    path.write_text(model_text(fit, V1, v1, "Calibrated."))
    return plan, fit, model.load(str(path))


def test_the_file_has_the_costs_and_the_identity_of_the_cpu(calibration):
    _, fit, fitted = calibration
    assert (fitted.forms, fitted.core, fitted.match) == (fit.forms, fit.core, model.load("graviton3").match)
    assert (fitted.dispatch_width, fitted.has("sha3"), fitted.has("sm4")) == (8, True, False)
    umulh, umlal = fitted.forms["umulh x"], fitted.forms["umlal v128, v64"]
    assert (umulh.latency, umulh.uses["multipliers"], umlal.uses["vector multipliers"]) == (3, 0.5, 0.5)
    assert [len(ports) for ports in fitted.core.schedulers["vector"].ports.values()] == [4, 2, 2]
    assert (fitted.core.load, fitted.core.forwarding, fitted.core.in_flight["instructions"]) == (4, 6, 208)


def test_a_wrong_model_is_pointed_out(calibration):
    plan, fit, _ = calibration
    v1 = model.load("neoverse-v1")
    wrong = replace(v1, corrections=(Correction(re.compile("umulh (.*)"), (r"add \1",), "A test."),))

    def differing(cpu):
        return {(each.form, each.quantity) for each in check_forms(plan, fit, cpu, Mca.find()) if not each.agrees}

    assert differing(wrong) - differing(v1) == {("umulh x", "latency"), ("umulh x", "throughput")}


@pytest.mark.parametrize(
    ("body", "cycles", "note"),
    [
        (repeated(10, "umulh x1, x1, x1"), 30, ""),
        (repeated(40, "umulh x1, x2, x3"), 20, ""),
        (repeated(10, "add x1, x1, x2; add x3, x3, x2"), 10, ""),
        (repeated(4, "ldr x1, [x0]; add x1, x1, x2; str x1, [x0]"), 4 * (6 + 1), ""),
        (repeated(4, "str w1, [x0]; ldr x1, [x0]"), 4 * 15, ""),
        (repeated(10, "sha1h s1, s1"), 20, "LLVM's costs, not measured ones: sha1h v64"),
    ],
)
def test_the_pipeline_gives_loops_their_known_cycles(calibration, compile_source, body, cycles, note):
    binary = compile_source(".arch armv8-a+sha2\n" + LOOPS["aarch64"].replace("BODY", body), "aarch64", ".S", ("-c",))
    [result] = estimate_one_call(Target((binary,), parse("f(public p[64])")), [calibration[2]], Mca.find(), "listings")
    assert result.cycles / TURNS == pytest.approx(cycles, rel=0.08)
    assert result.is_calibrated and result.blocks[0].listing and note in " ".join(result.assumptions)


@pytest.mark.parametrize(
    ("arch", "text", "form"),
    [
        ("x86_64", "xor r8d, dword ptr [rsp + 8]", "add reg, reg"),
        ("x86_64", "xor eax, eax", "mov reg, reg"),
        ("x86_64", "movzx eax, byte ptr [rdi + rcx]", "mov reg, mem"),
        ("x86_64", "lea eax, [rdx + rax - 0x57]", "lea reg, [reg + reg + imm]"),
        ("x86_64", "psrlq xmm7, 4", "vpslld xmm, imm"),
        ("x86_64", "vpmadd52huq zmm1 {k1}, zmm2, qword ptr [rax]{1to8}", "vpmadd52luq zmm"),
        ("x86_64", "vpclmulqdq ymm1, ymm2, ymmword ptr [rax], 0x11", "vpclmulqdq ymm, imm"),
        ("aarch64", "ldp w1, w2, [sp], #0x10", "ldp x, mem"),
        ("aarch64", "eor w1, w2, w3, ror #7", "eor x, shifted"),
        ("aarch64", "umlal2 v0.2d, v1.4s, v2.s[1]", "umlal v128, v64"),
        ("aarch64", "cset x1, hs", "csel x"),
    ],
)
def test_instructions_have_the_name_of_a_measured_form(arch, text, form):
    assert form_of(arch, text) == form and form in {each.form for each in Experiments(arch).forms}
    assert steps_for(arch, [text])


def test_the_loops_run_on_the_other_architecture(tmp_path):
    """The times mean nothing, but each loop must assemble, keep the calling convention and come to its end."""
    plan = Experiments(FOREIGN)
    loops = [*plan.extensions().values(), *(chain for chain, _ in plan.latencies().values()), plan.taken_branch()]
    loops += [plan.alone(form) for form in plan.forms]
    with loops_job(loops, FOREIGN, 0) as job:
        text = script([job], lambda each: [*toolchain.emulator(FOREIGN), str(each.program)])
        timings = read_timings(loops, read_job(io.BytesIO(subprocess.check_output(["sh", "-c", text], cwd=tmp_path))))
    assert timings.processor.emulated and not timings.problem and len(timings.cycles) > 80
