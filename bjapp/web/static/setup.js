// The Table tab: the player's name, the links, the agents and the rules.

/** @import { PageState, SetupJson } from "page-state" */
import {
  byId,
  changeDetector,
  closest,
  find,
  html,
  onSlowSubmit,
  setChildren,
  setLiveText,
  toast,
} from "./dom.js";
import { capitalize, formatNumber, isolate } from "./format.js";
import { backToTable, openTab } from "./navigation.js";
import { request, send, state } from "./socket.js";

const nameInput = find("name", HTMLInputElement);
const linkInput = find("link", HTMLInputElement);
const ownLinkInput = find("own-link", HTMLInputElement);
const profileLinkInput = find("profile-link", HTMLInputElement);
const profileSelect = find("profile", HTMLSelectElement);
const botSelect = find("bot", HTMLSelectElement);
const presetSelect = find("preset", HTMLSelectElement);
const nameChanged = changeDetector();
const availableBotsChanged = changeDetector();
const seatedBotsChanged = changeDetector();
const offlineChanged = changeDetector();
const linksChanged = changeDetector();
const rulesChanged = changeDetector();

export function initSetup() {
  onSlowSubmit("name-form", "Saving…", async () => {
    const error = await send("name", { name: nameInput.value });
    if (!error) toast("Your name is saved.");
  });
  onSlowSubmit("bot-form", "Adding…", () => send("add_bot", { agent: botSelect.value }));
  byId("invite").onclick = copyInvitation;
  for (const input of [linkInput, ownLinkInput, profileLinkInput]) {
    input.onfocus = () => input.select();
  }
  byId("links").ontoggle = () => send("links");
  profileSelect.onchange = () => drawLinks(state.setup);
  byId("replace-link").onclick = replaceLink;
  byId("leave").onclick = askToLeave;
  byId("confirm-leave").onclick = () => send("leave").then(backToTable);
  for (const id of ["go-back", "go-back-in-panel"]) {
    byId(id).onclick = () => send("go_back").then(backToTable);
  }
  initRulesForms();
}

/** @param {PageState} state */
export function drawSetup({ setup, you, table }) {
  const bots = table.seats.filter((seat) => seat.bot).map((seat) => seat.name);
  const offline = table.seats.filter((seat) => setup.host && seat.offline).map(({ name }) => name);
  if (nameChanged(you.name)) nameInput.value = you.name;
  if (availableBotsChanged(setup.bots)) setChildren(botSelect, setup.bots.map(optionElement));
  if (seatedBotsChanged(bots)) drawRemoveButtons("bots", bots);
  if (offlineChanged(offline)) drawRemoveButtons("offline-players", offline);
  drawInvitation(setup.invitation);
  drawLinks(setup);
  byId("leave").hidden = table.seats.length - bots.length < 2;
  // The button under the table stays only as long as the notice that explains it.
  byId("go-back").hidden = !(you.way_back && you.notices.length);
  byId("go-back-in-panel").hidden = !you.way_back;
  find("owner-controls", HTMLFieldSetElement).disabled = !setup.owner;
  byId("owner-note").hidden = setup.owner;
}

function askToLeave() {
  const { table, you } = state;
  const seat = table.seats.find(({ place }) => place === you.place);
  if (table.phase !== "bet" && seat?.hands.length) toast("Finish the round at this table first.");
  else find("leave-dialog", HTMLDialogElement).showModal();
}

/**
 * @param {HTMLInputElement} input
 * @param {string} link
 */
function showLink(input, link) {
  const url = new URL(link, location.origin);
  const onLoopback = /^(localhost|127\.|\[::1\])/.test(location.hostname);
  // The address by which this browser reached the server is known to work on the network.
  if (!onLoopback) url.host = location.host;
  if (input.value !== url.href) input.value = url.href;
}

/** @param {SetupJson} setup */
function drawLinks({ host, own_link, links }) {
  showLink(ownLinkInput, own_link);
  byId("links").hidden = !host;
  const chosenName = profileSelect.value;
  if (linksChanged(links)) {
    const options = links.map(({ name }) =>
      html("option", { selected: name === chosenName }, name),
    );
    setChildren(profileSelect, options);
  }
  const chosen = links[profileSelect.selectedIndex];
  if (chosen) showLink(profileLinkInput, chosen.link);
}

async function replaceLink() {
  const key = new URL(profileLinkInput.value, location.origin).searchParams.get("key") ?? "";
  const error = await send("replace_link", { key });
  if (!error) toast("The link is replaced, and the old one no longer works.");
}

/** @param {string} invitation */
function drawInvitation(invitation) {
  const networked = new URL(invitation, location.origin).searchParams.has("key");
  showLink(linkInput, invitation);
  byId("link-note").textContent = networked
    ? "Anyone on your network with this link can sit down."
    : "This link works on this computer only. For friends on your network, start the server with --host 0.0.0.0.";
}

async function copyInvitation() {
  openTab(byId("tab-setup"));
  linkInput.focus();
  try {
    await navigator.clipboard.writeText(linkInput.value);
    toast("The link is copied.");
  } catch {
    toast("Copy the selected link."); // browsers allow the clipboard on secure pages only
  }
}

/**
 * @param {string} id The element that holds the buttons.
 * @param {string[]} names
 */
function drawRemoveButtons(id, names) {
  const buttons = names.map((name) =>
    html(
      "button",
      { type: "button", onclick: () => send("remove", { name }) },
      `Remove ${isolate(name)}`,
    ),
  );
  setChildren(byId(id), buttons);
}

/** @param {string} value */
function optionElement(value) {
  return html("option", { value }, value);
}

// The rules. The page knows no rule by name: the fields come from `RULE_SPECS`, by way of the menu.

function initRulesForms() {
  onSlowSubmit("shorthand", "Changing…", () =>
    sendRules("shorthand", find("shorthand-input", HTMLInputElement).value, {}),
  );
  onSlowSubmit("rules", "Changing…", () => sendRules("rules", "standard", readRuleFields()));
  presetSelect.onchange = () => {
    if (presetSelect.value) drawRuleFields(state.menu.presets[presetSelect.value]);
  };
  byId("rule-fields").onchange = () => {
    presetSelect.value = "";
  };
  // Players expect Enter to submit a form from a text field, but not from a checkbox or a list.
  byId("rules").onkeydown = (event) => {
    if (event.key === "Enter" && closest(event, "[type=checkbox], select")) event.preventDefault();
  };
}

/** @param {PageState} state */
export function drawRulesForms(state) {
  if (rulesChanged([state.setup.rules, state.setup.code])) drawCurrentRules(state);
}

/**
 * @param {string} formId
 * @param {string} preset A preset's name, or shorthand.
 * @param {Record<string, string | boolean>} changes
 */
async function sendRules(formId, preset, changes) {
  const error = await request("rules", { preset, changes });
  setLiveText("shorthand-error", "");
  setLiveText("rules-error", "");
  if (error) {
    setLiveText(`${formId}-error`, `${error} The rules are unchanged.`);
    byId(`${formId}-error`).scrollIntoView({ block: "nearest" });
  } else {
    drawCurrentRules(state);
  }
}

/** @param {PageState} state */
function drawCurrentRules({ setup, menu }) {
  const custom = html("option", { value: "" }, "custom rules");
  setChildren(presetSelect, Object.keys(menu.presets).map(optionElement), custom);
  presetSelect.value = setup.preset ?? "";
  const limits = `${formatNumber(setup.min_bet)} to ${formatNumber(setup.max_bet)}`;
  byId("current-rules").textContent = `Now: ${setup.in_full}. Bets: ${limits}.`;
  drawRuleFields(setup.rules);
}

/** @param {SetupJson["rules"]} rules */
function drawRuleFields(rules) {
  const fields = Object.entries(state.menu.help).map(([name, label]) =>
    html("label", {}, capitalize(label), ruleField(name, rules[name])),
  );
  setChildren(byId("rule-fields"), fields);
}

/**
 * @param {string} name
 * @param {boolean | number | string} value
 */
function ruleField(name, value) {
  if (typeof value === "boolean") return html("input", { name, type: "checkbox", checked: value });
  const choices = state.menu.choices[name];
  if (!choices) return html("input", { name, value, size: 5, required: true });
  const options = choices.map((choice) => html("option", { selected: choice === value }, choice));
  return html("select", { name }, options);
}

function readRuleFields() {
  /** @type {Record<string, string | boolean>} */
  const values = {};
  for (const input of byId("rule-fields").querySelectorAll("input")) {
    values[input.name] = input.type === "checkbox" ? input.checked : input.value;
  }
  for (const select of byId("rule-fields").querySelectorAll("select")) {
    values[select.name] = select.value;
  }
  return values;
}
