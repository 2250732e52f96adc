"""Reads TOML strictly: each key has one type, and a key that nothing reads is an error."""

import codecs
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any, NoReturn, TypeGuard, TypeVar

from ctcheck.errors import InputError, suggestion
from ctcheck.outputs import require_not_output

MAX_SIZE = 16 << 20

Choice = TypeVar("Choice", bound=str)


def read_limited(path: Path) -> bytes:
    require_not_output(path)
    try:
        with path.open("rb") as file:
            content = file.read(MAX_SIZE + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None
    if len(content) > MAX_SIZE:
        raise InputError(f"{path} is over the limit of {MAX_SIZE >> 20} MiB. Split it, and choose with --config.")
    return content


def parse_toml(content: bytes, name: str) -> dict[str, Any]:
    """Editors on Windows add a byte order mark, and PowerShell's `>` writes UTF-16."""
    encoding = "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        return tomllib.loads(content.decode(encoding))
    except UnicodeDecodeError as error:
        raise InputError(f"{name} is not UTF-8 (at byte {error.start}). Save it as UTF-8.") from None
    except ValueError as error:
        cure = ' Put a contract that spans lines between """ and """.' if "'\\n'" in str(error) else ""
        raise InputError(f"{name} is not valid TOML: {error}.{cure}") from None
    except RecursionError:
        raise InputError(f"{name} nests its values too deeply. No key takes more than a list of tables.") from None


class Table:
    """`place` says where the table is, for messages."""

    def __init__(self, place: str, values: dict[str, Any], keys: Collection[str]) -> None:
        self.place = place
        self._values = values
        for key in values:
            if key not in keys:
                self.fail(f"unknown key {key!r}.{suggestion(key, keys) or ' The keys are: ' + ', '.join(keys) + '.'}")

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def fail(self, problem: str) -> NoReturn:
        raise InputError(f"{self.place}: {problem}")

    def require(self, *keys: str) -> None:
        for key in keys:
            value = self._values.get(key, "")
            if value == [] or (isinstance(value, str) and not value.strip()):
                self.fail(f"`{key}` is {'empty' if key in self else 'missing'}. Fill it in.")

    def is_list(self, key: str) -> bool:
        return isinstance(self._values.get(key), list)

    def text(self, key: str, default: str = "") -> str:
        value = self._values.get(key, default)
        return value if _is_text(value) else self.fail(f"`{key}` must be a string, in quotes.")

    def flag(self, key: str, default: bool) -> bool:
        value = self._values.get(key, default)
        return value if isinstance(value, bool) else self.fail(f"`{key}` must be true or false, without quotes.")

    def texts(self, key: str) -> tuple[str, ...]:
        """One string stands for a list of it."""
        values = self._listed(key)
        return tuple(values) if all(map(_is_text, values)) else self.fail(f"`{key}` must be a list of strings.")

    def number(self, key: str, default: int, least: int = 0, most: int = 1 << 32) -> int:
        value = self._values.get(key, default)
        if type(value) is not int or not least <= value <= most:
            self.fail(f"`{key}` must be a whole number from {least} to {most}.")
        return value

    def choices(self, key: str, allowed: Collection[Choice]) -> tuple[Choice, ...]:
        for value in self.texts(key):
            if value not in allowed:
                self.fail(f"`{key}` cannot be {value!r}. Choose from: {', '.join(allowed)}.")
        return tuple(choice for value in self.texts(key) for choice in allowed if choice == value)

    def choice(self, key: str, allowed: Collection[Choice], default: Choice) -> Choice:
        self.text(key)
        return next(iter(self.choices(key, allowed)), default)

    def tables(self, key: str, keys: Collection[str], short_for: str | None = None) -> list["Table"]:
        """With `short_for`, a string stands for a table with only that key."""
        values = [{short_for: value} if short_for and _is_text(value) else value for value in self._listed(key)]
        if not all(isinstance(value, dict) for value in values):
            self.fail(f"`{key}` must be tables, each under [[{key}]].")
        return [Table(f"{self.place}, {key} {number}", value, keys) for number, value in enumerate(values, 1)]

    def _listed(self, key: str) -> list[Any]:
        value = self._values.get(key, [])
        return value if isinstance(value, list) else [value]


def _is_text(value: object) -> TypeGuard[str]:
    return isinstance(value, str) and "\0" not in value


def quoted(text: str) -> str:
    """A TOML string that reads back as `text`."""
    escaped = text.encode(errors="replace").decode().replace("\\", "\\\\").replace('"', '\\"')
    return '"' + "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in escaped) + '"'
