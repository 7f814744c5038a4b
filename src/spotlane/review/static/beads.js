// The tool that accepts or rejects a bead.

import { button } from "report/dom.js";
import { Tool } from "review/tool.js";

export class BeadTool extends Tool {
  name = "Beads";
  hint =
    "Click a bead, or go to the next doubtful one. Then accept it, so that it counts, or reject it.";
  keys = { a: () => this.judge(true), x: () => this.judge(false) };

  controls() {
    const disabled = this.editor.selectedRow("Beads") < 0;
    return [
      button("Accept", this.keys.a, { key: "A", disabled }),
      button("Reject", this.keys.x, { key: "X", disabled }),
    ];
  }

  judge(accept) {
    const row = this.editor.selectedRow("Beads");
    if (row < 0) return;
    this.editor.edit({
      kind: "judge_bead",
      ...this.editor.table("Beads").record(row, "x", "y"),
      accept,
    });
  }
}
