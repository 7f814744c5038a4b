// A chart's axis: its range, its ticks, and where a value falls along it.

import { formatNumber } from "report/numbers.js";

const PADDING = 0.04;

/** Round values between two others, about `count` of them. */
function roundSteps(low, high, count) {
  const rough = (high - low) / count;
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * [1, 2, 5, 10].find((multiple) => multiple * decade >= 0.9 * rough);
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step) - first + 1;
  return Array.from({ length }, (_, index) => Number(((first + index) * step).toPrecision(12)));
}

export class Axis {
  /** An axis that holds every value of some arrays; on a log axis, every positive one. */
  constructor(arrays, log) {
    this.log = log;
    let [low, high] = [Infinity, -Infinity];
    for (const values of arrays) {
      for (const value of values) {
        const place = this.transform(value);
        if (Number.isFinite(place)) [low, high] = [Math.min(low, place), Math.max(high, place)];
      }
    }
    if (low > high) [low, high] = [0, 1];
    const padding = (high - low) * PADDING || Math.abs(high) * PADDING || 1;
    this.low = low - padding;
    this.high = high + padding;
  }

  transform(value) {
    if (!this.log) return value;
    return value > 0 ? Math.log10(value) : NaN;
  }

  /** Lay the axis from one canvas position to another. */
  span(from, to) {
    Object.assign(this, { from, to });
  }

  place(value) {
    const share = (this.transform(value) - this.low) / (this.high - this.low);
    return this.from + share * (this.to - this.from);
  }

  /** Narrow the range to what lies between two canvas positions. */
  narrow(...places) {
    const perPixel = (this.high - this.low) / (this.to - this.from);
    const ends = places.map((place) => this.low + (place - this.from) * perPixel);
    [this.low, this.high] = [Math.min(...ends), Math.max(...ends)];
  }

  /** [value, label] for about `count` ticks. */
  ticks(count) {
    const values = this.log ? this.logTicks(count) : roundSteps(this.low, this.high, count);
    return values.map((value) => [value, tickLabel(value)]);
  }

  logTicks(count) {
    const { low, high } = this;
    const decades = high - low;
    if (decades < 1) return roundSteps(10 ** low, 10 ** high, count);
    const multiples =
      3 * decades <= count + 1 ? [1, 2, 5] : 2 * decades <= count + 1 ? [1, 3] : [1];
    const values = [];
    for (let power = Math.floor(low); power <= high; power += Math.ceil(decades / count)) {
      values.push(...multiples.map((multiple) => Number(`${multiple}e${power}`)));
    }
    return values.filter((value) => value >= 10 ** low && value <= 10 ** high);
  }
}

function tickLabel(value) {
  const size = Math.abs(value);
  if (size >= 1e9 || size < 1e-4) return value ? value.toExponential().replace("+", "") : "0";
  if (size >= 1e6) return `${formatNumber(value / 1e6)}M`;
  return size >= 1e4 ? `${formatNumber(value / 1e3)}k` : String(value);
}
