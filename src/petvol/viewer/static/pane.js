// A picture on a canvas, in true proportions, with zoom and pan.

import { latest } from "./api.js";
import { say } from "./bubble.js";
import { $, clamp } from "./dom.js";
import { drawOutlines, drawText } from "./marks.js";
import { noticeRevision } from "./steps.js";
import { state, watch } from "./store.js";

const MARGIN_PX = 44;

function decode(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
  return createImageBitmap(new Blob([bytes]));
}

/** A subclass defines `fetch`, `home` (the default view) and `drawMarks`. Pairs are (y, x). */
export class Pane {
  shown = null; // the last picture to arrive, with its outlines
  pointer = null;
  sketch = null;
  #resolveFirstShown;
  firstShown = new Promise((resolve) => (this.#resolveFirstShown = resolve));
  #needsPaint = false;
  #prefetched = null; // the picture that the reader will probably want next

  /** A `baseline` pane is read-only. It shares zoom and pan with its `twin` on the follow-up. */
  constructor(root, twin = null) {
    Object.assign(this, { root, twin, baseline: Boolean(twin) });
    if (twin) Object.assign(twin, { twin: this });
    this.view = twin?.view ?? { zoom: 1, pan: [0, 0], angle: 0 }; // pan is in mm from home
    this.canvas = $("canvas", root);
    this.refresh = latest(() => this.#load().catch((error) => say(error.message)));
    new ResizeObserver(() => this.draw()).observe(root);
    watch(["cursor", "selected", "contours", "blend", "layers", "ctWindow", "tool", "radiusMm", "work"], () => this.draw());
  }

  /** Which image the server is asked for. */
  get source() {
    return { of: this.baseline ? "baseline" : state.unharmonised ? "unharmonised" : "scan" };
  }

  async #load() {
    const query = this.query();
    const fits = (request) => request?.key === JSON.stringify(query) && request.drawing === state.drawing;
    if (fits(this.shown)) return this.draw();
    this.root.ariaBusy = true;
    const before = this.shown;
    this.shown = await (fits(this.#prefetched) ? this.#prefetched : this.#request(query)).picture;
    this.#paint();
    this.root.ariaBusy = false;
    this.#resolveFirstShown(this.shown);
    this.onshown?.();
    const next = before && this.predict?.(before);
    this.#prefetched = next && this.#request(next);
    this.#prefetched?.picture.catch(() => (this.#prefetched = null));
  }

  /** Asks the server for a picture, which stays valid until the query or the outlines change. */
  #request(query) {
    const request = { key: JSON.stringify(query), drawing: state.drawing };
    const picture = this.fetch(query).then(async (answer) => {
      const image = await decode(answer.image);
      for (const outline of answer.outlines) {
        if (this.baseline && outline.kind === "lesion") outline.kind = "baseline";
        Object.assign(outline, { shape: new Path2D(outline.path), fill: new Path2D(outline.area) });
      }
      noticeRevision(answer.revision);
      return { ...request, ...query, ...answer, image };
    });
    return { ...request, picture };
  }

  /** Screen pixels to a millimetre. */
  get scale() {
    const [height, width] = this.home.sizeMm;
    const { clientHeight, clientWidth } = this.root;
    const fit = Math.min((clientHeight - MARGIN_PX) / height, clientWidth / width);
    return this.view.zoom * Math.max(fit, 0.01);
  }

  /** From the picture's pixels to the screen's. */
  get placement() {
    const [y, x] = this.home.centreMm.map((mm, i) => mm + this.view.pan[i]);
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
    this.view.pan = [this.view.pan[0] - dy / this.scale, this.view.pan[1] - dx / this.scale];
    this.draw();
    this.twin?.draw();
  }

  /** Zooms so that `anchor`, on the screen, stays where it is. */
  zoomBy(factor, anchor) {
    const fixed = this.toPicture(anchor);
    this.view.zoom = clamp(this.view.zoom * factor, 0.5, 40);
    const moved = this.toScreen(fixed);
    this.panBy(anchor.x - moved.x, anchor.y - moved.y);
  }

  fit() {
    Object.assign(this.view, { zoom: 1, pan: [0, 0] });
    this.draw();
  }

  /** Paints once before the next frame, however often it is asked. */
  draw() {
    if (!this.#needsPaint) requestAnimationFrame(() => this.#needsPaint && this.#paint());
    this.#needsPaint = true;
  }

  #paint() {
    this.#needsPaint = false;
    const { clientWidth: width, clientHeight: height } = this.root;
    if (!this.shown || !width) return;
    const { image, ct, outlines, colours } = this.shown;
    const size = {
      width: Math.round(width * devicePixelRatio),
      height: Math.round(height * devicePixelRatio),
    };
    if (this.canvas.width !== size.width || this.canvas.height !== size.height)
      Object.assign(this.canvas, size);
    const context = this.canvas.getContext("2d", { alpha: false });
    const blend = ct && state.layers === "ct" ? 0 : state.blend;
    const dark = colours !== "inverse" || Boolean(ct && !blend);
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.fillStyle = dark ? "#000" : "#fff";
    context.fillRect(0, 0, width, height);

    const { a, d, e, f } = this.placement;
    const area = [e, f, a * image.width, d * image.height];
    context.save();
    if (ct) {
      const [top, left, rows, columns] = ct.area;
      context.globalAlpha = Math.min(2 - 2 * blend, 1);
      context.drawImage(ct.picture, e + a * left, f + d * top, a * columns, d * rows);
      context.globalAlpha = Math.min(2 * blend, 1);
      context.globalCompositeOperation = dark ? "screen" : "multiply";
    }
    context.drawImage(image, ...area);
    context.restore();
    if (state.contours) drawOutlines(context, outlines, this.placement, dark);
    this.drawMarks(context);

    const places = [
      [12, height / 2],
      [width - 12, height / 2],
      [width / 2, 16],
      [width / 2, height - 8],
    ];
    places.forEach(([x, y], i) => drawText(context, this.letters[i], x, y, { dark, bold: true }));
    const titles = { baseline: state.work.baseline?.time_point, unharmonised: "not harmonised" };
    drawText(context, titles[this.shown.of] ?? "", 8, 31, { align: "left", dark });
    drawText(context, this.title, 8, 16, { align: "left", dark, bold: true });
    drawText(context, this.position, 8, height - 8, { align: "left", dark });
    drawText(context, this.shown.ctNote ?? "", width - 8, height - 8, { align: "right", dark });
  }
}
