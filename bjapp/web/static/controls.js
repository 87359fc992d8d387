// Betting and moving, by mouse, touch or keyboard.

import { chipLook } from "./cards.js";
import { byId, capital, chips, html, onSubmit, say, show } from "./dom.js";
import { send, state } from "./socket.js";

const DOUBLE_CLICK_MS = 350;
const amount = byId("amount");
let offeredAt = null; // the step at which the bet was filled in
let stacking = false; // whether a chip adds to the bet, or starts it
let clickedAt = -Infinity;
let pointing = false; // whether the last input came from a mouse or a finger
let ticker;

// The answer to a first click can arrive before the second, and put a new button under it.
function guardClick(event) {
  if (!event.detail || !event.target.closest("#moves, #deal, #take-back, #suggested-bet")) return;
  if (event.timeStamp - clickedAt < DOUBLE_CLICK_MS) {
    event.preventDefault();
    event.stopPropagation();
  } else clickedAt = event.timeStamp;
}

// After the mouse has used a control, the keys go on playing. A keyboard user keeps the focus.
function releaseFocus({ target, type }) {
  const control = target.closest(type === "click" ? "button, summary, [type=checkbox]" : "select");
  if (pointing && control && !control.closest("#drills")) control.blur();
}

const move = (name) => send("move", { move: name, step: state.table.step });
const bet = (text) => send("bet", { amount: text, step: state.table.step });

function addChip(value) {
  const sofar = stacking ? Number(amount.value.replaceAll(",", "")) || 0 : 0;
  amount.value = Math.min(sofar + value, state.you.most_bet);
  stacking = true;
}

function onKey(event) {
  pointing = false;
  if (event.key === "Enter" && event.repeat) event.preventDefault();
  if (!state.you || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.closest("input:not([type=checkbox]), select, #drills")) return;
  const chosen = state.you.legal.find((name) => state.menu.keys[name] === event.key.toLowerCase());
  const betting = !byId("betting").hidden;
  if (chosen) move(chosen);
  else if (betting && /^\d$/.test(event.key)) {
    amount.value = "";
    amount.focus();
  } else if (event.key === "Enter" && !event.target.closest("button, summary")) {
    if (betting) bet(amount.value);
    else if (state.advice) move(state.advice.suggestion);
  }
}

export function setUpControls() {
  byId("controls").addEventListener("click", guardClick, true);
  document.addEventListener("pointerdown", () => (pointing = true));
  document.addEventListener("click", releaseFocus);
  document.addEventListener("change", releaseFocus);
  document.addEventListener("keydown", onKey);
  onSubmit("betting", () => {
    bet(amount.value);
    amount.blur();
  });
  onSubmit("quiz", (form) => {
    send("quiz", { answer: byId("quiz-answer").value });
    form.reset();
  });
  byId("suggested-bet").onclick = () => bet(String(state.you.suggested_bet));
  byId("take-back").onclick = () => bet("0");
  byId("start-again").onclick = () => send("start_again");
}

export function drawControls({ table, you, advice, setup }) {
  const seat = table.seats.find(({ place }) => place === you.place);
  const betting = you.most_bet !== null && !seat.bet;
  const focused = document.activeElement.closest("#controls button");
  byId("betting").hidden = !betting;
  byId("take-back").hidden = !(you.most_bet !== null && seat.bet);
  byId("start-again").hidden = !you.broke;
  byId("quiz").hidden = !you.quiz;
  byId("moves").hidden = table.phase === "bet";
  byId("controls").dataset.step = table.step;
  if (betting) drawBetting(table, you, setup);
  drawMoves(table, you, advice);
  if (focused && !focused.offsetParent) {
    const next = ["#moves .suggested", "#moves :enabled", "#deal", "#start-again", "#take-back"].map((where) => document.querySelector(where));
    next.find((button) => button?.offsetParent)?.focus();
  }
  byId("status-text").textContent = status(table, you, seat, setup, advice);
  say("feedback", [you.notice, ...you.feedback.map((text) => `Mistake: ${text}.`)].filter(Boolean).slice(-2).join(" "));
}

function drawBetting(table, you, setup) {
  byId("suggested-bet").hidden = you.suggested_bet === null;
  byId("suggested-bet").textContent = `★ Suggested: ${chips(you.suggested_bet ?? 0)}`;
  const offer = `${table.step} ${you.most_bet} ${you.suggested_bet}`;
  if (offeredAt === offer) return;
  [offeredAt, stacking] = [offer, false];
  amount.value = you.suggested_bet ?? Math.min(Math.max(you.last_bet ?? 0, setup.min_bet), you.most_bet);
  const values = [1, 5, 25, 100, 500, 1000, 5000].filter((value) => value <= you.most_bet && value * 5 >= setup.min_bet);
  show(byId("rack"), values.slice(0, 5).map((value) =>
    html("button", { type: "button", class: chipLook(value), "aria-label": `Add ${value}`, onclick: () => addChip(value) },
      value < 1000 ? value : `${value / 1000}k`)));
}

function drawMoves(table, you, advice) {
  const insuring = you.legal.includes("insure");
  const names = insuring ? ["insure", "decline"] : ["hit", "stand", "double", "split", ...(you.legal.includes("surrender") ? ["surrender"] : [])];
  show(byId("moves"), names.map((name) => {
    const suggested = advice?.suggestion === name;
    return html("button", {
      type: "button", class: suggested && "suggested", disabled: !you.legal.includes(name),
      "aria-keyshortcuts": state.menu.keys[name], onclick: () => move(name),
    }, capital(name), html("kbd", { "aria-hidden": true }, state.menu.keys[name]), suggested && html("small", {}, "★ Suggested"));
  }));
}

function status(table, you, seat, setup, advice) {
  const result = seat.won === null ? "" : seat.won ? `You ${seat.won > 0 ? "win" : "lose"} ${chips(Math.abs(seat.won))}. ` : "You break even. ";
  if (you.broke) return `${result}Game over: your chips cannot cover the smallest bet.`;
  if (table.phase === "bet" && !seat.bet) {
    return `${result}${table.shuffled ? "New shoe. " : ""}Bet ${chips(setup.min_bet)} to ${chips(you.most_bet)}.`;
  }
  if (!you.legal.length) return `Waiting for ${table.seats.filter((each) => each.awaited).map((each) => each.name).join(", ")}.`;
  const question = table.phase === "insurance" ? "Insurance?" : seat.hands.length > 1 ? `Hand ${table.active_hand + 1} of ${seat.hands.length}.` : "Your move.";
  const hint = advice ? ` Suggested: ${advice.suggestion}.` : "";
  return question + hint;
}

export function drawCountdown(seconds) {
  const [clock, end] = [byId("countdown"), performance.now() + 1000 * seconds];
  const tick = () => (clock.textContent = `${Math.max(Math.ceil((end - performance.now()) / 1000), 0)} s`);
  clearInterval(ticker);
  clock.hidden = seconds === null;
  if (seconds !== null) ticker = setInterval(tick, 250);
  tick();
}
