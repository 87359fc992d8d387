/** @import { State } from "./state.js" */
import { drawChart } from "./chart.js";
import { drawCoach } from "./coach.js";
import { drawCoaching, setUpCoaching } from "./coaching.js";
import { drawControls, setUpControls } from "./controls.js";
import { byId, say } from "./dom.js";
import { drawDrillClock, drawDrills, setUpDrills } from "./drills.js";
import { drawBalances, drawFelt, drawSign } from "./felt.js";
import { keepFocus, setUpFocus } from "./focus.js";
import { drawReview, setUpReview } from "./review.js";
import { drawRules, setUpRules } from "./rules.js";
import { drawSetup, setUpSetup } from "./setup.js";
import { connect, connection, state } from "./socket.js";
import { describe } from "./spoken.js";
import { drawCountdown } from "./status.js";
import { setUpTabs } from "./tabs.js";

/** @type {[(state: State) => void, ...(keyof State)[]][]} Each with the parts that it shows. */
const DRAWINGS = [
  [drawSign, "setup", "coaching"],
  [({ table }) => drawBalances(table), "table"],
  [drawCoach, "setup", "you", "advice", "count", "coaching"],
  [drawCoaching, "coaching", "you", "table"],
  [drawChart, "chart", "you"],
  [drawReview, "review", "history", "you"],
  [drawDrills, "drill", "coaching"],
  [drawDrillClock, "drill", "drill_clock"],
  [drawSetup, "setup", "you", "table"],
  [drawRules, "setup"],
];
/** @type {Partial<State>} */
let undrawn = {};
let landing = 0; // a timer, while the cards that end a round are in the air

/** @param {Partial<State>} changed */
function draw(changed) {
  Object.assign(undrawn, changed);
  if ("countdown" in changed || !connection.live)
    drawCountdown(connection.live ? state.countdown : null);
  if ("table" in changed) {
    const flight = drawFelt(state);
    clearTimeout(landing);
    // All else would tell the result before its cards do.
    landing = flight && state.table.phase === "bet" ? setTimeout(drawTheRest, flight) : 0;
  }
  byId("controls").ariaBusy = landing ? "true" : null;
  if (!landing) drawTheRest();
}

function drawTheRest() {
  [landing, byId("controls").ariaBusy] = [0, null];
  drawControls(state);
  for (const [drawing, ...parts] of DRAWINGS) {
    if (parts.some((part) => part in undrawn)) drawing(state);
  }
  undrawn = {};
  keepFocus();
  say("announcer", `${describe(state)} ${byId("status-text").textContent}`);
}

for (const setUp of [
  setUpFocus,
  setUpTabs,
  setUpControls,
  setUpCoaching,
  setUpReview,
  setUpDrills,
  setUpSetup,
  setUpRules,
])
  setUp();
connect(draw);
