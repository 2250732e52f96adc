"""`ctcheck verify` on the entry points of shipped libraries: verdicts, false alarms, time and memory.

python -m benchmarks.survey [-k TEXT] [--list] [--jobs N] [--new SET]
"""

import argparse
import json
import os
import resource
import shlex
import statistics
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import interfaces, languages, peers
from ctcheck import toolchain
from ctcheck.isa.machines import NAMES
from ctcheck.storage import cached

PACKAGES = (
    "libc6", "libsodium23", "libssl3", "libssl-dev", "libnettle8", "libhogweed6", "libgmp10", "libbearssl0",
    "libmbedcrypto7", "libsecp256k1-1", "libwolfssl35",
)  # fmt: skip
NEW = Path(__file__).with_name("survey_new")
MOST_SECONDS = 30  # of CPU time, after which a run counts as undecided
MOST_SECONDS_FROM_START = 120
TRUST = "--trust-pointers"  # a check is made again with this if a doubt suggests it
SIZED = (
    "crypto_hash_sha512(out h[64], secret m[{0}], {1})",
    "crypto_stream_chacha20_xor(out c[{0}], secret m[{0}], {1}, public nonce[8], secret k[32])",
)
SIZES = {"1 KB": ("1024", "1024"), "1 MB": ("1048576", "1048576"), "any length": ("n", "public n")}


class Subject(NamedTuple):
    """`words` follow `ctcheck verify`."""

    library: str
    arch: str
    words: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.arch} {self.library} {self.words[-1]}"

    @property
    def seconds(self) -> int:
        return MOST_SECONDS_FROM_START if "--from-start" in self.words else MOST_SECONDS


class Run(NamedTuple):
    result: dict[str, Any]
    seconds: float
    megabytes: float


class Row(NamedTuple):
    """`evidence` says what confirms a leak, and is empty for a false alarm."""

    subject: Subject
    run: Run
    evidence: str

    @property
    def verdict(self) -> str:
        return str(self.run.result["verdict"])


def in_debian(library: str, arch: str, file: str, contract: str, packages: Sequence[str] = PACKAGES) -> Subject:
    root = peers.debian(arch, *packages)
    return Subject(library, arch, ("--sysroot", str(root), str(root / f"usr/lib/{arch}-linux-gnu" / file), contract))


def of_library(library: dict[str, Any], arch: str, packages: Sequence[str] = PACKAGES) -> list[Subject]:
    name, contracts = library["name"], library["functions"]
    if "file" in library:
        return [in_debian(name, arch, library["file"], each, packages) for each in contracts]
    if "crate" in library:
        root = peers.crate(*library["crate"])
        sources = [root / each for each in library["sources"]]
        folder = root / library["include"] if "include" in library else sources[0].parent
        binary = peers.archive(arch, sources, "-O2", "-g", "-w", f"-I{folder}", *library.get("flags", ()))
    else:
        binary = languages.rust(library["rust"]) if "rust" in library else languages.go_module(library["go"])
    return [Subject(name, arch, (str(binary), each)) for each in contracts]


def new_subjects(name: str) -> list[Subject]:
    """A set of libraries that was written down before the engine had seen any of them."""
    chosen = tomllib.loads((NEW / f"{name}.toml").read_text())
    return [each for library in chosen["library"] for each in of_library(library, "x86_64", chosen["packages"])]


def subjects() -> Iterator[Subject]:
    for library in tomllib.loads(Path(__file__).with_name("survey.toml").read_text())["library"]:
        for arch in NAMES:
            yield from of_library(library, arch)
    for library, arch, words in (*languages.subjects(), *interfaces.subjects(PACKAGES)):
        yield Subject(library, arch, tuple(map(str, words)))


def emulated_valgrind(arch: str) -> Path:
    """A folder with the `valgrind-ARCH` that `ctcheck memcheck` looks for: Debian's own build, under qemu-user."""
    root = peers.debian(arch, "valgrind", "libc6", "libc6-dbg")
    tools = root / "usr/libexec/valgrind"
    tool = tools / f"memcheck-{peers.DEBIAN_ARCHITECTURES[arch]}-linux"
    words = ["env", f"VALGRIND_LIB={tools}", f"VALGRIND_LAUNCHER={tool}", f"qemu-{arch}", "-L", str(root), str(tool)]
    text = f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n'

    def fill(entry: Path) -> None:
        (entry / f"valgrind-{arch}").write_text(text)
        (entry / f"valgrind-{arch}").chmod(0o755)

    return cached("valgrind", [text.encode()], fill)


def run(*words: str, seconds: int = MOST_SECONDS) -> Run:
    """One whole process, with no cache from an earlier one."""
    command = [str(Path(sys.executable).with_name("ctcheck")), *words, "--format", "json"]
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT)
        resource.prlimit(process.pid, resource.RLIMIT_CPU, (seconds, seconds))
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        text = output.read().decode()
    if process.returncode in (0, 1, 3):
        result = json.loads(text[text.index("{") :])["results"][0]
    else:
        reason = text.strip().rpartition("\n")[2] or f"stopped after {seconds} s"
        result = {"verdict": "no answer", "findings": [], "doubts": [{"reason": reason}]}
    return Run(result, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def confirm(subject: Subject) -> str:
    findings = run("verify", *subject.words, seconds=4 * subject.seconds).result["findings"]
    if shown := sum(bool(finding["witness"]) for finding in findings):
        return f"witnesses for {shown} of {len(findings)} findings"
    pins = [word for word in subject.words if word.startswith(("--pin", TRUST))]  # memcheck sees what the machine picks
    words = [word for word in subject.words if word not in pins]
    return "memcheck" if run("memcheck", "--no-verify", "--timeout=120", *words).result["verdict"] == "leak" else ""


def examine(subject: Subject, confirming: bool) -> Row:
    timed = run("verify", "--no-witnesses", *subject.words, seconds=subject.seconds)
    if timed.result["verdict"] == "inconclusive" and any(TRUST in each["reason"] for each in timed.result["doubts"]):
        subject = subject._replace(words=(TRUST, *subject.words))
        timed = run("verify", "--no-witnesses", *subject.words, seconds=subject.seconds)
    row = Row(subject, timed, confirm(subject) if confirming and timed.result["verdict"] == "leak" else "")
    places = dict.fromkeys(f"{each['kind']} in {each['location']['function']}" for each in timed.result["findings"])
    reasons = dict.fromkeys(doubt["reason"] for doubt in timed.result["doubts"])
    detail = "; ".join(filter(None, [row.evidence, *list(places)[:3], *list(reasons)[:2]]))
    name = timed.result.get("function", subject.words[-1])
    print(
        f"{row.verdict:12} {timed.seconds:5.2f} s {timed.megabytes:4.0f} MB  {subject.arch} {name}  {detail}",
        flush=True,
    )
    return row


def table(rows: Sequence[Row]) -> None:
    counts = f"Checks | Proved | Of those with `{TRUST}` | Leak | Of those unconfirmed | Undecided"
    print(f"\n| Library | {counts} | Median s | Longest s | Most MB |\n|---|" + "--:|" * 9)
    groups = {
        name: [row for row in rows if row.subject.library == name] for name in Counter(r.subject.library for r in rows)
    }
    for name, group in (*groups.items(), ("All", rows)):
        verdicts, seconds = Counter(row.verdict for row in group), [row.run.seconds for row in group]
        unconfirmed = sum(row.verdict == "leak" and not row.evidence for row in group)
        trusting = sum(row.verdict == "proved" and TRUST in row.subject.words for row in group)
        undecided = len(group) - verdicts["proved"] - verdicts["leak"]
        print(
            f"| {name} | {len(group)} | {verdicts['proved']} | {trusting} | {verdicts['leak']} | {unconfirmed} "
            f"| {undecided} | {statistics.median(seconds):.2f} | {max(seconds):.1f} "
            f"| {max(r.run.megabytes for r in group):.0f} |"
        )


def sizes() -> None:
    print(f"\n| libsodium | {' | '.join(SIZES)} |\n|---|" + "--:|" * len(SIZES))
    for contract in SIZED:
        for arch in NAMES:
            cases = [in_debian("libsodium", arch, "libsodium.so.23", contract.format(*size)) for size in SIZES.values()]
            runs = [run("verify", "--no-witnesses", *case.words) for case in cases]
            cells = " | ".join(f"{each.result['verdict']}, {each.seconds:.2f} s" for each in runs)
            print(f"| `{contract.partition('(')[0]}`, {arch} | {cells} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "-k", default="", metavar="TEXT", help="only where architecture, library and contract hold each word"
    )
    parser.add_argument("--list", action="store_true", help="print the commands, and run nothing")
    parser.add_argument("--no-confirm", action="store_true", help="look for no evidence of the leaks")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--new", choices=[path.stem for path in NEW.glob("*.toml")], help="that set instead")
    options = parser.parse_args()
    given = new_subjects(options.new) if options.new else subjects()
    chosen = [subject for subject in given if all(word in str(subject) for word in options.k.split())]
    if options.list:
        print("\n".join(shlex.join(("ctcheck", "verify", *subject.words)) for subject in chosen))
        return
    for arch in set(NAMES) - {toolchain.host_arch()}:
        os.environ["PATH"] += f"{os.pathsep}{emulated_valgrind(arch)}"
    with ThreadPoolExecutor(options.jobs) as pool:
        table(list(pool.map(lambda subject: examine(subject, not options.no_confirm), chosen)))
    if not (options.k or options.new):
        sizes()


if __name__ == "__main__":
    main()
