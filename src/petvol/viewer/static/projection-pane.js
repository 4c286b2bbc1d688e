// The rotating maximum-intensity projection. A click picks the voxel whose value the pixel shows.

import { get } from "./api.js";
import { drawCircle, drawCrosshair, drawNumber, labelWidth, LIVER_RADIUS_MM } from "./marks.js";
import { Pane } from "./pane.js";
import { state, watch } from "./store.js";

const STEP_DEG = 10;

export class ProjectionPane extends Pane {
  title = "MIP";
  #labels = []; // each number that is drawn, with its place on the screen

  constructor(root, twin) {
    super(root, twin);
    watch(["window", "colours", "layers", "drawing", "unharmonised"], this.refresh);
  }

  query() {
    const [low, top] = state.window;
    const colours = state.layers === "pet" ? state.colours : "inverse";
    return { angle: Math.round(this.view.angle), low, top, colours, ...this.source };
  }

  fetch(query) {
    return get("projection", query);
  }

  get pixelMm() {
    return this.shown.pixel_mm;
  }

  get letters() {
    return this.shown.letters;
  }

  get position() {
    return `${this.shown.angle}°`;
  }

  /** Centred on the axis of rotation, and wide enough for the patient at any angle. */
  get home() {
    const { body, shape, spacing_mm } = state.scan;
    const reach = (i) =>
      Math.max(...body[i].map((edge) => Math.abs(edge - shape[i] / 2))) * spacing_mm[i];
    const { height, width } = this.shown.image;
    return {
      centreMm: [(height * this.pixelMm[0]) / 2, (width * this.pixelMm[1]) / 2],
      sizeMm: [shape[0] * spacing_mm[0], 2 * Math.max(reach(1), reach(2))],
    };
  }

  probe(point) {
    const [row, column] = this.toPicture(point);
    return get("probe", { angle: this.shown.angle, row, column, ...this.source });
  }

  async voxelAt(point) {
    return (await this.probe(point))?.voxel;
  }

  turnBy(degrees) {
    this.view.angle = (((this.view.angle + degrees) % 360) + 360) % 360;
    this.refresh();
    this.twin?.refresh();
  }

  step(count) {
    this.turnBy(count * STEP_DEG);
  }

  screenOf([k, j, i]) {
    return this.toScreen(
      this.shown.to_pixel.map(([a, b, c, offset]) => a * k + b * j + c * i + offset + 0.5),
    );
  }

  /** The lesion whose number is drawn at a point. */
  numberAt({ x, y }) {
    const covers = (label) =>
      x >= label.x && x <= label.x + labelWidth(label.number) && Math.abs(y - label.y) <= 8;
    return !this.baseline && this.#labels.findLast(covers)?.number;
  }

  drawMarks(context) {
    this.#labels = [];
    if (!state.contours) return;
    drawCrosshair(context, this.screenOf(state.cursor), 26);
    const { liver } = state.work;
    if (liver && !this.baseline) drawCircle(context, this.screenOf(liver), LIVER_RADIUS_MM * this.scale);
    for (const outline of this.shown.outlines.filter((each) => each.number)) {
      const { x, y } = this.toScreen(outline.corner);
      const label = { number: outline.number, x, y };
      const hides = (other) => Math.abs(other.x - x) < 23 && Math.abs(other.y - label.y) < 16;
      while (this.#labels.some(hides)) label.y += 4;
      this.#labels.push(label);
      drawNumber(context, outline, label);
    }
  }
}
