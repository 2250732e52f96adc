"""Each instruction that the decoder lists, against Unicorn or qemu-user, and each encoding against LLVM."""

import functools
import itertools
import random
import re
from collections import defaultdict

import pytest

from ctcheck import toolchain
from ctcheck.binary.image import Image
from ctcheck.isa.machines import architecture
from ctcheck.isa.riscv import decoding, lifting
from tests.binary.building import returned
from tests.binary.systems import built
from tests.isa import differential, secrecy
from tests.isa.emulated import Emulated, OnQemu
from tests.isa.states import Subject

each_width = pytest.mark.parametrize("name", ["riscv32", "riscv64"])
NOT_IN_UNICORN = r"sh\dadd|.*\.uw|andn|orn|xnor|c[lt]z|cpop|min|max|sext|pack|rev8|orc|brev8|zip|unzip|ro[lr]"
NOT_EMULATED = ("czero.eqz", "czero.nez")  # they are newer than both emulators
ONLY_64 = r".*\.uw|(?!amo|lr|sc)\w{2,}w|.*\.d|ld|sd|lwu"


@functools.cache
def encodings(name):
    """By mnemonic and size."""
    rng, arch, found = random.Random(0), architecture(name), defaultdict(list)
    words = [top << 20 | function << 12 | opcode for top in range(4096) for function in (1, 5) for opcode in (19, 27)]
    words = [
        word | rng.getrandbits(32) & 0xF8F80 for word in words for _ in range(2 if word >> 20 & 0x7F0 != 0x600 else 8)
    ]
    for opcode, function, top in itertools.product(range(3, 128, 4), range(8), range(128)):
        for _ in range(4 if opcode in (47, 51, 59) else top % 8 == 0):
            word = top << 25 | function << 12 | opcode | rng.getrandbits(32) & 0x1FF8F80
            words += [word, word & ~0x1F00000] if opcode == 47 else [word]
    codes = [word.to_bytes(4, "little") for word in (*words, 0x13, 0x8067, 0x73, 0x100073, 0x6F, 0x500513)]
    codes += [
        half.to_bytes(2, "little")
        for half in (0, 1, 0x8082, 0x9002, *rng.sample(range(1 << 16), 3000))
        if half & 3 != 3
    ]
    for link, scratch in ((1, 1), (0, 6), (5, 7), (0, 7)) * 4:
        pair = (
            rng.getrandbits(16) << 12 | scratch << 7 | 23,
            rng.getrandbits(11) << 21 | scratch << 15 | link << 7 | 103,
        )
        codes.append(b"".join(word.to_bytes(4, "little") for word in pair))
    for code in codes:
        if (instruction := next(arch.decode(code, 0), None)) and instruction.mnemonic != decoding.UNKNOWN:
            found[instruction.mnemonic, len(code)].append(code)
    return found


class Runnable(Subject):
    """An odd target has no meaning here. qemu 7.2 lets `ctzw` count on into the upper half, against the manual."""

    def random_state(self, rng, aligned=False):
        drawn = filter(None, (super(Runnable, self).random_state(rng) for _ in range(40)))
        return next((each for each in drawn if not each[1].pc & 1 and not self._is_miscounted(each[0])), None)

    def _is_miscounted(self, state):
        return self.instruction.mnemonic == "ctzw" and not state.registers.get(self.meaning.ops[0].args[0], 1) % 2**32


def subjects(cpu, wanted, count):
    rng, found = random.Random(1), []
    for (mnemonic, _), codes in encodings(cpu.arch.name).items():
        if wanted(mnemonic):
            listed = (differential.subject(cpu, code, cpu.arch.lift) for code in rng.sample(codes, len(codes)))
            usable = (Runnable(cpu, each.encoding, each.instruction, each.meaning) for each in listed if each)
            found += itertools.islice((each for each in usable if each.random_state(rng)), count)
    return found


def runs(name):
    yield Emulated(name), lambda mnemonic: not re.match(NOT_IN_UNICORN, mnemonic) and mnemonic not in NOT_EMULATED
    yield OnQemu(name), lambda mnemonic: re.match(NOT_IN_UNICORN, mnemonic)


@each_width
def test_each_instruction_computes_what_an_emulator_does(name):
    agreed = set()
    for cpu, wanted in runs(name):
        outcome = differential.compare(cpu, subjects(cpu, wanted, 4), 6, random.Random(0))
        assert not outcome.wrong, outcome.report()
        agreed |= {each.instruction.mnemonic for each in +outcome.agreed}
    absent = "zip|unzip" if name == "riscv64" else ONLY_64
    assert agreed == {each for each in lifting.HANDLERS if not re.fullmatch(absent, each)} - {"ecall", *NOT_EMULATED}


@each_width
def test_known_bits_are_right_and_public_bits_do_not_follow_secrets(name):
    for cpu, wanted in runs(name):
        chosen = list(filter(secrecy.is_repeatable, subjects(cpu, wanted, 3)))
        outcome = secrecy.compare(cpu, chosen, random.Random(0))
        assert not outcome.wrong, outcome.report()
        assert len(outcome.agreed) > 0.7 * len(chosen)


def test_a_planted_fault_is_caught():
    for cpu, wanted in runs("riscv64"):
        chosen = subjects(cpu, lambda mnemonic: mnemonic in ("addw", "rorw") and wanted(mnemonic), 4)  # noqa: B023
        for each in chosen:  # the result is then not extended by its sign
            each.meaning = each.meaning._replace(ops=(*each.meaning.ops[:-1], each.meaning.ops[-1]._replace(width=32)))
        assert differential.compare(cpu, chosen, 10, random.Random(0)).wrong


@each_width
def test_llvm_reads_each_listed_encoding_alike(tmp_path, name):
    """So none is a reserved one, or belongs to another extension. Only `fence` and hints have bits with no meaning."""
    flag = f"-march=rv{name[-2:]}imac_zba_zbb_zbkb_zicond"
    codes = [(key[0], code) for key, listed in encodings(name).items() for code in listed if len(code) == 4]
    source = "".join(f".insn 4, {int.from_bytes(code, 'little')}\n" for _, code in codes)
    unit = built(tmp_path / "a.s", source, f"{name}-unknown-elf", flag)
    listing = toolchain.run(toolchain.llvm_tool("llvm-objdump"), "-d", "-M", "no-aliases", "--no-show-raw-insn", unit)
    aliases = {
        "li": "addi",
        "nop": "addi",
        "j": "jal",
        "ret": "jalr",
        "zext.h": "packw" if name == "riscv64" else "pack",
    }
    names = [re.sub(r"\.(aq|rl|aqrl)$", "", each) for each in re.findall(r"^ +\w+: +\t(\S+)", listing, re.M)]
    pairs = ((aliases.get(own, own), aliases.get(other, other)) for (own, _), other in zip(codes, names, strict=True))
    assert {
        (own, other)
        for own, other in pairs
        if own != other and own != "fence" and not other.startswith(("prefetch", "lpad"))
    } == set()


@each_width
def test_conditional_zero_does_what_the_compiler_means_by_it(tmp_path, name):
    source = "long choose(long c, long a, long b) { return c ? a : b; }"
    unit = built(tmp_path / "a.c", source, f"{name}-unknown-elf", f"-march=rv{name[-2:]}imac_zicond")
    assert set(NOT_EMULATED) <= set(toolchain.run(toolchain.llvm_tool("llvm-objdump"), "-d", unit).split())
    top = 1 << int(name[-2:]) - 1
    assert [returned(Image((unit,)), f"choose({c}, 5, 7)") for c in (0, 1, top)] == [7, 5, 5]
