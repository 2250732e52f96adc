"""Bytes to text through Capstone, with what an `it` instruction says of the next few written into each of them.

A block that only computes is a series of choices, and its instructions get their condition, as in `add.eq`. One that
loads, stores or jumps takes another time or touches other addresses when it is skipped, so it is control flow. Each of
its instructions ends with `@ in it`. It and the `it` may end with a guard, `@ if ne: #0x1234`, which then goes there.

ARMv6-M makes a long jump with `bl`, and may return with `bx` through any register. Those end with `@ jump` or
`@ return`, which change no operation.
"""

import itertools
import re
from collections.abc import Iterator

import capstone

from ctcheck.isa.arm_flags import OPPOSITES
from ctcheck.isa.building import disassembler
from ctcheck.isa.ir import Decoded

UNKNOWN = ".inst"
JUMP, RETURN = " @ jump", " @ return"

_capstone = disassembler(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS | capstone.CS_MODE_V8)
_BATCH, _LONGEST_BLOCK = 96, 18  # bytes
_INSIDE = " @ in it"
_GUARD = re.compile(r"(.*) @ if (\w\w): #(\w+)")
_ALIASES = {"sb": "r9", "sl": "r10", "fp": "r11", "ip": "r12"}
_SUFFIX = re.compile(r"^(vmov\w*)\.(?:f32|f64|32)$")  # the registers say as much
_IT = re.compile(r"it[te]{0,3}")
_JUMPS = re.compile(r"tb[bh]|b(?!ic|fi|fc)|cb|udf|trap|svc|\S+ pc\b|.*pc}")
_SLOW = re.compile(r"[su](div|mull|mlal)")  # skipping one of these can save many cycles
_ACCESSES = re.compile(r"v?(ld|st|push|pop)|pl[di]")
_SHORT = re.compile(r"(?:add|sub|adc|sbc|and|orr|eor|bic|lsl|lsr|asr|ror) (r[0-7]), (?:r[0-7]|#\w+)")
_MAY_SET_FLAGS = re.compile(r"cmp|cmn|tst|teq|msr|\w+s")


def is_dependent(instruction: Decoded) -> bool:
    return _INSIDE in instruction.operands


def far_jump(call: Decoded) -> Decoded:
    return call if is_dependent(call) else call._replace(operands=call.operands + JUMP)


def unguarded(instruction: Decoded) -> tuple[Decoded, str, int]:
    """As it would be outside a block, and the condition and the target of its guard, if it has one."""
    if "@" not in instruction.operands:
        return instruction, "", 0
    guard = _GUARD.fullmatch(instruction.operands)
    text, condition, target = guard.groups() if guard else (instruction.operands, "", "0")
    return instruction._replace(operands=text.partition(" @")[0]), condition, int(target, 0)


def decode(code: bytes, address: int) -> Iterator[Decoded]:
    """It never stops inside a block. What Capstone cannot read is `.inst`."""
    at, popped = 0, ""
    while at + 2 <= len(code) and not address & 1:
        listed = _capstone().disasm_lite(bytes(code[at : at + _BATCH + _LONGEST_BLOCK]), address + at)
        batch, first = (_tidied(each, code[each[0] - address : each[0] - address + 4]) for each in listed), at
        for instruction in batch:
            found = [instruction]
            if _IT.fullmatch(instruction.mnemonic):
                found = _block(instruction, list(itertools.islice(batch, len(instruction.mnemonic) - 1)))
            elif (instruction.mnemonic, f"{{{instruction.operands}}}") == ("bx", popped):
                found = [instruction._replace(operands=instruction.operands + RETURN)]
            popped = instruction.operands if instruction.mnemonic == "pop" else popped * ("sp" in instruction.operands)
            if not found:
                break
            yield from found
            if (at := found[-1].address + found[-1].size - address) >= first + _BATCH:
                break
        if at == first:
            size = 4 if code[at + 1] >= 0xE8 else 2
            if at + size > len(code) or (at and at + _LONGEST_BLOCK > len(code)):  # more bytes may make it whole
                return
            base = f"r{code[at] & 15}".replace("r13", "sp").replace("r14", "lr")  # what a store would count from
            yield Decoded(address + at, size, UNKNOWN, f"{code[at : at + size].hex()} [{base}]")
            at += size


def _tidied(listed: tuple[int, int, str, str], stored: bytes) -> Decoded:
    address, size, mnemonic, operands = listed
    if size == 4 and mnemonic.startswith(("clz", "rbit", "rev")) and (stored[0] ^ stored[2]) & 15:
        return Decoded(address, size, UNKNOWN, stored.hex())  # it names its source twice, and the two must agree
    operands = re.sub(r"\b(sb|sl|fp|ip)\b", lambda name: _ALIASES[name[0]], operands)
    return Decoded(address, size, _SUFFIX.sub(r"\1", mnemonic.removesuffix(".w")), operands)


def _in_full(instruction: Decoded) -> Decoded:
    """Outside a block, a short form sets the flags. Inside, it is the same as the long one with three operands."""
    if short := _SHORT.fullmatch(instruction.text):
        return instruction._replace(operands=f"{short[1]}, {instruction.operands}")
    return instruction


def _block(head: Decoded, body: list[Decoded]) -> list[Decoded]:
    """Empty if it is cut short, or if the manual does not say what it does."""
    if head.operands not in OPPOSITES:
        return []
    conditions = [head.operands if letter == "t" else OPPOSITES[head.operands] for letter in head.mnemonic[1:]]
    if len(body) < len(conditions) or not all(map(str.endswith, (each.mnemonic for each in body), conditions)):
        return []
    body = [_in_full(each._replace(mnemonic=each.mnemonic[:-2])) for each in body]
    if any(_IT.fullmatch(each.mnemonic) for each in body) or any(_JUMPS.match(each.text) for each in body[:-1]):
        return []
    if not any(kind.match(each.text) for each in body for kind in (_ACCESSES, _JUMPS, _SLOW)):
        return [
            head,
            *(each._replace(mnemonic=f"{each.mnemonic}.{own}") for each, own in zip(body, conditions, strict=True)),
        ]
    starts = [each.address for each in body]
    found = [head, *(each._replace(operands=each.operands + _INSIDE) for each in body)]
    for index, condition in enumerate(conditions):
        # An instruction is reached only if its condition holds, which may settle that of the next.
        if index and condition == conditions[index - 1] and not _MAY_SET_FLAGS.fullmatch(found[index].mnemonic):
            continue
        later = (start for start, own in zip(starts[index:], conditions[index:], strict=True) if own != condition)
        target = next(later, body[-1].address + body[-1].size)
        found[index] = found[index]._replace(
            operands=f"{found[index].operands} @ if {OPPOSITES[condition]}: #{target:#x}"
        )
    return found
