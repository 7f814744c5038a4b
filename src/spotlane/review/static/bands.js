// Tools for a gel's bands and its ladder. An edit names a band by its lane, channel and row.

import { button, checkbox, el } from "report/dom.js";
import { laneAt, laneX, selectedLane } from "review/lanes.js";
import { Tool, choice } from "review/tool.js";

/** A row of the bands: its `address` for edits, its borders and its rung. Null for -1. */
function bandIn(editor, row) {
  if (row < 0) return null;
  const bands = editor.table("Bands");
  return {
    address: bands.record(row, "lane", "channel", "y"),
    ...bands.record(row, "top", "bottom", "rung"),
  };
}

export class BandTool extends Tool {
  name = "Bands";
  hint =
    "Click a band, then drag its handles to resize it. " +
    "Double-click in a lane to add a band, or in a band to split it there.";
  keys = {
    delete: () => this.band && this.editor.edit({ kind: "remove_band", ...this.band.address }),
  };
  channel = 1;

  get band() {
    return bandIn(this.editor, this.editor.selectedRow("Bands"));
  }

  controls() {
    const channels = this.editor.handles.channels.map((name, index) => [index + 1, name]);
    const choose = (channel) => (this.channel = channel);
    return [
      channels.length > 1 && choice("Add and split in channel", channels, this.channel, choose),
      this.band && button("Remove band", this.keys.delete, { key: "Del" }),
    ];
  }

  doubleClick(point) {
    const lane = laneAt(this.editor.handles.lanes, point, this.reach);
    if (!lane) return false;
    const address = { lane: lane.lane, channel: this.channel, y: point[1] };
    const bands = this.editor.table("Bands");
    const covering = bands.where((row) => {
      const { lane, channel, top, bottom } = bands.record(row, "lane", "channel", "top", "bottom");
      return (
        lane === address.lane &&
        channel === address.channel &&
        top <= address.y &&
        address.y < bottom
      );
    });
    this.editor.edit({ kind: covering.length ? "split_band" : "add_band", ...address });
    return true;
  }

  /** The middles of the selected band's borders, were they at these rows. */
  borders(rows) {
    return rows.map((y) => [laneX(selectedLane(this.editor), y), y]);
  }

  sketch() {
    const { band } = this;
    return { handles: band ? this.borders([band.top, band.bottom]) : [] };
  }

  target(from) {
    const held = this.handleAt(this.sketch().handles, from);
    if (held < 0) return null;
    const { address, top, bottom } = this.band;
    const half = selectedLane(this.editor).width / 2;
    const rows = (to) =>
      [top, bottom].map((y, end) => (end === held ? y + to[1] - from[1] : y)).sort((a, b) => a - b);
    return {
      cursor: "ns-resize",
      sketch: (to) => {
        const [[x0, y0], [x1, y1]] = this.borders(rows(to));
        return {
          outlines: [
            [
              [x0 - half, y0],
              [x0 + half, y0],
              [x1 + half, y1],
              [x1 - half, y1],
            ],
          ],
        };
      },
      finish: (to) => {
        const [top, bottom] = rows(to);
        this.editor.edit({ kind: "resize_band", ...address, top, bottom });
      },
    };
  }
}

export class LadderTool extends Tool {
  name = "Ladder";
  hint = "Name the ladder. Click a lane to say whether it holds it, or a band to give it its size.";

  controls() {
    const { ladder } = this.editor.handles;
    return [this.nameBox(), ladder && [this.laneSwitch(), this.sizeList(ladder)]];
  }

  nameBox() {
    const { ladder, ladder_names: names, chosen_lanes: lanes } = this.editor.handles;
    const onchange = ({ target: { value } }) =>
      value.trim() && this.choose(lanes.length ? lanes : null, value.trim());
    const placeholder = "a name, or 100, 200, 500";
    const text = names.includes(ladder?.name) ? ladder.name : (ladder?.sizes.join(", ") ?? "");
    const input = el("input", { type: "text", placeholder, value: text, onchange });
    input.setAttribute("list", "ladders");
    const options = names.map((value) => el("option", { value }));
    return [el("label", {}, "Ladder", input), el("datalist", { id: "ladders" }, options)];
  }

  choose(lanes, ladder = null) {
    this.editor.edit({ kind: "choose_ladder", lanes, ladder });
  }

  laneSwitch() {
    const number = selectedLane(this.editor)?.lane;
    const { ladder_lanes: found, chosen_lanes: chosen } = this.editor.handles;
    const lanes = new Set([...found, ...chosen]);
    const others = [...lanes].filter((lane) => lane !== number);
    const change = (holds) => this.choose(holds ? [...others, number] : others);
    return number && checkbox(`Lane ${number} holds it`, lanes.has(number), change);
  }

  sizeList({ sizes, unit }) {
    const band = bandIn(this.editor, this.editor.selectedRow("Bands"));
    if (!band) return null;
    const options = [[null, "no rung"], ...sizes.map((size) => [size, `${size} ${unit}`.trim()])];
    const present = sizes.find((size) => Math.fround(size) === band.rung) ?? null;
    return choice("This band is", options, present, (size) =>
      this.editor.edit({ kind: "assign_size", ...band.address, size }),
    );
  }

  click(point) {
    if (this.viewer.pick(point, "Bands")) return false;
    const lane = laneAt(this.editor.handles.lanes, point, this.reach);
    this.editor.selectRow("Lanes", lane ? lane.lane - 1 : -1);
    return true;
  }
}
