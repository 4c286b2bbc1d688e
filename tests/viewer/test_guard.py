"""The server answers its own page, and nobody else."""

import http.client
import json
import socket
from urllib.parse import urlsplit

import psutil
import pytest

from petvol.cli import main

OUTLINE = json.dumps({"action": "outline", "voxel": [26, 15, 34], "method": "t42"})


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("work")


@pytest.fixture(scope="module")
def server(start, scan, out):
    return start(out, scan)


@pytest.fixture
def ask(server):
    """Sends a request as it is typed, with TOKEN standing for the server's."""
    address = urlsplit(server.address)

    def send(path, body=None, **headers):
        connection = http.client.HTTPConnection(address.netloc, timeout=60)
        path = path.replace("TOKEN", address.query.removeprefix("token="))
        connection.request("POST" if body else "GET", path, body, headers)
        response = connection.getresponse()
        response.content = response.read()
        connection.close()
        return response

    return send


def test_it_listens_on_loopback_only(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    assert [each.laddr.ip for each in sockets if each.status == "LISTEN"] == ["127.0.0.1"]


def test_everything_wants_the_token(ask):
    for path in ("/", "/?token=wrong", "/?token=%C3%A9", "/work", "/wrong/work", "/static/main.js"):
        assert ask(path).status == 403, path
    assert ask("/act", OUTLINE).status == 403
    page = ask("/?token=TOKEN")
    assert page.status == ask("/TOKEN/work").status == 200
    assert "default-src 'self'" in page.getheader("Content-Security-Policy")


def test_foreign_hosts_and_origins_are_rejected_but_a_tunnel_is_not(ask):
    for host in ("other.example", "localhost.other.example", "127.0.0.1.other.example:80"):
        assert ask("/TOKEN/work", Host=host).status == 403
    for origin in ("http://other.example", "null", "http://127.0.0.1:1"):
        assert ask("/TOKEN/act", OUTLINE, Origin=origin).status == 403
    tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert ask("/TOKEN/act", OUTLINE, **tunnel).status == 200


def test_it_serves_only_its_assets_and_exports(ask, out):
    ask("/TOKEN/act", OUTLINE)
    assert "lesions.csv" in json.loads(ask("/TOKEN/export", "{}").content)["files"]
    (private := out / "private.txt").write_text("private")
    (next(out.glob("export-*")) / "link.txt").symlink_to(private)
    assert ask("/TOKEN/exports/1/lesions.csv").content.startswith(b"lesion,")
    assert "sandbox" in ask("/TOKEN/exports/1/report.html").getheader("Content-Security-Policy")
    for path in (
        *("exports/1/../private.txt", "exports/1/..%2Fprivate.txt", "exports/1/..%5Cprivate.txt"),
        *("exports/1/link.txt", "exports/2/lesions.csv", "static/../guard.py", "static/%2E%2E"),
    ):
        assert ask(f"/TOKEN/{path}").status == 404, path


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("slice?axis=0&index=60&low=0&top=5&colours=hot", None),
        ("slice?axis=0&index=1&low=nan&top=5&colours=hot", None),
        ("projection?angle=inf", None),
        ("probe?k=-1&j=0&i=0", None),
        ("act", "not JSON"),
        ("act", '{"action": "outline", "voxel": [1, null], "method": "t42"}'),
        ("act", '{"action": "rename", "number": 99, "name": "x"}'),
        ("act", '{"action": "brush", "path": [[1, 1, 1]], "axis": 0, "radius_mm": 1e9}'),
        ("act", '{"action": "split", "path": [], "axis": 0}'),
        ("contours?name=notes.txt", "not contours"),
    ],
)
def test_nonsense_is_turned_away(ask, path, body):
    assert ask(f"/TOKEN/{path}", body).status in (400, 422)


def test_a_second_viewer_on_the_same_work_or_port_is_refused(server, scan, out, tmp_path, capsys):
    assert main(["view", str(scan), "--no-browser", "--out", str(out)]) == 1
    assert "Another viewer" in capsys.readouterr().err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert main(["view", str(scan), "--port", port, "--out", str(tmp_path)]) == 1
    assert "--port" in capsys.readouterr().err
