// The chart that the player is held to, with the hand in play lit.

/** @import { ChartLine, State } from "./state.js" */
import { byId, heading, html, quiet, show } from "./dom.js";

/** @param {State} state */
export function drawChart({ chart, you }) {
  /** @type {(line: ChartLine, up: string) => boolean} */
  const isLit = (line, up) => line.hands.some((hand) => you.cell === `${hand} v ${up}`);
  /** @param {ChartLine} line */
  const drawLine = (line) =>
    html(
      "tr",
      {},
      html("th", { scope: "row" }, line.label),
      line.cells.map((cell, index) => {
        const lit = isLit(line, chart.ups[index]);
        // The lit cell has the move for this very hand and count, which is the one that is marked.
        return html(
          "td",
          { class: `move-${cell[0]}`, "aria-current": lit && "true" },
          lit ? you.cell_move : cell,
        );
      }),
    );
  /** @param {ChartLine[]} lines */
  const inPlay = (lines) => Number(lines.some((line) => chart.ups.some((up) => isLit(line, up))));
  /** @type {(title: string, items: string[]) => HTMLElement[]} */
  const list = (title, items) =>
    items.length
      ? [
          heading(title),
          html(
            "ul",
            { class: "plays" },
            items.map((item) => html("li", {}, item)),
          ),
        ]
      : [];
  show(
    byId("chart"),
    heading(chart.title),
    Object.entries(chart.sections)
      .sort((a, b) => inPlay(b[1]) - inPlay(a[1]))
      .map(([section, lines]) =>
        html(
          "table",
          {},
          html(
            "tr",
            {},
            html("th", { scope: "col" }, section),
            chart.ups.map((up) => html("th", { scope: "col" }, up)),
          ),
          lines.map(drawLine),
        ),
      ),
    quiet(
      `${chart.legend}${you.cell_move ? " The lit cell has the move for your hand, as it is now." : ""}`,
    ),
    list("Index plays", chart.plays),
    list(
      "Bets",
      chart.ramp.map(([when, bet]) => `${when}: ${bet}`),
    ),
    chart.counting && quiet(`By the ${chart.counting}.`),
  );
}
