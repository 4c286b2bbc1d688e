"""The page in a browser, driven as a reader would."""

import io as streams

import numpy as np
from patient import GRID
from PIL import Image as Bitmap
from playwright.sync_api import expect

from petvol.report.upright import Upright

MODULE = "await import(new URL(`static/${name}.js`, document.baseURI))"

expect.set_options(timeout=30_000)


class Screen:
    def __init__(self, page):
        self.page, self.grid = page, Upright(GRID).grid

    def open(self, server):
        self.page.goto(server.address)
        self.settle()

    def settle(self):
        expect(self.page.locator(".pane:not(.baseline)[aria-busy=false]")).to_have_count(4)
        expect(self.page.locator("[aria-busy=true]")).to_have_count(0)

    def run(self, name, code, value=None):
        """Runs `code` with one of the page's modules as `it`."""
        return self.page.evaluate(
            f"async ([name, value]) => {{ const it = {MODULE}; {code} }}", [name, value]
        )

    def find(self, point, right_mm=0, back_mm=0):
        """Scroll to a point, and return its screen position on the axial slice, plus an offset."""
        voxel = np.rint(self.grid.to_index(point))
        self.run("store", "it.update({ cursor: value })", voxel.tolist())
        self.settle()
        beside = voxel + np.array([0, back_mm, right_mm]) / self.grid.spacing_mm
        spot = self.run(
            "main", "const { x, y } = it.panes[0].screenOf(value); return [x, y]", beside.tolist()
        )
        box = self.page.locator("#axial").bounding_box()
        return box["x"] + spot[0], box["y"] + spot[1]

    def click(self, point):
        self.page.mouse.click(*self.find(point))
        self.settle()

    def drag(self, start, *ends, button="left"):
        mouse = self.page.mouse
        mouse.move(*start)
        mouse.down(button=button)
        for end in ends:
            mouse.move(*end, steps=3)
        mouse.up(button=button)
        self.settle()

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()
        self.settle()

    def pixels(self, view):
        shot = self.page.locator(f"#{view}").screenshot()
        return np.asarray(Bitmap.open(streams.BytesIO(shot)).convert("RGB")).astype(int)

    def text(self, selector):
        return self.page.locator(selector).all_inner_texts()

    def export(self, out, *formats):
        self.press("Export")
        for name in formats:
            self.page.check(f"[name={name}]")
        self.press("Write files")
        return out / self.page.inner_text("#exported")
