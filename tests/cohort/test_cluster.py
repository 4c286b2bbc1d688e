"""A real scheduler and two worker processes, all on loopback."""

import subprocess
import sys
from contextlib import ExitStack

import pytest

from petvol import PetvolError, Runner


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address, its process, and those of its workers."""
    from distributed import Client

    file = tmp_path / "scheduler.json"
    shared = ["--scheduler-file", file, "--host", "127.0.0.1", "--no-dashboard"]
    shared += ["--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *shared]
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path))
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port", "0")
        one_thread = ["worker", "--no-nanny", "--nthreads", "1", "--local-directory", tmp_path]
        workers = [start(*one_thread) for _ in range(2)]
        with Client(scheduler_file=str(file), timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        yield address, scheduler, workers


def test_a_cluster_that_loses_a_worker_gives_the_serial_table(lab, cluster):
    address, scheduler, workers = cluster

    class Killing(Runner):
        def stream(self, *arguments):
            for done, outcome in enumerate(super().stream(*arguments), 1):
                if done == 3:  # more scans are in flight, on both workers
                    workers[0].kill()
                yield outcome

    lab.fill(12)
    summary = lab.run(runner=Killing(scheduler=address))
    assert (summary.scans, summary.failed) == (12, {})
    assert workers[0].poll() is not None
    lab.run(out=(serial := lab.folder / "serial"))
    assert (lab.out / "lesions.csv").read_bytes() == (serial / "lesions.csv").read_bytes()
    assert lab.files() == lab.files(serial)

    stream = Runner(scheduler=address).stream(lambda n: n * n, range(2, 100))
    index, square = next(stream)
    assert square == (index + 2) ** 2
    scheduler.kill()
    with pytest.raises(PetvolError, match="no longer answers"):
        list(stream)
