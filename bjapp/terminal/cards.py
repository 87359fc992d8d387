"""Cards, drawn in characters."""

from collections.abc import Sequence

from rich.text import Text

from bjenv import Card

HEIGHT, WIDTH, _EDGE = 5, 7, 3
_BACK = "#f0d9a0 on #7b1e2b"


def inline(cards: Sequence[Card | None]) -> Text:
    return Text(" ").join(
        Text(str(card), _ink(card)) if card else Text("??", _BACK) for card in cards
    )


def drawn(cards: Sequence[Card | None], room: int) -> list[Text]:
    """Side by side, or overlapping, or as plain words: whichever fits. None is face down."""
    if len(cards) * (WIDTH + 1) <= room + 1:
        return [Text(" ").join(row) for row in zip(*map(_face, cards), strict=True)] or blank()
    if (len(cards) - 1) * _EDGE + WIDTH <= room:
        faces = [*(_edge(card) for card in cards[:-1]), _face(cards[-1])]
        return [Text().join(row) for row in zip(*faces, strict=True)]
    across = max(room // 4, 1)
    return [inline(cards[start : start + across]) for start in range(0, HEIGHT * across, across)]


def blank() -> list[Text]:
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
