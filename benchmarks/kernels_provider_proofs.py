"""The provider's proofs through Debian's libcrypto: `python -m benchmarks.kernels_provider_proofs`.

It fails unless both are proved for every variant. With `--plant`, it fails unless each finds a leak in the provider.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from benchmarks import peers
from benchmarks.survey import PACKAGES
from ctcheck.kernels.catalog import ARCHITECTURES, variants_of
from ctcheck.kernels.library import STATIC, install
from ctcheck.kernels.provider.build import MODULE, SOURCES, provider_module
from ctcheck.kernels.provider.proofs import PROOFS, proofs_file

# For each contract: its kernel, and the file and the function of the provider that call it.
_CALLERS = (("x25519", "exchange.c", "exchange_derive"), ("ed25519_sign", "signature.c", "signer_sign"))
_LEAK = 'if (self->own.private_key[5] & 1) __asm__ volatile("nop");\n    '


def plant_leaks(folder: Path, arch: str) -> None:
    sources = Path(shutil.copytree(SOURCES, folder / "sources"))
    for _, name, _ in _CALLERS:
        (sources / name).write_text((sources / name).read_text().replace("*length = ", f"{_LEAK}*length = "))
    (folder / MODULE).write_bytes(provider_module(arch, folder / STATIC, sources))


def results(arch: str, plant: bool) -> list[dict]:
    root = peers.debian(arch, *PACKAGES)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        install(folder, arch, openssl_provider=True)
        if plant:
            plant_leaks(folder, arch)
        library = root / f"usr/lib/{arch}-linux-gnu/libcrypto.so.3"
        (folder / PROOFS).write_bytes(proofs_file(str(library)))
        words = ("verify", "--config", folder / PROOFS, "--sysroot", root, "--format=json", "--no-witnesses", "-j1")
        done = subprocess.run([Path(sys.executable).with_name("ctcheck"), *words], stdout=subprocess.PIPE, check=False)
    return json.loads(done.stdout)["results"]


@click.command()
@click.option("--arch", "architectures", multiple=True, default=ARCHITECTURES, type=click.Choice(ARCHITECTURES))
@click.option("--plant", is_flag=True, help="Put a branch on the private key into derivation and into signing.")
def main(architectures: tuple[str, ...], plant: bool) -> None:
    failures = 0
    for arch in architectures:
        for result, (operation, _, caller) in zip(results(arch, plant), _CALLERS, strict=True):
            leaking = {each["location"]["function"] for each in result["findings"]}
            checked = str(result["implementations"])
            covered = [each.name for each in variants_of(arch) if each.symbol(operation) in checked]
            is_proved = result["verdict"] == "proved" and len(covered) == len(variants_of(arch))
            failures += not (leaking == {caller} if plant else is_proved)
            print(arch, result["function"], result["verdict"], *leaking, f"in {', '.join(covered)}", flush=True)
            for doubt in result["doubts"]:
                print(" ", doubt["reason"], "at", doubt["location"]["function"])
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
