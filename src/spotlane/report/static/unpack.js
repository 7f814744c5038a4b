// The reader of what packing.py writes: a JSON outline whose arrays are views of the same bytes.

const ALIGNMENT = 8;
const LENGTH_BYTES = 4;
const ARRAYS = {
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  int32: Int32Array,
  float32: Float32Array,
  float64: Float64Array,
};

export function unpack(buffer) {
  const length = new DataView(buffer).getUint32(0, true);
  const start = Math.ceil((LENGTH_BYTES + length) / ALIGNMENT) * ALIGNMENT;
  // A reviver would be called for each of 50,000 names; this walk skips lists of plain values.
  const revive = (value) => {
    if (value === null || typeof value !== "object") return value;
    if (value.$array) {
      const [type, offset, size] = value.$array;
      return new ARRAYS[type](buffer, start + offset, size);
    }
    if (Array.isArray(value)) return typeof value[0] === "string" ? value : value.map(revive);
    return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, revive(part)]));
  };
  const text = new TextDecoder().decode(new Uint8Array(buffer, LENGTH_BYTES, length));
  return revive(JSON.parse(text));
}

export function unpackBase64(text) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = characters.charCodeAt(index);
  return unpack(bytes.buffer);
}
