import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from benchmarks.kernels_provider import environment, write_configuration
from ctcheck import toolchain

# The system's release, and the one of 3.5 or later that scripts/setup adds where that is older.
FOUND = (shutil.which("openssl"), shutil.which("openssl", path=Path(sys.prefix, "openssl/bin")))


@dataclass(frozen=True)
class OpenSsl:
    program: Path
    version: tuple[int, int]

    def __str__(self):
        return ".".join(map(str, self.version))

    def environment(self, configuration=None):
        return environment(self.program, configuration)

    def run(self, configuration, *words, **options):
        done = subprocess.run(
            [self.program, *words], env=self.environment(configuration), capture_output=True, **options
        )
        assert done.returncode == 0, done.stderr
        return done.stdout


def release(program):
    return OpenSsl(Path(program), tuple(map(int, re.findall(r"\d+", toolchain.run(program, "version"))[:2])))


@pytest.fixture(scope="session", params=[release(each) for each in FOUND if each], ids=str)
def openssl(request):
    return request.param


@pytest.fixture(scope="session")
def module(ctcheck, tmp_path_factory):
    folder = tmp_path_factory.mktemp("provider")
    done = ctcheck("kernels", "build", "--out", folder, "--openssl-provider")
    assert done.returncode == 0, done.stderr
    return folder / "ossl-modules/ct25519.so"


@pytest.fixture(scope="session")
def ours(module):
    return write_configuration(module)
