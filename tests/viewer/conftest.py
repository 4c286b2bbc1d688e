import subprocess
import sys
from contextlib import ExitStack

import patient
import pytest
from playwright.sync_api import sync_playwright
from screen import Screen
from trial import Idle, Trial

from petvol.viewer.review import scan_list

OWN = ("http://127.0.0.1:", "data:")


@pytest.fixture(scope="session")
def scan(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scan")
    return patient.write_pet(folder, ManufacturerModelName="<img src=x onerror=alert(1)>")


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    return Trial(tmp_path_factory.mktemp("trial"))


@pytest.fixture
def idle_tables(monkeypatch):
    monkeypatch.setattr(scan_list, "TableUpdater", Idle)


@pytest.fixture
def trial(made, tmp_path, idle_tables):
    return made.copy_to(tmp_path / "moved")


@pytest.fixture(scope="session")
def made_with_relapse(tmp_path_factory):
    return Trial(tmp_path_factory.mktemp("relapse"), relapse=True)


@pytest.fixture
def relapse(made_with_relapse, tmp_path, idle_tables):
    return made_with_relapse.copy_to(tmp_path / "moved")


class Server:
    """`petvol view` as a process of its own."""

    def __init__(self, out, *words, command="view"):
        folder = ["--out", out] if command == "view" else [out]
        line = [sys.executable, "-m", "petvol", command, "--no-browser", *folder, *words]
        self.process = subprocess.Popen(line, stdout=subprocess.PIPE, encoding="utf-8")
        self.address = self.process.stdout.readline().strip()

    def kill(self):
        self.process.kill()
        self.process.communicate()


@pytest.fixture(scope="module")
def start():
    """Starts servers, which end with the module."""
    with ExitStack() as stack:

        def started(out, *words, **how):
            server = Server(out, *words, **how)
            stack.callback(lambda: server.process.returncode is None and server.kill())
            return server

        yield started


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program("chromium"), args=["--disable-gpu"]
        )


@pytest.fixture
def screens(browser):
    """Opens tabs, none of which may raise an error or reach beyond the server."""
    pages, problems = [], []

    def new_tab():
        pages.append(page := browser.new_page(viewport={"width": 1280, "height": 720}))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("dialog", lambda dialog: problems.append(dialog))
        page.on("request", lambda r: r.url.startswith(OWN) or problems.append(r))
        return Screen(page)

    yield new_tab
    for page in pages:
        page.close()
    assert not problems


@pytest.fixture
def screen(screens):
    return screens()
