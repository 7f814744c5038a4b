// The canvas on which the image is panned and zoomed. Points are [x, y] in image pixels.
//
// A `tool` may take over the pointer, with any of these methods:
//   grab(point) -> {move(point), drop(point)} to start a drag, or null to let it pan
//   click(point), doubleClick(point) -> true if it dealt with it
//   cursor(point) -> a CSS cursor
//   cancel() when a drag is given up
//   draw(context, view)

import { el } from "report/dom.js";
import { clamp } from "report/numbers.js";

const BACKDROP = "#23272c";
const MOST_ZOOM = 48;
// In CSS pixels: a press that wanders less is a click.
const CLICK_SLACK = 3;
// In CSS pixels: the least size at which something that is gone to can be judged.
const LEAST_REVEALED = 36;
const ZOOM_SETTLES_MS = 120;
const WHEEL_LINE = 30;
const WHEEL_DOUBLING = 300;
// A trackpad's pinch comes as a wheel with the control key, in much smaller steps.
const PINCH_DOUBLING = 70;

export class Stage {
  /** `listener` has paint(context, view, zooming), hover(point, event) and click(point). */
  constructor(picture, listener) {
    Object.assign(this, { picture, listener, tool: null, scale: 1, centre: [0, 0] });
    this.canvas = el("canvas", { ariaLabel: "The image, with what was found drawn over it" });
    this.context = this.canvas.getContext("2d", { alpha: false });
    this.fitted = true;
    picture.onchange = () => this.redraw();
    new ResizeObserver(() => this.resize()).observe(this.canvas);
    Object.assign(this.canvas, {
      onpointerdown: (event) => this.press(event),
      onpointermove: (event) => this.move(event),
      onpointerup: (event) => this.release(event),
      onpointercancel: () => {
        this.gesture = null;
        this.cancel();
      },
      onpointerleave: () => listener.hover(null),
      oncontextmenu: (event) => event.preventDefault(), // the right button pans, in any tool
      ondblclick: (event) => this.doubleClick(event),
    });
    this.canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
  }

  resize() {
    this.size = [this.canvas.clientWidth, this.canvas.clientHeight];
    this.canvas.width = Math.max(1, Math.round(this.size[0] * devicePixelRatio));
    this.canvas.height = Math.max(1, Math.round(this.size[1] * devicePixelRatio));
    if (this.fitted) this.fit();
    this.paint();
  }

  get view() {
    const { width, height } = this.canvas;
    const scale = this.scale * devicePixelRatio;
    const left = Math.round(width / 2 - this.centre[0] * scale);
    const top = Math.round(height / 2 - this.centre[1] * scale);
    return { scale, left, top, width, height, ratio: devicePixelRatio };
  }

  get fittingScale() {
    const [width, height] = this.size.map((side) => Math.max(1, side - 40));
    return Math.min(width / this.picture.width, height / this.picture.height);
  }

  pointAt({ clientX, clientY }) {
    const { scale, left, top, ratio } = this.view;
    const { x, y } = this.canvas.getBoundingClientRect();
    return [((clientX - x) * ratio - left) / scale, ((clientY - y) * ratio - top) / scale];
  }

  look(centre, scale = this.scale) {
    const { width, height } = this.picture;
    this.scale = this.allowed(scale);
    this.centre = [clamp(centre[0], 0, width), clamp(centre[1], 0, height)];
    this.fitted = false;
    this.redraw();
  }

  allowed(scale) {
    return clamp(scale, this.fittingScale / 2, Math.max(MOST_ZOOM, this.fittingScale));
  }

  fit() {
    this.look([(this.picture.width - 1) / 2, (this.picture.height - 1) / 2], this.fittingScale);
    this.fitted = true;
  }

  /** Zoom about a point, which stays where it is on the screen. */
  zoom(factor, about = this.centre) {
    const scale = this.allowed(this.scale * factor);
    const centre = about.map((at, axis) => at + ((this.centre[axis] - at) * this.scale) / scale);
    this.look(centre, scale);
  }

  /** Show a box [left, top, right, bottom] whole, and with every pixel if it then fits. */
  reveal([left, top, right, bottom]) {
    if (!Number.isFinite(left + top + right + bottom)) return;
    const [width, height] = [Math.max(right - left, 1), Math.max(bottom - top, 1)];
    const most = 0.9 * Math.min(this.size[0] / width, this.size[1] / height);
    const scale = Math.min(most, Math.max(this.scale, 1, LEAST_REVEALED / Math.max(width, height)));
    // In the middle of the canvas, unless that would leave much of it empty.
    const centre = (at, room, size) => {
      const half = Math.min((0.4 * room) / scale, size / 2);
      return clamp(at, half, size - half);
    };
    const x = centre((left + right) / 2, this.size[0], this.picture.width);
    const y = centre((top + bottom) / 2, this.size[1], this.picture.height);
    this.look([x, y], scale);
  }

  redraw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      this.paint();
    });
  }

  paint() {
    if (!this.size) return;
    const { context, view } = this;
    context.fillStyle = BACKDROP;
    context.fillRect(0, 0, view.width, view.height);
    this.canvas.ariaBusy = String(!this.picture.draw(context, view));
    this.listener.paint(context, view, Boolean(this.zooming));
    this.tool?.draw?.(context, view);
  }

  wheel(event) {
    event.preventDefault();
    const travel = event.deltaY * (event.deltaMode ? WHEEL_LINE : 1);
    const doubling = event.ctrlKey ? PINCH_DOUBLING : WHEEL_DOUBLING;
    this.zoom(2 ** clamp(-travel / doubling, -1, 1), this.pointAt(event));
    this.listener.hover(null);
    clearTimeout(this.zooming);
    this.zooming = setTimeout(() => {
      this.zooming = null;
      this.redraw();
    }, ZOOM_SETTLES_MS);
  }

  press(event) {
    if (!event.isPrimary) return;
    document.activeElement.blur(); // a number that was being typed counts, and keys work again
    this.canvas.setPointerCapture(event.pointerId);
    const drag = event.button === 0 && this.tool?.grab?.(this.pointAt(event));
    this.gesture = {
      drag,
      from: [event.clientX, event.clientY],
      centre: this.centre,
      moved: false,
    };
  }

  move(event) {
    const { gesture } = this;
    const point = this.pointAt(event);
    if (!gesture) {
      this.canvas.style.cursor = this.tool?.cursor?.(point) ?? "";
      this.listener.hover(point, event);
      return;
    }
    const travel = [event.clientX - gesture.from[0], event.clientY - gesture.from[1]];
    gesture.moved ||= Math.hypot(...travel) > CLICK_SLACK;
    if (!gesture.moved) return;
    this.listener.hover(null);
    if (gesture.drag) gesture.drag.move(point);
    else this.look(gesture.centre.map((at, axis) => at - travel[axis] / this.scale));
    this.redraw();
  }

  release(event) {
    const { gesture } = this;
    if (!gesture) return;
    const point = this.pointAt(event);
    this.gesture = null;
    if (gesture.moved && gesture.drag) gesture.drag.drop(point);
    const clicked = !gesture.moved && event.button === 0;
    if (clicked && !this.tool?.click?.(point)) this.listener.click(point);
    this.redraw();
  }

  /** Give up a tool's drag. A pan or a click that is under way goes on. */
  cancel() {
    if (this.gesture?.drag) this.gesture = null;
    this.tool?.cancel?.();
    this.redraw();
  }

  doubleClick(event) {
    const point = this.pointAt(event);
    if (!this.tool?.doubleClick?.(point)) this.zoom(2, point);
  }
}
