"""Symbol names as their source language writes them."""

import functools
import re

VERBATIM = "\1"  # before a Mach-O name that lacks the underscore which compilers add
# Back-references let a short name stand for a huge one, so there is a limit on what is expanded.
_LONGEST = 2048
_OLDER_RUST = r"_ZN(.*)17h[0-9a-f]{16}E(?:\.llvm\.\d+)?"
_RUST_ESCAPES = {"SP": "@", "BP": "*", "RF": "&", "LT": "<", "GT": ">", "LP": "(", "RP": ")", "C": ","}


@functools.lru_cache(maxsize=4096)
def demangle(name: str) -> str:
    """C++ with its parameters and Rust without its hash. Anything else stays as it is."""
    if not name.startswith(("_Z", "_R")) or len(name) > _LONGEST:
        return name.removeprefix(VERBATIM)
    if older_rust := re.fullmatch(_OLDER_RUST, name):
        return _older_rust(older_rust[1]) or name
    import pycxxfilt

    try:
        return pycxxfilt.demangle(re.sub(r"\.llvm\.\d+$", "", name)) or name
    except ValueError:
        return name


def is_rust(stored: str) -> bool:
    return stored.startswith("_R") or bool(re.fullmatch(_OLDER_RUST, stored))


def _older_rust(path: str) -> str:
    """A list of words, each after its length, in which `$LT$` or `$u20$` stands for a sign."""
    words = []
    while length := re.match(r"[0-9]{1,4}", path):
        end = length.end() + int(length[0])
        word, path = path[length.end() : end], path[end:]
        words.append(word[1:] if word.startswith("_$") else word)
    joined = "" if path else "::".join(words).replace("..", "::")
    return re.sub(r"\$(?:u([0-9a-f]{1,4})|([A-Z]+))\$", _unescaped, joined)


def _unescaped(match: re.Match[str]) -> str:
    return chr(int(match[1], 16)) if match[1] else _RUST_ESCAPES.get(match[2], match[0])


def spellings(stored: str) -> set[str]:
    """The other names by which a user may ask for a symbol: without its parameters, type arguments or version."""
    full = demangle(stored)
    if full == stored:
        return {stored.partition("@@")[0], stored.removesuffix(".abi0")}
    if full.endswith(")") and re.search(r" \(\.[\w.]+\)$", full):  # a part that the compiler split off
        return {full}
    bare = _without_parameters(full)
    plain = without_type_arguments(bare)
    # A C++ template's name starts with its return type, and Rust writes a method as <Type>::method.
    return {full, bare, plain, plain.rpartition(" ")[2], bare.partition(" ")[2], re.sub(r"^<([^ ]*)>", r"\1", plain)}


def last_word(name: str) -> str:
    """A long word from the end of a function's name, which each spelling of it holds."""
    words = re.findall(r"[A-Za-z_][A-Za-z0-9_]*", re.sub(r"(?<=[\w:])[<(].*", "", name))
    return max(words[-2:], key=len, default="\0")


def _without_parameters(name: str) -> str:
    if not re.search(r"\)( const| volatile| &&?)*$", name):
        return name
    depth = 0
    for position in range(name.rindex(")"), 0, -1):
        depth += (name[position] == ")") - (name[position] == "(")
        if not depth:
            return name[:position]
    return name


def without_type_arguments(name: str) -> str:
    while (shorter := re.sub(r"(?<=\w)(::)?<[^<>]*>", "", name)) != name:
        name = shorter
    return name
