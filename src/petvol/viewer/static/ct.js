// The CT under the PET: its slices, its window, and the choice of PET, fusion or CT.

import { get } from "./api.js";
import { say } from "./bubble.js";
import { $, $$, clamp } from "./dom.js";
import { state, update, watch } from "./store.js";

const NOT_COVERED = -(2 ** 15);
const KEPT_SLICES = 4;
const RETRY_MS = 200;
const MAX_HU = 30000;
const STORED = "ct display"; // in the tab's storage, so that it holds from one scan to the next

/** Fills `rgba` with the grey of each CT number. It stays clear where there is no CT. */
function shade(hu, rgba, level, width) {
  const [gain, offset] = [255 / width, 128 - (255 * level) / width];
  for (let i = 0; i < hu.length; i++) {
    const grey = Math.min(Math.max((hu[i] * gain + offset) | 0, 0), 255);
    if (hu[i] !== NOT_COVERED) rgba[i] = (grey * 0x010101) | 0xff000000;
  }
}

/** One slice in Hounsfield units. `area` places it on the PET slice, in that slice's pixels. */
class CtSlice {
  #picture = null;

  constructor({ body, shape, area }) {
    Object.assign(this, { hu: new Int16Array(body), shape, area });
  }

  /** The CT number at a position in the PET slice's pixels, if the CT covers it. */
  valueAt(position) {
    const [row, column] = position.map((at, i) => Math.floor(((at - this.area[i]) / this.area[i + 2]) * this.shape[i]));
    const value = column >= 0 && column < this.shape[1] ? this.hu[row * this.shape[1] + column] : undefined;
    return value === NOT_COVERED ? undefined : value;
  }

  /** A canvas with the slice in the current window. */
  get picture() {
    if (this.#picture?.window !== state.ctWindow) {
      const [rows, columns] = this.shape;
      const pixels = new ImageData(columns, rows);
      shade(this.hu, new Int32Array(pixels.data.buffer), ...state.ctWindow);
      const canvas = this.#picture?.canvas ?? new OffscreenCanvas(columns, rows);
      canvas.getContext("2d").putImageData(pixels, 0, 0);
      this.#picture = { window: state.ctWindow, canvas };
    }
    return this.#picture.canvas;
  }
}

/** The CT of one pane. If the server is still reading it, `onloaded` is called once it has. */
export class CtSource {
  version = 1; // goes up when the slices that were answered without the CT become out of date
  #kept = new Map();
  #waiting = false;

  constructor(of, axis, onloaded) {
    Object.assign(this, { of, axis, onloaded });
  }

  /** The `ct` of a slice or, if there is none to show, a `ctNote`. */
  async slice(index) {
    const ct = this.#kept.get(index) ?? (await this.#request(index));
    if (!(ct instanceof CtSlice)) return { ctNote: ct };
    this.#kept.delete(index);
    this.#kept.set(index, ct);
    if (this.#kept.size > KEPT_SLICES) this.#kept.delete(this.#kept.keys().next().value);
    return { ct };
  }

  #get = (index) => get("ct", { of: this.of, axis: this.axis, index });

  async #request(index) {
    const answer = await this.#get(index);
    if (answer.shape) return new CtSlice(answer);
    if (answer.problem) showProblem(this.of, answer.problem);
    if (answer.loading && !this.#waiting) this.#wait(index).catch((error) => say(error.message));
    return answer.loading ? "Loading the CT…" : "No CT";
  }

  async #wait(index) {
    this.#waiting = true;
    do await new Promise((resume) => setTimeout(resume, RETRY_MS));
    while ((await this.#get(index)).loading);
    this.#waiting = false;
    this.version++;
    this.onloaded();
  }
}

function showProblem(of, problem) {
  const line = $(`#ct-problems [data-of=${of}]`);
  line.hidden = false;
  line.textContent = of === "baseline" ? `Baseline: ${problem}` : problem;
  if (state.scan.cts.every((each) => !$(`#ct-problems [data-of=${each}]`).hidden)) {
    $("#fusion").hidden = true;
    update(layersOf("pet"));
  }
}

const layersOf = (layers) => ({ layers, colours: layers === "pet" ? "inverse" : "hot" });

function choose(changes) {
  if ($("#fusion").hidden) return;
  update(changes);
  const { layers, ctWindow, blend } = state;
  withStorage((storage) => storage.setItem(STORED, JSON.stringify({ layers, ctWindow, blend })));
}

/** A browser that blocks cookies refuses storage too. Each scan then opens with the defaults. */
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

/** The part of the state that the panes need before they ask for their first pictures. */
export function ctDisplay(scan) {
  if (!scan.cts.length) return {};
  const stored = { layers: "fused", ...JSON.parse(withStorage((storage) => storage.getItem(STORED))) };
  return { ctWindow: presetOf($("#ct-preset option")), ...stored, ...layersOf(stored.layers) };
}

const presetOf = (option) => option.value.split(",").map(Number);

/** A window also brings the CT into view. */
function chooseWindow([level, width]) {
  const ctWindow = [clamp(Math.round(level), -MAX_HU, MAX_HU), clamp(Math.round(width), 1, 2 * MAX_HU)];
  choose({ ctWindow, ...(state.layers === "pet" && layersOf("fused")) });
}

function typedWindow() {
  const [level, width] = [$("#ct-level").valueAsNumber, $("#ct-width").valueAsNumber];
  if (Number.isFinite(level) && width >= 1) return chooseWindow([level, width]);
  say("Give the CT's level in HU, and a width of at least 1.");
  showWindow();
}

function showWindow() {
  [$("#ct-level").value, $("#ct-width").value] = state.ctWindow;
  const preset = $$("#ct-preset option").find(({ value }) => value === `${state.ctWindow}`);
  $("#ct-preset").value = preset?.value ?? "";
}

/** A drag that sets the window: rightwards widens it, and upwards darkens it, as for the PET. */
export function ctWindowing(start) {
  const [level, width] = state.ctWindow;
  const range = Math.max(width, 100);
  return ({ x, y }) =>
    chooseWindow([level + ((start.y - y) / 400) * range, width + range * Math.expm1((x - start.x) / 200)]);
}

export function setUpCt() {
  $("#fusion").hidden = false;
  for (const button of $$("[data-layers]")) {
    button.onclick = () => button.dataset.layers === state.layers || choose(layersOf(button.dataset.layers));
    watch(["layers"], () => (button.ariaPressed = button.dataset.layers === state.layers));
  }
  watch(["layers"], () => ($("#blend").disabled = state.layers !== "fused"));
  $("#blend").value = state.blend;
  $("#blend").oninput = ({ target }) => choose({ blend: target.valueAsNumber });
  $("#ct-preset").onchange = ({ target }) => chooseWindow(presetOf(target));
  for (const option of $$("#ct-preset [data-key]")) option.onclick = () => chooseWindow(presetOf(option));
  $("#ct-level").onchange = $("#ct-width").onchange = typedWindow;
  watch(["ctWindow"], showWindow);
}
