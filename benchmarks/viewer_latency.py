"""The viewer on a 440x440x645 scan, timed in Chromium from the input to the drawn picture.

python benchmarks/viewer_latency.py
"""

import tempfile
from pathlib import Path

import total_body
from browser import opened, print_times
from playwright.sync_api import Page

from petvol.report.upright import PLANES, Upright

SET_UP = """async () => {
  const load = (name) => import(new URL(`static/${name}.js`, document.baseURI));
  const [{ panes }, { state }, { TOOLS }] = await Promise.all(
    ["main", "store", "tools"].map(load),
  );
  const pause = () => new Promise((resume) => setTimeout(resume, 200));
  const timed = async (pane, input, done = () => true) => {
    await pause();
    const start = performance.now();
    await new Promise((resume, fail) => {
      setTimeout(() => fail(new Error(document.querySelector("#bubble").textContent)), 30000);
      pane.onshown = () => done(pane.shown) && resume();
      input();
    });
    return performance.now() - start;
  };
  window.timeStep = ([n, by]) => timed(panes[n], () => panes[n].step(by));
  window.timeClick = (voxel) => {
    const click = () => TOOLS.outline.click(voxel);
    const { drawing } = state;
    return timed(panes[0], click, (shown) => shown.drawing > drawing);
  };
}"""


def measure(page: Page) -> None:
    page.wait_for_selector("#projection[aria-busy=false]", timeout=120_000)
    page.evaluate(SET_UP)
    voxels = Upright(total_body.GRID).grid.to_index(total_body.LESIONS).round().tolist()
    print_times("Click to contour, 15 to 50 mm", [page.evaluate("timeClick", v) for v in voxels])
    steps = [(f"A jump to a new {plane} slice", n, 7) for n, plane in enumerate(PLANES)]
    steps += [("Scrolling coronal slices", 1, 1), ("A turn of the projection", 3, 1)]
    for what, pane, by in steps:
        print_times(what, [page.evaluate("timeStep", [pane, by]) for _ in range(11)])


def main(folder: Path) -> None:
    total_body.write_scan(scan := folder / "scan.nii")
    with opened("view", scan, "--out", folder) as page:
        measure(page)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
