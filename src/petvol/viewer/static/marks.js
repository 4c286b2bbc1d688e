// Drawing over a picture, in screen pixels.

import { state } from "./store.js";

const COLOURS = {
  lesion: "#12b76a",
  selected: "#2196ff",
  removed: "#8e9aa8",
  box: "#f5a623",
  exclude: "#e5484d",
};
const OVERLAY_COLOURS = ["#ff4fa3", "#f58700", "#a970ff", "#00b8c4", "#c2ad00", "#ff5c47"];
const FONT = 'system-ui, "Segoe UI", "Liberation Sans", sans-serif';

export function overlayColour(lesion, method) {
  const index = lesion.overlays.findIndex((overlay) => overlay.method === method);
  return OVERLAY_COLOURS[Math.max(index, 0) % OVERLAY_COLOURS.length];
}

function colourOf({ kind, number, method }) {
  const lesion = state.work.lesions.find((row) => row.lesion === number);
  if (kind === "overlay" && lesion) return overlayColour(lesion, method);
  return kind === "lesion" && number === state.selected ? COLOURS.selected : COLOURS[kind];
}

/** Boxes and other methods' contours show for the selected lesion only. */
export function drawOutlines(context, outlines, placement) {
  context.lineCap = "square";
  for (const outline of outlines) {
    const selected = outline.number === state.selected;
    if (!selected && ["box", "overlay"].includes(outline.kind)) continue;
    const path = new Path2D();
    const nudge = outline.kind === "overlay" ? 1.5 : 0; // so that shared edges show both colours
    path.addPath(outline.shape, new DOMMatrix().translate(nudge, nudge).multiply(placement));
    context.strokeStyle = colourOf(outline);
    context.lineWidth = selected && outline.kind === "lesion" && placement.a > 3 ? 2 : 1.25;
    context.stroke(path);
  }
}

export function drawNumber(context, outline, { x, y }) {
  context.fillStyle = colourOf(outline);
  context.beginPath();
  context.roundRect(x, y - 7, outline.number > 9 ? 22 : 15, 15, 7);
  context.fill();
  Object.assign(context, { font: `600 10px ${FONT}`, textAlign: "center", fillStyle: "#fff" });
  context.fillText(outline.number, x + (outline.number > 9 ? 11 : 7.5), y + 4);
}

export function drawText(context, text, x, y, { align = "center", dark, bold }) {
  Object.assign(context, {
    font: `${bold ? 600 : 400} 12px ${FONT}`,
    textAlign: align,
    lineJoin: "round",
    lineWidth: 3,
    strokeStyle: dark ? "#000" : "#fff",
    fillStyle: dark ? "#c9d2dc" : "#475463",
  });
  context.strokeText(text, x, y);
  context.fillText(text, x, y);
}

/** Lines that stop short of the point, so that they hide no lesion. */
export function drawCrosshair(context, { x, y }, reach) {
  const gap = 14;
  Object.assign(context, { strokeStyle: "#2196ff99", lineWidth: 1 });
  context.beginPath();
  for (const [dx, dy] of [
    [1, 0],
    [-1, 0],
    [0, 1],
    [0, -1],
  ]) {
    context.moveTo(x + dx * gap, y + dy * gap);
    context.lineTo(x + dx * reach, y + dy * reach);
  }
  context.stroke();
}

/** A point to include, as a plus, or to exclude, as a minus. */
export function drawPoint(context, { x, y }, include) {
  context.fillStyle = include ? COLOURS.lesion : COLOURS.exclude;
  context.beginPath();
  context.arc(x, y, 6, 0, 2 * Math.PI);
  context.fill();
  context.fillStyle = "#fff";
  context.fillRect(x - 4, y - 1, 8, 2);
  if (include) context.fillRect(x - 1, y - 4, 2, 8);
}

export function drawCircle(context, { x, y }, radius) {
  Object.assign(context, { strokeStyle: COLOURS.box, lineWidth: 1.5 });
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  context.stroke();
}

/** A drag that the server has not answered yet. */
export function drawSketch(context, { shape, points }, radius) {
  const [first, last] = [points[0], points.at(-1)];
  const wide = shape === "stroke";
  Object.assign(context, {
    strokeStyle: wide ? `${COLOURS.box}66` : COLOURS.box,
    lineWidth: wide ? 2 * radius : 1.5,
    lineCap: "round",
    lineJoin: "round",
  });
  context.beginPath();
  if (shape === "rectangle") context.rect(first.x, first.y, last.x - first.x, last.y - first.y);
  else for (const { x, y } of wide ? [first, ...points] : [first, last]) context.lineTo(x, y);
  context.stroke();
}
