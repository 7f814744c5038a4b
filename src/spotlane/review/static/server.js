// Requests to the review server. Addresses are relative, so they carry the token and the sample.

import { unpack } from "report/unpack.js";

async function request(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Error("spotlane review has stopped. Start it again in the terminal.");
  });
  if (response.ok) return response;
  const explained = response.status < 500;
  throw new Error(explained ? await response.text() : "spotlane failed. The terminal says why.");
}

export async function get(address) {
  return unpack(await (await request(address)).arrayBuffer());
}

// A pointer is no finer than this, and edits.json stays readable.
const rounded = (_, value) => (typeof value === "number" ? Number(value.toFixed(3)) : value);

export async function post(address, content) {
  const headers = { "content-type": "application/json" };
  const response = await request(address, {
    method: "POST",
    headers,
    body: JSON.stringify(content, rounded),
  });
  return unpack(await response.arrayBuffer());
}

export async function fetchTile(name) {
  return (await request(`tiles/${name}`)).blob();
}
