// Building elements. Strings only ever become text nodes, so that no name can become markup.

/** An element of a tag with optional classes ("div.row.wide"), properties and children. */
export function el(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  fill(element, ...children);
  return element;
}

/** Replace an element's children; arrays are spread, and null, false and "" are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
}

/** A button that shows its shortcut key, if it has one. */
export function button(text, onclick, { key, ...properties } = {}) {
  const shortcut = key && el("kbd", { ariaHidden: "true" }, key);
  return el("button", { type: "button", onclick, ...properties }, text, shortcut);
}

export function checkbox(label, checked, change) {
  const onchange = (event) => change(event.target.checked);
  return el("label.check", {}, el("input", { type: "checkbox", checked, onchange }), label);
}

export function swatch(colour) {
  const element = el("span.swatch");
  element.style.background = colour;
  return element;
}

/** Call `draw(context, width, height)`, in CSS pixels, whenever a canvas is shown or resized. */
export function keepDrawn(canvas, draw) {
  const redraw = () => {
    const { clientWidth: width, clientHeight: height } = canvas;
    if (!width || !height) return;
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    draw(context, width, height);
  };
  new ResizeObserver(redraw).observe(canvas);
  return redraw;
}

const TOOLTIP_GAP = 16;
const tooltip = el("div.tooltip", { hidden: true, role: "tooltip" });
document.body.append(tooltip);

/** Show content beside the pointer, on whichever side has room. */
export function showTooltip(event, content) {
  fill(tooltip, content);
  tooltip.hidden = false;
  const place = (at, size, room) =>
    Math.max(0, at + TOOLTIP_GAP + size < room ? at + TOOLTIP_GAP : at - TOOLTIP_GAP - size);
  tooltip.style.left = `${place(event.clientX, tooltip.offsetWidth, innerWidth)}px`;
  tooltip.style.top = `${place(event.clientY, tooltip.offsetHeight, innerHeight)}px`;
}

export function hideTooltip() {
  tooltip.hidden = true;
}
