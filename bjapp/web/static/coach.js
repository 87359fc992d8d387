// The coach's panel: advice with its values, the count, the unseen cards and the chart.

import { byId, capital, chips, figures, html, percent, show, signed, tone } from "./dom.js";
import { send } from "./socket.js";

const VALUES = ["A", "2", "3", "4", "5", "6", "7", "8", "9", "10"];
const coaching = byId("coaching").elements;

export function setUpCoach() {
  byId("coaching").onchange = () =>
    send("coaching", { level: coaching.level.value, hints: coaching.hints.value, hide_count: coaching.hide_count.checked });
}

export function drawCoach({ advice, you, setup, count }) {
  coaching.level.value = you.coaching.level;
  coaching.hints.value = you.coaching.hints;
  coaching.hide_count.checked = you.coaching.hide_count;
  show(byId("advice"), html("h2", {}, `Advice from ${setup.agent}`), advice ? adviceParts(advice, you.cell) : waiting(you));
  show(byId("count"), html("h2", {}, `The count (${setup.count})`),
    count ? countParts(count) : html("p", { class: "quiet" }, "Hidden. Keep it yourself: the coach will ask."));
}

function waiting(you) {
  if (you.suggested_bet === null) {
    return html("p", { class: "quiet" }, you.coaching.hints === "before" ? "Advice comes on your turn." : "You are playing without hints.");
  }
  return [html("p", { class: "headline" }, `Bet ${chips(you.suggested_bet)}`),
    you.bet_varies && html("p", { class: "quiet" }, "The smallest bet while the house has the edge, and a share of your chips once you have it.")];
}

function adviceParts(advice, cell) {
  const values = Object.entries(advice.values).sort((a, b) => b[1] - a[1]);
  const reach = Math.max(advice.bet / 2, ...values.map(([, value]) => Math.abs(value)));
  return [
    html("p", { class: "headline" }, capital(advice.suggestion), html("small", {}, cell)),
    advice.reason && html("p", {}, `${capital(advice.reason)}. Basic strategy would ${advice.basic}.`),
    advice.solver && html("p", {}, `The solver prefers to ${advice.solver}.`),
    html("ul", { class: "bars", "aria-label": "Each move's exact value in chips" }, values.map(([name, value]) =>
      html("li", {}, html("span", {}, capital(name)),
        html("span", { class: "track" }, html("i", { class: tone(value), style: { width: `${(50 * Math.abs(value)) / reach}%` } })),
        html("b", {}, signed(value, 2))))),
    advice.bust !== null && html("p", { class: "quiet" },
      `Exact averages, in chips. You bust ${percent(advice.bust)} of the time on a hit; the dealer busts ${percent(advice.dealer_bust)}.`),
  ];
}

function countParts(count) {
  const total = count.unseen.reduce((a, b) => a + b) || 1;
  return [
    figures([
      ["Running", signed(count.running)],
      ["True", signed(Math.round(10 * count.true) / 10, 1)],
      [count.edge > 0 ? "Favours you" : "Favours house", `${signed(100 * count.edge, 2)}%`, tone(count.edge)],
    ]),
    html("h2", {}, "Unseen cards"),
    html("ul", { class: "unseen-cards" }, count.unseen.map((cards, index) => {
      const surplus = (cards / total) * (index === 9 ? 13 / 4 : 13);
      return html("li", { "aria-label": `${VALUES[index]}: ${cards} unseen` }, html("small", {}, cards),
        html("span", {}, html("i", { style: { height: `${Math.min(60 * surplus, 100)}%` } })), html("b", {}, VALUES[index]));
    })),
    html("p", { class: "quiet" }, "The line marks a full shoe's shares."),
  ];
}

export function drawChart({ chart, you }) {
  const line = (section, label, cells) => {
    const hand = section === "pairs" ? `pair ${label[0].replace("T", "10")}` : `${section} ${label}`;
    return html("tr", {}, html("th", { scope: "row" }, label), cells.map((text, index) =>
      html("td", { class: `move-${text[0]}`, "aria-current": you.cell === `${hand} v ${chart.ups[index]}` && "true" }, text)));
  };
  const inPlay = ([section]) => Boolean(you.cell?.startsWith(section.slice(0, 4)));
  show(byId("chart"), html("h2", {}, chart.title),
    Object.entries(chart.sections).sort((a, b) => inPlay(b) - inPlay(a)).map(([section, lines]) => html("table", {},
      html("tr", {}, html("th", { scope: "col" }, capital(section)), chart.ups.map((up) => html("th", { scope: "col" }, up))),
      lines.map(([label, cells]) => line(section, label, cells)))),
    html("p", { class: "quiet" }, chart.legend));
}
