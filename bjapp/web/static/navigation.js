// Keyboard focus, the panel's tabs, and the guards against double clicks and double key presses.
// Shortcuts act only in the region of the page that has the focus.

import { byId, closest, isVisible, reducedMotion } from "./dom.js";

const DOUBLE_CLICK_MS = 400;
const DOUBLE_CLICK_PX = 30;
const DOUBLE_PRESS_MS = 600;
const LATE_CLICK_MS = 700;
const REGIONS = "#game, [role=tabpanel], [role=tab], header, dialog";
const KEEPS_FOCUS = "#drills, #tab-drills, #setup, #tab-setup, #invite, dialog";
const TEXT_FIELDS = "input:not([type=checkbox], [type=file]), select";

const game = byId("game");
const tabs = [...document.querySelectorAll("[role=tab]")].map(({ id }) => byId(id));
let focusedRegion = game;
let lastClick = { time: -Infinity, x: 0, y: 0 };
let lastPressTime = -Infinity;
let ignoresClicksUntil = -Infinity;
let usingPointer = false; // whether the last input came from a mouse or a finger

export function initNavigation() {
  initFocus();
  initTabs();
}

export const gameHasFocus = () => focusedRegion === game;

/** @param {HTMLElement} element */
export const setFocus = (element) => element.focus({ preventScroll: true });

/** Ignore the buttons that have just replaced the moves, until the player has stopped tapping. */
export function ignoreLateClicks() {
  ignoresClicksUntil = new Event("now").timeStamp + LATE_CLICK_MS;
}

/** If a redraw hid or disabled the focused element, focus its region and not another button. */
export function restoreFocus() {
  const active = document.activeElement;
  const isLost = active === document.body || active?.matches(":disabled") || !isVisible(active);
  if (isLost) setFocus(isVisible(focusedRegion) ? focusedRegion : game);
}

/**
 * Return whether a key may be a shortcut: it is not held down, modified, or typed into a field.
 * @param {KeyboardEvent} event
 */
export const isShortcut = (event) =>
  !(event.repeat || event.ctrlKey || event.metaKey || event.altKey || closest(event, TEXT_FIELDS));

/**
 * Return the move whose shortcut was pressed, if any.
 * @param {KeyboardEvent} event
 * @param {string[]} moves
 * @param {Record<string, string>} keys The shortcut of each move.
 */
export const moveForKey = (event, moves, keys) =>
  isShortcut(event) ? moves.find((move) => keys[move] === event.key.toLowerCase()) : undefined;

/**
 * Select a tab. On a small screen, also scroll to the panel, which is below the table.
 * @param {HTMLElement} tab
 */
export function openTab(tab) {
  selectTab(tab);
  if (isVisible(byId("to-table"))) scrollToElement(byId("panel"));
}

export function backToTable() {
  scrollToElement(document.body);
  setFocus(game);
}

function initFocus() {
  document.addEventListener("click", blockDoubleClick, true);
  document.addEventListener("keydown", onKeyDown, true);
  document.addEventListener("input", () => {
    lastPressTime = -Infinity;
  });
  document.addEventListener("pointerdown", () => {
    usingPointer = true;
    lastPressTime = -Infinity;
  });
  // These run in the capture phase, because a handler may remove the target from the page.
  document.addEventListener("click", refocusGameAfterPointer, true);
  document.addEventListener("change", refocusGameAfterPointer, true);
  document.addEventListener("focusin", (event) => {
    const region = closest(event, REGIONS);
    if (region instanceof HTMLElement) focusedRegion = region;
  });
  setFocus(game);
}

/**
 * Ignore the second click of a double click, as the reply to the first may have put another
 * button under the pointer.
 * @param {MouseEvent} event
 */
function blockDoubleClick(event) {
  const isFromKeyboard = event.detail === 0;
  if (isFromKeyboard || !closest(event, "button")) return;
  if (closest(event, "#actions") && event.timeStamp < ignoresClicksUntil) {
    ignoreLateClicks();
    cancel(event);
    return;
  }
  const click = { time: event.timeStamp, x: event.clientX, y: event.clientY };
  const isNear = Math.hypot(click.x - lastClick.x, click.y - lastClick.y) < DOUBLE_CLICK_PX;
  if (isNear && click.time - lastClick.time < DOUBLE_CLICK_MS) cancel(event);
  else if (!closest(event, ".repeatable")) lastClick = click;
}

/**
 * Focus the game on Escape, and ignore a quick second press of a key that activates a button.
 * @param {KeyboardEvent} event
 */
function onKeyDown(event) {
  usingPointer = false;
  const activates = event.key === "Enter" || (event.key === " " && closest(event, "button"));
  if (event.key === "Escape" && !closest(event, "dialog")) setFocus(game);
  if (!activates || closest(event, ".repeatable")) lastPressTime = -Infinity;
  else if (event.repeat || event.timeStamp - lastPressTime < DOUBLE_PRESS_MS) cancel(event);
  else lastPressTime = event.timeStamp;
}

/**
 * Keep the game's shortcuts working after a click on the table, or on a panel without shortcuts.
 * @param {Event} event
 */
function refocusGameAfterPointer(event) {
  const clickedField = event.type === "click" && closest(event, `${TEXT_FIELDS}, label`);
  if (!usingPointer || clickedField || closest(event, KEEPS_FOCUS)) return;
  if (event.type === "click" || closest(event, "#coach")) setFocus(game);
}

/** @param {Event} event */
function cancel(event) {
  event.preventDefault();
  event.stopPropagation();
}

function initTabs() {
  tabs.forEach((tab, index) => {
    tab.onclick = () => {
      openTab(tab);
      if (tab.matches(KEEPS_FOCUS)) setFocus(tabPanel(tab));
    };
    tab.onkeydown = ({ key }) => {
      if (key !== "ArrowLeft" && key !== "ArrowRight") return;
      const offset = key === "ArrowLeft" ? -1 : 1;
      const next = tabs[(index + offset + tabs.length) % tabs.length];
      openTab(next);
      setFocus(next);
    };
  });
  byId("to-table").onclick = backToTable;
  selectTab(tabs[0]);
}

/** @param {HTMLElement} selected */
function selectTab(selected) {
  for (const tab of tabs) {
    tab.ariaSelected = String(tab === selected);
    tab.tabIndex = tab === selected ? 0 : -1;
    tabPanel(tab).hidden = tab !== selected;
  }
  tabPanel(selected).dispatchEvent(new Event("opened"));
}

/** @param {HTMLElement} tab */
function tabPanel(tab) {
  return byId(tab.id.replace("tab-", ""));
}

/** @param {HTMLElement} element */
function scrollToElement(element) {
  element.scrollIntoView({ behavior: reducedMotion.matches ? "auto" : "smooth" });
}
