// The line at the foot of the window that says what is under way, or what went wrong.

import { button, el, fill } from "report/dom.js";

const line = el("div.message", { role: "status", hidden: true });
document.body.append(line);

const showsError = () => !line.hidden && line.classList.contains("error");

/** Say what is under way. It fades in late, so that quick work shows nothing. */
export function sayBusy(text) {
  if (showsError()) return;
  Object.assign(line, { hidden: false, className: "message busy" });
  fill(line, text);
}

export function sayError(error) {
  Object.assign(line, { hidden: false, className: "message error" });
  fill(line, el("span", {}, error.message), button("Close", clearMessage));
}

export function clearBusy() {
  if (!showsError()) clearMessage();
}

export function clearMessage() {
  line.hidden = true;
}
