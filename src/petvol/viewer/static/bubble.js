// A message beside the click that caused it.

import { $, clamp } from "./dom.js";

const bubble = $("#bubble");
const GAP = 14;
let lastClick = { x: innerWidth / 2, y: 90 };

/** Where the reader last pressed. Read it when a step starts, since the answer comes later. */
export const lastClickPosition = () => lastClick;

export function say(text, at = lastClickPosition(), kind = "refusal") {
  Object.assign(bubble, { textContent: text, className: kind, hidden: false });
  bubble.style.left = bubble.style.top = 0;
  const { width, height } = bubble.getBoundingClientRect();
  const left = at.x + GAP + width < innerWidth ? at.x + GAP : at.x - GAP - width;
  bubble.style.left = `${Math.max(left, 4)}px`;
  bubble.style.top = `${clamp(at.y + GAP, 4, innerHeight - height - 4)}px`;
}

export function hideMessage() {
  bubble.hidden = true;
}

addEventListener(
  "pointerdown",
  (event) => {
    lastClick = { x: event.clientX, y: event.clientY };
    if (event.target !== bubble) hideMessage();
  },
  { capture: true },
);
