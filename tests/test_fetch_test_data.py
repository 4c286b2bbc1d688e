"""The script that fetches the test data, against a server on this computer."""

import shutil
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import BytesIO
from pathlib import Path
from threading import Thread
from zipfile import ZipFile

import pytest

from scripts import fetch_test_data as script
from scripts.fetch_test_data import DataSet, ZippedSeries, checksum


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requested.append(self.path)
        if (body := self.server.files.get(self.path)) is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:2] if self.path in self.server.cut_short else body)

    def log_message(self, *_):
        pass


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture
def expected(series, tmp_path):
    """A data set as the script should leave it: two files, and the first two slices of a series."""
    (folder := tmp_path / "expected" / "pet").mkdir(parents=True)
    for number, file in enumerate(sorted(series.iterdir())[:2], 1):
        shutil.copy(file, folder / f"1-{number}.dcm")
    for name in ("first", "second"):
        (folder.parent / name).write_text(f"the {name} file")
    return folder.parent


@pytest.fixture
def target(tmp_path, monkeypatch):
    monkeypatch.setenv("PETVOL_TEST_DATA", str(tmp_path / "data"))
    return tmp_path / "data"


@pytest.fixture
def server(series, expected, target, monkeypatch):
    """Publishes the data set `scans`, which is then the only one that the script knows."""
    with ZipFile(archive := BytesIO(), "w") as zipped:
        zipped.writestr("LICENSE", "not a slice")
        for number, file in enumerate(sorted(series.iterdir())[2::-1]):
            zipped.write(file, f"{number}.dcm")
    with HTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.requested, server.cut_short = [], set()
        server.files = {f"/{name}": (expected / name).read_bytes() for name in ("first", "second")}
        server.files["/zip"] = archive.getvalue()
        root = f"http://127.0.0.1:{server.server_port}"
        sources = {name: f"{root}/{name}" for name in ("first", "second")}
        sources["pet"] = ZippedSeries(f"{root}/zip", slices=2)
        sha256 = checksum(DataSet("", "", sources), expected)
        monkeypatch.setattr(script, "DATA_SETS", {"scans": DataSet("made up", sha256, sources)})
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_set_arrives_whole_and_a_second_run_fetches_nothing(server, expected, target):
    assert script.main([]) == script.main(["scans"]) == 0
    assert contents(target / "scans") == contents(expected)
    assert list(target.iterdir()) == [target / "scans"]
    assert server.requested == ["/first", "/second", "/zip"]


@pytest.mark.parametrize("fault", ["missing", "cut short"])
def test_a_failed_download_leaves_no_part_file_and_resumes(server, expected, target, capsys, fault):
    published = dict(server.files)
    if fault == "missing":
        del server.files["/second"]
    else:
        server.cut_short.add("/second")
    assert script.main([]) == 1
    assert f"{server.server_port}/second" in capsys.readouterr().err
    assert not (target / "scans").exists()
    assert set(contents(target).values()) == {published["/first"]}

    server.files, server.cut_short, server.requested = published, set(), []
    assert script.main([]) == 0
    assert server.requested == ["/second", "/zip"]
    assert contents(target / "scans") == contents(expected)


@pytest.mark.parametrize("path", ["/second", "/zip"])
def test_a_changed_file_is_discarded(server, target, capsys, path):
    server.files[path] = b"something else"
    assert script.main([]) == 1
    assert "discarded" in capsys.readouterr().err
    assert not list(target.iterdir())


def test_an_unknown_set_is_refused_before_anything_is_fetched(server, capsys):
    with pytest.raises(SystemExit):
        script.main(["scans", "other"])
    assert "other is not one of scans" in capsys.readouterr().err
    assert not server.requested


@pytest.mark.parametrize("name", script.DATA_SETS)
def test_the_checksums_are_those_of_the_data_that_the_tests_read(data, name):
    assert checksum(script.DATA_SETS[name], data / name) == script.DATA_SETS[name].sha256


@pytest.mark.parametrize(("ci", "status"), [("", 0), ("true", 1)])
def test_an_absent_set_skips_its_tests_which_fails_under_ci(target, monkeypatch, ci, status):
    monkeypatch.setenv("CI", ci)
    command = [sys.executable, "-m", "pytest", __file__, "-k", "checksums"]
    run = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert run.returncode == status
    assert f"{len(script.DATA_SETS)} skipped" in run.stdout
    assert "scripts/fetch_test_data.py whole-body" in run.stdout
