// The page's tables and flags, as data. A column holds numbers, or codes that index its `texts`.

import { FINE, QUIET, categoryColour, doubtColour } from "report/colours.js";
import { el, swatch } from "report/dom.js";
import { formatNumber } from "report/numbers.js";

const BRIEF_COLUMNS = 10;
// Pixel positions run into the thousands, where four digits would hide their fractions.
const POSITIONS = new Set(["x", "y"]);

export class Flags {
  constructor(page) {
    this.explanations = new Map(page.flags);
    this.quiet = new Set(page.quiet_flags);
    const used = page.tables.flatMap(
      (table) => table.columns.find(({ name }) => name === "flag")?.texts ?? [],
    );
    this.doubts = [...new Set([...this.explanations.keys(), ...used])].filter((flag) =>
      this.isDoubt(flag),
    );
  }

  isDoubt(flag) {
    return flag !== "ok" && flag !== "" && !this.quiet.has(flag);
  }

  has(name) {
    return name === "ok" || this.quiet.has(name) || this.doubts.includes(name);
  }

  colour(flag) {
    if (this.isDoubt(flag)) return doubtColour(this.doubts.indexOf(flag));
    return this.quiet.has(flag) ? QUIET : FINE;
  }
}

export class Table {
  constructor(outline, flags) {
    Object.assign(this, outline);
    this.flags = flags;
    this.byName = new Map(this.columns.map((column) => [column.name, column]));
    const flag = this.byName.get("flag");
    this.flag = flag?.texts ? flag : null;
    // The columns whose values have colours. Layers add theirs, so the table is their legend.
    this.coloured = new Set([this.flag]);
  }

  /** The columns worth listing: the flag, the most telling ones, then all that hold anything. */
  get listed() {
    const brief = this.brief.map((name) => this.byName.get(name));
    const filled = ({ texts, values }) =>
      !this.length || (texts ? texts.some(Boolean) : values.some((value) => !Number.isNaN(value)));
    return [...new Set([this.flag, ...brief, ...this.columns])].filter((one) => one && filled(one));
  }

  colour(column, row) {
    if (column === this.flag) return this.flags.colour(this.flagOf(row));
    return this.text(column, row) ? categoryColour(Math.round(column.values[row])) : QUIET;
  }

  /** A cell's number or text; undefined if there is no such column. */
  value(name, row) {
    const column = this.byName.get(name);
    return column?.texts ? column.texts[column.values[row]] : column?.values[row];
  }

  /** A row as an object of the named columns. */
  record(row, ...names) {
    return Object.fromEntries(names.map((name) => [name, this.value(name, row)]));
  }

  text(column, row) {
    const value = column.values[row];
    if (column.texts) return column.texts[value];
    if (Number.isNaN(value)) return "";
    if (POSITIONS.has(column.name) && !column.whole) return value.toFixed(1);
    return column.whole ? String(value) : formatNumber(value);
  }

  flagOf(row) {
    return this.flag ? this.flag.texts[this.flag.values[row]] : "";
  }

  isDoubtful(row) {
    return this.flags.isDoubt(this.flagOf(row));
  }

  /** The rows for which `test(row)` holds. */
  where(test) {
    const rows = [];
    for (let row = 0; row < this.length; row++) if (test(row)) rows.push(row);
    return rows;
  }

  /** [flag, count] for each flag in use, the commonest first. */
  flagCounts() {
    if (!this.flag) return [];
    const counts = this.flag.texts.map((flag) => [flag, 0]);
    for (const code of this.flag.values) counts[code][1]++;
    return counts.filter(([flag]) => flag).sort((a, b) => b[1] - a[1]);
  }

  /** A row's main values and the meaning of its flag, to show on hover. */
  card(row) {
    const columns = this.brief.length
      ? this.brief.map((name) => this.byName.get(name)).filter(Boolean)
      : this.columns.slice(0, BRIEF_COLUMNS);
    const values = columns
      .filter((column) => column !== this.flag && this.text(column, row))
      .map((column) => [el("dt", {}, column.name), el("dd", {}, this.text(column, row))]);
    return [el("dl", {}, values), this.flagNote(row)];
  }

  /** The row's flag with its explanation, unless all is well. */
  flagNote(row) {
    const flag = this.flagOf(row);
    if (flag === "" || flag === "ok") return null;
    const name = el("b", {}, swatch(this.flags.colour(flag)), flag);
    return el("p.flag-note", {}, name, " ", this.flags.explanations.get(flag));
  }
}
