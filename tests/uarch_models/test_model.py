from pathlib import Path

import pytest

from ctcheck.errors import InputError
from ctcheck.uarch_models import host, model
from ctcheck.uarch_models.estimate import caveats
from ctcheck.uarch_models.mca import Mca


def written(tmp_path, text, name="mine.toml"):
    (tmp_path / name).write_text(text)
    return str(tmp_path / name)


@pytest.mark.parametrize("name", model.bundled())
def test_bundled_models_name_their_sources_and_real_ports(name):
    cpu = model.load(name)
    assert cpu.is_recognisable
    assert all(correction.source for correction in cpu.corrections)
    multiply = {"x86_64": "imul rax, rbx", "aarch64": "mul x0, x1, x2"}[cpu.arch]
    [timing] = Mca.find().simulate(cpu, [multiply], detail=True)
    assert ["multiplier" in port for port in timing.ports] == [True]


def test_processors_are_recognised_by_their_numbers():
    def recognised(**processor):
        return [cpu.name for cpu in model.select(()) if cpu.recognises(processor)]

    assert recognised(vendor="AuthenticAMD", family=25, model=1) == ["zen3"]
    assert recognised(vendor="AuthenticAMD", family=25, model=17) == ["zen4"]
    assert recognised(vendor="AuthenticAMD", family=26, model=2) == ["zen5"]
    assert recognised(vendor="GenuineIntel", family=6, model=106) == ["icelake"]
    assert recognised(implementer=0x41, part=0xD40) == ["neoverse-v1"]
    assert recognised(vendor="GenuineIntel", family=6, model=143) == ["sapphire-rapids"]
    assert recognised(implementer=0x41, part=0xD4F) == ["neoverse-v2"]
    assert recognised(vendor="GenuineIntel", family=25, model=1) == []


def test_other_names_lead_to_one_model_each():
    assert [cpu.name for cpu in model.select(["graviton3", "c7g", "C7G.4xlarge", "Neoverse V1"])] == ["neoverse-v1"]
    assert [cpu.name for cpu in model.select(["sapphirerapids", "graviton4"])] == ["sapphire-rapids", "neoverse-v2"]
    names = [name for cpu in model.select(()) for name in (cpu.instance, *cpu.aliases)]
    assert len(set(names)) == len(names)


@pytest.mark.parametrize(
    ("cpuinfo", "name"),
    [
        ("vendor_id\t: AuthenticAMD\ncpu family\t: 25\nmodel\t\t: 17\nmodel name\t: EPYC\n", "zen4"),
        ("processor\t: 0\nCPU implementer\t: 0x41\nCPU part\t: 0xd40\n", "neoverse-v1"),
        ("CPU implementer\t: 0x61\nCPU part\t: 0x022\n", None),
    ],
)
def test_native_is_the_calibrated_model_or_else_the_bundled_one(tmp_path, monkeypatch, cpuinfo, name):
    monkeypatch.setattr(host, "_CPUINFO", Path(written(tmp_path, cpuinfo, "cpuinfo")))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    if name:
        assert model.load("native").name == name
    else:
        with pytest.raises(InputError, match="uarch calibrate"):
            model.load("native")
    saved = host.calibrated_file(host.host_processor())
    saved.parent.mkdir(parents=True)
    saved.write_text('like = "zen3"\ntitle = "Mine"')
    assert model.load("native").title == "Mine"


def test_a_model_says_what_it_cannot_be_trusted_for(tmp_path):
    old = written(tmp_path, 'arch = "aarch64"\nllvm_cpu = "cortex-a72"\ndispatch_width = 3\nevidence = "Timed."')
    said = {cpu.name: caveats(cpu, Mca.find()) for cpu in model.select(["zen3", "zen5", "graviton3", old])}
    unchecked = "not checked against hardware"
    assert said == {
        "zen3": (),
        "zen5": (unchecked, "LLVM treats it as znver4"),
        "neoverse-v1": (unchecked,),
        "mine": ("LLVM treats it as cortex-a57",),
    }


def test_a_model_like_another_takes_its_corrections_but_not_its_identity(tmp_path):
    text = '\ufefflike = "zen3"\r\n[[corrections]]\r\nmatch = "nop"\r\nreplace = ["pause"]\r\nsource = "A guess."\r\n'
    mine, zen3 = model.load(written(tmp_path, text)), model.load("zen3")
    assert mine.corrections[1:] == zen3.corrections
    assert (mine.name, mine.title, mine.match, mine.evidence) == ("mine", "mine", {}, "Not checked against hardware.")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "set `arch`"),
        ('arch = "aarch64"', "`llvm_cpu` is missing"),
        ('like = "zen9"', "Did you mean zen"),
        ('like = "zen3"\narch = "aarch64"', "is not that of the CPU"),
        ('like = "zen3"\ndispatch_widht = 4', "Did you mean dispatch_width"),
        ('like = "zen3"\ndispatch_width = "4"', "must be a whole number"),
        ('like = "zen3"\ndispatch_width = 0', "from 1 to 64"),
        ('like = "zen3"\n[match]\nmodels = 3', "must be a list"),
        ('like = "zen3"\n[[corrections]]\nmatch = "nop"\nreplace = ["nop"]', "its `source`"),
        ('like = "zen3"\n[[corrections]]\nmatch = "("\nreplace = ["nop"]\nsource = ""', "unterminated"),
        ("like = 'zen3'\n[[corrections]]\nmatch = 'nop'\nreplace = ['\\2']\nsource = ''", "group"),
        ('like = "zen3"\nflags = ["-o", "elsewhere"]', "`flags` may hold only"),
        ('like = "zen3"\nextensions = ["avx512ifm"]', "Did you mean avx512ifma"),
        ('like = "zen3"\n[core]\nload = 4', "`core` has no `indexed_load`"),
        ('like = "zen3"\n[forms]\nnop = { latency = nan }', "must be a number of cycles"),
        ('like = "zen3"\n[forms]\nnop = { latency = 1 }', "it needs `core`"),
        ("like = ", "mine.toml"),
    ],
)
def test_a_bad_model_file_is_explained(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        model.load(written(tmp_path, text))


def test_a_cpu_that_llvm_does_not_know_is_refused(tmp_path):
    cpu = model.load(written(tmp_path, 'like = "zen3"\nllvm_cpu = "zen-zero"'))
    with pytest.raises(InputError, match="refuses the llvm_cpu"):
        Mca.find().simulate(cpu, ["nop"])


def test_an_old_llvm_is_refused(tmp_path):
    program = tmp_path / "llvm-mca"
    program.write_text("#!/bin/sh\necho 'Debian LLVM version 14.0.6'\n")
    program.chmod(0o755)
    with pytest.raises(InputError, match="Cortex-A57"):
        Mca.find(program)


@pytest.mark.parametrize(
    ("cpu", "register", "each_cycle"),
    [("icelake", "ymm", 2), ("icelake", "zmm", 1), ("zen4", "ymm", 2), ("zen4", "zmm", 1), ("zen5", "zmm", 2)],
)
def test_ifma_has_its_latency_and_its_pipes(cpu, register, each_cycle):
    def cycles_for_each(chains):
        texts = (f"vpmadd52luq {register}{n % chains}, {register}30, {register}31" for n in range(320))
        corrections = model.load(cpu).corrections
        lines = [next(m.expand(c.replace[0]) for c in corrections if (m := c.match.fullmatch(t))) for t in texts]
        return Mca.find().simulate(model.load(cpu), lines)[-1].executed / len(lines)

    assert cycles_for_each(1) == pytest.approx(4, rel=0.05)
    assert cycles_for_each(16) == pytest.approx(1 / each_cycle, rel=0.05)


def test_a_model_has_avx512_only_if_it_says_so(tmp_path):
    plain = model.load(written(tmp_path, 'arch = "x86_64"\nllvm_cpu = "skylake"\ndispatch_width = 4'))
    without = model.load(written(tmp_path, 'like = "zen4"\nlacks = ["avx512ifma"]'))
    cpus = (plain, without, model.load("zen3"), model.load("zen4"))
    assert [cpu.has("avx512ifma") for cpu in cpus] == [False, False, False, True]
    assert [cpu.identity.answer("cpuid", "", "rbx", [7, 0]) >> 21 & 1 for cpu in cpus] == [0, 0, 0, 1]
