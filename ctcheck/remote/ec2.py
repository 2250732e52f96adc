"""A machine that is launched for one run: no inbound connection, key pair or role, and gone afterwards.

The bundle and the results pass through a bucket of the run's own, by presigned URLs. Three things end the instance:
its script when it is done, this process on every way out, and a shutdown that the script schedules first of all.
"""

import contextlib
import gzip
import hashlib
import io
import math
import shlex
import string
import tempfile
import time
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from ctcheck.errors import INTERRUPTED, InputError
from ctcheck.measure.machines import Job, Machine, Output, Progress
from ctcheck.measure.options import MAX_LIFETIME_MINUTES
from ctcheck.remote import aws
from ctcheck.remote.bundle import SCRIPT, bundle

MAX_USER_DATA = 16_384
_START_MINUTES, _UNKNOWN_MINUTES = 10, 60
_IMAGE_PARAMETER = "/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-{}"
_ARCHITECTURES = {"x86_64": "x86_64", "arm64": "aarch64"}
_BUNDLE, _PARTIAL, _RESULTS = "bundle", "partial", "results"
_REACH_S3 = "It must be able to reach S3: check --subnet and --security-group."


@dataclass(frozen=True)
class Ec2Options:
    """`lifetime` is in minutes. Left unset, it follows from the time budgets."""

    subnet: str | None = None
    security_groups: tuple[str, ...] = ()
    spot: bool = False
    lifetime: float | None = None
    dry_run: bool = False


@dataclass(frozen=True)
class Rehearsal:
    """What a dry run would have launched. `refusal` is EC2's answer, where that was no."""

    instance_type: str
    architecture: str
    region: str
    image: str
    subnet: str | None
    spot: bool
    lifetime_minutes: float
    bundle_bytes: int
    refusal: str | None


class _Script(string.Template):
    delimiter = "@"


class Ec2(Machine):
    def __init__(self, instance_type: str, account: aws.Account, options: Ec2Options) -> None:
        """Only looks things up."""
        self._account, self._options = account, options
        self.rehearsal: Rehearsal | None = None
        with aws.as_input_errors():
            architecture = _architecture(account, instance_type)
            self._image = account.ssm.get_parameter(Name=_IMAGE_PARAMETER.format(architecture))["Parameter"]["Value"]
        super().__init__(instance_type, _ARCHITECTURES[architecture])

    def run(self, jobs: Sequence[Job], progress: Progress) -> Generator[Output]:
        if not jobs:
            return
        minutes, packed = self._lifetime(jobs), bundle(jobs)
        with tempfile.TemporaryFile() as received:
            if self._options.dry_run:
                self.rehearsal, problem = self._rehearse(minutes, packed), "this was a dry run."
            else:
                problem = self._run_instance(minutes, packed, received, progress)
            received.seek(0)
            with io.BufferedReader(gzip.GzipFile(fileobj=received, mode="rb")) as stream:
                yield from self._outputs(stream, len(jobs), lambda: problem)

    def _lifetime(self, jobs: Sequence[Job]) -> float:
        budget = sum(job.seconds or 0 for job in jobs) / 60
        slack = _START_MINUTES if all(job.seconds for job in jobs) else _UNKNOWN_MINUTES
        minutes = self._options.lifetime or min(math.ceil(1.5 * budget + slack), MAX_LIFETIME_MINUTES)
        if budget > minutes:
            raise InputError(
                f"the time budgets add up to {budget:.3g} minutes, and an instance may live for {minutes:g}. "
                "Raise --lifetime, or lower --seconds."
            )
        return minutes

    def _request(self, run: str, expiry: float, user_data: str) -> dict[str, Any]:
        options = self._options
        tags = [{"Key": key, "Value": value} for key, value in aws.run_tags(run, expiry).items()]
        tagged = ["instance", "volume", "network-interface", *(["spot-instances-request"] if options.spot else [])]
        spot = {"SpotInstanceType": "one-time", "InstanceInterruptionBehavior": "terminate"}
        optional = {
            "SubnetId": options.subnet,
            "SecurityGroupIds": list(options.security_groups),
            "InstanceMarketOptions": options.spot and {"MarketType": "spot", "SpotOptions": spot},
        }
        return {
            "ImageId": self._image,
            "InstanceType": self.name,
            "MinCount": 1,
            "MaxCount": 1,
            "ClientToken": run,  # a request that is sent again launches nothing more
            "InstanceInitiatedShutdownBehavior": "terminate",
            "MetadataOptions": {"HttpTokens": "required"},
            "TagSpecifications": [{"ResourceType": kind, "Tags": tags} for kind in tagged],
            "UserData": user_data,
            **{name: value for name, value in optional.items() if value},
        }

    def _user_data(self, run: str, minutes: float, packed: bytes) -> str:
        def url(method: str, key: str) -> str:
            seconds = 60 * (math.ceil(minutes) + _START_MINUTES)
            return shlex.quote(self._account.s3.generate_presigned_url(method, {"Bucket": run, "Key": key}, seconds))

        text = _Script(Path(__file__).with_name("user_data.sh").read_text()).substitute(
            minutes=math.ceil(minutes),
            sha256=hashlib.sha256(packed).hexdigest(),
            script=SCRIPT,
            bundle_url=url("get_object", _BUNDLE),
            partial_url=url("put_object", _PARTIAL),
            results_url=url("put_object", _RESULTS),
        )
        if len(text.encode()) > MAX_USER_DATA:
            raise InputError("the AWS session token is too long to fit in user data. Use a session with fewer tags.")
        return text

    def _rehearse(self, minutes: float, packed: bytes) -> Rehearsal:
        run, refusal, options = aws.new_run_name(), None, self._options
        try:
            request = self._request(run, time.time(), self._user_data(run, minutes, packed))
            self._account.ec2.run_instances(**request, DryRun=True)
        except aws.AWS_ERRORS as error:
            refusal = None if aws.error_code(error) == "DryRunOperation" else aws.describe(error)
        region = self._account.region
        return Rehearsal(
            self.name, self.arch, region, self._image, options.subnet, options.spot, minutes, len(packed), refusal
        )

    def _run_instance(self, minutes: float, packed: bytes, received: IO[bytes], progress: Progress) -> str:
        """Fills `received` with what was reported, and returns the reason for whatever is missing from it."""
        run, expiry = aws.new_run_name(), time.time() + 60 * minutes
        request = self._request(run, expiry, self._user_data(run, minutes, packed))
        instance, step = None, "S3 refused the bundle"
        try:
            progress(self.name, "uploading")
            self._upload(run, expiry, packed)
            if self.stopping.is_set():
                return INTERRUPTED
            progress(self.name, "launching")
            step = "the launch was refused"
            instance = self._account.ec2.run_instances(**request)["Instances"][0]["InstanceId"]
            step = "AWS stopped answering"
            problem = self._await(run, instance, expiry, progress)
            self._download(run, received)
            return problem
        except aws.AWS_ERRORS as error:
            return f"{step}: {aws.describe(error)}"
        finally:
            progress(self.name, "cleaning up")
            self._clean_up(run, instance)
            progress(self.name, "done")

    def _upload(self, run: str, expiry: float, packed: bytes) -> None:
        s3, region = self._account.s3, self._account.region
        place: Any = {} if region == "us-east-1" else {"CreateBucketConfiguration": {"LocationConstraint": region}}
        s3.create_bucket(Bucket=run, **place)
        tags = aws.run_tags(run, expiry).items()
        s3.put_bucket_tagging(Bucket=run, Tagging={"TagSet": [{"Key": key, "Value": value} for key, value in tags]})
        s3.put_object(Bucket=run, Key=_BUNDLE, Body=packed)

    def _stored(self, run: str) -> set[str]:
        return {entry["Key"] for entry in self._account.s3.list_objects_v2(Bucket=run).get("Contents", [])}

    def _await(self, run: str, instance: str, expiry: float, progress: Progress) -> str:
        started = time.time()
        while time.time() < expiry:
            # A network that drops for a while must not cost the run.
            with contextlib.suppress(*aws.PASSING_ERRORS):
                state, why = self._state(instance)
                if _RESULTS in self._stored(run):  # asked second, since it uploads before it shuts down
                    return "the instance's results stop short."
                if state not in ("pending", "running"):
                    return f"{instance} ended before it reported{why}. {_REACH_S3}"
                progress(self.name, f"{state}, {time.time() - started:.0f} s")
            if self.stopping.wait(min(0.2 + (time.time() - started) / 10, 5, max(expiry - time.time(), 0))):
                return INTERRUPTED
        return f"{instance} did not report within its lifetime. Raise --lifetime if the run needs longer. {_REACH_S3}"

    def _state(self, instance: str) -> tuple[str, str]:
        try:
            reservations = self._account.ec2.describe_instances(InstanceIds=[instance])["Reservations"]
        except aws.AWS_ERRORS as error:
            if aws.error_code(error) not in (aws.NOT_YET_VISIBLE, "RequestLimitExceeded"):
                raise
            reservations = []
        if not reservations:
            return "pending", ""
        found = reservations[0]["Instances"][0]
        why = found.get("StateReason", {}).get("Message")
        return found["State"]["Name"], f" ({why})" if why else ""

    def _download(self, run: str, received: IO[bytes]) -> None:
        stored = self._stored(run)
        for key in (_RESULTS, _PARTIAL):
            if key in stored:
                received.writelines(self._account.s3.get_object(Bucket=run, Key=key)["Body"].iter_chunks(1 << 20))
                return

    def _clean_up(self, run: str, instance: str | None) -> None:
        """Each step is tried whatever became of the other."""
        cure = f"Remove it with: ctcheck ec2 clean --region {self._account.region}"
        try:
            if instance:
                self._account.terminate(instance)
            for each, _, _ in self._account.instances(run):  # a launch whose answer was lost may still have happened
                self._account.terminate(each)
        except aws.AWS_ERRORS as error:
            self.warnings.append(f"{instance or 'an instance'} may still be running: {aws.describe(error)} {cure}")
        try:
            self._account.remove_bucket(run)
        except aws.AWS_ERRORS as error:
            self.warnings.append(f"the bucket {run} may be left: {aws.describe(error)} {cure}")


def _architecture(account: aws.Account, instance_type: str) -> str:
    try:
        [found] = account.ec2.describe_instance_types(InstanceTypes=[instance_type])["InstanceTypes"]  # type: ignore[list-item]
    except aws.AWS_ERRORS as error:
        if not aws.error_code(error).startswith("InvalidInstanceType"):
            raise
        raise InputError(
            f"{account.region} has no instance type {instance_type!r}. Give one such as c7g.4xlarge."
        ) from None
    for architecture in found["ProcessorInfo"]["SupportedArchitectures"]:
        if architecture in _ARCHITECTURES:
            return architecture
    raise InputError(f"{instance_type} does not run Linux on x86-64 or AArch64. Give a type such as c7g.4xlarge.")
