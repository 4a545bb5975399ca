import { timeline } from "./charts.js";
import { bar, h, note, section, tile } from "./dom.js";
import { clock, count, duration, moment, percent, plural } from "./format.js";

const LONGEST_BAR_S = 1800;

export const keysName = "sessions";
export const findHint = "Find by session id";

export const views = {
  live: { label: "Live", empty: "No session is live.", always: true },
  ended: { label: "Ended", empty: "No session has ended.", always: true },
};

const phasesOf = (session) => Object.keys(session.estimate?.p_phase ?? {});
const phaseBadge = (session, phase, ...more) =>
  h(`span.stance.phase-${phasesOf(session).indexOf(phase) % 4}`, phase, more);
const range = (estimate) => `${duration(estimate.eta_low_s)} to ${duration(estimate.eta_high_s)}`;
const place = (seconds) => Math.min(Math.log1p(seconds) / Math.log1p(LONGEST_BAR_S), 1);

function badges(session) {
  const { phase, struggle, summary } = session;
  return [
    phase && phaseBadge(session, phase),
    struggle && h("span.badge.bad", "struggling"),
    summary?.struggles > 0 && h("span.badge.bad", "struggled"),
    summary && h("span.badge", "ended"),
  ];
}

export function row(session) {
  const { estimate, summary, struggle } = session;
  const figure = summary
    ? [h("strong", summary.marks), h("small", summary.marks === 1 ? "mark" : "marks")]
    : [
        h("strong", duration(estimate?.eta_s)),
        estimate && bar(place(estimate.eta_low_s), place(estimate.eta_high_s), struggle ? "bad" : "accent"),
      ];
  const span = summary ? duration(summary.duration_s) : estimate && range(estimate);
  return [
    h("span.figure", figure),
    h(
      "span.body",
      h("span.text", { dir: "auto" }, session.id),
      h("span.meta", span && `${span} · `, plural(session.n, "event"), badges(session)),
    ),
  ];
}

function outlook(session) {
  const { estimate } = session;
  const saves = estimate.query_saves_s;
  return h(
    "div.tiles",
    tile("Next relevant document", duration(estimate.eta_s), `80%: ${range(estimate)}`),
    tile("Session ends first", percent(estimate.p_end), "chance"),
    saves !== null &&
      tile(`A new query would ${saves < 0 ? "cost" : "save"}`, duration(Math.abs(saves)), "against reading on"),
  );
}

const outcome = (summary) =>
  h(
    "div.tiles",
    tile("Lasted", duration(summary.duration_s), `${count(summary.queries)} ${summary.queries === 1 ? "query" : "queries"}`),
    tile("Marks", count(summary.marks), summary.marks > 0 && `first after ${duration(summary.first_mark_s)}`),
    tile("Last phase from", duration(summary.transition_s), summary.transition_s === null && "never reached"),
  );

export function detail(session, width) {
  const { estimate, struggle, summary, steps } = session;
  const phases = phasesOf(session);
  return [
    h("h2", { dir: "auto" }, session.id),
    h("p.meta", `${plural(session.n, "event")} · ${moment(session.time)}`, badges(session)),
    struggle &&
      h(
        "p.notice.bad",
        `No mark for ${duration(struggle.waited_s)} by ${clock(struggle.time)}, `,
        `where one was expected within ${duration(struggle.predicted_high_s)}.`,
      ),
    summary ? outcome(summary) : estimate && outlook(session),
    steps.length
      ? section(
          "Time to the next relevant document",
          timeline(steps, phases, width),
          h("p.legend", phases.map((phase) => phaseBadge(session, phase, ` ${percent(estimate.p_phase[phase])}`))),
          note(`The median and its 80% interval, after each of the last ${plural(steps.length, "event")}.`),
        )
      : note("A timeline needs search.estimate outputs, which --emit alerts leaves out."),
  ];
}

export function tiles({ struggling }) {
  const shown = tile("Struggling", count(struggling), "sessions now");
  shown.classList.toggle("warn", struggling > 0);
  return shown;
}

export const overview = () => [
  h("h2", "Search sessions"),
  note(
    "Each row has the median time to the session's next relevant document, and its 80% interval. ",
    "Struggling sessions come first. Open one for its timeline.",
  ),
];
