// What review adds to the viewer: tools, undo and saving. The server holds the edits and measures.
//
// A tool is a stage tool (see stage.js) that also has a `name`, a one-line `hint`, and perhaps:
//   controls() -> elements for the edit bar, made again when the selection or the result changes
//   keys: {key: action}, in force while it is the chosen tool
//   beginsResult: whether it is the one to start with where the analysis found nothing
//   start(): called when it is chosen
//   hidesOverlay: whether what was found should be out of sight while it is in use

import { button, el, fill } from "report/dom.js";
import { applyDifference } from "review/difference.js";
import { clearBusy, clearMessage, sayBusy, sayError } from "review/messages.js";
import { get, post } from "review/server.js";

const LOOK = {
  name: "Look",
  hint: "Drag to pan and scroll to zoom. To correct something, choose a tool.",
};

// A run of one of these kinds may be typed ahead: none changes what the next one is aimed at.
const TYPED_AHEAD = new Set(["flag_spots", "judge_bead", "shift_block"]);
// More would come only from a key that is held down.
const MOST_WAITING = 8;

export class Editor {
  constructor(viewer) {
    Object.assign(this, { viewer, state: {}, tools: [], tool: LOOK, waiting: [] });
    this.queue = Promise.resolve();
    const [undo, redo, save] = ["undo", "redo", "save"].map((name) => () => this.send(name));
    this.undoButton = button("Undo", undo, { title: "Ctrl+Z" });
    this.redoButton = button("Redo", redo, { title: "Ctrl+Shift+Z" });
    this.saveButton = button("", save, { title: "Ctrl+S", className: "primary" });
    this.viewerKeys = viewer.keys;
    this.keys = { "ctrl+z": undo, "ctrl+shift+z": redo, "ctrl+y": redo, "ctrl+s": save };
    viewer.onselect = () => this.drawBar();
    addEventListener("beforeunload", (event) => {
      if (this.state.unsaved || this.busy) event.preventDefault();
    });
  }

  /** Offer tools, each on a number key. */
  offer(tools) {
    if (!tools.length) return;
    this.tools = [LOOK, ...tools];
    this.tools.forEach((tool, index) => (this.keys[index + 1] = () => this.choose(tool)));
    this.viewer.actions.append(this.undoButton, this.redoButton, this.saveButton);
    this.choose(LOOK);
  }

  choose(tool) {
    const { viewer } = this;
    viewer.stage.cancel();
    if (!this.busy) clearMessage();
    if (tool.hidesOverlay !== this.tool.hidesOverlay) viewer.showOverlay(!tool.hidesOverlay);
    this.tool = viewer.stage.tool = tool;
    viewer.keys = new Map([...this.viewerKeys, ...Object.entries({ ...this.keys, ...tool.keys })]);
    // The key that a Mac labels "delete".
    if (tool.keys?.delete) viewer.keys.set("backspace", tool.keys.delete);
    tool.start?.();
    this.drawBar();
  }

  drawBar() {
    if (!this.tools.length) return;
    const choices = this.tools.map((tool, index) =>
      button(tool.name, () => this.choose(tool), {
        key: `${index + 1}`,
        ariaPressed: String(tool === this.tool),
      }),
    );
    const bar = el("div.bar", {}, el("div.tools", {}, choices), this.tool.controls?.());
    fill(this.viewer.editBar, bar, el("p.hint", {}, this.hint));
  }

  get hint() {
    const first = this.viewer.isEmpty && this.tools.find((tool) => tool.beginsResult);
    if (!first || first === this.tool) return this.tool.hint;
    return `Nothing is measured yet. To get numbers, choose ${first.name}.`;
  }

  get busy() {
    return this.waiting.length > 0;
  }

  get handles() {
    return this.state.handles;
  }

  table(name) {
    return this.viewer.tables.get(name);
  }

  /** The selected row if it is one of that table, else -1. */
  selectedRow(name) {
    const { selection } = this.viewer;
    return selection?.table.name === name ? selection.row : -1;
  }

  /** Select a table's row, or nothing for -1. */
  selectRow(name, row) {
    this.viewer.select(row >= 0 ? { table: this.table(name), row } : null);
  }

  /**
   * Make an edit; resolves to whether it was made. One that comes while another is being measured
   * is refused if it was aimed at numbers that may be about to change.
   */
  async edit(edit) {
    const harmless = (kind) => kind === "save" || (kind === edit.kind && TYPED_AHEAD.has(kind));
    if (this.waiting.length < MOST_WAITING && this.waiting.every(harmless)) {
      return this.send("edit", edit);
    }
    await this.queue;
    this.refuse(new Error("Your last change was not made: the one before was still being measured."));
    return false;
  }

  send(action, edit) {
    if (!this.busy) clearMessage(); // the refusal of one that is waiting must still be read
    this.waiting.push(edit?.kind ?? action);
    document.body.ariaBusy = "true";
    this.queue = this.queue.then(async () => {
      sayBusy(action === "save" ? "Saving…" : "Measuring…");
      try {
        const difference = await post(action, { revision: this.state.revision, edit });
        this.show(applyDifference(this.state, difference));
        clearBusy();
        return true;
      } catch (error) {
        this.refuse(error);
        return false;
      } finally {
        this.waiting.shift();
        document.body.ariaBusy = String(this.busy);
        this.viewer.stage?.cancel();
      }
    });
    return this.queue;
  }

  refuse(error) {
    sayError(error);
    this.drawBar(); // its controls may show the change that was refused
  }

  /** Save what there is to save; resolves to whether nothing is left unsaved. */
  async secure() {
    await this.queue;
    return !this.state.unsaved || this.send("save");
  }

  show(state) {
    const changed = state.revision !== this.state.revision;
    this.state = state;
    this.undoButton.disabled = !state.can_undo;
    this.redoButton.disabled = !state.can_redo;
    this.saveButton.disabled = !state.can_save;
    this.saveButton.textContent = state.can_save ? "Save" : "Saved";
    if (!changed) return;
    const { selection } = this.viewer;
    this.viewer.show(state.page, async () => (await get("figures")).figures);
    // Row numbers still mean the same if none came or went.
    const kept = selection && this.table(selection.table.name)?.length === selection.table.length;
    this.selectRow(selection?.table.name, kept ? selection.row : -1);
  }
}
