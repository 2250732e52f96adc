"""Files that appear whole or not at all: outputs and cache entries."""

import atexit
import functools
import hashlib
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

from ctcheck.cleanup import scratch_folder
from ctcheck.errors import InputError
from ctcheck.outputs import descriptor, is_replaced

_SEAL = ".sha256"
"""The file in each cache entry that holds the digest of all the rest."""


def write_whole(path: Path, content: bytes) -> None:
    """Replace a file, so that an interrupted run leaves the old one or the new one. Add to anything else."""
    try:
        if not is_replaced(path):
            # To open /dev/stdout by its name would lose the position that the shell gave it, as after `>>`.
            number = descriptor(path)
            with path.open("ab") if number is None else os.fdopen(os.dup(number), "wb") as stream:
                stream.write(content)
            return
        final = Path(os.path.realpath(path))
        with tempfile.TemporaryDirectory(dir=final.parent, prefix=".ctcheck-") as folder:
            draft = Path(folder, "draft")
            draft.write_bytes(content)
            if final.exists():
                shutil.copymode(final, draft)
            draft.replace(final)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def cached(kind: str, key: Iterable[bytes], fill: Callable[[Path], None]) -> Path:
    """The folder that `fill` made for this content. One that has changed since then is made again.

    Runs that share the cache may race: the first to finish wins.
    """
    home = _cache_home(os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"))
    entry = home / f"{kind}-{_digest(key)[:24]}"
    if _is_intact(entry):
        return entry
    with scratch_folder(home, ".draft-") as folder:
        draft = folder / "entry"
        draft.mkdir()
        fill(draft)
        (draft / _SEAL).write_text(_digest(_contents(draft)))
        try:
            _replace_unless_intact(entry, draft)
        except OSError as error:
            raise InputError(f"cannot replace {entry} in the cache: {error.strerror}. Delete it.") from error
    return entry


def _replace_unless_intact(entry: Path, draft: Path) -> None:
    """The lock keeps this run from removing an entry that another has just repaired and is now reading."""
    import fcntl  # Windows has none, and nothing that runs there uses the cache

    with entry.with_name(".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if _is_intact(entry):
            return
        if os.path.lexists(entry):
            entry.rename(draft.with_name("damaged"))
        draft.rename(entry)


def _is_intact(entry: Path) -> bool:
    try:
        return (entry / _SEAL).read_bytes() == _digest(_contents(entry)).encode()
    except OSError:
        return False


def _contents(entry: Path) -> Iterator[bytes]:
    """The name of everything in the entry, where each link leads, and each file's bytes and whether it can be run."""
    for path in sorted(set(entry.rglob("*")) - {entry / _SEAL}):
        yield os.fsencode(path.relative_to(entry))
        if path.is_symlink():
            yield b"link " + os.fsencode(path.readlink())
        elif path.is_file():
            yield (b"program " if path.stat().st_mode & stat.S_IXUSR else b"file ") + path.read_bytes()
        else:
            yield b"folder"


def _digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()


@functools.cache
def _cache_home(parent: str) -> Path:
    """The user's cache, or a folder that lasts for this run where that is read-only."""
    home = Path(parent, "ctcheck").absolute()
    try:
        home.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=home).close()
    except OSError:
        until_exit = ExitStack()
        atexit.register(until_exit.close)
        home = until_exit.enter_context(scratch_folder())
    return home
