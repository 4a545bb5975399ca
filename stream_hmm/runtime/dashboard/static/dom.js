// Builds elements. Strings only ever become text nodes, so users' text stays text.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value != null) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => [children].flat(Infinity).filter((child) => child || child === 0);

export const byId = (id) => document.getElementById(id);

/** `h("p.note", {title: "…"}, "text")`: a tag with its classes, then attributes and children. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  const element = document.createElement(tag);
  element.classList.add(...classes);
  return fill(element, attributes, children);
}

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const drawnFrom = new WeakMap();

/** Redraws only when `data` has changed, which leaves focus and selected text alone. */
export function redraw(element, data, draw) {
  const signature = JSON.stringify(data);
  if (drawnFrom.get(element) === signature) return;
  drawnFrom.set(element, signature);
  element.replaceChildren(...present(draw()));
}

/** A horizontal bar over the part of its track between two shares. */
export function bar(from, to, kind = "accent") {
  const filled = h(`span.${kind}`);
  filled.style.left = `${100 * Math.min(from, to)}%`;
  filled.style.width = `${100 * Math.abs(to - from)}%`;
  return h("span.track", filled);
}

export const section = (title, ...children) => h("section.part", h("h3", title), children);
export const note = (...children) => h("p.note", children);

export const table = (heads, rows) =>
  h(
    "table",
    h("thead", h("tr", heads.map((head) => h("th", head)))),
    h("tbody", rows.map((cells) => h("tr", cells.map((cell) => h("td", cell))))),
  );

export const tile = (label, value, ...extra) =>
  h("div.tile", h("span.label", label), h("strong", value), h("span.extra", extra));
