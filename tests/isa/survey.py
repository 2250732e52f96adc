"""Rewrites an architecture's allow-list and the samples that test it.

    python -m tests.isa.survey ARCH [BINARY...]

Candidates are the present samples, the instructions in the binaries, a sweep of the opcode space, and whatever is
reached from those by flipping bits. A form is listed if some candidate of it ran and none differed from its meaning.
Forms in the binaries that stay off the list are printed with their counts.
"""

import itertools
import random
import re
import struct
import sys
from collections import Counter, defaultdict
from pathlib import Path

from ctcheck import toolchain
from ctcheck.isa.allowlist import NO_OPERANDS
from tests.isa import differential
from tests.isa.emulated import Emulated
from tests.isa.processor import processor

_STATES = 8  # of one candidate


def _real_encodings(binary):
    """LLVM finds the boundaries, so that an instruction that Capstone lacks does not derail those after it."""
    listing = toolchain.run(toolchain.llvm_tool("llvm-objdump"), "--disassemble", binary)
    for words in re.findall(r"^ *\w+: ((?:\w\w )+|\w{8} |(?:\w{4} )+) *\t(?!<unknown>|\.)", listing, re.MULTILINE):
        yield b"".join(bytes.fromhex(word)[::-1] for word in words.split())


def _x86_sweep():
    prefixes = (b"", b"\x66", b"\xf2", b"\xf3", b"\x66\xf2", b"\x66\xf3", b"\xf0", b"\x66\xf0")
    escapes = (b"", b"\x0f", b"\x0f\x38", b"\x0f\x3a")
    heads = [p + rex + e for p in prefixes for rex in (b"", b"\x48") for e in escapes]
    for table, w, prefix, source in itertools.product((1, 2, 3), (0, 0x80), range(4), (0x78, 0x58)):
        heads += [bytes((0xC4, 0xE0 | table, w | source | length | prefix)) for length in (0, 4)]
        heads += [bytes((0x62, 0xF0 | table, w | source | 4 | prefix, tail)) for tail in (0x48, 0x09)]
    for head, opcode in itertools.product((b"", b"\x66", b"\x48"), range(0xA0, 0xA4)):  # moves with a 64-bit address
        yield head + bytes((opcode,)) + (1 << 32).to_bytes(8, "little")
    for head, opcode in itertools.product(heads, range(256)):
        for field in range(8) if opcode in (0x71, 0x72, 0x73) or head[:1] not in (b"\xc4", b"\x62") else (1, 2, 3):
            for mode in (0xC6, 0x44):  # AVX-512 scales a short displacement, which a decoder may get wrong
                yield head + bytes((opcode, mode | field << 3)) + b"\x01\x10\x05\0\0\0\0\0\0"


def _aarch64_sweep():
    rng = random.Random(0)
    return (rng.randbytes(4) for _ in range(300_000))


_FLOATING_MOVES = (0xA00, 0xA01, 0xA02, 0xA10, 0xA41, 0xB00, 0xB02, 0xB04, 0xB10, 0xB41)


def _thumb_sweep():
    rng = random.Random(0)
    yield from (half.to_bytes(2, "little") for half in rng.sample(range(0xE800), 0xE800) if half >> 8 != 0xBF)
    yield from map(bytes.fromhex, ("00bf", "bff35f8f", "bff34f8f", "bff36f8f", "bff32f8f"))
    for first in range(0xEC00, 0xEF00):  # floating point
        yield from (struct.pack("<HH", first, rng.getrandbits(4) << 12 | low) for low in _FLOATING_MOVES)
    for first in rng.sample(range(0xE800, 0x10000), 0x1800):
        for bits in (
            0,
            0,
            0,
            0,
            0,
            0xF000,
            0xF000,
            0xF080,
            0x0F0F,
            0x0F00,
            0x0060,
        ):  # many encodings have fields that are all ones
            yield struct.pack("<HH", first, rng.getrandbits(16) & rng.choice((0xFFFF, 0x0F0F, 0x0F3F)) | bits)


class Candidates:
    def __init__(self, cpu):
        self.cpu, self.rng = cpu, random.Random(0)
        self.by_form = defaultdict(list)
        self.unexplored = []
        self._failures, self._thirds = Counter(), Counter()

    def offer(self, code, room):
        """Keep the instruction if its form has fewer than `room` good candidates, and return the form.

        One whose address cannot be aligned may never run, so it counts as a third.
        """
        instruction = differential.decode(self.cpu, code)
        if instruction is None or instruction.mnemonic.startswith("it"):  # `test_thumb.py` runs whole blocks
            return None
        form = differential.form(self.cpu, instruction)
        known = self.by_form[form]
        if self._thirds[form] >= 3 * room or self._failures[form] >= 20:
            return form
        if all(code[: instruction.size] != each.encoding for each in known):
            subject = differential.subject(self.cpu, code, differential.lifter(self.cpu).lift_unlisted)
            if subject and subject.random_state(self.rng):
                if self._always_faults(subject):
                    return form
                if not known:
                    self.unexplored.append(subject.encoding)
                known.append(subject)
                self._thirds[form] += 3 if subject.random_state(self.rng, aligned=True) else 1
            else:
                self._failures[form] += 1
        return form

    def _always_faults(self, subject):
        """Capstone reads many Thumb encodings whose fixed bits are wrong. They must not crowd out the right ones."""
        outcome = differential.compare(self.cpu, [subject], 1, self.rng, 8) if self.cpu.arch.name == "thumb" else None
        return outcome and not (+outcome.agreed or outcome.wrong)

    def explore(self):
        while self.unexplored:
            encoding = self.unexplored.pop()
            for bit in range(8 * len(encoding)):
                self.offer(differential.flip_bit(encoding, bit), 1)


def _neighbours(cpu, form, encoding):
    """The instructions of the same form that are one bit away."""
    for bit in range(8 * len(encoding)):
        code = differential.flip_bit(encoding, bit)
        instruction = differential.decode(cpu, code)
        if instruction and differential.form(cpu, instruction) == form:
            yield differential.subject(cpu, code, differential.lifter(cpu).lift_unlisted)


def _test(cpu, subjects_by_form, rng):
    """A sample of each form that passes."""
    own = differential.compare(cpu, list(itertools.chain(*subjects_by_form.values())), _STATES, rng)
    best = {form: max(reversed(subjects), key=own.reliability) for form, subjects in subjects_by_form.items()}
    near = {form: list(filter(None, _neighbours(cpu, form, subject.encoding))) for form, subject in best.items()}
    others = differential.compare(cpu, list(itertools.chain(*near.values())), 1, rng, rounds=2)
    sys.stdout.writelines(f"{outcome.report()}\n" for outcome in (own, others) if outcome.wrong)
    wrong = own.wrong.keys() | others.wrong.keys()
    return {
        form: subject.encoding.hex()
        for form, subject in best.items()
        if own.agreed[subject] and wrong.isdisjoint(subjects_by_form[form] + near[form])
    }


def _write(path, words_by_form):
    lines = itertools.groupby(sorted(words_by_form.items()), key=lambda item: item[0][0])
    path.write_text("".join(f"{mnemonic}\t{' '.join(word for _, word in items)}\n" for mnemonic, items in lines))


def main(name, *binaries):
    cpu = Emulated(name) if name == "thumb" else processor(name)
    candidates, real = Candidates(cpu), Counter()
    for encoding in {"x86_64": _x86_sweep, "aarch64": _aarch64_sweep, "thumb": _thumb_sweep}[name]():
        candidates.offer(encoding, 1)
    candidates.explore()
    for encoding, count in Counter(itertools.chain(*map(_real_encodings, binaries))).items():
        real[candidates.offer(encoding, 3) or ("(not decoded)", encoding.hex())] += count
    for encoding in differential.samples(name):
        candidates.offer(encoding, 2)
    candidates.explore()

    passed, forms = {}, [item for item in candidates.by_form.items() if item[1]]
    for at in range(0, len(forms), 50):
        passed |= _test(cpu, dict(forms[at : at + 50]), candidates.rng)

    _write(differential.SAMPLES / f"{name}.txt", passed)
    allow_list = Path(differential.lifter(cpu).__file__).with_name("forms.txt")
    _write(allow_list, {form: form[1] or NO_OPERANDS for form in passed})
    left_out = [f"left out: {count} of {' '.join(form)}\n" for form, count in real.most_common() if form not in passed]
    sys.stdout.write("".join(left_out) + f"{len(passed)} forms listed, {len(real.keys() & passed)} in the binaries\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
