import { drawChart, drawCoach, setUpCoach } from "./coach.js";
import { drawControls, drawCountdown, setUpControls } from "./controls.js";
import { byId, say, toast } from "./dom.js";
import { drawDrills, setUpDrills } from "./drills.js";
import { describe, drawFelt, drawSign } from "./felt.js";
import { drawReview } from "./review.js";
import { drawSetup, setUpSetup } from "./setup.js";
import { connect, state } from "./socket.js";

const tabs = [...document.querySelectorAll("[role=tab]")];

function openTab(chosen) {
  for (const tab of tabs) {
    tab.setAttribute("aria-selected", tab === chosen);
    tab.tabIndex = tab === chosen ? 0 : -1;
    byId(tab.getAttribute("aria-controls")).hidden = tab !== chosen;
  }
}

function setUpTabs() {
  tabs.forEach((tab, index) => {
    tab.onclick = () => openTab(tab);
    tab.onkeydown = ({ key }) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
      if (!step) return;
      const next = tabs.at((index + step) % tabs.length);
      openTab(next);
      next.focus();
    };
  });
  openTab(tabs[0]);
}

async function invite() {
  openTab(byId("tab-setup"));
  byId("link").focus();
  try {
    await navigator.clipboard.writeText(byId("link").value);
    toast("The link is copied.");
  } catch {
    toast("Copy the selected link."); // browsers allow the clipboard on secure pages only
  }
}

function draw(changed) {
  const touches = (...parts) => parts.some((part) => part in changed);
  const { setup } = state;
  if (touches("setup")) {
    drawSign(setup);
    byId("subtitle").textContent = [setup.preset ?? "own rules", setup.sign[0], setup.practice && "practice, not saved", "play money only"].filter(Boolean).join(" · ");
  }
  if (touches("table")) drawFelt(state);
  if (touches("table", "you", "advice")) drawControls(state);
  if (touches("table", "countdown")) drawCountdown(state.countdown);
  if (touches("setup", "you", "advice", "count")) drawCoach(state);
  if (touches("chart", "you")) drawChart(state);
  if (touches("review")) drawReview(state);
  if (touches("drill")) drawDrills(state);
  if (touches("setup", "you", "table")) drawSetup(state);
  say("announcer", `${describe(state)} ${byId("status-text").textContent}`);
}

for (const setUp of [setUpTabs, setUpControls, setUpCoach, setUpDrills, setUpSetup]) setUp();
byId("invite").onclick = invite;
connect(draw, toast);
