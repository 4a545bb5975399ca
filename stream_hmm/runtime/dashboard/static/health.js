import { sparkline } from "./charts.js";
import { h, tile } from "./dom.js";
import { count, day, moment } from "./format.js";

export function healthTiles(health, keysName) {
  const [latest] = health.drift;
  const drift = latest ? tile("Drift", "Seen", `last ${day(latest.time)}`) : tile("Drift", "None", "since the start");
  const rejects = tile("Rejects", count(health.rejects), `${count(health.events)} processed`);
  drift.classList.toggle("warn", health.drift.length > 0);
  rejects.classList.toggle("warn", health.rejects > 0);
  return [
    tile("Events a second", count(health.rate), health.rates.length > 1 && sparkline(health.rates)),
    tile("Lag", count(health.lag), "events waiting"),
    rejects,
    tile(`Live ${keysName}`, count(health.live_keys), "in the monitor"),
    drift,
  ];
}

export function notices({ problems, drift }) {
  const lines = drift.map((alert) => [h("b", `Drift, ${moment(alert.time)}. `), alert.message]);
  const [latest, ...earlier] = lines;
  return [
    problems.map((problem) => h("p.notice.bad", problem)),
    latest && !earlier.length && h("p.notice.warn", latest),
    earlier.length > 0 &&
      h("details.notice.warn", h("summary", latest, ` (${earlier.length} earlier)`), earlier.map((line) => h("p", line))),
  ];
}
