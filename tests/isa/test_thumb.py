"""Every form on the allow-list against Unicorn's Cortex-M33, and whole `it` blocks."""

import functools
import random

import pytest

from ctcheck.isa.arm_flags import OPPOSITES
from ctcheck.isa.machines import architecture
from ctcheck.isa.thumb import lifting
from tests.isa import differential, secrecy
from tests.isa.emulated import Emulated
from tests.isa.processor import INSTRUCTION, LINE, State
from tests.isa.states import Run

processor = functools.cache(functools.partial(Emulated, "thumb"))


def subjects(codes):
    return [found for code in codes if (found := differential.subject(processor(), code, processor().arch.lift))]


def test_each_allowed_form_computes_what_the_emulator_does():
    cpu, samples = processor(), subjects(differential.samples("thumb"))
    assert {differential.form(cpu, each.instruction) for each in samples} == lifting.ALLOWED.forms()
    outcome = differential.compare(cpu, samples, 3, random.Random(0))
    assert not outcome.wrong, outcome.report()
    assert [each.instruction.text for each in samples if not outcome.agreed[each]] == []


def test_neighbouring_encodings_compute_what_the_emulator_does():
    rng = random.Random(0)
    near = subjects(
        differential.flip_bit(code, rng.randrange(8 * len(code))) for code in differential.samples("thumb") * 2
    )
    outcome = differential.compare(processor(), near, 1, rng)
    assert not outcome.wrong, outcome.report()
    assert len(+outcome.agreed) > 0.8 * len(near)


def test_known_bits_are_right_and_public_bits_do_not_follow_secrets():
    chosen = list(filter(secrecy.is_repeatable, subjects(differential.samples("thumb"))))
    outcome = secrecy.compare(processor(), chosen, random.Random(0))
    assert not outcome.wrong, outcome.report()
    assert len(outcome.agreed) > 0.8 * len(chosen)


# add r0, r1 in its short form, which sets no flags in a block; cmp r0, r1; adds.w r1, r1, r0; mvn r2, r0; mov r3, #7
COMPUTING = ["4018", "8842", "11eb0001", "c243", "0723"]
COMPUTING += [f"{number << 6 & 0xC0 | 0x0B:02x}{0x40 + number // 4:02x}" for number in range(16)]  # each `OP r3, r1`
COMPUTING += ["0533", "053b", "cb00", "4b08"]  # add, sub, lsl and lsr with a constant
COMPUTING += ["07ee900a", "17ee902a", "b0ee670a"]  # vmov s15, r0; vmov r2, s15; vmov.f32 s0, s15
# ldr r2, [r4]; str r0, [r4, #4]; ldr r3, [r4], #4; vstr d7, [r4]; vldr s0, [r4, #4]
ACCESSES = ["2268", "6060", "54f8043b", "84ed007b", "94ed010a"]
ENDINGS = ["2847", "20e0"]  # bx r5; b .+0x44


@pytest.mark.parametrize("choices", [COMPUTING, COMPUTING + ACCESSES])
def test_blocks_do_what_the_emulator_does(choices):
    cpu, rng, base = processor(), random.Random(len(choices)), 0x6000_0000
    for _ in range(300):
        count = rng.randint(1, 4)
        body = [rng.choice(choices + ENDINGS * (choices != COMPUTING and n == count - 1)) for n in range(count)]
        mask = (rng.getrandbits(count - 1) << 1 | 1) << 4 - count
        code = bytes([rng.randrange(len(OPPOSITES)) << 4 | mask, 0xBF]) + bytes.fromhex("".join(body))
        registers = {
            name: rng.choice((0, 1, rng.getrandbits(width))) % (1 << width)
            for name, width in cpu.arch.registers.items()
        }
        before = State(
            registers | {"r4": base + 16, "r5": INSTRUCTION + 0x101, "sp": 0, "tp": 0}, {base: rng.randbytes(LINE)}
        )
        listed = {each.address: each for each in cpu.arch.decode(code, INSTRUCTION)}
        run, address = Run(before, 0, None), INSTRUCTION
        while address in listed:
            meaning = cpu.arch.lift(listed[address])
            assert (meaning.flow == "next") == (cpu.arch.flow(listed[address])[0] == "next")
            assert meaning.flow == "next" or choices != COMPUTING
            address = run.step(meaning, address + listed[address].size)
        [after] = cpu.run([(code, before)])
        predicted = {name: run.values[name] for name in registers}
        # After a block, Unicorn may run some of the `nop`s that follow before it stops.
        after.pc = address if address <= after.pc <= address + 16 else after.pc
        assert (after.pc, after.registers, after.memory) == (address, predicted, run.memory), list(listed.values())


@pytest.mark.parametrize(
    "code",
    [
        pytest.param("52ea4f31", id="asrl of v8.1-M, which is orrs with pc to Capstone"),
        pytest.param("abbe", id="semihosting"),
        pytest.param("04bf00e0 00bf", id="a jump before the end of its block"),
    ],
)
def test_what_has_no_sure_meaning(code):
    arch = architecture("thumb")
    assert "unsupported" in [arch.lift(each).flow for each in arch.decode(bytes.fromhex(code), 0)]
