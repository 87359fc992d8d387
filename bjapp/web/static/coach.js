// The coach's panel: the advice, the count, and what the words mean.

/** @import { Advice, Count, State } from "./state.js" */
import { byId, figures, heading, html, quiet, show } from "./dom.js";
import { capital, chips, signed, tone } from "./text.js";

const VALUES = ["A", "2", "3", "4", "5", "6", "7", "8", "9", "10"];

/** @param {State} state */
export function drawCoach(state) {
  const { advice, coaching, count, menu, setup } = state;
  show(
    byId("advice"),
    heading(coaching.beginner ? "Advice" : `Advice from ${coaching.voice}`),
    advice ? adviceParts(advice) : waiting(state),
  );
  byId("why").hidden = !advice;
  show(byId("values"), advice && valueParts(advice));
  byId("count").hidden = coaching.beginner;
  const hidden = `Hidden. Keep it yourself, and the coach will ask: ${coaching.count_start}.`;
  show(
    byId("count"),
    heading("The count"),
    count ? countParts(count, coaching.count_start) : quiet(coaching.no_count ?? hidden),
  );
  const moves = setup.moves.map((name) => [name, menu.meanings[name]]);
  show(
    byId("words"),
    html("p", {}, menu.aim),
    html(
      "dl",
      {},
      [...moves, ...Object.entries(coaching.glossary)].map(([word, meaning]) => [
        html("dt", {}, capital(word)),
        html("dd", {}, meaning),
      ]),
    ),
  );
}

/** @param {State} state */
function waiting({ you, coaching }) {
  const bet = you.suggested_bet;
  if (!bet)
    return quiet(
      coaching.hints === "before" ? "Advice comes on your turn." : "You are playing without hints.",
    );
  return [
    html("p", { class: "headline" }, bet.amount ? `Bet ${chips(bet.amount)}` : "Sit out"),
    html("p", {}, `${capital(bet.reason)}.`),
  ];
}

/** @param {Advice} advice */
const adviceParts = (advice) => [
  html("p", { class: "headline" }, capital(advice.suggestion), html("small", {}, advice.situation)),
  html("p", {}, `${capital(advice.reason)}.`),
  advice.second_opinion && html("p", {}, advice.second_opinion),
];

/** @param {Advice} advice */
function valueParts(advice) {
  const values = Object.entries(advice.values).sort((a, b) => b[1] - a[1]);
  const reach = Math.max(advice.bet / 2, ...values.map(([, value]) => Math.abs(value)));
  return [
    html(
      "ul",
      { class: "bars", "aria-label": "Each move's exact value in chips" },
      values.map(([name, value]) =>
        html(
          "li",
          {},
          html("span", {}, capital(name)),
          html(
            "span",
            { class: "track" },
            html("i", {
              class: tone(value),
              style: { width: `${(50 * Math.abs(value)) / reach}%` },
            }),
          ),
          html("b", {}, signed(value, 2)),
        ),
      ),
    ),
    quiet(`The chips that each move wins, on average. ${advice.odds ?? ""}`),
  ];
}

/**
 * @param {Count} count
 * @param {string | null} start
 */
function countParts(count, start) {
  const total = count.unseen.reduce((a, b) => a + b) || 1;
  return [
    figures([
      ["Running", signed(count.running, Number.isInteger(count.running) ? 0 : 1)],
      ...(count.true === null ? [] : [["True", count.true.replace("-", "−")]]),
      [
        count.edge > 0 ? "Favours you" : "Favours house",
        `${signed(100 * count.edge, 2)}%`,
        tone(count.edge),
      ],
    ]),
    quiet(`${capital(start ?? "")}.`),
    heading("Unseen cards"),
    html(
      "ul",
      { class: "unseen-cards" },
      count.unseen.map((cards, index) => {
        const surplus = (cards / total) * (index === 9 ? 13 / 4 : 13);
        return html(
          "li",
          { "aria-label": `${VALUES[index]}: ${cards} unseen` },
          html("small", {}, cards),
          html("span", {}, html("i", { style: { height: `${Math.min(60 * surplus, 100)}%` } })),
          html("b", {}, VALUES[index]),
        );
      }),
    ),
    quiet("The line marks a full shoe's shares."),
  ];
}
