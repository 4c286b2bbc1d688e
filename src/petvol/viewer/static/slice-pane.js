// An axial, coronal or sagittal slice through the shared cursor.

import { get } from "./api.js";
import { CtSource } from "./ct.js";
import { clamp } from "./dom.js";
import {
  AORTA_RADIUS_MM,
  drawCircle,
  drawCrosshair,
  drawCylinder,
  drawPoint,
  drawSketch,
  LIVER_RADIUS_MM,
} from "./marks.js";
import { Pane } from "./pane.js";
import { lesionNumbered, state, update, watch } from "./store.js";
import { TOOLS } from "./tools.js";

const EDGE_PX = 24;

export class SlicePane extends Pane {
  #ct;

  constructor(root, axis, twin) {
    super(root, twin);
    const { planes, spacing_mm, body } = state.scan;
    this.axis = axis;
    this.#ct = new CtSource(this.baseline ? "baseline" : "scan", axis, this.refresh);
    this.letters = planes[axis].letters;
    this.title = planes[axis].name.replace(/^./, (letter) => letter.toUpperCase());
    this.pixelMm = this.inPlane(spacing_mm);
    const spans = this.inPlane(body).map((span, i) => span.map((edge) => edge * this.pixelMm[i]));
    this.home = {
      centreMm: spans.map(([start, stop]) => (start + stop) / 2),
      sizeMm: spans.map(([start, stop]) => stop - start),
    };
    watch(["cursor"], () => !this.baseline && this.view.zoom > 1 && this.#follow());
    watch(["cursor", "window", "colours", "layers", "drawing", "unharmonised"], this.refresh);
    new ResizeObserver(this.refresh).observe(root); // a hidden pane asks for no CT
  }

  inPlane(triple) {
    return triple.filter((_, i) => i !== this.axis);
  }

  query() {
    const [low, top] = state.window;
    return {
      axis: this.axis,
      index: state.cursor[this.axis],
      low,
      top,
      colours: state.colours,
      with_ct: state.layers !== "pet" && this.root.clientWidth > 0 && this.#ct.version,
      ...this.source,
    };
  }

  async fetch(query) {
    const [slice, ct] = await Promise.all([get("slice", query), query.with_ct && this.#ct.slice(query.index)]);
    return { ...slice, ...ct };
  }

  /** The query to prefetch: after a scroll by one slice, the next slice in that direction. */
  predict(before) {
    const step = this.shown.index - before.index;
    const index = this.shown.index + step;
    const scrolling = Math.abs(step) === 1 && index >= 0 && index < state.scan.shape[this.axis];
    return scrolling ? { ...this.query(), index } : null;
  }

  get position() {
    return `${this.shown.index + 1} / ${state.scan.shape[this.axis]}`;
  }

  screenOf(voxel) {
    return this.toScreen(this.inPlane(voxel).map((index) => index + 0.5));
  }

  /** The continuous voxel indices of a point, on the slice that the reader sees. */
  indexAt(point) {
    const index = this.toPicture(point).map((position) => position - 0.5);
    index.splice(this.axis, 0, this.shown.index);
    return index;
  }

  /** The whole voxel at a point, or null beside the image. */
  voxelAt(point) {
    const voxel = this.indexAt(point).map(Math.round);
    return voxel.every((index, i) => index >= 0 && index < state.scan.shape[i]) ? voxel : null;
  }

  async probe(point) {
    const [k, j, i] = this.voxelAt(point) ?? [];
    const hu = this.shown.ct?.valueAt(this.toPicture(point));
    return k === undefined ? null : { ...(await get("probe", { k, j, i, ...this.source })), hu };
  }

  step(count) {
    const index = clamp(state.cursor[this.axis] + count, 0, state.scan.shape[this.axis] - 1);
    update({ cursor: state.cursor.with(this.axis, index) });
  }

  /** Brings the cursor back into sight when another view has moved it out. */
  #follow() {
    const { x, y } = this.screenOf(state.cursor);
    const { clientWidth: width, clientHeight: height } = this.root;
    const seen =
      x === clamp(x, EDGE_PX, width - EDGE_PX) && y === clamp(y, EDGE_PX, height - EDGE_PX);
    if (width && !seen && !this.pointer && !this.twin?.pointer) this.panBy(width / 2 - x, height / 2 - y);
  }

  #drawReferences(context) {
    const { liver, aorta } = state.work;
    const offMm = (at) => Math.abs(at[this.axis] - this.shown.index) * state.scan.spacing_mm[this.axis];
    if (liver && offMm(liver) < LIVER_RADIUS_MM) {
      const radiusMm = Math.sqrt(LIVER_RADIUS_MM ** 2 - offMm(liver) ** 2);
      drawCircle(context, this.screenOf(liver), radiusMm * this.scale);
    }
    if (aorta && offMm(aorta) <= AORTA_RADIUS_MM * (this.axis ? 1 : 2)) {
      const draw = this.axis ? drawCylinder : drawCircle;
      draw(context, this.screenOf(aorta), AORTA_RADIUS_MM * this.scale);
    }
  }

  drawMarks(context) {
    const radius = Math.max(state.radiusMm * this.scale, 2);
    if (state.contours) drawCrosshair(context, this.screenOf(state.cursor), 4000);
    if (this.baseline) return;
    if (state.contours) this.#drawReferences(context);
    const points = (state.contours && lesionNumbered(state.selected)?.points) || {};
    for (const [kind, voxels] of Object.entries(points)) {
      for (const voxel of voxels.filter((at) => Math.round(at[this.axis]) === this.shown.index)) {
        drawPoint(context, this.screenOf(voxel), kind === "include");
      }
    }
    if (this.sketch) drawSketch(context, this.sketch, radius);
    if (this.pointer && TOOLS[state.tool].shape === "stroke")
      drawCircle(context, this.pointer, radius);
  }
}
