// The start of review: the report's viewer, fed by the server, with the assay's tools.

import { Picture } from "report/picture.js";
import { Viewer } from "report/viewer.js";
import { BandTool, LadderTool } from "review/bands.js";
import { BeadTool } from "review/beads.js";
import { BlockTool, NewBlockTool } from "review/blocks.js";
import { Editor } from "review/editor.js";
import { LabelTool } from "review/labelling.js";
import { LaneTool, NewLaneTool } from "review/lanes.js";
import { clearMessage, sayBusy, sayError } from "review/messages.js";
import { sampleControls } from "review/samples.js";
import { fetchTile, get } from "review/server.js";
import { FlagTool, SpotTool } from "review/spots.js";

function toolsFor(editor, { assay, handles }) {
  const make = (...kinds) => kinds.map((Kind) => new Kind(editor));
  if (assay === "microarray") {
    const [blocks, ...others] = make(BlockTool, SpotTool, FlagTool);
    return [blocks, ...others, new NewBlockTool(editor, blocks)];
  }
  if (assay === "gel") return make(LaneTool, NewLaneTool, BandTool, LadderTool);
  if (assay === "beads-encode" || assay === "beads-decode") {
    return handles ? make(BeadTool, LabelTool) : make(LabelTool);
  }
  return [];
}

const NOTHING = { summary: [], warnings: [], flags: [], quiet_flags: [], tables: [], layers: [] };

// Opening a run means analysing it again. Until that is done, its saved report is on show.
sayBusy("Opening…");
const [samples, preview] = await Promise.all([get("samples"), get("preview")]);
const opening = get("state").catch((error) => ({ error }));
const image = preview.image ?? (await opening).image;

export const viewer = new Viewer(image ? new Picture(image) : null);
export const editor = new Editor(viewer);
viewer.actions.append(...sampleControls(samples, viewer.keys, () => editor.secure()));
if (preview.image) viewer.show(preview, null);

function open(state) {
  if (state.error) {
    if (!preview.image) viewer.show({ ...NOTHING, title: "This run cannot be opened" }, null);
    return sayError(state.error);
  }
  clearMessage();
  viewer.picture?.setSource(state.image, fetchTile, sayError);
  editor.show(state);
  editor.offer(viewer.picture ? toolsFor(editor, state) : []);
}

document.body.ariaBusy = "true";
opening.then(open).finally(() => (document.body.ariaBusy = "false"));
