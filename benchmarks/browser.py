"""Opens the viewer in Chromium, for the benchmarks that time its page."""

import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Page, sync_playwright


@contextmanager
def opened(*command: object) -> Iterator[Page]:
    """Run `petvol view` or `petvol review`, and yield its page in Chromium without a GPU."""
    words = [sys.executable, "-m", "petvol", *map(str, command), "--no-browser"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as server:
        try:
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(
                    executable_path=shutil.which("chromium"), args=["--disable-gpu"]
                )
                page = browser.new_page(viewport={"width": 1366, "height": 720})
                page.goto(server.stdout.readline())
                yield page
        finally:
            server.kill()


def print_times(what: str, ms: list[float]) -> None:
    """Print times that the browser measured."""
    print(f"| {what} | median {statistics.median(ms):.0f} ms | slowest {max(ms):.0f} ms |")
