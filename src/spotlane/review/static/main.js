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

/** The state of a sample that cannot be opened: the reason, and the way on to the others. */
function failure(error) {
  const page = { title: "This sample cannot be opened", warnings: [error.message] };
  const empty = { summary: [], flags: [], quiet_flags: [], tables: [], layers: [] };
  return { page: { ...page, ...empty }, revision: "none" };
}

sayBusy("Opening…");
const { names } = await get("samples");
const state = await get("state").catch(failure);
clearMessage();

const picture = state.image ? new Picture(state.image, fetchTile, sayError) : null;
export const viewer = new Viewer(picture);
export const editor = new Editor(viewer, state);
viewer.actions.append(...sampleControls(names, viewer.keys, () => editor.secure()));
editor.offer(picture ? toolsFor(editor, state) : []);
