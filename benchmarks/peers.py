"""Other projects' code, taken from package registries when a benchmark first needs it and kept in the user's cache."""

import json
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ctcheck import toolchain
from ctcheck.storage import cached

AWS_LC_VERSION = "0.48.0"
AWS_LC_PREFIX = f"aws_lc_{AWS_LC_VERSION.replace('.', '_')}_"
DEBIAN_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_S2N_SYNTAX_FOLDERS = {"x86_64": "x86_att", "aarch64": "arm"}


def crate(name: str, version: str) -> Path:
    """The folder that holds a crate's source."""

    def fill(entry: Path) -> None:
        with _project_using(name, version) as project:
            packages = json.loads(_cargo(project, "metadata", "--format-version=1"))["packages"]
        [manifest] = [p["manifest_path"] for p in packages if (p["name"], p["version"]) == (name, version)]
        shutil.copytree(Path(manifest).parent, entry, dirs_exist_ok=True)

    return cached(f"crate-{name}", [version.encode()], fill)


def aws_lc() -> Path:
    """AWS-LC's static libcrypto for this host. Each symbol starts with `AWS_LC_PREFIX`."""

    def fill(entry: Path) -> None:
        with _project_using("aws-lc-sys", AWS_LC_VERSION) as project:
            _cargo(project, "build", "--release", "--target-dir=target")
            shutil.copy(next(project.rglob(f"lib{AWS_LC_PREFIX}crypto.a")), entry / "libcrypto.a")

    return cached("aws-lc", [AWS_LC_VERSION.encode(), toolchain.host_arch().encode()], fill) / "libcrypto.a"


def s2n_bignum(arch: str, curve: str = "curve25519") -> Path:
    """An archive of s2n-bignum's routines for `curve25519` or `p256`, as AWS-LC ships them, with plain names."""

    def fill(entry: Path) -> None:
        source = crate("aws-lc-sys", AWS_LC_VERSION) / "aws-lc"
        s2n = source / "third_party/s2n-bignum/s2n-bignum-imported"
        routines = sorted((s2n / _S2N_SYNTAX_FOLDERS[arch] / curve).glob("*.S"))
        compiler = toolchain.find(f"{arch}-linux-gnu-gcc", f"gcc-{arch.replace('_', '-')}-linux-gnu")
        toolchain.run(compiler, "-c", "-I", source / "include", "-I", s2n / "include", *routines, cwd=entry)
        toolchain.run(f"{arch}-linux-gnu-ar", "rcsD", f"{curve}.a", *sorted(entry.glob("*.o")), cwd=entry)

    return cached("s2n-bignum", [AWS_LC_VERSION.encode(), arch.encode(), curve.encode()], fill) / f"{curve}.a"


def archive(arch: str, sources: Sequence[Path], *flags: str) -> Path:
    """C and assembly, built with GCC."""

    def fill(entry: Path) -> None:
        toolchain.run(f"{arch}-linux-gnu-gcc", *flags, "-c", *sources, cwd=entry)
        toolchain.run(f"{arch}-linux-gnu-ar", "rcsD", "library.a", *sorted(entry.glob("*.o")), cwd=entry)

    return cached("archive", [str(word).encode() for word in (arch, *flags, *sources)], fill) / "library.a"


def debian(arch: str, *packages: str) -> Path:
    """A root folder with these packages of the host's Debian release unpacked in it, without their dependencies."""
    architecture = DEBIAN_ARCHITECTURES.get(arch, arch)

    def fill(entry: Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            downloads = Path(folder)
            toolchain.run(*_private_apt(downloads, architecture), "download", *packages, cwd=downloads)
            for package in downloads.glob("*.deb"):
                toolchain.run("dpkg-deb", "--extract", package, entry)

    return cached(f"debian-{architecture}", [package.encode() for package in sorted(packages)], fill)


def debian_source(package: str) -> Path:
    """The upstream source of a package of the host's Debian release."""

    def fill(entry: Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            downloads = Path(folder)
            (parts := downloads / "sources").mkdir()
            for path in (Path("/etc/apt/sources.list"), *Path("/etc/apt/sources.list.d").glob("*")):
                if path.is_file():
                    (parts / path.name).write_text(re.sub(r"(?m)^(Types: )?deb\b", r"\1deb-src", path.read_text()))
            settings = ("-oDir::Etc::SourceList=/dev/null", f"-oDir::Etc::SourceParts={parts}")
            apt = _private_apt(downloads, DEBIAN_ARCHITECTURES[toolchain.host_arch()], *settings)
            toolchain.run(*apt, "source", "--download-only", package, cwd=downloads)
            toolchain.run("tar", "-xf", next(downloads.glob("*.orig.tar.*z*")), "--strip-components=1", "-C", entry)

    return cached(f"debian-source-{package}", [], fill)


def _private_apt(downloads: Path, architecture: str, *options: str) -> list[str | Path]:
    """Private package lists and an empty status leave the host's own apt state alone, and need no root."""
    (downloads / "lists/partial").mkdir(parents=True)
    settings = {
        "APT::Architecture": architecture,
        "APT::Architectures": architecture,
        "Dir::State::Lists": downloads / "lists",
        "Dir::State::status": "/dev/null",
        "Dir::Cache": downloads,
    }
    apt = [toolchain.find("apt-get", "apt"), *(f"-o{name}={value}" for name, value in settings.items()), *options]
    toolchain.run(*apt, "update")
    return apt


@contextmanager
def _project_using(name: str, version: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "lib.rs").touch()
        Path(folder, "Cargo.toml").write_text(
            '[package]\nname = "peer"\nedition = "2021"\n[lib]\npath = "lib.rs"\n[workspace]\n'
            f'[dependencies]\n{name} = "={version}"\n'
        )
        yield Path(folder)


def _cargo(project: Path, *words: str) -> str:
    return toolchain.run(toolchain.find("cargo", "cargo"), *words, cwd=project)
