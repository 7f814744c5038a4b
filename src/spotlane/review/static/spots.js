// Tools for a microarray's single spots.

import { button } from "report/dom.js";
import { encloses } from "report/numbers.js";
import { Tool, boxBetween, choice, distance, minus, plus } from "review/tool.js";

// In CSS pixels: over spots that show smaller, a drag pans instead of moving one by accident.
const LEAST_DRAGGED_RADIUS = 4;
const VERDICTS = [
  ["bad", "bad"],
  ["ok", "ok"],
  ["absent", "absent"],
  [null, "automatic"],
];

function spotAt(editor, row) {
  const spot = editor.table("Spots").record(row, "block", "row", "column", "x", "y", "diameter");
  const { x, y, diameter, ...address } = spot;
  return { address, centre: [x, y], radius: diameter / 2 || editor.handles.radius };
}

function flag(editor, rows, verdict) {
  if (!rows.length) return editor.viewer.stage.cancel();
  const spots = rows.map((row) => Object.values(spotAt(editor, row).address));
  editor.edit({ kind: "flag_spots", spots, flag: verdict });
}

export class SpotTool extends Tool {
  name = "Spots";
  hint = "Drag a spot to move it. Click one, then drag its handle to resize it.";
  keys = { a: () => this.judge("ok"), x: () => this.judge("bad") };

  get row() {
    return this.editor.selectedRow("Spots");
  }

  controls() {
    if (this.row < 0) return [];
    return [
      button("Accept", this.keys.a, { key: "A" }),
      button("Reject", this.keys.x, { key: "X" }),
    ];
  }

  judge(verdict) {
    flag(this.editor, this.row < 0 ? [] : [this.row], verdict);
  }

  sketch() {
    if (this.row < 0) return { handles: [] };
    const { centre, radius } = spotAt(this.editor, this.row);
    // Outside the ring, so that a small spot can still be grabbed to be moved.
    return { handles: [plus(centre, [radius + this.reach / 2, 0])] };
  }

  target(from) {
    const resizing = this.handleAt(this.sketch().handles, from) >= 0;
    const row = resizing ? this.row : this.viewer.pick(from, "Spots")?.row;
    if (row === undefined) return null;
    const { address, centre, radius } = spotAt(this.editor, row);
    if (!resizing && radius * this.viewer.stage.scale < LEAST_DRAGGED_RADIUS) return null;
    const ring = (to) =>
      resizing
        ? [...centre, Math.max(1, radius + distance(centre, to) - distance(centre, from))]
        : [...plus(centre, minus(to, from)), radius];
    return {
      cursor: resizing ? "ew-resize" : "move",
      sketch: (to) => ({ rings: [ring(to)] }),
      finish: (to) => {
        const [x, y, size] = ring(to);
        this.editor.selectRow("Spots", row);
        this.editor.edit({
          kind: "place_spot",
          ...address,
          x,
          y,
          diameter: resizing ? 2 * size : null,
        });
      },
    };
  }
}

export class FlagTool extends Tool {
  name = "Flag spots";
  hint = "Click a spot, or drag a box round many. Drag with the right button to pan.";
  verdict = "bad";

  controls() {
    return choice("Flag as", VERDICTS, this.verdict, (verdict) => (this.verdict = verdict));
  }

  click(point) {
    const found = this.viewer.pick(point, "Spots");
    flag(this.editor, found ? [found.row] : [], this.verdict);
  }

  target(from) {
    const spots = this.editor.table("Spots");
    const inside = (box) =>
      spots.where((row) => encloses(box, [spots.value("x", row), spots.value("y", row)]));
    return {
      cursor: "crosshair",
      sketch: (to) => ({ outlines: [boxBetween(from, to)] }),
      finish: (to) => flag(this.editor, inside(boxBetween(from, to)), this.verdict),
    };
  }
}
