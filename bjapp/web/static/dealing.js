// Laying cards on the felt. Only those that are new there fly in.

import { card } from "./cards.js";
import { byId, html } from "./dom.js";

const stillness = matchMedia("(prefers-reduced-motion: reduce)");
const DEAL_MS = 320;
/** @type {Set<string> | null} The cards on the felt, by where they lie. */
let onTheFelt = null;

/** One drawing of the felt. */
export class Deal {
  #before = onTheFelt;
  #laid = new Set();
  /** @type {{element: HTMLElement, order: number, turned: boolean}[]} */
  #fresh = [];
  #round;

  /** @param {number} round */
  constructor(round) {
    this.#round = round;
    onTheFelt = this.#laid;
  }

  /**
   * @param {string} owner
   * @param {string[]} codes
   * @param {(place: number, code: string) => number} order In which the cards are dealt.
   */
  lay(owner, codes, order) {
    const cards = codes.map((code, place) => {
      const [where, element] = [`${this.#round} ${owner} ${place} `, card(code)];
      this.#laid.add(where + code);
      if (this.#before && !this.#before.has(where + code)) {
        this.#fresh.push({ element, order: order(place, code), turned: this.#before.has(where) });
      }
      return element;
    });
    return html("div", { class: "cards", style: { "--count": Math.max(codes.length, 2) } }, cards);
  }

  /** Returns the milliseconds until the last card has landed. */
  fly() {
    if (stillness.matches || !this.#fresh.length) return 0;
    const shoe = byId("shoe").getBoundingClientRect();
    const gap = Math.min(170, 1100 / this.#fresh.length);
    this.#fresh
      .sort((a, b) => a.order - b.order)
      .forEach(({ element, turned }, place) => {
        const to = element.getBoundingClientRect();
        const from = turned
          ? "rotateY(90deg)"
          : `translate(${shoe.left - to.left}px, ${shoe.top - to.top}px) rotate(-40deg) scale(.6)`;
        element.animate(
          [{ transform: from, opacity: 0 }, { opacity: 1, offset: 0.2 }, { transform: "none" }],
          { duration: DEAL_MS, delay: place * gap, easing: "ease-out", fill: "backwards" },
        );
      });
    const landed = (this.#fresh.length - 1) * gap + DEAL_MS;
    // Results wait for the cards that decide them, and so does the total of a hand that has grown.
    const totals = this.#fresh.map(({ element }) =>
      element.closest(".hand, #dealer")?.querySelector(".total"),
    );
    for (const element of new Set([...totals, ...byId("felt").querySelectorAll(".late")])) {
      element?.animate(
        { opacity: [0, 1] },
        { duration: 150, delay: landed - 100, fill: "backwards" },
      );
    }
    return landed;
  }
}
