"""A machine that the user's own `ssh` reaches, with their keys, agent and configuration."""

import contextlib
import socket
import subprocess
import tempfile
from collections.abc import Generator, Sequence
from typing import IO

from ctcheck import toolchain
from ctcheck.errors import InputError
from ctcheck.isa.machines import NAMES
from ctcheck.measure.machines import Job, Machine, Output, Progress
from ctcheck.remote.bundle import SCRIPT, bundle

# What a login script prints comes before this line.
_MARK = "ctcheck-begins"
# Single quotes mean the same to every login shell. When the connection drops, the next write ends the run.
_PROBE = f"sh -c 'echo; echo {_MARK} $(uname -sm)'"
_RUN = (
    """sh -c 'folder=$(mktemp -d) || exit; remove() { cd /; rm -rf "$folder"; }; trap remove EXIT; """
    f"""trap exit HUP INT PIPE TERM; cd "$folder" && tar xzf - && echo && echo {_MARK} && sh {SCRIPT}'"""
)
_OPTIONS = ("-T", "-oConnectTimeout=30", "-oServerAliveInterval=15", "-oRemoteCommand=none")


class Ssh(Machine):
    def __init__(self, destination: str) -> None:
        """Connects once, to learn the architecture."""
        if not destination or destination.startswith("-"):
            raise InputError(
                f"--host takes USER@HOST, ssh://USER@HOST:PORT or a name from ssh_config, not {destination!r}."
            )
        self._ssh = [str(toolchain.find("ssh", "openssh-client")), *_OPTIONS, "--", destination]
        done = subprocess.run([*self._ssh, _PROBE], stdin=subprocess.DEVNULL, capture_output=True)
        _, mark, answer = done.stdout.decode(errors="replace").partition(_MARK)
        if not mark:
            raise InputError(
                f"cannot reach {destination}: {_last_lines(done.stderr)} Check that `ssh {destination}` works."
            )
        system = answer.split()[:2]
        if system not in [["Linux", arch] for arch in NAMES]:
            raise InputError(
                f"{destination} is {' '.join(system)}. Give a Linux machine with an x86-64 or AArch64 CPU."
            )
        super().__init__(destination, system[1])

    def run(self, jobs: Sequence[Job], progress: Progress) -> Generator[Output]:
        if not jobs:
            return
        progress(self.name, "copying")
        ours, theirs = socket.socketpair()  # unlike a pipe, a socket can time out
        with (
            ours,
            ours.makefile("rb") as stream,
            tempfile.TemporaryFile() as packed,
            tempfile.TemporaryFile() as errors,
        ):
            packed.write(bundle(jobs))
            packed.seek(0)
            # It stays in the terminal's group, where it can ask for a password.
            ssh = subprocess.Popen([*self._ssh, _RUN], stdin=packed, stdout=theirs.fileno(), stderr=errors)
            with self._started(ssh) as process:
                theirs.close()
                for line in stream:
                    if line.strip() == _MARK.encode():
                        break
                ours.settimeout(max(job.silence for job in jobs))
                try:
                    yield from self._outputs(stream, len(jobs), lambda: _why_cut(process, errors))
                finally:
                    stream.close()
                    ours.close()
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        process.wait(2)  # for the other side to remove its folder


def _why_cut(process: subprocess.Popen[bytes], errors: IO[bytes]) -> str:
    try:
        status = process.wait(1)
    except subprocess.TimeoutExpired:
        process.terminate()
        return "the host stopped reporting. Check that it is up and not overloaded."
    errors.seek(0)
    return f"the run on the host ended early, with status {status}. {_last_lines(errors.read())}".strip()


def _last_lines(printed: bytes) -> str:
    text = " ".join(printed.decode(errors="replace").strip().splitlines()[-3:])[-500:]
    return text if not text or text.endswith(".") else f"{text}."
