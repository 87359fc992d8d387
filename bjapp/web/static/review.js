// The Review tab: the statistics of this session, and of all the profile's saved play and drills.

/** @import { HistoryJson, PageState, ReviewJson } from "page-state" */
import {
  byId,
  changeDetector,
  heading,
  html,
  mutedText,
  setChildren,
  statTiles,
  svg,
} from "./dom.js";
import { capitalize, formatNumber, formatPercent, formatSigned, signClass } from "./format.js";
import { request, state } from "./socket.js";

const GRAPH = { width: 320, height: 170, leftMargin: 50, bottomMargin: 16 };
const roundsChanged = changeDetector();

export function initReview() {
  byId("review").addEventListener("opened", () => request("history"));
}

/** @param {PageState} state */
export function drawReview({ review, history, you }) {
  // A long history is slow to compute, so it is requested only while this tab is open.
  if (
    roundsChanged([review.rounds, review.decisions, review.quizzes, you.name]) &&
    !byId("review").hidden
  )
    request("history");
  const mistakes = review.costliest.map(([mistake, reason]) =>
    html("li", {}, mistake, " ", html("span", { class: "muted" }, reason)),
  );
  const hasSession = review.rounds + review.decisions > 0;
  const neverPlayed = history && !history.sittings.length && !hasSession;
  setChildren(
    byId("review"),
    hasSession && [heading("This session"), totals(review)],
    review.quizzes > 0 &&
      html("p", {}, `Count quizzes: ${review.quizzes_right} of ${review.quizzes} right.`),
    mistakes.length > 0 && [heading("Costliest mistakes"), html("ol", {}, mistakes)],
    history && history.sittings.length > 0 && historySection(history),
    history && history.weakest.length > 0 && weakHandTable(history),
    history && history.drills.length > 0 && drillTable(history),
    neverPlayed && [heading("Your play"), mutedText("Play a round to see your review.")],
  );
}

/** @param {ReviewJson | HistoryJson} stats */
function totals({ rounds, decisions, accuracy, won, skill }) {
  const amounts =
    skill === null ? { Result: won } : { Result: won, Skill: skill, Luck: won - skill };
  return [
    statTiles([
      ["Rounds", formatNumber(rounds)],
      ["Decisions", formatNumber(decisions)],
      ["Accuracy", formatPercent(accuracy)],
    ]),
    statTiles(
      Object.entries(amounts).map(([label, value]) => [
        label,
        formatSigned(value),
        signClass(value),
      ]),
    ),
  ];
}

/** @param {HistoryJson} history */
function historySection(history) {
  let note = "";
  if (history.skill !== null) {
    note = "Skill is what your bets and moves were worth on average. Luck is the rest.";
  } else if (state.coaching.hide_count) {
    note = "Skill and luck are hidden along with the count, as they would give it away.";
  }
  return [
    heading("All your play"),
    totals(history),
    history.rounds > 0 && resultGraph(history.path),
    note && mutedText(note),
    history.sittings.length > 1 && sittingTable(history),
  ];
}

/** @param {HistoryJson} history */
function sittingTable({ sittings }) {
  const rows = sittings.map((sitting) => [
    formatTime(sitting.until),
    formatNumber(sitting.rounds),
    formatPercent(sitting.accuracy),
    formatSigned(sitting.won),
  ]);
  return titledTable("Sittings", ["Until", "Rounds", "Accuracy", "Result"], rows);
}

/** @param {string} time */
function formatTime(time) {
  return new Date(time).toLocaleString(undefined, {
    month: "short",
    day: "numeric",
    hour: "numeric",
    minute: "2-digit",
  });
}

/** @param {HistoryJson} history */
function weakHandTable({ weakest }) {
  const rows = weakest.map(({ hand, right_move, mistakes, cost }) => [
    hand,
    right_move,
    formatNumber(mistakes),
    formatNumber(cost, 2),
  ]);
  return [
    ...titledTable("Weakest hands", ["Hand", "Right move", "Mistakes", "Cost"], rows),
    mutedText("The cost is the chips that those made in play lose on average."),
  ];
}

/** @param {HistoryJson} history */
function drillTable({ drills, drill_sittings }) {
  const rows = drills.map((score) => [
    state.menu.drills[score.drill] ?? score.drill,
    formatNumber(score.asked),
    formatPercent(score.right / score.asked),
    `${score.latest_right} of ${score.latest_asked}`,
  ]);
  const sittings = drill_sittings.map(({ until, drill, asked, right }) => [
    formatTime(until),
    state.menu.drills[drill] ?? drill,
    `${right} of ${asked}`,
  ]);
  return [
    ...titledTable("Drills", ["Drill", "Asked", "Right", "Lately"], rows),
    ...titledTable("Sittings of practice", ["Until", "Drill", "Right"], sittings),
  ];
}

/**
 * @param {string} title
 * @param {string[]} columns
 * @param {string[][]} rows
 */
function titledTable(title, columns, rows) {
  const header = columns.map((text) => html("th", { scope: "col" }, text));
  const body = rows.map((row) => row.map((text) => html("td", {}, text)));
  const rowElements = [header, ...body].map((cells) => html("tr", {}, cells));
  return [heading(title), html("table", {}, rowElements)];
}

/**
 * Return a line graph of the cumulative result, with its legend.
 * @param {number[][]} points Each has the rounds, the result and, unless it is hidden, the skill.
 */
function resultGraph(points) {
  const { width, height, leftMargin, bottomMargin } = GRAPH;
  /** @type {Record<string, number[]>} */
  const series = {};
  if (points[0].length > 2) {
    series.luck = points.map(([, won, skill]) => won - skill);
    series.skill = points.map(([, , skill]) => skill);
  }
  series.result = points.map(([, won]) => won); // added last, so that it is drawn on top

  const axisLimit = Math.ceil(Math.max(1, ...Object.values(series).flat().map(Math.abs)));
  const [totalRounds] = points[points.length - 1];
  /** @param {number} index */
  const x = (index) => leftMargin + (points[index][0] * (width - leftMargin - 2)) / totalRounds;
  /** @param {number} value */
  const y = (value) => height / 2 - (value / axisLimit) * (height / 2 - 8);

  const gridLines = [-axisLimit, 0, axisLimit].map((value) => [
    svg("path", { class: "grid", d: `M${leftMargin} ${y(value)}H${width}` }),
    svg("text", { x: leftMargin - 5, y: y(value) + 4 }, formatSigned(value)),
  ]);
  const lines = Object.entries(series).map(([name, values]) => {
    const coordinates = values.map((value, index) => `${x(index)},${y(value)}`);
    return svg("polyline", { class: name, points: coordinates.join(" ") });
  });
  const graph = svg(
    "svg",
    {
      class: "graph",
      viewBox: `0 0 ${width} ${height + bottomMargin}`,
      role: "img",
      "aria-label": "Your result over all your rounds",
    },
    gridLines,
    svg("text", { x: width, y: height + bottomMargin - 6 }, `round ${formatNumber(totalRounds)}`),
    lines,
  );
  return [graph, html("p", { class: "legend" }, Object.keys(series).reverse().map(legendEntry))];
}

/** @param {string} name */
function legendEntry(name) {
  const line = svg("path", { class: name, d: "M0 4h26" });
  const sample = svg("svg", { viewBox: "0 0 26 8", "aria-hidden": true }, line);
  return html("span", {}, sample, capitalize(name));
}
