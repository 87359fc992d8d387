"""A strategy card on one printed page, drawn by Matplotlib."""

import io
import math
import textwrap
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from agents.strategy.model import count_text
from bjapp.coach.reasons import tags_text
from bjapp.reports import charts
from bjapp.reports.charts import StrategyCard
from bjenv.game import rule_queries
from bjenv.game.rules import describe_rules

# In points. The page is as wide as A4 and as tall as US Letter, so it fits both at full size.
_WIDTH, _HEIGHT, _MARGIN = 595, 792, 40
_INNER = _WIDTH - 2 * _MARGIN
_INK, _QUIET = "#15181a", "#4a545b"
_LETTER_WIDTH = 0.55  # of the type's size, on average
_HEADINGS = {"hard": "Hard", "soft": "Soft", "pairs": "Pairs"}
_PLAIN_HEADINGS = {"hard": "Total", "soft": "With an ace", "pairs": "Pair"}
_HOW_TO_USE = (
    "Find your hand at the left and the dealer's card along the top. Look under Pair first. "
    "Use the ace lines while your ace counts as 11; with three cards or more, add up the others."
)


def render_card(card: StrategyCard, kind: str) -> bytes:
    """As a "pdf" or a "png"."""
    page, strategy = _Page(), card.strategy
    page.paragraph(card.title, 20, weight="bold")
    page.paragraph(f"Rules: {describe_rules(card.rules)}.", 8.5, color=_QUIET)
    if strategy.uses_count:
        _counters_card(page, card)
    else:
        _beginners_card(page, card)
    content = io.BytesIO()
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # keeps the text as text
        undated: dict[str, Any] = {"CreationDate": None} if kind == "pdf" else {}
        page.figure.savefig(content, format=kind, dpi=200, metadata=undated)
    return content.getvalue()


def _beginners_card(page: "_Page", card: StrategyCard) -> None:
    page.paragraph(_HOW_TO_USE, 10)
    sections = charts.condensed(card.sections)
    lines = sum(len(each) + 1.5 for each in sections.values())
    height = min(20, (_HEIGHT - _MARGIN - 60 - page.top) / lines)
    for name, section in sections.items():
        page.top = page.grid(_PLAIN_HEADINGS[name], section, _MARGIN, page.top, _INNER, height)
    page.paragraph(card.legend, 10)
    advice = ["Never take insurance."] if rule_queries.offers_insurance(card.rules) else []
    bets = [f"Bet {bet} {when}." for when, bet in charts.ramp_lines(card.strategy)]
    page.paragraph(
        " ".join(advice + (bets or ["Bet the same small amount each round."])), 10, weight="bold"
    )


def _counters_card(page: "_Page", card: StrategyCard) -> None:
    strategy, sections = card.strategy, charts.condensed(card.sections)
    half, top = (_INNER - 15) / 2, page.top
    height = min(
        15, 290 / max(len(sections["hard"]), len(sections["soft"]) + len(sections["pairs"]))
    )
    left = page.grid(_HEADINGS["hard"], sections["hard"], _MARGIN, top, half, height)
    for name in ("soft", "pairs"):
        top = page.grid(_HEADINGS[name], sections[name], _MARGIN + half + 15, top, half, height)
    page.top = max(left, top)
    page.paragraph(card.legend, 8.5, color=_QUIET)
    counting = strategy.counting
    page.paragraph(
        f"Count {tags_text(counting.system.tags)}. "
        f"Play by the {charts.counting_text(counting, card.rules)}.",
        9.5,
    )
    if rule_queries.offers_insurance(card.rules):
        when = "never" if strategy.insure is None else f"from {count_text(strategy.insure)}"
        page.paragraph(f"Insurance: {when}", 11, weight="bold")
    lists = {
        "Bets": [f"{when}: {bet}" for when, bet in charts.ramp_lines(strategy)],
        "Index plays": [str(play) for play in charts.in_order(strategy.deviations)],
    }
    page.lists({title: items for title, items in lists.items() if items})


class _Page:
    """Measured from the top left corner."""

    def __init__(self) -> None:
        self.figure, self.top = Figure((_WIDTH / 72, _HEIGHT / 72)), float(_MARGIN)
        self._axes = self.figure.add_axes((0, 0, 1, 1), xlim=(0, _WIDTH), ylim=(_HEIGHT, 0))
        self._axes.set_axis_off()

    def text(self, x: float, y: float, text: str, size: float, **look: Any) -> None:
        look = {"va": "center_baseline", "color": _INK} | look
        self._axes.text(x, y, text, size=size, parse_math=False, **look)

    def paragraph(self, text: str, size: float, **look: Any) -> None:
        letter = size * _LETTER_WIDTH * (1.2 if look.get("weight") else 1)
        for line in textwrap.wrap(text, int(_INNER / letter), max_lines=4):
            self.text(_MARGIN, self.top + size / 2, line, size, **look)
            self.top += 1.35 * size
        self.top += 5

    def grid(
        self,
        heading: str,
        lines: list[charts.DisplayRow],
        x: float,
        y: float,
        width: float,
        height: float,
    ) -> float:
        """Returns where it ends."""
        cell, size = width / 12.2, 0.58 * height
        first = x + width - 10 * cell
        self.text(first - 4, y + height / 2, heading, size, ha="right", weight="bold")
        for place, up in enumerate(charts.UP_NAMES):
            middle = first + (place + 0.5) * cell
            self.text(middle, y + height / 2, up, size, ha="center", weight="bold")
        for line in lines:
            y += height
            self.text(first - 4, y + height / 2, line.label, size, ha="right")
            for place, each in enumerate(line.cells):
                left, weight = first + place * cell, "bold" if each.starred else "normal"
                self._axes.add_patch(Rectangle((left, y), cell, height, fc=each.colour, ec="w"))
                self.text(
                    left + cell / 2, y + height / 2, each.marked, size, ha="center", weight=weight
                )
        return y + 1.5 * height

    def lists(self, lists: dict[str, list[str]]) -> None:
        """In columns, in the largest type that lets them fit the rest of the page."""

        def columns(items: list[str], size: float) -> int:
            return max(int(_INNER / (size * _LETTER_WIDTH * (max(map(len, items)) + 3))), 1)

        def height(size: float) -> float:
            lines = (math.ceil(len(items) / columns(items, size)) for items in lists.values())
            return sum(26 + 1.45 * size * each for each in lines)

        size = 10.5
        while height(size) > _HEIGHT - _MARGIN - self.top and size > 2:
            size -= 0.25
        for title, items in lists.items():
            self.paragraph(title, 11, weight="bold")
            across = columns(items, size)
            down = math.ceil(len(items) / across)
            for place, item in enumerate(items):
                x = _MARGIN + place // down * _INNER / across
                self.text(x, self.top + (place % down + 0.3) * 1.45 * size, item, size)
            self.top += 1.45 * size * down + 6
