"""From the patterns in ctcheck.toml to files."""

import glob
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ctcheck.binary.describe import each_slice
from ctcheck.binary.image import Image
from ctcheck.errors import InputError


def expand(folder: Path, patterns: tuple[str, ...]) -> tuple[Path, ...]:
    """In sorted order, and each file once however many links lead to it. Every pattern must match."""
    found: dict[Path, Path] = {}
    for pattern in patterns:
        if glob.escape(pattern) == pattern or (folder / pattern).is_file():
            paths = [folder / pattern]
        else:
            names = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207 (patterns may be absolute)
            paths = [folder / name for name in sorted(names) if (folder / name).is_file()]
        if not paths:
            raise InputError(f"no file matches {folder / pattern}. Build it first, or check the pattern.")
        for path in paths:
            found.setdefault(path.resolve(), path)
    return tuple(found.values())


@dataclass(frozen=True)
class Binaries:
    folder: Path
    patterns: tuple[str, ...]
    always_linked: bool

    @cached_property
    def paths(self) -> tuple[Path, ...]:
        return expand(self.folder, self.patterns)

    @cached_property
    def _alone(self) -> dict[Path, Image]:
        return {path: Image(each_slice((path,))[0][1]) for path in self.paths}

    def builds(self, function: str) -> list[tuple[str, tuple[Path, ...]]]:
        """Each set of files to link, with a name where there are several.

        Files that each define the function cannot be parts of one program, so they are different builds of it.
        """
        if self.always_linked or len(self.paths) == 1:
            return [("", self.paths)]
        defining = [path for path, image in self._alone.items() if image.defines(function)]
        if len(defining) < 2:
            return [("", self.paths)]
        return [(self._name(path), (path, *self._companions(path, defining))) for path in defining]

    def _name(self, path: Path) -> str:
        return (path.relative_to(self.folder) if path.is_relative_to(self.folder) else path).as_posix()

    def _companions(self, path: Path, defining: list[Path]) -> list[Path]:
        beside = (other for other in self.paths if other.parent == path.parent and other not in defining)
        return [other for other in beside if self._alone[other].arch == self._alone[path].arch]
