// Helpers that find and build elements. Strings always become text nodes, so a player's name can
// never inject markup.

/** @typedef {Node | string | number | false | null | undefined} Child */
/** @typedef {Child | Child[] | (Child | Child[])[]} Children */
/** @typedef {Record<string, any>} Attributes */

const TOAST_MS = 5000;
let toastTimer = 0;

export const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");

/**
 * Return the element with this id, which must be of this type.
 * @template {Element} T
 * @param {string} id
 * @param {new () => T} type
 */
export function find(id, type) {
  const element = document.querySelector(`#${id}`);
  if (!(element instanceof type)) throw new Error(`The page has no ${type.name} #${id}`);
  return element;
}

/** @param {string} id */
export const byId = (id) => find(id, HTMLElement);

/** @param {Element | null} element */
export const isVisible = (element) => Boolean(element?.getClientRects().length);

/**
 * Return the event's target, or its nearest ancestor, that matches the selector.
 * @param {Event} event
 * @param {string} selector
 */
export const closest = ({ target }, selector) =>
  target instanceof Element ? target.closest(selector) : null;

/** @type {(tag: string, attributes?: Attributes, ...children: Children[]) => HTMLElement} */
export const html = (tag, attributes = {}, ...children) =>
  build(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes?: Attributes, ...children: Children[]) => SVGElement} */
export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * Replace an element's children. Falsy children other than 0 are skipped.
 * @param {Element} element
 * @param {Children[]} children
 */
export function setChildren(element, ...children) {
  const kept = children.flat(2).filter((child) => child || child === 0);
  element.replaceChildren(...kept.map((child) => (child instanceof Node ? child : String(child))));
}

/** @param {string} text */
export const heading = (text) => html("h2", {}, text);

/** @param {Children} text */
export const mutedText = (text) => html("p", { class: "muted" }, text);

/** @param {string[][]} stats Each has a label, a value and optionally a class for the value. */
export function statTiles(stats) {
  const tiles = stats.map(([label, value, className]) =>
    html("div", {}, html("dt", {}, label), html("dd", { class: className }, value)),
  );
  return html("dl", { class: "stats" }, tiles);
}

/**
 * Set a live region's text only if it is new, so that a screen reader does not repeat it.
 * @param {string} id
 * @param {string} text
 */
export function setLiveText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

/**
 * Show a short message at the top of the window.
 * @param {string} text
 */
export function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => setChildren(byId("toast")), TOAST_MS);
}

/**
 * @param {string} formId
 * @param {() => unknown} action
 */
export function onSubmit(formId, action) {
  byId(formId).addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
}

/**
 * Handle a form with a slow action. Meanwhile its button shows `busyText`, and it is not resent.
 * @param {string} formId
 * @param {string} busyText
 * @param {() => Promise<unknown>} action
 */
export function onSlowSubmit(formId, busyText, action) {
  const form = byId(formId);
  const button = /** @type {HTMLElement} */ (form.querySelector("button"));
  const idleText = button.textContent;
  onSubmit(formId, async () => {
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    button.textContent = busyText;
    await action();
    form.ariaBusy = null;
    button.textContent = idleText;
  });
}

/**
 * Return a function that tells whether its argument differs from that of its previous call.
 * Redrawing only on a change keeps the focus, and any text that the player has typed.
 * @returns {(value: unknown) => boolean}
 */
export function changeDetector() {
  let latest = "";
  return (value) => {
    const previous = latest;
    latest = JSON.stringify(value);
    return latest !== previous;
  };
}

/**
 * @template {HTMLElement | SVGElement} T
 * @param {T} element
 * @param {Attributes} attributes "on…" adds a listener, and "style" takes an object.
 * @param {Children[]} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) {
      element.addEventListener(name.slice(2), value);
    } else if (name === "style") {
      for (const [property, setting] of Object.entries(value)) {
        element.style.setProperty(property, setting);
      }
    } else if (value !== false && value !== null && value !== undefined) {
      element.setAttribute(name, value);
    }
  }
  setChildren(element, ...children);
  return element;
}
