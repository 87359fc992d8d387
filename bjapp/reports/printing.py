"""A one-page strategy card to print, drawn with Matplotlib."""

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
from bjapp.reports.charts import DisplayRow, StrategyCard
from bjenv.game import rule_queries
from bjenv.game.rules import describe_rules

# Lengths are in points. The page is as wide as A4 and as tall as US Letter, so it fits on both.
_WIDTH = 595
_HEIGHT = 792
_MARGIN = 40
_TEXT_WIDTH = _WIDTH - 2 * _MARGIN
_COLUMN_GAP = 15
_CHARACTER_WIDTH = 0.55  # the average, as a share of the font size
_BLACK = "#15181a"
_GREY = "#4a545b"
_BEGINNER_HEADINGS = {"hard": "Total", "soft": "With an ace", "pairs": "Pair"}
_INSTRUCTIONS = (
    "Find your hand at the left and the dealer's card along the top. Look under Pair first. "
    "Use the ace lines while your ace counts as 11; with three cards or more, add up the others."
)


def render_card(card: StrategyCard, file_format: str) -> bytes:
    """Return the card as a "pdf" or "png" file."""
    canvas = _Canvas()
    canvas.paragraph(card.title, 20, weight="bold")
    canvas.paragraph(f"Rules: {describe_rules(card.rules)}.", 8.5, color=_GREY)
    if card.strategy.uses_count:
        _draw_counting_card(canvas, card)
    else:
        _draw_beginner_card(canvas, card)
    content = io.BytesIO()
    metadata = {"Creator": "bjenv", "CreationDate": None}  # `chart` knows its cards by the creator
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # TrueType keeps the text selectable
        canvas.figure.savefig(content, format=file_format, dpi=200, metadata=metadata)
    return content.getvalue()


class _Canvas:
    """A page that is filled from the top down. Coordinates start at its top left corner."""

    def __init__(self) -> None:
        self.figure = Figure((_WIDTH / 72, _HEIGHT / 72))
        self.y = float(_MARGIN)  # where the next paragraph starts
        self._axes = self.figure.add_axes((0, 0, 1, 1), xlim=(0, _WIDTH), ylim=(_HEIGHT, 0))
        self._axes.set_axis_off()

    def paragraph(self, text: str, size: float, **style: Any) -> None:
        """Draw wrapped text at `y`, and move `y` below it."""
        character_width = size * _CHARACTER_WIDTH * (1.2 if style.get("weight") else 1)
        for line in textwrap.wrap(text, int(_TEXT_WIDTH / character_width), max_lines=4):
            self._text(_MARGIN, self.y + size / 2, line, size, **style)
            self.y += 1.35 * size
        self.y += 5

    def grid(
        self, heading: str, rows: list[DisplayRow], x: float, y: float, width: float, height: float
    ) -> float:
        """Draw a section of a chart, whose rows have this `height`, and return the y below it."""
        cell_width = width / 12.2  # ten cells and the row's label
        size = 0.58 * height
        cells_x = x + width - 10 * cell_width
        self._text(cells_x - 4, y + height / 2, heading, size, ha="right", weight="bold")
        for column, up in enumerate(charts.UP_NAMES):
            centre = cells_x + (column + 0.5) * cell_width
            self._text(centre, y + height / 2, up, size, ha="center", weight="bold")
        for row in rows:
            y += height
            self._text(cells_x - 4, y + height / 2, row.label, size, ha="right")
            for column, cell in enumerate(row.cells):
                left = cells_x + column * cell_width
                centre = left + cell_width / 2
                weight = "bold" if cell.starred else "normal"
                box = Rectangle((left, y), cell_width, height, fc=cell.colour, ec="white")
                self._axes.add_patch(box)
                self._text(
                    centre, y + height / 2, cell.text_with_star, size, ha="center", weight=weight
                )
        return y + 1.5 * height

    def lists(self, lists: dict[str, list[str]]) -> None:
        """Draw titled lists in columns, in the largest font that fits the rest of the page."""

        def shape(items: list[str], size: float) -> tuple[int, int]:
            column_width = size * _CHARACTER_WIDTH * (max(map(len, items)) + 3)
            columns = max(int(_TEXT_WIDTH / column_width), 1)
            return math.ceil(len(items) / columns), columns

        def total_height(size: float) -> float:
            return sum(26 + 1.45 * size * shape(items, size)[0] for items in lists.values())

        size = 10.5
        while total_height(size) > _HEIGHT - _MARGIN - self.y and size > 2:
            size -= 0.25
        line_height = 1.45 * size
        for title, items in lists.items():
            self.paragraph(title, 11, weight="bold")
            rows, columns = shape(items, size)
            for index, item in enumerate(items):
                column, row = divmod(index, rows)
                x = _MARGIN + column * _TEXT_WIDTH / columns
                self._text(x, self.y + (row + 0.3) * line_height, item, size)
            self.y += rows * line_height + 6

    def _text(self, x: float, y: float, text: str, size: float, **style: Any) -> None:
        style = {"va": "center_baseline", "color": _BLACK} | style
        self._axes.text(x, y, text, size=size, parse_math=False, **style)


def _draw_beginner_card(canvas: _Canvas, card: StrategyCard) -> None:
    canvas.paragraph(_INSTRUCTIONS, 10)
    sections = charts.merge_equal_rows(card.sections)
    row_count = sum(len(rows) + 1.5 for rows in sections.values())  # with headings and gaps
    height = min(20, (_HEIGHT - _MARGIN - 60 - canvas.y) / row_count)  # 60 is for the text below
    for name, rows in sections.items():
        heading = _BEGINNER_HEADINGS[name]
        canvas.y = canvas.grid(heading, rows, _MARGIN, canvas.y, _TEXT_WIDTH, height)
    canvas.paragraph(card.legend, 10)
    advice = ["Never take insurance."] if rule_queries.offers_insurance(card.rules) else []
    bets = [f"Bet {bet} {when}." for when, bet in card.ramp]
    advice += bets or ["Bet the same small amount each round."]
    canvas.paragraph(" ".join(advice), 10, weight="bold")


def _draw_counting_card(canvas: _Canvas, card: StrategyCard) -> None:
    """Draw the chart in two columns, and below it the count, the bets and the index plays."""
    sections = charts.merge_equal_rows(card.sections)
    hard, soft, pairs = sections["hard"], sections["soft"], sections["pairs"]
    width = (_TEXT_WIDTH - _COLUMN_GAP) / 2
    height = min(15, 290 / max(len(hard), len(soft) + len(pairs)))
    right_x = _MARGIN + width + _COLUMN_GAP
    below_hard = canvas.grid("Hard", hard, _MARGIN, canvas.y, width, height)
    below_soft = canvas.grid("Soft", soft, right_x, canvas.y, width, height)
    below_pairs = canvas.grid("Pairs", pairs, right_x, below_soft, width, height)
    canvas.y = max(below_hard, below_pairs)
    canvas.paragraph(card.legend, 8.5, color=_GREY)

    strategy = card.strategy
    tags = tags_text(strategy.counting.system.tags)
    canvas.paragraph(f"Count {tags}. Play by the {card.counting}.", 9.5)
    if rule_queries.offers_insurance(card.rules):
        when = "never" if strategy.insure is None else f"from {count_text(strategy.insure)}"
        canvas.paragraph(f"Insurance: {when}", 11, weight="bold")
    bets = [f"{when}: {bet}" for when, bet in card.ramp]
    lists = {"Bets": bets, "Index plays": card.deviations}
    canvas.lists({title: items for title, items in lists.items() if items})
