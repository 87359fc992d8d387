// Drills. The server asks, times and marks.

import { card } from "./cards.js";
import { byId, capital, html, show } from "./dom.js";
import { send, state } from "./socket.js";

const answer = (text) => send("answer", { answer: text });

export function setUpDrills() {
  byId("drills").addEventListener("keydown", (event) => {
    const chosen = !state.drill?.marking && state.drill?.choices.find((name) => state.menu.keys[name] === event.key.toLowerCase());
    if (chosen && !event.ctrlKey && !event.metaKey) answer(chosen);
  });
}

export function drawDrills({ menu, drill }) {
  show(byId("drill-kinds"), Object.entries(menu.drills).map(([kind, title]) =>
    html("button", { type: "button", "aria-pressed": String(drill?.kind === kind), onclick: () => send("drill", { kind }) }, title)));
  if (!drill) return show(byId("question"), html("p", { class: "quiet" }, "Pick a drill. Hands that you get wrong come back more often."));
  const fan = (title, codes) => html("figure", {}, html("div", { class: "spread" }, codes.map(card)), title && html("figcaption", {}, title));
  show(byId("question"),
    html("h2", {}, `${drill.correct} of ${drill.asked} right`),
    html("p", { id: "drill-prompt", tabindex: -1 }, drill.prompt),
    drill.cards.length > 0 && html("div", { class: "drill-cards" }, fan(drill.up && "You", drill.cards), drill.up && fan("Dealer", [drill.up, ""])),
    drill.marking ? marked(drill) : open(drill));
  if (!byId("drills").hidden) (byId("question").querySelector("input, #next") ?? byId("drill-prompt")).focus();
}

function open(drill) {
  if (drill.choices.length) {
    return html("div", { class: "row" }, drill.choices.map((name) => html("button", { type: "button", onclick: () => answer(name) }, capital(name))));
  }
  const input = html("input", { "aria-labelledby": "drill-prompt", autocomplete: "off", required: true });
  const submit = (event) => {
    event.preventDefault();
    answer(input.value);
  };
  return [
    drill.seconds && html("p", { class: "clock", style: { "--seconds": `${drill.seconds}s` } }, `${drill.seconds} seconds`),
    html("form", { class: "row", onsubmit: submit }, input, html("button", {}, "Check")),
  ];
}

function marked({ marking, kind }) {
  return [
    html("p", { id: "marking", class: marking.correct ? "good" : "bad" }, marking.text),
    html("button", { id: "next", type: "button", class: "primary", "aria-describedby": "marking", onclick: () => send("drill", { kind }) }, "Next"),
  ];
}
