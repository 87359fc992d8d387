// The table: the dealer, the seats, the shoe and the tray.

import { card, cardName, stack } from "./cards.js";
import { byId, capital, chips, html, show, signed, tone } from "./dom.js";

const stillness = matchMedia("(prefers-reduced-motion: reduce)");
const DEAL_MS = 320;
let shown = null; // the cards on the felt, by where they lie, so that only new ones are dealt
let fresh = [];

export function drawSign({ sign }) {
  const [major, minor] = byId("sign").querySelectorAll("textPath");
  major.textContent = sign[2];
  minor.textContent = [sign[1], ...sign.slice(3)].join("  ·  ");
}

export function drawFelt({ table, you }) {
  const before = shown;
  [shown, fresh] = [new Set(), []];
  const lay = (owner, codes, order) => {
    const cards = codes.map((code, place) => {
      const [key, element] = [`${table.round} ${owner} ${place} ${code}`, card(code)];
      shown.add(key);
      if (before && !before.has(key)) fresh.push({ element, order: order(place, code), turned: owner === "dealer" && place === 1 && before.has(`${table.round} dealer 1 `) });
      return element;
    });
    return html("div", { class: "cards", style: { "--count": Math.max(codes.length, 2) } }, cards);
  };
  const { dealer } = table;
  const dealerCards = [...dealer.cards, ...(table.hole_card ? [""] : [])];
  show(byId("dealer"),
    lay("dealer", dealerCards, (place, code) => (place === 0 ? 9 : code ? 1000 + place : 19)),
    html("p", { class: "total late" }, ["Dealer", dealer.cards.length > 1 && dealer.label, dealer.bust && "bust"].filter(Boolean).join(" · ")));
  const seats = table.seats.map((seat) => [seat.place === you.place, drawSeat(seat, table, lay, seat.place === you.place)]);
  show(byId("mine"), seats.filter(([mine]) => mine).map(([, element]) => element));
  show(byId("others"), seats.filter(([mine]) => !mine).map(([, element]) => element));
  byId("felt").classList.toggle("crowded", seats.length > 1);
  drawShoe(table);
  if (!stillness.matches) deal();
}

function drawSeat(seat, table, lay, mine) {
  const betting = table.phase === "bet";
  const hands = seat.hands.map((hand, index) => {
    const active = table.turn === seat.place && table.active_hand === index;
    const order = (place) => (place < 2 && seat.hands.length === 1 ? 10 * place + seat.place : 100 + 100 * seat.place + 20 * index + place);
    const outcome = hand.outcome ?? (hand.bust ? "bust" : null);
    return html("div", { class: `hand${active ? " active" : ""}`, role: "group", "aria-label": `Hand ${index + 1}${active ? ", in play" : ""}` },
      lay(`${seat.place}.${index}`, hand.cards, order),
      html("p", { class: "total" }, capital(hand.label), hand.doubled && " ×2"),
      outcome && html("p", { class: `outcome late ${tone(hand.won || -hand.bust)}` },
        outcome === "blackjack" ? "Win" : capital(outcome), hand.won !== 0 && html("span", {}, ` ${signed(hand.won)}`)),
      !outcome && stack(hand.stake));
  });
  const notes = {
    offline: seat.offline,
    ready: betting && seat.bet,
    betting: betting && seat.awaited && !mine,
    insured: seat.insurance,
    [`pot ${chips(table.pot)}`]: mine && !betting,
  };
  const note = Object.keys(notes).filter((text) => notes[text]).join(", ");
  return html("div", { class: `seat hands-${hands.length}${table.turn === seat.place ? " turn" : ""}`, role: "group", "aria-label": seat.name },
    html("div", { class: "hands" }, betting && seat.bet ? html("div", { class: "spot" }, stack(seat.bet)) : hands.length ? hands : html("div", { class: "spot" })),
    html("p", { class: "plate" }, html("bdi", { title: seat.name }, seat.bot ? seat.name.replace("bot:", "⚙\ufe0e ") : seat.name), html("b", {}, seat.chips, html("span", { class: "spoken" }, " chips")),
      note && html("small", {}, note)));
}

function drawShoe({ shoe }) {
  const behindCut = shoe.cut ? shoe.size - shoe.cut : 0;
  const set = (id, cards, caption, label) => {
    byId(id).style.setProperty("--full", cards / shoe.size);
    byId(id).lastElementChild.textContent = caption;
    byId(id).setAttribute("aria-label", label);
  };
  set("shoe", shoe.left, `Shoe ${shoe.left}`, `Shoe: ${shoe.left} cards, ${Math.max(shoe.left - behindCut, 0)} before the cut card`);
  set("tray", shoe.discards, `Discards ${shoe.discards}`, `Discard tray: ${shoe.discards} cards`);
  byId("shoe").style.setProperty("--cut", behindCut / shoe.size);
  byId("shoe").querySelector("b").hidden = !behindCut || shoe.left <= behindCut;
}

function deal() {
  const shoe = byId("shoe").getBoundingClientRect();
  const gap = Math.min(170, 1100 / fresh.length);
  fresh.sort((a, b) => a.order - b.order).forEach(({ element, turned }, place) => {
    const to = element.getBoundingClientRect();
    const from = turned ? "rotateY(90deg)" : `translate(${shoe.left - to.left}px, ${shoe.top - to.top}px) rotate(-40deg) scale(.6)`;
    element.animate([{ transform: from, opacity: 0 }, { opacity: 1, offset: 0.2 }, { transform: "none" }],
      { duration: DEAL_MS, delay: place * gap, easing: "ease-out", fill: "backwards" });
  });
  // Results wait for the cards that decide them.
  for (const element of fresh.length ? document.querySelectorAll("#felt .late, #status-text") : []) {
    element.animate({ opacity: [0, 1] }, { duration: 150, delay: fresh.length * gap, fill: "backwards" });
  }
}

/** The table in words, for a screen reader. */
export function describe({ table, you }) {
  if (!table.dealer.cards.length) return "";
  const words = (hand) => [`${hand.cards.map(cardName).join(", ")}: ${hand.label}`, hand.outcome ?? (hand.bust && "bust")].filter(Boolean).join(", ");
  const seats = table.seats.flatMap((seat) => seat.hands.map((hand, index) => {
    const mine = seat.place === you.place;
    // Others' cards are read once, when the round is over: enough to keep the count.
    if (table.phase !== "bet" && !(mine && (table.turn !== you.place || index === table.active_hand))) return "";
    return `${mine ? "You have" : `${seat.name} has`}${seat.hands.length > 1 ? `, in hand ${index + 1},` : ""} ${words(hand)}. `;
  }));
  return `${seats.join("")}Dealer has ${words(table.dealer)}.`;
}
