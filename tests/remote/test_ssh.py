import getpass
import os
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from ctcheck import toolchain
from ctcheck.kernels.targets import host_variants
from tests.measure.fixtures import CLEAN, LEAKY, results_of
from tests.remote.running import finished, started, wait_until

BUDGET = ("--measurements", 4000, "--format", "json")
# These act on the remote shell that runs the bundle, which is the parent of the worker's supervisor.
SABOTAGE = """
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
static int shell(void) {
    char path[64];
    int parent;
    sprintf(path, "/proc/%d/stat", getppid());
    if (fscanf(fopen(path, "r"), "%*d %*s %*c %d", &parent) != 1 || parent <= 1) _exit(1);
    return parent;
}
void ends_the_run(void) { kill(shell(), SIGKILL), _exit(0); }
void stalls_the_run(const char *note) {
    int stalled = shell();
    FILE *file = fopen(note, "w");
    fprintf(file, "%d", stalled), fclose(file);
    kill(stalled, SIGSTOP), _exit(0);
}
void waits(const char *note) {
    fclose(fopen(note, "w"));
    while (!access(note, F_OK)) usleep(10000);
}
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """An sshd on loopback, and an `ssh` on PATH that takes every host name to it. It lets in only the current user."""
    folder, port = tmp_path_factory.mktemp("ssh"), free_port()
    for name in "host_key", "key":
        toolchain.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name)
    (folder / "remote").mkdir()
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host_key\nAuthorizedKeysFile {folder}/key.pub\n"
        f"AllowUsers {getpass.getuser()}\nAuthenticationMethods publickey\nStrictModes no\nPidFile none\n"
        f"SetEnv TMPDIR={folder}/remote HOME={folder}\nPermitUserRC no\n"
        'ForceCommand printf "Welcome"; eval "$SSH_ORIGINAL_COMMAND"\n'
    )
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host_key.pub').read_text()}")
    (folder / "config").write_text(
        f"HostName 127.0.0.1\nPort {port}\nIdentityFile {folder}/key\nIdentitiesOnly yes\nIdentityAgent none\n"
        f"UserKnownHostsFile {folder}/known_hosts\nBatchMode yes\nKexAlgorithms curve25519-sha256\n"
    )
    (folder / "ssh").write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {folder}/config "$@"\n')
    (folder / "ssh").chmod(0o755)
    if os.getuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    log = folder / "log"
    with subprocess.Popen(
        [shutil.which("sshd", path="/usr/sbin"), "-D", "-f", folder / "sshd_config", "-E", log]
    ) as sshd:
        try:
            wait_until(lambda: sshd.poll() is not None or (log.exists() and "listening" in log.read_text()))
            assert sshd.poll() is None, log.read_text()
            env = os.environ | {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}
            yield SimpleNamespace(
                env=env, host=f"{getpass.getuser()}@lab", is_tidy=lambda: not any((folder / "remote").iterdir())
            )
        finally:
            sshd.terminate()


@pytest.fixture(scope="module")
def sabotage(compile_source):
    return compile_source(SABOTAGE, toolchain.host_arch())


def given(path):
    content = bytes(path) + b"\0"
    return f"public path[{len(content)}] = hex:{content.hex()}"


def test_dudect_gives_every_result_and_tidies_up(ctcheck, server, subjects):
    contracts = (LEAKY, "hangs(secret k[16])", "early_exit(secret a[256], public b[256])")
    done = ctcheck("dudect", subjects, *contracts, "--host", server.host, "--timeout", 1, *BUDGET, env=server.env)
    results = results_of(done)
    assert [result["verdict"] for result in results] == ["leak", "inconclusive", "leak"]
    assert "did not return within 1 s" in results[1]["reason"]
    assert results[0]["setup"]["machine"] == server.host and results[0]["processor"]["name"]
    wait_until(server.is_tidy)


def test_two_hosts_give_one_table(ctcheck, server, subjects):
    done = ctcheck("dudect", subjects, LEAKY, "--host", "one", "--host", "two", *BUDGET[:2], env=server.env)
    assert re.search(r"function +machine +verdict.*\nslow_on_a_bit +one +leak.*\nslow_on_a_bit +two +leak", done.stdout)


def test_speed_takes_shared_libraries_and_their_needs_along(ctcheck, server, compile_source):
    arch, flags = toolchain.host_arch(), ("-O2", "-shared", "-fPIC")
    inner = compile_source(
        "int inner(void) { return 5; }", arch, flags=(*flags, "-Wl,-soname,libinner.so.1"), name="libinner.so.1"
    )
    outer = compile_source(
        "int inner(void); int outer(void) { return inner(); }", arch, flags=(*flags, inner), name="outer.so"
    )
    shutil.move(inner, outer.parent)
    words = ("outer() -> 5", "--against", outer, "--host", server.host, "--seconds", 0.02, "--format", "json")
    [result] = results_of(ctcheck("speed", outer, *words, env=server.env))
    assert (result["verdict"], result["returns"]) == ("measured", [5]) and result["against"]["ratio"] > 0


@pytest.mark.parametrize(
    ("host", "message"), [("stranger@lab", "Permission denied"), ("-oPort=1", "--host takes USER@HOST")]
)
def test_a_host_that_refuses_is_bad_input(ctcheck, server, subjects, host, message):
    done = ctcheck("dudect", subjects, CLEAN, f"--host={host}", env=server.env)
    assert done.returncode == 2 and message in done.stderr


def test_a_run_that_dies_keeps_its_earlier_results(ctcheck, server, subjects, sabotage):
    contracts = (LEAKY, "ends_the_run(secret k)", CLEAN)
    results = results_of(
        ctcheck("dudect", subjects, sabotage, *contracts, "--host", server.host, *BUDGET, env=server.env)
    )
    assert [result["verdict"] for result in results] == ["leak", "inconclusive", "inconclusive"]
    assert "ended early" in results[2]["reason"]
    wait_until(server.is_tidy)


def test_a_run_that_never_reports_is_given_up(ctcheck, server, subjects, sabotage, tmp_path):
    note = tmp_path / "stalled"
    contracts = (LEAKY, f"stalls_the_run({given(note)}, secret k)", CLEAN)
    try:
        done = ctcheck(
            "dudect", subjects, sabotage, *contracts, "--host", server.host, "--timeout", 1, *BUDGET, env=server.env
        )
    finally:
        os.kill(int(note.read_text()), signal.SIGCONT)
    assert [result["verdict"] for result in results_of(done)] == ["leak", "inconclusive", "inconclusive"]
    assert "stopped reporting" in results_of(done)[2]["reason"]
    wait_until(server.is_tidy)


@pytest.mark.parametrize("remote", [True, False])
def test_ctrl_c_keeps_what_finished(server, subjects, sabotage, tmp_path, remote):
    note = tmp_path / "waiting"
    where = ("--host", server.host) if remote else ()
    # More frames than the buffers on the way hold, so the first function is decided when the second starts.
    contracts = ("early_exit(secret a[256], public b[256])", f"waits({given(note)}, secret k)")
    budget = ("--measurements", 1_000_000, "--timeout", 600, "--format", "json")
    with started("dudect", subjects, sabotage, *contracts, *where, *budget, env=server.env) as process:
        wait_until(note.exists)
        os.killpg(process.pid, signal.SIGINT)
        done = finished(process)
    results = results_of(done)
    assert (done.returncode, results[0]["verdict"], results[1]["verdict"]) == (130, "leak", "inconclusive")
    wait_until(server.is_tidy)


def test_kernels_that_the_other_machine_cannot_run_are_left_out(ctcheck, server):
    words = ("--kernels", "-k", "*x25519_base_*", "--host", server.host, "--seconds", 0.01, "--format", "json")
    done = ctcheck("speed", *words, env=server.env)
    runnable = [variant.label for variant in host_variants() if variant.competes_in("x25519_base")]
    assert (done.returncode, [result["setup"]["label"] for result in results_of(done)]) == (0, runnable)
    assert ("left out x86_64 ifma" in done.stderr) == ("x86_64 ifma" not in runnable and "x86_64 adx" in runnable)


def test_calibrate_writes_a_model_that_native_then_is(ctcheck, server, subjects, tmp_path):
    env = server.env | {"XDG_DATA_HOME": str(tmp_path)}
    done = ctcheck(
        "uarch", "calibrate", "--host", server.host, "--seconds", 1, "--no-check", "--format", "json", env=env
    )
    [result] = results_of(done)
    assert (result["machine"], done.returncode) == (
        server.host,
        3 if "never had the core" in (result["reason"] or "") else 0,
    )
    assert result["forms"] > 70 and len(result["figures"]) > result["forms"]
    cpu = "native" if result["verdict"] == "calibrated" else result["model"]  # a busy machine's is not made native
    [estimate] = results_of(
        ctcheck("uarch", "estimate", subjects, "spin(100)", "--cpu", cpu, "--format", "json", env=env)
    )
    assert estimate["is_calibrated"] and estimate["cpu"] == Path(result["model"]).stem and estimate["cycles"]
    wait_until(server.is_tidy)
