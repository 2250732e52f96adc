"""Generates the sources, then assembles, compiles and links them. Any host builds for either architecture."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ctcheck import toolchain
from ctcheck.cleanup import scratch_folder
from ctcheck.kernels import routines
from ctcheck.kernels.assembly.routine import Routine, assembly_file, finish
from ctcheck.kernels.catalog import Variant, find_variant
from ctcheck.kernels.group import tables
from ctcheck.kernels.protocol import interface
from ctcheck.kernels.variants import recipe_of
from ctcheck.kernels.variants.words import PORTABLE

_HERE = Path(__file__).resolve().parent
_C_FLAGS = (
    *("-std=gnu17", "-O2", "-g", "-Wall", "-Wextra", "-Wconversion"),
    *("-ffreestanding", "-nostdlibinc", "-fno-stack-protector", "-fno-jump-tables", "-fPIC", "-fvisibility=hidden"),
    *("-fasynchronous-unwind-tables", "-gdwarf-4", "-fdebug-compilation-dir=.", f"-ffile-prefix-map={_HERE}=kernels"),
)
# With general registers only, the compiler keeps to the vendors' lists of data-independent-time instructions.
_SCALAR = "-mgeneral-regs-only"
_VECTORS_AS_WRITTEN = ("-fno-vectorize", "-fno-slp-vectorize")
_EVERY_VARIANT = (
    *("group/encoding.c", "protocol/sha512.c", "protocol/x25519.c", "protocol/ed25519.c", "protocol/verify_vartime.c"),
)
_Command = list[str | Path]
_Sizes = dict[str, int]


def compile_library(folder: Path, variants: Sequence[Variant]) -> None:
    """Fill `folder` with the libraries, the header, the generated sources and the journal of each formula."""
    generated = folder / "generated"
    generated.mkdir()
    (folder / "ct25519.h").write_text(interface.header())
    scratch = _write_assembly(folder, variants)
    (generated / "constants.h").write_text(tables.constants_header() + interface.features_header())
    own_tables = (table() for variant in _parts(variants) for table in recipe_of(variant).tables)
    (generated / "tables.c").write_text("\n".join([tables.tables_source(), *own_tables]))
    (generated / "dispatch.h").write_text(interface.dispatch_header(variants, (_HERE / "picks.json").read_text()))
    with scratch_folder() as temporary, ThreadPoolExecutor(4) as pool:
        jobs = {Path(temporary, f"{name}.o"): command for name, command in _commands(folder, variants, scratch)}
        list(pool.map(lambda path: toolchain.run(*jobs[path], "-o", path, cwd=folder), jobs))
        toolchain.run(toolchain.llvm_tool("llvm-ar"), "rcsD", folder / "libct25519.a", *jobs)
        linking = ("-shared", "-soname=libct25519.so", "-zdefs", "-znow", "-Bsymbolic", "--eh-frame-hdr", "--build-id")
        toolchain.run(toolchain.llvm_tool("ld.lld"), *linking, "-o", folder / "libct25519.so", *jobs)


def _parts(variants: Sequence[Variant]) -> list[Variant]:
    """These variants, and those that they borrow from."""
    return list(dict.fromkeys(find_variant(variant.arch, name) for variant in variants for name in variant.made_of))


def _write_assembly(folder: Path, variants: Sequence[Variant]) -> dict[str, _Sizes]:
    """Returns, by variant, the scratch space that its routines expect from their callers."""
    arch = variants[0].arch
    portable = PORTABLE[arch]
    sources: defaultdict[str, list[Routine]] = defaultdict(list)
    for draft in routines.scalar_drafts(portable.code, portable.pipeline):
        sources["scalar"].append(finish(draft.code, draft.pipeline, f"ct25519_{draft.operation}", draft.heading))
    scratch: dict[str, _Sizes] = {}
    journals: defaultdict[str, dict[str, object]] = defaultdict(dict)
    for variant in _parts(variants):
        name = variant.name
        sizes = scratch[name] = {}
        for draft in recipe_of(variant).drafts():
            routine = finish(draft.code, draft.pipeline, variant.symbol(draft.operation), draft.heading)
            sources[f"{'field' if draft.operation.startswith('field') else 'group'}_{name}"].append(routine)
            if draft.scratch:
                sizes[draft.scratch] = max(sizes.get(draft.scratch, 0), routine.scratch_size)
            if draft.formula:
                about = {"formula": draft.formula.name, "scratch": routine.scratch_size if draft.scratch else None}
                journals[name][draft.operation] = about | draft.formula.journal.as_json(routine, draft.formula.beside)
    for name, members in sources.items():
        (folder / "generated" / f"{name}.s").write_text(assembly_file(portable.code.PREAMBLE, members))
    (folder / "steps.json").write_text(json.dumps(journals))
    return scratch


def _commands(
    folder: Path, variants: Sequence[Variant], scratch: Mapping[str, _Sizes]
) -> Iterator[tuple[str, _Command]]:
    """The name of each object file, and the command that makes it when run in `folder`."""
    arch = variants[0].arch
    assembler: _Command = [toolchain.llvm_tool("llvm-mc"), f"-triple={arch}-linux-gnu", "-filetype=obj"]
    clang: _Command = [toolchain.llvm_tool("clang"), f"--target={arch}-linux-gnu", "-c", *_C_FLAGS]
    clang += ["-I", _HERE, "-I.", "-Igenerated"]
    for path in sorted((folder / "generated").glob("*.s")):
        yield path.stem, [*assembler, path]
    yield "tables", [*clang, "generated/tables.c"]
    for source in ("field/invert.c", "field/halve_vartime.c", "protocol/cpu.c", "protocol/dispatch.c"):
        yield Path(source).stem, [*clang, _SCALAR, _HERE / source]
    if arch == "aarch64":
        yield "sha512_armv8", [*clang, "-march=armv8.2-a+sha3", _HERE / "protocol/sha512_armv8.c"]
    for variant in variants:
        sizes = dict(sorted(need for name in variant.made_of for need in scratch[name].items()))  # the largest stays
        own = [*clang, *(f"-D{name}={value}" for name, value in (_macros(variant) | sizes).items())]
        for source, flags in _sources(variant):
            yield f"{Path(source).stem.removesuffix(f'_{variant.name}')}_{variant.name}", [*own, *flags, _HERE / source]


def _macros(variant: Variant) -> dict[str, int | str]:
    """common.h describes them."""
    recipe = recipe_of(variant)
    return {
        "VARIANT": variant.name,
        "WORD_VARIANT": variant.word_variant,
        "LANE_VARIANT": variant.lanes_from or variant.name,
        "RUNNING_POINT": f'"{recipe.running_point}"',
        "VERIFIES_IN_LANES": int(recipe.verifies_in_lanes),
        **dict(zip(("LADDER_KILOBYTES", "BASE_KILOBYTES", "BATCH_KILOBYTES"), recipe.wiped_kilobytes, strict=True)),
        **recipe.macros,
    }


def _sources(variant: Variant) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each C file that is compiled for the variant, with its flags."""
    recipe = recipe_of(variant)
    yield from ((source, (_SCALAR,)) for source in (*_EVERY_VARIANT, recipe.ladder, recipe.ladders, recipe.base))
    yield "protocol/wipe.c", ()
    yield "protocol/sha512_compress.c", (*_VECTORS_AS_WRITTEN, *recipe.vector_flags)
    yield "group/equation_vartime.c", (*_VECTORS_AS_WRITTEN, *recipe.vector_flags)
    if recipe.verifies_in_lanes:
        yield "group/equations_vartime.c", recipe.vector_flags
