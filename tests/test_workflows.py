"""The GitHub Action and the project's workflows."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[1]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
TOOLS = Path(sys.prefix, "actionlint/bin")


def actionlint(*files):
    if not (TOOLS / "actionlint").exists():
        pytest.skip("actionlint is not installed: scripts/setup-ci-tools takes it from conda-forge with micromamba")
    command = [TOOLS / "actionlint", "-shellcheck", TOOLS / "shellcheck", *files]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_workflows_pass_actionlint():
    actionlint(*ROOT.glob(".github/workflows/*.yml"))


def test_action_and_the_guides_workflow_pass_actionlint(tmp_path):
    """actionlint reads only workflows, so the action's steps are wrapped in one."""
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    (tmp_path / "action.yml").write_text(
        json.dumps({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"job": job}})
    )
    [guide] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text(), re.S)
    (tmp_path / "guide.yml").write_text(guide)
    actionlint(tmp_path / "action.yml", tmp_path / "guide.yml")


def test_each_upload_has_the_permissions_that_a_private_repository_needs():
    [guide] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text(), re.S)
    texts = [guide, *(path.read_text() for path in ROOT.glob(".github/workflows/*.yml"))]
    permissions = [yaml.safe_load(text)["permissions"] for text in texts if "upload-sarif" in text]
    assert permissions == [{"actions": "read", "contents": "read", "security-events": "write"}] * 2


@pytest.mark.parametrize("name", ["install", "check"])
def test_the_actions_python_finds_its_library_wherever_it_is_installed(tmp_path, name):
    programs = [tmp_path / each for each in ("tools/bin/python", "ctcheck/bin/pip", "ctcheck/bin/ctcheck")]
    for program in programs:
        program.parent.mkdir(parents=True, exist_ok=True)
        program.write_text(f'#!/bin/sh\ntest "$LD_LIBRARY_PATH" = {tmp_path}/tools/lib:/theirs\n')
        program.chmod(0o755)
    [step] = [step for step in ACTION["runs"]["steps"] if step.get("id") == name]
    assert step["env"]["PYTHON"] == "${{ steps.python.outputs.python-path }}"
    variables = {"PYTHON": programs[0], "RUNNER_TEMP": tmp_path, "GITHUB_OUTPUT": tmp_path / "outputs"}
    variables |= {"LD_LIBRARY_PATH": "/theirs", "PATH": os.environ["PATH"]}
    subprocess.run(["bash", "-eo", "pipefail", "-c", step["run"]], env=variables, check=True)


@pytest.mark.parametrize(("role", "status"), [("public", 0), ("secret", 1), ("$(echo public)", 2)])
def test_action_checks_and_reports(tmp_path, compile_source, role, status):
    unit = compile_source("int f(unsigned char x, const char *t, int k) { return t[x] + k; }")
    [step] = [step for step in ACTION["runs"]["steps"] if step.get("id") == "check"]
    (tmp_path / "ctcheck").symlink_to(sys.prefix)
    variables = {
        "PYTHON": sys.executable,
        "COMMAND": "verify",
        "ARGUMENTS": f"{unit}\r\n\nf({role} x, public t[256], secret k)\n",
        "SHARD": "1/1",
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_OUTPUT": str(tmp_path / "outputs"),
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"),
    }
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", step["run"]], env=os.environ | variables, capture_output=True
    )
    outputs = dict(line.split("=", 1) for line in (tmp_path / "outputs").read_text().splitlines())
    assert done.returncode == int(outputs["status"]) == status
    assert ("reports" in outputs) == (tmp_path / "summary").exists() == (status != 2)
    if status != 2:
        assert len(json.loads(Path(outputs["reports"], "ctcheck.sarif").read_text())["runs"][0]["results"]) == status
