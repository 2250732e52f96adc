"""Drafts a ctcheck.toml. Types do not say what is secret, so every argument is left as `?` for the user."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from ctcheck.binary.demangle import demangle
from ctcheck.binary.describe import Unit, each_slice, exported_functions
from ctcheck.errors import InputError
from ctcheck.isa.machines import architecture
from ctcheck.project.config import FORMAT_VERSION
from ctcheck.project.headers import declared_in
from ctcheck.project.lengths import with_lengths
from ctcheck.project.signatures import Parameter, Signature, signatures
from ctcheck.project.tables import quoted

_INTRODUCTION = """\
# Delete the functions that handle no secret. In the others, replace each ? before a name with
#   secret  for keys, nonces, plaintexts and whatever is computed from them
#   public  for lengths, public keys and other things that an attacker may know
#   out     for a buffer that the function only fills
# and each [?] with a size in bytes, such as [32], or [n] where there is an argument `public n`.
# Check the sizes that are filled in: a pointer is paired with a length by their names.
# A ? by itself stands for a function pointer, such as &f or NULL, or for arguments whose types are not known.
# Then run: ctcheck verify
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
    unit = next(iter(functions.values()))
    if headers:
        known = declared_in(headers, functions, flags, unit)
        if not known:
            raise InputError(f"the headers declare no function of {binary}. Give its own headers, or none.")
        names = list(known)
    else:
        names, known = list(functions), _from_dwarf(functions)
    names = [name for name in names if name not in known or known[name].parameters]
    if not names:
        raise InputError(
            f"no function of {binary} takes an argument that could be secret. Write the contracts by hand."
        )
    path = Path(os.path.relpath(binary, folder)).as_posix() if not binary.is_absolute() else binary.as_posix()
    lines = [_INTRODUCTION, f"version = {FORMAT_VERSION}", "", "[[check]]", f"binary = {quoted(path)}", "functions = ["]
    # Where a place depends on the size of a number, and no DWARF may be there to give it.
    arch = architecture(unit.file.arch, unit.file.format)
    needs_types = bool(headers) and (arch.word_bytes < 8 or arch.convention.packs_arguments)
    for name in names:
        lines += [f"    {line}" for line in _entry(name, known.get(name), needs_types)]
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


def _entry(name: str, signature: Signature | None, needs_types: bool) -> list[str]:
    # The hash in a Rust symbol changes from build to build.
    symbol = demangle(name) if _is_rust(name) else name
    symbol = symbol if re.fullmatch(r'[^\s(),;="]+', symbol) else f'"{symbol}"'
    description = demangle(name) if "(" in demangle(name) else signature.text if signature else ""
    comment = [f"# {''.join(filter(str.isprintable, description))}"] if description else []
    if signature is None:
        return [*comment, f"{quoted(f'{symbol}(?)')},"]
    arguments = _listed(signature.parameters, "", {"public", "secret", "out", "returned"}, needs_types)
    result = f" -> out returned[{signature.result_size}]" if signature.result_size else ""
    contract = f"{symbol}({arguments}){result}"
    return [*comment, f"{quoted(contract)},"]


def _listed(parameters: Sequence[Parameter], owner: str, taken: set[str], needs_types: bool) -> str:
    """The arguments of a function, or the members of the structure `owner`. `taken` gains their names."""
    own = [
        each if re.fullmatch(r"[A-Za-z_]\w*", each.name) else replace(each, name=f"argument{number}")
        for number, each in enumerate(parameters, 1)
    ]
    names: dict[str, str] = {}
    for parameter in own:
        name = f"{owner}_{parameter.name}" if owner else parameter.name
        while name in taken:
            name += "_"
        taken.add(names.setdefault(parameter.name, name))
    texts = []
    for parameter in with_lengths(own):
        size = " ".join(names.get(word, word) for word in parameter.size.split())
        texts.append(
            _written(replace(parameter, name=names[parameter.name], size=size), bool(owner), taken, needs_types)
        )
    return ", ".join(texts)


def _written(parameter: Parameter, is_member: bool, taken: set[str], needs_types: bool) -> str:
    name, type = parameter.name, parameter.type
    match parameter.kind:
        case "number":
            is_word = type == "usize" if is_member else type[0] not in "fv" and type != "u128"
            return f"? {name}" if is_word and not needs_types else f"? {name}: {type}"
        case "pointer":
            return f"{'&' * is_member}? {name}[{parameter.size}]"
        case "array":
            return f"? {name}[{parameter.size}]" if type in ("u8", "i8") else f"? {type} {name}[{parameter.size}]"
        case "structure" | "stored":
            return f"{'&' * (parameter.kind == 'stored')}{{{_listed(parameter.members, name, taken, needs_types)}}}"
        case "words":
            return _listed(parameter.members, name, taken, needs_types).replace("&?", "?")
    return "..., ?" if parameter.kind == "further" else "?"
