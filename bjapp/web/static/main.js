// The page's entry point. It connects to the server, and redraws what each new state changes.

/** @import { PageState } from "page-state" */
import {
  drawChart,
  drawCoach,
  drawCoachingForm,
  drawHowToPlay,
  initCoachingForm,
} from "./coach.js";
import { drawControls, drawCountdown, initControls } from "./controls.js";
import { byId, setLiveText } from "./dom.js";
import { drawDrillClock, drawDrills, initDrills } from "./drills.js";
import { describeTable, drawFelt, drawRulesSign, updateBalances } from "./felt.js";
import { initNavigation, restoreFocus } from "./navigation.js";
import { drawReview, initReview } from "./review.js";
import { drawRulesForms, drawSetup, initSetup } from "./setup.js";
import { connect, connection, state } from "./socket.js";

/**
 * Each drawing function, with the parts of the state that it depends on.
 * @type {[(state: PageState) => void, (keyof PageState)[]][]}
 */
const VIEWS = [
  [drawRulesSign, ["setup", "coaching"]],
  [updateBalances, ["table"]],
  [drawCoach, ["setup", "you", "advice", "count", "coaching"]],
  [drawCoachingForm, ["coaching", "you", "table", "setup"]],
  [drawHowToPlay, ["coaching", "table", "setup"]],
  [drawChart, ["chart", "you", "advice", "coaching"]],
  [drawReview, ["review", "history", "you", "coaching"]],
  [drawDrills, ["drill", "coaching"]],
  [drawDrillClock, ["drill", "drill_clock"]],
  [drawSetup, ["setup", "you", "table"]],
  [drawRulesForms, ["setup"]],
];

/** @type {Partial<PageState>} */
let pendingChanges = {};
let resultTimer = 0; // runs while the cards that end a round are being dealt

/** @param {Partial<PageState>} changes */
function onStateChange(changes) {
  Object.assign(pendingChanges, changes);
  // A new turn may start with as many seconds as the last one did, which is no change in the state.
  drawCountdown(connection.live ? state.countdown : null);
  if ("table" in changes) {
    const animationMs = drawFelt(state);
    clearTimeout(resultTimer);
    // The rest of the page would reveal the result of a round before its last card has arrived.
    const mustWait = animationMs > 0 && state.table.phase === "bet";
    resultTimer = mustWait ? setTimeout(drawPendingChanges, animationMs) : 0;
  }
  if (resultTimer) byId("controls").ariaBusy = "true";
  else drawPendingChanges();
}

function drawPendingChanges() {
  resultTimer = 0;
  byId("controls").ariaBusy = null;
  drawControls(state);
  for (const [draw, parts] of VIEWS) {
    if (parts.some((part) => part in pendingChanges)) draw(state);
  }
  pendingChanges = {};
  restoreFocus();
  const texts = ["result", "status-text"].map((id) => byId(id).textContent);
  setLiveText("announcer", [describeTable(state), ...texts].join(" "));
}

initNavigation();
initControls();
initCoachingForm();
initReview();
initDrills();
initSetup();
connect(onStateChange);
