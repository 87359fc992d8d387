// Making a bet. The amount is only ever what the player made it, or their last bet.

/** @import { State } from "./state.js" */
import { chipLook } from "./cards.js";
import { byId, changeWatcher, find, html, show } from "./dom.js";
import { state } from "./socket.js";
import { chips } from "./text.js";

const DENOMINATIONS = [1, 5, 25, 100, 500, 1000, 5000];
const amount = find("amount", HTMLInputElement);
const [rackChanged, usualChanged] = [changeWatcher(), changeWatcher()];
/** @type {string[]} */
let earlier = []; // for Undo
let stacking = false; // whether a chip adds to the bet, or starts it

const typedAmount = () => Number(amount.value.replaceAll(",", "")) || 0;
const isCleared = () => /^\s*0\s*$/.test(amount.value);

export const betText = () => amount.value;

export function startTyping() {
  setAmount("");
  amount.focus();
}

/** @param {number | string | null | undefined} value */
function setAmount(value) {
  earlier.push(amount.value);
  [amount.value, stacking] = [String(value ?? ""), false];
  drawButtons();
}

/** @param {number} value */
function addChip(value) {
  setAmount(Math.min((stacking ? typedAmount() : 0) + value, state.you.most_bet ?? 0));
  stacking = true;
}

function drawButtons() {
  find("undo", HTMLButtonElement).disabled = !earlier.length;
  byId("clear").textContent = isCleared() ? "Repeat" : "Clear";
  byId("deal-text").textContent = isCleared() ? "Watch" : "Deal";
}

export function setUpBetting() {
  amount.oninput = drawButtons;
  amount.onfocus = () => amount.select();
  byId("suggested-bet").onclick = () => setAmount(state.you.suggested_bet?.amount);
  byId("clear").onclick = () => setAmount(isCleared() ? state.you.usual_bet : 0);
  byId("undo").onclick = () => {
    amount.value = earlier.pop() ?? amount.value;
    stacking &&= earlier.length > 0;
    drawButtons();
  };
}

/** @param {State} state */
export function drawBetting({ you, setup }) {
  const [suggested, most] = [you.suggested_bet, you.most_bet ?? 0];
  byId("suggested-bet").hidden = !suggested;
  byId("suggested-bet").textContent = `★ Suggested: ${chips(suggested?.amount ?? 0)}`;
  // Others' rounds and a redrawn page leave a half-made bet alone.
  if (usualChanged([you.usual_bet, you.name])) {
    [amount.value, earlier, stacking] = [String(you.usual_bet), [], false];
  }
  const values = DENOMINATIONS.filter((value) => value <= most && value * 5 >= setup.min_bet).slice(
    0,
    4,
  );
  if (rackChanged(values)) {
    show(
      byId("rack"),
      values.map((value) =>
        html(
          "button",
          {
            type: "button",
            class: `${chipLook(value)} repeats`,
            "aria-label": `Add ${value}`,
            onclick: () => addChip(value),
          },
          value < 1000 ? value : `${value / 1000}k`,
        ),
      ),
    );
  }
  drawButtons();
}

/** The bet is on the table, and is where the next one starts from. */
export function betWasMade() {
  [earlier, stacking] = [[], false];
  if (state.you.usual_bet !== null && !isCleared()) amount.value = String(state.you.usual_bet);
}
