// The figures of a page, each as a titled card.

import { Chart } from "report/chart.js";
import { FONT, heatColour } from "report/colours.js";
import { button, el, fill, hideTooltip, keepDrawn, showTooltip } from "report/dom.js";
import { clamp, formatCount, formatNumber } from "report/numbers.js";
import { Picture } from "report/picture.js";

const CHARTS_AT_ONCE = 24;
const CROP_SIDE = 84;
const TALLEST_FIGURE = 440;
// A heat map's scale leaves out this share at either end, so that one speck does not flatten it.
const HEAT_CLIPPED = 0.01;
// Heat maps this many times higher than wide, such as those of a slide, stand side by side.
const TALL = 1.5;
const MARKS_HEIGHT = 18;

/** Give a canvas an image's proportions, as large as the card and `TALLEST_FIGURE` allow. */
function proportion(canvas, width, height) {
  canvas.style.aspectRatio = `${width} / ${height}`;
  canvas.style.width = `min(100%, ${(TALLEST_FIGURE * width) / height}px)`;
  return canvas;
}

function heatMap({ values, shape: [rows, columns], label, log }) {
  const transform = log ? Math.log : (value) => value;
  const sorted = values.filter((value) => Number.isFinite(transform(value))).sort();
  if (!sorted.length) return el("p.muted", {}, "No values.");
  const clipped = Math.floor(sorted.length * HEAT_CLIPPED);
  const [low, high] = [sorted[clipped], sorted.at(-1 - clipped)];
  const pixels = new ImageData(columns, rows);
  values.forEach((value, cell) => {
    if (Number.isNaN(value)) return;
    const share = (transform(value) - transform(low)) / (transform(high) - transform(low));
    pixels.data.set([...heatColour(clamp(share || 0, 0, 1)), 255], 4 * cell);
  });
  const canvas = el("canvas.cells", { width: columns, height: rows, onpointerleave: hideTooltip });
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  canvas.onpointermove = (event) => {
    const row = Math.floor((event.offsetY / canvas.clientHeight) * rows);
    const column = Math.floor((event.offsetX / canvas.clientWidth) * columns);
    const text = formatNumber(values[row * columns + column] ?? NaN);
    if (text) showTooltip(event, `${label} ${text}`);
    else hideTooltip();
  };
  const ramp = el("span.ramp");
  const stops = [0, 0.25, 0.5, 0.75, 1].map((share) => `rgb(${heatColour(share).join(" ")})`);
  ramp.style.background = `linear-gradient(to right, ${stops})`;
  const scale = el(
    "div.legend",
    {},
    formatNumber(low),
    ramp,
    formatNumber(high),
    el("span", {}, label),
  );
  return [proportion(canvas, columns, rows), scale];
}

/** Draw the part of a picture that is `width` image pixels wide, from its corner [x, y]. */
function pictureCanvas(picture, [x, y], width) {
  const canvas = el("canvas");
  keepDrawn(canvas, (context) => {
    const scale = canvas.width / width;
    context.resetTransform();
    const view = { scale, left: -x * scale, top: -y * scale };
    picture.paint(context, { ...view, width: canvas.width, height: canvas.height });
  });
  return canvas;
}

function photo({ picture: outline, x_marks: marks }) {
  const { width, height } = outline;
  const canvas = pictureCanvas(new Picture(outline), [-0.5, -0.5], width);
  proportion(canvas, width, height);
  const ruler = el("canvas");
  Object.assign(ruler.style, { width: canvas.style.width, height: `${MARKS_HEIGHT}px` });
  keepDrawn(ruler, (context, room) => {
    context.font = FONT;
    let free = -Infinity;
    for (const [label, x] of marks) {
      const size = context.measureText(label).width;
      const left = ((x + 0.5) / width) * room - size / 2;
      if (left < free) continue;
      context.fillText(label, left, MARKS_HEIGHT - 5);
      free = left + size + 4;
    }
  });
  return [marks.length > 0 && ruler, canvas];
}

function gallery({ xy, size, labels, table: name, rows }, viewer) {
  const table = viewer.tables.get(name);
  const crops = labels.map((label, index) => {
    const row = rows[index];
    const corner = [xy[2 * index] - size / 2, xy[2 * index + 1] - size / 2];
    const canvas = pictureCanvas(viewer.picture, corner, size);
    canvas.style.width = canvas.style.height = `${CROP_SIDE}px`;
    canvas.style.borderBottom = `3px solid ${table.flags.colour(table.flagOf(row))}`;
    return button([canvas, el("span", {}, label)], () => viewer.showFromFigure({ table, row }), {
      onpointermove: (event) => showTooltip(event, table.card(row)),
      onpointerleave: hideTooltip,
    });
  });
  return crops.length ? el("div.gallery", {}, crops) : el("p.muted", {}, "None.");
}

function chartList({ charts }, viewer) {
  const list = el("div.cards.small");
  const more = button("", () => extend());
  let matching;
  const extend = () => {
    const next = matching.slice(list.childElementCount, list.childElementCount + CHARTS_AT_ONCE);
    list.append(...next.map((chart) => card(chart, viewer)));
    const left = matching.length - list.childElementCount;
    Object.assign(more, { hidden: !left, textContent: `Show more (${formatCount(left)} left)` });
  };
  const filter = (query) => {
    matching = charts.filter(({ title }) => title.toLowerCase().includes(query));
    fill(list);
    extend();
  };
  filter("");
  const oninput = ({ target }) => filter(target.value.trim().toLowerCase());
  const search = el("input", { type: "search", placeholder: "Search by title", oninput });
  return [charts.length > CHARTS_AT_ONCE / 2 && search, list, more];
}

const KINDS = {
  chart: (outline, viewer) => new Chart(outline, viewer).element,
  heatmap: heatMap,
  photo,
  gallery,
  charts: chartList,
};

export function card(figure, viewer) {
  const wide = figure.wide || figure.kind === "gallery" || figure.kind === "charts";
  const caption = el(
    "figcaption",
    {},
    el("h3", {}, figure.title),
    el("p.muted", {}, figure.caption),
  );
  const narrow = figure.shape && figure.shape[0] > TALL * figure.shape[1];
  const tag = wide ? "figure.wide" : narrow ? "figure.narrow" : "figure";
  return el(tag, {}, caption, KINDS[figure.kind](figure, viewer));
}
