// The start of a report: everything to show is in the file.

import { Picture } from "report/picture.js";
import { unpackBase64 } from "report/unpack.js";
import { Viewer } from "report/viewer.js";

const page = unpackBase64(document.getElementById("data").textContent);

export const viewer = new Viewer(page.image && new Picture(page.image));
viewer.show(page, page.figures.length ? () => page.figures : null);
