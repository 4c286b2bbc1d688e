"""What was written survives a power cut, and only one run holds a folder."""

import os
import stat
import sys
from contextlib import ExitStack, suppress

import filelock
import pytest

from petvol import PetvolError
from petvol.storage.files import append_line, new_folder, write_text
from petvol.storage.run_folder import lock_folder

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it syncs no folder")


@pytest.fixture
def survives(monkeypatch, tmp_path):
    """Whether a file was synced, and so was each folder above it once it held the next name."""
    synced, fsync = {}, os.fsync

    def noting(descriptor):
        fsync(descriptor)
        status = os.fstat(descriptor)
        is_folder = stat.S_ISDIR(status.st_mode)
        synced[status.st_ino] = (
            [e.name for e in os.scandir(descriptor)] if is_folder else status.st_size
        )

    def check(file):
        chain = [path for path in (file, *file.parents) if tmp_path in path.parents]
        named = all(path.name in synced.get(path.parent.stat().st_ino, ()) for path in chain)
        return named and synced.get(file.stat().st_ino) == file.stat().st_size

    monkeypatch.setattr(os, "fsync", noting)
    return check


@pytest.mark.parametrize("write", [write_text, append_line])
def test_a_file_is_synced_with_its_new_folders(tmp_path, survives, write):
    write(file := tmp_path / "a/b/c.txt", "text")
    assert survives(file)


def test_a_folder_is_synced_whether_it_is_new_or_added_to(tmp_path, survives):
    for name in ("first", "second"):
        with new_folder(tmp_path / "a/b") as draft:
            (draft / name).mkdir()
            (draft / name / "c.txt").write_text("text")
        assert survives(tmp_path / "a/b" / name / "c.txt")


def test_a_run_that_locks_as_another_leaves_does_not_share_the_folder(tmp_path, monkeypatch):
    """The second run has opened the lock file when the first removes it."""
    import fcntl

    flock = fcntl.flock
    with ExitStack() as first, ExitStack() as later:
        first.enter_context(lock_folder(tmp_path))

        def once_the_first_has_left(*arguments):
            monkeypatch.undo()
            first.close()
            flock(*arguments)

        monkeypatch.setattr(fcntl, "flock", once_the_first_has_left)
        holders = []
        for run in ("second", "third"):
            with suppress(PetvolError):
                later.enter_context(lock_folder(tmp_path))
                holders.append(run)
        assert len(holders) == 1


def test_a_run_that_leaves_does_not_remove_the_next_runs_lock(tmp_path, monkeypatch):
    """The second run starts after the first has removed its lock file, and before it releases."""
    release = filelock.FileLock.release
    with ExitStack() as second:

        def once_the_second_has_come(*arguments, **options):
            monkeypatch.undo()
            second.enter_context(lock_folder(tmp_path))
            release(*arguments, **options)

        with lock_folder(tmp_path):
            monkeypatch.setattr(filelock.FileLock, "release", once_the_second_has_come)
        with pytest.raises(PetvolError, match="Another run"), lock_folder(tmp_path):
            pass
