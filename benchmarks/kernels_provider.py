"""OpenSSL with the provider and without, in alternating rounds: `python -m benchmarks.kernels_provider`.

Each figure is the best of the rounds, in operations per second of CPU.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import click

from ctcheck import toolchain
from ctcheck.kernels.library import install
from ctcheck.kernels.provider.build import MODULE
from ctcheck.reports.plain import table

DOCS = Path(__file__).parents[1] / "docs/openssl.md"
TITLES = ("X25519", "Ed25519 sign", "Ed25519 verify", "TLS 1.3 handshakes, server", "TLS 1.3 handshakes, client")


def write_configuration(module: Path) -> Path:
    """The lines that the docs give, in a file beside the module."""
    [lines] = re.findall(r"```ini\n(.*?)```", DOCS.read_text(), re.S)
    module.with_suffix(".cnf").write_text(re.sub(r"/\S+/ct25519\.so", str(module), lines))
    return module.with_suffix(".cnf")


def environment(openssl: Path, configuration: Path | None) -> dict[str, str]:
    """In which any program loads the libraries of that `openssl`, with that configuration or none."""
    libraries = openssl.parents[1] / "lib"
    return os.environ | {"OPENSSL_CONF": str(configuration or os.devnull), "LD_LIBRARY_PATH": str(libraries)}


def write_certificate(openssl: Path, configuration: Path | None, folder: Path) -> None:
    """key.pem, and certificate.pem for localhost, which that key signs."""
    names = ("-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost")
    for words in (
        ("genpkey", "-algorithm", "ed25519", "-out", "key.pem"),
        ("req", "-config", os.devnull, "-x509", "-key", "key.pem", *names, "-out", "certificate.pem"),
    ):
        subprocess.run([openssl, *words], env=environment(openssl, configuration), cwd=folder, check=True)


def one_round(openssl: Path, configuration: Path | None, folder: Path) -> list[float]:
    def output(*words: str | Path) -> str:
        options = {"env": environment(openssl, configuration), "cwd": folder, "stderr": subprocess.DEVNULL}
        return subprocess.check_output(words, text=True, **options)

    speed = output(openssl, "speed", "-mr", "-seconds", "1", "ecdhx25519", "ed25519")
    [derive] = re.findall(r"^\+F5:\d+:253:([\d.]+)", speed, re.M)
    [sign_and_verify] = re.findall(r"^\+F6:\d+:253:Ed25519:([\d.]+):([\d.]+)", speed, re.M)
    handshakes = output(sys.executable, Path(__file__).with_name("kernels_handshakes.py")).split()
    return [float(figure) for figure in (derive, *sign_and_verify, *handshakes)]


@click.command()
@click.option("--openssl", default="openssl", help="The program, whose libraries are in the lib beside its bin.")
@click.option("--rounds", default=5)
def main(openssl: str, rounds: int) -> None:
    program = toolchain.find(openssl, "openssl")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        install(folder, toolchain.host_arch(), openssl_provider=True)
        write_certificate(program, None, folder)
        configurations = (None, write_configuration(folder / MODULE))
        results = [one_round(program, each, folder) for _ in range(rounds) for each in configurations]
    own, ours = (map(max, zip(*results[i::2], strict=True)) for i in range(2))
    rows = [[title, f"{a:,.0f}", f"{b:,.0f}", f"{b / a:.2f}"] for title, a, b in zip(TITLES, own, ours, strict=True)]
    print(toolchain.run(program, "version"), end="")
    print(table([["per second", "alone", "with the provider", "speed"], *rows], text_columns=1), end="")


if __name__ == "__main__":
    main()
