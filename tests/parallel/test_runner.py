import os
import subprocess
import sys
import threading

import psutil
import pytest

from petvol import PetvolError
from petvol.parallel import Failure, Runner


@pytest.mark.parametrize("jobs", [0, 2])
def test_outcomes_keep_their_order_and_errors_cost_one_item(jobs):
    def invert(n):
        if n < 0:
            raise PetvolError("Give a positive number.")
        return 1 / n

    half, refused, broken, quarter = Runner(jobs).map(invert, [2, -1, 0, 4])
    assert (half, refused, quarter) == (0.5, Failure("Give a positive number."), 0.25)
    assert broken.reason.startswith("ZeroDivisionError")
    assert "invert" in broken.trace


def test_a_dead_worker_costs_only_its_item_and_that_gets_a_second_try(tmp_path):
    def work(n):
        with (tmp_path / str(n)).open("a") as tries:
            tries.write("x")
            first = tries.tell() == 1
        if n == 1 or (n == 3 and first):
            os._exit(9)
        return n

    outcomes = Runner(2).map(work, range(6))
    assert "worker process crashed" in outcomes.pop(1).reason
    assert outcomes == [0, 2, 3, 4, 5]
    assert [len((tmp_path / str(n)).read_text()) for n in range(6)] == [1, 2, 1, 2, 1, 1]


def test_workers_have_one_thread_and_few_items_are_in_flight(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    taken = []

    class Watched(list):
        def __getitem__(self, index):
            taken.append(index)

    stream = Runner(2).stream(lambda _: os.environ["OMP_NUM_THREADS"], Watched(range(1000)))
    assert next(stream)[1] == "1"
    stream.close()
    assert taken == [0, 1]


def test_a_plain_script_needs_no_main_guard(tmp_path):
    (tmp_path / "mine.py").write_text("def double(n): return 2 * n")
    script = tmp_path / "script.py"
    script.write_text(
        "import mine\nfrom petvol.parallel import Runner\n"
        "print(Runner(1).map(lambda n: print(n) or mine.double(n) + 1, [1, 2]))"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("1\n2\n[3, 5]\n", "")


def test_workers_end_with_a_parent_that_is_killed():
    code = (
        "import time; from petvol.parallel import Runner\n"
        "Runner(1).map(lambda _: (print('working', flush=True), time.sleep(600)), [1])"
    )
    with psutil.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline().strip() == b"working"
        parent.kill()
        # The worker shares this pipe, which therefore closes only when it has gone too.
        assert parent.communicate(timeout=60)[0] == b""


def test_what_cannot_be_sent_is_explained():
    lock = threading.Lock()
    with pytest.raises(PetvolError, match="jobs=0"):
        Runner(1).map(lambda _: lock.locked(), [1])
    (outcome,) = Runner(1).map(lambda _: threading.Lock(), [1])
    assert "pickle" in outcome.reason


def test_a_missing_extra_prints_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(PetvolError, match=r"petvol\[cluster\]"):
        Runner(scheduler="tcp://127.0.0.1:0").map(abs, [1])
