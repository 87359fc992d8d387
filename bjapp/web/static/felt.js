// The table: the dealer, the seats, the sign, the shoe and the tray.

/** @import { State, Table } from "./state.js" */
import { Deal } from "./dealing.js";
import { byId, html, show } from "./dom.js";
import { drawSeat } from "./seats.js";

/** @type {Map<string, string>} By place, as last shown. */
let balances = new Map();

/** @param {State} state */
export function drawSign({ setup, coaching }) {
  const [major, minor] = document.querySelectorAll("#sign textPath");
  major.textContent = setup.sign[2];
  minor.textContent = coaching.beginner
    ? "get nearer to 21 than the dealer"
    : [setup.sign[1], ...setup.sign.slice(3)].join("  ·  ");
  const table = coaching.beginner ? ["beginner"] : [setup.preset ?? "own rules", setup.sign[0]];
  byId("subtitle").textContent = [
    ...table,
    setup.practice && "practice, not saved",
    "play money only",
  ]
    .filter(Boolean)
    .join(" · ");
}

/**
 * Returns the milliseconds until the new cards have landed. Balances stay as they were.
 * @param {State} state
 */
export function drawFelt({ table, you, coaching }) {
  const [deal, dealer] = [new Deal(table.round), table.dealer];
  const dealerCards = [...dealer.cards, ...(table.hole_card ? [""] : [])];
  const title = ["Dealer", dealer.cards.length > 1 && dealer.label, dealer.outcome];
  show(
    byId("dealer"),
    deal.lay("dealer", dealerCards, (place, code) => (place === 0 ? 9 : code ? 1000 + place : 19)),
    html("p", { class: "total" }, title.filter(Boolean).join(" · ")),
  );
  /** @param {boolean} mine */
  const seats = (mine) =>
    table.seats
      .filter(({ place }) => (place === you.place) === mine)
      .map((seat) => drawSeat(seat, table, deal, mine));
  show(byId("mine"), seats(true));
  show(byId("others"), seats(false));
  byId("game").classList.toggle("crowded", table.seats.length > 1);
  byId("others").classList.toggle("many", table.seats.length > 4);
  showBalances();
  drawShoe(table, coaching.beginner);
  const turn = byId("others").querySelector(".turn");
  if (turn instanceof HTMLElement) byId("others").scrollLeft = turn.offsetLeft - turn.offsetWidth;
  return deal.fly();
}

/** @param {Table} table */
export function drawBalances({ seats }) {
  balances = new Map(seats.map(({ place, chips }) => [String(place), chips]));
  showBalances();
}

function showBalances() {
  for (const element of byId("felt").querySelectorAll(".balance")) {
    element.textContent = balances.get(element.getAttribute("data-place") ?? "") ?? "";
  }
}

/**
 * @param {Table} table
 * @param {boolean} plain
 */
function drawShoe({ shoe }, plain) {
  const behindCut = shoe.cut ? shoe.size - shoe.cut : 0;
  /** @type {(id: string, cards: number, caption: string, label: string) => void} */
  const set = (id, cards, caption, label) => {
    byId(id).style.setProperty("--full", String(cards / shoe.size));
    byId(id).ariaLabel = label;
    byId(`${id}-caption`).textContent = `${caption} ${cards}`;
  };
  set(
    "shoe",
    shoe.left,
    plain ? "Cards" : "Shoe",
    `Shoe: ${shoe.left} cards, ${Math.max(shoe.left - behindCut, 0)} before the cut card`,
  );
  set("tray", shoe.discards, plain ? "Used" : "Discards", `Discard tray: ${shoe.discards} cards`);
  byId("shoe").style.setProperty("--cut", String(behindCut / shoe.size));
  byId("cut-card").hidden = !behindCut || shoe.left <= behindCut;
}
