"""Runs generated functions natively under ASan and UBSan, to show that they are well defined.

python -m benchmarks.generated.sanitize [FIRST_SEED [SEEDS]]
"""

import random
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.generated.batch import Batch
from benchmarks.generated.compilers import Compiler, build
from benchmarks.generated.functions import generate
from ctcheck import toolchain
from ctcheck.contract import parse
from ctcheck.contract.model import WORD, Argument, Buffer, Constant, Contract, Scalar

_SANITIZING = Compiler("gcc", ("-O0", "-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"))
_EDGES = (0, 1, 2, 3, 5, 8, 255, 2**31 - 1, 2**31, 2**32 - 1, 2**63, WORD)
_RUNS = 3  # of each contract, with its own scalars
_DRIVER = """
#undef main
const char *__asan_default_options(void) __asm__("__asan_default_options");
const char *__asan_default_options(void) { return "detect_leaks=0:detect_stack_use_after_return=1"; }

/* Of exactly this size, so that a stray access is seen. It is never freed, since a global may keep it. */
static void *buffer(size_t size) {
    u8 *bytes = (u8 *)malloc(size), range = rand() % 2 ? 255 : 3;
    while (size--) bytes[size] = rand() & range;
    return bytes;
}

#ifdef __cplusplus
struct Any { void *p; template <typename T> operator T *() { return (T *)p; } };
#define BUFFER(size) Any{buffer(size)}
#else
#define BUFFER(size) buffer(size)
#endif
"""


def complaints(batch: Batch, folder: Path) -> str:
    """What the sanitizers print, or why the program ended. It is empty if all is well."""
    rng, calls = random.Random(0), []
    for text in batch.contracts:
        sequences = [text, f"{batch.earlier_calls[text]}; {text}"] if text in batch.earlier_calls else [text]
        calls += [_calls(parse(sequence), rng) for sequence in sequences for _ in range(_RUNS)]
    main = f"int main(void) {{ for (int round = 0; round < 8; round++) {{\n{''.join(calls)}}} }}\n"
    program = Batch(f"#define main unused_main\n{batch.source}{_DRIVER}{main}", batch.suffix, [])
    binary = build(program, toolchain.host_arch(), _SANITIZING, folder)
    done = subprocess.run([binary], capture_output=True, text=True)
    return done.stderr or (f"status {done.returncode}" if done.returncode else "")


def _calls(contract: Contract, rng: random.Random) -> str:
    values = {scalar.name: _scalar(scalar, rng) for scalar in contract.scalars}
    return "".join(
        f"{call.function}({', '.join(_in_c(argument, values) for argument in call.arguments)});\n"
        for call in contract.calls
    )


def _scalar(scalar: Scalar, rng: random.Random) -> int:
    return rng.choice((min(rng.choice(_EDGES), scalar.maximum), rng.randint(0, scalar.maximum)))


def _in_c(argument: Argument, values: dict[str, int]) -> str:
    if isinstance(argument, Buffer):
        return f"BUFFER({argument.size.given(values)})"
    assert isinstance(argument, Constant | Scalar)
    return f"{argument.value if isinstance(argument, Constant) else values[argument.name]}ul"


def main(first: int = 0, seeds: int = 20) -> None:
    for seed in range(first, first + seeds):
        with tempfile.TemporaryDirectory() as folder:
            if found := complaints(generate(seed, 100), Path(folder)):
                sys.exit(f"seed {seed}:\n{found}")
    print(f"{100 * seeds} functions ran with no complaint.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
