// The Coach and Chart tabs: the advice, the count, the coaching settings and the strategy chart.

/** @import { AdviceJson, ChartRowJson, CountJson, PageState } from "page-state" */
import {
  byId,
  changeDetector,
  find,
  heading,
  html,
  mutedText,
  setChildren,
  setLiveText,
  statTiles,
} from "./dom.js";
import { capitalize, formatNumber, formatSigned, signClass } from "./format.js";
import { request, send, state } from "./socket.js";

const CARD_VALUES = ["A", "2", "3", "4", "5", "6", "7", "8", "9", "10"];
const FULL_SHOE_BAR_PERCENT = 60; // panel.css draws a line at this height
const UPLOAD_EFFICIENCY = 0.7; // the share of an upload that is left after Base64 and JSON
/** @type {Record<string, string>} */
const NO_ADVICE_TEXTS = {
  before: "Advice comes on your turn.",
  after: "Advice comes after a mistake.",
  off: "You are playing without hints.",
};

const levelSelect = find("level", HTMLSelectElement);
const hintsSelect = find("hints", HTMLSelectElement);
const beginnerBox = find("beginner", HTMLInputElement);
const hideCountBox = find("hide-count", HTMLInputElement);
const fileInput = find("strategy-files", HTMLInputElement);
// Safari shows an option that is `hidden`, so this one is in the list only while it is of use.
const customLevelOption = html("option", { value: "own", id: "custom-level" });
const beginnerChanged = changeDetector();
const beginnerChangedForCard = changeDetector();
const dealChanged = changeDetector();

// The advice, the count and the glossary

/** @param {PageState} state */
export function drawCoach(state) {
  const { advice, coaching, count } = state;
  setChildren(
    byId("advice"),
    heading(coaching.beginner ? "Advice" : `Advice from ${coaching.hint_agent}`),
    advice ? moveAdvice(advice) : betAdvice(state),
  );
  byId("why").hidden = !advice;
  setChildren(byId("values"), advice && moveValues(advice));

  const hiddenText = `Hidden. Keep it yourself, and the coach will ask: ${coaching.count_start}.`;
  byId("count").hidden = coaching.beginner;
  setChildren(
    byId("count"),
    heading("The count"),
    count ? countDetails(count, coaching.count_start) : mutedText(coaching.no_count ?? hiddenText),
  );
  drawGlossary(state);
}

/** @param {AdviceJson} advice */
function moveAdvice({ suggestion, situation, reason, second_opinion }) {
  return [
    html("p", { class: "headline" }, capitalize(suggestion), html("small", {}, situation)),
    html("p", {}, `${capitalize(reason)}.`),
    second_opinion && html("p", {}, second_opinion),
  ];
}

/** @param {PageState} state */
function betAdvice({ you, coaching }) {
  const bet = you.suggested_bet;
  if (!bet) {
    return mutedText(NO_ADVICE_TEXTS[coaching.hints]);
  }
  return [
    html("p", { class: "headline" }, bet.amount ? `Bet ${formatNumber(bet.amount)}` : "Sit out"),
    html("p", {}, `${capitalize(bet.reason)}.`),
  ];
}

/**
 * Return a bar chart of each move's expected value, best first.
 * @param {AdviceJson} advice
 */
function moveValues(advice) {
  const values = Object.entries(advice.values).sort((a, b) => b[1] - a[1]);
  const axisLimit = Math.max(advice.bet / 2, ...values.map(([, value]) => Math.abs(value)));
  const bars = values.map(([move, value]) => {
    const style = { width: `${(50 * Math.abs(value)) / axisLimit}%` };
    return html(
      "li",
      {},
      html("span", {}, capitalize(move)),
      html("span", { class: "track" }, html("i", { class: signClass(value), style })),
      html("b", {}, formatSigned(value, 2)),
    );
  });
  const shoe = advice.off_the_top ? ", from a full shoe, as the count is hidden" : "";
  return [
    html("ul", { class: "bars", "aria-label": "Each move's exact value in chips" }, bars),
    mutedText(`The chips that each move wins, on average${shoe}. ${advice.odds ?? ""}`),
  ];
}

/**
 * @param {CountJson} count
 * @param {string | null} startText
 */
function countDetails(count, startText) {
  const stats = [["Running", formatSigned(count.running, Number.isInteger(count.running) ? 0 : 1)]];
  if (count.true !== null) stats.push(["True", count.true.replace("-", "−")]);
  const edgeLabel = count.edge > 0 ? "Favours you" : "Favours house";
  stats.push([edgeLabel, `${formatSigned(100 * count.edge, 2)}%`, signClass(count.edge)]);
  return [
    statTiles(stats),
    mutedText(`${startText}.`),
    heading("Unseen cards"),
    unseenCardBars(count.unseen),
    mutedText("The line marks a full shoe's shares."),
  ];
}

/**
 * Return a bar for each card value, which shows its share relative to its share of a full shoe.
 * @param {number[]} unseen
 */
function unseenCardBars(unseen) {
  const total = unseen.reduce((a, b) => a + b) || 1;
  const bars = unseen.map((cards, index) => {
    const value = CARD_VALUES[index];
    const relativeShare = (cards / total) * (value === "10" ? 13 / 4 : 13);
    const height = `${Math.min(FULL_SHOE_BAR_PERCENT * relativeShare, 100)}%`;
    return html(
      "li",
      { "aria-label": `${value}: ${cards} unseen` },
      html("small", {}, cards),
      html("span", {}, html("i", { style: { height } })),
      html("b", {}, value),
    );
  });
  return html("ul", { class: "unseen-cards" }, bars);
}

/** @param {PageState} state */
function drawGlossary({ coaching, menu, setup }) {
  const moves = setup.moves.map((move) => [move, menu.meanings[move]]);
  const entries = [...moves, ...Object.entries(coaching.glossary)].map(([term, meaning]) => [
    html("dt", {}, capitalize(term)),
    html("dd", {}, meaning),
  ]);
  const paragraphs = setup.how_to_play.map((line) => html("p", {}, line));
  setChildren(byId("glossary-entries"), paragraphs, html("dl", {}, entries));
}

/**
 * Draw the card that explains the game. It opens when a player becomes a beginner, and closes when
 * cards are dealt.
 * @param {PageState} state
 */
export function drawHowToPlay({ coaching, table, setup }) {
  const card = byId("how-to-play");
  const isFirstDraw = !byId("how-to-play-lines").childElementCount;
  const lines = setup.how_to_play.map((line) => html("li", {}, line));
  setChildren(byId("how-to-play-lines"), lines);
  byId("open-how-to-play").hidden = !coaching.beginner;
  if (dealChanged(table.step)) card.hidden = true;
  if (beginnerChangedForCard(coaching.beginner)) {
    card.hidden = !coaching.beginner || (isFirstDraw && table.dealer.cards.length > 0);
  }
}

// The coaching settings

export function initCoachingForm() {
  for (const field of [levelSelect, hintsSelect, beginnerBox, hideCountBox]) {
    field.onchange = sendCoaching;
  }
  fileInput.onchange = uploadStrategy;
  byId("coaching").onsubmit = (event) => event.preventDefault();
  const howToPlay = byId("how-to-play");
  byId("open-how-to-play").onclick = () => {
    howToPlay.hidden = !howToPlay.hidden;
  };
  byId("close-how-to-play").onclick = () => {
    howToPlay.hidden = true;
  };
  for (const id of ["use-own-rules", "use-own-rules-in-panel"]) byId(id).onclick = useOwnRules;
  for (const id of ["be-beginner", "not-beginner"]) {
    byId(id).onclick = () => {
      beginnerBox.checked = id === "be-beginner";
      sendCoaching();
    };
  }
}

/** @param {PageState} state */
export function drawCoachingForm({ coaching, you, table, setup }) {
  customLevelOption.textContent = `My strategy: ${coaching.own}`;
  if (!coaching.own) customLevelOption.remove();
  else if (!customLevelOption.isConnected) levelSelect.append(customLevelOption);
  const offersRules = Boolean(coaching.own_rules) && setup.owner && table.phase === "bet";
  // The button under the table stays only as long as the notice that explains it.
  byId("use-own-rules").hidden = !(offersRules && you.notices.length);
  byId("use-own-rules-in-panel").hidden = !offersRules;
  levelSelect.value = coaching.level;
  hintsSelect.value = coaching.hints;
  beginnerBox.checked = coaching.beginner;
  hideCountBox.checked = coaching.hide_count;
  byId("advanced").hidden = coaching.beginner;
  byId("hide-count-field").hidden = Boolean(coaching.no_count);
  if (beginnerChanged(coaching.beginner)) {
    find("glossary", HTMLDetailsElement).open = coaching.beginner;
  }
  byId("welcome").hidden = !you.is_new || table.phase !== "bet";
}

async function sendCoaching() {
  await send("coaching", {
    level: levelSelect.value,
    hints: hintsSelect.value,
    hide_count: hideCountBox.checked,
    beginner: beginnerBox.checked,
  });
  drawCoachingForm(state); // this reverts the form if the server refused the change
}

function useOwnRules() {
  const rules = Object.entries(state.coaching.own_rules ?? {});
  const changes = Object.fromEntries(rules.map(([name, value]) => [name, String(value)]));
  send("rules", { preset: "standard", changes });
}

async function uploadStrategy() {
  /** @param {File} file */
  const isToml = (file) => Number(/\.toml(\.txt)?$/i.test(file.name));
  // The server takes the first file as the strategy, and any others as its charts.
  const files = [...(fileInput.files ?? [])].sort((a, b) => isToml(b) - isToml(a));
  fileInput.value = ""; // so that the same file can be chosen again after it has been corrected
  if (!files.length) return;
  const maxKilobytes = Math.floor((state.setup.most_upload * UPLOAD_EFFICIENCY) / 1024);
  const bytes = files.reduce((sum, file) => sum + file.size, 0);
  if (bytes > 1024 * maxKilobytes) {
    const error = `The files may have ${maxKilobytes} kB at most, all together.`;
    setLiveText("strategy-error", error);
    return;
  }
  const entries = await Promise.all(files.map(async (file) => [file.name, await toBase64(file)]));
  const error = await request("strategy", { files: Object.fromEntries(entries) });
  setLiveText("strategy-error", error ?? "");
}

/** @param {File} file */
async function toBase64(file) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

// The strategy chart

/**
 * Draw the chart. The cell of the hand in play is highlighted, and its section comes first.
 * @param {PageState} state
 */
export function drawChart({ chart, you, advice, coaching, menu }) {
  /** @type {(row: ChartRowJson, up: string) => boolean} */
  const isCurrent = (row, up) => row.hands.some((hand) => you.cell === `${hand} v ${up}`);
  /** @param {ChartRowJson[]} rows */
  const hasCurrent = (rows) => rows.some((row) => chart.ups.some((up) => isCurrent(row, up)));

  let litLetter = "";

  /** @param {ChartRowJson} row */
  function rowElement(row) {
    const cells = row.cells.map((cell, column) => {
      const current = isCurrent(row, chart.ups[column]);
      // Unless the count is hidden, the current cell has the right move for this hand and count.
      const text = current ? (you.cell_move ?? cell) : cell;
      if (current) litLetter = text[0].toLowerCase();
      return html("td", { class: `move-${cell[0]}`, "aria-current": current && "true" }, text);
    });
    return html("tr", {}, html("th", { scope: "row" }, row.label), cells);
  }

  const tables = Object.entries(chart.sections)
    .sort(([, a], [, b]) => Number(hasCurrent(b)) - Number(hasCurrent(a)))
    .map(([title, rows]) => {
      const headers = [title, ...chart.ups].map((text) => html("th", { scope: "col" }, text));
      return html("table", {}, html("tr", {}, headers), rows.map(rowElement));
    });
  const note = litLetter ? " The highlighted cell is that of your current hand." : "";
  const differs = advice && litLetter && menu.keys[advice.suggestion] !== litLetter;
  const caveat = differs && coaching.chart_caveat;
  const bets = chart.ramp.map(([counts, bet]) => `${counts}: ${bet}`);
  setChildren(
    byId("chart"),
    heading(chart.title),
    caveat && html("p", { class: "notice" }, `Suggested here: ${advice.suggestion}. ${caveat}`),
    tables,
    mutedText(chart.legend + note),
    titledList("Index plays", chart.plays),
    titledList("Bets", bets),
    chart.counting && mutedText(`By the ${chart.counting}.`),
  );
}

/**
 * @param {string} title
 * @param {string[]} lines
 */
function titledList(title, lines) {
  if (!lines.length) return [];
  const items = lines.map((line) => html("li", {}, line));
  return [heading(title), html("ul", { class: "columns" }, items)];
}
