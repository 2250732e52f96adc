"""The files of the crate. Its declarations of the C functions come from their contracts."""

from collections.abc import Mapping
from pathlib import Path

from ctcheck import __version__
from ctcheck.contract.model import Buffer, Scalar
from ctcheck.kernels.catalog import INTERFACE, Kernel

CRATE = "rust"

_SOURCES = Path(__file__).resolve().parent / "crate"
_MANIFEST = f"""\
[package]
name = "ct25519"
version = "{__version__}"
description = "X25519 and Ed25519, proved constant-time by ctcheck"
license = "MIT"
edition = "2021"
rust-version = "1.63"
links = "ct25519"

[features]
# Implements std::error::Error for the errors.
std = []
"""
_FFI = """\
//! The C interface. `ctcheck kernels build` wrote this from the contracts.

#[repr(C)]
#[derive(Clone, Copy)]
#[allow(non_camel_case_types)]
pub struct ct25519_message {{
    pub bytes: *const u8,
    pub length: usize,
}}

extern "C" {{
{declarations}}}
"""


def crate_files(archives: Mapping[str, Path]) -> dict[str, bytes]:
    """By path. `archives` has the static library of each architecture."""
    files = {str(path.relative_to(_SOURCES)): path.read_bytes() for path in sorted(_SOURCES.rglob("*.rs"))}
    files["Cargo.toml"] = _MANIFEST.encode()
    files["src/ffi.rs"] = _FFI.format(declarations="\n".join(map(_declaration, INTERFACE))).encode()
    files |= {f"lib/{arch}/{path.name}": path.read_bytes() for arch, path in archives.items()}
    return {f"{CRATE}/{name}": content for name, content in files.items()}


def _declaration(kernel: Kernel) -> str:
    parameters = "".join(f"        {each.name}: {_type(kernel, each)},\n" for each in kernel.parameters)
    result = " -> i32" if kernel.returns else ""
    return f"    /// `{kernel.contract()}`\n    pub fn ct25519_{kernel.operation}(\n{parameters}    ){result};\n"


def _type(kernel: Kernel, parameter: Buffer | Scalar) -> str:
    """A fixed size is a part of the type, so the compiler holds each call to the contract."""
    if isinstance(parameter, Scalar):
        return "usize"
    element = kernel.c_types.get(parameter.name, "u8")
    target = element if parameter.size.terms else f"[{element}; {parameter.size.constant}]"
    return f"*{'mut' if parameter.role == 'out' else 'const'} {target}"
