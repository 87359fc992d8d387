// The panel's tabs.

import { byId, isShown } from "./dom.js";
import { giveKeys } from "./focus.js";

const tabs = [...document.querySelectorAll("[role=tab]")].map(({ id }) => byId(id));
const stillness = matchMedia("(prefers-reduced-motion: reduce)");
/** @type {(element: HTMLElement) => void} */
const bringIntoView = (element) =>
  element.scrollIntoView({ behavior: stillness.matches ? "auto" : "smooth" });
/** @type {(tab: HTMLElement) => HTMLElement} */
const panelOf = (tab) => byId(tab.id.replace("tab-", ""));

/** @param {HTMLElement} chosen */
function select(chosen) {
  for (const tab of tabs) {
    tab.ariaSelected = String(tab === chosen);
    tab.tabIndex = tab === chosen ? 0 : -1;
    panelOf(tab).hidden = tab !== chosen;
  }
  panelOf(chosen).dispatchEvent(new Event("opened"));
}

/**
 * On a small screen the panel lies below the table.
 * @param {HTMLElement} tab
 */
export function openTab(tab) {
  select(tab);
  if (isShown(byId("to-table"))) bringIntoView(byId("panel"));
}

export function backToTable() {
  bringIntoView(document.body);
  giveKeys(byId("game"));
}

export function setUpTabs() {
  tabs.forEach((tab, index) => {
    tab.onclick = () => {
      openTab(tab);
      if (["tab-drills", "tab-setup"].includes(tab.id)) giveKeys(panelOf(tab));
    };
    tab.onkeydown = ({ key }) => {
      const step = key === "ArrowLeft" ? -1 : Number(key === "ArrowRight");
      if (!step) return;
      const next = tabs[(index + step + tabs.length) % tabs.length];
      openTab(next);
      giveKeys(next);
    };
  });
  byId("to-table").onclick = backToTable;
  select(tabs[0]);
}
