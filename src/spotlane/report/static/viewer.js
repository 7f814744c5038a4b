// The whole viewer: heading, warnings, image and panel, joined by one selection.
//
// Review builds on it: it fills `actions` and `editBar`, adds `keys`, sets the stage's tool, and
// calls `show` again after every edit.

import { tintColour } from "report/colours.js";
import { displayMenu } from "report/display.js";
import { button, el, fill, hideTooltip, showTooltip } from "report/dom.js";
import { boundsOf, makeLayers } from "report/layers.js";
import { clamp, formatCount } from "report/numbers.js";
import { Overlay } from "report/overlay.js";
import { Panel } from "report/panel.js";
import { Stage } from "report/stage.js";
import { Flags, Table } from "report/tables.js";

const ZOOM_STEP = 1.6;

export class Viewer {
  /** `picture` is null for a page without an image. */
  constructor(picture) {
    Object.assign(this, { picture, selection: null, marked: [], onselect: () => {} });
    this.keys = new Map([
      ["n", () => this.nextDoubt(1)],
      ["shift+n", () => this.nextDoubt(-1)],
      ["escape", () => this.escape()],
    ]);
    this.heading = el("div.heading");
    this.actions = el("div.actions");
    this.warnings = el("ul.warnings");
    this.editBar = el("div.edit-bar");
    this.reduction = el("small");
    this.overlay = new Overlay();
    this.panel = new Panel(this);
    this.next = button("", () => this.nextDoubt(1), { title: "Shift+N goes back" });
    const main = el(
      "main",
      {},
      picture && [this.buildStage(), this.buildDivider()],
      this.panel.element,
    );
    const header = el("header", {}, this.heading, this.actions);
    document.body.prepend(header, this.warnings, this.editBar, main);
    // Before the table sees them: a tool's arrow keys must not select another row instead.
    addEventListener("keydown", (event) => this.press(event), { capture: true });
  }

  buildStage() {
    const stage = (this.stage = new Stage(this.picture, this));
    const zoomIn = () => stage.zoom(ZOOM_STEP);
    const zoomOut = () => stage.zoom(1 / ZOOM_STEP);
    const fit = () => stage.fit();
    const toggle = () => this.showOverlay(!this.overlay.on);
    this.overlayButton = button("Overlay", toggle, { key: "O", ariaPressed: "true" });
    const keys = { "+": zoomIn, "=": zoomIn, "-": zoomOut, f: fit, o: toggle };
    for (const [key, action] of Object.entries(keys)) this.keys.set(key, action);
    const bar = el(
      "div.bar",
      {},
      button("−", zoomOut, { ariaLabel: "Zoom out" }),
      button("+", zoomIn, { ariaLabel: "Zoom in" }),
      button("Fit", fit, { key: "F" }),
      this.overlayButton,
      this.next,
      // Last, so that it opens over the table and not over the image that it changes.
      displayMenu(this.picture, this.overlay, () => stage.redraw()),
    );
    return el("section.stage", {}, bar, el("div.frame", {}, stage.canvas, this.reduction));
  }

  buildDivider() {
    const divider = el("div.divider", { role: "separator" });
    divider.onpointerdown = (event) => divider.setPointerCapture(event.pointerId);
    divider.onpointermove = (event) => {
      if (!divider.hasPointerCapture(event.pointerId)) return;
      const share = clamp(1 - event.clientX / innerWidth, 0.1, 0.85);
      this.panel.element.style.flexBasis = `${100 * share}%`;
    };
    return divider;
  }

  /** Show a page's outline, leaving the image and the view of it as they are. */
  show(page, loadFigures) {
    hideTooltip(); // it shows the values from before an edit
    document.title = `${page.title} – spotlane`;
    const summary = page.summary.map((line) => el("li", {}, line));
    fill(this.heading, el("h1", {}, page.title), el("ul.summary", {}, summary));
    fill(
      this.warnings,
      page.warnings.map((warning) => el("li", {}, warning)),
    );
    const finest = this.picture?.outline.finest;
    fill(this.reduction, finest > 0 && `Image at 1/${2 ** finest} size; review shows every pixel`);
    this.flags = new Flags(page);
    this.tables = new Map(page.tables.map((table) => [table.name, new Table(table, this.flags)]));
    this.overlay.setLayers(makeLayers(page.layers, this.tables));
    this.panel.show(this.tables, loadFigures);
    const doubts = [...this.tables.values()]
      .flatMap((table) => table.flagCounts())
      .reduce((sum, [flag, count]) => sum + (this.flags.isDoubt(flag) ? count : 0), 0);
    const label = doubts ? `Next doubtful (${formatCount(doubts)})` : "Nothing doubtful";
    fill(this.next, label, doubts > 0 && el("kbd", { ariaHidden: "true" }, "N"));
    this.next.disabled = !doubts;
    this.next.hidden = this.isEmpty;
    Object.assign(this, { selection: null, marked: [] });
    this.stage?.redraw();
  }

  /** Whether no table has a row, as where the analysis declined. */
  get isEmpty() {
    return ![...this.tables.values()].some((table) => table.length);
  }

  showOverlay(on) {
    this.overlay.on = on;
    this.overlayButton.ariaPressed = String(on);
    this.stage.redraw();
  }

  /** Select a {table, row}, or nothing. */
  select(selection) {
    this.selection = selection;
    this.marked = selection ? this.overlay.find(selection) : [];
    this.panel.select(selection);
    this.stage?.redraw();
    this.onselect();
  }

  /** Select a row and bring its shapes into view. */
  goTo(selection) {
    this.select(selection);
    this.stage?.reveal(boundsOf(this.marked.flatMap(([layer, shape]) => layer.corners(shape))));
  }

  /** Go to a row that was clicked in a figure: on the image if it is there, else in its table. */
  showFromFigure({ table, row }) {
    hideTooltip();
    this.goTo({ table, row });
    if (!this.marked.length) this.panel.open(table.name);
  }

  nextDoubt(direction) {
    const next = this.panel.nextDoubt(this.selection, direction);
    if (next) this.goTo(next);
  }

  escape() {
    this.stage?.cancel();
    this.select(null);
  }

  /** The colour that a flag or a channel has on the image, for a series of that name. */
  colourOf(name) {
    if (this.flags.has(name)) return this.flags.colour(name);
    const channels = this.picture?.channels ?? [];
    const channel = channels.length > 1 && channels.find((each) => each.name === name);
    return channel ? tintColour(channel.tint) : undefined;
  }

  press(event) {
    const command = event.ctrlKey || event.metaKey ? "ctrl+" : "";
    const shift = event.shiftKey && /^[a-z]/i.test(event.key) ? "shift+" : "";
    const key = command + shift + event.key.toLowerCase();
    const action = !event.altKey && this.keys.get(key);
    if (!action) return;
    if (event.target.matches("select, input:not([type=checkbox])")) {
      if (key !== "ctrl+s") return;
      event.target.blur(); // what was being typed counts
    }
    event.preventDefault();
    action();
  }

  // What the stage calls.

  paint(context, view, zooming) {
    this.overlay.draw(context, view, zooming);
    if (!this.overlay.on) return;
    for (const [layer, shape] of this.marked) layer.highlight(context, view, shape);
  }

  hover(point, event) {
    const found = point && this.pick(point);
    if (found) showTooltip(event, found.table.card(found.row));
    else hideTooltip();
  }

  click(point) {
    this.select(this.pick(point));
  }

  /** The {table, row} at an image position, or null; from one table only, if it is named. */
  pick(point, tableName) {
    return this.overlay.pick(point, this.stage.scale, tableName);
  }
}
