// The table's panel: names, the link for friends, agents and rules.

import { byId, capital, html, onSubmit, show } from "./dom.js";
import { send, state } from "./socket.js";

const options = (names) => names.map((name) => html("option", { value: name }, name));
let drawn = {};

export function setUpSetup() {
  onSubmit("naming", () => send("name", { name: byId("name").value }));
  onSubmit("adding", () => send("add_bot", { agent: byId("bot").value }));
  onSubmit("rules", () => {
    const fields = [...byId("rule-fields").querySelectorAll("[name]")];
    const changes = Object.fromEntries(fields.map((field) => [field.name, field.type === "checkbox" ? field.checked : field.value]));
    send("rules", { preset: "standard", changes });
  });
  onSubmit("shorthand", () => send("rules", { preset: byId("written").value, changes: {} }));
  byId("preset").onchange = ({ target }) => target.value && drawRuleFields(state.menu.presets[target.value]);
  byId("rule-fields").onchange = () => (byId("preset").value = "");
  byId("leave").onclick = () => send("leave");
  byId("link").onfocus = ({ target }) => target.select();
}

export function drawSetup({ setup, you, table, menu }) {
  const bots = table.seats.filter((seat) => seat.bot).map(({ place, name }) => ({ place, name }));
  const now = { name: you.name, rules: JSON.stringify(setup.rules), bots: JSON.stringify(bots) };
  // Only what changed is drawn again, so that play does not wipe a half-filled form.
  if (now.name !== drawn.name) byId("name").value = you.name;
  if (now.rules !== drawn.rules) {
    show(byId("preset"), options(Object.keys(menu.presets)), html("option", { value: "" }, "own rules")).value = setup.preset ?? "";
    show(byId("bot"), options(setup.bots));
    byId("in-force").textContent = `Now: ${setup.in_full}.`;
    drawRuleFields(setup.rules);
  }
  if (now.bots !== drawn.bots) {
    show(byId("bots"), bots.map(({ place, name }) =>
      html("button", { type: "button", "aria-label": `Remove ${name}`, onclick: () => send("remove_bot", { place }) }, `${name} ✕`)));
  }
  drawn = now;
  const link = new URL(setup.invitation, location.origin);
  if (link.search.includes("key=") && !/^(localhost|127\.|\[::1\])/.test(location.hostname)) link.host = location.host;
  if (byId("link").value !== link.href) byId("link").value = link.href;
  byId("link-note").textContent = link.search.includes("key=")
    ? "Anyone on your network with this link can sit down."
    : "This link works on this computer only. For friends on your network, start the server with --host 0.0.0.0.";
  byId("owners").disabled = !setup.owner;
  byId("owner-note").hidden = setup.owner;
}

function drawRuleFields(rules) {
  const { help, choices } = state.menu;
  show(byId("rule-fields"), Object.entries(rules).map(([name, value]) => {
    const field = choices[name] ? html("select", { name }, options(choices[name]))
      : typeof value === "boolean" ? html("input", { name, type: "checkbox", checked: value })
      : html("input", { name, size: 5, required: true });
    field.value = value;
    return html("label", {}, capital(help[name]), field);
  }));
}
