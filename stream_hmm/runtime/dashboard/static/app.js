// Asks for the state once a second, and draws it. The address holds what is being looked at.

import { call, Refusal, rememberToken } from "./api.js";
import { byId, h, note, redraw } from "./dom.js";
import { count } from "./format.js";
import { healthTiles, notices } from "./health.js";
import { drawRows, neighbour, revealOpened } from "./list.js";
import * as rumours from "./rumours.js";
import * as search from "./search.js";

const POLL_MS = 1000;
const BOARDS = { rumours, search };

let place = readPlace();
let timer;
let requests = 0;
let judging = false;

function readPlace() {
  return { monitor: "", view: "", open: "", ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
}

async function go(changes, { remember = true } = {}) {
  place = { ...place, ...changes };
  const address = `#${new URLSearchParams(Object.entries(place).filter(([, value]) => value))}`;
  history[remember ? "pushState" : "replaceState"](null, "", address);
  await refresh(true);
  if ("open" in changes) byId("detail").scrollTop = 0;
  revealOpened();
}

async function refresh(asked = false) {
  clearTimeout(timer);
  const request = ++requests;
  try {
    const state = await call("state", { ...place, find: byId("find").value });
    if (request !== requests) return;
    showTrouble(null);
    await draw(state, asked);
  } catch (error) {
    if (request !== requests) return;
    if (error.status === 404 && place.monitor) return go({ monitor: "", view: "", open: "" }, { remember: false });
    showTrouble(error);
  }
  if (request === requests && !document.hidden) timer = setTimeout(refresh, POLL_MS);
}

function showTrouble(error) {
  const locked = error?.status === 401;
  byId("sign-in").hidden = !locked;
  byId("trouble").hidden = !error || locked;
  byId("trouble").textContent =
    error instanceof Refusal ? error.message : "The dashboard does not answer, so this page is out of date. Trying again…";
  document.body.classList.toggle("stale", Boolean(error));
}

const tab = (current, click, ...children) => h("button.tab", { "aria-current": current, click }, children);

function draw(state, asked) {
  const { monitors, name, health, scores, struggling } = state;
  const board = BOARDS[monitors.find((monitor) => monitor.name === name).kind];
  if (board && !Object.hasOwn(board.views, place.view)) {
    const views = Object.keys(board.views);
    const view = board === search && !state.counts.live && state.counts.ended ? "ended" : views[0];
    return go({ view }, { remember: false });
  }
  byId("source").textContent = health.source;
  redraw(byId("monitors"), [monitors, name], () =>
    monitors.map((monitor) => tab(monitor.name === name, () => switchTo(monitor.name), monitor.name)),
  );
  redraw(byId("vitals"), [name, health], () => healthTiles(health, board?.keysName ?? "keys"));
  redraw(byId("results"), [name, scores, struggling], () => board?.tiles(state, () => go({ open: "", overview: "1" })));
  redraw(byId("notices"), [health.problems, health.drift], () => notices(health));
  byId("board").hidden = !board;
  if (!board) return;
  byId("board").classList.toggle("reading", Boolean(place.open || place.overview));
  drawList(board, state, asked);
  drawOpened(board, state);
}

function switchTo(monitor) {
  byId("find").value = "";
  go({ monitor, view: "", open: "", overview: "" });
}

function drawList(board, { name, counts, rows, forgotten }, asked) {
  const views = Object.entries(board.views).filter(([view, { always }]) => always || counts[view] || view === place.view);
  redraw(byId("views"), [name, place.view, views], () =>
    views.map(([view, { label }]) =>
      tab(view === place.view, () => go({ view, open: "", overview: "" }), label, " ", h("small", { "data-view": view })),
    ),
  );
  for (const small of byId("views").querySelectorAll("small")) small.textContent = count(counts[small.dataset.view]);
  byId("find").placeholder = board.findHint;
  byId("find").hidden = place.view === "audit";
  drawRows(rows, board.row, place.open, (open) => go({ open, overview: "" }), asked);
  const { empty, hint } = board.views[place.view];
  const total = counts[place.view];
  byId("list-note").textContent = [
    !total ? empty : rows.length < total ? `Showing ${count(rows.length)} of ${count(total)}.` : hint,
    forgotten > 0 && `Older ${board.keysName} have made room for newer ones ${count(forgotten)} times (max_keys).`,
  ]
    .filter(Boolean)
    .join(" ");
}

function drawOpened(board, { name, detail, scores, calibration }) {
  const width = Math.max(byId("detail").clientWidth - 40, 280);
  redraw(byId("detail"), [name, width, detail ?? [place.open, scores, calibration]], () => {
    if (detail) return board.detail(detail, width);
    return place.open ? note("This is no longer among the recent ones that the page keeps.") : board.overview({ scores, calibration });
  });
  redraw(byId("actions"), [name, detail?.id, detail?.verdict, detail?.audit], () =>
    detail && board.actions?.(detail, (verdict, text) => judge(name, detail.id, verdict, text)),
  );
}

async function judge(monitor, id, verdict, text) {
  // Until the next thread is on the screen, a second press would judge one that nobody has read.
  if (judging || id !== place.open) return;
  judging = true;
  try {
    const next = place.view === "judged" ? id : (neighbour(id, 1) ?? neighbour(id, -1) ?? "");
    await call("verdict", { monitor }, { thread_id: id, ...verdict });
    toast(`Saved: ${text.toLowerCase()}. `, h("button.link", { click: () => go({ open: id }) }, "Reopen"));
    await go({ open: next === id && place.view !== "judged" ? "" : next }, { remember: false });
  } catch (error) {
    toast(h("b", "Not saved. "), error instanceof Refusal ? error.message : "The dashboard does not answer.");
  } finally {
    judging = false;
  }
}

function toast(...children) {
  const message = h("span", { animationend: () => message.remove() }, children);
  byId("toast").replaceChildren(message);
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const step = { j: 1, k: -1 }[event.key];
  const next = step && neighbour(place.open, step);
  if (next) go({ open: next, overview: "" }, { remember: false });
  if (!event.repeat) [...byId("actions").children].find((button) => button.dataset.key === event.key)?.click();
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  rememberToken(byId("token").value.trim());
  byId("token").value = "";
  byId("token").placeholder = "That token was wrong";
  refresh(true);
});
byId("find").addEventListener("input", () => refresh(true));
byId("back").addEventListener("click", () => go({ open: "", overview: "" }));
document.addEventListener("keydown", onKey);
document.addEventListener("visibilitychange", () => refresh());
window.addEventListener("popstate", () => {
  place = readPlace();
  refresh(true);
});
refresh();
