// The table's panel: names, the link for friends, and agents.

/** @import { State } from "./state.js" */
import { byId, changeWatcher, find, html, onSlowSubmit, show, toast } from "./dom.js";
import { options } from "./rules.js";
import { send } from "./socket.js";
import { backToTable, openTab } from "./tabs.js";

const [name, link] = [find("name", HTMLInputElement), find("link", HTMLInputElement)];
const [bot, leaving] = [find("bot", HTMLSelectElement), find("leaving", HTMLDialogElement)];
const [nameChanged, menuChanged, botsChanged] = [changeWatcher(), changeWatcher(), changeWatcher()];

async function invite() {
  openTab(byId("tab-setup"));
  link.focus();
  try {
    await navigator.clipboard.writeText(link.value);
    toast("The link is copied.");
  } catch {
    toast("Copy the selected link."); // browsers allow the clipboard on secure pages only
  }
}

export function setUpSetup() {
  onSlowSubmit(
    "naming",
    "Saving…",
    async () => (await send("name", { name: name.value })) || toast("Your name is saved."),
  );
  onSlowSubmit("adding", "Adding…", () => send("add_bot", { agent: bot.value }));
  byId("invite").onclick = invite;
  byId("leave").onclick = () => leaving.showModal();
  byId("really-leave").onclick = () => send("leave").then(backToTable);
  byId("go-back").onclick = byId("go-back-later").onclick = () => send("go_back").then(backToTable);
  link.onfocus = () => link.select();
}

/** @param {State} state */
export function drawSetup({ setup, you, table }) {
  const bots = table.seats.filter((seat) => seat.bot).map((seat) => seat.name);
  // Only what changed is drawn again, so that play does not wipe a half-filled form.
  if (nameChanged(you.name)) name.value = you.name;
  if (menuChanged(setup.bots)) show(bot, options(setup.bots));
  if (botsChanged(bots)) {
    show(
      byId("bots"),
      bots.map((each) =>
        html(
          "button",
          {
            type: "button",
            "aria-label": `Remove ${each}`,
            onclick: () => send("remove_bot", { name: each }),
          },
          `${each} ✕`,
        ),
      ),
    );
  }
  const address = new URL(setup.invitation, location.origin);
  const networked = address.searchParams.has("key");
  if (networked && !/^(localhost|127\.|\[::1\])/.test(location.hostname))
    address.host = location.host;
  if (link.value !== address.href) link.value = address.href;
  byId("link-note").textContent = networked
    ? "Anyone on your network with this link can sit down."
    : "This link works on this computer only. For friends on your network, start the server with --host 0.0.0.0.";
  byId("leave").hidden = table.seats.length - bots.length < 2;
  byId("go-back").hidden = !(you.way_back && you.notices.length); // beside the news of it
  byId("go-back-later").hidden = !you.way_back;
  find("owners", HTMLFieldSetElement).disabled = !setup.owner;
  byId("owner-note").hidden = setup.owner;
}
