// All layers together. They are drawn into patches of the screen that are kept while panning, so a
// frame costs a few copies however many shapes there are.

import { boundsOf } from "report/layers.js";
import { clamp } from "report/numbers.js";

const PATCH = 384;
const KEPT_PATCHES = 200;
// In CSS pixels: how far from a shape the pointer still finds it.
const REACH = 4;
// In CSS pixels: how far the ink of a stroke or a dot reaches past its shape.
const INK = 3;

export class Overlay {
  constructor() {
    this.on = true;
    this.layers = [];
    this.patches = new Map();
    this.drawnAt = {};
  }

  /** Show new layers. Those of a name already known stay on or off as they were. */
  setLayers(layers) {
    for (const layer of layers) {
      layer.visible = this.layers.find(({ name }) => name === layer.name)?.visible ?? layer.visible;
    }
    const before = this.shapes;
    this.layers = layers;
    const now = this.shapes;
    const alike = (layer, index) =>
      ["kind", "count", "room"].every((key) => layer[key] === before[index][key]);
    if (now.length !== before.length || !now.every(alike)) return this.refresh();
    // An edit changes few shapes, and drawing all again would take longer than measuring it did.
    this.repair(boundsOf(now.flatMap((layer, index) => layer.changesFrom(before[index]))));
  }

  /** Draw a box of the image, [left, top, right, bottom], again in the patches that hold it. */
  repair(box) {
    const { scale, ratio } = this.drawnAt;
    for (const patch of this.patches.values()) {
      const [left, top, right, bottom] = box.map((at, side) => {
        const origin = (side % 2 ? patch.row : patch.column) * PATCH;
        return clamp(Math.round(at * scale + (side < 2 ? -INK : INK) * ratio) - origin, 0, PATCH);
      });
      if (left < right && top < bottom) this.paint(patch, left, top, right - left, bottom - top);
    }
  }

  refresh() {
    this.patches.clear();
  }

  get shapes() {
    return this.layers.filter((layer) => layer.visible && layer.kind !== "labels");
  }

  /** While `zooming`, the patches of the last scale are stretched instead of drawn again. */
  draw(context, view, zooming) {
    if (!this.on) return;
    if (zooming && view.scale !== this.drawnAt.scale && this.patches.size) {
      const side = (PATCH * view.scale) / this.drawnAt.scale;
      for (const { canvas, row, column } of this.patches.values()) {
        context.drawImage(canvas, view.left + column * side, view.top + row * side, side, side);
      }
    } else {
      this.drawPatches(context, view);
    }
    const taken = new Set();
    for (const layer of this.layers) {
      if (layer.visible && layer.kind === "labels") layer.draw(context, view, taken);
    }
  }

  drawPatches(context, view) {
    if (view.scale !== this.drawnAt.scale || this.patches.size > KEPT_PATCHES) this.refresh();
    this.drawnAt = { scale: view.scale, ratio: view.ratio };
    const { left, top, width, height } = view;
    for (let row = Math.floor(-top / PATCH); top + row * PATCH < height; row++) {
      for (let column = Math.floor(-left / PATCH); left + column * PATCH < width; column++) {
        context.drawImage(this.patch(row, column), left + column * PATCH, top + row * PATCH);
      }
    }
  }

  patch(row, column) {
    const name = `${row}/${column}`;
    if (!this.patches.has(name)) {
      this.patches.set(name, { canvas: new OffscreenCanvas(PATCH, PATCH), row, column });
      this.paint(this.patches.get(name), 0, 0, PATCH, PATCH);
    }
    return this.patches.get(name).canvas;
  }

  /** Draw a rectangle of a patch. */
  paint({ canvas, row, column }, x, y, width, height) {
    const context = canvas.getContext("2d");
    const view = {
      ...this.drawnAt,
      left: -column * PATCH - x,
      top: -row * PATCH - y,
      width,
      height,
    };
    context.save();
    context.translate(x, y);
    context.beginPath();
    context.rect(0, 0, width, height);
    context.clip();
    context.clearRect(0, 0, width, height);
    for (const layer of this.shapes) layer.draw(context, view);
    context.restore();
  }

  /** The {table, row} at an image position, or null; `scale` is in CSS pixels. */
  pick(point, scale, tableName) {
    if (!this.on) return null;
    for (const layer of this.shapes.reverse()) {
      if (!layer.table || (tableName && layer.table.name !== tableName)) continue;
      const shape = layer.pick(point, REACH / scale, scale);
      if (shape >= 0) return { table: layer.table, row: layer.rowOf(shape) };
    }
    return null;
  }

  /** The [layer, shape] pairs that stand for a row: those in sight, or failing that any. */
  find({ table, row }) {
    const found = this.layers
      .filter((layer) => layer.table === table)
      .flatMap((layer) => layer.shapesOf(row).map((shape) => [layer, shape]));
    const visible = found.filter(([layer]) => layer.visible);
    return visible.length ? visible : found;
  }
}
