// The sitting so far: accuracy, the costliest mistakes, and luck apart from skill.

import { byId, capital, figures, html, percent, show, signed, svg, tone } from "./dom.js";

const [WIDTH, HEIGHT, MARGIN] = [320, 170, 44];

export function drawReview({ review }) {
  if (!review.rounds) return show(byId("review"), html("h2", {}, "This sitting"), html("p", { class: "quiet" }, "Play a round to see your review."));
  show(byId("review"), html("h2", {}, "This sitting"),
    figures([["Rounds", review.rounds], ["Decisions", review.decisions], ["Accuracy", review.accuracy === null ? "–" : percent(review.accuracy)]]),
    figures([["Result", review.result], ["Skill", review.skill], ["Luck", review.luck]].map(([name, value]) => [name, signed(value), tone(value)])),
    html("h2", {}, "Bankroll"), graph(review.path),
    html("p", { class: "key" }, ["result", "skill", "luck"].map((name) =>
      html("span", {}, svg("svg", { viewBox: "0 0 26 8", "aria-hidden": true }, svg("path", { class: name, d: "M0 4h26" })), capital(name)))),
    html("p", { class: "quiet" }, "Skill is what your bets and moves were worth on average. Luck is the rest."),
    html("h2", {}, "Costliest mistakes"),
    review.costliest.length ? html("ol", {}, review.costliest.map((text) => html("li", {}, `${capital(text)}.`))) : html("p", { class: "quiet" }, "None so far."));
}

function graph(path) {
  const lines = { luck: path.map(([result, skill]) => result - skill), skill: path.map(([, skill]) => skill), result: path.map(([result]) => result) };
  const all = Object.values(lines).flat();
  const reach = Math.ceil(Math.max(1, ...all.map(Math.abs)));
  const x = (index) => MARGIN + (index * (WIDTH - MARGIN - 2)) / (path.length - 1);
  const y = (value) => HEIGHT / 2 - (value / reach) * (HEIGHT / 2 - 8);
  return svg("svg", { class: "graph", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": "Result, skill and luck after each round" },
    [-reach, 0, reach].map((value) => [
      svg("path", { class: "grid", d: `M${MARGIN} ${y(value)}H${WIDTH}` }), svg("text", { x: MARGIN - 5, y: y(value) + 4 }, signed(value))]),
    Object.entries(lines).map(([name, values]) => svg("polyline", { class: name, points: values.map((value, index) => `${x(index)},${y(value)}`).join(" ") })));
}
