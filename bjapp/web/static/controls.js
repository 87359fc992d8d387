// Which controls are offered, and sending what the player chooses with them or with the keys.

/** @import { State } from "./state.js" */
import { betText, betWasMade, drawBetting, setUpBetting, startTyping } from "./betting.js";
import { byId, find, onSubmit, within } from "./dom.js";
import { giveKeys, isPlainKey, moveFor, tableHasKeys } from "./focus.js";
import { drawMoves } from "./moves.js";
import { connection, send, state } from "./socket.js";
import { drawStatus } from "./status.js";

const quizAnswer = find("quiz-answer", HTMLInputElement);
let drawnStep = 0;
let sending = false;

/**
 * Only for the table as the controls show it, and one thing at a time.
 * @param {string} type
 * @param {object} [fields]
 */
async function act(type, fields) {
  if (sending || drawnStep !== state.table.step) return false;
  sending = true;
  const refusal = await send(type, fields);
  sending = false;
  return !refusal;
}

/** @param {string} move */
const play = (move) => act("move", { move, step: drawnStep });

async function bet() {
  if (await act("bet", { amount: betText(), step: drawnStep })) betWasMade();
}

/** @param {string} answer */
async function answerQuiz(answer) {
  if (await act("quiz", { answer })) quizAnswer.value = "";
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (!state.you || !isPlainKey(event)) return;
  const move = moveFor(event, state.you.legal, state.menu.keys);
  const betting = !byId("betting").hidden;
  if (move) play(move);
  else if (!byId("quiz").hidden && /^[-+.\d]$/.test(event.key)) quizAnswer.focus();
  else if (betting && /^\d$/.test(event.key)) startTyping();
  else if (event.key === "Enter" && !within(event, "button")) {
    if (betting) bet();
    else if (state.advice) play(state.advice.default);
  }
}

export function setUpControls() {
  setUpBetting();
  byId("game").addEventListener("keydown", onKey);
  onSubmit("betting", () => {
    giveKeys(byId("game"));
    bet();
  });
  onSubmit("quiz", () => answerQuiz(quizAnswer.value));
  byId("skip-quiz").onclick = () => answerQuiz("");
  byId("take-back").onclick = () => act("take_back");
  byId("deal-me-in").onclick = () => act("deal_me_in");
  byId("start-again").onclick = () => act("start_again");
}

/** @param {State} state */
export function drawControls(state) {
  const { table, you } = state;
  const seat = table.seats.find(({ place }) => place === you.place);
  if (!seat) return;
  const [open, chosen] = [you.most_bet !== null && !you.away, Boolean(seat.bet) || seat.watching];
  const quizBegins = you.quiz && byId("quiz").hidden;
  const offered = {
    quiz: you.quiz,
    betting: open && !chosen && !you.quiz,
    "take-back": open && chosen,
    "deal-me-in": you.away && !you.broke && !you.quiz,
    "start-again": you.broke && !you.quiz,
    moves: table.phase !== "bet" && !you.away,
  };
  for (const [id, shown] of Object.entries(offered)) byId(id).hidden = !shown;
  drawnStep = table.step;
  byId("controls").dataset.step = String(table.step);
  find("actions", HTMLFieldSetElement).disabled = !connection.live;
  byId("take-back").textContent = seat.bet ? "Take back my bet" : "Bet after all";
  if (offered.betting) drawBetting(state);
  if (quizBegins && tableHasKeys() && matchMedia("(hover: hover)").matches) giveKeys(quizAnswer);
  drawMoves(state, play);
  drawStatus(state, seat);
}
