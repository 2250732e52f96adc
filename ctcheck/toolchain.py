"""Finds and runs outside programs."""

import functools
import os
import platform
import re
import shlex
import shutil
from pathlib import Path
from subprocess import PIPE, CompletedProcess

from ctcheck.cleanup import started
from ctcheck.errors import InputError

OLDEST_LLVM = 19
_LLVM_PACKAGES = {"clang": "clang", "ld.lld": "lld"}


def host_arch() -> str:
    """`x86_64` or `aarch64` on the hosts that can run checked code."""
    machine = platform.machine().lower()
    return {"amd64": "x86_64", "arm64": "aarch64"}.get(machine, machine)


def find(program: str, package: str) -> Path:
    """A program on PATH, which the Debian `package` provides."""
    found = shutil.which(program)
    if found is None:
        raise InputError(f"{program} is not installed. Install it with: sudo apt-get install {package}")
    return Path(found)


def llvm_version(program: Path) -> str:
    """The release that an LLVM program reports, such as `19.1.7`."""
    match = re.search(r"\d+\.\d+\.\d+", run(program, "--version"))
    if match is None:
        raise InputError(f"{program} does not report an LLVM version. Give the path of an LLVM tool.")
    return match[0]


def llvm_tool(name: str) -> Path:
    """The newest `name` or `name-NN` on PATH, or the one in the folder `$CTCHECK_LLVM`."""
    return _llvm_tool(name, os.environ.get("CTCHECK_LLVM") or os.environ.get("PATH", ""))


@functools.cache
def _llvm_tool(name: str, search_path: str) -> Path:
    releases = {
        int(suffix): path
        for folder in reversed(search_path.split(os.pathsep))
        for path in Path(folder).glob(f"{name}-[0-9]*")
        if (suffix := path.name.removeprefix(f"{name}-")).isdigit()
    }
    if max(releases, default=0) >= OLDEST_LLVM:
        return releases[max(releases)]
    plain = shutil.which(name, path=search_path)
    if plain and int(llvm_version(Path(plain)).partition(".")[0]) >= OLDEST_LLVM:
        return Path(plain)
    raise InputError(
        f"{name} from LLVM {OLDEST_LLVM} or later was not found. Install it with: sudo apt-get install "
        f"{_LLVM_PACKAGES.get(name, 'llvm')}-{OLDEST_LLVM} (or set CTCHECK_LLVM to the folder that holds it)"
    )


def emulator(arch: str) -> list[str]:
    """The words to put before a Linux program for `arch` so that it runs here: none on its own kind of host."""
    if arch == host_arch():
        return []
    return [str(find(f"qemu-{arch}", "qemu-user")), "-cpu", "max", "-L", f"/usr/{arch}-linux-gnu"]


def run(*command: str | Path, stdin: str | None = None, cwd: Path | None = None) -> str:
    """Run a program that must succeed, and return what it printed."""
    done = attempt(*command, stdin=stdin, cwd=cwd)
    if done.returncode:
        raise InputError(f"{shlex.join(done.args)[:400]} failed:\n{done.stderr[-4000:].strip()}")
    return done.stdout


def attempt(*command: str | Path, stdin: str | None = None, cwd: Path | None = None) -> CompletedProcess[str]:
    """Run a program to its end. Nothing that it starts outlives the call."""
    words = [str(word) for word in command]
    try:
        with started(words, cwd=cwd, stdin=PIPE, stdout=PIPE, stderr=PIPE, text=True, errors="replace") as process:
            printed, errors = process.communicate(stdin)
    except OSError as error:
        raise InputError(f"cannot run {words[0]}: {error.strerror}") from error
    return CompletedProcess(words, process.returncode, printed, errors)
