// A picture on a canvas, in true proportions, with zoom and pan.

import { latest } from "./api.js";
import { say } from "./bubble.js";
import { $, clamp } from "./dom.js";
import { drawOutlines, drawText } from "./marks.js";
import { state, watch } from "./store.js";

const MARGIN_PX = 44;

async function decode(address) {
  if (!address) return null;
  const picture = new Image();
  picture.src = address;
  await picture.decode();
  return picture;
}

/** A subclass says what to `fetch`, what `home` is, and draws its own marks. Pairs are (y, x). */
export class Pane {
  shown = null; // the last picture to arrive, with its outlines
  zoom = 1;
  pan = [0, 0]; // millimetres from home
  pointer = null;
  sketch = null;

  constructor(root) {
    this.root = root;
    this.canvas = $("canvas", root);
    this.refresh = latest(() => this.#load().catch((error) => say(error.message)));
    new ResizeObserver(() => this.draw()).observe(root);
    watch(["selected", "contours", "blend", "tool", "radiusMm"], () => this.draw());
  }

  async #load() {
    const wanted = this.query();
    if (JSON.stringify(wanted) === this.asked && state.work === this.shown?.work) return this.draw();
    const work = state.work;
    this.root.ariaBusy = true;
    const answer = await this.fetch(wanted);
    const [image, ct] = await Promise.all([answer.image, answer.ct].map(decode));
    for (const outline of answer.outlines) outline.shape = new Path2D(outline.path);
    this.asked = JSON.stringify(wanted);
    this.shown = { ...wanted, ...answer, image, ct, work };
    this.draw();
    this.root.ariaBusy = false;
    this.onshown?.();
  }

  /** Screen pixels to a millimetre. */
  get scale() {
    const [height, width] = this.home.sizeMm;
    const { clientHeight, clientWidth } = this.root;
    const fit = Math.min((clientHeight - MARGIN_PX) / height, clientWidth / width);
    return this.zoom * Math.max(fit, 0.01);
  }

  /** From the picture's pixels to the screen's. */
  get placement() {
    const [y, x] = this.home.centreMm.map((mm, i) => mm + this.pan[i]);
    return new DOMMatrix()
      .translate(this.root.clientWidth / 2, this.root.clientHeight / 2)
      .scale(this.scale)
      .translate(-x, -y)
      .scale(this.pixelMm[1], this.pixelMm[0]);
  }

  toScreen([row, column]) {
    return this.placement.transformPoint({ x: column, y: row });
  }

  toPicture(point) {
    const { x, y } = this.placement.inverse().transformPoint(point);
    return [y, x];
  }

  panBy(dx, dy) {
    this.pan = [this.pan[0] - dy / this.scale, this.pan[1] - dx / this.scale];
    this.draw();
  }

  /** Zooms so that `anchor`, on the screen, stays where it is. */
  zoomBy(factor, anchor) {
    const fixed = this.toPicture(anchor);
    this.zoom = clamp(this.zoom * factor, 0.5, 40);
    const moved = this.toScreen(fixed);
    this.panBy(anchor.x - moved.x, anchor.y - moved.y);
  }

  fit() {
    Object.assign(this, { zoom: 1, pan: [0, 0] });
    this.draw();
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.root;
    if (!this.shown || !width) return;
    const { image, ct, outlines, colours } = this.shown;
    this.canvas.width = width * devicePixelRatio;
    this.canvas.height = height * devicePixelRatio;
    const context = this.canvas.getContext("2d");
    const dark = Boolean(ct) || colours !== "inverse";
    context.scale(devicePixelRatio, devicePixelRatio);
    context.fillStyle = dark ? "#000" : "#fff";
    context.fillRect(0, 0, width, height);

    const { a, d, e, f } = this.placement;
    const area = [e, f, a * image.width, d * image.height];
    if (ct) context.drawImage(ct, ...area);
    context.globalAlpha = ct ? state.blend : 1;
    context.drawImage(image, ...area);
    context.globalAlpha = 1;
    if (state.contours) drawOutlines(context, outlines, this.placement);
    this.drawMarks(context);

    const places = [[12, height / 2], [width - 12, height / 2], [width / 2, 16], [width / 2, height - 8]];
    places.forEach(([x, y], i) => drawText(context, this.letters[i], x, y, { dark, bold: true }));
    drawText(context, this.title, 8, 16, { align: "left", dark, bold: true });
    drawText(context, this.position, 8, height - 8, { align: "left", dark });
  }
}
