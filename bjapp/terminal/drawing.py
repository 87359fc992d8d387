"""Cards, drawn in characters.

Charts, index plays and ramps, as lines for a terminal.
"""

import itertools
from collections.abc import Sequence

from rich.columns import Columns
from rich.console import RenderableType
from rich.text import Text

from bjapp.reports.charts import LETTERS, UP_NAMES, DisplayRow, Sections
from bjenv import Card

HEIGHT, WIDTH, _EDGE = 5, 7, 3
_BACK = "#f0d9a0 on #7b1e2b"


def inline_cards(cards: Sequence[Card | None]) -> Text:
    return Text(" ").join(
        Text(str(card), _ink(card)) if card else Text("??", _BACK) for card in cards
    )


def draw_cards(cards: Sequence[Card | None], room: int) -> list[Text]:
    """Side by side, or overlapping, or as plain words: whichever fits. None is face down."""
    if len(cards) * (WIDTH + 1) <= room + 1:
        return [
            Text(" ").join(row) for row in zip(*map(_face, cards), strict=True)
        ] or _blank_lines()
    if (len(cards) - 1) * _EDGE + WIDTH <= room:
        faces = [*(_edge(card) for card in cards[:-1]), _face(cards[-1])]
        return [Text().join(row) for row in zip(*faces, strict=True)]
    across = max(room // 4, 1)
    return [
        inline_cards(cards[start : start + across]) for start in range(0, HEIGHT * across, across)
    ]


def _blank_lines() -> list[Text]:
    return [Text() for _ in range(HEIGHT)]


def side_by_side(blocks: Sequence[Sequence[Text]], widths: Sequence[int]) -> list[Text]:
    lines = []
    for row in zip(*blocks, strict=True):
        lines.append(Text())
        for part, width in zip(row, widths, strict=True):
            cell = Text.assemble(part)  # so that the padding takes no style
            cell.truncate(width, overflow="ellipsis", pad=True)
            lines[-1].append_text(cell)
    return lines


def _face(card: Card | None) -> list[Text]:
    inside = [f"{card.rank:<5}", f"{card.suit:^5}", f"{card.rank:>5}"] if card else ["░" * 5] * 3
    rows = ["╭─────╮", *(f"│{row}│" for row in inside), "╰─────╯"]
    return [Text(row, _ink(card) if card else _BACK) for row in rows]


def _edge(card: Card | None) -> list[Text]:
    rows = [row[:_EDGE] for row in _face(card)]
    if card:
        rows[2] = Text(f"│{card.suit} ", _ink(card))
    return rows


def _ink(card: Card) -> str:
    return f"{'#c62828' if card.suit in '♥♦' else '#111111'} on #fffdf7"


_LABEL, _CELL = 8, 3
_BLOCK = _LABEL + _CELL * len(UP_NAMES) + 1


def grid_lines(sections: Sections, width: int, lit: tuple[str, str] | None = None) -> list[Text]:
    """`lit` is a cell, such as "hard 16 v 10", and the move for the hand that is in it."""
    hard, soft, pairs = (_block(name, lines, lit) for name, lines in sections.items())
    stacks = {1: [[hard, soft, pairs]], 2: [[hard], [soft, pairs]], 3: [[hard], [soft], [pairs]]}
    columns = [list(itertools.chain(*each)) for each in stacks[min(max(width // _BLOCK, 1), 3)]]
    height = max(map(len, columns))
    padded = [column + [Text()] * (height - len(column)) for column in columns]
    lines = side_by_side(padded, [_BLOCK] * len(columns))
    for line in lines:
        line.rstrip()
    return lines


def play_lists(
    counting: str, plays: Sequence[str], ramp: Sequence[tuple[str, str]]
) -> list[RenderableType]:
    parts: list[RenderableType] = []
    if plays:
        parts.append(Text(f"Index plays, by the {counting}", "bold"))
        parts.append(Columns(map(Text, plays), padding=(0, 3), column_first=True))
    if ramp:
        parts.append(
            Text("Bets" + ("" if plays or len(ramp) < 2 else f", by the {counting}"), "bold")
        )
        parts.append(Columns((Text(f"{when}: {bet}") for when, bet in ramp), padding=(0, 3)))
    return parts


def _block(name: str, lines: list[DisplayRow], lit: tuple[str, str] | None) -> list[Text]:
    block = [
        Text(f"{name.capitalize():{_LABEL}}" + "".join(f"{up:^{_CELL}}" for up in UP_NAMES), "bold")
    ]
    for line in lines:
        block.append(Text(f"{line.label:>{_LABEL - 1}} "))
        for up, cell in zip(UP_NAMES, line.cells, strict=True):
            if lit and lit[0] in (f"{hand} v {up}" for hand in line.hands):
                block[-1].append(f"[{LETTERS[lit[1]]}]", "bold #ffffff on #000000")
            else:
                text = cell.text[:2] + ("*" if cell.starred else "")
                style = f"{'bold ' if cell.starred else ''}#111111 on {cell.colour}"
                block[-1].append(f"{text:^{_CELL}}", style)
    return block
