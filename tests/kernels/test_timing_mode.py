"""Calls that handle secrets turn on the mode that the vendor's timing promise needs, and put back the caller's.

Only ctcheck's own interpreter can look at the mode in the middle of a call.
"""

import pytest

from ctcheck.binary.image import load
from ctcheck.contract import parse
from ctcheck.execute.call import place_arguments, run_calls
from ctcheck.execute.identity import Identity
from ctcheck.execute.machine import ConcreteMachine
from ctcheck.kernels.catalog import INTERFACE, find_variant
from ctcheck.kernels.library import STATIC, built
from ctcheck.kernels.protocol.interface import FEATURES
from ctcheck.kernels.targets import operation_target
from tests.kernels.driver import Kernels
from tests.kernels.reference import sodium_x25519

each_operation = pytest.mark.parametrize(
    "operation", [kernel.operation for kernel in INTERFACE if kernel.handles_secrets]
)


class NotAffected(Identity):
    """Has MCDT_NO, in subleaf 2 of leaf 7."""

    def answer(self, mnemonic, operands, out, question):
        own = {(7, 0, "rax"): 2, (7, 2, "rdx"): 1 << 5}.get((*question, out), 0)
        return own | super().answer(mnemonic, operands, out, question)


def run(machine, variant, operation):
    """The instructions of one call, in order."""
    contract = operation_target(variant, operation).contract
    if operation == "x25519_batch":
        contract = parse(f"{contract.function}(out shared[32], secret scalars[32], secret points[32], 1)")
    done = run_calls(machine, contract, place_arguments(machine, contract, {}))
    assert done.stopped is None
    return done, [instruction for block, _ in done.visits[done.last_call :] for instruction in block.instructions]


def started(arch, identity=None):
    machine = ConcreteMachine(load((built(arch) / STATIC,)), trace=True, identity=identity)
    machine.call(machine.image.lookup("ct25519_identify_cpu").address)
    return machine


@each_operation
def test_vector_multiplications_run_under_intels_mxcsr(operation):
    machine = started("x86_64", Identity("GenuineIntel"))
    done, instructions = run(machine, find_variant("x86_64", "ifma"), operation)
    mnemonics = [instruction.mnemonic for instruction in instructions]
    seen = [name for name in mnemonics if name.endswith(("mxcsr", "lfence")) or name.startswith("vpmadd52")]
    assert seen[:3] == ["stmxcsr", "ldmxcsr", "lfence"] and seen[-2:] == ["lfence", "ldmxcsr"]
    assert set(seen[3:-2]) - {"lfence"} == {"vpmadd52luq", "vpmadd52huq"}
    assert next(event.value for event in done.trace if event.kind == "latency") == 0x1FBF


@pytest.mark.parametrize("identity", [Identity("AuthenticAMD"), NotAffected("GenuineIntel")])
def test_other_cpus_keep_their_mxcsr(identity):
    _, instructions = run(started("x86_64", identity), find_variant("x86_64", "ifma"), "x25519_base")
    assert not [instruction for instruction in instructions if "mxcsr" in instruction.mnemonic]


def test_the_callers_mxcsr_comes_back(start_driver):
    """The driver checks MXCSR after each call, and qemu's Broadwell is one of the CPUs that need it changed."""
    kernels = Kernels(start_driver("x86_64", "Broadwell"), find_variant("x86_64", "avx2"))
    assert kernels.x25519(b"k" * 32, b"u" * 32) == sodium_x25519(b"k" * 32, b"u" * 32)


class Watched(dict):
    """Registers that remember each value of PSTATE.DIT."""

    def __init__(self, registers):
        super().__init__(registers)
        self.dit = []

    def __setitem__(self, name, value):
        super().__setitem__(name, value)
        self.dit += [value] * (name == "dit")


@each_operation
@pytest.mark.parametrize("before", [0, 1])
def test_multiplications_run_under_arms_dit(operation, before):
    machine = started("aarch64")
    machine.memory.store(machine.image.lookup("ct25519_cpu").address + 8, 4, 1 << FEATURES.index("dit"))
    machine.registers = Watched(machine.registers | {"dit": before})
    _, instructions = run(machine, find_variant("aarch64", "schoolbook"), operation)
    seen = [instruction.mnemonic for instruction in instructions if instruction.mnemonic in ("msr", "umulh")]
    assert seen[0] == seen[-1] == "msr" and set(seen[1:-1]) == {"umulh"}
    assert machine.registers.dit == [1, before]


def test_a_core_without_dit_is_not_asked_for_it():
    _, instructions = run(started("aarch64"), find_variant("aarch64", "schoolbook"), "x25519_base")
    assert not [instruction for instruction in instructions if "dit" in instruction.operands]
