"""Which constants of an instruction are addresses, and which group of sections each is counted from."""

from ctcheck.binary.image import Image, Section
from ctcheck.binary.sections import Patch
from ctcheck.isa.ir import Decoded, Meaning, Op, Operand

LOWEST_ADDRESS = 1 << 16  # a smaller constant is not taken for one
_WORD = (1 << 64) - 1


def with_addresses_marked(image: Image, section: Section, instruction: Decoded, meaning: Meaning) -> Meaning:
    """Each address then comes from an `address` operation, with its group and whether it lies in the lowest 2 GiB.

    A relocation says which constant is one. In a program with fixed addresses there are none, so a constant that lies
    in a section is marked. That is sound even if it is no address, since the mark leaves its value as it is.
    Firmware has too many numbers that look like addresses, so there a constant is marked only once it is used as one.
    """
    patches = [
        each for each in section.patches(instruction.address, instruction.address + instruction.size) if each.group
    ]
    marks: dict[Operand, tuple[int, bool]] = {}
    for patch in (patch for patch in patches if patch.is_address and patch.content):
        for is_signed in (False, True):
            value = patch.made or int.from_bytes(patch.content or b"", "little", signed=is_signed) & _WORD
            marks[value] = patch.group, patch.end - patch.start < 8
    distances = {each.made or int.from_bytes(each.content or b"", "little"): each for each in patches if each.origin}
    following = instruction.address + instruction.size
    relative = next((patch.group for patch in patches if not (patch.is_address or patch.origin)), section.group)
    ops: list[Op] = []
    for op in meaning.ops:
        if op.kind == "address":
            is_return_address = meaning.flow == "call" and op.args[0] == following
            ops += _address(image, op.out, op.args[0], section.group if is_return_address else relative, False)
            continue
        if section.group == image.fixed_group and not image.is_firmware and op.kind in ("copy", "add", "store"):
            constant = op.args[-1]
            if isinstance(constant, int) and constant >= LOWEST_ADDRESS and image.group_of(constant) == section.group:
                marks[constant] = section.group, False
        if op.width in (32, 64) and not op.lane and (marked := next((arg for arg in op.args if arg in marks), None)):
            ops += _address(image, "address", marked, *marks[marked])
            op = op._replace(args=tuple("address" if arg == marked else arg for arg in op.args))
        elif op.width in (32, 64) and (marked := next((arg for arg in op.args if arg in distances), None)):
            ops += _distance(image, distances[int(marked)], int(marked))
            op = op._replace(args=tuple("address" if arg == marked else arg for arg in op.args))
        ops.append(op)
    for value, patch in distances.items():
        if patch.made and not any(op.out == "origin" for op in ops):  # the instruction completes it in its result
            ops += [*_distance(image, patch, value), Op("sub", 64, "address", ("address", value))]
            ops.append(Op("add", 64, meaning.ops[-1].out, (meaning.ops[-1].out, "address")))
    return meaning if tuple(ops) == meaning.ops else meaning._replace(ops=tuple(ops))


def with_global_pointer(image: Image, register: str, meaning: Meaning) -> Meaning:
    """The start-up code has set it. Every read is taken to give that value, so no path goes on past a write."""
    if image.global_pointer and any(op.out == register for op in meaning.ops):
        return Meaning((), "unsupported", note=f"it changes {register}. Check the object, where that is any register")
    if image.global_pointer is None or not any(register in op.args for op in meaning.ops):
        return meaning
    address, group = image.global_pointer
    ops = (op._replace(args=tuple("global" if arg == register else arg for arg in op.args)) for op in meaning.ops)
    return meaning._replace(ops=(*_address(image, "global", address, group, False), *ops))


def _distance(image: Image, patch: Patch, value: int) -> list[Op]:
    """Code adds it to the address of its origin, which then cancels."""
    return [
        *_address(image, "address", patch.origin + value, patch.group, False),
        *_address(image, "origin", patch.origin, patch.origin, False),
        Op("sub", 64, "address", ("address", "origin")),
    ]


def _address(image: Image, out: str, address: Operand, group: int, is_low: bool) -> list[Op]:
    """A weak symbol's may be null."""
    ops = [Op("address", 64, out, (address, group, int(is_low)))]
    imported = image.import_at(group)
    if imported and imported.weak:
        ops += [
            Op("unknown", 1, "is defined", ()),
            Op("select", 64, out, ("is defined", out, int(address) - group & _WORD)),
        ]
    return ops
