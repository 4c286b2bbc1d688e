// Drawing over a picture, in screen pixels.

import { lesionNumbered, state } from "./store.js";

const COLOURS = {
  lesion: "#12b76a",
  selected: "#2196ff",
  baseline: "#b86bff",
  other: "#ff3df0",
  removed: "#8e9aa8",
  box: "#f5a623",
  exclude: "#e5484d",
};
const DASHES = { solid: [], dashed: [5, 5], dotted: [0.1, 4] };
const FONT = 'system-ui, "Segoe UI", "Liberation Sans", sans-serif';
const TINT = "30"; // the fill's opacity, in hexadecimal
const NUDGE_PX = 2.5;

const styles = new Map();

/** Black round a light colour and white round a dark one, so that it shows on any colour map. */
export function casingOf(colour) {
  const green = parseInt(colour.slice(3, 5), 16); // it carries most of a colour's lightness
  return green > 150 ? "#000c" : "#fffc";
}

/** The `colour` and `line` of an overlaid method: the first that is free, for as long as it shows. */
export function overlayStyle(method) {
  const shown = lesionNumbered(state.selected).overlays.map((each) => each.method);
  const offered = state.scan.overlay_styles;
  for (const name of styles.keys()) if (!shown.includes(name)) styles.delete(name);
  for (const name of shown.filter((each) => !styles.has(each))) {
    const taken = [...styles.values()];
    styles.set(name, offered.find((style) => !taken.includes(style)) ?? offered.at(-1));
  }
  return styles.get(method);
}

function colourOf({ kind, number }) {
  return kind === "lesion" && number === state.selected ? COLOURS.selected : COLOURS[kind];
}

/** Whether an outline is drawn. Boxes and other methods' contours are for the selected lesion only. */
function isShown({ kind, number, method }) {
  if (!["box", "overlay"].includes(kind)) return true;
  if (number !== state.selected) return false;
  return kind === "box" || (overlayStyle(method) && [null, method].includes(state.singledOut));
}

/**
 * Each overlay is moved a little, in turn to either side, so that shared edges show every colour.
 */
export function drawOutlines(context, outlines, placement, dark) {
  const placed = (shape, nudge = 0) => {
    const path = new Path2D();
    path.addPath(shape, new DOMMatrix().translate(nudge, nudge).multiply(placement));
    return path;
  };
  const [lines, casings] = [[], []];
  let overlays = 0;
  for (const outline of outlines.filter(isShown)) {
    const overlaid = outline.kind === "overlay";
    const { colour, line } = overlaid ? overlayStyle(outline.method) : { colour: colourOf(outline), line: "solid" };
    if (outline.area) {
      context.fillStyle = colour + TINT;
      context.fill(placed(outline.fill));
    }
    const turn = overlaid ? ++overlays : 0;
    const path = placed(outline.shape, (-1) ** turn * Math.ceil(turn / 2) * NUDGE_PX);
    const bold = outline.number === state.selected && outline.kind !== "box" && placement.a > 3;
    const width = outline.kind === "other" ? 4 : bold ? 2 : 1.5;
    lines.push({ path, colour, line, width });
    const casing = overlaid ? casingOf(colour) : dark && "#000c";
    if (casing) casings.push({ path, colour: casing, line: "solid", width: width + 1.5 });
  }
  context.save();
  context.lineCap = "square";
  for (const { path, colour, line, width } of [...casings, ...lines]) {
    Object.assign(context, { strokeStyle: colour, lineWidth: width });
    context.setLineDash(DASHES[line]);
    context.stroke(path);
  }
  context.restore();
}

export const labelWidth = (number) => 8 + 7 * String(number).length;

export function drawNumber(context, outline, { x, y }) {
  const width = labelWidth(outline.number);
  context.fillStyle = colourOf(outline);
  context.beginPath();
  context.roundRect(x, y - 7, width, 15, 7);
  context.fill();
  Object.assign(context, { font: `600 10px ${FONT}`, textAlign: "center", fillStyle: "#fff" });
  context.fillText(outline.number, x + width / 2, y + 4);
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
  for (let angle = 0; angle < 2 * Math.PI; angle += Math.PI / 2) {
    const [dx, dy] = [Math.cos(angle), Math.sin(angle)];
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

export const LIVER_RADIUS_MM = 15;
export const AORTA_RADIUS_MM = 5;

/** The aorta's cylinder from the side. It is twice as long as it is wide. */
export function drawCylinder(context, { x, y }, radius) {
  Object.assign(context, { strokeStyle: COLOURS.box, lineWidth: 1.5 });
  context.strokeRect(x - radius, y - 2 * radius, 2 * radius, 4 * radius);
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
  const route = { stroke: [first, ...points], loop: [...points, first], line: [first, last] };
  for (const { x, y } of route[shape] ?? []) context.lineTo(x, y);
  context.stroke();
}
