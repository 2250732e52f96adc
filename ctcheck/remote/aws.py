"""The AWS account: its clients, and how what ctcheck makes there is marked, found and removed."""

import contextlib
import importlib.util
import os
import re
import socket
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ctcheck.errors import InputError

if importlib.util.find_spec("boto3") is None:
    raise InputError("EC2 needs boto3. Install it with: pip install boto3 (or install ctcheck with its `ec2` extra)")

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, HTTPClientError, NoCredentialsError, NoRegionError
from botocore.exceptions import ConnectionError as NetworkError

if TYPE_CHECKING:
    from mypy_boto3_ec2.type_defs import FilterTypeDef

AWS_ERRORS = (BotoCoreError, ClientError)
PASSING_ERRORS = (NetworkError, HTTPClientError)
RUN_TAG, EXPIRY_TAG, OWNER_TAG = "ctcheck:run", "ctcheck:expires", "ctcheck:owner"
NOT_YET_VISIBLE = "InvalidInstanceID.NotFound"
_RUN_NAME = re.compile(r"ctcheck-run-[0-9a-f]{24}")
_ALIVE = ["pending", "running", "stopping", "stopped"]
_RETRY_SECONDS = (0.2, 0.5, 1, 2, 4, 8, 15, 30, 30)


@dataclass(frozen=True)
class Leftover:
    """`in_use` marks what a run may still need: its time is not up, and its process is not known to be gone."""

    kind: Literal["instance", "bucket"]
    name: str
    detail: str
    owner: str
    in_use: bool
    removed: bool = False


def new_run_name() -> str:
    """It serves as the bucket's name, the instance's tag and the launch's client token."""
    return f"ctcheck-run-{os.urandom(12).hex()}"


def run_tags(run: str, expiry: float) -> dict[str, str]:
    return {"Name": run, RUN_TAG: run, EXPIRY_TAG: str(int(expiry)), OWNER_TAG: f"{socket.gethostname()}:{os.getpid()}"}


def error_code(error: Exception) -> str:
    return error.response.get("Error", {}).get("Code", "") if isinstance(error, ClientError) else ""


def describe(error: Exception) -> str:
    if isinstance(error, ClientError):
        message = error.response.get("Error", {}).get("Message", "").partition(" Encoded authorization")[0]
        return f"{error.operation_name}: {error_code(error)}: {message.rstrip('.')}."
    return f"{str(error).rstrip('.')}."


@contextlib.contextmanager
def as_input_errors() -> Iterator[None]:
    try:
        yield
    except NoRegionError:
        raise InputError("no AWS region is set. Give --region, or set AWS_DEFAULT_REGION.") from None
    except NoCredentialsError:
        raise InputError("no AWS credentials were found. Run `aws configure`, or set AWS_PROFILE.") from None
    except AWS_ERRORS as error:
        raise InputError(f"AWS: {describe(error)} Check the region, the credentials and their policy.") from None


class Account:
    """One region of it. Its clients may be shared between threads."""

    def __init__(self, region: str | None) -> None:
        config = Config(retries={"mode": "standard"}, connect_timeout=10, read_timeout=30)
        # Without these, a presigned URL has an old signature and a host name that a new bucket only redirects from.
        signing = Config(signature_version="s3v4", s3={"addressing_style": "virtual"})
        with as_input_errors():
            session = boto3.Session(region_name=region or os.environ.get("AWS_REGION"))
            self.ec2 = session.client("ec2", config=config)
            self.ssm = session.client("ssm", config=config)
            self.s3 = session.client("s3", config=config.merge(signing))
        self.region: str = self.ec2.meta.region_name

    def instances(self, run: str | None = None) -> Iterator[tuple[str, str, dict[str, str]]]:
        """The id, type and tags of those of one run, or of any, that are not yet on their way out."""
        filters: list[FilterTypeDef] = [
            {"Name": f"tag:{RUN_TAG}", "Values": [run or "ctcheck-run-*"]},
            {"Name": "instance-state-name", "Values": _ALIVE},
        ]
        for page in self.ec2.get_paginator("describe_instances").paginate(Filters=filters):
            for instance in (each for reservation in page["Reservations"] for each in reservation["Instances"]):
                tags = {tag["Key"]: tag["Value"] for tag in instance["Tags"]}
                yield instance["InstanceId"], instance["InstanceType"], tags

    def terminate(self, instance: str) -> None:
        """An instance that was just launched may not be known yet to the server that answers."""
        for pause in (*_RETRY_SECONDS, None):
            try:
                self.ec2.terminate_instances(InstanceIds=[instance])
                return
            except ClientError as error:
                if error_code(error) != NOT_YET_VISIBLE or pause is None:
                    raise
                time.sleep(pause)

    def remove_bucket(self, bucket: str) -> None:
        """An instance that is shutting down may put one more object in between."""
        for pause in (*_RETRY_SECONDS, None):
            try:
                for entry in self.s3.list_objects_v2(Bucket=bucket).get("Contents", []):
                    self.s3.delete_object(Bucket=bucket, Key=entry["Key"])
                self.s3.delete_bucket(Bucket=bucket)
                return
            except ClientError as error:
                if error_code(error) == "NoSuchBucket":
                    return
                if error_code(error) != "BucketNotEmpty" or pause is None:
                    raise
                time.sleep(pause)

    def leftovers(self, remove: Callable[[Leftover], bool] = lambda each: False) -> tuple[list[Leftover], list[str]]:
        """What is there, with those that `remove` chooses removed, and each failure.

        Instances cost money, so they go before S3 is asked anything, and no failure stops the rest.
        """
        found, failures = [], []
        for kind, search in ("instances", self._left_instances), ("buckets", self._left_buckets):
            try:
                with as_input_errors():
                    listed = list(search())
            except InputError as error:
                failures.append(f"cannot list {kind}: {error}")
                continue
            for leftover in listed:
                if remove(leftover):
                    try:
                        (self.terminate if leftover.kind == "instance" else self.remove_bucket)(leftover.name)
                        leftover = replace(leftover, removed=True)
                    except AWS_ERRORS as error:
                        failures.append(f"cannot remove {leftover.name}: {describe(error)}")
                found.append(leftover)
        return found, failures

    def _left_instances(self) -> Iterator[Leftover]:
        return (_leftover("instance", name, kind, tags) for name, kind, tags in self.instances())

    def _left_buckets(self) -> Iterator[Leftover]:
        pages = self.s3.get_paginator("list_buckets").paginate(Prefix="ctcheck-run-", BucketRegion=self.region)
        for bucket in (each for page in pages for each in page["Buckets"] if _RUN_NAME.fullmatch(each["Name"])):
            # A run that died before it tagged its bucket never used it.
            tags = {EXPIRY_TAG: str(int(bucket["CreationDate"].timestamp()) + 60)}
            try:
                tags = {t["Key"]: t["Value"] for t in self.s3.get_bucket_tagging(Bucket=bucket["Name"])["TagSet"]}
            except ClientError as error:
                if error_code(error) not in ("NoSuchTagSet", "NoSuchBucket"):
                    tags = {}  # it may be in use
            yield _leftover("bucket", bucket["Name"], "", tags)


def _leftover(kind: Literal["instance", "bucket"], name: str, detail: str, tags: dict[str, str]) -> Leftover:
    owner, expiry = tags.get(OWNER_TAG, ""), tags.get(EXPIRY_TAG, "")
    host, _, process = owner.rpartition(":")
    is_gone = host == socket.gethostname() and Path("/proc/self").exists() and not Path("/proc", process).exists()
    is_expired = expiry.isdecimal() and int(expiry) < time.time()
    return Leftover(kind, name, detail, owner, in_use=not (is_gone or is_expired))
