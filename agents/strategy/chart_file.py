"""The last stage of reading a chart: what the rows that `chart_layout.py` has found mean.

Some of that depends on other rows. For example, 8 under the title Pairs is 8,8 in most charts, but
4,4 in one whose pairs go by their totals.
"""

import dataclasses
import itertools
import re
from collections.abc import Sequence

from agents.strategy import notation
from agents.strategy.chart_layout import ROW_EXAMPLE, ChartRow
from agents.strategy.model import ChartCell, hand_text
from agents.strategy.notation import MOVE_BY_LETTER, ROWS_BY_KIND, SPLIT_IF_DAS, Section
from bjenv import parsing
from bjenv.checks import InputError
from bjenv.engine.hands import ACE, BUST, PAIR_ROWS, TEN, TOTAL
from bjenv.game.cards import value_name

_ALWAYS_SPLIT = (PAIR_ROWS + ACE, PAIR_ROWS + 8)
_TITLE_HINT = "; if the row is of soft totals or pairs, put a title above it that says so"

_Cell = tuple[int, int]  # a row, and the dealer's card


class ChartBuilder:
    """Joins the rows of one or more files into a chart."""

    def __init__(self) -> None:
        self._codes: dict[_Cell, str] = {}
        self._surrenders: set[_Cell] = set()
        # The other moves in a section of surrenders. They hold only where no other section has one.
        self._spare_codes: dict[_Cell, str] = {}

    def add_file(self, name: str, rows: Sequence[ChartRow]) -> list[str]:
        """Add a file's rows, and return notes on what was assumed or skipped.

        Raises:
            InputError: If a row cannot be read. The message gives its line.
        """
        default = _section_of_file(name, rows)
        rows = [dataclasses.replace(row, section=row.section or default) for row in rows]
        notes: list[str] = []
        rows = _with_cards_for_labels(rows, notes)
        # A doubled hand shows that a title only mentioned surrender, so that Y still means split.
        has_doubles = {row.section for row in rows if _has_move(row, "d")}
        skipped = []
        for row in rows:
            try:
                if not (hands := _hands(row)):
                    skipped.append(row.line)
                for hand in hands:
                    if row.section and row.section.of_surrenders:
                        self._add_surrenders(hand, row, row.section not in has_doubles, notes)
                    else:
                        self._add_moves(hand, row)
            except InputError as error:
                raise InputError(f"line {row.line}: {error}") from None
        if skipped:
            more = f", and {len(skipped) - 1} more like it" if skipped[1:] else ""
            notes.append(
                f"line {skipped[0]} is skipped{more}: no hand that is played has its total"
            )
        return notes

    def cells(self) -> tuple[ChartCell, ...]:
        """Return the chart, once every file has been added."""
        codes = self._spare_codes | self._codes
        # In most charts, Ph means to split only where split hands may double. A chart that says it
        # of aces or eights must mean "split, or else hit", as the files of bjenv 0.1 do.
        splits_have_fallbacks = any(codes.get((row, 6)) in ("ph", "ps") for row in _ALWAYS_SPLIT)
        cells = []
        for cell in sorted(codes.keys() | self._surrenders):
            code = codes.get(cell, "")
            needs_das = code == SPLIT_IF_DAS or (
                code in ("ph", "ps", "pd") and not splits_have_fallbacks
            )
            if cell in self._surrenders:
                code = "r" + code.removeprefix("r")
            moves = tuple(MOVE_BY_LETTER[letter] for letter in code.rstrip("?"))
            cells.append(ChartCell(*cell, moves, needs_das))
        return tuple(cells)

    def _add_moves(self, hand: int, row: ChartRow) -> None:
        given = sum(bool(text) for _, text in row.moves)
        if not given or (given < len(row.moves) and (hand <= PAIR_ROWS or row.is_short)):
            raise InputError(
                f"the row has {given} move{'s' * (given != 1)}, and needs one for each of the "
                f"dealer's {len(row.moves)} cards; {ROW_EXAMPLE}"
            )
        hint = _TITLE_HINT if row.label.isdigit() else ""
        for up, code in _codes(hand, row).items():
            cell = _cell_name(hand, up)
            if hand <= PAIR_ROWS and (not code or "p" in code):
                text = parsing.quoted(dict(row.moves)[up])
                raise InputError(f"{cell} is not a pair, so it cannot be {text}{hint * bool(code)}")
            if self._codes.setdefault((hand, up), code) != code:
                raise InputError(f"{cell} was given another move before{hint}")

    def _add_surrenders(self, hand: int, row: ChartRow, yes: bool, notes: list[str]) -> None:
        """Add a row of a section of surrenders. `yes` is whether Y means to surrender."""
        codes = _codes(hand, row)
        first_up, first_text = row.moves[0]
        if row.is_short and first_text and first_up < TEN and first_up != ACE:
            raise InputError("the row lacks its blank cells, so its columns cannot be told")
        if set(codes.values()) == {"", "s"}:
            notes.append(f"line {row.line}: S is read as surrender, because of the title above it")
            codes = {up: code and "r" for up, code in codes.items()}
        for up, code in codes.items():
            if code.startswith("r") or (yes and dict(row.moves)[up] in notation.YES):
                self._surrenders.add((hand, up))
                code = code[1:]
            if (code and "p" not in code) or (hand > PAIR_ROWS and (code or not yes)):
                self._spare_codes[hand, up] = code


def _codes(hand: int, row: ChartRow) -> dict[int, str]:
    """Return a row's code for each up card. Columns of one value, such as 10 and K, must agree."""
    codes: dict[int, str] = {}
    for up, text in row.moves:
        cell = _cell_name(hand, up)
        if (code := notation.move_code(text)) is None:
            raise InputError(f"{parsing.quoted(text)} for {cell} is not H, S, D, Ds, P or R")
        if codes.setdefault(up, code) != code:
            raise InputError(f"the columns for {cell} have different moves, and must agree")
    return codes


def _hands(row: ChartRow) -> list[int]:
    """Return the hands of a row, or none if it is only there to fill a table."""
    hands = notation.hand_rows(row.label, _kind(row))
    codes = {notation.move_code(text) for _, text in row.moves}
    # Moves that vary above 21 show a private numbering of the hands.
    is_private = row.label.isdigit() and int(row.label) >= BUST and len(codes) > 1 and not hands
    if hands is None or is_private:
        hand = parsing.quoted(row.label)
        raise InputError(f"{hand} is not a hand such as 12, A,7 or 8,8; {ROW_EXAMPLE}")
    is_filler = all(TOTAL[hand] == 21 for hand in hands) and codes in ({""}, {None})
    return [] if is_filler else hands


def _section_of_file(name: str, rows: Sequence[ChartRow]) -> Section:
    """Return the section of the rows above any title, which a name such as soft.csv may tell."""
    section = notation.section_of_file(name)
    if not section or any(row.section for row in rows):
        return Section()
    # A file that spells its soft totals or pairs out has bare numbers for its hard totals.
    spelled_out = {hand for row in rows for hand in notation.hand_rows(row.label) or ()}
    is_whole_chart = spelled_out - {*ROWS_BY_KIND["hard"], PAIR_ROWS + ACE, PAIR_ROWS + 2}
    return Section() if is_whole_chart and not section.of_surrenders else section


def _with_cards_for_labels(rows: list[ChartRow], notes: list[str]) -> list[ChartRow]:
    """Spell out the labels whose meaning depends on the other rows."""
    numbered = {kind: [r for r in rows if _kind(r) == kind and _number(r)] for kind in ROWS_BY_KIND}
    labels: dict[ChartRow, str] = {}

    soft = numbered["soft"]
    if len(set(map(_number, soft))) > 1 and max(map(_number, soft)) <= TEN:
        labels |= {row: f"a,{value_name(_number(row))}" for row in soft}
        notes.append(f"line {soft[0].line}: soft hands are read by the card beside the ace")

    pairs = [row for row in numbered["pair"] if _number(row) <= BUST]
    if any(11 < _number(row) < BUST and _has_move(row, "p") for row in pairs):
        for row in pairs:
            value, is_odd = divmod(_number(row), 2)
            labels[row] = "bust" if is_odd else f"pair {value}"
        notes.append(f"line {pairs[0].line}: pairs are read by their totals, so 16 is 8,8")

    # Straight after 21, 22 is a total. Elsewhere, and in a chart with 33, it is a pair of twos.
    for before, row in itertools.pairwise([] if "33" in (r.label for r in rows) else rows):
        follows_21 = before.label == "21" or (before.label == "22" and before in labels)
        if row.label == "22" and follows_21 and not _has_move(row, "p"):
            labels.setdefault(row, "bust")
    return [dataclasses.replace(row, label=labels.get(row, row.label)) for row in rows]


def _kind(row: ChartRow) -> str:
    return row.section.kind if row.section else "hard"


def _number(row: ChartRow) -> int:
    """Return a row's label if that is a bare number, and else 0."""
    return int(row.label) if re.fullmatch("[0-9]{1,2}", row.label) else 0


def _has_move(row: ChartRow, letter: str) -> bool:
    is_mark = row.section is not None and row.section.of_surrenders and letter == "p"
    return not is_mark and any(letter in (notation.move_code(t) or "") for _, t in row.moves)


def _cell_name(hand: int, up: int) -> str:
    return f"{hand_text(hand)} v {value_name(up)}"
