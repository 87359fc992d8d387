// The buttons for the moves. Each keeps its place for as long as the table keeps its rules.

/** @import { State } from "./state.js" */
import { byId, changeWatcher, html, show } from "./dom.js";
import { capital } from "./text.js";

const INSURANCE = ["insure", "decline"];
const movesChanged = changeWatcher();

/**
 * @param {State} state
 * @param {(move: string) => void} play
 */
export function drawMoves({ you, setup, advice, menu }, play) {
  const insuring = you.legal.includes("insure");
  const names = setup.moves.filter((name) => INSURANCE.includes(name) === insuring);
  if (movesChanged(names)) {
    show(
      byId("moves"),
      names.map((name) =>
        html(
          "button",
          {
            type: "button",
            value: name,
            title: capital(menu.meanings[name]),
            "aria-keyshortcuts": menu.keys[name],
            onclick: () => play(name),
          },
          capital(name),
          html("kbd", { "aria-hidden": true }, menu.keys[name]),
          html("small", {}, "★ Suggested"),
        ),
      ),
    );
  }
  for (const button of byId("moves").querySelectorAll("button")) {
    button.disabled = !you.legal.includes(button.value);
    button.classList.toggle("suggested", advice?.suggestion === button.value);
  }
}
