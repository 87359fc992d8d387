// Numbers and words, as the page shows them.

/**
 * @param {number} amount
 * @param {number} [decimals]
 */
export function chips(amount, decimals = Number.isInteger(amount) ? 0 : 2) {
  return amount.toLocaleString("en-US", {
    minimumFractionDigits: decimals,
    maximumFractionDigits: decimals,
  });
}

/** @type {(amount: number, decimals?: number) => string} */
export const signed = (amount, decimals) =>
  (amount > 0 ? "+" : amount < 0 ? "−" : "") + chips(Math.abs(amount), decimals);

/** @type {(share: number | null) => string} */
export const percent = (share) => (share === null ? "–" : `${Math.round(100 * share)}%`);

/** @type {(text: string) => string} */
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @type {(amount: number) => string} */
export const tone = (amount) => (amount > 0 ? "good" : amount < 0 ? "bad" : "");
