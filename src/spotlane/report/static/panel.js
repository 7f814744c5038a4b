// The panel beside the image: a tab for each table, and one for the figures.

import { button, el, fill } from "report/dom.js";
import { card } from "report/figures.js";
import { Sheet } from "report/sheet.js";

const FIGURES = Symbol("Figures");

export class Panel {
  constructor(viewer) {
    this.viewer = viewer;
    this.sheets = new Map();
    this.tabs = el("nav.tabs", { role: "tablist" });
    this.figures = el("section.figures");
    this.pages = el("div.pages");
    this.element = el("aside.panel", {}, this.tabs, this.pages);
  }

  /** `loadFigures()` gives their outlines, and is null where there are none. */
  show(tables, loadFigures) {
    const sheets = [...tables.keys()].map((name) => {
      const choose = (row) => this.viewer.goTo({ table: this.viewer.tables.get(name), row });
      const sheet = this.sheets.get(name) ?? new Sheet(choose);
      sheet.selected = -1;
      sheet.show(tables.get(name));
      return [name, sheet];
    });
    this.sheets = new Map(sheets);
    this.loadFigures = loadFigures;
    this.figuresAreStale = true;
    this.names = [...tables.keys(), ...(loadFigures ? [FIGURES] : [])];
    this.open(this.names.includes(this.current) ? this.current : this.names[0]);
  }

  open(name) {
    this.current = name;
    const tabs = this.names.map((each) =>
      button(each.description ?? each, () => this.open(each), {
        role: "tab",
        ariaSelected: String(each === name),
      }),
    );
    fill(this.tabs, tabs);
    const sheet = this.sheets.get(name);
    const page = sheet?.element ?? this.figures;
    if (page.parentNode !== this.pages) {
      fill(this.pages, page);
      sheet?.select(sheet.selected);
    }
    if (name === FIGURES && this.figuresAreStale) this.drawFigures();
  }

  async drawFigures() {
    this.figuresAreStale = false;
    const load = this.loadFigures;
    const figures = await load();
    if (load !== this.loadFigures) return;
    const cards = figures.map((figure) => card(figure, this.viewer));
    fill(
      this.figures,
      cards.length ? el("div.cards", {}, cards) : el("p.muted", {}, "No figures."),
    );
  }

  /** Mark a {table, row}, or nothing. Its table comes forward, unless the figures are open. */
  select(selection) {
    if (selection && this.current !== FIGURES) this.open(selection.table.name);
    for (const [name, sheet] of this.sheets) {
      sheet.select(name === selection?.table.name ? selection.row : -1);
    }
  }

  /** The doubtful row after (1) or before (-1) a selection, as listed, through all the tables. */
  nextDoubt(selection, direction) {
    const sheets = [...this.sheets.values()];
    const start = Math.max(
      0,
      sheets.indexOf(this.sheets.get(selection?.table.name ?? this.current)),
    );
    for (let turn = 0; sheets.length && turn <= sheets.length; turn++) {
      const { table, order } = sheets.at((start + direction * turn) % sheets.length);
      const rows = direction > 0 ? order : order.toReversed();
      const from = turn === 0 && selection ? rows.indexOf(selection.row) + 1 : 0;
      const row = rows.slice(from).find((each) => table.isDoubtful(each));
      if (row !== undefined) return { table, row };
    }
    return null;
  }
}
