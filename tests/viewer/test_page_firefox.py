"""The main path in a stock Firefox, which Playwright cannot drive and Marionette can."""

import socket
from io import BytesIO

import numpy as np
import pytest
from marionette_driver import By, Wait
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette
from patient import table
from PIL import Image as Bitmap
from scipy import ndimage

from petvol import io
from petvol.core.formatting import format_value

VIEWS = ("axial", "coronal", "sagittal", "projection")


class Firefox:
    """It goes by what the page shows: Marionette's scripts cannot reach the page's modules."""

    def __init__(self, driver):
        self.driver = driver

    def open(self, server):
        self.driver.navigate(server.address)
        self.script(
            "window.faults = []; for (const kind of ['error', 'unhandledrejection'])"
            "addEventListener(kind, (event) => faults.push(`${event.message ?? event.reason}`))"
        )
        self.settle()

    def script(self, code):
        return self.driver.execute_script(code, sandbox=None)

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def wait(self, condition):
        return Wait(self.driver, timeout=30).until(condition)

    def settle(self):
        self.wait(
            lambda _: (
                len(self.all(".pane:not(.baseline)[aria-busy=false]")) == 4
                and not self.all("[aria-busy=true]")
            )
        )
        assert self.script("return window.faults") == []

    def text(self, selector):
        return [element.text for element in self.all(selector)]

    def press(self, name):
        self.driver.find_element(By.XPATH, f"//button[normalize-space()='{name}']").click()
        self.settle()

    def pixels(self, view):
        shot = self.driver.screenshot(self.all(f"#{view}")[0], format="binary")
        return np.asarray(Bitmap.open(BytesIO(shot)).convert("RGB")).astype(int)

    def outlined(self):
        """The views that show the selected lesion's blue. The crosshair's is paler."""
        return [view for view in VIEWS if (self.pixels(view) @ (-1, 0, 1) > 200).sum() > 50]

    def drag(self, view, *rights_px):
        """From the view's rightmost hot spot, to places so far to its right. None is a click."""
        spots, count = ndimage.label(ndimage.binary_erosion(self.pixels(view).max(axis=2) < 70))
        centres = ndimage.center_of_mass(spots > 0, spots, range(1, count + 1))
        box, (y, x) = self.all(f"#{view}")[0].rect, max(centres, key=lambda centre: centre[1])
        x, y = round(box["x"] + x), round(box["y"] + y)
        mouse = self.driver.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        mouse.pointer_move(x, y).pointer_down()
        for right_px in rights_px:
            mouse.pointer_move(x + right_px, y)
        mouse.pointer_up().perform()
        self.settle()


@pytest.fixture
def firefox(program, tmp_path_factory):
    """Marionette's profile turns off telemetry and updates. Whatever else is not for loopback
    goes to a proxy that refuses it: a port that is held here, and never listens."""
    folder = tmp_path_factory.mktemp("firefox")
    with socket.socket() as nowhere:
        nowhere.bind(("127.0.0.1", 0))
        prefs = {
            "network.proxy.type": 1,
            "network.proxy.socks": "127.0.0.1",
            "network.proxy.socks_port": nowhere.getsockname()[1],
            "network.proxy.allow_bypass": False,
            "network.proxy.failover_direct": False,
            "network.dns.disabled": True,
        }
        driver = Marionette(
            port=0,
            app="fxdesktop",
            bin=program("firefox-esr"),
            headless=True,
            prefs=prefs,
            workspace=str(folder),
            gecko_log=str(folder / "gecko.log"),
        )
        try:
            driver.start_session()
            driver.set_window_rect(width=1280, height=800)
            yield Firefox(driver)
        finally:
            driver.cleanup()


def test_click_brush_undo_rename_and_export(firefox, start, scan, tmp_path):
    firefox.open(start(tmp_path, scan))
    assert not firefox.outlined()
    firefox.drag("projection")
    (volume,) = firefox.wait(lambda _: firefox.text(".volume"))  # first it asks for the depth
    firefox.settle()
    assert float(volume.split()[0]) == pytest.approx(20.6, rel=0.1)  # a ball of radius 17 mm
    assert firefox.outlined() == list(VIEWS)
    drawn = firefox.text(".summary")

    firefox.press("Brush")
    firefox.drag("axial", -30, -60)
    assert firefox.text(".edited") == ["edited"]
    painted = firefox.text(".summary")
    assert painted != drawn
    for button, expected in (("Undo", drawn), ("Redo", painted)):
        firefox.press(button)
        assert firefox.text(".summary") == expected

    (field,) = firefox.all("[aria-label=Name]")
    field.click()
    keys = firefox.driver.actions.sequence("key", "keyboard")
    keys.key_down(Keys.CONTROL).send_keys("a").key_up(Keys.CONTROL)
    keys.send_keys(name := "<b>Nœud</b> 1").perform()
    assert field.get_property("value") == name
    firefox.driver.actions.sequence("key", "keyboard").send_keys(Keys.ENTER).perform()
    firefox.settle()
    assert firefox.text(".name") == [name]

    firefox.press("Export")
    firefox.all("[name=rtstruct]")[0].click()
    firefox.press("Write files")
    folder = tmp_path / firefox.wait(lambda _: firefox.text("#exported"))[0]
    (row,) = table(folder / "lesions.csv")
    assert (row["name"], row["edited"]) == (name, "true")
    (mask,) = io.read_masks(folder / "rtstruct-mixed.dcm", io.read(scan)).values()
    assert firefox.text(".volume") == [f"{format_value(mask.volume_ml, 3)} mL"]
