"""Chooses the place in the repository at which a result is shown."""

import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path, PurePosixPath

from ctcheck.findings import Location, VerifyResult

# A binary has no line. With one, GitHub's uploader would hash its first bytes, and each build would open a new alert.
Place = tuple[str, int | None]


class Repository:
    """The Git work tree around the current folder, or else that folder."""

    def __init__(self, config: Path | None) -> None:
        here = Path.cwd()
        self._root = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
        self._config = config
        self._sources: dict[str, str | None] = {}

    def source(self, location: Location) -> Place | None:
        if not location.file or not location.line:
            return None
        if location.file not in self._sources:
            self._sources[location.file] = self._source_file(location.file)
        file = self._sources[location.file]
        return (file, location.line) if file else None

    def _source_file(self, file: str) -> str | None:
        """A file that was compiled elsewhere, as in a container, is known by the longest ending that exists here."""
        parts = [part for part in PurePosixPath(file).parts if part not in ("/", "..")]
        try:
            if Path(file).is_file():
                return self._relative(Path(file))
            endings = ("/".join(parts[start:]) for start in range(len(parts)))
            return next((ending for ending in endings if (self._root / ending).is_file()), None)
        except OSError:
            return None

    def _relative(self, path: Path) -> str | None:
        resolved = path.resolve()
        return resolved.relative_to(self._root).as_posix() if resolved.is_relative_to(self._root) else None

    def nearest(self, result: VerifyResult, locations: Iterable[Location]) -> Place:
        """The first of `locations` with its source here; or else the contract's line; or else the binary."""
        found = next(filter(None, map(self.source, locations)), None) or self.contract(result)
        binary = Path(result.binary.partition(", ")[0])
        return found or (self._relative(binary) or binary.name, None)

    def contract(self, result: VerifyResult) -> Place | None:
        file = self._relative(self._config) if self._config else None
        if file is None:
            return None
        call = re.search(rf"(?<!\w){re.escape(result.function)}[\\\"]*\s*\(", self._config_text)
        return file, self._config_text.count("\n", 0, call.start() if call else 0) + 1

    @cached_property
    def _config_text(self) -> str:
        text = self._config.read_text(encoding="utf-8", errors="replace") if self._config else ""
        return re.sub(r"(?m)^[ \t]*#.*", "", text.replace("\0", ""))
