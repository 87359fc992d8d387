// Building elements. Strings always become text nodes, so a name can never be markup.

/** @typedef {Node | string | number | false | null | undefined} Part */
/** @typedef {Part | Part[] | (Part | Part[])[]} Parts */
/** @typedef {Record<string, any>} Attributes */

/**
 * @template {Element} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 */
export function find(id, kind) {
  const element = document.querySelector(`#${id}`);
  if (!(element instanceof kind)) throw new Error(`The page has no ${kind.name} #${id}`);
  return element;
}

/** @param {string} id */
export const byId = (id) => find(id, HTMLElement);

/** @param {Element | null} element */
export const isShown = (element) => Boolean(element?.getClientRects().length);

/**
 * @param {Event} event
 * @param {string} selector
 */
export const within = ({ target }, selector) =>
  target instanceof Element ? target.closest(selector) : null;

/**
 * @template {HTMLElement | SVGElement} Kind
 * @param {Kind} element
 * @param {Attributes} attributes
 * @param {Parts[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") {
      for (const [property, text] of Object.entries(value))
        element.style.setProperty(property, text);
    } else if (value !== false && value !== null && value !== undefined) {
      element.setAttribute(name, value);
    }
  }
  return show(element, ...children);
}

/**
 * @template {Element} Kind
 * @param {Kind} element
 * @param {Parts[]} children
 */
export function show(element, ...children) {
  const parts = children.flat(2).flatMap((child) => (child || child === 0 ? [child] : []));
  element.replaceChildren(...parts.map((part) => (part instanceof Node ? part : String(part))));
  return element;
}

/** @type {(tag: string, attributes?: Attributes, ...children: Parts[]) => HTMLElement} */
export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes?: Attributes, ...children: Parts[]) => SVGElement} */
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @type {(text: Parts) => HTMLElement} */
export const quiet = (text) => html("p", { class: "quiet" }, text);

/** @type {(text: string) => HTMLElement} */
export const heading = (text) => html("h2", {}, text);

/**
 * Set a live region's text only if it is new, so that it is not read out again.
 * @param {string} id
 * @param {string} text
 */
export function say(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

let toastTimer = 0;

/**
 * A short message, in sight wherever the page is scrolled to.
 * @param {string} text
 */
export function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => show(byId("toast")), 5000);
}

/**
 * @param {string} id
 * @param {() => unknown} action
 */
export function onSubmit(id, action) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
}

/**
 * A form whose answer takes a while. Its button says so, and it is sent only once.
 * @param {string} id
 * @param {string} busyText
 * @param {() => Promise<unknown>} action
 */
export function onSlowSubmit(id, busyText, action) {
  const form = byId(id);
  const button = /** @type {HTMLElement} */ (form.querySelector("button"));
  const idleText = button.textContent;
  onSubmit(id, async () => {
    if (form.ariaBusy) return;
    [form.ariaBusy, button.textContent] = ["true", busyText];
    await action();
    [form.ariaBusy, button.textContent] = [null, idleText];
  });
}

/**
 * Whether a value differs from the one given last time.
 * @returns {(value: unknown) => boolean}
 */
export function changeWatcher() {
  let last = "";
  return (value) => {
    const before = last;
    last = JSON.stringify(value);
    return last !== before;
  };
}

/** @type {(entries: string[][]) => HTMLElement} Each is a name, a value and perhaps a class. */
export const figures = (entries) =>
  html(
    "dl",
    { class: "figures" },
    entries.map(([name, value, look]) =>
      html("div", {}, html("dt", {}, name), html("dd", { class: look }, value)),
    ),
  );
