// The player's choice of coaching: the beginner's game, a level or a strategy file, and hints.

/** @import { State } from "./state.js" */
import { byId, changeWatcher, find, say } from "./dom.js";
import { ask, send, state } from "./socket.js";

const [level, hints] = [find("level", HTMLSelectElement), find("hints", HTMLSelectElement)];
const [beginner, hideCount, files] = ["beginner", "hide-count", "strategy-files"].map((id) =>
  find(id, HTMLInputElement),
);
const beginnerChanged = changeWatcher();

async function choose() {
  await send("coaching", {
    level: level.value,
    hints: hints.value,
    hide_count: hideCount.checked,
    beginner: beginner.checked,
  });
  drawCoaching(state); // which takes a refused choice back
}

/** @param {File} file */
async function base64(file) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

async function loadStrategy() {
  /** @param {File} file */
  const isToml = (file) => Number(/\.toml$/i.test(file.name));
  const chosen = [...(files.files ?? [])].sort((a, b) => isToml(b) - isToml(a));
  const most = Math.floor((state.setup.most_upload * 0.7) / 1000);
  files.value = ""; // so that the same file, once mended, can be chosen again
  if (chosen.length > 2 || chosen.reduce((size, file) => size + file.size, 0) > 1000 * most) {
    say(
      "strategy-error",
      `Choose one strategy file, and its chart if it has one: ${most} kB at most.`,
    );
  } else if (chosen.length) {
    const contents = await Promise.all(chosen.map(async (file) => [file.name, await base64(file)]));
    say("strategy-error", (await ask("strategy", { files: Object.fromEntries(contents) })) ?? "");
  }
}

export function setUpCoaching() {
  for (const field of [level, hints, beginner, hideCount]) field.onchange = choose;
  files.onchange = loadStrategy;
  byId("coaching").onsubmit = (event) => event.preventDefault();
  for (const id of ["be-beginner", "not-beginner"]) {
    byId(id).onclick = () => {
      beginner.checked = id === "be-beginner";
      choose();
    };
  }
}

/** @param {State} state */
export function drawCoaching({ coaching, you, table }) {
  byId("own-level").hidden = !coaching.own;
  byId("own-level").textContent = `My strategy: ${coaching.own}`;
  [level.value, hints.value] = [coaching.level, coaching.hints];
  [beginner.checked, hideCount.checked] = [coaching.beginner, coaching.hide_count];
  byId("advanced").hidden = coaching.beginner;
  byId("hide-count-field").hidden = Boolean(coaching.no_count);
  if (beginnerChanged(coaching.beginner))
    find("glossary", HTMLDetailsElement).open = coaching.beginner;
  byId("welcome").hidden = !you.is_new || table.phase !== "bet";
}
