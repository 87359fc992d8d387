// Building elements. Strings always become text nodes, so a name can never be markup.

export const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") for (const entry of Object.entries(value)) element.style.setProperty(...entry);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return show(element, ...children);
}

export function show(element, ...children) {
  element.replaceChildren(...children.flat(2).filter((child) => child || child === 0));
  return element;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Set a live region's text only if it is new, so that it is not read out again. */
export function say(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

let toastTimer;

/** A short message, in sight wherever the page is scrolled to. */
export function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => show(byId("toast")), 5000);
}

export function onSubmit(id, action) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    action(event.target);
  });
}

export function chips(amount, decimals = Number.isInteger(amount) ? 0 : 2) {
  return amount.toLocaleString("en-US", { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
}

export const signed = (amount, decimals) =>
  (amount > 0 ? "+" : amount < 0 ? "−" : "") + chips(Math.abs(amount), decimals);
export const percent = (share) => `${Math.round(100 * share)}%`;
export const capital = (text) => text[0].toUpperCase() + text.slice(1);
export const tone = (amount) => (amount > 0 ? "good" : amount < 0 ? "bad" : "");

export const figures = (entries) =>
  html("dl", { class: "figures" }, entries.map(([name, value, look]) =>
    html("div", {}, html("dt", {}, name), html("dd", { class: look }, value))));
