// What the table is waiting for, and what the coach and the house have to say.

/** @import { Seat, State } from "./state.js" */
import { byId, changeWatcher, html, say, show } from "./dom.js";
import { connection } from "./socket.js";
import { capital, chips } from "./text.js";

const linesChanged = changeWatcher();
let ticker = 0;

/**
 * @param {State} state
 * @param {Seat} seat
 */
export function drawStatus(state, seat) {
  const { you, advice, unsaved } = state;
  say("status-text", connection.live ? status(state, seat) : "Not connected.");
  const mistake = you.feedback.at(-1);
  const bet = !seat.bet && !you.quiz ? you.suggested_bet : null;
  // A mistake's lesson comes first, unless the bet has risen and that needs saying too.
  const betReason =
    bet && (!mistake || bet.amount > state.setup.min_bet) && `${capital(bet.reason)}.`;
  const lines = [
    [
      "bad",
      unsaved &&
        `The saved play ${unsaved}. Every round counts, and is saved as soon as it can be.`,
    ],
    ["notice", you.notices.join(" ")],
    ["bad", mistake && `Mistake: ${mistake.join(" ")}`],
    ["reason", advice ? `${capital(advice.reason)}.` : betReason],
    ["notice", advice?.second_opinion],
  ].filter(([, text]) => text);
  if (linesChanged(lines))
    show(
      byId("feedback"),
      lines.map(([look, text]) => html("p", { class: look }, text)),
    );
}

/**
 * @param {State} state
 * @param {Seat} seat
 */
function status({ table, you, setup, advice, coaching, menu }, seat) {
  const result = seat.result ? `${seat.result}. ` : "";
  if (you.broke) return `${result}Game over: your chips cannot cover the smallest bet.`;
  if (you.quiz) return `${result}Count check.`;
  if (you.most_bet !== null && !seat.bet && !seat.watching) {
    return `${result}${table.shuffled ? "Shuffled. " : ""}Bet ${chips(setup.min_bet)} to ${chips(you.most_bet)}.`;
  }
  if (!you.legal.length) {
    const names = table.seats.filter((each) => each.awaited).map((each) => each.name);
    return `Waiting for ${names.join(", ")}.`;
  }
  const turn =
    seat.hands.length > 1 ? `Hand ${table.active_hand + 1} of ${seat.hands.length}.` : "Your move.";
  if (!advice) return you.insurance_question ?? turn;
  const meaning =
    coaching.beginner && !you.insurance_question ? ` (${menu.meanings[advice.suggestion]})` : "";
  return `${you.insurance_question ?? turn} Suggested: ${advice.suggestion}${meaning}.`;
}

/** @param {number | null} seconds */
export function drawCountdown(seconds) {
  const [clock, end] = [byId("countdown"), performance.now() + 1000 * (seconds ?? 0)];
  const tick = () => {
    clock.textContent = `${Math.max(Math.ceil((end - performance.now()) / 1000), 0)} s`;
  };
  clearInterval(ticker);
  clock.hidden = seconds === null;
  if (seconds !== null) ticker = setInterval(tick, 250);
  tick();
}
