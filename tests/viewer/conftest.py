import subprocess
import sys
from contextlib import ExitStack

import patient
import pytest


@pytest.fixture(scope="session")
def scan(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scan")
    return patient.write_pet(folder, ManufacturerModelName="<img src=x onerror=alert(1)>")


class Server:
    """`petvol view` as a process of its own."""

    def __init__(self, out, *words):
        command = [sys.executable, "-m", "petvol", "view", "--no-browser", "--out", out, *words]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8")
        self.address = self.process.stdout.readline().strip()

    def kill(self):
        self.process.kill()
        self.process.communicate()


@pytest.fixture(scope="module")
def start():
    """Starts servers, which end with the module."""
    with ExitStack() as stack:

        def started(out, *words):
            server = Server(out, *words)
            stack.callback(lambda: server.process.returncode is None and server.kill())
            return server

        yield started
