// Cards, chips and the animation of a deal. A card's code is its rank and suit, such as "10♦".

/** @import { Child } from "./dom.js" */
import { byId, html, reducedMotion, svg } from "./dom.js";
import { formatNumber } from "./format.js";

export const FACE_DOWN = ""; // the code of a face-down card
export const CHIP_VALUES = [1, 5, 25, 100, 500, 1000, 5000]; // each has a colour in cards.css

const STACK_VALUES = [...CHIP_VALUES, 25_000, 100_000, 1_000_000].reverse();
const MAX_STACK_HEIGHT = 6;
const CARD_FLIGHT_MS = 320;
/** @type {Record<string, string>} */
const RANK_NAMES = { A: "ace", J: "jack", Q: "queen", K: "king" };
/** @type {Record<string, [string, string]>} The name and the SVG path of each suit. */
const SUITS = {
  "♠": [
    "spades",
    "M0-10C3-5 9-2 9 2.5c0 5-6 6-8 2 0 3 1 4.5 3 5.5h-8c2-1 3-2.5 3-5.5-2 4-8 3-8-2C-9-2-3-5 0-10z",
  ],
  "♥": [
    "hearts",
    "M0 10C-3 4-9.5 1-9.5-4.2c0-6.3 8-7.3 9.5-1.3 1.5-6 9.5-5 9.5 1.3C9.5 1 3 4 0 10z",
  ],
  "♦": ["diamonds", "M0-10.5Q3.5-4.5 8 0 3.5 4.5 0 10.5-3.5 4.5-8 0q4.5-4.5 8-10.5z"],
  "♣": [
    "clubs",
    "M-2.6-1.5a4.7 4.7 0 1 1 5.2 0A4.7 4.7 0 1 1 1 4.2Q1 8.5 4 10h-8q3-1.5 3-5.8A4.7 4.7 0 1 1-2.6-1.5z",
  ],
};
/** @type {Record<string, number[][]>} The x and y of each pip on a number card, from -1 to 1. */
const PIPS = {
  2: [
    [0, -1],
    [0, 1],
  ],
  3: [
    [0, -1],
    [0, 0],
    [0, 1],
  ],
  4: pipPairs(-1, 1),
  5: [...pipPairs(-1, 1), [0, 0]],
  6: pipPairs(-1, 0, 1),
  7: [...pipPairs(-1, 0, 1), [0, -0.5]],
  8: [...pipPairs(-1, 0, 1), [0, -0.5], [0, 0.5]],
  9: [...pipPairs(-1, -1 / 3, 1 / 3, 1), [0, 0]],
  10: [...pipPairs(-1, -1 / 3, 1 / 3, 1), [0, -2 / 3], [0, 2 / 3]],
};
/** @type {Record<string, string>} The SVG path of each face card's crown or cap. */
const HEADWEAR = {
  K: "M-10-30l-2-14 6 6 6-9 6 9 6-6-2 14z",
  Q: "M-9-31l-3-9 6 3 6-7 6 7 6-3-3 9q-9-3-18 0z",
  J: "M-11-30q-2-11 11-11l12-6-3 8q4 4 1 9z",
};

/** @param {string} code */
export function cardName(code) {
  if (code === FACE_DOWN) return "face-down card";
  const rank = code.slice(0, -1);
  const [suitName] = SUITS[code.slice(-1)];
  return `${RANK_NAMES[rank] ?? rank} of ${suitName}`;
}

/** @param {string} code */
export function cardElement(code) {
  const attributes = { role: "img", "aria-label": cardName(code), "data-code": code };
  if (code === FACE_DOWN) return html("div", { class: "card back", ...attributes });
  const suit = code.slice(-1);
  const colour = "♥♦".includes(suit) ? "red" : "black";
  const face = cardFace(code.slice(0, -1), suit);
  return html(
    "div",
    { class: `card ${colour}`, ...attributes },
    svg("svg", { viewBox: "-50 -70 100 140", "aria-hidden": true }, face),
  );
}

/** @param {number} value */
export const chipClass = (value) => `chip chip-${Math.min(value, Math.max(...CHIP_VALUES))}`;

/**
 * Return a stack of chips with its amount beside it.
 * @param {number} amount
 */
export function stakeElement(amount) {
  const values = [];
  let remainder = Math.floor(amount);
  for (const value of STACK_VALUES) {
    while (remainder >= value && values.length < MAX_STACK_HEIGHT) {
      values.push(value);
      remainder -= value;
    }
  }
  const chips = values
    .reverse()
    .map((value, height) => html("i", { class: chipClass(value), style: { "--height": height } }));
  return html(
    "span",
    { class: "stake" },
    html("span", { class: "stack", "aria-hidden": true }, chips),
    html("span", { class: "visually-hidden" }, "bet "),
    formatNumber(amount),
  );
}

/** Builds the cards for one redraw of the felt, and animates those that were not there before. */
export class DealAnimation {
  /** @type {Set<string> | null} The position and code of each card in the latest redraw. */
  static #latestCards = null;

  #previousCards = DealAnimation.#latestCards;
  /** @type {Set<string>} */
  #cards = new Set();
  /** @type {{element: HTMLElement, order: number, wasFaceDown: boolean}[]} */
  #newCards = [];
  #round;

  /** @param {number} round */
  constructor(round) {
    this.#round = round;
    DealAnimation.#latestCards = this.#cards;
  }

  /**
   * Return the element for a hand's cards.
   * @param {string} handId
   * @param {string[]} codes
   * @param {(index: number, code: string) => number} dealOrder Lower numbers are dealt first.
   */
  addHand(handId, codes, dealOrder) {
    const elements = codes.map((code, index) => {
      const element = cardElement(code);
      const position = `${this.#round} ${handId} ${index} `;
      this.#cards.add(position + code);
      if (this.#previousCards && !this.#previousCards.has(position + code)) {
        const wasFaceDown = this.#previousCards.has(position + FACE_DOWN);
        this.#newCards.push({ element, order: dealOrder(index, code), wasFaceDown });
      }
      return element;
    });
    const style = { "--count": Math.max(codes.length, 2) };
    return html("div", { class: "cards", style }, elements);
  }

  /** Start the animation, and return its duration in milliseconds. */
  play() {
    const cards = this.#newCards.sort((a, b) => a.order - b.order);
    if (reducedMotion.matches || !cards.length) return 0;
    const shoe = byId("shoe").getBoundingClientRect();
    const intervalMs = Math.min(170, 1100 / cards.length);
    cards.forEach(({ element, wasFaceDown }, index) => {
      const { left, top } = element.getBoundingClientRect();
      const start = wasFaceDown
        ? "rotateY(90deg)"
        : `translate(${shoe.left - left}px, ${shoe.top - top}px) rotate(-40deg) scale(.6)`;
      element.animate(
        [{ transform: start, opacity: 0 }, { opacity: 1, offset: 0.2 }, { transform: "none" }],
        {
          duration: CARD_FLIGHT_MS,
          delay: index * intervalMs,
          easing: "ease-out",
          fill: "backwards",
        },
      );
    });
    const durationMs = (cards.length - 1) * intervalMs + CARD_FLIGHT_MS;

    // Results and changed totals appear only as the last card arrives.
    const totals = cards.map(({ element }) =>
      element.closest(".hand, #dealer")?.querySelector(".total"),
    );
    for (const label of new Set([...totals, ...byId("felt").querySelectorAll(".after-deal")])) {
      label?.animate(
        { opacity: [0, 1] },
        { duration: 150, delay: durationMs - 100, fill: "backwards" },
      );
    }
    return durationMs;
  }
}

/**
 * @param {string} rank
 * @param {string} suit
 */
function cardFace(rank, suit) {
  const [, suitPath] = SUITS[suit];
  /** @type {(x: number, y: number, scale: number, upsideDown?: boolean) => SVGElement} */
  const pip = (x, y, scale, upsideDown) =>
    svg("path", {
      d: suitPath,
      transform: `translate(${x} ${y}) scale(${scale}) rotate(${upsideDown ? 180 : 0})`,
    });
  const narrowed = rank === "10" && { textLength: 23, lengthAdjust: "spacingAndGlyphs" };
  const corners = withRotatedCopy(() => [
    svg("text", { x: -35.5, y: -44, ...narrowed }, rank),
    pip(-35.5, -30, 0.85),
  ]);
  if (rank === "A") return [...corners, pip(0, 0, 2.4)];
  if (rank in PIPS) {
    return [...corners, ...PIPS[rank].map(([x, y]) => pip(13.5 * x, 38 * y, 0.92, y > 0))];
  }
  const frame = svg("rect", { class: "frame", x: -23, y: -52, width: 46, height: 104, rx: 3 });
  return [...corners, frame, ...withRotatedCopy(() => portrait(rank))];
}

/**
 * Return the upper half of a face card's picture.
 * @param {string} rank
 */
function portrait(rank) {
  const hair = rank === "Q" ? "M-9-33q-8 12-4 21h26q4-9-4-21z" : "M-10-31q-4 8-1 13h22q3-5-1-13z";
  const beard = "M-7.5-22q0 10 7.5 13 7.5-3 7.5-13-3 4-7.5 2-4.5 2-7.5-2z";
  return [
    svg("path", { class: "hair", d: hair }),
    svg("path", { class: "robe", d: "M-22.5 0v-6q2-7 14-10h17q12 3 14 10v6z" }),
    svg("path", { class: "trim", d: "M-12-15L0-2l12-13-4-1-8 8-8-8z" }),
    svg("ellipse", { class: "skin", cy: -24, rx: 7.5, ry: 9.5 }),
    rank === "K" && svg("path", { class: "hair", d: beard }),
    svg("path", { class: "line", d: "M-4.5-26h2.5m4 0h2.5M-1.8-18.5q1.8 1 3.6 0" }),
    svg("path", { class: "trim", d: HEADWEAR[rank] }),
  ];
}

/** @param {() => Child[]} makeShapes */
function withRotatedCopy(makeShapes) {
  return [0, 180].map((angle) => svg("g", { transform: `rotate(${angle})` }, makeShapes()));
}

/**
 * Return the positions of a left and a right pip at each height.
 * @param {number[]} heights
 */
function pipPairs(...heights) {
  return heights.flatMap((y) => [
    [-1, y],
    [1, y],
  ]);
}
