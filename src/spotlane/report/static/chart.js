// Points, lines and bars on two axes. Dragging across a chart zooms in, and a double click out.

import { Axis } from "report/axes.js";
import { FONT, seriesColour } from "report/colours.js";
import { el, hideTooltip, keepDrawn, showTooltip, swatch } from "report/dom.js";
import { clamp, formatNumber } from "report/numbers.js";

const INK = "#59636e";
const PLAIN = "#30363d";
const RULE = "#e9ecef";
const LONGEST_LEGEND = 12;
// In CSS pixels: how near the pointer must be to a point, and how far a drag must go to zoom.
const REACH = 12;

export class Chart {
  /** `viewer` knows the colours of flags and channels, and selects a clicked point's row. */
  constructor(outline, viewer) {
    Object.assign(this, outline, { viewer });
    const names = [...new Set(this.series.map(({ name }) => name))];
    // Beside flags or channels, whose colours mean something, any other series is plain.
    const meaningful = names.some((name) => viewer.colourOf(name));
    const colour = (name, index) =>
      viewer.colourOf(name) ?? (meaningful ? PLAIN : seriesColour(index));
    this.colours = new Map(names.map((name, index) => [name, colour(name, index)]));
    const points = this.series.filter(({ style }) => style === "points");
    this.crowding = Math.log10(points.reduce((sum, { x }) => sum + x.length, 1));
    const named = names.filter(Boolean);
    const legend =
      names.length > 1 &&
      named.length <= LONGEST_LEGEND &&
      named.map((name) => el("span", {}, swatch(this.colours.get(name)), name));
    this.canvas = el("canvas.chart", {
      onpointermove: (event) => this.hover(event),
      onpointerleave: hideTooltip,
      onpointerdown: (event) => (this.pressedAt = event.offsetX),
      onclick: (event) => this.release(event),
      ondblclick: () => this.zoomOut(),
    });
    this.redraw = keepDrawn(this.canvas, (...surface) => this.draw(...surface));
    this.element = el("div", {}, this.canvas, legend && el("div.legend", {}, legend));
    this.zoomOut();
  }

  zoomOut() {
    const marks = this.x_marks.map(([, value]) => value);
    const spans = this.series.map(({ x, style }) =>
      style === "bars" ? [x[0] - barWidth(x) / 2, x.at(-1) + barWidth(x) / 2] : [],
    );
    this.across = new Axis([marks, ...spans, ...this.series.map(({ x }) => x)], this.log_x);
    this.fitUp(() => true);
  }

  /** Fit the upright axis to the points whose x passes a test. */
  fitUp(inView) {
    const values = this.series.flatMap(({ x, y, error, style }) =>
      (error ? [-1, 0, 1] : [0])
        .map((side) => y.map((at, k) => (inView(x[k]) ? at + (side && side * error[k]) : NaN)))
        .concat(style === "bars" ? [[0]] : []),
    );
    this.up = new Axis([this.y_marks.map(([, value]) => value), ...values], this.log_y);
    this.redraw();
  }

  draw(context, width, height) {
    context.font = FONT;
    const upTicks = this.up.ticks(Math.max(2, height / 55));
    const widest = Math.max(0, ...upTicks.map(([, label]) => context.measureText(label).width));
    const [left, right] = [widest + (this.y_label ? 28 : 10), width - 14];
    const [top, bottom] = [6, height - (this.x_label ? 38 : 22)];
    this.across.span(left, right);
    this.up.span(bottom, top);
    this.drawAxes(context, upTicks, height);
    context.beginPath();
    context.rect(left, top, right - left, bottom - top);
    context.clip();
    for (const series of this.series) {
      context.save();
      context.fillStyle = context.strokeStyle = this.colours.get(series.name);
      if (series.error) this.drawErrors(context, series);
      if (series.style === "points") this.drawPoints(context, series);
      else if (series.style === "bars") this.drawBars(context, series);
      else this.drawLine(context, series);
      context.restore();
    }
    this.drawMarks(context);
  }

  drawAxes(context, upTicks, height) {
    const { across, up } = this;
    Object.assign(context, { fillStyle: INK, strokeStyle: RULE, textBaseline: "middle" });
    context.textAlign = "right";
    for (const [value, label] of upTicks) {
      const y = Math.round(up.place(value)) + 0.5;
      rule(context, across.from, y, across.to, y);
      context.fillText(label, across.from - 6, y);
    }
    context.textAlign = "center";
    for (const [value, label] of across.ticks(Math.max(2, (across.to - across.from) / 65))) {
      const x = Math.round(across.place(value)) + 0.5;
      rule(context, x, up.from, x, up.to);
      context.fillText(label, x, up.from + 12);
    }
    context.fillText(this.x_label, (across.from + across.to) / 2, height - 8);
    context.save();
    context.rotate(-Math.PI / 2);
    context.fillText(this.y_label, -(up.from + up.to) / 2, 8);
    context.restore();
  }

  drawMarks(context) {
    const { across, up } = this;
    Object.assign(context, { fillStyle: INK, strokeStyle: INK, textAlign: "left" });
    context.setLineDash([3, 3]);
    this.x_marks.forEach(([label, value], index) => {
      const x = across.place(value);
      const leftward = x + context.measureText(label).width + 4 > across.to;
      context.textAlign = leftward ? "right" : "left";
      rule(context, x, up.from, x, up.to);
      context.fillText(label, x + (leftward ? -4 : 4), up.to + 8 + 14 * (index % 3));
    });
    context.textAlign = "right";
    for (const [label, value] of this.y_marks) {
      const y = up.place(value);
      rule(context, across.from, y, across.to, y);
      context.fillText(label, across.to - 4, y + (y - up.to < 16 ? 9 : -8));
    }
  }

  drawPoints(context, { x, y }) {
    // A crowd of points is drawn small and faint, so that its density shows.
    const radius = clamp(5.5 - this.crowding, 1, 3.2);
    context.globalAlpha = clamp(1.6 - 0.3 * Math.log10(x.length + 1), 0.3, 0.9);
    for (let index = 0; index < x.length; index++) {
      context.beginPath();
      context.arc(this.across.place(x[index]), this.up.place(y[index]), radius, 0, 2 * Math.PI);
      context.fill();
    }
  }

  drawErrors(context, { x, y, error }) {
    x.forEach((value, index) => {
      const [at, low] = [this.across.place(value), this.up.place(y[index] - error[index])];
      const high = this.up.place(y[index] + error[index]);
      rule(context, at, Number.isNaN(low) ? this.up.from : low, at, high);
    });
  }

  drawLine(context, { x, y, style }) {
    Object.assign(context, { lineWidth: 1.25, lineJoin: "round" });
    if (style === "dashes") context.setLineDash([5, 4]);
    context.beginPath();
    let drawing = false;
    for (let index = 0; index < x.length; index++) {
      const [across, up] = [this.across.place(x[index]), this.up.place(y[index])];
      if (drawing) context.lineTo(across, up);
      else context.moveTo(across, up);
      drawing = Number.isFinite(across + up);
    }
    context.stroke();
  }

  drawBars(context, { x, y }) {
    const half = 0.45 * barWidth(x);
    const base = this.log_y ? this.up.from : this.up.place(0);
    x.forEach((value, index) => {
      const [left, right] = [this.across.place(value - half), this.across.place(value + half)];
      context.fillRect(left, base, right - left, this.up.place(y[index]) - base);
    });
  }

  /** The point nearest to the pointer, with its table and row if it has them. */
  nearest({ offsetX, offsetY }) {
    let [best, least] = [null, REACH];
    for (const series of this.series) {
      // A point wins over the line that runs through it.
      const handicap = series.style === "points" ? 0 : REACH / 2;
      series.x.forEach((x, index) => {
        const across = this.across.place(x) - offsetX;
        const distance = handicap + Math.hypot(across, this.up.place(series.y[index]) - offsetY);
        if (distance < least) [best, least] = [{ series, index }, distance];
      });
    }
    if (!best) return null;
    const { series, index } = best;
    return {
      ...best,
      table: this.viewer.tables.get(series.table),
      row: series.rows?.[index] ?? index,
    };
  }

  hover(event) {
    const point = this.nearest(event);
    this.canvas.style.cursor = point?.table ? "pointer" : "";
    if (!point) return hideTooltip();
    const { series, index, table, row } = point;
    const values = [
      [this.x_label || "x", series.x],
      [this.y_label || "y", series.y],
    ].map(([label, values]) => [el("dt", {}, label), el("dd", {}, formatNumber(values[index]))]);
    showTooltip(event, table ? table.card(row) : [el("b", {}, series.name), el("dl", {}, values)]);
  }

  release(event) {
    const { across } = this;
    if (Math.abs(event.offsetX - this.pressedAt) > REACH) {
      across.narrow(this.pressedAt, event.offsetX);
      this.fitUp((x) => across.transform(x) >= across.low && across.transform(x) <= across.high);
      return;
    }
    const point = this.nearest(event);
    if (point?.table) this.viewer.showFromFigure(point);
  }
}

function barWidth(x) {
  return x.length > 1 ? Math.abs(x[1] - x[0]) : 1;
}

function rule(context, x0, y0, x1, y1) {
  context.beginPath();
  context.moveTo(x0, y0);
  context.lineTo(x1, y1);
  context.stroke();
}
