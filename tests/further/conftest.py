import functools

import pytest

from ctcheck import toolchain


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    @functools.cache
    def binary(path, command):
        output, (compiler, *flags) = tmp_path_factory.mktemp("case") / "case.o", command.split()
        compiler = toolchain.llvm_tool("clang") if compiler == "clang" else compiler
        toolchain.run(compiler, "-g", "-ffreestanding", "-c", path, *flags, "-o", output)
        return output

    return binary
