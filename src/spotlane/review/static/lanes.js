// Tools for a gel's lanes. A lane is a spline through tie points, which run from top to bottom.

import { button, el } from "report/dom.js";
import { clamp } from "report/numbers.js";
import { Tool, between, numberBox } from "review/tool.js";

/** A lane's x at a row; beyond its ends, that of the nearer end. */
export function laneX({ track }, y) {
  const next = track.findIndex((point) => point[1] > y);
  if (next <= 0) return track.at(next)[0];
  const [a, b] = [track[next - 1], track[next]];
  return between(a, b, (y - a[1]) / (b[1] - a[1]))[0];
}

/** The lane that a point lies in, if any. */
export function laneAt(lanes, [x, y], reach) {
  const away = (lane) => Math.abs(laneX(lane, y) - x);
  return lanes
    .filter(({ track }) => y > track[0][1] - reach && y < track.at(-1)[1] + reach)
    .filter((lane) => away(lane) <= Math.max(lane.width / 2, reach))
    .sort((a, b) => away(a) - away(b))[0];
}

/** The selected lane, or that of the selected band. */
export function selectedLane({ viewer: { selection }, handles }) {
  return handles.lanes[selection?.table.value("lane", selection.row) - 1];
}

export class LaneTool extends Tool {
  name = "Lanes";
  hint =
    "Click a lane, then drag it or its tie points. A double click adds or removes a tie point.";
  keys = {
    delete: () => this.lane && this.editor.edit({ kind: "remove_lane", lane: this.lane.lane }),
  };

  get lane() {
    return selectedLane(this.editor);
  }

  controls() {
    const { lane } = this;
    if (!lane) return [];
    const resize = (width) => this.set(lane.tie_points, width);
    return [
      el("span.muted", {}, `Lane ${lane.lane}:`),
      numberBox("width in pixels", lane.width.toFixed(1), resize, { step: "any" }),
      button("Remove", this.keys.delete, { key: "Del" }),
    ];
  }

  set(points, width = null) {
    this.editor.edit({ kind: "set_lane", lane: this.lane.lane, tie_points: points, width });
  }

  click(point) {
    if (this.lane && this.handleAt(this.lane.tie_points, point) >= 0) return true;
    const lane = laneAt(this.editor.handles.lanes, point, this.reach);
    this.editor.selectRow("Lanes", lane ? lane.lane - 1 : -1);
    return true;
  }

  doubleClick(point) {
    if (!this.lane) return false;
    const points = this.lane.tie_points;
    const held = this.handleAt(points, point);
    if (held < 0) this.set([...points, point].sort((a, b) => a[1] - b[1]));
    else if (points.length > 2) this.set(points.toSpliced(held, 1));
    return true;
  }

  sketch() {
    const { lane } = this;
    if (!lane) return {};
    const edge = (side) => lane.track.map(([x, y]) => [x + (side * lane.width) / 2, y]);
    return { guides: [edge(-1), edge(1)], handles: lane.tie_points };
  }

  target(from) {
    const { lane } = this;
    if (!lane) return null;
    const points = lane.tie_points;
    const held = this.handleAt(points, from);
    if (held < 0 && !laneAt([lane], from, this.reach)) return null;
    const moved = (to) => {
      const [dx, dy] = [to[0] - from[0], to[1] - from[1]];
      if (held < 0) return points.map(([x, y]) => [x + dx, y]);
      const above = held > 0 ? points[held - 1][1] + 1 : 0;
      const below = (points[held + 1]?.[1] ?? this.viewer.picture.height) - 1;
      return points.with(held, [points[held][0] + dx, clamp(points[held][1] + dy, above, below)]);
    };
    return {
      cursor: held < 0 ? "ew-resize" : "crosshair",
      sketch: (to) => ({ lines: [moved(to)], handles: moved(to) }),
      finish: (to) => this.set(moved(to)),
    };
  }
}

export class NewLaneTool extends Tool {
  name = "New lane";
  beginsResult = true;
  hint = "Drag down the middle of the lane, from just below its well to its end.";

  target(from) {
    const ends = (to) => [from, to].sort((a, b) => a[1] - b[1]);
    return {
      cursor: "crosshair",
      sketch: (to) => ({ lines: [ends(to)], handles: ends(to) }),
      finish: (to) => this.editor.edit({ kind: "add_lane", tie_points: ends(to) }),
    };
  }
}
