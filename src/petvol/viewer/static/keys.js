// The keyboard.

import { say } from "./bubble.js";
import { $ } from "./dom.js";
import { cancelDrag, zoom } from "./gestures.js";
import { sign } from "./review.js";
import { act, select } from "./steps.js";
import { state, update } from "./store.js";
import { fillBetween, resizeBrush } from "./tools.js";
import { moveInWorklist } from "./worklist.js";

const TYPING = "input:not([type=range], [type=checkbox])";
const STEERING = /^(enter|shift|arrow.*)$/;
/** The keys that go on acting while they are held. None of them changes a lesion. */
const REPEATING = /^(arrow.*|[-+=[\]])$/;
const LEAVE_CONTROLS = "To sign, press Esc and then Enter.";

/**
 * Whether the last key went to a control. A control that is redrawn loses the focus, and the Enter
 * that was meant for it must not sign.
 */
let inControls = false;

/** A control loses the focus after a click, so that shortcuts work. After Tab it keeps it. */
function releaseControls() {
  let byMouse = false;
  const release = () => {
    const focused = document.activeElement;
    if (byMouse && focused.matches("button, input, select") && !focused.matches(`${TYPING}, dialog *`))
      focused.blur();
  };
  addEventListener("pointerdown", () => (byMouse = true), { capture: true });
  addEventListener("change", release);
  addEventListener("click", ({ target }) => target.closest("select") || release());
  $("#panes").addEventListener("pointermove", release);
  $("#panes").addEventListener("pointerdown", () => document.activeElement.blur());
  addEventListener("keydown", ({ key, target }) => {
    if (key === "Tab") byMouse = false;
    if (["Enter", "Escape"].includes(key) && target.matches(`${TYPING}:not(dialog *)`)) target.blur();
  });
}

/** Whether a key is the focused control's own. A number field needs no letter, not even E. */
function isForControl({ target }, key) {
  if (target.matches("[type=number]")) return !/^[a-z[\]<>]$/.test(key);
  if (key.startsWith("arrow")) return target.matches("input, select");
  return target.matches(TYPING) || (key === "enter" && target.matches("button, select, a"));
}

/** Chromium in English drops a decimal comma, so that 2,5 would become 25. */
function acceptDecimalComma(event) {
  if (event.key !== "," || !event.target.matches("[type=number]")) return;
  event.preventDefault();
  document.execCommand("insertText", false, ".");
}

export function setUpKeys(panes) {
  releaseControls();
  addEventListener("keydown", acceptDecimalComma);
  const pointed = () => panes.find((pane) => pane.pointer);
  const sending = (action) => () => act({ action });
  const plain = {
    arrowup: () => (pointed() ?? panes[0]).step(-1),
    arrowdown: () => (pointed() ?? panes[0]).step(1),
    "+": () => zoom(panes, 1, pointed()),
    "=": () => zoom(panes, 1, pointed()),
    "-": () => zoom(panes, -1, pointed()),
    ",": sending("smaller"),
    "<": sending("smaller"),
    ".": sending("larger"),
    ">": sending("larger"),
    "[": () => resizeBrush(-1),
    "]": () => resizeBrush(1),
    i: fillBetween,
    n: (event) => act({ action: event.shiftKey ? "labelled" : "organs" }),
    pageup: () => moveInWorklist(-1),
    pagedown: () => moveInWorklist(1),
    enter: () => (inControls && state.work.read ? say(LEAVE_CONTROLS) : sign()),
    h: () => update({ contours: !state.contours }),
    delete: sending("delete"),
    escape() {
      document.activeElement.blur();
      if (!cancelDrag()) select(null);
    },
  };
  const withControl = {
    z: (event) => act({ action: event.shiftKey ? "redo" : "undo" }),
    y: () => act({ action: "redo" }),
  };
  addEventListener("pointerdown", () => (inControls = false), { capture: true });
  addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    const toControl = event.target !== document.body;
    if (key === "escape" || !(toControl || STEERING.test(key))) inControls = false;
    else if (toControl) inControls = true;
    if (event.repeat && key === "enter" && !event.target.matches("textarea")) event.preventDefault();
    if (isForControl(event, key) || $("dialog[open]")) return;
    const altGraph = event.getModifierState("AltGraph"); // many keyboards need it for [ and ]
    const control = !altGraph && (event.ctrlKey || event.metaKey);
    const button = $(`[data-key="${CSS.escape(key)}"]`);
    const react = control ? withControl[key] : (plain[key] ?? button?.onclick);
    if (!react || (event.altKey && !altGraph && !"[]".includes(key))) return;
    event.preventDefault();
    if (event.target.matches("[type=number]")) {
      event.target.blur();
      inControls = false;
    }
    if (!event.repeat || REPEATING.test(key)) react(event);
  });
}
