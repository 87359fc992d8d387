"""Cards, strategy charts, index plays and bet ramps, drawn as lines of styled text."""

import itertools
from collections.abc import Sequence

from rich.columns import Columns
from rich.console import RenderableType
from rich.text import Text

from agents.evaluation.charts import cell_name
from agents.strategy.notation import UP_CARDS
from bjapp.reports.charts import LETTERS, UP_NAMES, DisplayRow, Sections, StrategyCard
from bjenv import Card

_CARD_HEIGHT = 5
_CARD_WIDTH = 7
_OVERLAPPED_WIDTH = 3  # the visible part of a card that lies under the next one
_INLINE_WIDTH = 4  # a card as text, such as "10♠", and a space
_CARD_BACK_STYLE = "#f0d9a0 on #7b1e2b"
_LABEL_WIDTH = 8
_CELL_WIDTH = 3
_SECTION_WIDTH = _LABEL_WIDTH + _CELL_WIDTH * len(UP_NAMES) + 1

_Highlight = tuple[str, Sequence[str]]


def inline_cards(cards: Sequence[Card | None]) -> Text:
    """Write cards on one line. None is a face-down card."""
    return Text(" ").join(Text(str(card) if card else "??", _card_style(card)) for card in cards)


def draw_cards(cards: Sequence[Card | None], width: int) -> list[Text]:
    """Draw cards in five lines: whole if they fit, else overlapped, else as text.

    None is a face-down card. Cards that do not fit even as text are left out.
    """
    if not cards:
        return [Text() for _ in range(_CARD_HEIGHT)]
    if len(cards) * (_CARD_WIDTH + 1) <= width + 1:
        return [Text(" ").join(row) for row in zip(*map(_draw_card, cards), strict=True)]
    if (len(cards) - 1) * _OVERLAPPED_WIDTH + _CARD_WIDTH <= width:
        drawn = [*map(_draw_overlapped_card, cards[:-1]), _draw_card(cards[-1])]
        return [Text().join(row) for row in zip(*drawn, strict=True)]
    per_line = max(width // _INLINE_WIDTH, 1)
    return [inline_cards(cards[i * per_line : (i + 1) * per_line]) for i in range(_CARD_HEIGHT)]


def side_by_side(blocks: Sequence[Sequence[Text]], widths: Sequence[int]) -> list[Text]:
    """Join blocks of lines as columns of these widths. Short blocks are padded with blank lines."""
    lines = []
    for row in itertools.zip_longest(*blocks, fillvalue=Text()):
        line = Text()
        for part, width in zip(row, widths, strict=True):
            cell = Text.assemble(part)  # This keeps the part's style off the padding.
            cell.truncate(width, overflow="ellipsis", pad=True)
            line.append_text(cell)
        lines.append(line)
    return lines


def chart_lines(sections: Sections, width: int, highlight: _Highlight | None = None) -> list[Text]:
    """Draw a strategy chart in as many columns as fit.

    `highlight` is a cell, such as "hard 16 v 10", and the moves that it may show. It shows the
    first of its own that is among them, or else the first of them.
    """
    hard, soft, pairs = (_draw_section(name, rows, highlight) for name, rows in sections.items())
    if width >= 3 * _SECTION_WIDTH:
        columns = [hard, soft, pairs]
    elif width >= 2 * _SECTION_WIDTH:
        columns = [hard, soft + pairs]
    else:
        columns = [hard + soft + pairs]
    lines = side_by_side(columns, [_SECTION_WIDTH] * len(columns))
    for line in lines:
        line.rstrip()
    return lines


def strategy_lists(card: StrategyCard) -> list[RenderableType]:
    counting, plays, ramp = card.counting, card.plays, card.ramp
    parts: list[RenderableType] = []
    if plays:
        parts.append(Text(f"Index plays, by the {counting}", "bold"))
        parts.append(Columns(map(Text, plays), padding=(0, 3), column_first=True))
    if ramp:
        heading = "Bets" if plays or len(ramp) < 2 else f"Bets, by the {counting}"
        parts.append(Text(heading, "bold"))
        parts.append(Columns((Text(f"{when}: {bet}") for when, bet in ramp), padding=(0, 3)))
    return parts


def _draw_card(card: Card | None) -> list[Text]:
    inside = [f"{card.rank:<5}", f"{card.suit:^5}", f"{card.rank:>5}"] if card else ["░" * 5] * 3
    rows = ["╭─────╮", *(f"│{row}│" for row in inside), "╰─────╯"]
    return [Text(row, _card_style(card)) for row in rows]


def _draw_overlapped_card(card: Card | None) -> list[Text]:
    rows = [row[:_OVERLAPPED_WIDTH] for row in _draw_card(card)]
    if card:
        rows[2] = Text(f"│{card.suit} ", _card_style(card))
    return rows


def _card_style(card: Card | None) -> str:
    if not card:
        return _CARD_BACK_STYLE
    return f"{'#c62828' if card.suit in '♥♦' else '#111111'} on #fffdf7"


def _draw_section(name: str, rows: list[DisplayRow], highlight: _Highlight | None) -> list[Text]:
    up_cards = "".join(f"{up:^{_CELL_WIDTH}}" for up in UP_NAMES)
    lines = [Text(f"{name.capitalize():{_LABEL_WIDTH}}{up_cards}", "bold")]
    for row in rows:
        line = Text(f"{row.label:>{_LABEL_WIDTH - 1}} ")
        for up, cell in zip(UP_CARDS, row.cells, strict=True):
            if highlight and highlight[0] in (cell_name(hand, up) for hand in row.hands):
                letters = [LETTERS[move] for move in highlight[1]]
                letter = next((each for each in cell.text.upper() if each in letters), letters[0])
                line.append(f"[{letter}]", "bold #ffffff on #000000")
            else:
                text = cell.text[:2] + ("*" if cell.starred else "")
                style = f"{'bold ' if cell.starred else ''}#111111 on {cell.colour}"
                line.append(f"{text:^{_CELL_WIDTH}}", style)
        lines.append(line)
    return lines
