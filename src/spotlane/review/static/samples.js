// Going from one sample of a batch to another. Each is a page of its own, named by its number.

import { button, el } from "report/dom.js";

/** The controls, with their keys added to `keys`. `mayLeave()` resolves to whether to go. */
export function sampleControls({ names, flags }, keys, mayLeave) {
  if (names.length < 2) return [];
  const current = Number(location.pathname.split("/").at(-2));
  const goTo = async (number) => {
    if (number >= 1 && number <= names.length && (await mayLeave()))
      location.href = `../${number}/`;
    list.value = current;
  };
  const options = names.map((name, index) =>
    el("option", { value: index + 1 }, name, flags[index] && ` – ${flags[index]}`),
  );
  const list = el(
    "select",
    { ariaLabel: "Sample", onchange: () => goTo(Number(list.value)) },
    options,
  );
  list.value = current;
  const [previous, next] = [() => goTo(current - 1), () => goTo(current + 1)];
  keys.set("pageup", previous).set("pagedown", next);
  const title = (key) => `Saves first (${key})`;
  return [
    button("‹", previous, {
      ariaLabel: "Previous sample",
      title: title("Page Up"),
      disabled: current === 1,
    }),
    list,
    button("›", next, {
      ariaLabel: "Next sample",
      title: title("Page Down"),
      disabled: current === names.length,
    }),
    el("span.muted.count", {}, `${current} of ${names.length}`),
  ];
}
