// Tools for a microarray's blocks. A block's corners are the centres of its corner spots.

import { button, el } from "report/dom.js";
import { encloses } from "report/numbers.js";
import { Tool, between, boxBetween, distance, minus, numberBox, plus } from "review/tool.js";

const ARROWS = {
  left: ["←", [-1, 0]],
  up: ["↑", [0, -1]],
  down: ["↓", [0, 1]],
  right: ["→", [1, 0]],
};
// The radius of a new block's rings, as a share of its pitch, while nothing is known of its spots.
const USUAL_RADIUS = 0.3;
const MOST_SKETCHED_SIDE = 200;

/** The spots of a block with these corners, as rings. */
function lattice([first, rowEnd, last, columnEnd], rows, columns, radius) {
  if (Math.max(rows, columns) > MOST_SKETCHED_SIDE) return [];
  const shares = (count) => Array.from({ length: count }, (_, k) => k / Math.max(1, count - 1));
  return shares(rows).flatMap((down) => {
    const [start, end] = [between(first, columnEnd, down), between(rowEnd, last, down)];
    return shares(columns).map((along) => [...between(start, end, along), radius]);
  });
}

export class BlockTool extends Tool {
  name = "Blocks";
  hint = "Click a block, then drag it, or drag its handles onto the four corner spots.";
  keys = {
    a: () => this.change({ kind: "move_block" }),
    delete: () => this.change({ kind: "remove_block" }),
    ...Object.fromEntries(
      Object.entries(ARROWS).map(([name, [, way]]) => [`arrow${name}`, () => this.shift(way)]),
    ),
  };

  /** The selected block, or that of the selected spot. */
  get block() {
    const { selection } = this.viewer;
    const number = selection?.table.value("block", selection.row);
    return this.editor.handles.blocks.find(({ block }) => block === number);
  }

  controls() {
    if (!this.block) return [];
    const arrows = Object.entries(ARROWS).map(([name, [arrow, way]]) =>
      button(arrow, () => this.shift(way), {
        ariaLabel: `Shift ${name}`,
        title: "Or an arrow key",
      }),
    );
    return [
      el("span.muted", {}, `Block ${this.block.block}: shift by one spot`),
      arrows,
      button("Accept", this.keys.a, { key: "A", title: "It is seated right as it is" }),
      button("Remove", this.keys.delete, { key: "Del" }),
    ];
  }

  change(edit) {
    if (this.block) this.editor.edit({ ...edit, block: this.block.block });
  }

  /** Shift by a row or a column, whichever leads that way on the screen: a slide can be turned. */
  shift([x, y]) {
    const [columns, rows] = this.editor.handles.steps.map(
      (step) => (step[0] * x + step[1] * y) / Math.hypot(...step),
    );
    const along = Math.abs(columns) > Math.abs(rows);
    const by = along ? { columns: Math.sign(columns) } : { rows: Math.sign(rows) };
    this.change({ kind: "shift_block", ...by });
  }

  covers({ corners }, point) {
    const [along, down] = this.editor.handles.steps;
    const outward = [
      [-1, -1],
      [1, -1],
      [1, 1],
      [-1, 1],
    ];
    const frame = corners.map((corner, k) =>
      corner.map((at, axis) => at + outward[k][0] * along[axis] + outward[k][1] * down[axis]),
    );
    return encloses(frame, point);
  }

  click(point) {
    const blocks = this.editor.handles.blocks;
    this.editor.selectRow(
      "Blocks",
      blocks.findIndex((block) => this.covers(block, point)),
    );
    return true;
  }

  sketch() {
    return { handles: this.block?.corners };
  }

  target(from) {
    const { block } = this;
    if (!block) return null;
    const { corners, rows, columns } = block;
    const held = corners[this.handleAt(corners, from)];
    if (!held && !this.covers(block, from)) return null;
    // In a block of one row or column, corners coincide and move together.
    const moved = (to) =>
      corners.map((at) => (held && distance(at, held) > 0 ? at : plus(at, minus(to, from))));
    return {
      cursor: held ? "crosshair" : "move",
      sketch: (to) => ({
        outlines: [moved(to)],
        rings: lattice(moved(to), rows, columns, this.editor.handles.radius),
      }),
      finish: (to) => {
        const [dx, dy] = minus(to, from);
        this.change(
          held ? { kind: "place_block", corners: moved(to) } : { kind: "move_block", dx, dy },
        );
      },
    };
  }
}

export class NewBlockTool extends Tool {
  name = "New block";
  beginsResult = true;
  hint =
    "Give its rows and columns, then drag from the centre of its first spot to that of its last.";

  /** `adjust` is the tool to go on with once a block is there. */
  constructor(editor, adjust) {
    super(editor);
    this.adjust = adjust;
  }

  start() {
    [this.rows, this.columns] = this.editor.handles.next_shape;
  }

  controls() {
    const disabled = this.editor.handles.has_layout;
    return ["rows", "columns"].map((name) =>
      numberBox(name, this[name], (count) => (this[name] = count), { disabled }),
    );
  }

  target(from) {
    const cornersTo = (to) => {
      const [first, rowEnd, last, columnEnd] = boxBetween(from, to);
      if (this.rows === 1) return [first, last, last, first];
      return this.columns === 1 ? [first, first, last, last] : [first, rowEnd, last, columnEnd];
    };
    return {
      cursor: "crosshair",
      sketch: (to) => {
        const pitch = distance(from, to) / (Math.hypot(this.rows - 1, this.columns - 1) || 1);
        const rings = lattice(cornersTo(to), this.rows, this.columns, USUAL_RADIUS * pitch);
        return { outlines: [cornersTo(to)], rings };
      },
      finish: (to) => this.place(cornersTo(to)),
    };
  }

  async place(corners) {
    const { editor, rows, columns } = this;
    const known = new Set(editor.handles.blocks.map(({ block }) => block));
    if (!(await editor.edit({ kind: "place_block", corners, rows, columns }))) return;
    editor.selectRow(
      "Blocks",
      editor.handles.blocks.findIndex(({ block }) => !known.has(block)),
    );
    editor.choose(this.adjust);
  }
}
