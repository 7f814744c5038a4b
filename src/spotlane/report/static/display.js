// The menu that sets contrast and chooses channels and layers.

import { tintColour } from "report/colours.js";
import { button, checkbox, el, fill, swatch } from "report/dom.js";
import { formatNumber } from "report/numbers.js";

function slider(label, value, change, describe) {
  const output = el("output", {}, describe());
  const oninput = ({ target }) => {
    change(target.valueAsNumber);
    output.textContent = describe();
  };
  const input = el("input", { type: "range", min: 0, max: 1, step: 0.002, oninput });
  input.value = value;
  input.onpointerup = () => input.blur(); // so that the viewer's keys work again
  return el("label.slider", {}, el("span", {}, label), input, output);
}

/** Sliders for the two ends of the contrast of channels that share one scale. */
function limits(picture, channels) {
  const [first] = channels;
  // A slider moves by the square root, which leaves room for the faint end.
  return [
    ["Background", "black"],
    ["Strongest", "white"],
  ].map(([label, end]) =>
    slider(
      label,
      Math.sqrt(first[end]),
      (place) => {
        for (const channel of channels) channel[end] = place ** 2;
        picture.restyle();
      },
      () => formatNumber(first.start + first[end] * (first.stop - first.start)),
    ),
  );
}

function channelControls(picture) {
  const { channels } = picture;
  if (channels.length === 1) return limits(picture, channels);
  const switches = channels.map((channel) =>
    checkbox([swatch(tintColour(channel.tint)), `Channel ${channel.name}`], channel.on, (on) => {
      channel.on = on;
      picture.restyle();
    }),
  );
  if (picture.outline.colour) return [switches, limits(picture, channels)];
  return channels.map((channel, index) => [switches[index], limits(picture, [channel])]);
}

function toneControls(picture) {
  const set = (change) => {
    Object.assign(picture, change);
    picture.restyle();
  };
  // Gamma runs from 1/4 to 4, with 1 in the middle.
  const place = 0.5 + Math.log2(picture.gamma) / 4;
  return [
    slider(
      "Gamma",
      place,
      (to) => set({ gamma: 16 ** (to - 0.5) }),
      () => picture.gamma.toFixed(2),
    ),
    checkbox("Invert", picture.paleBackground !== picture.outline.dark, (invert) =>
      set({ paleBackground: invert !== picture.outline.dark }),
    ),
  ];
}

function layerControls(overlay, redraw) {
  return [...new Set(overlay.layers.map(({ name }) => name))].map((name) => {
    const layers = overlay.layers.filter((layer) => layer.name === name);
    return checkbox(name, layers[0].visible, (visible) => {
      for (const layer of overlay.layers) if (layer.name === name) layer.visible = visible;
      overlay.refresh();
      redraw();
    });
  });
}

export function displayMenu(picture, overlay, redraw) {
  const body = el("div.menu-body");
  const reset = () => {
    picture.reset();
    build();
  };
  const build = () =>
    fill(
      body,
      el("h3", {}, "Contrast", button("Reset", reset)),
      channelControls(picture),
      toneControls(picture),
      overlay.layers.length > 0 && [el("h3", {}, "Layers"), layerControls(overlay, redraw)],
    );
  const menu = el("details.menu", { ontoggle: build }, el("summary", {}, "Display"), body);
  addEventListener("pointerdown", ({ target }) => {
    if (!menu.contains(target)) menu.open = false;
  });
  return menu;
}
