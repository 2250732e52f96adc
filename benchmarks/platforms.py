"""`ctcheck verify` on three libraries, built from source for each platform but Linux's own two.

python -m benchmarks.platforms [-k TEXT] [--jobs N] [--firmware]
"""

import argparse
import statistics
import tomllib
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks import firmware, peers, survey
from ctcheck import toolchain
from ctcheck.isa.machines import NAMES
from ctcheck.project.builds import compiler_words
from ctcheck.project.platforms import PLATFORMS
from ctcheck.storage import cached

MOST_SECONDS = 60
LAYOUTS = {"riscv32": "high", "cortex-m0": "stm32", "cortex-m4": "flash at zero"}
# BearSSL would otherwise ask for the system's headers, to use its random numbers, its clock and its intrinsics.
FLAGS = ["-O2", "-g", "-w", "-ffreestanding", "-DBR_AES_X86NI=0", "-DBR_SSE2=0", "-DBR_RDRAND=0", "-DBR_UMUL128=0"]
STRING_H = """#include <stddef.h>
void *memcpy(void *, const void *, size_t), *memmove(void *, const void *, size_t), *memset(void *, int, size_t);
int memcmp(const void *, const void *, size_t);
size_t strlen(const char *);
"""
BEARSSL_SOURCES = (
    "codec/*32??.c codec/*64??.c codec/ccopy.c aead/gcm.c mac/hmac.c hash/sha2small.c hash/ghash_ctmul64.c "
    "int/i31_dec*.c int/i31_bitlen.c symcipher/aes_c[ot]*.c symcipher/aes_big_enc.c symcipher/aes_small_enc.c "
    "symcipher/des_ct*.c symcipher/des_support.c symcipher/chacha20_ct.c symcipher/poly1305_ctmul.c"
)


def libraries() -> dict[str, tuple[list[Path], list[str], list[str]]]:
    """The sources, the flags and the contracts of each."""
    bearssl, folder = peers.debian_source("bearssl"), Path(__file__).parent
    surveyed = tomllib.loads((folder / "survey.toml").read_text())["library"]
    listed = tomllib.loads((folder / "platforms.toml").read_text())
    return {
        "BearSSL": (
            [path for pattern in BEARSSL_SOURCES.split() for path in sorted((bearssl / "src").glob(pattern))],
            [f"-I{bearssl}/inc", f"-I{bearssl}/src"],
            next(each["functions"] for each in surveyed if each["name"] == "BearSSL"),
        ),
        "Monocypher": (
            [next(peers.crate("monocypher-sys", "4.0.2").rglob("src/monocypher.c"))],
            [],
            listed["monocypher"],
        ),
        "TweetNaCl": ([peers.crate("tweetnacl-sys", "0.1.5") / "src/tweetnacl.c"], [], listed["tweetnacl"]),
    }


def built(target: str, sources: list[Path], flags: list[str]) -> list[Path]:
    """An archive, and on Cortex-M the helpers that Clang calls, from GCC's runtime library."""
    command = [*compiler_words("clang", target), *FLAGS, *flags]

    def fill(entry: Path) -> None:
        (entry / "string.h").write_text(STRING_H)
        toolchain.run(*command, "-I.", *sources, cwd=entry)
        toolchain.run(toolchain.llvm_tool("llvm-ar"), "rcs", "library.a", *sorted(entry.glob("*.o")), cwd=entry)

    archive = cached("platform", [str(word).encode() for word in (*command, *sources)], fill) / "library.a"
    if not target.startswith("cortex"):
        return [archive]
    return [archive, Path(toolchain.run(*compiler_words("gcc", target), "-print-libgcc-file-name").strip())]


def linked(target: str, sources: list[Path], flags: list[str]) -> list[Path]:
    """The same as firmware. No contract reaches what the library leaves undefined."""
    archive, *helpers = built(target, sources, flags)
    inputs = ["--whole-archive", archive, "--no-whole-archive", *helpers, "--unresolved-symbols=ignore-all"]

    def fill(entry: Path) -> None:
        firmware.link(inputs, compiler_words("clang", target), LAYOUTS[target], entry / "firmware.elf")

    key = (archive, LAYOUTS[target], Path(firmware.__file__).read_text())
    return [cached("firmware", [str(each).encode() for each in key], fill) / "firmware.elf"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("-k", default="", metavar="TEXT", help="only the checks that hold each word")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--firmware", action="store_true", help="link each 32-bit build, and check that")
    options = parser.parse_args()
    checks = [
        (target, sources, flags, contract)
        for name, (sources, flags, contracts) in libraries().items()
        for target in PLATFORMS
        if (target in LAYOUTS if options.firmware else target not in NAMES)
        for contract in contracts
        if all(word in f"{target} {name} {contract}" for word in options.k.split())
    ]

    def check(target: str, sources: list[Path], flags: list[str], contract: str) -> survey.Run:
        binaries = (linked if options.firmware else built)(target, sources, flags)
        return survey.run("verify", *map(str, binaries), contract, seconds=MOST_SECONDS)

    counts, times = defaultdict[str, Counter[str]](Counter), defaultdict[str, list[float]](list)
    with ThreadPoolExecutor(options.jobs) as pool:
        for (target, *_, contract), run in zip(checks, pool.map(lambda each: check(*each), checks), strict=True):
            verdict, findings = run.result["verdict"], run.result["findings"]
            is_shown = any(finding.get("witness") for finding in findings)
            counts[target].update([verdict, *["no witness"] * (verdict == "leak" and not is_shown)])
            times[target].append(run.seconds)
            if verdict != "proved":
                why = findings[0]["instruction"] if findings else run.result["doubts"][0]["reason"]
                name = contract.rpartition("; ")[2].partition("(")[0]
                print(f"{target} {name}: {verdict}{' with a witness' * is_shown}: {why[:100]}", flush=True)
    print(
        "\n| Target | Checks | Proved | Leak | Of those without a witness | Undecided | Median s |\n|---"
        + "|--:" * 6
        + "|"
    )
    for target in filter(counts.__contains__, PLATFORMS):
        count, total = counts[target], len(times[target])
        undecided = total - count["proved"] - count["leak"]
        row = target, total, count["proved"], count["leak"], count["no witness"], undecided
        print("|", " | ".join(map(str, row)), f"| {statistics.median(times[target]):.2f} |")


if __name__ == "__main__":
    main()
