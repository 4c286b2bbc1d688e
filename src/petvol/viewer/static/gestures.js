// What the mouse does in a view.

import { latest } from "./api.js";
import { say } from "./bubble.js";
import { ctWindowing } from "./ct.js";
import { SlicePane } from "./slice-pane.js";
import { goTo } from "./steps.js";
import { state, update } from "./store.js";
import { TOOLS } from "./tools.js";

const CLICK_PX = 4;
const WHEEL_PX = 40; // a mouse's notch is more; a touchpad sends many small ones
const ZOOM_STEP = 1.25;

const probe = latest(async (pane, point) => {
  update({ probe: point && (await pane.probe(point)?.catch(() => null)) });
});

let drag = null;

/** Zooms `source` about the pointer, and views of its kind (or all views) about the cursor. */
export function zoom(panes, steps, source = null) {
  const alike = (pane) => pane instanceof SlicePane === source instanceof SlicePane;
  for (const pane of panes.filter((p) => p.shown && !p.baseline && (!source || alike(p)))) {
    const pointed = source?.view === pane.view;
    pane.zoomBy(ZOOM_STEP ** steps, pointed ? source.pointer : pane.screenOf(state.cursor));
  }
}

/** Drops the drag that is under way, and says whether there was one. */
export function cancelDrag() {
  if (!drag) return false;
  drag.pane.sketch = null;
  drag.pane.draw();
  drag = null;
  return true;
}

async function click(pane, point, tool) {
  const number = pane.numberAt?.(point);
  if (number) return (tool.pick ?? goTo)(number);
  const voxel = await Promise.resolve(pane.voxelAt(point)).catch((error) => error);
  if (voxel instanceof Error) return say(voxel.message);
  if (!voxel) return say("This is outside the image. Click on the scan.");
  const unsuited = !(pane instanceof SlicePane) && (tool.draw || tool.slicesOnly);
  if (tool.click && !unsuited) return tool.click(voxel);
  update({ cursor: voxel });
  if (unsuited)
    say("The slices now show this spot. Use this tool on one of them.", undefined, "notice");
}

/** Rightwards widens the window, and downwards darkens it. It never starts below zero. */
function windowing(start) {
  const [low, top] = state.window;
  return ({ x, y }) => {
    const width = (top - low) * Math.exp((x - start.x) / 200);
    const bottom = Math.max(0, low + ((start.y - y) / 400) * (top - low));
    update({ window: [bottom, bottom + width] });
  };
}

function sketching(pane, start, tool) {
  const sketch = { shape: tool.shape, points: [start] };
  const path = [pane.indexAt(start)];
  pane.sketch = sketch;
  return {
    move(point) {
      sketch.points.push(point);
      path.push(pane.indexAt(point).with(pane.axis, path[0][pane.axis]));
    },
    async end() {
      await tool.draw(path, pane.axis);
      if (pane.sketch === sketch) pane.sketch = null;
      pane.refresh();
    },
  };
}

/** The gesture that a press starts: `move(point, previous)` during it, and `end(moved)` after. */
function gesture(pane, event, start) {
  const chosen = pane.baseline ? TOOLS.locate : TOOLS[state.tool];
  const tool = ((event.ctrlKey || event.metaKey) && chosen.exclude) || chosen;
  const clicking = (used) => (moved) => moved || click(pane, start, used);
  const pan = (point, last) => pane.panBy(point.x - last.x, point.y - last.y);
  const ofCt = pane.shown.ct && (state.layers === "ct" || event.ctrlKey || event.metaKey);
  if (event.button === 2) return { move: (ofCt ? ctWindowing : windowing)(start), end: clicking(TOOLS.locate) };
  if (event.button === 1) return { move: pan, end: clicking(TOOLS.locate) };
  if (event.shiftKey) return { move: pan, end: clicking(tool.include ?? TOOLS.locate) };
  if (!(pane instanceof SlicePane)) {
    return { move: (point, last) => pane.turnBy(last.x - point.x), end: clicking(tool) };
  }
  if (tool.draw) return sketching(pane, start, tool);
  const locate = (point) => update({ cursor: pane.voxelAt(point) ?? state.cursor });
  return { move: tool.click ? pan : locate, end: clicking(tool) };
}

export function listen(pane, panes) {
  const { canvas } = pane;
  const pointOf = (event) => ({ x: event.offsetX, y: event.offsetY });
  let wheeled = 0;

  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.onpointerdown = (event) => {
    if (!pane.shown) return;
    canvas.setPointerCapture(event.pointerId);
    drag = { ...gesture(pane, event, pointOf(event)), pane, last: pointOf(event), moved: false };
    pane.draw();
  };
  canvas.onpointermove = (event) => {
    if (!pane.shown) return;
    const point = (pane.pointer = pointOf(event));
    if (
      drag &&
      (drag.moved ||= Math.hypot(point.x - drag.last.x, point.y - drag.last.y) > CLICK_PX)
    ) {
      drag.move(point, drag.last);
      drag.last = point;
    }
    if (TOOLS[state.tool].draw) pane.draw();
    probe(pane, point);
  };
  canvas.onmousedown = ({ detail }) => {
    if (drag) drag.repeated = detail > 1;
  };
  canvas.onpointerup = () => {
    const doubleClick = drag?.repeated && !drag.moved && !pane.sketch; // it counts as one click
    if (!doubleClick) drag?.end(drag.moved);
    drag = null;
  };
  canvas.onpointercancel = cancelDrag;
  canvas.onpointerleave = () => {
    pane.pointer = null;
    pane.draw();
    probe(pane, null);
  };
  canvas.onwheel = (event) => {
    event.preventDefault();
    if (!pane.shown) return;
    pane.pointer = pointOf(event);
    const delta = event.deltaY * (event.deltaMode ? WHEEL_PX : 1);
    if (event.ctrlKey || event.metaKey) {
      return zoom(panes, -Math.sign(delta) * Math.min(Math.abs(delta) / WHEEL_PX, 1), pane);
    }
    if (Math.abs((wheeled += delta)) < WHEEL_PX) return;
    pane.step(Math.sign(wheeled));
    wheeled = 0;
  };
  pane.onshown = () => pane.pointer && probe(pane, pane.pointer);
}
