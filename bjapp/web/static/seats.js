// A seat on the felt: its hands, its stake and its name plate.

/** @import { Deal } from "./dealing.js" */
/** @import { Hand, Seat, Table } from "./state.js" */
import { stack } from "./cards.js";
import { html } from "./dom.js";
import { capital, chips, signed, tone } from "./text.js";

/**
 * @param {Seat} seat
 * @param {Table} table
 * @param {Deal} deal
 * @param {boolean} mine
 */
export function drawSeat(seat, table, deal, mine) {
  const hands = seat.hands.map((hand, index) => drawHand(hand, index, seat, table, deal));
  const placed = table.phase === "bet" && seat.bet > 0;
  const name = seat.bot ? seat.name.replace("bot:", "⚙\ufe0e ") : seat.name;
  const note = notes(seat, table, mine);
  return html(
    "div",
    {
      class: `seat hands-${hands.length}${table.turn === seat.place ? " turn" : ""}${seat.offline ? " offline" : ""}`,
      role: "group",
      "aria-label": seat.name,
    },
    html(
      "div",
      { class: "hands" },
      hands.length && !placed ? hands : html("div", { class: "spot" }, placed && stack(seat.bet)),
    ),
    html(
      "p",
      { class: "plate" },
      html("bdi", { title: seat.name }, name),
      html(
        "b",
        {},
        html("span", { class: "balance", "data-place": seat.place }),
        html("span", { class: "spoken" }, " chips"),
      ),
      note && html("small", { class: seat.insurance_won && "late" }, note),
    ),
  );
}

/**
 * @param {Hand} hand
 * @param {number} index
 * @param {Seat} seat
 * @param {Table} table
 * @param {Deal} deal
 */
function drawHand(hand, index, seat, table, deal) {
  const active = table.turn === seat.place && table.active_hand === index;
  /** @param {number} place */
  const order = (place) =>
    place < 2 && seat.hands.length === 1
      ? 10 * place + seat.place
      : 100 + 100 * seat.place + 20 * index + place;
  const outcome =
    hand.outcome &&
    html(
      "p",
      { class: `outcome late ${tone(hand.won || -hand.bust)}` },
      hand.outcome === "blackjack" ? "Win" : capital(hand.outcome),
      hand.won !== 0 && html("span", {}, ` ${signed(hand.won)}`),
    );
  return html(
    "div",
    {
      class: `hand${active ? " active" : ""}`,
      role: "group",
      "aria-label": `Hand ${index + 1}${active ? ", in play" : ""}`,
    },
    deal.lay(`${seat.place}.${index}`, hand.cards, order),
    html(
      "div",
      { class: "labels" },
      html("p", { class: "total" }, capital(hand.label), hand.doubled && " ×2"),
      outcome || (hand.stake > 0 && stack(hand.stake)),
    ),
  );
}

/**
 * @param {Seat} seat
 * @param {Table} table
 * @param {boolean} mine
 */
function notes(seat, table, mine) {
  const betting = table.phase === "bet";
  const insurance = seat.insurance_won
    ? `insurance ${signed(seat.insurance_won)}`
    : `insured for ${chips(seat.insurance)}`;
  return [
    seat.offline && "offline",
    betting && seat.bet && "ready",
    seat.watching && "watching",
    seat.stand_in && !seat.bet && "a stand-in's cards",
    betting && seat.awaited && !mine && "betting",
    seat.insurance && !(betting && seat.bet) && insurance,
    mine && table.pot && !betting && `pot ${chips(table.pot)}`,
  ]
    .filter(Boolean)
    .join(", ");
}
