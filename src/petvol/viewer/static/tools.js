// The tools: what a click or a drag means, and the controls that choose one.

import { say } from "./bubble.js";
import { $, $$, clamp, options } from "./dom.js";
import { act } from "./steps.js";
import { lesionNumbered, state, update, watch } from "./store.js";

const LARGEST_RADIUS_MM = 30;

const paint = (action) => (path, axis) =>
  act({ action, path, axis, radius_mm: state.radiusMm, ball: state.ball, above: state.above });

const ends = (path) => [path[0], path.at(-1)];

async function outline(voxel) {
  const known = new Set(state.work.numbers);
  const answer = await act({ action: "outline", voxel, method: state.method });
  if (known.has(answer?.select) && answer.select === state.selected) {
    say(`Selected ${lesionNumbered(state.selected).name}.`, undefined, "notice");
  }
}

/** Switches to a tool for one click, and then back to the current tool. */
export function useOnce(tool) {
  update({ tool, toolBefore: TOOLS[state.tool].oneClick ? state.toolBefore : state.tool });
}

function placing(action, hint) {
  async function click(voxel) {
    if ((await act({ action, voxel })) && state.tool === action) update({ tool: state.toolBefore });
  }
  return { hint, click, slicesOnly: true, oneClick: true };
}

export async function fillBetween() {
  const { above } = state;
  const answer = await act({ action: "interpolate", above });
  if (!answer) return;
  const notes = [
    above !== null && `Only uptake of at least ${above} was filled.`,
    answer.pieces > 1 && `The lesion is still in ${answer.pieces} pieces. Check for a gap or a stray mark.`,
  ].filter(Boolean);
  if (notes.length) say(notes.join(" "), undefined, "notice");
}

export function resizeBrush(byMm) {
  update({ radiusMm: clamp(state.radiusMm + byMm, 0, LARGEST_RADIUS_MM) });
}

/**
 * `click` takes a voxel, and `pick` a number on the projection. `draw` takes a path and its view's
 * axis, and `shape` previews it. `include` and `exclude` replace the tool while Shift or Ctrl is held.
 */
export const TOOLS = {
  outline: {
    hint: "Click a lesion. Shift+click adds a part to it, and Ctrl+click removes a part.",
    click: outline,
    include: { click: (voxel) => act({ action: "include", voxel }) },
    exclude: { click: (voxel) => act({ action: "exclude", voxel }) },
  },
  locate: { hint: "Click or drag to move the crosshair." },
  box: {
    hint: "Drag around the selected lesion to confine it, or around new uptake to outline it.",
    shape: "rectangle",
    draw: (path, axis) =>
      path.length > 1
        ? act({ action: "box", path: ends(path), axis, method: state.method })
        : say("Hold the button down, and drag a rectangle around the lesion."),
  },
  brush: {
    hint: "Drag to add to the selected lesion. A closed loop is filled. For a new lesion, press Esc first.",
    shape: "stroke",
    draw: paint("brush"),
    adds: true,
  },
  lasso: {
    hint: "Drag around a part to add it, or Ctrl+drag to remove it. For a new lesion, press Esc first.",
    shape: "loop",
    draw: paint("lasso"),
    exclude: { shape: "loop", draw: paint("scissors") },
    adds: true,
  },
  eraser: {
    hint: "Drag to erase from the selected lesion, or from any lesion if none is selected.",
    shape: "stroke",
    draw: paint("eraser"),
  },
  split: {
    hint: "Drag a line to cut a lesion in two, through all its slices. Click one to separate its pieces.",
    shape: "line",
    draw: (path, axis) =>
      path.length > 1
        ? act({ action: "split", path: ends(path), axis })
        : act({ action: "split", voxel: path[0].map(Math.round) }),
  },
  merge: {
    hint: "Click a lesion to join it to the selected one.",
    click: (voxel) => act({ action: "merge", voxel }),
    pick: (number) => act({ action: "merge", number }),
  },
  remove: {
    hint: "Click normal uptake to remove it. Click a removed region to restore it.",
    click: (voxel) => act({ action: "remove", voxel }),
    pick: (number) => act({ action: "remove", number }),
  },
  liver: placing("liver", "Click the middle of the liver's right lobe, on a slice."),
  aorta: placing("aorta", "Click the middle of the descending thoracic aorta, on a slice."),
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
    $("#adding-options").hidden = !TOOLS[state.tool].adds;
  });
  watch(["method"], () =>
    $("#method").replaceChildren(...options(state.scan.methods, state.method)),
  );
  watch(["radiusMm"], () => {
    $("#radius").value = state.radiusMm;
    $("#radius-shown").value = `${state.radiusMm} mm`;
  });
  $("#above").oninput = ({ target }) => update({ above: target.value ? target.valueAsNumber : null });
  $("#interpolate").onclick = fillBetween;
  $("#method").onchange = ({ target }) => update({ method: target.value });
  $("#radius").oninput = ({ target }) => update({ radiusMm: target.valueAsNumber });
  $("#ball").onchange = ({ target }) => update({ ball: target.checked });
}
