// The list keeps each row's element, so that an update never swallows a click or the focus.

import { byId, h, redraw } from "./dom.js";

const STILL_MS = 1500;
const list = byId("rows");
let pointedAt = -Infinity;

list.addEventListener("pointermove", () => (pointedAt = performance.now()));
list.addEventListener("pointerleave", () => (pointedAt = -Infinity));

/** Rows do not move while someone is aiming at one, unless `asked` for. */
export function drawRows(rows, drawRow, openedId, open, asked) {
  if (!asked && performance.now() - pointedAt < STILL_MS) return;
  const old = new Map([...list.children].map((element) => [element.dataset.id, element]));
  const elements = rows.map((row) => {
    const element = old.get(row.id) ?? h("button.row", { "data-id": row.id, click: () => open(row.id) });
    old.delete(row.id);
    element.setAttribute("aria-current", row.id === openedId);
    redraw(element, row, () => drawRow(row));
    return element;
  });
  const focused = document.activeElement;
  for (const element of old.values()) element.remove();
  elements.forEach((element, i) => {
    if (list.children[i] !== element) list.insertBefore(element, list.children[i] ?? null);
  });
  if (list.contains(focused)) focused.focus({ preventScroll: true });
}

/** The id of the row that is `step` places from this one, or of the first if it is not listed. */
export function neighbour(id, step) {
  const ids = [...list.children].map((element) => element.dataset.id);
  return ids.includes(id) ? ids[ids.indexOf(id) + step] : ids[0];
}

export const revealOpened = () =>
  list.querySelector('[aria-current="true"]')?.scrollIntoView({ block: "nearest" });
