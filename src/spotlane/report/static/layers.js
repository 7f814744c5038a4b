// The shapes over the image: how each kind is drawn, and found under the pointer.
//
// Views are as in picture.js, and also carry `ratio`, their canvas pixels to a CSS pixel.

import { FONT, HALO, QUIET, SELECTED, plainColour } from "report/colours.js";
import { clamp, distanceToSegment, encloses } from "report/numbers.js";

// In CSS pixels: a smaller ring would hide its spot, so it becomes a dot.
const SMALLEST_RING = 2.5;
// In CSS pixels: a larger outline answers the pointer only along its edge.
const LARGEST_TARGET = 120;
// In CSS pixels: more than a few lines with less room each would hide the image, so they fade.
const CLEAR_LINES = 14;
const FEW_LINES = 12;
const LABEL_HEIGHT = 15;
// In CSS pixels: from a label's position down to its middle.
const LABEL_DROPS = { above: 2 - LABEL_HEIGHT, below: LABEL_HEIGHT / 2, right: 0 };
// Without a dark rim, a grey line is lost on a grey gel.
const RIM = "rgb(0 0 0 / 40%)";

class Layer {
  constructor(outline, table, order, count) {
    Object.assign(this, outline, { table, count, colours: new Array(count) });
    this.groups = this.groupByColour(plainColour(order));
  }

  rowOf(shape) {
    return this.rows ? this.rows[shape] : shape;
  }

  shapesOf(row) {
    const shapes = [];
    for (let shape = 0; shape < this.count; shape++) {
      if (this.rowOf(shape) === row) shapes.push(shape);
    }
    return shapes;
  }

  /** The shapes of each colour, with the doubtful ones last so that they lie on top. */
  groupByColour(plain) {
    const { table } = this;
    const column = table?.byName.get(this.colour_by);
    if (column) table.coloured.add(column);
    const groups = new Map();
    for (let shape = 0; shape < this.count; shape++) {
      const row = this.rowOf(shape);
      const value = column?.values[row];
      if (!groups.has(value)) {
        const colour = column ? table.colour(column, row) : plain;
        const doubt = column === table?.flag && table?.isDoubtful(row);
        groups.set(value, { shapes: [], colour, doubt });
      }
      const group = groups.get(value);
      group.shapes.push(shape);
      this.colours[shape] = group.colour;
    }
    return [...groups.values()].sort((a, b) => Boolean(a.doubt) - Boolean(b.doubt));
  }

  /** The corners of the shapes that differ from an earlier layer's, before and after. */
  changesFrom(earlier) {
    const corners = [];
    for (let shape = 0; shape < this.count; shape++) {
      if (this.colours[shape] === earlier.colours[shape] && this.isSame(earlier, shape)) continue;
      corners.push(...this.corners(shape), ...earlier.corners(shape));
    }
    return corners;
  }

  corners(shape) {
    const [left, top, right, bottom] = this.bounds(shape);
    return left <= right
      ? [
          [left, top],
          [right, bottom],
        ]
      : [];
  }

  draw(context, view) {
    for (const group of this.groups) {
      context.strokeStyle = context.fillStyle = group.colour;
      context.lineWidth = (group.doubt ? 1.75 : 1) * view.ratio;
      this.drawGroup(context, view, group);
    }
  }

  highlight(context, view, shape) {
    context.beginPath();
    this.trace(context, view, shape, 3 * view.ratio);
    strokeWithHalo(context, view.ratio);
  }
}

/** Stroke the current path so that it shows on any background. */
export function strokeWithHalo(context, ratio) {
  for (const [style, width] of [
    [HALO, 3.5],
    [SELECTED, 1.5],
  ]) {
    context.strokeStyle = style;
    context.lineWidth = width * ratio;
    context.stroke();
  }
}

class Circles extends Layer {
  constructor(outline, table, order) {
    super(outline, table, order, outline.radius.length);
  }

  drawGroup(context, view, { shapes, doubt }) {
    const { xy, radius } = this;
    const { scale, left, top, width, height, ratio } = view;
    for (const shape of shapes) {
      const x = left + xy[2 * shape] * scale;
      const y = top + xy[2 * shape + 1] * scale;
      const size = radius[shape] * scale || 0;
      const reach = size + 2 * ratio;
      if (!(x > -reach && y > -reach && x < width + reach && y < height + reach)) continue;
      if (size < SMALLEST_RING * ratio) {
        // Dots cover the same share of the image at any zoom, so that it stays visible under them.
        const side = doubt ? Math.max(1.5 * size, 1.5 * ratio) : Math.max(0.8 * size, 0.5 * ratio);
        context.fillRect(x - side / 2, y - side / 2, side, side);
      } else {
        // Browsers draw a lone circle much faster than one path of many.
        context.beginPath();
        context.arc(x, y, size, 0, 2 * Math.PI);
        context.stroke();
      }
    }
  }

  trace(context, { scale, left, top }, shape, margin) {
    const [x, y] = this.xy.subarray(2 * shape);
    const size = (this.radius[shape] * scale || 0) + margin;
    context.arc(left + x * scale, top + y * scale, size, 0, 2 * Math.PI);
  }

  isSame({ xy, radius }, shape) {
    const centred =
      xy[2 * shape] === this.xy[2 * shape] && xy[2 * shape + 1] === this.xy[2 * shape + 1];
    return centred && Object.is(radius[shape], this.radius[shape]);
  }

  bounds(shape) {
    const [x, y] = this.xy.subarray(2 * shape);
    const radius = this.radius[shape] || 0;
    return [x - radius, y - radius, x + radius, y + radius];
  }

  /** The shape at an image position, or -1; `reach` is the pointer's tolerance in image pixels. */
  pick([x, y], reach) {
    let [best, least] = [-1, Infinity];
    for (let shape = 0; shape < this.count; shape++) {
      const squared = (this.xy[2 * shape] - x) ** 2 + (this.xy[2 * shape + 1] - y) ** 2;
      if (squared < least && squared < ((this.radius[shape] || 0) + reach) ** 2) {
        [best, least] = [shape, squared];
      }
    }
    return best;
  }
}

class Lines extends Layer {
  constructor(outline, table, order) {
    super(outline, table, order, outline.starts.length - 1);
    this.boxes = Array.from({ length: this.count }, (_, shape) => boundsOf(this.vertices(shape)));
    this.room = this.roomPerLine();
  }

  /** In image pixels: the typical size of the outlines, or the spacing of the lines. */
  roomPerLine() {
    const sides = this.boxes.map(([x0, y0, x1, y1]) => [x1 - x0, y1 - y0]);
    const [x0, y0, x1, y1] = boundsOf(this.boxes.flatMap((_, shape) => this.corners(shape)));
    const length = sides.reduce((sum, [x, y]) => sum + Math.max(0, x, y), 0);
    const sizes = Float32Array.from(sides, ([x, y]) => Math.sqrt(x * y)).sort();
    const room = this.closed ? sizes[sizes.length >> 1] : ((x1 - x0) * (y1 - y0)) / length;
    // In powers of two, so that an edit leaves the look of the other shapes as it is.
    return this.count > FEW_LINES ? 2 ** Math.round(Math.log2(room)) || Infinity : Infinity;
  }

  vertices(shape) {
    const vertices = [];
    for (let index = this.starts[shape]; index < this.starts[shape + 1]; index++) {
      vertices.push([this.points[2 * index], this.points[2 * index + 1]]);
    }
    return vertices;
  }

  drawGroup(context, view, { shapes, colour, doubt }) {
    const clearance = (this.room * view.scale) / view.ratio / CLEAR_LINES;
    const { lineWidth } = context;
    if (colour === QUIET && clearance >= 1) {
      this.stroke(context, view, shapes, RIM, lineWidth + 1.5 * view.ratio);
    }
    context.globalAlpha = clamp(clearance, doubt ? 0.7 : 0.15, 1);
    this.stroke(context, view, shapes, colour, lineWidth);
    context.globalAlpha = 1;
  }

  stroke(context, view, shapes, strokeStyle, lineWidth) {
    const { scale, left, top, width, height } = view;
    Object.assign(context, { strokeStyle, lineWidth, lineJoin: "round" });
    for (const shape of shapes) {
      const [x0, y0, x1, y1] = this.boxes[shape];
      if (left + x1 * scale < -lineWidth || left + x0 * scale > width + lineWidth) continue;
      if (top + y1 * scale < -lineWidth || top + y0 * scale > height + lineWidth) continue;
      context.beginPath();
      this.trace(context, view, shape);
      context.stroke();
    }
  }

  trace(context, { scale, left, top }, shape) {
    let drawing = false;
    for (let index = this.starts[shape]; index < this.starts[shape + 1]; index++) {
      const x = left + this.points[2 * index] * scale;
      const y = top + this.points[2 * index + 1] * scale;
      if (drawing) context.lineTo(x, y);
      else context.moveTo(x, y);
      drawing = !Number.isNaN(x + y);
    }
    if (this.closed) context.closePath();
  }

  isSame(earlier, shape) {
    const [before, now] = [earlier, this].map((layer) => layer.vertices(shape).flat());
    return before.length === now.length && now.every((at, index) => Object.is(at, before[index]));
  }

  bounds(shape) {
    return this.boxes[shape];
  }

  pick(point, reach, scale) {
    const [x, y] = point;
    let [best, least] = [-1, reach];
    this.boxes.forEach(([x0, y0, x1, y1], shape) => {
      if (x < x0 - reach || x > x1 + reach || y < y0 - reach || y > y1 + reach) return;
      const vertices = this.vertices(shape);
      const small = Math.min(x1 - x0, y1 - y0) * scale < LARGEST_TARGET;
      const distance =
        this.closed && small && encloses(vertices, point) ? 0 : this.distance(vertices, point);
      if (distance <= least) [best, least] = [shape, distance];
    });
    return best;
  }

  distance(vertices, point) {
    let least = Infinity;
    for (let index = this.closed ? 0 : 1; index < vertices.length; index++) {
      const distance = distanceToSegment(point, vertices.at(index - 1), vertices[index]);
      if (distance < least) least = distance;
    }
    return least;
  }
}

/** [left, top, right, bottom] of a list of [x, y]; NaN positions are skipped. */
export function boundsOf(points) {
  const box = [Infinity, Infinity, -Infinity, -Infinity];
  for (const [x, y] of points) {
    if (Number.isNaN(x + y)) continue;
    box[0] = Math.min(box[0], x);
    box[1] = Math.min(box[1], y);
    box[2] = Math.max(box[2], x);
    box[3] = Math.max(box[3], y);
  }
  return box;
}

class Labels {
  constructor(outline) {
    Object.assign(this, outline, { table: null, groups: [] });
  }

  /** `taken` holds the cells of the screen that earlier labels cover. */
  draw(context, { scale, left, top, width, height, ratio }, taken) {
    context.save();
    context.scale(ratio, ratio);
    Object.assign(context, { font: FONT, textAlign: "center", textBaseline: "middle" });
    const cell = LABEL_HEIGHT / 3;
    const key = (x, y) => Math.floor(y / cell) * 4096 + Math.floor(x / cell);
    this.text.forEach((text, index) => {
      let x = (left + this.xy[2 * index] * scale) / ratio;
      const y = (top + this.xy[2 * index + 1] * scale) / ratio + LABEL_DROPS[this.side];
      const inView = x > 0 && y > 0 && x < width / ratio && y < height / ratio;
      if (!text || !inView || taken.has(key(x, y))) return;
      const half = context.measureText(text).width / 2 + 3;
      if (this.side === "right") x += half + 2;
      const cells = [];
      for (let across = x - half - cell; across < x + half + cell; across += cell) {
        cells.push(key(across, y - cell), key(across, y), key(across, y + cell));
      }
      if (cells.some((place) => taken.has(place))) return;
      for (const place of cells) taken.add(place);
      context.fillStyle = HALO;
      context.fillRect(x - half, y - LABEL_HEIGHT / 2, 2 * half, LABEL_HEIGHT);
      context.fillStyle = SELECTED;
      context.fillText(text, x, y + 1);
    });
    context.restore();
  }
}

const KINDS = { circles: Circles, lines: Lines, labels: Labels };

export function makeLayers(outlines, tables) {
  let plain = 0;
  return outlines.map((outline) => {
    const table = tables.get(outline.table) ?? null;
    const coloured = outline.kind === "labels" || table?.byName.has(outline.colour_by);
    return new KINDS[outline.kind](outline, table, coloured ? 0 : plain++);
  });
}
