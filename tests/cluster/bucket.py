"""A SeaweedFS that pods can reach, and that a test can stop and start."""

import os
import subprocess
import sys

from tests.cluster.machine import environment, poll, run
from tests.s3_server import BUCKET, aws_environment, weed_command

_PUT = """
import sys, boto3
client = boto3.client("s3")
if not client.list_buckets()["Buckets"]:
    client.create_bucket(Bucket=sys.argv[1])
client.put_object(Bucket=sys.argv[1], Key=sys.argv[2], Body=sys.stdin.buffer.read())
"""


class Bucket:
    def __init__(self, backend, folder):
        self.address, self._prefix = backend.host()
        self._folder, self._log = folder, folder / "log"
        self._command, self.port = weed_command(folder, self.address)
        self.endpoint = f"http://{self.address}:{self.port}"
        self._variables = aws_environment(self.endpoint)
        self._server = None

    def start(self):
        with self._log.open("wb") as log:
            variables = os.environ | environment() | self._variables
            command = [*self._prefix, *self._command]
            self._server = subprocess.Popen(command, cwd=self._folder, env=variables, stdout=log, stderr=log)

    def stop(self):
        self._server.kill()
        self._server.wait()

    def put(self, key, text):
        """It waits for a server that is starting."""
        settings = [f"{name}={value}" for name, value in self._variables.items()]
        command = [*self._prefix, "env", *settings, sys.executable, "-c", _PUT, BUCKET, key]

        def is_stored():
            is_up = "applying master ring update" in self._log.read_text()
            return is_up and run(*command, stdin=text, check=False, timeout=90).returncode == 0

        poll(is_stored, "SeaweedFS to take objects", 90, self._log.read_text)
