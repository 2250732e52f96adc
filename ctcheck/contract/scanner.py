"""The text of a contract: its words and literals, and errors that point into it."""

import re
import struct
import unicodedata
from typing import NoReturn

from ctcheck.contract.model import WORD
from ctcheck.errors import InputError

NAME = r"[A-Za-z_]\w*"
STRING = r'"(?:[^"\\\n]|\\.)*"'
FRACTION = r"-?(?:[0-9]+\.[0-9]*(?:[eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)[fF]?"
_NUMBER = r"(?:0[xX][0-9a-fA-F]{1,16}|0[bB][01]{1,64}|[0-9]{1,20})(?=[uUlL]{0,3}\b)"
_KEPT = r'"(?:[^"\\]|\\.)*"?|file:[^\s,)"]+'  # as they are typed, but on one line
_SPACE = r"(?:\s|\ufeff|/\*[^*]*(?:\*(?!/)[^*]*)*(?:\*/|$)|(?<![^\s,;()])//.*)+"
_WHOLE = " A contract looks like `f(out r[32], secret m[n + 16], public n <= 4096, NULL, 1)`."
_ESCAPES = {b"n": b"\n", b"t": b"\t", b"r": b"\r", b"\\": b"\\", b'"': b'"', b"'": b"'"}

# What word processors and web pages put in place of plain characters.
_LOOKALIKES = {
    **dict.fromkeys("\u201c\u201d\u201e\u2018\u2019\u00ab\u00bb", '"'),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-"),
    **dict.fromkeys("\u200b\u200c\u200d\u200e\u200f\u2060\u00ad", ""),
    **{chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x7F)},
    **{"\u2264": "<=", "\u2192": "->", "\u2026": "...", "\u00d7": "*", "\u2217": "*"},
}


class Scanner:
    """`text` has one space in place of each run of spaces and comments."""

    def __init__(self, text: str) -> None:
        self.text = re.sub(
            f"({_KEPT})|{_SPACE}", lambda match: " ".join(map(str.strip, (match[1] or "").split("\n"))) or " ", text
        ).strip()
        self.position = 0
        for match in re.finditer(f"{_KEPT}|[^\0-\x7f]", self.text):
            if (plain := _LOOKALIKES.get(match[0])) is not None:
                cure = f"Write `{plain}` in its place" if plain else "Delete it"
                self.fail(
                    f"a contract is plain text, and this character is {unicodedata.name(match[0])}. {cure}.",
                    match.start(),
                )

    def fail(self, problem: str, position: int | None = None) -> NoReturn:
        position = self.position if position is None else position
        start = max(0, position - 80)
        raise InputError(
            f"bad contract: {problem}\n  {self.text[start : position + 80]}\n  {' ' * (position - start)}^"
        )

    def at(self, pattern: str) -> bool:
        return re.compile(pattern).match(self.text, self.position) is not None

    def accept(self, pattern: str) -> str | None:
        match = re.compile(f" ?({pattern}) ?").match(self.text, self.position)
        if match is None:
            return None
        self.position = match.end()
        return match[1]

    def expect(self, pattern: str, what: str) -> str:
        return self.accept(pattern) or self.fail(f"expected {what}.{_WHOLE * ('as' not in what.split())}")

    def keyword(self, pattern: str) -> str:
        """In small letters, however it is typed. It is empty if there is none."""
        return (self.accept(rf"(?i:{pattern})\b") or "").lower()

    def number(self, what: str = "a number") -> int:
        return self.suffixed_number(what)[0]

    def suffixed_number(self, what: str) -> tuple[int, str]:
        digits = self.expect(_NUMBER, what)
        value = int(digits, {"0x": 16, "0b": 2}.get(digits[:2].lower(), 10))
        if value > WORD:
            self.fail(f"{digits} does not fit in 64 bits.")
        return value, self.keyword("[ul]{1,3}")

    def float_bits(self, value: float, size: int) -> int:
        try:
            return int.from_bytes(struct.pack("<f" if size == 4 else "<d", value), "little")
        except OverflowError:
            self.fail(f"{value} does not fit in a float.")

    def string(self) -> bytes:
        """In UTF-8, with the escapes of C, and without a zero at its end."""

        def unescaped(match: re.Match[bytes]) -> bytes:
            code = match[1]
            if code in _ESCAPES:
                return _ESCAPES[code]
            if not re.fullmatch(rb"x[0-9a-fA-F]{2}|[0-3]?[0-7]{1,2}", code):
                self.fail(r"a string has the escapes \n, \t, \r, \0, \x41, \" and \\, and no others.")
            return bytes([int(code[1:], 16) if code.startswith(b"x") else int(code, 8)])

        text = self.expect(STRING, 'a string with both its quotes, as in `"SHA256"`')[1:-1]
        try:
            return re.sub(rb"\\(x[0-9a-fA-F]{2}|[0-7]{1,3}|.)", unescaped, text.encode(errors="surrogateescape"))
        except UnicodeError:
            self.fail(r"this string is not text. Write its bytes as in \x41.")
