import { probabilityChart } from "./charts.js";
import { bar, h, note, section, table, tile } from "./dom.js";
import { count, moment, percent, plural, signed } from "./format.js";

const STANCES = ["support", "deny", "query", "comment"];
const EVIDENCE = {
  prior: "Before any post",
  source_text: "First post's words",
  source_author: "First post's author",
  stance: "Stances",
  timing: "Timing",
  reply_text: "Replies' words",
  reply_authors: "Replies' authors",
};
const VERACITY = { true: "true", false: "false", unverified: "unverified", not_true: "not shown true" };

export const keysName = "threads";
export const findHint = "Find by text or id";

export const views = {
  queue: { label: "Queue", empty: "No flagged thread is waiting.", always: true },
  audit: {
    label: "Audit",
    empty: "Unflagged threads are drawn for audit as they close. None is waiting.",
    hint: "Drawn at random from unflagged threads. Your answers measure what the flags miss.",
    always: true,
  },
  watched: { label: "Unflagged", empty: "No unflagged thread is open." },
  cleared: { label: "Cleared", empty: "No flag has been cleared." },
  judged: { label: "Judged", empty: "No verdicts yet.", always: true },
};

const verdictName = ({ is_rumour }) => (is_rumour ? "rumour" : "not a rumour");
const hasVerdict = (thread) => thread.verdict.is_rumour !== null && !thread.audit;

const extent = (thread) => h("span", `${plural(thread.n, "post")} · ${moment(thread.time)}`);

function badges(thread) {
  return [
    hasVerdict(thread) && h("span.badge.accent", `judged ${verdictName(thread.verdict)}`),
    thread.veracity &&
      h(thread.veracity === "false" ? "span.badge.bad" : "span.badge", `claim likely ${VERACITY[thread.veracity]}`),
    thread.cleared && h("span.badge.good", "cleared"),
    thread.closed && h("span.badge", "closed"),
  ];
}

// The model's opinion is kept from an auditor, who is there to check it.
export function row(thread) {
  const heat = thread.flagged && !thread.cleared ? "bad" : "quiet";
  return [
    thread.audit
      ? h("span.figure", h("strong", "?"))
      : h("span.figure", h("strong", percent(thread.p_rumour)), bar(0, thread.p_rumour, heat)),
    h(
      "span.body",
      h("span.text", { dir: "auto" }, thread.text || `Thread ${thread.id}`),
      h("span.meta", extent(thread), badges(thread)),
    ),
  ];
}

function path({ posts, flag, n, p_rumour }) {
  const known = [{ n, p_rumour }, ...(flag ? [flag] : []), ...posts.filter((post) => post.p_rumour !== null)];
  return [...new Map(known.map((post) => [post.n, post])).values()].sort((a, b) => a.n - b.n);
}

function reasons(flag) {
  const parts = Object.entries(flag.evidence).sort((a, b) => b[1] - a[1]);
  const reach = 2 * Math.max(0.5, ...parts.map(([, added]) => Math.abs(added)));
  return section(
    "Why it was flagged",
    h(
      "div.bars.centred",
      parts.map(([name, added]) => [
        h("span", EVIDENCE[name] ?? name),
        bar(0.5, 0.5 + added / reach, added > 0 ? "bad" : "good"),
        h("span", signed(added)),
      ]),
    ),
    note(
      `In log-odds. They sum to ${signed(flag.log_odds)}, or ${percent(flag.p_rumour)}, `,
      `at post ${flag.n}; the threshold is ${percent(flag.threshold)}.`,
    ),
  );
}

function veracity({ veracity, p_veracity }) {
  const chances = Object.entries(p_veracity ?? {}).map(([name, p]) => [
    h("span", VERACITY[name]),
    bar(0, p, name === veracity ? "accent" : "quiet"),
    h("span", percent(p)),
  ]);
  return section(
    "Is the claim true?",
    chances.length > 0 && h("div.bars", chances),
    note(
      veracity ? `The model's guess: ${VERACITY[veracity]}. ` : "The model has too little evidence to say. ",
      "A flag means an unverified claim, not a false one.",
    ),
  );
}

function postList({ posts, flag, n, audit }) {
  const items = posts.map((post, i) => {
    const added = flag?.posts[post.n - 1]?.added;
    const skipped = post.n - (posts[i - 1]?.n ?? 0) - 1;
    return [
      skipped > 0 && h("li.note", `${plural(skipped, "post")} not kept`),
      h(
        "li",
        h("span.number", post.n),
        h("span", post.stance && h(`span.stance.${post.stance}`, post.stance)),
        !audit && h("span.number", percent(post.p_rumour), h("small", added != null && signed(added))),
        h("span.text", { dir: "auto" }, post.text ?? "(no text)"),
      ),
    ];
  });
  const later = n - (posts.at(-1)?.n ?? 0);
  return section(
    "Posts",
    h("ol.posts", items),
    later > 0 && note(`${plural(later, "later post")} not shown: only --emit all sends every post.`),
  );
}

export function detail(thread, width) {
  const stances = STANCES.map((stance) =>
    h(`span.stance.${stance}`, `${stance} ${thread.posts.filter((p) => p.stance === stance).length}`),
  );
  const threshold = thread.flag && h("span.threshold", `threshold ${percent(thread.flag.threshold)}`);
  return [
    h(
      "div.headline",
      !thread.audit && h("div.big", h("strong", percent(thread.p_rumour)), "rumour"),
      h(
        "div",
        h("h2", { dir: "auto" }, thread.text || "No text was kept"),
        h("p.meta", h("bdi", thread.id), extent(thread), badges(thread)),
      ),
    ),
    !thread.audit &&
      section("Post by post", probabilityChart(path(thread), thread.flag, width), h("p.legend", stances, threshold)),
    thread.flag
      ? h("div.columns", h("div.findings", reasons(thread.flag), veracity(thread)), postList(thread))
      : postList(thread),
  ];
}

/** `judge` saves a verdict, and is told how to describe it. */
export function actions({ verdict, audit }, judge) {
  const options = ["true", "false", "unverified"].map((name) => h("option", { value: name }, `claim is ${name}`));
  const claim = h("select", { "aria-label": "Veracity, if known" }, h("option", { value: "" }, "claim not checked"), options);
  claim.value = verdict.veracity ?? "";
  const button = (is_rumour, text, key) => {
    const click = () => judge({ is_rumour, veracity: (is_rumour && claim.value) || null }, text);
    const pressed = !audit && is_rumour !== null && verdict.is_rumour === is_rumour;
    return h("button.button", { click, "data-key": key, "aria-pressed": pressed }, text, h("kbd", { "aria-hidden": true }, key));
  };
  return [
    button(true, "Rumour", "r"),
    button(false, "Not a rumour", "n"),
    audit ? button(null, "Cannot tell", "u") : verdict.is_rumour !== null && button(null, "Withdraw", "u"),
    claim,
  ];
}

const interval = (scores, name) => `${percent(scores[`${name}_low`])} to ${percent(scores[`${name}_high`])}`;

export function tiles({ scores }, showOverview) {
  const precision = scores.precision === null ? "judge some flags" : interval(scores, "precision");
  const recall = scores.recall === null ? "needs the audit" : interval(scores, "recall");
  const more = h("button.link", { click: showOverview }, "calibration");
  return [
    tile("Precision", percent(scores.precision), precision),
    tile("Recall", percent(scores.recall), recall),
    tile("Verdicts", count(scores.flags_judged + scores.audited), more),
  ];
}

export function overview({ scores, calibration }) {
  const rows = calibration.map((band) => [
    band.threads,
    count(band.verdicts),
    percent(band.predicted),
    percent(band.observed),
  ]);
  return [
    h("h2", "What your verdicts say about the model"),
    rows.length
      ? section("Calibration", table(["Threads", "Verdicts", "Predicted", "Were rumours"], rows))
      : note("Open a thread and judge it. Precision and calibration follow at once."),
    scores.flags_covered < 1 &&
      scores.flags_judged > 0 &&
      note(
        `The bands with a verdict hold ${percent(scores.flags_covered)} of the flags. `,
        "Judge a few in the others, or precision speaks for these bands alone.",
      ),
    note("Intervals are 90%. Verdicts never change the running model: export them to train the next."),
    note("Keys: j and k move, r is a rumour, n is not."),
  ];
}
