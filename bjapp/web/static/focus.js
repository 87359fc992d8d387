// Keys belong to the part of the page that has the focus, and one press acts once.

import { byId, isShown, within } from "./dom.js";

const [DOUBLE_CLICK_MS, DOUBLE_PRESS_MS, SAME_PLACE_PX] = [400, 600, 30];
const TAKES_KEYS = "#drills, #tab-drills, #setup, #tab-setup, #invite, dialog";
const TYPED_IN = "input:not([type=checkbox], [type=file]), select";
let part = byId("game");
let lastClick = { at: -Infinity, x: 0, y: 0 };
let lastPress = -Infinity;
let pointing = false; // whether the last input came from a mouse or a finger

export const tableHasKeys = () => part === byId("game");

/** @param {HTMLElement} element */
export const giveKeys = (element) => element.focus({ preventScroll: true });

/** Drawing may hide what had the focus. Its part keeps the keys, and no button inherits them. */
export function keepFocus() {
  const active = document.activeElement;
  const gone = active === document.body || active?.matches(":disabled") || !isShown(active);
  if (gone) giveKeys(isShown(part) ? part : byId("game"));
}

/**
 * The answer to a first click can arrive before the second, and put a new button under it.
 * @param {MouseEvent} event
 */
function guardClick(event) {
  if (!event.detail || !within(event, "button")) return;
  const click = { at: event.timeStamp, x: event.clientX, y: event.clientY };
  const near = Math.hypot(click.x - lastClick.x, click.y - lastClick.y) < SAME_PLACE_PX;
  if (near && click.at - lastClick.at < DOUBLE_CLICK_MS) swallow(event);
  else if (!within(event, ".repeats")) lastClick = click;
}

/** @param {KeyboardEvent} event */
function guardPress(event) {
  pointing = false;
  const presses = event.key === "Enter" || (event.key === " " && within(event, "button"));
  if (event.key === "Escape" && !within(event, "dialog")) giveKeys(byId("game"));
  if (!presses || within(event, ".repeats")) lastPress = -Infinity;
  else if (event.repeat || event.timeStamp - lastPress < DOUBLE_PRESS_MS) swallow(event);
  else lastPress = event.timeStamp;
}

/** @param {Event} event */
function swallow(event) {
  event.preventDefault();
  event.stopPropagation();
}

/**
 * After a pointer has used the table or a panel that is only read, the keys go on playing.
 * @param {Event} event
 */
function afterPointer(event) {
  const stillTyping = event.type === "click" && within(event, `${TYPED_IN}, label`);
  if (!pointing || stillTyping || within(event, TAKES_KEYS)) return;
  if (event.type === "click" || within(event, "#coach")) giveKeys(byId("game"));
}

export function setUpFocus() {
  document.addEventListener("click", guardClick, true);
  document.addEventListener("keydown", guardPress, true);
  document.addEventListener("input", () => {
    lastPress = -Infinity;
  });
  document.addEventListener("pointerdown", () => {
    [pointing, lastPress] = [true, -Infinity];
  });
  // While capturing, as a handler may take the clicked element out of the page.
  document.addEventListener("click", afterPointer, true);
  document.addEventListener("change", afterPointer, true);
  document.addEventListener("focusin", (event) => {
    const owner = within(event, "#game, [role=tabpanel], [role=tab], header, dialog");
    if (owner instanceof HTMLElement) part = owner;
  });
  giveKeys(part);
}

/**
 * The move whose key this is, unless the player is typing or holding it down.
 * @param {KeyboardEvent} event
 * @param {string[]} moves
 * @param {Record<string, string>} keys
 */
export const moveFor = (event, moves, keys) =>
  isPlainKey(event) ? moves.find((name) => keys[name] === event.key.toLowerCase()) : undefined;

/** @param {KeyboardEvent} event */
export const isPlainKey = (event) =>
  !(event.repeat || event.ctrlKey || event.metaKey || event.altKey || within(event, TYPED_IN));
