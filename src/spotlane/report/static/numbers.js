// Writing numbers, and the little arithmetic that the drawing code shares.

const SIGNIFICANT_DIGITS = 4;

export const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

export const formatCount = new Intl.NumberFormat("en-US").format;

/** A measurement to four digits, but never with its whole part rounded. NaN is left blank. */
export function formatNumber(value) {
  if (Number.isNaN(value)) return "";
  const size = Math.abs(value);
  if (size >= 1e9 || (size > 0 && size < 1e-4)) return value.toExponential(2);
  if (size >= 10 ** (SIGNIFICANT_DIGITS - 1)) return formatCount(Math.round(value));
  return String(Number(value.toPrecision(SIGNIFICANT_DIGITS)));
}

/** The distance from point p to the segment from a to b, each as [x, y]. */
export function distanceToSegment([px, py], [ax, ay], [bx, by]) {
  const [dx, dy] = [bx - ax, by - ay];
  const along = clamp(((px - ax) * dx + (py - ay) * dy) / (dx * dx + dy * dy) || 0, 0, 1);
  return Math.hypot(px - ax - along * dx, py - ay - along * dy);
}

/** Whether a polygon, as a list of [x, y], holds a point. */
export function encloses(polygon, [x, y]) {
  let inside = false;
  polygon.forEach(([ax, ay], index) => {
    const [bx, by] = polygon.at(index - 1);
    if (ay > y !== by > y && x < ax + ((y - ay) * (bx - ax)) / (by - ay)) inside = !inside;
  });
  return inside;
}
