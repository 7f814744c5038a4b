// An image, composed from the tiles of tiles.py with the chosen channels and contrast.
//
// A view is {scale, left, top, width, height}: a canvas of width by height pixels, on which image
// position (x, y) falls at (left + x * scale, top + y * scale).

import { channelTints } from "report/colours.js";
import { clamp } from "report/numbers.js";

// Several screens' worth, at about 2 MB a tile.
const KEPT_TILES = 160;
// From this magnification on, pixels are shown as the squares that they are.
const SQUARE_PIXELS_FROM = 3;

const scratch = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });

async function decode(blob) {
  const bitmap = await createImageBitmap(blob);
  const { width, height } = bitmap;
  Object.assign(scratch.canvas, { width, height });
  scratch.drawImage(bitmap, 0, 0);
  bitmap.close();
  const { data } = scratch.getImageData(0, 0, width, height);
  const codes = new Uint8Array(width * height);
  for (let index = 0; index < codes.length; index++) codes[index] = data[4 * index];
  return { codes, width, height };
}

export class Picture {
  /** The outline holds the tiles' files, unless `setSource` says where they come from. */
  constructor(outline) {
    Object.assign(this, { width: outline.width, height: outline.height, onchange: () => {} });
    this.setSource(outline, (name) => new Blob([outline.tiles[name]]));
    this.reset();
  }

  /** Take the same image's tiles from `fetchTile(name)`; `onerror` hears of one that fails. */
  setSource(outline, fetchTile, onerror = undefined) {
    Object.assign(this, { outline, fetchTile, onerror });
    const overview = this.cache?.get(`${outline.coarsest}/0/0`); // kept, so that nothing flickers
    this.cache = new Map(overview && [[`${outline.coarsest}/0/0`, overview]]);
    this.onchange();
  }

  /** Go back to the opening contrast. */
  reset() {
    const { channels, colour, dark, gamma } = this.outline;
    const tints = channelTints(
      channels.map(({ name }) => name),
      colour,
    );
    this.channels = channels.map((scale, index) => ({ ...scale, tint: tints[index], on: true }));
    this.gamma = gamma;
    this.paleBackground = dark;
    this.restyle();
  }

  /** Call after changing `channels`, `gamma` or `paleBackground`. */
  restyle() {
    const alone = this.channels.filter(({ on }) => on).length === 1;
    this.lookups = this.channels.flatMap((channel, index) => {
      if (!channel.on) return [];
      const { black, white, power } = channel;
      const brightness = Float32Array.from({ length: 256 }, (_, code) => {
        const share = ((code / 255) ** power - black) / Math.max(white - black, 1e-6);
        return 255 * clamp(share, 0, 1) ** this.gamma;
      });
      return this.inks(channel, alone).flatMap((ink, part) =>
        ink ? [{ index, part, table: Int16Array.from(brightness, (value) => value * ink) }] : [],
      );
    });
    this.onchange();
  }

  /** What a channel at full strength adds to the background's red, green and blue. */
  inks({ tint }, alone) {
    const sign = this.paleBackground ? -1 : 1;
    if (alone) return [sign, sign, sign];
    // On white, a dye keeps its own hue by taking away the others.
    if (this.paleBackground && !this.outline.colour) return tint.map((share) => share - 1);
    return tint.map((share) => sign * share);
  }

  /** Draw the tiles that are ready, over coarser ones where some are not, and ask for the rest. */
  draw(context, view) {
    const tiles = this.tilesIn(view);
    const ready = tiles.filter((tile) => tile.planes);
    const behind = ready.length < tiles.length ? [this.tile(this.outline.coarsest, 0, 0)] : [];
    context.imageSmoothingEnabled = view.scale < SQUARE_PIXELS_FROM * 2 ** this.outline.finest;
    for (const tile of [...behind, ...ready]) if (tile.planes) this.place(context, view, tile);
    return ready.length === tiles.length;
  }

  /** Draw a view once all its tiles have come. */
  async paint(context, view) {
    await Promise.all(this.tilesIn(view).map((tile) => tile.loading));
    this.draw(context, view);
  }

  tilesIn(view) {
    const { finest, coarsest, tile } = this.outline;
    const level = clamp(Math.floor(0.25 - Math.log2(view.scale)), finest, coarsest);
    const step = 2 ** level;
    const span = (offset, room, size) => {
      const first = Math.max(0, Math.floor((0.5 - offset / view.scale) / (tile * step)));
      // A last sliver thinner than one of this level's pixels may have been rounded away.
      const end = Math.min(Math.max(0, size - step), 0.5 + (room - offset) / view.scale);
      const count = Math.floor(end / (tile * step)) - first + 1;
      return Array.from({ length: Math.max(0, count) }, (_, index) => first + index);
    };
    const columns = span(view.left, view.width, this.width);
    return span(view.top, view.height, this.height).flatMap((row) =>
      columns.map((column) => this.tile(level, row, column)),
    );
  }

  tile(level, row, column) {
    const name = `${level}/${row}/${column}`;
    const tile = this.cache.get(name) ?? this.load(name, { level, row, column });
    this.cache.delete(name); // a Map keeps its order, so the first is the longest unused
    this.cache.set(name, tile);
    if (this.cache.size > KEPT_TILES) this.cache.delete(this.cache.keys().next().value);
    return tile;
  }

  load(name, tile) {
    const planes = this.channels.map(async (_, index) =>
      decode(await this.fetchTile(`${index}/${name}`)),
    );
    tile.loading = Promise.all(planes).then((decoded) => {
      tile.planes = decoded;
      this.onchange();
    }, this.onerror);
    return tile;
  }

  place(context, view, tile) {
    if (tile.lookups !== this.lookups) this.colourIn(tile);
    const step = 2 ** tile.level;
    // Whole pixels, so that neighbouring tiles meet without a seam.
    const edge = (offset, index, pixels) =>
      Math.round(offset + ((index * this.outline.tile + pixels) * step - 0.5) * view.scale);
    const [x, y] = [edge(view.left, tile.column, 0), edge(view.top, tile.row, 0)];
    const width = edge(view.left, tile.column, tile.canvas.width) - x;
    const height = edge(view.top, tile.row, tile.canvas.height) - y;
    context.drawImage(tile.canvas, x, y, width, height);
  }

  colourIn(tile) {
    const { width, height } = tile.planes[0];
    const pixels = new ImageData(width, height);
    const { data } = pixels;
    data.fill(this.paleBackground ? 255 : 0);
    for (let index = 3; index < data.length; index += 4) data[index] = 255;
    for (const { index, part, table } of this.lookups) {
      const { codes } = tile.planes[index];
      for (let pixel = 0; pixel < codes.length; pixel++) {
        data[4 * pixel + part] += table[codes[pixel]];
      }
    }
    tile.canvas ??= new OffscreenCanvas(width, height);
    tile.canvas.getContext("2d", { alpha: false }).putImageData(pixels, 0, 0);
    tile.lookups = this.lookups;
  }
}
