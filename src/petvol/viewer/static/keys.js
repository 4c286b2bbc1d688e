// The keyboard.

import { hideMessage, say } from "./bubble.js";
import { $ } from "./dom.js";
import { cancelDrag, zoom } from "./gestures.js";
import { sign } from "./review.js";
import { act, select } from "./steps.js";
import { state, update } from "./store.js";
import { resizeBrush } from "./tools.js";
import { moveInWorklist } from "./worklist.js";

const TYPING = "input:not([type=range], [type=checkbox])";
const STEERING = /^(enter|shift|arrow.*)$/;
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

export function setUpKeys(panes) {
  releaseControls();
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
    i: sending("interpolate"),
    n: (event) => act({ action: event.shiftKey ? "labelled" : "organs" }),
    pageup: () => moveInWorklist(-1),
    pagedown: () => moveInWorklist(1),
    enter: (event) => event.repeat || (inControls && state.work.read ? say(LEAVE_CONTROLS) : sign()),
    h: () => update({ contours: !state.contours }),
    delete: () => state.selected && act({ action: "remove", number: state.selected }),
    escape() {
      hideMessage();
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
    const steering = key.startsWith("arrow") && event.target.matches("input, select");
    const pressing = key === "enter" && event.target.matches("button, select, a");
    if (steering || pressing || event.target.matches(TYPING) || $("dialog[open]")) return;
    const altGraph = event.getModifierState("AltGraph"); // many keyboards need it for [ and ]
    const control = !altGraph && (event.ctrlKey || event.metaKey);
    const button = $(`[data-key="${CSS.escape(key)}"]`);
    const react = control ? withControl[key] : (plain[key] ?? button?.onclick);
    if (!react || (event.altKey && !altGraph && !"[]".includes(key))) return;
    event.preventDefault();
    react(event);
  });
}
