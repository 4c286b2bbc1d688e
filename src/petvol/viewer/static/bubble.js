// A message beside the click that caused it.

import { $, clamp } from "./dom.js";

const bubble = $("#bubble");
const GAP = 14;
const READING_MS = 2000;
const MODIFIERS = ["Shift", "Control", "Alt", "Meta"];
let lastClick = { x: innerWidth / 2, y: 90 };
let [shownAt, expiry] = [0, null];

/** Where the reader last pressed. Read it when a step starts, since the answer comes later. */
export const lastClickPosition = () => lastClick;

export function say(text, at = lastClickPosition(), kind = "refusal") {
  clearTimeout(expiry);
  shownAt = performance.now();
  Object.assign(bubble, { textContent: text, className: kind, hidden: false });
  bubble.style.left = bubble.style.top = 0;
  const { width, height } = bubble.getBoundingClientRect();
  const left = at.x + GAP + width < innerWidth ? at.x + GAP : at.x - GAP - width;
  bubble.style.left = `${Math.max(left, 4)}px`;
  bubble.style.top = `${clamp(at.y + GAP, 4, innerHeight - height - 4)}px`;
}

function hideMessage() {
  bubble.hidden = true;
}

/** Hides the message once there has been time to read it, as when a queued step follows a refusal. */
export function expireMessage() {
  clearTimeout(expiry);
  expiry = setTimeout(hideMessage, shownAt + READING_MS - performance.now());
}

addEventListener("keydown", ({ key, repeat }) => repeat || MODIFIERS.includes(key) || hideMessage(), {
  capture: true,
});

addEventListener("pointerdown", ({ clientX: x, clientY: y }) => (lastClick = { x, y }), { capture: true });
// The second press of a double-click takes no step, so it leaves the first one's message.
addEventListener("mousedown", ({ detail }) => detail > 1 || hideMessage(), { capture: true });
