"""Drafts a ctcheck.toml. Types do not say what is secret, so every argument is left as `?` for the user."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from ctcheck.binary.demangle import demangle
from ctcheck.binary.describe import Unit, each_slice, exported_functions
from ctcheck.errors import InputError
from ctcheck.project.config import FORMAT_VERSION
from ctcheck.project.headers import declared_in
from ctcheck.project.signatures import Signature, passing_for, signatures
from ctcheck.project.tables import quoted

_INTRODUCTION = """\
# Delete the functions that handle no secret. In the others, replace each ? before a name with
#   secret  for keys, nonces, plaintexts and whatever is computed from them
#   public  for lengths, public keys and other things that an attacker may know
#   out     for a buffer that the function only fills
# and each [?] with a size in bytes, such as [32], or [n] where there is an argument `public n`.
# A ? by itself stands for arguments whose types are not known. Then run: ctcheck verify
"""


@dataclass(frozen=True)
class Draft:
    """`untyped` counts the functions whose parameters neither DWARF nor a header gave."""

    text: str
    functions: int
    untyped: int


def draft(
    binary: Path,
    headers: Sequence[Path] = (),
    *,
    folder: Path = Path(),
    only: Sequence[str] = (),
    flags: Sequence[str] = (),
) -> Draft:
    """`folder` is where the file will be. `only` holds globs for names, and `flags` are for compiling the headers."""
    [one_slice] = each_slice((binary,))[0][1]
    functions = _chosen(one_slice, only or (["*"] if headers else []))
    if not functions:
        raise InputError(f"{binary} exports no function{' with such a name' if only else ''}. Check it with `nm`.")
    if headers:
        known = declared_in(headers, functions, flags, passing_for(next(iter(functions.values()))))
        if not known:
            raise InputError(f"the headers declare no function of {binary}. Give its own headers, or none.")
        names = list(known)
    else:
        names, known = list(functions), _from_dwarf(functions)
    names = [name for name in names if name not in known or any(known[name].declared)]
    if not names:
        raise InputError(
            f"no function of {binary} takes an argument that could be secret. Write the contracts by hand."
        )
    path = Path(os.path.relpath(binary, folder)).as_posix() if not binary.is_absolute() else binary.as_posix()
    lines = [_INTRODUCTION, f"version = {FORMAT_VERSION}", "", "[[check]]", f"binary = {quoted(path)}", "functions = ["]
    for name in names:
        lines += [f"    {line}" for line in _entry(name, known.get(name))]
    return Draft("\n".join([*lines, "]", ""]), len(names), len(set(names) - set(known)))


def _chosen(binary: Path, only: Sequence[str]) -> dict[str, Unit]:
    """Unless names are asked for, a library's public C interface stands for it: one in Rust carries all of std."""
    if not only:
        visible = exported_functions(binary, with_hidden=False)
        if interface := {name: file for name, file in visible.items() if not _is_rust(name)}:
            return interface
    return {
        name: file
        for name, file in exported_functions(binary, with_hidden=True).items()
        if any(fnmatchcase(name, glob) or fnmatchcase(demangle(name), glob) for glob in only or "*")
    }


def _is_rust(name: str) -> bool:
    return bool(re.match(r"_R|_ZN.*17h[0-9a-f]{16}E|_?_?rust_", name))


def _from_dwarf(functions: dict[str, Unit]) -> dict[str, Signature]:
    names = defaultdict(set)
    for name, file in functions.items():
        names[file].add(name)
    return {name: signature for file in names for name, signature in signatures(file, names[file]).items()}


def _entry(name: str, signature: Signature | None) -> list[str]:
    # The hash in a Rust symbol changes from build to build.
    symbol = demangle(name) if _is_rust(name) else name
    symbol = symbol if re.fullmatch(r'[^\s(),;="]+', symbol) else f'"{symbol}"'
    description = demangle(name) if "(" in demangle(name) else signature.text if signature else ""
    comment = [f"# {''.join(filter(str.isprintable, description))}"] if description else []
    if signature is None:
        return [*comment, f"{quoted(f'{symbol}(?)')},"]
    arguments = _arguments(signature)
    result = f" -> out returned[{signature.result_size}]" if signature.result_size else ""
    contract = f"{symbol}({', '.join(arguments)}){result}"
    return [*comment, f"{quoted(contract)},"]


def _arguments(signature: Signature) -> list[str]:
    taken = {"public", "secret", "out", "returned"}
    arguments = []
    for number, parameter in enumerate((each for parameters in signature.declared for each in parameters), 1):
        name = parameter.name if re.fullmatch(r"[A-Za-z_]\w*", parameter.name) else f"argument{number}"
        while name in taken:
            name += "_"
        taken.add(name)
        arguments.append(
            {"value": f"? {name}", "wide": f"? {name}: u64", "pointer": f"? {name}[{parameter.size}]", "unknown": "?"}[
                parameter.kind
            ]
        )
    return arguments
