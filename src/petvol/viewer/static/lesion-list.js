// The list of lesions. A row is rebuilt only when it changes, and its name field is kept.

import { $, element, figure } from "./dom.js";
import { controls, nameField } from "./lesion-controls.js";
import { act, goTo } from "./steps.js";
import { state, watch } from "./store.js";

const AMBIGUOUS = "A very different contour is nearly as likely. Try Smaller and Larger.";
const PROBABLE = "It counts in the total until you remove it. Select it to overrule the label.";
const items = new Map();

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

function organ(row) {
  return row.organ_certain
    ? element("span", { className: "tag organ" }, row.organ)
    : element("span", { className: "tag probable", title: PROBABLE }, `probably ${row.organ}`);
}

function site({ site, likelihood }) {
  const likely = likelihood && ` · likelihood ${likelihood.toFixed(2)}`;
  return element("span", { className: "site" }, site, likely);
}

function summary(row) {
  const number = row.lesion;
  const merging = () => state.tool === "merge" && state.selected && state.selected !== number;
  return element(
    "button",
    {
      className: "summary",
      onclick: () => (merging() ? act({ action: "merge", number }) : goTo(number)),
    },
    element("i", { className: "number" }, String(number)),
    element("span", { className: "name" }, row.name),
    (!row.organ || row.status === "removed") &&
      element("span", { className: "tag" }, row.status === "removed" ? "removed" : row.method),
    row.organ && row.status !== "removed" && organ(row),
    row.edited && element("span", { className: "tag edited" }, "edited"),
    row.ambiguous &&
      element("span", { className: "tag ambiguous", title: AMBIGUOUS }, "ambiguous"),
    element("b", { className: "volume" }, `${figure(row.volume_ml)} mL`),
    row.status !== "removed" && [row.site && site(row), figures(row), row.estimate_ml !== null && estimate(row)],
  );
}

function item(row) {
  if (!items.has(row.lesion)) items.set(row.lesion, { li: element("li") });
  const known = items.get(row.lesion);
  const selected = row.lesion === state.selected;
  const { li } = known;
  if (known.row !== row || known.selected !== selected) {
    li.className = `${row.status}${selected ? " selected" : ""}`;
    const named = selected && row.status !== "removed";
    const name = named && ($("input", li) ?? nameField(row.lesion));
    for (const child of [...li.children]) if (child !== name) child.remove();
    if (name && !name.isConnected) li.append(name);
    if (name && name !== document.activeElement) name.value = row.name;
    li.prepend(summary(row));
    if (selected) li.append(controls(row));
    Object.assign(known, { row, selected });
  }
  return li;
}

function show() {
  // Replacing a button that is being pressed would swallow its click.
  if ($("#lesions button:active")) return requestAnimationFrame(show);
  const appeared = new Set(state.work.baseline?.tracks.flatMap((t) => (t.status === "new" ? t.after : [])));
  const rank = (row) => (row.status === "removed") - appeared.has(row.lesion);
  const rows = state.work.lesions.toSorted((a, b) => rank(a) - rank(b));
  const list = $("#lesions");
  const wanted = new Set(rows.map(item));
  for (const [number, { li }] of items) {
    if (!wanted.has(li) && items.delete(number)) li.remove();
  }
  let next = list.firstElementChild;
  for (const li of wanted) {
    if (li === next) next = next.nextElementSibling;
    else list.insertBefore(li, next);
  }
  $("#no-lesions").hidden = rows.length > 0;
  $("#lesions .selected")?.scrollIntoView({ block: "nearest" });
}

export const setUpLesionList = () => watch(["work", "selected"], show);
