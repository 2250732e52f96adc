"""Fuzzes the readers of binaries, ctcheck.toml, contracts and conditions. Anything but an InputError is a fault.

pip install atheris
python -m benchmarks.fuzz_readers binary|config|contract|condition [-max_total_time=60]
"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["ctcheck"]):
    from ctcheck.algebra.statement import Statement
    from ctcheck.binary.elf import aarch64, go, linked, separate, x86_64  # noqa: F401 (otherwise imported late)
    from ctcheck.contract import parse
    from ctcheck.errors import InputError
    from ctcheck.project.config import read_project
    from ctcheck.target import Claim
    from tests.binary.building import ARCHITECTURES
    from tests.binary.exercise import exercise
    from tests.binary.test_bad_input import samples
    from tests.project.test_config import EVERY_KEY


CONTRACT = "c = g(&t); f(c, out r[2 * n] align 8, public n <= 9, secret k[4] except [0:2], public u[1] = hex:09) -> 0"
CONDITION = "all(w < 2**54 for w in words(x)) and (limbs(x, 25.5) - x[0:4] * pow(2, -8, 19)) % 19 != c >> 1"


def read_contract(path: Path) -> None:
    parse(path.read_text(errors="surrogateescape"), path.parent)


def read_condition(path: Path) -> None:
    Statement(parse("f(secret x[16], secret c)"), Claim(("1",), (path.read_text(errors="surrogateescape"),)), {})


TEXTS = {
    "config": (EVERY_KEY, read_project),
    "contract": (CONTRACT, read_contract),
    "condition": (CONDITION, read_condition),
}


def main() -> None:
    kind, *options = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        corpus, case = Path(scratch, "corpus"), Path(scratch, "case")
        corpus.mkdir()
        if kind in TEXTS:
            seeds, read = [TEXTS[kind][0].encode()], TEXTS[kind][1]
        else:
            seeds, read = (
                [p.read_bytes() for arch in ARCHITECTURES for p in samples(Path(scratch, arch), arch)],
                exercise,
            )
        for number, seed in enumerate(seeds):
            (corpus / str(number)).write_bytes(seed)

        def one_case(content: bytes) -> None:
            case.write_bytes(content)
            with suppress(InputError):
                read(case)

        atheris.Setup([sys.argv[0], str(corpus), "-timeout=10", f"-artifact_prefix={scratch}/", *options], one_case)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
