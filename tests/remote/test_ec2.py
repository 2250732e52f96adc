import json
import os
import re
import signal
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.measure.fixtures import CLEAN, LEAKY, results_of
from tests.remote.cloud import ALSO_HERE, HERE, REGION, THERE, THIRD, refusal
from tests.remote.running import finished, started, wait_until

BUDGET = ("--measurements", 4000, "--format", "json")


def verdicts(done):
    return [(result["setup"]["machine"], result["verdict"]) for result in results_of(done)]


def tags(launch):
    return {launch[key]: launch[key.replace("Key", "Value")] for key in launch if key.endswith(".Key")}


def test_a_run_reports_and_leaves_nothing(ctcheck, cloud, subjects):
    subnet = cloud.ec2.describe_subnets()["Subnets"][0]["SubnetId"]
    where = ("--ec2", HERE, "--spot", "--subnet", subnet, "--lifetime", 20)
    done = ctcheck(
        "dudect",
        subjects,
        LEAKY,
        "crashes(secret k[16])",
        "rejects_zeros(secret k[8]) -> 0",
        *where,
        *BUDGET,
        env=cloud.env,
    )
    leaky, crashed, rejected = results_of(done)
    assert (done.returncode, leaky["verdict"], leaky["setup"]["machine"]) == (1, "leak", HERE)
    assert "SIGSEGV" in crashed["reason"] and "returned -1" in rejected["reason"]
    assert cloud.is_empty()

    [launch], [instance] = cloud.launches, cloud.instances.values()
    assert launch["InstanceInitiatedShutdownBehavior"] == "terminate"
    assert launch["ClientToken"] == tags(launch)["ctcheck:run"]
    assert (launch["SubnetId"], launch["InstanceMarketOptions.MarketType"]) == (subnet, "spot")
    assert not [key for key in launch if key.startswith(("KeyName", "IamInstanceProfile"))]
    assert len(launch["UserData"]) < 16_384
    assert launch["UserData"].splitlines()[:2] == ["#!/bin/sh", "shutdown -h +20"]
    assert instance.read("calls").startswith("shutdown -h +20\n")
    queries = [parse_qs(urlsplit(url).query) for url in re.findall(r"'(http\S+)'", launch["UserData"])]
    assert len(queries) == 3
    for query in queries:
        assert query["X-Amz-Algorithm"] == ["AWS4-HMAC-SHA256"]
        assert int(query["X-Amz-Expires"][0]) > 20 * 60
    assert "Signature" not in done.stdout + done.stderr + instance.read("console")


def test_three_instances_give_one_table_though_one_dies(ctcheck, cloud, subjects):
    cloud.fates[ALSO_HERE] = "dies"
    types = ("--ec2", HERE, "--ec2", ALSO_HERE, "--ec2", THIRD)
    done = ctcheck("speed", subjects, CLEAN, *types, "--seconds", 0.02, env=cloud.env)
    assert done.returncode == 3
    assert [line.split()[:2] for line in done.stdout.splitlines()[1:3]] == [["clean", HERE], ["clean", THIRD]]
    assert re.search(f"inconclusive: clean on {ALSO_HERE}: i-\\w+ ended before it reported", done.stdout)
    assert len({launch["ClientToken"] for launch in cloud.launches}) == 3
    assert cloud.is_empty()


def test_a_refused_launch_spares_the_others(ctcheck, cloud, subjects):
    cloud.fates[HERE] = "refused"
    done = ctcheck("dudect", subjects, LEAKY, "--ec2", HERE, "--ec2", THIRD, *BUDGET, env=cloud.env)
    assert verdicts(done) == [(HERE, "inconclusive"), (THIRD, "leak")]
    assert "the launch was refused: RunInstances: VcpuLimitExceeded" in results_of(done)[0]["reason"]
    assert cloud.is_empty()


def test_an_instance_that_never_reports_is_ended(ctcheck, cloud, subjects):
    cloud.fates[HERE] = "silent"
    done = ctcheck("dudect", subjects, LEAKY, "--ec2", HERE, "--lifetime", 0.03, *BUDGET, env=cloud.env)
    assert (done.returncode, len(cloud.launches)) == (3, 1)
    assert "did not report within its lifetime" in results_of(done)[0]["reason"]
    assert cloud.is_empty()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_cleans_up_and_keeps_what_finished(cloud, subjects, number):
    cloud.fates[THIRD] = "silent"
    words = ("dudect", subjects, LEAKY, "hangs(secret k[16])", "--timeout", 600, "--ec2", HERE, "--ec2", THIRD, *BUDGET)

    def has_uploaded_the_first():
        written = [path.read_bytes() for each in cloud.instances.values() for path in each.folder.glob("*/frames")]
        if not any(b"exit-0" in frames for frames in written):
            cloud.requests.clear()
        return sum(method == "PUT" and path.endswith("/partial") for method, path in cloud.requests) >= 2

    with started(*words, env=cloud.env) as process:
        wait_until(lambda: len(cloud.launches) == 2 and has_uploaded_the_first())
        os.killpg(process.pid, number)
        done = finished(process)
    assert done.returncode == 130
    assert verdicts(done) == [(HERE, "leak"), (HERE, "inconclusive"), (THIRD, "inconclusive"), (THIRD, "inconclusive")]
    assert "interrupted" in results_of(done)[1]["reason"]
    assert cloud.is_empty()


def test_lost_answers_and_an_instance_that_is_not_yet_visible(ctcheck, cloud, subjects):
    invisible = refusal("InvalidInstanceID.NotFound")
    cloud.faults |= {
        "RunInstances": [refusal("InternalError", 500)],
        "DescribeInstances": [invisible] * 2,
        "TerminateInstances": [invisible] * 2,
    }
    done = ctcheck("dudect", subjects, LEAKY, "--ec2", HERE, *BUDGET, env=cloud.env)
    assert (verdicts(done), done.stderr) == ([(HERE, "leak")], "")
    first, again = cloud.launches
    assert first["ClientToken"] == again["ClientToken"]
    assert cloud.is_empty()


def test_a_clean_up_that_fails_is_told(ctcheck, cloud, subjects):
    cloud.faults["TerminateInstances"] = [refusal("UnauthorizedOperation", 403)]
    done = ctcheck("dudect", subjects, LEAKY, "--ec2", HERE, *BUDGET, env=cloud.env)
    assert verdicts(done) == [(HERE, "leak")]
    assert "may still be running" in done.stderr and f"ctcheck ec2 clean --region {REGION}" in done.stderr
    assert (cloud.alive(), cloud.buckets()) == ([HERE], [])
    [instance] = cloud.instances.values()
    instance.process.wait()
    assert instance.read("calls").endswith("poweroff\n")


def test_the_other_architecture_gets_its_image_and_no_verdict_from_an_emulator(ctcheck, cloud, foreign_subjects):
    [result] = results_of(ctcheck("dudect", foreign_subjects, LEAKY, "--ec2", THERE, *BUDGET, env=cloud.env))
    assert result["processor"]["emulated"] and result["verdict"] == "inconclusive" and "emulator" in result["reason"]
    arch = result["setup"]["architecture"].replace("aarch64", "arm64")
    image = cloud.ssm.get_parameter(Name=f"/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-{arch}")
    assert cloud.launches[0]["ImageId"] == image["Parameter"]["Value"]
    assert cloud.is_empty()


def test_the_kernels_run_on_instances_of_both_architectures(ctcheck, cloud):
    words = ("--kernels", "-k", "*field_mul_schoolbook", "--ec2", HERE, "--ec2", THERE, "--seconds", 0.01)
    here, there = results_of(ctcheck("speed", *words, "--format", "json", env=cloud.env))
    assert (here["setup"]["machine"], here["verdict"]) == (HERE, "measured")
    assert (there["setup"]["machine"], there["processor"]["emulated"]) == (THERE, True)
    assert here["setup"]["label"] != there["setup"]["label"]
    assert cloud.is_empty()


def test_a_dry_run_creates_nothing(ctcheck, cloud, subjects, tmp_path):
    output = tmp_path / "earlier.txt"
    output.write_text("earlier results")
    cloud.fates[THIRD] = "refused"
    done = ctcheck("dudect", subjects, CLEAN, "--ec2", HERE, "--ec2", THIRD, "--dry-run", "-o", output, env=cloud.env)
    assert re.search(f"{HERE} .* {REGION} .* yes +11 min", done.stdout)
    assert (done.returncode, done.stderr) == (2, f"ctcheck: AWS would refuse to launch {THIRD}.\n")
    assert [launch["DryRun"] for launch in cloud.launches] == ["true"] * 2
    assert not [path for method, path in cloud.requests if method == "PUT"]
    assert output.read_text() == "earlier results"


@pytest.mark.parametrize(
    ("words", "unset", "message"),
    [
        (("--ec2", "c6i.huge"), "", "has no instance type 'c6i.huge'"),
        (("--ec2", THERE), "", "Give it a build for that architecture"),
        (("--ec2", HERE, "--lifetime", 1, "--seconds", 90), "", "Raise --lifetime"),
        (("--ec2", HERE), "AWS_DEFAULT_REGION", "Give --region"),
        (("--ec2", HERE), "AWS_.*KEY.*", "no AWS credentials"),
        (("--spot",), "", "--spot is for --ec2"),
    ],
)
def test_bad_input_launches_nothing(ctcheck, cloud, subjects, words, unset, message):
    env = {name: value for name, value in cloud.env.items() if not re.fullmatch(unset, name)}
    done = ctcheck("dudect", subjects, CLEAN, *words, env=env)
    assert done.returncode == 2 and message in done.stderr
    assert not cloud.launches and cloud.is_empty()


def test_clean_removes_what_a_killed_run_left_and_nothing_else(ctcheck, cloud, subjects, tmp_path):
    def states(*words):
        leftovers = json.loads(ctcheck("ec2", *words, "--format", "json", env=cloud.env).stdout)["leftovers"]
        return [(each["kind"], each["in_use"], each["removed"]) for each in leftovers]

    cloud.fates |= {HERE: "silent", THIRD: "silent"}
    cloud.s3.create_bucket(Bucket="ctcheck-run-notes", CreateBucketConfiguration={"LocationConstraint": REGION})
    cloud.ec2.run_instances(ImageId="ami-12345678", InstanceType=THIRD, MinCount=1, MaxCount=1, UserData="other")
    with started("speed", subjects, CLEAN, "--ec2", HERE, env=cloud.env | {"TMPDIR": str(tmp_path)}) as process:
        wait_until(lambda: len(cloud.launches) == 2)
        assert states("clean") == [("instance", True, False), ("bucket", True, False)]
        process.kill()
        process.wait()
    assert "left over" in ctcheck("ec2", "list", env=cloud.env).stdout
    assert states("clean") == [("instance", False, True), ("bucket", False, True)]
    assert (cloud.alive(), cloud.buckets()) == ([THIRD], ["ctcheck-run-notes"])


@pytest.mark.parametrize(
    ("failing", "message", "left"),
    [
        ("s3", "cannot list buckets", (0, 1)),
        ("DescribeInstances", "cannot list instances", (2, 0)),
        ("TerminateInstances", "cannot remove i-", (1, 0)),
    ],
)
def test_one_failure_does_not_stop_the_rest_of_clean(ctcheck, cloud, failing, message, left):
    cloud.leave_behind(instances=2)
    cloud.faults[failing] = [refusal("AccessDenied", 403)]
    done = ctcheck("ec2", "clean", "--all", env=cloud.env)
    assert done.returncode == 2 and message in done.stderr and "removed" in done.stdout
    assert (len(cloud.alive()), len(cloud.buckets())) == left


def test_calibrate_checks_the_kernels_in_the_same_launch(ctcheck, cloud, tmp_path):
    done = ctcheck("uarch", "calibrate", "--ec2", HERE, "--seconds", 0.1, "-o", tmp_path / "cpu.toml", env=cloud.env)
    assert done.returncode == (3 if "never had the core" in done.stdout else 0), done.stderr
    assert re.search(r"agrees with \d+ of \d+ measured.*ct25519_x25519_schoolbook +[\d,]+ +[-+]", done.stdout, re.S)
    assert "[forms]" in (tmp_path / "cpu.toml").read_text() and len(cloud.launches) == 1 and cloud.is_empty()
