// The keyboard.

import { hush } from "./bubble.js";
import { $ } from "./dom.js";
import { zoom } from "./gestures.js";
import { act } from "./steps.js";
import { state, update } from "./store.js";

const TYPING = "input:not([type=range], [type=checkbox]), select";

export function setUpKeys(panes) {
  const hovered = () => panes.find((pane) => pane.pointer) ?? panes[0];
  const [smaller, larger] = ["smaller", "larger"].map((action) => () => act({ action }));
  const plain = {
    arrowup: () => hovered().step(-1),
    arrowdown: () => hovered().step(1),
    "+": () => zoom(panes, 1),
    "=": () => zoom(panes, 1),
    "-": () => zoom(panes, -1),
    ",": smaller,
    "<": smaller,
    ".": larger,
    ">": larger,
    h: () => update({ contours: !state.contours }),
    delete: () => state.selected && act({ action: "remove", number: state.selected }),
    escape() {
      hush();
      update({ selected: null });
    },
  };
  const withControl = {
    z: (event) => act({ action: event.shiftKey ? "redo" : "undo" }),
    y: () => act({ action: "redo" }),
  };
  addEventListener("keydown", (event) => {
    if (event.altKey || event.target.matches(TYPING) || $("dialog[open]")) return;
    const key = event.key.toLowerCase();
    const tool = $(`[data-key="${CSS.escape(key)}"]`);
    const react = event.ctrlKey || event.metaKey ? withControl[key] : (plain[key] ?? tool?.onclick);
    if (!react) return;
    event.preventDefault();
    react(event);
  });
}
