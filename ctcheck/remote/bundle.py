"""Packs jobs for a machine that has a Linux kernel, a shell and `tar`, and need have no compiler or library."""

import io
import tarfile
from collections.abc import Sequence
from pathlib import Path

from ctcheck.measure.harness import LIBRARIES, PROGRAM, Program
from ctcheck.measure.libraries import LOADERS, all_libraries
from ctcheck.measure.machines import Job, script

SCRIPT = "run.sh"


def bundle(jobs: Sequence[Job]) -> bytes:
    """A gzipped tar. In it, `sh run.sh` writes the frames of every job."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=3) as archive:
        _add(archive, SCRIPT, script(jobs, _launch).encode())
        stored: dict[Path, str] = {}
        for harness in dict.fromkeys(job.harness for job in jobs):
            _add(archive, f"{harness.folder.name}/{PROGRAM}", harness.program.read_bytes())
            libraries = all_libraries(harness.program, (harness.folder / LIBRARIES).iterdir(), harness.arch)
            for name, path in libraries.items():
                member = f"{harness.folder.name}/{LIBRARIES}/{name}"
                first = stored.setdefault(path.resolve(), member)
                if first == member:
                    _add(archive, member, path.read_bytes())
                else:
                    link = tarfile.TarInfo(member)
                    link.type, link.linkname = tarfile.SYMTYPE, f"../../{first}"
                    archive.addfile(link)
    return packed.getvalue()


def _launch(harness: Program) -> list[str]:
    libraries = f"{harness.folder.name}/{LIBRARIES}"
    loader = f"{libraries}/{LOADERS[harness.arch]}"
    return ["env", f"LD_LIBRARY_PATH={libraries}", loader, f"{harness.folder.name}/{PROGRAM}"]


def _add(archive: tarfile.TarFile, name: str, content: bytes) -> None:
    member = tarfile.TarInfo(name)
    member.size, member.mode, member.mtime = len(content), 0o700, 1
    archive.addfile(member, io.BytesIO(content))
