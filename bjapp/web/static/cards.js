// Cards and chips, drawn.

/** @import { Part } from "./dom.js" */
import { html, svg } from "./dom.js";
import { chips } from "./text.js";

/** @type {Record<string, [string, string]>} The name and the outline. */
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
/** @type {Record<string, string>} */
const RANK_NAMES = { A: "ace", J: "jack", Q: "queen", K: "king" };
/** @type {(...heights: number[]) => number[][]} */
const sides = (...heights) =>
  heights.flatMap((y) => [
    [-1, y],
    [1, y],
  ]);
/** @type {Record<string, number[][]>} */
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
  4: sides(-1, 1),
  5: [...sides(-1, 1), [0, 0]],
  6: sides(-1, 0, 1),
  7: [...sides(-1, 0, 1), [0, -0.5]],
  8: [...sides(-1, 0, 1), [0, -0.5], [0, 0.5]],
  9: [...sides(-1, -1 / 3, 1 / 3, 1), [0, 0]],
  10: [...sides(-1, -1 / 3, 1 / 3, 1), [0, -2 / 3], [0, 2 / 3]],
};
/** @type {Record<string, string>} */
const HEADWEAR = {
  K: "M-10-30l-2-14 6 6 6-9 6 9 6-6-2 14z",
  Q: "M-9-31l-3-9 6 3 6-7 6 7 6-3-3 9q-9-3-18 0z",
  J: "M-11-30q-2-11 11-11l12-6-3 8q4 4 1 9z",
};
const DENOMINATIONS = [1e6, 1e5, 25000, 5000, 1000, 500, 100, 25, 5, 1];

/** @param {string} code */
export function cardName(code) {
  const rank = code.slice(0, -1);
  return code === ""
    ? "face-down card"
    : `${RANK_NAMES[rank] ?? rank} of ${SUITS[code.slice(-1)][0]}`;
}

/** @param {string} code Such as "10♦", or "" for a card that is face down. */
export function card(code) {
  const look = code === "" ? "back" : "♥♦".includes(code.slice(-1)) ? "red" : "black";
  return html(
    "div",
    { class: `card ${look}`, role: "img", "aria-label": cardName(code), "data-code": code },
    code &&
      svg(
        "svg",
        { viewBox: "-50 -70 100 140", "aria-hidden": true },
        face(code.slice(0, -1), code.slice(-1)),
      ),
  );
}

/**
 * @param {string} rank
 * @param {string} suit
 */
function face(rank, suit) {
  /** @type {(x: number, y: number, size: number, turned?: boolean) => SVGElement} */
  const pip = (x, y, size, turned) =>
    svg("path", {
      d: SUITS[suit][1],
      transform: `translate(${x} ${y}) scale(${size}) rotate(${turned ? 180 : 0})`,
    });
  /** @type {(parts: () => Part[]) => SVGElement[]} */
  const bothWays = (parts) =>
    [0, 180].map((turn) => svg("g", { transform: `rotate(${turn})` }, parts()));
  const corners = bothWays(() => [
    svg(
      "text",
      {
        x: -35.5,
        y: -44,
        ...(rank === "10" && { textLength: 23, lengthAdjust: "spacingAndGlyphs" }),
      },
      rank,
    ),
    pip(-35.5, -30, 0.85),
  ]);
  if (rank === "A") return [...corners, pip(0, 0, 2.4)];
  if (PIPS[rank])
    return [...corners, ...PIPS[rank].map(([x, y]) => pip(13.5 * x, 38 * y, 0.92, y > 0))];
  return [
    ...corners,
    svg("rect", { class: "frame", x: -23, y: -52, width: 46, height: 104, rx: 3 }),
    ...bothWays(() => [
      svg("path", {
        class: "hair",
        d: rank === "Q" ? "M-9-33q-8 12-4 21h26q4-9-4-21z" : "M-10-31q-4 8-1 13h22q3-5-1-13z",
      }),
      svg("path", { class: "robe", d: "M-22.5 0v-6q2-7 14-10h17q12 3 14 10v6z" }),
      svg("path", { class: "trim", d: "M-12-15L0-2l12-13-4-1-8 8-8-8z" }),
      svg("ellipse", { class: "skin", cy: -24, rx: 7.5, ry: 9.5 }),
      rank === "K" &&
        svg("path", {
          class: "hair",
          d: "M-7.5-22q0 10 7.5 13 7.5-3 7.5-13-3 4-7.5 2-4.5 2-7.5-2z",
        }),
      svg("path", { class: "line", d: "M-4.5-26h2.5m4 0h2.5M-1.8-18.5q1.8 1 3.6 0" }),
      svg("path", { class: "trim", d: HEADWEAR[rank] }),
    ]),
  ];
}

/** @param {number} value */
export const chipLook = (value) => `chip chip-${Math.min(value, 5000)}`;

/** @param {number} amount */
export function stack(amount) {
  const pile = [];
  let left = Math.floor(amount);
  for (const value of DENOMINATIONS) {
    for (; left >= value && pile.length < 6; left -= value) pile.push(value);
  }
  const discs = pile
    .reverse()
    .map((value, height) => html("i", { class: chipLook(value), style: { "--height": height } }));
  return html(
    "span",
    { class: "stake" },
    html("span", { class: "stack", "aria-hidden": true }, discs),
    html("span", { class: "spoken" }, "bet "),
    chips(amount),
  );
}
