// The controls that appear in the selected lesion's row.

import { button, element, figure, options } from "./dom.js";
import { isEditable } from "./follow-up.js";
import { chooseLink } from "./links.js";
import { casingOf, overlayStyle } from "./marks.js";
import { act, select } from "./steps.js";
import { lesionNumbered, state, update } from "./store.js";

/** The name field. Focusing it selects the lesion, so that a late reply cannot close the field. */
export function nameField(number) {
  return element("input", {
    maxLength: 64,
    ariaLabel: "Name",
    onfocus: () => select(number),
    onchange: ({ target }) => act({ action: "rename", number, name: target.value }),
    onkeydown({ key, target }) {
      if (key === "Escape") target.value = lesionNumbered(number).name;
    },
  });
}

function overlay(row, { method, volume_ml, mean }) {
  const swatch = element("i", { className: "swatch" });
  const { colour, line } = overlayStyle(method);
  Object.assign(swatch.style, { borderTop: `3px ${line} ${colour}`, color: casingOf(colour) });
  const onclick = () => act({ action: "overlay", number: row.lesion, method });
  return element(
    "div",
    {
      className: "overlay",
      onpointerenter: () => update({ singledOut: method }),
      onpointerleave: () => update({ singledOut: null }),
    },
    swatch,
    element("span", {}, method),
    `${figure(volume_ml)} mL · mean ${figure(mean)}`,
    button("×", onclick, { className: "quiet", ariaLabel: `Stop showing ${method}` }),
  );
}

/** Marks a button that takes each of several quick clicks. */
function repeating(made) {
  made.dataset.repeats = "";
  return made;
}

export function controls(row) {
  state.singledOut = null; // a row that is replaced under the pointer is never left
  const step = (action, more) => act({ action, number: row.lesion, ...more });
  const stepButton = (label, action, title = "") => button(label, () => step(action), { title });
  const label = (text, normal) => button(text, () => step("label", { normal }));
  const asLesion = row.organ && label("This is a lesion", false);
  if (row.status === "removed")
    return element("div", { className: "controls" }, stepButton("Restore", "remove"), asLesion);

  const menu = (action, label, first, names) =>
    element(
      "select",
      {
        ariaLabel: label,
        async onchange({ target }) {
          if (!(await step(action, { method: target.value }))) target.value = first || row.method;
        },
      },
      first && element("option", { disabled: true, selected: true }, first),
      options(names, first ? null : row.method),
    );
  const byHand = row.by_hand;
  const shown = [!byHand && row.method, ...row.overlays.map((each) => each.method)];
  const { methods } = state.scan;
  return element(
    "div",
    { className: "controls" },
    element(
      "span",
      { className: "steps judgement" },
      asLesion,
      state.work.whole_body && label("Normal uptake", true),
      isEditable() && state.work.baseline?.aligned && !row.organ && button("At baseline…", () => chooseLink(row.lesion)),
    ),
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
        stepButton("Smaller", "smaller", "Switch to a smaller contour for this click (<)"),
        stepButton("Larger", "larger", "Switch to a larger contour for this click (>)"),
      ].map(repeating),
      row.boxed && stepButton("No box", "unbox"),
      stepButton(row.status === "candidate" ? "Remove" : "Delete", "remove"),
    ),
    row.overlays.map((each) => overlay(row, each)),
    row.notes && element("p", {}, row.notes),
  );
}
