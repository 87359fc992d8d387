"""Charts, index plays and ramps, as lines for a terminal."""

import itertools
from collections.abc import Sequence

from rich.columns import Columns
from rich.console import RenderableType
from rich.text import Text

from bjapp.reports.charts import LETTERS, UP_NAMES, Line, Sections
from bjapp.terminal.cards import side_by_side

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


def _block(name: str, lines: list[Line], lit: tuple[str, str] | None) -> list[Text]:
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
