// The tools: what a click or a drag means, and the controls that choose one.

import { say } from "./bubble.js";
import { $, $$, options } from "./dom.js";
import { act } from "./steps.js";
import { lesionNumbered, state, update, watch } from "./store.js";

const paint = (action) => (path, axis) =>
  act({ action, path, axis, radius_mm: state.radiusMm, ball: state.ball });

function between(action, advice) {
  return (path, axis) =>
    path.length > 1
      ? act({ action, path: [path[0], path.at(-1)], axis, method: state.method })
      : say(advice);
}

async function outline(voxel) {
  const known = new Set(
    state.work.lesions.filter((r) => r.status !== "removed").map((r) => r.lesion),
  );
  const done = await act({ action: "outline", voxel, method: state.method });
  if (done && known.has(state.selected)) {
    say(`Selected ${lesionNumbered(state.selected).name}.`, undefined, "notice");
  }
}

async function liver(voxel) {
  if (await act({ action: "liver", voxel })) update({ tool: "outline" });
}

/**
 * `click` takes a voxel; `draw` takes a path and its view's axis, and `shape` previews it.
 * `include` and `exclude` stand in for the tool while Shift or Ctrl is held.
 */
export const TOOLS = {
  outline: {
    hint: "Click a lesion. Shift+click adds to it, Ctrl+click takes away.",
    click: outline,
    include: { click: (voxel) => act({ action: "include", voxel }) },
    exclude: { click: (voxel) => act({ action: "exclude", voxel }) },
  },
  locate: { hint: "Click or drag to move the crosshair." },
  box: {
    hint: "Drag round the selected lesion to confine it, or round new uptake to outline it.",
    shape: "rectangle",
    draw: between("box", "Hold the button down, and drag a rectangle round the lesion."),
  },
  brush: {
    hint: "Drag to add to the selected lesion. Press Esc first to start a new one.",
    shape: "stroke",
    draw: paint("brush"),
  },
  eraser: { hint: "Drag to take voxels from a lesion.", shape: "stroke", draw: paint("eraser") },
  split: {
    hint: "Drag a line across a lesion to cut it in two, through all its slices.",
    shape: "line",
    draw: between("split", "Hold the button down, and drag a line across the lesion."),
  },
  merge: {
    hint: "Click a lesion to join it to the selected one.",
    click: (voxel) => act({ action: "merge", voxel }),
  },
  remove: {
    hint: "Click normal uptake away. Click a removed region to bring it back.",
    click: (voxel) => act({ action: "remove", voxel }),
  },
  liver: {
    hint: "Click the middle of the liver's right lobe, on a slice.",
    click: liver,
    slicesOnly: true,
  },
};

export function setUpTools() {
  for (const button of $$("[data-tool]")) {
    button.onclick = () => update({ tool: button.dataset.tool });
  }
  watch(["tool"], () => {
    for (const button of $$("[data-tool]")) button.ariaPressed = button.dataset.tool === state.tool;
    $("#hint").textContent = TOOLS[state.tool].hint;
    $("#method-option").hidden = !["outline", "box"].includes(state.tool);
    $("#brush-options").hidden = TOOLS[state.tool].shape !== "stroke";
  });
  watch(["method"], () =>
    $("#method").replaceChildren(...options(state.scan.methods, state.method)),
  );
  watch(["radiusMm"], () => ($("#radius-shown").value = `${state.radiusMm} mm`));
  $("#method").onchange = ({ target }) => update({ method: target.value });
  $("#radius").oninput = ({ target }) => update({ radiusMm: target.valueAsNumber });
  $("#ball").onchange = ({ target }) => update({ ball: target.checked });
}
