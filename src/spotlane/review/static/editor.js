// What review adds to the viewer: tools, undo and saving. The server holds the edits and measures.
//
// A tool is a stage tool (see stage.js) that also has a `name`, a one-line `hint`, and perhaps:
//   controls() -> elements for the edit bar, made again when the selection or the result changes
//   keys: {key: action}, in force while it is the chosen tool
//   start(): called when it is chosen
//   hidesOverlay: whether what was found should be out of sight while it is in use

import { button, el, fill } from "report/dom.js";
import { applyDifference } from "review/difference.js";
import { clearMessage, sayBusy, sayError } from "review/messages.js";
import { get, post } from "review/server.js";

const LOOK = {
  name: "Look",
  hint: "Drag to pan and scroll to zoom. To correct something, choose a tool.",
};

export class Editor {
  constructor(viewer) {
    Object.assign(this, { viewer, state: {}, tools: [], tool: LOOK, waiting: 0 });
    this.queue = Promise.resolve();
    const [undo, redo, save] = ["undo", "redo", "save"].map((name) => () => this.send(name));
    this.undoButton = button("Undo", undo, { title: "Ctrl+Z" });
    this.redoButton = button("Redo", redo, { title: "Ctrl+Shift+Z" });
    this.saveButton = button("", save, { title: "Ctrl+S", className: "primary" });
    this.viewerKeys = viewer.keys;
    this.keys = { "ctrl+z": undo, "ctrl+shift+z": redo, "ctrl+y": redo, "ctrl+s": save };
    viewer.onselect = () => this.drawBar();
    addEventListener("beforeunload", (event) => this.state.unsaved && event.preventDefault());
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
    fill(this.viewer.editBar, bar, el("p.hint", {}, this.tool.hint));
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
   * Make an edit; resolves to whether it was made. One that comes while the last is still being
   * measured is refused, since it was aimed at numbers that are about to change.
   */
  async edit(edit) {
    return !this.waiting && this.send("edit", edit);
  }

  send(action, edit) {
    this.waiting++;
    document.body.ariaBusy = "true";
    this.queue = this.queue.then(async () => {
      sayBusy(action === "save" ? "Saving…" : "Measuring…");
      try {
        const difference = await post(action, { revision: this.state.revision, edit });
        this.show(applyDifference(this.state, difference));
        clearMessage();
        return true;
      } catch (error) {
        sayError(error);
        this.drawBar(); // its controls may show the change that was refused
        return false;
      } finally {
        document.body.ariaBusy = String(--this.waiting > 0);
        this.viewer.stage?.cancel();
      }
    });
    return this.queue;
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
