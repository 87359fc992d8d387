"""Strategy charts, marked up for any medium."""

from dataclasses import dataclass

import agents
from agents import Chart, IndexPlay
from agents.evaluation.charts import SECTIONS, UP_CARDS
from bjapp.inputs.rules_text import in_full
from bjenv.game.cards import value_name

UP_NAMES = [value_name(up) for up in UP_CARDS]
COLOURS = {"S": "#f3dd8a", "H": "#eceff1", "D": "#8fd3a8", "P": "#9cc7f2", "U": "#f2a7a0"}
LEGEND = (
    "S stand, H hit, D double, P split, U surrender; a small letter is the fallback. "
    "* differs from basic strategy."
)


@dataclass(frozen=True)
class Cell:
    text: str
    differs: bool

    @property
    def marked(self) -> str:
        return f"{self.text}*" if self.differs else self.text

    @property
    def colour(self) -> str:
        return COLOURS[self.text[0]]


Sections = dict[str, dict[str, list[Cell]]]


def sections(chart: Chart) -> Sections:
    """Cells by section and line, marked where the first move is not basic strategy's."""
    basic = agents.chart("basic", chart.rules)
    return {
        section: {
            line_label(section, key): [
                Cell(cell, cell[0] != usual[0])
                for cell, usual in zip(cells, getattr(basic, section)[key], strict=True)
            ]
            for key, cells in getattr(chart, section).items()
        }
        for section in SECTIONS
    }


def line_label(section: str, key: int) -> str:
    return ",".join([value_name(key).replace("10", "T")] * 2) if section == "pairs" else str(key)


def title(chart: Chart) -> str:
    return f"{chart.agent} at true count {chart.true_count:+g}. Rules: {in_full(chart.rules)}."


def index_text(play: IndexPlay) -> str:
    hand = play.hand if play.hand == "insurance" else f"{play.hand} v {value_name(play.up)}"
    text = f"{hand:12} {play.index:+5.1f} {play.at_or_above}, else {play.below}"
    return f"{text} (3+ cards)" if play.later else text
