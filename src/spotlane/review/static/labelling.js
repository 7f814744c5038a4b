// The labelling screen: doubtful bead candidates, one after another, at a key press each.

import { button, el } from "report/dom.js";
import { strokeWithHalo } from "report/layers.js";
import { formatCount } from "report/numbers.js";
import { clearMessage, sayBusy, sayError } from "review/messages.js";
import { get, post } from "review/server.js";

// The view spans this many radii, so that a candidate can be compared with its neighbours.
const RADII_IN_VIEW = 22;
const RING_RADII = 1.8;

export class LabelTool {
  name = "Label for training";
  hidesOverlay = true;
  keys = {
    b: () => this.decide("bead"),
    x: () => this.decide("other"),
    s: () => this.goTo(this.place + 1),
    backspace: () => this.goBack(),
  };

  constructor(editor) {
    Object.assign(this, { editor, candidates: [], place: 0, saving: Promise.resolve() });
  }

  async start() {
    sayBusy("Finding the candidates…");
    try {
      await this.saving;
      Object.assign(this, await get("candidates"));
      clearMessage();
      this.goTo(0);
    } catch (error) {
      sayError(error);
    }
  }

  get current() {
    return this.candidates[this.place];
  }

  get hint() {
    if (!this.path) return "Labels teach spotlane beads train what your beads look like.";
    if (this.current) return `Is the ringed object a bead? Each answer is saved in ${this.path}`;
    return `No more to ask. Train a model with: spotlane beads train ${this.path}`;
  }

  controls() {
    if (!this.path) return [];
    const disabled = !this.current;
    const done = this.candidates.filter(({ label }) => label).length;
    const counts = [done, this.candidates.length, this.obvious].map(formatCount);
    return [
      button("Bead", this.keys.b, { key: "B", disabled }),
      button("Not a bead", this.keys.x, { key: "X", disabled }),
      button("Skip", this.keys.s, { key: "S", disabled }),
      button("Back", this.keys.backspace, { key: "⌫", disabled: this.place === 0 }),
      el("span.muted", {}, `${counts[0]} of ${counts[1]} labelled; ${counts[2]} more were obvious`),
    ];
  }

  /** Show the first candidate from a place on that has no label. */
  goTo(place) {
    const found = this.candidates.findIndex(({ label }, index) => index >= place && !label);
    this.place = found < 0 ? this.candidates.length : found;
    const { stage } = this.editor.viewer;
    if (this.current) {
      const { x, y, radius } = this.current;
      stage.look([x, y], Math.min(...stage.size) / (RADII_IN_VIEW * radius));
    }
    stage.redraw();
    this.editor.drawBar();
  }

  decide(label) {
    if (!this.current) return;
    this.record(this.current, label);
    this.goTo(this.place + 1);
  }

  /** Ask about the last candidate again. */
  goBack() {
    if (this.place === 0) return;
    this.record(this.candidates[this.place - 1], null);
    this.goTo(this.place - 1);
  }

  /** Answers are sent in order and in the background, so that a quick person never waits. */
  record(entry, label) {
    const before = entry.label;
    entry.label = label;
    this.saving = this.saving
      .then(() => post("label", { candidate: entry.candidate, label }))
      .catch((error) => {
        entry.label = before;
        this.editor.drawBar();
        sayError(error);
      });
  }

  draw(context, { scale, left, top, ratio }) {
    if (!this.current) return;
    const { x, y, radius } = this.current;
    context.beginPath();
    context.arc(left + x * scale, top + y * scale, RING_RADII * radius * scale, 0, 2 * Math.PI);
    strokeWithHalo(context, ratio);
  }
}
