// All layers together. They are drawn into patches of the screen that are kept while panning, so a
// frame costs a few copies however many shapes there are.

const PATCH = 384;
const KEPT_PATCHES = 200;
// In CSS pixels: how far from a shape the pointer still finds it.
const REACH = 4;

export class Overlay {
  constructor() {
    this.on = true;
    this.layers = [];
    this.patches = new Map();
    this.scale = NaN;
  }

  /** Show new layers. Those of a name already known stay on or off as they were. */
  setLayers(layers) {
    for (const layer of layers) {
      layer.visible = this.layers.find(({ name }) => name === layer.name)?.visible ?? layer.visible;
    }
    this.layers = layers;
    this.refresh();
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
    if (zooming && view.scale !== this.scale && this.patches.size) {
      const side = (PATCH * view.scale) / this.scale;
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
    if (view.scale !== this.scale || this.patches.size > KEPT_PATCHES) this.refresh();
    this.scale = view.scale;
    const { left, top, width, height } = view;
    for (let row = Math.floor(-top / PATCH); top + row * PATCH < height; row++) {
      for (let column = Math.floor(-left / PATCH); left + column * PATCH < width; column++) {
        context.drawImage(this.patch(view, row, column), left + column * PATCH, top + row * PATCH);
      }
    }
  }

  patch(view, row, column) {
    const name = `${row}/${column}`;
    if (!this.patches.has(name)) {
      const canvas = new OffscreenCanvas(PATCH, PATCH);
      const part = { ...view, left: -column * PATCH, top: -row * PATCH, width: PATCH, height: PATCH };
      for (const layer of this.shapes) layer.draw(canvas.getContext("2d"), part);
      this.patches.set(name, { canvas, row, column });
    }
    return this.patches.get(name).canvas;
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
