// The reader of what difference.py writes.

/** The outline after a change, from the one before it, which is left as it is. */
export function applyDifference(before, difference) {
  if (difference === null || typeof difference !== "object") return difference;
  if (ArrayBuffer.isView(difference) || typeof difference[0] === "string") return difference;
  if (difference.$same) return before;
  if (difference.stretch) {
    const array = before.slice();
    array.set(difference.stretch, difference.$from);
    return array;
  }
  const apply = (part, key) => applyDifference(before?.[key], part);
  if (Array.isArray(difference)) return difference.map(apply);
  return Object.fromEntries(
    Object.entries(difference).map(([key, part]) => [key, apply(part, key)]),
  );
}
