// This sitting, and all that the profile has played and practised.

/** @import { Figures, History, State } from "./state.js" */
import { byId, changeWatcher, figures, heading, html, quiet, show, svg } from "./dom.js";
import { ask, state } from "./socket.js";
import { capital, chips, percent, signed, tone } from "./text.js";

const [WIDTH, HEIGHT, MARGIN, FOOT] = [320, 170, 50, 16];
const playChanged = changeWatcher();

export function setUpReview() {
  byId("review").addEventListener("opened", () => ask("history"));
}

/** @param {State} state */
export function drawReview({ review, history, you, menu }) {
  // A long history takes a moment to add up, so it is asked for only while it is in sight.
  if (playChanged([review.rounds, you.name]) && !byId("review").hidden) ask("history");
  const costliest = review.costliest.map(([what, why]) =>
    html("li", {}, capital(what), " ", html("span", { class: "quiet" }, why)),
  );
  show(
    byId("review"),
    review.rounds > 0 && [heading("This sitting"), ...totals(review)],
    costliest.length > 0 && [heading("Costliest mistakes"), html("ol", {}, costliest)],
    history && history.rounds > 0 && allPlay(history),
    history &&
      history.drills.length > 0 &&
      grid(
        "Drills",
        ["Drill", "Asked", "Right", "Lately"],
        history.drills.map((each) => [
          menu.drills[each.drill] ?? each.drill,
          chips(each.asked),
          percent(each.right / each.asked),
          `${each.latest_right} of ${each.latest_asked}`,
        ]),
      ),
    history &&
      !history.rounds &&
      !review.rounds && [heading("Your play"), quiet("Play a round to see your review.")],
  );
}

/** @param {Figures} figured */
function totals({ rounds, decisions, accuracy, won, skill }) {
  /** @type {[string, number][]} */
  const parts =
    skill === null
      ? []
      : [
          ["Skill", skill],
          ["Luck", won - skill],
        ];
  return [
    figures([
      ["Rounds", chips(rounds)],
      ["Decisions", chips(decisions)],
      ["Accuracy", percent(accuracy)],
    ]),
    figures([
      ["Result", signed(won), tone(won)],
      ...parts.map(([name, value]) => [name, signed(value), tone(value)]),
    ]),
  ];
}

/** @param {History} history */
function allPlay(history) {
  /** @param {string} time */
  const day = (time) =>
    new Date(time).toLocaleString(undefined, {
      month: "short",
      day: "numeric",
      hour: "numeric",
      minute: "2-digit",
    });
  const hidden =
    state.coaching.hide_count &&
    "Skill and luck wait until the count is shown, as they would give it away.";
  const note =
    history.skill === null
      ? hidden
      : "Skill is what your bets and moves were worth on average. Luck is the rest.";
  return [
    heading("All your play"),
    totals(history),
    graph(history.path),
    note && quiet(note),
    history.progress.length > 1 &&
      grid(
        "Progress",
        ["Until", "Rounds", "Accuracy", "Result"],
        history.progress.map((each) => [
          day(each.until),
          chips(each.rounds),
          percent(each.accuracy),
          signed(each.won),
        ]),
      ),
    history.weakest.length > 0 &&
      grid(
        "Weakest hands",
        ["Hand", "Right move", "Mistakes", "Cost"],
        history.weakest.map((each) => [
          each.hand,
          each.right_move,
          chips(each.mistakes),
          chips(each.cost, 2),
        ]),
      ),
  ];
}

/** @type {(title: string, headings: string[], lines: string[][]) => HTMLElement[]} */
const grid = (title, headings, lines) => [
  heading(title),
  html(
    "table",
    {},
    html(
      "tr",
      {},
      headings.map((text) => html("th", { scope: "col" }, text)),
    ),
    lines.map((cells) =>
      html(
        "tr",
        {},
        cells.map((text) => html("td", {}, text)),
      ),
    ),
  ),
];

/** @param {number[][]} path */
function graph(path) {
  /** @type {Record<string, number[]>} */
  const split =
    path[0].length > 2
      ? { luck: path.map(([, won, skill]) => won - skill), skill: path.map(([, , skill]) => skill) }
      : {};
  const lines = Object.entries({ ...split, result: path.map(([, won]) => won) });
  const reach = Math.ceil(Math.max(1, ...lines.flatMap(([, values]) => values.map(Math.abs))));
  const rounds = path[path.length - 1][0];
  /** @param {number} index */
  const x = (index) => MARGIN + (path[index][0] * (WIDTH - MARGIN - 2)) / rounds;
  /** @param {number} value */
  const y = (value) => HEIGHT / 2 - (value / reach) * (HEIGHT / 2 - 8);
  return [
    svg(
      "svg",
      {
        class: "graph",
        viewBox: `0 0 ${WIDTH} ${HEIGHT + FOOT}`,
        role: "img",
        "aria-label": "Your result over all your rounds",
      },
      [-reach, 0, reach].map((value) => [
        svg("path", { class: "grid", d: `M${MARGIN} ${y(value)}H${WIDTH}` }),
        svg("text", { x: MARGIN - 5, y: y(value) + 4 }, signed(value)),
      ]),
      svg("text", { x: WIDTH, y: HEIGHT + FOOT - 6 }, `round ${chips(rounds)}`),
      lines.map(([name, values]) =>
        svg("polyline", {
          class: name,
          points: values.map((value, index) => `${x(index)},${y(value)}`).join(" "),
        }),
      ),
    ),
    html(
      "p",
      { class: "key" },
      lines
        .reverse()
        .map(([name]) =>
          html(
            "span",
            {},
            svg(
              "svg",
              { viewBox: "0 0 26 8", "aria-hidden": true },
              svg("path", { class: name, d: "M0 4h26" }),
            ),
            capital(name),
          ),
        ),
    ),
  ];
}
