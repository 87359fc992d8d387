// Drills. The server asks, times and marks.

/** @import { Drill, State } from "./state.js" */
import { card } from "./cards.js";
import { byId, changeWatcher, find, heading, html, quiet, show } from "./dom.js";
import { giveKeys, moveFor } from "./focus.js";
import { send, state } from "./socket.js";
import { capital } from "./text.js";

const [kindsChanged, questionChanged] = [changeWatcher(), changeWatcher()];
let ticker = 0;

/** @param {string} text */
const answer = (text) => send("answer", { answer: text });

export function setUpDrills() {
  byId("drills").addEventListener("keydown", (event) => {
    const move =
      state.drill && !state.drill.marking && moveFor(event, state.drill.choices, state.menu.keys);
    if (move) answer(move);
  });
}

/** @param {State} state */
export function drawDrills({ menu, drill, coaching }) {
  if (kindsChanged([coaching.drills, drill?.kind])) {
    show(
      byId("drill-kinds"),
      coaching.drills.map((kind) =>
        html(
          "button",
          {
            type: "button",
            "aria-pressed": String(drill?.kind === kind),
            onclick: () => send("drill", { kind }),
          },
          menu.drills[kind],
        ),
      ),
    );
  }
  if (!questionChanged(drill)) return;
  const inUse =
    byId("drills").contains(document.activeElement) || document.activeElement === document.body;
  if (!drill) {
    show(byId("question"), quiet("Pick a drill. Hands that you get wrong come back more often."));
    return;
  }
  /** @type {(title: string | null, codes: string[]) => HTMLElement} */
  const fan = (title, codes) =>
    html(
      "figure",
      {},
      html("div", { class: "spread" }, codes.map(card)),
      title && html("figcaption", {}, title),
    );
  show(
    byId("question"),
    heading(`${drill.correct} of ${drill.asked} right`),
    html("p", { id: "drill-prompt", tabindex: -1 }, drill.prompt),
    drill.cards.length > 0 &&
      html(
        "div",
        { class: "drill-cards" },
        fan(drill.up && "You", drill.cards),
        drill.up && fan("Dealer", [drill.up, ""]),
      ),
    drill.marking ? marked(drill.marking, drill.kind) : open(drill),
  );
  const next = byId("question").querySelector("input, #next") ?? byId("drill-prompt");
  if (inUse && next instanceof HTMLElement) giveKeys(next);
}

/**
 * By the time left, so that it is right after a change of tab or a reload.
 * @param {State} state
 */
export function drawDrillClock({ drill_clock: seconds }) {
  clearInterval(ticker);
  if (seconds === null) return;
  const [bar, end] = [find("drill-clock", HTMLProgressElement), performance.now() + 1000 * seconds];
  const tick = () => {
    bar.value = Math.max(end - performance.now(), 0) / 1000;
  };
  ticker = setInterval(tick, 50);
  tick();
}

/** @param {Drill} drill */
function open(drill) {
  if (drill.choices.length) {
    return html(
      "div",
      { class: "row" },
      drill.choices.map((name) =>
        html("button", { type: "button", onclick: () => answer(name) }, capital(name)),
      ),
    );
  }
  /** @param {Event} event */
  const submit = (event) => {
    event.preventDefault();
    answer(find("drill-answer", HTMLInputElement).value);
  };
  return [
    drill.seconds &&
      html("progress", {
        id: "drill-clock",
        max: drill.seconds,
        "aria-label": `Time left, of ${drill.seconds} seconds`,
      }),
    html(
      "form",
      { class: "row", onsubmit: submit },
      html("input", {
        id: "drill-answer",
        "aria-labelledby": "drill-prompt",
        autocomplete: "off",
        required: true,
      }),
      html("button", {}, "Check"),
    ),
    quiet(drill.help),
  ];
}

/**
 * @param {{correct: boolean, text: string}} marking
 * @param {string} kind
 */
const marked = (marking, kind) => [
  html("p", { id: "marking", class: marking.correct ? "good" : "bad" }, marking.text),
  html(
    "button",
    {
      id: "next",
      type: "button",
      class: "primary",
      "aria-describedby": "marking",
      onclick: () => send("drill", { kind }),
    },
    "Next",
  ),
];
