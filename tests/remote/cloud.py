"""moto on loopback, behind a layer that records requests, plants faults and runs each instance's user data."""

import base64
import contextlib
import io
import os
import re
import shutil
import signal
import subprocess
import tempfile
import threading
from pathlib import Path
from urllib.parse import parse_qsl

import boto3
import pytest
from werkzeug.serving import WSGIRequestHandler, make_server
from werkzeug.wrappers import Request, Response

from ctcheck import toolchain

REGION = "eu-west-1"
HERE, ALSO_HERE, THIRD, THERE = {
    "x86_64": ("c6i.4xlarge", "c6a.4xlarge", "c5.4xlarge", "c6g.4xlarge"),
    "aarch64": ("c6g.4xlarge", "c7g.4xlarge", "m6g.4xlarge", "c6i.4xlarge"),
}[toolchain.host_arch()]
NOBODY = 65534
STUBBED = ("shutdown", "poweroff", "sysctl")
# All that a booted script can find on its PATH, beside the stubs. Amazon Linux has each of them.
TOOLS = ("cat", "curl", "gzip", "mktemp", "sha256sum", "tail", "tar", "wc")


class Instance:
    """Runs user data where it cannot harm this machine: its PATH holds no real `shutdown`, and it is not root."""

    def __init__(self, user_data, arch):
        self.folder = Path(tempfile.mkdtemp(prefix="instance-"))
        self.folder.chmod(0o777)
        self._tools = self.folder / "bin"
        self._tools.mkdir(0o755)
        for name in TOOLS:
            (self._tools / name).symlink_to(shutil.which(name))
        shell = self._tools / "sh"
        shell.symlink_to(shutil.which("bash"))  # as on Amazon Linux
        for name in STUBBED:
            self._stub(name, f'echo {name} "$@" >>{self.folder}/calls')
        self._stub("sleep", f"exec {shutil.which('sleep')} 0.3")
        emulator = " ".join(toolchain.emulator(arch)[:1])  # with no -L: the bundle must bring its own C library
        self._stub("env", f'export "$1"; shift; exec {emulator} "$@"')
        options = {
            "env": {"PATH": str(self._tools), "TMPDIR": str(self.folder)},
            "cwd": self.folder,
            "stdin": subprocess.DEVNULL,
        }
        if os.getuid() == 0:
            options |= {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        for name in STUBBED:
            found = subprocess.run([shell, "-c", f"command -v {name}"], capture_output=True, text=True, **options)
            assert found.stdout.strip() == str(self._tools / name)
        assert not re.search(r"bin/(?!sh\n)|\bPATH\b|command -p|sudo", re.sub(r"'http\S+'", "", user_data))
        with (self.folder / "console").open("w") as console:
            self.process = subprocess.Popen(
                [shell, "-c", user_data], stdout=console, stderr=console, start_new_session=True, **options
            )

    def _stub(self, name, line):
        (self._tools / name).write_text(f"#!/bin/sh\n{line}\n")
        (self._tools / name).chmod(0o755)

    def read(self, name):
        return (self.folder / name).read_text() if (self.folder / name).exists() else ""

    def power_off(self):
        if self.process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


def refusal(code, status=400):
    body = f"<Response><Errors><Error><Code>{code}</Code><Message>Planted</Message></Error></Errors></Response>"
    return Response(body, status, mimetype="text/xml")


class Cloud:
    """`fates` says what becomes of each instance type: it `boots`, `dies`, stays `silent` or is `refused`.

    `faults` holds, for an EC2 action or for `s3`, the answers that it gets before moto's own.
    """

    def __init__(self, moto):
        self._moto, self._lock = moto, threading.RLock()
        self.fates, self.faults, self.launches, self.instances, self.requests = {}, {}, [], {}, []

    def connect(self, endpoint):
        self.endpoint = endpoint
        kept = {name: value for name, value in os.environ.items() if not re.search("^AWS_|^BOTO|(?i:proxy)", name)}
        self.env = kept | {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_DEFAULT_REGION": REGION,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(os, "environ", self.env)
            session = boto3.Session()
            self.ec2, self.s3, self.ssm = (session.client(name, endpoint_url=endpoint) for name in ("ec2", "s3", "ssm"))

    def __call__(self, environ, start_response):
        request = Request(environ)
        body = request.get_data()
        environ["wsgi.input"] = io.BytesIO(body)
        form = dict(parse_qsl(body.decode())) if "/ec2/" in request.headers.get("Authorization", "") else {}
        with self._lock:
            self.requests.append((request.method, request.path))
            return self._answer(form, environ)(environ, start_response)

    def _answer(self, form, environ):
        action, fate = form.get("Action"), self.fates.get(form.get("InstanceType"), "boots")
        if action == "RunInstances":
            self.launches.append(form | {"UserData": base64.b64decode(form["UserData"]).decode()})
            if fate == "refused":
                return refusal("VcpuLimitExceeded")
        if "/s3/" in environ.get("HTTP_AUTHORIZATION", ""):
            action = "s3"
        if self.faults.get(action):
            if action == "RunInstances":  # it happens, and its answer is lost
                Response.from_app(self._moto, environ, buffered=True)
            return self.faults[action].pop(0)
        response = Response.from_app(self._moto, environ, buffered=True)
        if action == "RunInstances" and response.status_code == 200:
            name = re.search(r"<instanceId>(.*?)<", response.get_data(as_text=True))[1]
            self._boot(name, self.launches[-1], fate)
        if action == "TerminateInstances" and form["InstanceId.1"] in self.instances:
            self.instances[form["InstanceId.1"]].power_off()
        return response

    def _boot(self, name, launch, fate):
        if fate == "boots":
            arch = "aarch64" if re.match(r"\w\dg", launch["InstanceType"]) else "x86_64"
            self.instances[name] = Instance(launch["UserData"], arch)
        elif fate == "dies":
            threading.Thread(target=lambda: self.ec2.terminate_instances(InstanceIds=[name])).start()

    def leave_behind(self, instances):
        """What a run that was killed would leave."""
        run = "ctcheck-run-" + "0" * 24
        self.fates[HERE] = "silent"
        self.s3.create_bucket(Bucket=run, CreateBucketConfiguration={"LocationConstraint": REGION})
        launch = {"ImageId": "ami-12345678", "InstanceType": HERE, "MinCount": instances, "MaxCount": instances}
        tags = [{"ResourceType": "instance", "Tags": [{"Key": "ctcheck:run", "Value": run}]}]
        self.ec2.run_instances(**launch, TagSpecifications=tags, UserData="none")

    def alive(self):
        reservations = self.ec2.describe_instances()["Reservations"]
        return [i["InstanceType"] for r in reservations for i in r["Instances"] if i["State"]["Name"] != "terminated"]

    def buckets(self):
        return [bucket["Name"] for bucket in self.s3.list_buckets()["Buckets"]]

    def is_empty(self):
        return not self.alive() and not self.buckets()

    def reset(self):
        for instance in self.instances.values():
            instance.power_off()
            shutil.rmtree(instance.folder)
        for record in self.fates, self.faults, self.launches, self.instances, self.requests:
            record.clear()
        for reservation in self.ec2.describe_instances()["Reservations"]:
            for instance in reservation["Instances"]:
                if instance["State"]["Name"] != "terminated":
                    self.ec2.terminate_instances(InstanceIds=[instance["InstanceId"]])
        for bucket in self.buckets():
            for entry in self.s3.list_objects_v2(Bucket=bucket).get("Contents", []):
                self.s3.delete_object(Bucket=bucket, Key=entry["Key"])
            self.s3.delete_bucket(Bucket=bucket)


class Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


@pytest.fixture(scope="session")
def cloud_server():
    from moto.server import DomainDispatcherApplication, create_backend_app

    cloud = Cloud(DomainDispatcherApplication(create_backend_app))
    server = make_server("127.0.0.1", 0, cloud, threaded=True, request_handler=Quiet)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    cloud.connect(f"http://127.0.0.1:{server.server_port}")
    cloud.is_empty()  # moto loads its data now, and not while a test counts the seconds of a lifetime
    yield cloud
    server.shutdown()


@pytest.fixture
def cloud(cloud_server):
    yield cloud_server
    cloud_server.reset()
