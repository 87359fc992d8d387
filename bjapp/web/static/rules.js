// The forms for the table's rules.

/** @import { Rules, State } from "./state.js" */
import { byId, changeWatcher, find, html, onSlowSubmit, say, show, within } from "./dom.js";
import { ask, state } from "./socket.js";
import { capital, chips } from "./text.js";

const preset = find("preset", HTMLSelectElement);
const rulesChanged = changeWatcher();

/** @param {string[]} names */
export const options = (names) => names.map((name) => html("option", { value: name }, name));

/**
 * @param {string} form
 * @param {string} table
 * @param {Rules} changes
 */
async function use(form, table, changes) {
  const refusal = await ask("rules", { preset: table, changes });
  say("shorthand-error", "");
  say("rules-error", "");
  say(`${form}-error`, refusal ? `${refusal} The rules are unchanged.` : "");
  drawRulesInForce(state);
  if (refusal) byId(`${form}-error`).scrollIntoView({ block: "nearest" });
}

export function setUpRules() {
  onSlowSubmit("shorthand", "Changing…", () =>
    use("shorthand", find("written", HTMLInputElement).value, {}),
  );
  onSlowSubmit("rules", "Changing…", () => {
    const fields = [
      ...byId("rule-fields").querySelectorAll("input"),
      ...byId("rule-fields").querySelectorAll("select"),
    ];
    const values = fields.map((field) => [
      field.name,
      field.type === "checkbox" && "checked" in field ? field.checked : field.value,
    ]);
    return use("rules", "standard", Object.fromEntries(values));
  });
  preset.onchange = () => preset.value && drawFields(state.menu.presets[preset.value]);
  byId("rule-fields").onchange = () => {
    preset.value = "";
  };
  // Enter belongs to a text field's form; on a switch or a list it would send the form by surprise.
  byId("rules").onkeydown = (event) => {
    if (event.key === "Enter" && within(event, "[type=checkbox], select")) event.preventDefault();
  };
}

/**
 * Only when they change, so that play does not wipe a half-filled form.
 * @param {State} state
 */
export function drawRules(state) {
  if (rulesChanged([state.setup.rules, state.setup.code])) drawRulesInForce(state);
}

/** @param {State} state */
function drawRulesInForce({ setup, menu }) {
  show(
    preset,
    options(Object.keys(menu.presets)),
    html("option", { value: "" }, "own rules"),
  ).value = setup.preset ?? "";
  byId("in-force").textContent =
    `Now: ${setup.in_full}. Bets: ${chips(setup.min_bet)} to ${chips(setup.max_bet)}.`;
  drawFields(setup.rules);
}

/** @param {Rules} rules */
function drawFields(rules) {
  const { help, choices } = state.menu;
  /** @type {(name: string, value: Rules[string]) => HTMLElement} */
  const field = (name, value) => {
    if (typeof value === "boolean")
      return html("input", { name, type: "checkbox", checked: value });
    if (!choices[name]) return html("input", { name, value, size: 5, required: true });
    return html(
      "select",
      { name },
      choices[name].map((each) => html("option", { selected: each === value }, each)),
    );
  };
  show(
    byId("rule-fields"),
    Object.entries(rules).map(([name, value]) =>
      html("label", {}, capital(help[name]), field(name, value)),
    ),
  );
}
