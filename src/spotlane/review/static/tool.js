// What the editing tools share: dragging with a preview, and drawing handles.

import { HALO, SELECTED } from "report/colours.js";
import { el } from "report/dom.js";
import { strokeWithHalo } from "report/layers.js";

// In CSS pixels.
const HANDLE_SIDE = 9;
const HANDLE_REACH = 9;
const SMALLEST_RING = 2;

export const distance = ([ax, ay], [bx, by]) => Math.hypot(ax - bx, ay - by);
export const plus = ([ax, ay], [bx, by]) => [ax + bx, ay + by];
export const minus = ([ax, ay], [bx, by]) => [ax - bx, ay - by];
export const between = (a, b, share) => a.map((value, axis) => value + share * (b[axis] - value));

/** The corners of the upright box between two points, from the first along x. */
export const boxBetween = ([x0, y0], [x1, y1]) => [
  [x0, y0],
  [x1, y0],
  [x1, y1],
  [x0, y1],
];

/**
 * A tool says what it shows with `sketch()`, and what a drag from a point would do with
 * `target(from)`: null, or {cursor, sketch(to), finish(to)}.
 *
 * A sketch has any of: lines, outlines and faint guides (lists of points), rings
 * ([x, y, radius]) and handles.
 */
export class Tool {
  constructor(editor) {
    Object.assign(this, { editor, viewer: editor.viewer, preview: null });
  }

  sketch() {
    return {};
  }

  target() {
    return null;
  }

  cursor(point) {
    return this.target(point)?.cursor;
  }

  /** The preview stays until the editor has the edit's result and cancels it. */
  grab(point) {
    const target = !this.editor.busy && this.target(point);
    if (!target) return null;
    return { move: (to) => (this.preview = target.sketch(to)), drop: (to) => target.finish(to) };
  }

  cancel() {
    this.preview = null;
  }

  /** In image pixels: how near the pointer must come to a handle. */
  get reach() {
    return HANDLE_REACH / this.viewer.stage.scale;
  }

  /** The index of the nearest handle within reach of a point, or -1. */
  handleAt(handles, point) {
    const distances = handles.map((handle) => distance(handle, point));
    const least = Math.min(...distances);
    return least <= this.reach ? distances.indexOf(least) : -1;
  }

  draw(context, { scale, left, top, ratio }) {
    const sketch = this.preview ?? this.sketch();
    const { lines = [], outlines = [], guides = [], rings = [], handles = [] } = sketch;
    const place = ([x, y]) => [left + x * scale, top + y * scale];
    const stroke = (points, weight) => {
      context.beginPath();
      for (const point of points) context.lineTo(...place(point));
      strokeWithHalo(context, weight * ratio);
    };
    for (const points of guides) stroke(points, 0.4);
    for (const points of lines) stroke(points, 1);
    for (const points of outlines) stroke([...points, points[0]], 1);
    for (const ring of rings.filter(([, , radius]) => radius * scale > SMALLEST_RING * ratio)) {
      context.beginPath();
      context.arc(...place(ring), ring[2] * scale, 0, 2 * Math.PI);
      strokeWithHalo(context, ratio / 1.5);
    }
    Object.assign(context, { fillStyle: SELECTED, strokeStyle: HALO, lineWidth: 1.5 * ratio });
    const side = HANDLE_SIDE * ratio;
    for (const [x, y] of handles.map(place)) {
      context.fillRect(x - side / 2, y - side / 2, side, side);
      context.strokeRect(x - side / 2, y - side / 2, side, side);
    }
  }
}

/** A labelled list of [value, text]; `change` is given the chosen value. */
export function choice(label, options, chosen, change) {
  const items = options.map(([value, text]) => el("option", { selected: value === chosen }, text));
  const onchange = ({ target }) => {
    target.blur(); // so that the keys go back to the tool
    change(options[target.selectedIndex][0]);
  };
  return el("label", {}, label, el("select", { onchange, ariaLabel: label }, items));
}

/** A labelled box for a number; `change` is called only with a valid one. */
export function numberBox(label, value, change, properties = {}) {
  const onchange = ({ target }) => target.reportValidity() && change(target.valueAsNumber);
  const input = el("input", { type: "number", min: 1, required: true, onchange, ...properties });
  input.value = value;
  return el("label", {}, label, input);
}
