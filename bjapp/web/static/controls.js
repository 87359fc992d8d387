// The area below the table: the result, the status line, the feedback, the bet form and the move buttons.

/** @import { PageState, SeatJson } from "page-state" */
import { CHIP_VALUES, chipClass } from "./cards.js";
import {
  byId,
  changeDetector,
  closest,
  find,
  html,
  onSubmit,
  setChildren,
  setLiveText,
} from "./dom.js";
import { drawBetInCircle } from "./felt.js";
import { capitalize, formatNumber, isolate, signClass } from "./format.js";
import { gameHasFocus, ignoreLateClicks, isShortcut, moveForKey, setFocus } from "./navigation.js";
import { connection, send, state } from "./socket.js";

const INSURANCE_MOVES = ["insure", "decline"];
const MAX_CHIP_BUTTONS = 4;
const TYPE_AHEAD_MS = 3000;

const betInput = find("amount", HTMLInputElement);
const quizInput = find("quiz-answer", HTMLInputElement);
const chipValuesChanged = changeDetector();
const defaultBetChanged = changeDetector();
const movesChanged = changeDetector();
const feedbackChanged = changeDetector();
/** @type {string[]} */
let undoStack = [];
let drawnStep = 0; // the table's step when the controls were last drawn
let awaitingReply = false;
let countdownTimer = 0;
let typedAhead = { text: "", time: 0 }; // the start of a number whose field has yet to appear

export function initControls() {
  initBetForm();
  byId("game").addEventListener("keydown", onKeyDown);
  onSubmit("quiz", () => answerQuiz(quizInput.value));
  byId("skip-quiz").onclick = () => answerQuiz("");
  byId("take-back").onclick = () => sendAction("take_back");
  byId("deal-me-in").onclick = () => sendAction("deal_me_in");
  byId("start-again").onclick = () => sendAction("start_again");
}

/** @param {PageState} state */
export function drawControls(state) {
  const { table, you } = state;
  const seat = table.seats.find(({ place }) => place === you.place);
  if (!seat) return;
  const canBet = you.most_bet !== null && !you.away;
  const isReady = seat.bet > 0 || seat.watching;
  const quizBegins = you.quiz && byId("quiz").hidden;
  if (!byId("moves").hidden && table.phase === "bet") ignoreLateClicks();
  const visibleById = {
    quiz: you.quiz,
    betting: canBet && !isReady && !you.quiz,
    "take-back": canBet && isReady,
    "deal-me-in": you.away && !you.broke && !you.quiz,
    "start-again": you.broke && !you.quiz,
    moves: table.phase !== "bet" && !you.away,
  };
  for (const [id, visible] of Object.entries(visibleById)) byId(id).hidden = !visible;
  drawnStep = table.step;
  byId("controls").dataset.step = String(table.step);
  find("actions", HTMLFieldSetElement).disabled = !connection.live;
  byId("take-back").textContent = seat.bet ? "Take back my bet" : "Bet after all";
  // Other redraws, such as for another player's bet, must not reset an amount being edited.
  if (defaultBetChanged([you.usual_bet, you.name]) && you.usual_bet && !betIsZero()) {
    betInput.value = String(you.usual_bet);
    undoStack = [];
  }
  if (visibleById.betting) drawBetForm(state);
  // On a touch screen, focusing the field would open a keyboard over the table.
  if (quizBegins && gameHasFocus() && matchMedia("(hover: hover)").matches) setFocus(quizInput);
  if (you.quiz || visibleById.betting) finishTyping(you.quiz ? quizInput : betInput);
  drawMoves(state);
  drawResult(seat, table.phase === "bet" && !isReady);
  setLiveText("status-text", connection.live ? statusText(state, seat) : "Not connected.");
  drawFeedback(state, seat);
}

/** @param {number | null} seconds */
export function drawCountdown(seconds) {
  const clock = byId("countdown");
  const endMs = performance.now() + 1000 * (seconds ?? 0);
  const tick = () => {
    clock.textContent = `${Math.max(Math.ceil((endMs - performance.now()) / 1000), 0)} s`;
  };
  clearInterval(countdownTimer);
  clock.hidden = seconds === null;
  if (seconds !== null) countdownTimer = setInterval(tick, 250);
  tick();
}

// Sending the player's actions

/**
 * Send an action, unless another is unanswered or the controls are outdated.
 * @param {string} type
 * @param {object} [fields]
 * @returns {Promise<boolean>} Whether the server carried it out.
 */
async function sendAction(type, fields) {
  if (awaitingReply || drawnStep !== state.table.step) return false;
  awaitingReply = true;
  const error = await send(type, fields);
  awaitingReply = false;
  return !error;
}

/** @param {string} move */
function playMove(move) {
  sendAction("move", { move, step: drawnStep });
}

function placeBet() {
  sendAction("bet", { amount: betInput.value, step: drawnStep });
}

/** @param {string} answer */
async function answerQuiz(answer) {
  if (await sendAction("quiz", { answer })) quizInput.value = "";
}

/** @param {KeyboardEvent} event */
function onKeyDown(event) {
  if (!state.you || !isShortcut(event)) return;
  const move = moveForKey(event, state.you.legal, state.menu.keys);
  const betting = !byId("betting").hidden;
  if (move) {
    playMove(move);
  } else if (!byId("quiz").hidden && /^[-+.\d]$/.test(event.key)) {
    quizInput.focus();
  } else if (betting && /^\d$/.test(event.key)) {
    setBet("");
    betInput.focus();
  } else if (
    /^[-+.\d]$/.test(event.key) &&
    !betting &&
    (awaitingReply || !state.you.legal.length)
  ) {
    typedAhead = { text: recentlyTyped() + event.key, time: performance.now() };
  } else if (event.key === "Enter" && !closest(event, "button")) {
    if (betting) placeBet();
    else if (state.advice) playMove(state.advice.default);
  }
}

function recentlyTyped() {
  return performance.now() - typedAhead.time < TYPE_AHEAD_MS ? typedAhead.text : "";
}

/**
 * Put the digits that were typed while the cards landed into their field, as the rest will follow.
 * @param {HTMLInputElement} input
 */
function finishTyping(input) {
  const text = recentlyTyped();
  typedAhead.text = "";
  if (!text) return;
  setFocus(input);
  input.value = text;
  input.setSelectionRange(text.length, text.length);
  drawBetButtons();
}

// The bet form. Its amount is what the player entered or last bet, and never follows a suggestion.

function initBetForm() {
  onSubmit("betting", () => {
    setFocus(byId("game"));
    placeBet();
  });
  betInput.oninput = drawBetButtons;
  betInput.onfocus = () => betInput.select();
  byId("suggested-bet").onclick = () => setBet(state.you.suggested_bet?.amount);
  byId("clear").onclick = () => setBet(betIsZero() ? state.you.usual_bet : 0);
  byId("undo").onclick = () => {
    betInput.value = undoStack.pop() ?? betInput.value;
    drawBetButtons();
  };
}

/** @param {PageState} state */
function drawBetForm({ you, setup }) {
  const suggestion = you.suggested_bet;
  byId("suggested-bet").hidden = !suggestion;
  byId("suggested-bet").textContent = `★ Suggested: ${formatNumber(suggestion?.amount ?? 0)}`;
  const maxBet = you.most_bet ?? 0;
  const useful = CHIP_VALUES.filter((value) => value >= setup.min_bet / 5 && value <= maxBet);
  const values = useful.slice(0, MAX_CHIP_BUTTONS);
  if (chipValuesChanged(values)) setChildren(byId("rack"), values.map(chipButton));
  drawBetButtons();
}

function drawBetButtons() {
  find("undo", HTMLButtonElement).disabled = !undoStack.length;
  byId("clear").textContent = betIsZero() ? "Repeat" : "Clear";
  byId("deal-text").textContent = betIsZero() ? "Watch" : "Deal";
  if (!byId("betting").hidden) drawBetInCircle(Math.min(enteredBet(), state.you.most_bet ?? 0));
}

/** @param {number} value */
function chipButton(value) {
  return html(
    "button",
    {
      type: "button",
      class: `${chipClass(value)} repeatable`,
      "aria-label": `Add ${value}`,
      onclick: () => addChip(value),
    },
    value < 1000 ? value : `${value / 1000}k`,
  );
}

/** @param {number} value */
function addChip(value) {
  setBet(Math.min(enteredBet() + value, state.you.most_bet ?? 0));
}

/** @param {number | string | null | undefined} amount */
function setBet(amount) {
  undoStack.push(betInput.value);
  betInput.value = String(amount ?? "");
  drawBetButtons();
}

function enteredBet() {
  return Number(betInput.value.replaceAll(",", "")) || 0;
}

function betIsZero() {
  return betInput.value.trim() === "0";
}

// The move buttons. An illegal move is disabled and not hidden, so that no button changes position.

/** @param {PageState} state */
function drawMoves({ you, setup, advice }) {
  const insuring = you.legal.includes("insure");
  const moves = setup.moves.filter((move) => INSURANCE_MOVES.includes(move) === insuring);
  if (movesChanged(moves)) setChildren(byId("moves"), moves.map(moveButton));
  for (const button of byId("moves").querySelectorAll("button")) {
    button.disabled = !you.legal.includes(button.value);
    button.classList.toggle("suggested", advice?.suggestion === button.value);
  }
}

/** @param {string} move */
function moveButton(move) {
  const { keys, meanings } = state.menu;
  return html(
    "button",
    {
      type: "button",
      value: move,
      title: capitalize(meanings[move]),
      "aria-keyshortcuts": keys[move],
      onclick: () => playMove(move),
    },
    capitalize(move),
    html("kbd", { "aria-hidden": true }, keys[move]),
    html("small", {}, "★ Suggested"),
  );
}

// The result, the status line and the feedback

/**
 * @param {SeatJson} seat
 * @param {boolean} isShown
 */
function drawResult({ result, outcome, won, hands }, isShown) {
  const banner = byId("result");
  const isBlackjack = hands[0]?.outcome === "blackjack";
  banner.hidden = !(isShown && result);
  banner.className = isBlackjack ? "blackjack" : signClass(won ?? 0);
  const headline = html("b", {}, isBlackjack && "★ Blackjack! ", result, ".");
  setChildren(banner, !banner.hidden && [headline, outcome && ` ${outcome}.`]);
}

/**
 * @param {PageState} state
 * @param {SeatJson} seat
 */
function statusText({ table, you, setup, advice, coaching, menu }, seat) {
  if (you.broke) return "Game over: your chips cannot cover the smallest bet.";
  if (you.quiz) return "Count check.";
  if (you.away) return "You are sitting out.";
  if (you.most_bet !== null && !seat.bet && !seat.watching) {
    const limits = `${formatNumber(setup.min_bet)} to ${formatNumber(you.most_bet)}`;
    return `${table.shuffled ? "Shuffled. " : ""}Bet ${limits}.`;
  }
  if (!you.legal.length) {
    const names = table.seats.filter(({ awaited }) => awaited).map(({ name }) => isolate(name));
    return `Waiting for ${names.join(", ")}.`;
  }
  const turn =
    seat.hands.length > 1 ? `Hand ${table.active_hand + 1} of ${seat.hands.length}.` : "Your move.";
  const prompt = you.insurance_question ?? turn;
  if (!advice) return prompt;
  const explains = coaching.beginner && !you.insurance_question;
  const meaning = explains ? ` (${menu.meanings[advice.suggestion]})` : "";
  return `${prompt} Suggested: ${advice.suggestion}${meaning}.`;
}

/**
 * @param {PageState} state
 * @param {SeatJson} seat
 */
function drawFeedback({ you, setup, advice, unsaved }, seat) {
  const betHint = !seat.bet && !you.quiz ? you.suggested_bet : null;
  // After a mistake, the suggested bet is explained only if it is above the minimum.
  const explainsBet = betHint && (!you.feedback.length || betHint.amount > setup.min_bet);
  const reason = advice ? advice.reason : explainsBet && betHint.reason;
  const saveError =
    unsaved && `The saved play ${unsaved}. Every round counts, and is saved as soon as it can be.`;
  const lines = [
    { className: "bad", text: saveError },
    { className: "notice", text: you.notices.join(" ") },
    ...you.feedback.map((lines) => ({ className: "mistake", text: `Mistake: ${lines.join(" ")}` })),
    { className: "reason", text: reason && `${capitalize(reason)}.` },
    { className: "notice", text: advice?.second_opinion },
  ].filter(({ text }) => text);
  if (feedbackChanged(lines)) {
    const paragraphs = lines.map(({ className, text }) => html("p", { class: className }, text));
    setChildren(byId("feedback"), paragraphs);
  }
}
