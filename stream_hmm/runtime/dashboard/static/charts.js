import { svg } from "./dom.js";
import { clock, duration, percent } from "./format.js";

const LEFT = 62;
const RIGHT = 14;

const scale = (low, high, from, to) => (value) =>
  from + ((value - low) / (high - low || 1)) * (to - from);
const points = (pairs) => pairs.map(([x, y]) => `${x.toFixed(1)},${y.toFixed(1)}`).join(" ");
const label = (x, y, text, anchor = "end") => svg("text", { x, y, "text-anchor": anchor }, text);
const rule = (x1, y1, x2, y2, kind) => svg("line", { x1, y1, x2, y2, class: kind });
const gridLine = (y, width, text) => [
  rule(LEFT, y, width - RIGHT, y, "grid"),
  label(LEFT - 8, y + 4, text),
];
const chart = (width, height, title, ...parts) =>
  svg("svg", { viewBox: `0 0 ${width} ${height}`, class: "chart", role: "img", "aria-label": title }, parts);

export function sparkline(values) {
  const x = scale(0, values.length - 1, 0, 100);
  const y = scale(0, Math.max(...values), 17, 1);
  const line = svg("polyline", { points: points(values.map((value, i) => [x(i), y(value)])) });
  return svg("svg", { viewBox: "0 0 100 18", preserveAspectRatio: "none", class: "spark" }, line);
}

/** `posts` have `n`, `p_rumour` and perhaps `stance`. They are evenly spaced; a gap is dotted. */
export function probabilityChart(posts, flag, width) {
  const x = scale(0, posts.length - 1, LEFT + 12, width - RIGHT - 12);
  const y = scale(0, 1, 112, 22);
  const labelEvery = Math.ceil((30 * posts.length) / (width - LEFT));
  const marks = posts.map((post, i) => {
    const [cx, cy, before] = [x(i), y(post.p_rumour), posts[i - 1]];
    const joint = before && (before.n + 1 === post.n ? "line" : "line gap");
    const tip = svg("title", {}, `Post ${post.n}: ${percent(post.p_rumour)} ${post.stance ?? ""}`);
    return {
      under: [
        post.n === flag?.n && [rule(cx, y(1), cx, y(0), "flag"), label(cx, 11, "flagged", "middle")],
        before && rule(x(i - 1), y(before.p_rumour), cx, cy, joint),
        i % labelEvery === 0 && label(cx, 130, post.n, "middle"),
      ],
      dot: svg("circle", { cx, cy, r: posts.length > 20 ? 4 : 5.5, class: `dot ${post.stance ?? ""}` }, tip),
    };
  });
  return chart(
    width,
    136,
    "The probability of a rumour after each post",
    [0, 0.5, 1].map((share) => gridLine(y(share), width, percent(share))),
    label(LEFT - 8, 130, "post"),
    flag && rule(LEFT, y(flag.threshold), width - RIGHT, y(flag.threshold), "flag"),
    marks.map((mark) => mark.under),
    marks.map((mark) => mark.dot),
  );
}

/** The estimate with its interval, on a log scale, above the phases and a lane for each action. */
export function timeline(steps, phases, width) {
  const times = steps.map((step) => Date.parse(step.time));
  const [start, end] = [Math.min(...times), Math.max(...times)];
  const x = scale(start, end, LEFT + 6, width - RIGHT - 6);
  const longest = Math.max(30, ...steps.map((step) => step.eta_high_s));
  const height = scale(0, Math.log1p(longest), 140, 8);
  const y = (seconds) => height(Math.log1p(seconds));
  const curve = (name) => steps.map((step, i) => [x(times[i]), y(step[name])]);
  const lanes = [...new Set(["query", "snippet", "abstract", "mark", ...steps.map((s) => s.action)])];
  const laneY = (action) => 180 + 17 * lanes.indexOf(action);
  const bottom = laneY(lanes.at(-1)) + 24;
  return chart(
    width,
    bottom + 4,
    "The session's estimates, phases and actions over time",
    [0, 10, 60, 300, 1800].filter((s) => s <= longest).map((s) => gridLine(y(s), width, duration(s))),
    svg("polygon", {
      points: points([...curve("eta_high_s"), ...curve("eta_low_s").reverse()]),
      class: "interval",
    }),
    svg("polyline", { points: points(curve("eta_s")), class: "line" }),
    label(LEFT - 8, 162, "phase"),
    lanes.map((action) => gridLine(laneY(action), width, action)),
    steps.map((step, i) => {
      const [left, right] = [x(times[i]), x(times[i + 1] ?? times[i])];
      const phase = `phase-${phases.indexOf(step.phase) % 4}`;
      const tip = `${clock(step.time)} ${step.action}: ${step.phase}, ${duration(step.eta_s)}`;
      const kind = step.action === "mark" ? "good" : "quiet";
      const tick = { x: left - 1.5, y: laneY(step.action) - 5, width: 3, height: 10, class: `tick ${kind}` };
      return [
        svg("rect", { x: left, y: 152, width: Math.max(right - left + 0.5, 4), height: 12, class: phase }),
        svg("rect", tick, svg("title", {}, tip)),
      ];
    }),
    label(LEFT, bottom, clock(steps[0].time), "start"),
    label(width - RIGHT, bottom, `${clock(steps.at(-1).time)} UTC`),
  );
}
