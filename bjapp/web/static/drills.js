// The Drills tab. The server chooses, times and grades the questions.

/** @import { AnswerResult, DrillJson, PageState } from "page-state" */
import { cardElement, FACE_DOWN } from "./cards.js";
import { byId, changeDetector, find, heading, html, mutedText, setChildren } from "./dom.js";
import { capitalize } from "./format.js";
import { moveForKey, setFocus } from "./navigation.js";
import { send, state } from "./socket.js";

const kindsChanged = changeDetector();
const drillChanged = changeDetector();
let clockTimer = 0;

export function initDrills() {
  byId("drills").addEventListener("keydown", (event) => {
    if (!state.drill || state.drill.marking) return;
    const move = moveForKey(event, state.drill.choices, state.menu.keys);
    if (move) sendAnswer(move);
  });
  byId("drill-pace").addEventListener("change", () => askQuestion("count"));
}

/** @param {string} kind */
function askQuestion(kind) {
  const cards = Number(find("drill-size", HTMLSelectElement).value);
  const speed = Number(find("drill-speed", HTMLSelectElement).value) || null;
  send("drill", kind === "count" ? { kind, cards, speed } : { kind });
}

/** @param {PageState} state */
export function drawDrills({ menu, drill, coaching }) {
  if (kindsChanged([coaching.drills, drill?.kind])) {
    const buttons = coaching.drills.map((kind) =>
      html(
        "button",
        {
          type: "button",
          "aria-pressed": String(drill?.kind === kind),
          onclick: () => askQuestion(kind),
        },
        menu.drills[kind],
      ),
    );
    setChildren(byId("drill-kinds"), buttons);
  }
  byId("drill-pace").hidden = drill?.kind !== "count";
  if (drillChanged(drill)) drawQuestion(drill);
}

/**
 * Run the bar, and flash any cards, by the time left on the server. So a reload does not restart them.
 * @param {PageState} state
 */
export function drawDrillClock({ drill, drill_clock: seconds }) {
  clearInterval(clockTimer);
  if (!drill || seconds === null) return;
  const bar = find("drill-clock", HTMLProgressElement);
  const endMs = performance.now() + 1000 * seconds;
  const numberChanged = changeDetector();
  const tick = () => {
    bar.value = Math.max(endMs - performance.now(), 0) / 1000;
    const number = drill.flash_times.filter((time) => time <= bar.max - bar.value).length;
    if (drill.flash_times.length && numberChanged(number)) {
      const card = drill.cards[number - 1];
      const caption = card ? `${number} of ${drill.cards.length}` : number ? "Done" : "Ready";
      setChildren(byId("drill-cards"), cardRow([card ?? FACE_DOWN], caption));
    }
  };
  clockTimer = setInterval(tick, 20);
  tick();
}

/** @param {DrillJson | null} drill */
function drawQuestion(drill) {
  const question = byId("question");
  if (!drill) {
    setChildren(
      question,
      mutedText("Pick a drill. Hands that you get wrong come back more often."),
    );
    return;
  }
  const focused = document.activeElement;
  const takesFocus = byId("drills").contains(focused) || focused === document.body;
  const answerControls = drill.choices.length ? choiceButtons : numberForm;
  setChildren(
    question,
    heading(`${drill.correct} of ${drill.asked} right`),
    html("p", { id: "drill-prompt", tabindex: -1 }, drill.prompt),
    drill.cards.length > 0 &&
      html(
        "div",
        { id: "drill-cards", class: "drill-cards" },
        (drill.marking || !drill.flash_times.length) && cardRow(drill.cards, drill.up && "You"),
        drill.up && cardRow([drill.up, FACE_DOWN], "Dealer"),
      ),
    drill.marking ? resultElements(drill.marking, drill.kind) : answerControls(drill),
    drill.coverage && mutedText(drill.coverage),
    drill.missed.length > 0 && [
      heading("Missed, with the right move"),
      html(
        "ul",
        { id: "drill-missed" },
        drill.missed.map((line) => html("li", {}, line)),
      ),
    ],
  );
  const target = question.querySelector("input, #next") ?? byId("drill-prompt");
  if (takesFocus && target instanceof HTMLElement) setFocus(target);
}

/**
 * @param {string[]} codes
 * @param {string | null} caption
 */
function cardRow(codes, caption) {
  const cards = html("div", { class: "card-row" }, codes.map(cardElement));
  return html("figure", {}, cards, caption && html("figcaption", {}, caption));
}

/** @param {DrillJson} drill */
function choiceButtons(drill) {
  const buttons = drill.choices.map((move) =>
    html("button", { type: "button", onclick: () => sendAnswer(move) }, capitalize(move)),
  );
  return html("div", { class: "row" }, buttons);
}

/** @param {DrillJson} drill */
function numberForm({ seconds, help }) {
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    sendAnswer(find("drill-answer", HTMLInputElement).value);
  };
  const input = html("input", {
    id: "drill-answer",
    "aria-labelledby": "drill-prompt",
    autocomplete: "off",
    required: true,
  });
  const clockLabel = `Time left, of ${seconds} seconds`;
  return [
    seconds && html("progress", { id: "drill-clock", max: seconds, "aria-label": clockLabel }),
    html("form", { class: "row", onsubmit }, input, html("button", {}, "Check")),
    mutedText(help),
  ];
}

/**
 * @param {AnswerResult} result
 * @param {string} kind
 */
function resultElements(result, kind) {
  return [
    html("p", { id: "drill-result", class: result.correct ? "good" : "bad" }, result.text),
    html(
      "button",
      {
        id: "next",
        type: "button",
        class: "primary",
        "aria-describedby": "drill-result",
        onclick: () => askQuestion(kind),
      },
      "Next",
    ),
  ];
}

/** @param {string} answer */
function sendAnswer(answer) {
  send("answer", { answer });
}
