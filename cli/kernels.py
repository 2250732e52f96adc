"""`ctcheck kernels`."""

from pathlib import Path

import click

from ctcheck import toolchain
from ctcheck.cli.output import emit, output_options, progress
from ctcheck.kernels.catalog import ARCHITECTURES, INTERFACE, VARIANTS
from ctcheck.kernels.library import install
from ctcheck.kernels.targets import host_variants
from ctcheck.reports import json, plain


@click.group("kernels")
def command() -> None:
    """List or build the X25519 and Ed25519 kernels."""


@command.command("list")
@output_options("text", "json")
def list_kernels(format_name: str, output: Path | None) -> None:
    """Show the variants, and the contract of each function."""
    here = host_variants()
    if format_name == "json":
        variants = [
            {"arch": v.arch, "name": v.name, "features": v.features, "summary": v.summary, "runs_here": v in here}
            for v in VARIANTS
        ]
        functions = [{"operation": k.operation, "contract": k.contract(), "summary": k.summary} for k in INTERFACE]
        emit(json.render("kernels", variants=variants, functions=functions), output)
        return
    heading = ("architecture", "variant", "needs", "runs here", "field multiplication")
    rows = [(v.arch, v.name, " ".join(v.features) or "-", "yes" if v in here else "no", v.summary) for v in VARIANTS]
    contracts = "".join(f"{kernel.contract()}\n" for kernel in INTERFACE)
    emit(f"{plain.table([heading, *rows], text_columns=len(heading))}\n{contracts}", output)


@command.command()
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The folder to write to.")
@click.option("--arch", type=click.Choice(ARCHITECTURES), help="The architecture to build for.  [default: this one]")
@click.option("--variant", metavar="NAME", help="Build only this variant, and do not choose at run time.")
@click.option("--assembly", is_flag=True, help="Also write the generated assembly, with comments.")
@click.option("--openssl-provider", is_flag=True, help="Also write ossl-modules/ct25519.so, a provider for OpenSSL 3.")
@click.option("--rust", is_flag=True, help="Also write a no_std crate for both architectures, in the folder rust.")
def build(out: Path, arch: str | None, variant: str | None, **extras: bool) -> None:
    """Write libct25519.a, libct25519.so, ct25519.h and ct25519.pc."""
    progress("building the kernels")
    written = install(out, arch or toolchain.host_arch(), variant, **extras)
    progress("")
    emit("".join(f"{plain.printable(str(path))}\n" for path in written), None)
