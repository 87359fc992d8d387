// The table: the dealer, the seats, the printed rules, the shoe and the discard tray.

/** @import { HandJson, PageState, SeatJson, ShoeJson, TableJson } from "page-state" */
import { cardName, DealAnimation, FACE_DOWN, stakeElement } from "./cards.js";
import { byId, html, setChildren } from "./dom.js";
import {
  capitalize,
  formatNumber,
  formatSigned,
  isolate,
  joinTruthy,
  signClass,
} from "./format.js";

/** @type {Map<string, string>} The balance that each seat shows, by the seat's index. */
let balances = new Map();

/**
 * Draw the table, and return the duration of the deal's animation in milliseconds. The balances
 * keep their old values until `updateBalances` is called, as they would reveal the result.
 * @param {PageState} state
 */
export function drawFelt({ table, you, coaching }) {
  const animation = new DealAnimation(table.round);
  drawDealer(table, animation);
  const mySeats = table.seats.filter((seat) => seat.place === you.place);
  const otherSeats = table.seats.filter((seat) => seat.place !== you.place);
  const others = byId("other-seats");
  setChildren(
    byId("my-seat"),
    mySeats.map((seat) => seatElement(seat, table, animation, true)),
  );
  setChildren(
    others,
    otherSeats.map((seat) => seatElement(seat, table, animation, false)),
  );
  byId("game").classList.toggle("multi-seat", table.seats.length > 1);
  others.classList.toggle("many", table.seats.length > 4);
  drawBalances();
  drawShoe(table.shoe, coaching.beginner);
  const seatToMove = others.querySelector(".turn");
  if (seatToMove instanceof HTMLElement) {
    others.scrollLeft = seatToMove.offsetLeft - seatToMove.offsetWidth;
  }
  return animation.play();
}

/** @param {number} amount The bet that the player is building, or 0 for none. */
export function drawBetInCircle(amount) {
  const spot = byId("my-seat").querySelector(".spot");
  if (spot) setChildren(spot, amount > 0 && stakeElement(amount));
}

/** @param {PageState} state */
export function updateBalances({ table }) {
  balances = new Map(table.seats.map((seat) => [String(seat.place), seat.chips]));
  drawBalances();
}

/**
 * Draw the rules that are printed on the felt, and the page's subtitle.
 * @param {PageState} state
 */
export function drawRulesSign({ setup, coaching }) {
  const [decks, soft17, payout, ...otherRules] = setup.sign;
  const [firstLine, secondLine] = document.querySelectorAll("#sign textPath");
  firstLine.textContent = payout;
  secondLine.textContent = coaching.beginner ? "" : [soft17, ...otherRules].join("  ·  ");
  const tableName = coaching.beginner ? ["beginner"] : [setup.preset ?? "custom rules", decks];
  // A narrow screen cuts off the end.
  const subtitle = ["Play money only", setup.practice && "practice, not saved", ...tableName];
  byId("subtitle").textContent = joinTruthy(subtitle, " · ");
}

/**
 * Describe the table for a screen reader. During play, that covers only the player's hand. Other
 * hands are read once, when the round is over, which is enough to keep the count.
 * @param {PageState} state
 */
export function describeTable({ table, you }) {
  if (!table.dealer.cards.length) return "";
  const sentences = [];
  for (const seat of table.seats) {
    const isMine = seat.place === you.place && !seat.stand_in;
    const subject = isMine
      ? "You have"
      : `${seat.stand_in ? "A stand-in" : isolate(seat.name)} has`;
    for (const [index, hand] of seat.hands.entries()) {
      const isMyCurrentHand = isMine && (table.turn !== you.place || index === table.active_hand);
      if (table.phase === "bet" || isMyCurrentHand) {
        const handNumber = seat.hands.length > 1 ? `, in hand ${index + 1},` : "";
        sentences.push(`${subject}${handNumber} ${describeHand(hand)}.`);
      }
    }
  }
  return [...sentences, `Dealer has ${describeHand(table.dealer)}.`].join(" ");
}

/** @param {HandJson} hand */
function describeHand(hand) {
  return joinTruthy([`${hand.cards.map(cardName).join(", ")}: ${hand.label}`, hand.outcome], ", ");
}

/**
 * @param {TableJson} table
 * @param {DealAnimation} animation
 */
function drawDealer({ dealer, hole_card }, animation) {
  const codes = hole_card ? [...dealer.cards, FACE_DOWN] : dealer.cards;
  const label = ["Dealer", dealer.cards.length > 1 && dealer.label, dealer.outcome];
  setChildren(
    byId("dealer"),
    animation.addHand("dealer", codes, dealerDealOrder),
    html("p", { class: "total" }, joinTruthy(label, " · ")),
  );
}

/**
 * Return when a dealer's card is dealt. The order is: the players' first cards (from 0), the up
 * card, their second cards (from 10), the hole card, their draws (from 100), the dealer's draws.
 * @param {number} cardIndex
 * @param {string} code
 */
function dealerDealOrder(cardIndex, code) {
  if (cardIndex === 0) return 9;
  return code === FACE_DOWN ? 19 : 1000 + cardIndex;
}

/**
 * Return when a player's card is dealt, on the scale of `dealerDealOrder`.
 * @param {SeatJson} seat
 * @param {number} handIndex
 * @param {number} cardIndex
 */
function playerDealOrder(seat, handIndex, cardIndex) {
  if (cardIndex < 2 && seat.hands.length === 1) return 10 * cardIndex + seat.place;
  return 100 + 100 * seat.place + 20 * handIndex + cardIndex;
}

/**
 * @param {SeatJson} seat
 * @param {TableJson} table
 * @param {DealAnimation} animation
 * @param {boolean} isMine
 */
function seatElement(seat, table, animation, isMine) {
  const hands = seat.hands.map((_, index) => handElement(seat, index, table, animation));
  const hasNewBet = table.phase === "bet" && seat.bet > 0;
  const bettingSpot = html("div", { class: "spot" }, hasNewBet && stakeElement(seat.bet));
  const showsHands = hands.length > 0 && !hasNewBet;
  // Beside the last round's cards, the player's circle holds the bet that they are building.
  const showsSpot = !showsHands || (isMine && table.phase === "bet");
  const classes = [
    `seat hands-${hands.length}`,
    table.turn === seat.place && "turn",
    seat.offline && "offline",
  ];
  return html(
    "div",
    { class: joinTruthy(classes, " "), role: "group", "aria-label": seat.name },
    html("div", { class: "hands" }, showsHands && hands, showsSpot && bettingSpot),
    nameplate(seat, seatStatus(seat, table, isMine)),
  );
}

/**
 * @param {SeatJson} seat
 * @param {number} index
 * @param {TableJson} table
 * @param {DealAnimation} animation
 */
function handElement(seat, index, table, animation) {
  const hand = seat.hands[index];
  const isActive = table.turn === seat.place && table.active_hand === index;
  const cards = animation.addHand(`${seat.place}.${index}`, hand.cards, (cardIndex) =>
    playerDealOrder(seat, index, cardIndex),
  );
  return html(
    "div",
    {
      class: joinTruthy(["hand", isActive && "active", hand.won > 0 && "won"], " "),
      role: "group",
      "aria-label": `Hand ${index + 1}${isActive ? ", in play" : ""}`,
    },
    cards,
    html(
      "div",
      { class: "labels" },
      html("p", { class: "total" }, capitalize(hand.label), hand.doubled && " ×2"),
      hand.outcome ? outcomeElement(hand) : hand.stake > 0 && stakeElement(hand.stake),
    ),
  );
}

/** @param {HandJson} hand */
function outcomeElement(hand) {
  // A bust is shown as a loss at once, although `won` is 0 until the round is settled.
  const colour = hand.bust && !hand.won ? "bad" : signClass(hand.won);
  return html(
    "p",
    { class: `outcome after-deal ${hand.outcome === "blackjack" ? "blackjack" : colour}` },
    hand.outcome === "blackjack" ? "★ Win" : capitalize(hand.outcome),
    hand.won !== 0 && html("span", {}, ` ${formatSigned(hand.won)}`),
  );
}

/**
 * @param {SeatJson} seat
 * @param {string} status
 */
function nameplate(seat, status) {
  // U+FE0E makes the gear a text symbol and not an emoji.
  const name = seat.bot ? seat.name.replace("bot:", "⚙\ufe0e ") : seat.name;
  return html(
    "p",
    { class: "nameplate" },
    html("bdi", { title: seat.name }, name),
    html(
      "b",
      {},
      html("span", { class: "balance", "data-seat": seat.place }),
      html("span", { class: "visually-hidden" }, " chips"),
    ),
    status && html("small", { class: seat.insurance_won ? "after-deal" : null }, status),
  );
}

/**
 * @param {SeatJson} seat
 * @param {TableJson} table
 * @param {boolean} isMine
 */
function seatStatus(seat, table, isMine) {
  const betting = table.phase === "bet";
  const hasNewBet = betting && seat.bet > 0;
  const insurance = seat.insurance_won
    ? `insurance ${formatSigned(seat.insurance_won)}`
    : `insured for ${formatNumber(seat.insurance)}`;
  const phrases = [
    seat.offline && "offline",
    hasNewBet && "ready",
    seat.watching && "watching",
    seat.stand_in && !seat.bet && "a stand-in's cards",
    betting && seat.awaited && !isMine && "betting",
    seat.insurance && !hasNewBet && insurance,
    isMine && table.pot && !betting && `pot ${formatNumber(table.pot)}`,
  ];
  return joinTruthy(phrases, ", ");
}

function drawBalances() {
  for (const element of byId("felt").querySelectorAll(".balance")) {
    element.textContent = balances.get(element.getAttribute("data-seat") ?? "") ?? "";
  }
}

/**
 * @param {ShoeJson} shoe
 * @param {boolean} beginner
 */
function drawShoe(shoe, beginner) {
  const behindCut = shoe.cut ? shoe.size - shoe.cut : 0;
  const beforeCut = Math.max(shoe.left - behindCut, 0);
  byId("shoe").style.setProperty("--fill", String(shoe.left / shoe.size));
  byId("shoe").style.setProperty("--cut", String(behindCut / shoe.size));
  byId("shoe").ariaLabel = `Shoe: ${shoe.left} cards, ${beforeCut} before the cut card`;
  byId("shoe-caption").textContent = `${beginner ? "Cards" : "Shoe"} ${shoe.left}`;
  byId("cut-card").hidden = !behindCut || !beforeCut;

  byId("tray").style.setProperty("--fill", String(shoe.discards / shoe.size));
  byId("tray").ariaLabel = `Discard tray: ${shoe.discards} cards`;
  byId("tray-caption").textContent = `${beginner ? "Used" : "Discards"} ${shoe.discards}`;
}
