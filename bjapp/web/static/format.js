// Formatting of numbers and text.

/**
 * @param {number} value
 * @param {number} [decimals]
 */
export function formatNumber(value, decimals = Number.isInteger(value) ? 0 : 2) {
  return value.toLocaleString("en-US", {
    minimumFractionDigits: decimals,
    maximumFractionDigits: decimals,
  });
}

/** @type {(value: number, decimals?: number) => string} */
export function formatSigned(value, decimals) {
  const digits = formatNumber(Math.abs(value), decimals);
  return /[1-9]/.test(digits) ? (value > 0 ? "+" : "−") + digits : digits;
}

/**
 * Format a share of right answers, which is 100% only if none was wrong.
 * @param {number | null} share
 */
export const formatPercent = (share) =>
  share === null ? "–" : `${Math.min(Math.round(100 * share), share < 1 ? 99 : 100)}%`;

/**
 * Keep a name that is written from right to left from reordering the text around it.
 * @param {string} name
 */
export const isolate = (name) => `\u2068${name}\u2069`;

/** @param {string} text */
export const capitalize = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/**
 * Join the parts that are not falsy.
 * @param {unknown[]} parts
 * @param {string} separator
 */
export const joinTruthy = (parts, separator) => parts.filter(Boolean).join(separator);

/**
 * Return the CSS class that colours a gain or a loss.
 * @param {number} value
 */
export const signClass = (value) => (value > 0 ? "good" : value < 0 ? "bad" : "");
