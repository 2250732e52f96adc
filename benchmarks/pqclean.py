"""PQClean's plain C for ML-KEM-768, ML-DSA-44 and HQC-128, with releases only of what each scheme makes public.

python -m benchmarks.pqclean [-k TEXT]
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from benchmarks import peers, survey, verify_speed
from ctcheck import toolchain
from ctcheck.project.config import read_project

SCHEMES = {
    "ml-kem-768": ("pqcrypto-mlkem", "0.1.1"),
    "ml-dsa-44": ("pqcrypto-mldsa", "0.1.2"),
    "hqc-128": ("pqcrypto-hqc", "0.2.2"),
}
CONFIG = Path(__file__).with_suffix(".toml")
FLAGS = ("-O2", "-g", "-w")


def built(scheme: str) -> Path:
    """An archive for this host, without the random generator."""
    root = peers.crate(*SCHEMES[scheme]) / "pqclean"
    sources = [*sorted(root.glob(f"crypto_*/{scheme}/clean/*.c")), root / "common/fips202.c"]
    return peers.archive(toolchain.host_arch(), sources, *FLAGS, f"-I{root}/common")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("-k", default="", metavar="TEXT", help="only the contracts that hold this")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        [(valgrind, _)] = verify_speed.cost(verify_speed.under_valgrind(Path(folder)))
        print(f"memcheck on one X25519: {valgrind:.2f} s")
        config = Path(shutil.copy(CONFIG, folder))
        for scheme in SCHEMES:
            Path(folder, f"{scheme}.a").symlink_to(built(scheme))
        contracts = (contract for check in read_project(config).checks for contract in check.contracts)
        for contract in (each for each in contracts if options.k in each.text):
            words = ("verify", "--no-witnesses", "--config", str(config), "-k", contract.function)
            result, seconds, megabytes = survey.run(*words, seconds=300)
            places = dict.fromkeys(each["location"]["function"] for each in result["findings"])
            print(
                f"{contract.function:50} {result['verdict']:12} {seconds:5.1f} s {seconds / valgrind:5.1f} times "
                f"{megabytes:4.0f} MB  {'; '.join([*places, *(each['reason'] for each in result['doubts'])])}",
                flush=True,
            )


if __name__ == "__main__":
    main()
