// A table to scroll, sort and search. Only the rows in sight exist as elements.

import { button, el, fill, swatch } from "report/dom.js";
import { clamp, formatCount } from "report/numbers.js";

const ROW_HEIGHT = 26; // as in style.css
const SPARE_ROWS = 6;
const MEASURED_ROWS = 60;
const WIDEST_COLUMN = 60;
const collator = new Intl.Collator("en", { numeric: true });

export class Sheet {
  /** `choose(row)` is called when a person picks a row. */
  constructor(choose) {
    Object.assign(this, { choose, sortBy: null, descending: false, onlyFlag: null, selected: -1 });
    const oninput = () => this.arrange();
    this.search = el("input", { type: "search", placeholder: "Search", oninput });
    this.count = el("span.muted");
    this.chips = el("div.chips");
    this.head = el("tr");
    this.above = el("tr", { ariaHidden: "true" });
    this.body = el("tbody", {}, this.above);
    this.drawn = new Map();
    this.grid = el("table", {}, el("thead", {}, this.head), this.body);
    this.extent = el("div", {}, this.grid);
    this.scroller = el("div.scroller", { tabIndex: 0 }, this.extent);
    this.scroller.onscroll = () => this.drawRows();
    this.scroller.onkeydown = (event) => this.step(event);
    this.note = el("div.note");
    const bar = el("div.bar", {}, this.search, this.chips, this.count);
    this.element = el("section.sheet", {}, bar, this.scroller, this.note);
    new ResizeObserver(() => this.drawRows()).observe(this.scroller);
  }

  show(table) {
    const names = () => JSON.stringify(this.columns?.map(({ name }) => name));
    const before = names();
    Object.assign(this, { table, columns: table.listed });
    if (names() !== before) {
      this.widths = [];
      this.drawn.clear();
      fill(this.body, this.above);
    }
    // Columns only widen, so that an edit does not make them jump.
    this.widths = this.columns.map((one, index) =>
      Math.max(this.widthOf(one), this.widths[index] ?? 0),
    );
    if (!table.flag?.texts.includes(this.onlyFlag)) this.onlyFlag = null;
    this.arrange();
  }

  /** In characters, from rows spread over the table. */
  widthOf(column) {
    const { length } = this.table;
    let width = column.name.length + 1;
    for (let row = length - 1; row >= 0; row -= Math.ceil(length / MEASURED_ROWS)) {
      width = Math.max(width, this.table.text(column, row).length);
    }
    if (column === this.table.flag)
      width = Math.max(width, ...column.texts.map((flag) => flag.length));
    // A `ch` is the width of a digit, and capitals are wider.
    const room = 2 + (column.texts ? 1.5 : 0) + (this.table.coloured.has(column) ? 1.5 : 0);
    return Math.min(width + room, WIDEST_COLUMN);
  }

  /** Filter and sort; `order` then holds the rows that are listed. */
  arrange() {
    const { table, onlyFlag } = this;
    const matches = this.matcher();
    this.order = table.where(
      (row) => (!onlyFlag || table.flagOf(row) === onlyFlag) && matches(row),
    );
    const column = table.byName.get(this.sortBy);
    if (column) this.order.sort(comparer(column, this.descending));
    const total = formatCount(table.length);
    this.count.textContent =
      this.order.length < table.length
        ? `${formatCount(this.order.length)} of ${total}`
        : `${total} ${table.length === 1 ? "row" : "rows"}`;
    this.extent.style.height = `${(this.order.length + 1) * ROW_HEIGHT}px`;
    this.drawChips();
    this.drawHead();
    this.drawRows();
  }

  matcher() {
    const query = this.search.value.trim().toLowerCase();
    if (!query) return () => true;
    const hits = this.table.columns
      .filter(({ texts }) => texts)
      .map(({ texts, values }) => [
        texts.map((text) => text.toLowerCase().includes(query)),
        values,
      ]);
    return (row) => hits.some(([hit, values]) => hit[values[row]]);
  }

  drawChips() {
    const { flags } = this.table;
    const chips = this.table.flagCounts().map(([flag, count]) => {
      const toggle = () => {
        this.onlyFlag = this.onlyFlag === flag ? null : flag;
        this.arrange();
      };
      const label = [swatch(flags.colour(flag)), flag, el("span.muted", {}, formatCount(count))];
      const title = flags.explanations.get(flag) ?? "";
      return button(label, toggle, { title, ariaPressed: String(this.onlyFlag === flag) });
    });
    fill(this.chips, chips);
  }

  drawHead() {
    const cells = this.columns.map(({ name, texts }, index) => {
      const sorted = name === this.sortBy;
      const onclick = () => {
        this.sortBy = sorted && this.descending ? null : name;
        this.descending = sorted && !this.descending;
        this.arrange();
      };
      const ariaSort = sorted ? (this.descending ? "descending" : "ascending") : null;
      const cell = el(texts ? "th" : "th.number", { onclick, ariaSort, title: "Sort" }, name);
      cell.style.width = `${this.widths[index]}ch`;
      return cell;
    });
    fill(this.head, cells, el("th"));
  }

  drawRows() {
    if (!this.table) return;
    const { scrollTop, clientHeight } = this.scroller;
    const first = clamp(Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS, 0, this.order.length);
    const rows = this.order.slice(first, first + clientHeight / ROW_HEIGHT + 2 * SPARE_ROWS);
    this.above.style.height = `${first * ROW_HEIGHT}px`;
    // Laying out cells is slow, so rows and cells that read the same keep their elements.
    const before = this.drawn;
    this.drawn = new Map(rows.map((row) => [row, before.get(row) ?? this.emptyRow(row)]));
    for (const [row, element] of before) if (!this.drawn.has(row)) element.remove();
    let previous = this.above;
    for (const [row, element] of this.drawn) {
      element.ariaSelected = String(row === this.selected);
      this.columns.forEach((column, index) => this.fillCell(element.cells[index], column, row));
      if (previous.nextSibling !== element) previous.after(element);
      previous = element;
    }
    fill(this.note, this.selected >= 0 && this.noteOn(this.selected));
  }

  /** What a row's flag means, and those of its texts that are too long for their cells. */
  noteOn(row) {
    const texts = this.columns.map((column) => this.table.text(column, row));
    const long = texts.filter((text) => text.length > WIDEST_COLUMN);
    return [this.table.flagNote(row), long.map((text) => el("p", {}, text))];
  }

  emptyRow(row) {
    const cells = this.columns.map(({ texts }) => el(texts ? "td" : "td.number"));
    return el("tr", { onclick: ({ target }) => target.href || this.choose(row) }, cells, el("td"));
  }

  fillCell(cell, column, row) {
    const text = this.table.text(column, row);
    if (text === cell.title) return;
    cell.title = text; // for when it is cut short
    const href = column.links?.[row];
    const mark = this.table.coloured.has(column) && text && swatch(this.table.colour(column, row));
    fill(cell, mark, href ? el("a", { href }, text) : text);
  }

  /** Mark a row, or none for -1, and bring it into sight. */
  select(row) {
    this.selected = row;
    const top = this.order.indexOf(row) * ROW_HEIGHT;
    const { scrollTop, clientHeight } = this.scroller;
    if (top >= 0 && (top < scrollTop || top + 3 * ROW_HEIGHT > scrollTop + clientHeight)) {
      this.scroller.scrollTop = top - clientHeight / 2;
    }
    this.drawRows();
  }

  step(event) {
    const by = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!by || event.defaultPrevented || !this.order.length) return;
    event.preventDefault();
    this.choose(
      this.order[clamp(this.order.indexOf(this.selected) + by, 0, this.order.length - 1)],
    );
  }
}

/** Compares two rows by a column. Empty cells come last in either direction. */
function comparer({ values, texts }, descending) {
  let key = (row) => values[row];
  if (texts) {
    const sorted = [...texts.keys()].sort((a, b) => collator.compare(texts[a], texts[b]));
    const ranks = [];
    sorted.forEach((code, rank) => (ranks[code] = texts[code] ? rank : NaN));
    key = (row) => ranks[values[row]];
  }
  return (a, b) =>
    Number.isNaN(key(a)) - Number.isNaN(key(b)) || (descending ? -1 : 1) * (key(a) - key(b)) || 0;
}
