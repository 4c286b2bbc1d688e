// The list of lesions. The selected one opens, to show its controls.

import { $, element, figure, options } from "./dom.js";
import { overlayColour } from "./marks.js";
import { act, goTo } from "./steps.js";
import { state, watch } from "./store.js";

const OWN_CONTOURS = ["given", "manual"];
const AMBIGUOUS = "A very different outline is nearly as likely. Try Smaller and Larger.";

export const uptakeName = (what) => (state.scan.unit.startsWith("SUV") ? `SUV${what}` : what);

function figures(row) {
  const names = { max: uptakeName("max"), peak: "peak", mean: "mean", tlg: "TLG" };
  const shown = Object.entries(names).map(([key, name]) =>
    element("span", {}, `${name} `, element("b", { className: key }, figure(row[key]))),
  );
  return element("span", { className: "figures" }, shown);
}

function estimate(row) {
  const [middle, low, high] = ["", "_low", "_high"].map((end) => figure(row[`estimate${end}_ml`]));
  const title = "The sub-voxel volume, with its 90% interval";
  return element(
    "span",
    { className: "estimate", title },
    "Estimate ",
    element("b", {}, `${middle} mL`),
    ` (90%: ${low}–${high})`,
  );
}

function summary(row) {
  const number = row.lesion;
  const merging = state.tool === "merge" && state.selected && state.selected !== number;
  return element(
    "button",
    {
      className: "summary",
      onclick: () => (merging ? act({ action: "merge", number }) : goTo(number)),
    },
    element("i", { className: "number" }, String(number)),
    element("span", { className: "name" }, row.name),
    element("span", { className: "tag" }, row.status === "removed" ? "removed" : row.method),
    row.edited && element("span", { className: "tag edited" }, "edited"),
    row.ambiguous &&
      element("span", { className: "tag ambiguous", title: AMBIGUOUS }, "ambiguous"),
    element("b", { className: "volume" }, `${figure(row.volume_ml)} mL`),
    row.status !== "removed" && [figures(row), row.estimate_ml !== null && estimate(row)],
  );
}

function overlay(row, { method, volume_ml, mean }) {
  const swatch = element("i", { className: "swatch" });
  swatch.style.background = overlayColour(row, method);
  const onclick = () => act({ action: "overlay", number: row.lesion, method });
  return element(
    "div",
    { className: "overlay" },
    swatch,
    element("span", {}, method),
    `${figure(volume_ml)} mL · mean ${figure(mean)}`,
    element("button", { className: "quiet", ariaLabel: `Stop showing ${method}`, onclick }, "×"),
  );
}

function controls(row) {
  const step = (action, more) => act({ action, number: row.lesion, ...more });
  const button = (label, action, title = "") =>
    element("button", { title, onclick: () => step(action) }, label);
  if (row.status === "removed")
    return element("div", { className: "controls" }, button("Restore", "remove"));

  const menu = (action, label, first, names) =>
    element(
      "select",
      { ariaLabel: label, onchange: ({ target }) => step(action, { method: target.value }) },
      first && element("option", { disabled: true, selected: true }, first),
      options(names, first ? null : row.method),
    );
  const byHand = row.edited || OWN_CONTOURS.includes(row.method);
  const shown = [!byHand && row.method, ...row.overlays.map((each) => each.method)];
  const { methods } = state.scan;
  const onchange = ({ target }) => step("rename", { name: target.value });
  return element(
    "div",
    { className: "controls" },
    element("input", { value: row.name, maxLength: 64, ariaLabel: "Name", onchange }),
    button(row.status === "candidate" ? "Remove" : "Delete", "remove"),
    menu("method", "Lesion's method", byHand && "Redraw by…", [
      ...new Set([...methods, ...shown.filter(Boolean)]),
    ]),
    menu(
      "overlay",
      "Overlay a method",
      "Overlay…",
      methods.filter((name) => !shown.includes(name)),
    ),
    element(
      "span",
      { className: "steps" },
      !byHand && [
        button("Smaller", "smaller", "A smaller outline that the click could mean (<)"),
        button("Larger", "larger", "A larger outline that the click could mean (>)"),
      ],
      row.boxed && button("No box", "unbox"),
    ),
    row.overlays.map((each) => overlay(row, each)),
    row.notes && element("p", {}, row.notes),
  );
}

function show() {
  // Replacing a button that is being pressed would swallow its click.
  if ($("#lesions button:active")) return requestAnimationFrame(show);
  const rows = state.work.lesions.toSorted(
    (a, b) => (a.status === "removed") - (b.status === "removed"),
  );
  const items = rows.map((row) => {
    const selected = row.lesion === state.selected;
    const className = `${row.status}${selected ? " selected" : ""}`;
    return element("li", { className }, summary(row), selected && controls(row));
  });
  const empty = element(
    "p",
    { className: "empty" },
    "No lesions yet. Click one in any view to outline it.",
  );
  $("#lesions").replaceChildren(...(items.length ? items : [empty]));
  $("#lesions .selected")?.scrollIntoView({ block: "nearest" });
}

export function setUpLesionList() {
  watch(["work", "selected", "tool"], show);
}
