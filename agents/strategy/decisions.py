"""The last stage of reading a strategy: from its cells and plays to a chart and deviations."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence

from agents.simulator.policy import MAX_INDEXES
from agents.strategy import notation, plays
from agents.strategy.model import ChartCell, CountingMethod, Deviation, hand_text, total_row
from agents.strategy.notation import BY_DAS, IF_DAS, MOVE_BY_LETTER, ROWS_BY_KIND, UP_CARDS
from agents.strategy.plays import PLAY_EXAMPLE, Record
from agents.strategy.tables import Contents
from bjenv import parsing
from bjenv.checks import InputError, located
from bjenv.engine.hands import ACE, BUST, PAIR_ROWS, SOFT_ROWS, TEN, TOTAL
from bjenv.engine.state import DOUBLE, HIT, SPLIT, STAND, SURRENDER
from bjenv.game.cards import value_name
from bjenv.game.rules import Rules
from bjenv.solver.deals import basic_strategy_scores

_KIND_HINT = "write a soft total as A,7 and a pair as 8,8, or put a title such as Soft above them"
_ALWAYS_SPLIT, _NEVER_SPLIT = (PAIR_ROWS + ACE, PAIR_ROWS + 8), (PAIR_ROWS + 5, PAIR_ROWS + TEN)
_RIVALS = ({HIT, STAND}, {HIT, DOUBLE})
_Cell = tuple[int, int]  # a row, and the dealer's card


class ChartBuilder:
    """Joins the decisions of one or more files into a chart and its index plays."""

    def __init__(self, counting: CountingMethod) -> None:
        self.deviations: list[Deviation] = []
        self._counting = counting
        self._codes: dict[_Cell, tuple[str, Record]] = {}
        self._surrenders: dict[_Cell, tuple[str, Record]] = {}  # the cells under Surrender
        self._plays_by_total: dict[_Cell, list[Deviation]] = defaultdict(list)
        self._index_cells: set[_Cell] = set()

    def add_file(self, file: Contents) -> None:
        labels = _spelled_out(file.decisions)
        for record in file.decisions:
            with located(record.place):
                for cell in _cells(record, labels):
                    if record.counts:
                        self._add_play(cell, record)
                    elif plays.is_index(record.move) and record.move not in file.keys:
                        move, count = plays.move_and_count(record.move)
                        self._add_play(cell, record._replace(move=move, counts=count))
                        self._index_cells.add(cell)
                    else:
                        self._add_move(cell, _code(record.move, cell, file), record)

    def cells(self) -> tuple[ChartCell, ...]:
        """Return the chart, once every file has been added."""
        self._refuse_doubts()
        codes = {cell: code for cell, (code, _) in self._codes.items()}
        rows, given = {row for row, _ in codes}, codes.keys() | self._index_cells
        # Pairs with no row play by their totals. But pair rows without aces or eights are only
        # exceptions to basic strategy, whose other splits then stay.
        pairs = set(_NEVER_SPLIT) if max(rows, default=0) > PAIR_ROWS else set()
        if rows >= notation.TOTALS or rows & {*_ALWAYS_SPLIT}:
            pairs = set(ROWS_BY_KIND["pair"])
        for pair in pairs - {row for row, _ in given}:
            codes |= {(pair, up): "" for row, up in given if row == total_row(pair) and row in rows}
        for cell, (code, _) in self._surrenders.items():
            if code.startswith("r"):
                codes[cell] = "r" + codes.get(cell, code).removeprefix("r")
            elif code or cell[0] <= PAIR_ROWS:
                codes.setdefault(cell, code)
        # In most charts, Ph means to split only where split hands may double. A chart that says it
        # of aces or eights must mean "split, or else hit", as the files of bjenv 0.1 do.
        is_fallback = any(codes.get((row, 6)) in ("ph", "ps") for row in _ALWAYS_SPLIT)
        cells = []
        for cell, code in sorted(codes.items()):
            needs_das = IF_DAS in code or (code in BY_DAS and not is_fallback)
            moves = tuple(MOVE_BY_LETTER[letter] for letter in code if letter.isalpha())
            cells.append(ChartCell(*cell, moves, needs_das))
        return tuple(cells)

    def _add_move(self, cell: _Cell, code: str, record: Record) -> None:
        codes, (row, up) = self._codes, cell
        if record.section.of_surrenders:
            codes, code = self._surrenders, "r" if record.move in notation.YES else code
            if code == "r" and row > PAIR_ROWS and 2 <= up <= 6:
                raise InputError("it surrenders a pair to a low card; put the title Pairs above it")
        if row <= PAIR_ROWS and ("p" in code or (not code and codes is self._codes)):
            text = parsing.quoted(record.move)
            raise InputError(f"{_name(cell)} is not a pair, so it cannot be {text}; {_KIND_HINT}")
        other_code, other = codes.setdefault(cell, (code, record))
        if code != other_code:
            raise InputError(
                f"two {'columns' if other.place == record.place else 'rows'} give "
                f"{'hard ' * (row <= BUST)}{hand_text(row)} different moves against "
                f"{value_name(up)}, here and in {other.place}; leave one out, or {_KIND_HINT}"
            )

    def _add_play(self, cell: _Cell, record: Record) -> None:
        (row, up), word = cell, plays.without_remarks(record.move)
        code = "" if word in ("", *notation.YES) else notation.move_code(word) or None
        if code is None:
            raise InputError(f"{parsing.quoted(word)} is not a move to make; {PLAY_EXAMPLE}")
        # An index with no move has the one that it has in the Illustrious 18, or the Fab 4.
        usual = SPLIT if row > PAIR_ROWS else STAND if 12 <= row <= BUST else DOUBLE
        usual = SURRENDER if record.section.of_surrenders else usual
        move = MOVE_BY_LETTER[code[0]] if code else usual
        # A rising count calls for fewer hits, and more of everything else. So a hit is the move
        # for low counts, and so is a stand that replaces a double or a split.
        is_down = move == HIT or (move == STAND and row > BUST and "-" in record.counts)
        with located(_name(cell), PLAY_EXAMPLE):
            low, high = plays.count_range(record.counts, self._counting, is_down)
        play = Deviation(*cell, move, low, high)
        if not code and math.isinf(low):  # the hand departs from the move for high counts
            is_hit = row <= BUST and move != SURRENDER
            play = Deviation(*cell, HIT, high=high) if is_hit else Deviation(*cell, move, high)
        # With these hands, a high count may call for another move than the usual one.
        is_unusual = row == PAIR_ROWS + 5 or 17 <= row <= BUST
        is_unusual |= row in (PAIR_ROWS + 8, SOFT_ROWS + 18) and up in (9, TEN, ACE)
        if is_unusual and not code and low > 0 and move != SURRENDER:
            raise InputError(f"the index of {_name(cell)} needs its move, as in S 4+ or D 4+")
        others = self._plays_by_total[total_row(row), up]
        if play in others:
            return
        if old := next((p for p in others if p.row == play.row and _contradict(p, play)), None):
            raise InputError(f'"{play}" contradicts "{old}"; give each count one move')
        if len({index for each in [*others, play] for index in each.indexes}) > MAX_INDEXES:
            raise InputError(f"a hand may have at most {MAX_INDEXES} indexes against one card")
        others.append(play)
        self.deviations.append(play)

    def _refuse_doubts(self) -> None:
        """Refuse a chart that lacks a title, a key or a heading, and seems to need one."""
        has_soft_rows = any(row in ROWS_BY_KIND["soft"] for row, _ in self._codes)
        ace_first_gain, place = 0, ""  # how many more cells would agree with basic strategy
        for (row, up), (code, record) in self._codes.items():
            is_bare = not (record.section.kind or has_soft_rows or "h" in record.hand)
            if is_bare and "d" in code and 12 < row <= BUST:
                raise InputError(f"{record.place}: it doubles hard {row}; {_KIND_HINT}, or Hard")
            if code and not record.has_heading:
                best = basic_strategy_scores(Rules())[row].argmax(axis=1).tolist()
                move, shifted = MOVE_BY_LETTER[code[0]], UP_CARDS[UP_CARDS.index(up) - 1]
                ace_first_gain += (best[shifted] == move) - (best[up] == move)
                place = place or record.place
        if ace_first_gain > 1:  # a row that is shifted differs in two cells or more
            raise InputError(
                f"{place}: the columns may begin with the ace or with 2; put a heading above them, "
                "either Hand,A,2,3,4,5,6,7,8,9,10 or Hand,2,3,4,5,6,7,8,9,10,A"
            )
        marks = {code: record.place for code, record in self._surrenders.values() if code}
        if marks.keys() == {"s"}:
            raise InputError(f"{marks['s']}: S may be stand or surrender; write R for a surrender")


def _spelled_out(records: Sequence[Record]) -> dict[tuple[str, str], str]:
    """Return what bare numbers mean. Under Pairs, 8 is 8,8, but 4,4 in a chart that has a 16."""
    numbers = defaultdict(set)
    for record in records:
        if re.fullmatch("[0-9]{1,2}", record.hand):
            numbers[record.section.kind].add(int(record.hand))
    labels = {("aces", total): "a,a" for total in ("1", "2", "11", "12", "22")}
    if max(numbers["soft"], default=0) <= TEN:
        labels |= {("soft", str(card)): f"a,{value_name(card)}" for card in range(1, 11)}
    if (numbers["pair"] | numbers["aces"]) & {*range(12, 21)}:
        labels |= {("pair", str(total)): f"pair {total / 2:g}" for total in range(1, 23)}
    for kind in ("", "hard", "soft"):  # beside 21, 22 is a total, unless the chart has 33 for 3,3
        if 21 in numbers[kind] and 33 not in numbers[kind]:
            labels[kind, "22"] = "bust"
    return labels


def _cells(record: Record, labels: dict[tuple[str, str], str]) -> list[_Cell]:
    """Return the cells that a record is about, or none if it is only there to fill a table."""
    kind = record.section.kind
    rows = notation.hand_rows(labels.get((kind, record.hand), record.hand), kind)
    # Moves other than standing above 21 show a private numbering of the hands.
    is_private = re.fullmatch("2[3-9]|3.", record.hand) and notation.move_code(record.move) != "s"
    if rows is None or (not rows and (record.counts or is_private)):
        raise InputError(f"{parsing.quoted(record.hand)} is not a hand such as 12, A,7 or 8,8")
    if not (ups := notation.dealer_cards(record.dealer)):
        raise InputError(f"{parsing.quoted(record.dealer)} is not a dealer's card: 7, A or 2-6")
    return [(row, up) for row in rows for up in ups if record.move != "-" or TOTAL[row] != 21]


def _code(text: str, cell: _Cell, file: Contents) -> str:
    usual = notation.move_code(text)
    code, *others = file.keys.get(text, [usual])
    if code is None or others:
        cause = "has a key that gives it no one meaning" if text in file.keys else "is not a move"
        raise InputError(
            f"{parsing.quoted(text)} for {_name(cell)} {cause}; write H, S, Dh, Ds, P, R, Ph to "
            "split only where split hands may double, or an index such as 4+, or give it one key "
            'line that names only moves, such as "X = double, otherwise hit"'
        )
    # A key such as "Ds = double" only leaves the rest unsaid.
    return usual if code and usual and usual.startswith(code) else code


def _contradict(first: Deviation, second: Deviation) -> bool:
    """Return whether two plays for one hand leave the move at some count in doubt."""
    later, sooner = sorted((first, second), key=lambda play: play.move)  # as they are decided
    # Under a total's double or surrender, another play is for the hands of three cards. Only a hit
    # competes with the double itself.
    is_fallback = later.row <= PAIR_ROWS and {later.move, sooner.move} not in _RIVALS
    is_exception = sooner.move > HIT and later.low < sooner.low and sooner.high <= later.high
    overlap = max(first.low, second.low) < min(first.high, second.high)
    is_in_doubt = overlap and not (is_fallback or is_exception)
    return is_in_doubt or first.move == second.move


def _name(cell: _Cell) -> str:
    return f"{hand_text(cell[0])} v {value_name(cell[1])}"
