"""What a command keeps, and what it leaves behind, when it does not end in the usual way."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from ctcheck import toolchain
from tests.remote.running import finished, started, wait_until

SOURCE = "int first(int x) { return x; } int stuck(int x) { return x + 1; } int last(int x) { return x + 2; }"
CONTRACTS = ("first(secret x)", "stuck(secret x)", "last(secret x)")
# The command, with a signal to itself at the start of the work on `stuck`.
PLANTED = """if True:
    import os, sys
    import ctcheck.algebra.prove, ctcheck.project.run
    from ctcheck.cli.main import main

    number = int(sys.argv.pop(1))

    def planted(work):
        def run(target, *rest):
            if target.contract.function == "stuck":
                os.kill(os.getpid(), number)
            return work(target, *rest)
        return run

    ctcheck.project.run.Analysis = planted(ctcheck.project.run.Analysis)
    ctcheck.algebra.prove._prove = planted(ctcheck.algebra.prove._prove)
    main()
"""


@pytest.fixture(scope="module")
def unit(compile_source):
    return compile_source(SOURCE)


def signalled(command, unit, number, jobs):
    words = {
        "verify": [unit],
        "prove": [unit, "--ensures", "x >= 0"],
        "matrix": [unit.with_suffix(".c"), "--compiler=clang", "--target=x86_64", "--flags=-O2"],
    }[command]
    words = [number.value, command, *words, *CONTRACTS, "--jobs", jobs, "--format", "json"]
    done = subprocess.run([sys.executable, "-c", PLANTED, *map(str, words)], capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return done, [result["verdict"] for result in json.loads(done.stdout)["results"]]


@pytest.mark.parametrize("command", ["verify", "matrix", "prove"])
def test_a_killed_worker_makes_its_contract_inconclusive(unit, command):
    done, verdicts = signalled(command, unit, signal.SIGKILL, 2)
    assert (done.returncode, verdicts) == (3, ["proved", "inconclusive", "proved"])
    assert "was killed" in done.stdout


@pytest.mark.parametrize(
    ("command", "number"), [("verify", signal.SIGINT), ("matrix", signal.SIGTERM), ("prove", signal.SIGHUP)]
)
def test_an_interruption_keeps_what_had_finished(unit, command, number):
    done, verdicts = signalled(command, unit, number, 1)
    assert (done.returncode, verdicts) == (130, ["proved", "inconclusive", "inconclusive"])
    assert "interrupted" in done.stdout


def test_a_full_disk_is_status_2_and_costs_no_other_output(unit, tmp_path):
    for words in ["verify", unit, CONTRACTS[0], "--also=junit=/dev/full", f"--also=json={tmp_path}/kept"], ["--help"]:
        with Path("/dev/full").open("w") as full:
            command = [Path(sys.executable).with_name("ctcheck"), *words]
            done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
        assert done.returncode == 2 and done.stderr.endswith("No space left on device\n")
        assert done.stderr.count("\n") == 1
    assert json.loads((tmp_path / "kept").read_text())["results"][0]["verdict"] == "proved"


def running_with(folder):
    """The command lines of the processes that have `folder` as their TMPDIR."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"TMPDIR={folder}\0".encode() in (process / "environ").read_bytes():
                found.append((process / "cmdline").read_bytes())
    return found


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_compiler_and_no_folder_outlives_a_command(tmp_path, jobs, number):
    """The compiler's child waits to read a pipe that nobody opens."""
    os.mkfifo(tmp_path / "never.h")
    (tmp_path / "a.c").write_text('#include "never.h"\n')
    (scratch := tmp_path / "scratch").mkdir()
    words = ("matrix", tmp_path / "a.c", "f(secret x)", "--compiler=gcc", f"--target={toolchain.host_arch()}")
    with started(*words, "--jobs", jobs, env=os.environ | {"TMPDIR": str(scratch)}) as process:
        wait_until(lambda: sum(b"/cc1\0" in each for each in running_with(scratch)) == jobs)
        process.send_signal(number)
        assert finished(process).returncode == (130 if number == signal.SIGINT else -number)
    wait_until(lambda: not running_with(scratch) and not list(scratch.iterdir()))


FORKING = """
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
void both_hang(const char *k) { if (!fork()) setsid(); for (;;) pause(); }
void only_the_child_returns(const char *k) { if (fork()) for (;;) pause(); }
void waits_for_a_shell(const char *k) { if (system("sleep 600")) abort(); }
void leaves_children(const char *k) { if (!fork()) for (;;) pause(); }
void waits(const char *k) { if (!fork()) _exit(0); wait(NULL); }
"""


@pytest.mark.parametrize(
    ("command", "outcomes"),
    [
        (("memcheck", "--no-verify"), ["--timeout"] * 3 + ["no-leak-found"] * 2),
        (("dudect", "--measurements", 2000), ["--timeout"] * 3 + ["does not wait for its children", '"max_t": ']),
    ],
    ids=["memcheck", "dudect"],
)
def test_a_function_that_forks(ctcheck, compile_source, tmp_path, command, outcomes):
    names = ("both_hang", "only_the_child_returns", "waits_for_a_shell", "leaves_children", "waits")
    words = (compile_source(FORKING, toolchain.host_arch()), *(f"{name}(secret k[1])" for name in names))
    options = {"env": os.environ | {"TMPDIR": str(tmp_path)}, "timeout": 300}
    done = ctcheck(*command, *words, "--timeout", 2, "--format", "json", **options)
    for result, outcome in zip(json.loads(done.stdout)["results"], outcomes, strict=True):
        assert outcome in json.dumps(result)
    assert "fork" not in (result.get("reason") or "")
    wait_until(lambda: not running_with(tmp_path))
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_program_can_tidy_up_after_an_interrupt_while_it_is_being_started(tmp_path, monkeypatch):
    start, script = subprocess.Popen, "trap 'rm temporary; exit' TERM; touch temporary; sleep 60 & wait"

    def interrupted(command, **options):
        process = start(command, **options)
        if script not in command:
            return process
        wait_until((tmp_path / "temporary").exists)
        raise KeyboardInterrupt

    monkeypatch.setattr(subprocess, "Popen", interrupted)
    with pytest.raises(KeyboardInterrupt):
        toolchain.run("sh", "-c", script, cwd=tmp_path)
    assert not list(tmp_path.iterdir())
