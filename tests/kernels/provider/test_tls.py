"""Handshakes on the loopback interface between a side with the provider and a side without, and files of keys."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from benchmarks.kernels_provider import write_certificate, write_configuration
from ctcheck import toolchain

PYTHON = (sys.executable, Path(__file__).with_name("tls_side.py"))
ILLEGAL = {"x86_64": b"\x0f\x0b", "aarch64": bytes(4)}
KERNELS = {"server": ("x25519_base", "x25519", "ed25519_sign"), "client": ("x25519_base", "x25519", "ed25519_verify")}


@pytest.fixture(scope="session")
def folder(openssl, ours, tmp_path_factory):
    """The provider makes the key and signs the certificate."""
    folder = tmp_path_factory.mktemp("tls")
    write_certificate(openssl.program, ours, folder)
    return folder


@pytest.fixture(scope="session")
def trapping(module, tmp_path_factory):
    """The configuration of a copy of the module that dies at the first instruction of a kernel."""

    def copy(operation):
        code, path = bytearray(module.read_bytes()), tmp_path_factory.mktemp("trap") / module.name
        with module.open("rb") as file:
            elf = ELFFile(file)
            [start] = elf.address_offsets(addresses[f"ct25519_{operation}"])
        illegal = ILLEGAL[toolchain.host_arch()]
        code[start : start + len(illegal)] = illegal
        path.write_bytes(code)
        return write_configuration(path)

    with module.open("rb") as file:
        addresses = {
            each.name: each["st_value"] for each in ELFFile(file).get_section_by_name(".symtab").iter_symbols()
        }
    return copy


def handshake(openssl, folder, program, side, configuration, options=()):
    """`program` takes `side`, with the configuration. Returns its exit status, and what the client got."""
    names = {"server": "openssl", "client": "openssl", side: program}
    environments = {each: openssl.environment(configuration if each == side else None) for each in names}
    serve = (
        "s_server",
        "-accept",
        "127.0.0.1:0",
        "-naccept",
        "1",
        "-www",
        "-cert",
        "certificate.pem",
        "-key",
        "key.pem",
    )
    servers = {"openssl": (openssl.program, *serve, *options), "python": (*PYTHON, "server")}
    streams = {"cwd": folder, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(servers[names["server"]], env=environments["server"], **streams) as server:
        try:
            port = next(line for line in server.stdout if line.startswith("ACCEPT")).rpartition(":")[2].strip()
            checks = ("-CAfile", "certificate.pem", "-verify_return_error", "-ign_eof")
            clients = {
                "openssl": (openssl.program, "s_client", "-connect", f"127.0.0.1:{port}", *checks, *options),
                "python": (*PYTHON, "client", port),
            }
            request = "GET / HTTP/1.0\r\n\r\n"
            client = subprocess.run(
                clients[names["client"]], env=environments["client"], input=request, timeout=60, **streams
            )
            server.wait(60)
        finally:
            server.kill()
    return {"server": server, "client": client}[side].returncode, client.stdout


@pytest.mark.parametrize("side", KERNELS)
@pytest.mark.parametrize("program", ["openssl", "python"])
def test_a_handshake_succeeds_and_runs_our_code(openssl, folder, ours, trapping, program, side):
    status, received = handshake(openssl, folder, program, side, ours)
    assert (status, "HTTP/1.0 200 ok" in received, "New, TLSv1.3" in received) == (0, True, True), received
    for operation in KERNELS[side]:
        assert handshake(openssl, folder, program, side, trapping(operation))[0] == -signal.SIGILL, operation


@pytest.mark.parametrize("side", KERNELS)
@pytest.mark.parametrize("version", ["-tls1_2", "-tls1_3"])
def test_x25519_as_the_only_group(openssl, folder, ours, side, version):
    status, received = handshake(openssl, folder, "openssl", side, ours, (version, "-groups", "X25519"))
    assert (status, "HTTP/1.0 200 ok" in received, "Temp Key: X25519," in received) == (0, True, True), received


@pytest.mark.parametrize("algorithm", ["x25519", "ed25519"])
def test_files_of_keys_are_the_same(openssl, ours, algorithm):
    key = openssl.run(ours, "genpkey", "-algorithm", algorithm)
    for options in ((), ("-pubout",), ("-text", "-check"), ("-outform", "DER")):
        assert openssl.run(ours, "pkey", *options, input=key) == openssl.run(None, "pkey", *options, input=key)


def test_python_loads_the_release_under_test(openssl):
    words = (sys.executable, "-c", "import ssl; print(ssl.OPENSSL_VERSION)")
    assert subprocess.check_output(words, env=openssl.environment(), text=True).startswith(f"OpenSSL {openssl}.")


def test_our_code_signs_certificates(openssl, trapping, tmp_path):
    with pytest.raises(subprocess.CalledProcessError, match=r"req.*SIGILL"):
        write_certificate(openssl.program, trapping("ed25519_sign"), tmp_path)


def test_openssl_alone_accepts_the_certificate(openssl, folder):
    checked = openssl.run(None, "verify", "-check_ss_sig", "-CAfile", "certificate.pem", "certificate.pem", cwd=folder)
    assert checked == b"certificate.pem: OK\n"
