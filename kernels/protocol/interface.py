"""The C that follows from the catalog and from picks.json: the header, and the table and functions of the dispatch."""

import json
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from ctcheck.contract.model import Buffer, Scalar
from ctcheck.kernels.catalog import DEFAULTS, INTERFACE, VARIANTS, Kernel, Variant, find_variant, variants_of

_NEEDED = dict.fromkeys(feature for variant in VARIANTS for feature in variant.features)
FEATURES = (*_NEEDED, "mcdt", "dit", "sha512", "amd")
"""In the order of their bits in the `features` of `ct25519_choose_variant`."""

_NO_PICK = 255
_HEADER = """\
/* X25519 and Ed25519, built by `ctcheck kernels build`.
 *
 * No function allocates, keeps state or needs aligned buffers, so all are safe to call from many threads. An output may
 * be the same buffer as an input. Secrets are wiped from the stack. Above each function is its contract:
 * `ctcheck verify --kernels` proves that no branch or address depends on what is marked secret there. */
#ifndef CT25519_H
#define CT25519_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

/* One message of a batch. `bytes` may be null if `length` is 0. */
typedef struct {{
    const uint8_t *bytes;
    size_t length;
}} ct25519_message;

{declarations}
#ifdef __cplusplus
}}
#endif

#endif
"""


def prototype(kernel: Kernel, symbol: str | None = None) -> str:
    parameters = ", ".join(_parameter(kernel, argument) for argument in kernel.parameters)
    return f"{'int' if kernel.returns else 'void'} {symbol or f'ct25519_{kernel.operation}'}({parameters})"


def header() -> str:
    def declaration(kernel: Kernel) -> str:
        description = kernel.summary + (f" Returns {kernel.returns}." if kernel.returns else "")
        lines = [*textwrap.wrap(description, 114), kernel.contract()]
        return "/* " + "\n * ".join(lines) + f" */\n{prototype(kernel)};\n"

    return _HEADER.format(declarations="\n".join(map(declaration, INTERFACE)))


def dispatch_header(variants: Sequence[Variant], picks: str) -> str:
    """What dispatch.c needs in order to choose among `variants`. With only one, there is nothing to choose."""
    arch, needs = variants[0].arch, [_feature_bits(variant.features) for variant in variants]
    cpus = [cpu for cpu in json.loads(picks)["cpus"] if cpu["arch"] == arch]
    rules = [*(rule for cpu in cpus for rule in _listed(cpu)), *_defaults(arch)] if len(variants) > 1 else []
    lines = [
        '#include "common.h"',
        f"enum {{ OPERATIONS = {len(INTERFACE)}, VARIANTS = {len(variants)}, NO_PICK = {_NO_PICK} }};",
        f"static const uint32_t NEEDED_FEATURES[VARIANTS] = {{{', '.join(needs)}}};",
        f"#define RULES {' '.join(rules)}",
        *(f"{prototype(kernel, variant.symbol(kernel.operation))};" for kernel in INTERFACE for variant in variants),
        " \\\n".join(["#define PUBLIC_FUNCTIONS", *(line for k in INTERFACE for line in _dispatcher(k, variants))]),
    ]
    return "\n".join(lines) + "\n"


def features_header() -> str:
    return "".join(f"#define FEATURE_{feature.upper()} {1 << bit}u\n" for bit, feature in enumerate(FEATURES))


def _feature_bits(features: Sequence[str]) -> str:
    return " | ".join(f"FEATURE_{feature.upper()}" for feature in features) or "0"


def _listed(cpu: dict[str, Any]) -> Iterator[str]:
    match = cpu["match"]
    if "vendor" in match:
        vendor = int.from_bytes(match["vendor"][:4].encode(), "little")
        family, models = match["family"], match["models"]
    else:
        vendor, family, models = match["implementer"], 0, match["parts"]
    picks = _numbered(cpu["arch"], [cpu["picks"].get(kernel.operation) for kernel in INTERFACE])
    return (f"{{{vendor:#x}, {family:d}, {model:d}, 0, {picks}}}," for model in models)


def _defaults(arch: str) -> Iterator[str]:
    for default in DEFAULTS[arch]:
        names = [default.instead.get(kernel.operation, default.variant) for kernel in INTERFACE]
        yield f"{{ANY_VENDOR, 0, 0, {_feature_bits(default.features)}, {_numbered(arch, names)}}},"


def _numbered(arch: str, names: Sequence[str | None]) -> str:
    numbers = (variants_of(arch).index(find_variant(arch, name)) if name else _NO_PICK for name in names)
    return f"{{{', '.join(map(str, numbers))}}}"


def _dispatcher(kernel: Kernel, variants: Sequence[Variant]) -> Iterator[str]:
    arguments = ", ".join(argument.name for argument in kernel.parameters)
    yield f"EXPORTED {prototype(kernel)} {{"
    for number, variant in reversed(list(enumerate(variants))):
        test = f"if (chosen[{INTERFACE.index(kernel)}] == {number}) " if number else ""
        yield f"    {test}return {variant.symbol(kernel.operation)}({arguments});"
    yield "}"


def _parameter(kernel: Kernel, argument: Buffer | Scalar) -> str:
    if isinstance(argument, Scalar):
        return f"size_t {argument.name}"
    element = ("" if argument.role == "out" else "const ") + kernel.c_types.get(argument.name, "uint8_t")
    return (
        f"{element} *{argument.name}" if argument.size.terms else f"{element} {argument.name}[{argument.size.constant}]"
    )
