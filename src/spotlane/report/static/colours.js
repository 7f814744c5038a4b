// Colours. Cool means fine and warm means doubt, on dark scans and on pale gels alike.

export const FINE = "#2aa7f0";
export const QUIET = "#8d96a0";
export const SELECTED = "#ffffff";
export const HALO = "rgb(0 0 0 / 70%)";
export const FONT = "12px system-ui, sans-serif";

// As many as the kinds of doubt of a gel, so that no two share a colour.
const DOUBTS = [
  ...["#ff8a00", "#f0409f", "#e6c200", "#b06cff", "#ff4d42", "#c98d5e", "#ff9ec7"],
  ...["#a8741a", "#c2255c", "#ff9d85", "#d94de8", "#b8b23a"],
];
const PLAIN_LAYERS = ["#2fd0b0", "#f2c94c", "#c792ea"];
const SERIES = ["#2379bd", "#e07b1a", "#2c9a62", "#c94277", "#7d5cc6", "#8a6d4b", "#16a0ad"];
const GOLDEN_ANGLE = 137.508;

// Red and green come first because that is how two-colour arrays have always been shown.
const TINTS = [
  [1, 0, 0],
  [0, 1, 0],
  [0, 0.4, 1],
  [1, 0.85, 0],
  [1, 0, 1],
  [0, 1, 1],
];
const PHOTOGRAPH_TINTS = [
  [1, 0, 0],
  [0, 1, 0],
  [0, 0, 1],
];
// The longest wavelength, in nanometres, that is shown in each tint. Near-infrared imagers show
// their 700 channel in red and their 800 channel in green.
const WAVELENGTH_TINTS = [
  [500, 2],
  [570, 1],
  [610, 3],
  [750, 0],
  [900, 1],
];
const SHORTEST_WAVELENGTH = 350;

// Stops along a scale from dark blue to yellow whose lightness rises evenly.
const HEAT = [
  [38, 24, 95],
  [40, 96, 160],
  [30, 155, 150],
  [120, 200, 100],
  [250, 235, 90],
];

export const doubtColour = (index) => DOUBTS[index % DOUBTS.length];
export const plainColour = (index) => PLAIN_LAYERS[index % PLAIN_LAYERS.length];
export const seriesColour = (index) => SERIES[index] ?? categoryColour(index);

/** Any number of categories, with neighbours in the list far apart in hue. */
export function categoryColour(index) {
  return `oklch(${[68, 76, 62].at(index % 3)}% 0.17 ${Math.round(240 + index * GOLDEN_ANGLE) % 360})`;
}

/** Each channel's share of red, green and blue. */
export function channelTints(names, photograph) {
  if (names.length === 1) return [[1, 1, 1]];
  if (photograph) return PHOTOGRAPH_TINTS;
  const byWavelength = names.map((name) => {
    const wavelength = Number(name);
    if (!(wavelength >= SHORTEST_WAVELENGTH)) return undefined;
    return WAVELENGTH_TINTS.find(([longest]) => wavelength <= longest)?.[1];
  });
  const usable = !byWavelength.includes(undefined) && new Set(byWavelength).size === names.length;
  return names.map((_, index) => TINTS[usable ? byWavelength[index] : index % TINTS.length]);
}

/** A tint as ink that reads on white. */
export const tintColour = (tint) => `rgb(${tint.map((share) => share * 190).join(" ")})`;

/** The [red, green, blue] of a share, from 0 to 1, of a heat map's range. */
export function heatColour(share) {
  const place = share * (HEAT.length - 1);
  const stop = Math.min(Math.floor(place), HEAT.length - 2);
  return HEAT[stop].map((low, part) => low + (HEAT[stop + 1][part] - low) * (place - stop));
}
