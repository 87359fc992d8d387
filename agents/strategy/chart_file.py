"""A chart in a CSV file, as people save or paste it."""

import csv
import re
from dataclasses import dataclass, field

from agents.strategy.model import ChartCell, Deviation, hand_text
from agents.strategy.notation import (
    PLAY_EXAMPLE,
    ROWS_BY_KIND,
    add_deviation,
    card_value,
    hand_rows,
    insurance_index,
    read_deviations,
)
from bjenv import parsing
from bjenv.checks import InputError
from bjenv.engine.hands import ACE, PAIR_ROWS
from bjenv.engine.state import DOUBLE, HIT, SPLIT, STAND, SURRENDER
from bjenv.game.cards import value_name

EXAMPLE = "write a row as 12,H,H,S,S,S,H,H,H,H,H"
SETTINGS = ("count", "true_count", "deck_estimate", "start")  # lines that go with index plays
_USUAL_UPS = [*range(2, 11), ACE]
_LETTERS = {"s": STAND, "h": HIT, "d": DOUBLE, "p": SPLIT, "r": SURRENDER, "u": SURRENDER}
_SPELLINGS = {
    "hit": "h",
    "stand": "s",
    "stay": "s",
    "st": "s",
    "double": "d",
    "doubledown": "d",
    "dd": "d",
    "dbl": "d",
    "split": "p",
    "sp": "p",
    "y": "p",
    "yes": "p",
    "surrender": "r",
    "sur": "r",
    "su": "r",
    "n": "",
    "no": "",
    "-": "",
}
_LIKE_A_PLAY = re.compile(r"\w vs?\.? \w+\b.*\b(from|below) [-+]?\d|insur\w+ from [-+]?\d")
_ALWAYS_SPLIT = (PAIR_ROWS + ACE, PAIR_ROWS + 8)


@dataclass
class ChartFile:
    cells: tuple[ChartCell, ...] = ()
    deviations: list[Deviation] = field(default_factory=list)
    insure: float | None = None
    settings: dict[str, str] = field(default_factory=dict)


def read_chart(text: str) -> ChartFile:
    reader = _ChartReader()
    for number, line in enumerate(text.splitlines(), 1):
        try:
            reader.read(_fields(line))
        except InputError as error:
            example = PLAY_EXAMPLE if re.search(r"(?i)^\W*play| v ", line) else EXAMPLE
            raise InputError(f"line {number}: {error}; {example}") from None
    return reader.chart()


def _fields(line: str) -> list[str]:
    """Each line shows its own separator, as pasted parts may differ."""
    plain = parsing.straighten_quotes(line).strip(" |")
    marks = [mark for mark in "\t;|," if plain.count(mark) >= (9 if mark == "," else 1)]
    if not marks and len(plain.split()) >= 10:
        fields = plain.split()
    else:
        mark = max(marks, key=plain.count, default=",")
        fields = next(csv.reader([plain], delimiter=mark, skipinitialspace=True), [])
    return [parsing.normalize(each).removeprefix("'") for each in fields]


def _letters(text: str) -> str | None:
    """A cell's moves in order. "" is no move, and None no cell."""
    plain = re.sub(r"[ *]", "", text)
    if plain == "y/n":
        return "p?"
    letters = "".join(_SPELLINGS.get(part, part) for part in plain.split("/"))
    return letters if re.fullmatch(r"[ru]?(p?d?|dp)[hs]?", letters) else None


class _ChartReader:
    def __init__(self) -> None:
        self._chart, self._kind, self._ups = ChartFile(), "hard", _USUAL_UPS
        self._surrendering = False  # under a title that says so, rows only add surrenders
        self._cells: dict[tuple[int, int], str] = {}
        self._surrenders: set[tuple[int, int]] = set()

    def read(self, fields: list[str]) -> None:
        filled = [each for each in fields if each]
        if not filled or filled[0].startswith(("#", "sep=")) or not "".join(filled).strip("-:"):
            return
        ups = [card_value(each) for each in filled[-10:]]
        if set(ups) == set(_USUAL_UPS):
            self._ups = [up for up in ups if up]
            self._take_title(" ".join(filled[:-10]))
        elif (label := filled[0].strip(".:")) == "play" and len(filled) > 1:
            self._take_play(",".join(filled[1:]))
        elif label in SETTINGS and len(filled) == 2:
            self._chart.settings[label] = filled[1]
        elif _LIKE_A_PLAY.search(text := ",".join(filled)):  # it must not pass for a title
            self._take_play(text)
        else:
            self._take_row(fields, filled)

    def chart(self) -> ChartFile:
        if not self._cells:
            raise InputError(f"it has no row of a chart; {EXAMPLE}")
        # Most charts mean by Ph to split only where split hands may double. One that says it of
        # aces or eights gives the fallback, as bjenv 0.1 did.
        falls_back = any(self._cells.get((row, 6)) in ("ph", "ps") for row in _ALWAYS_SPLIT)
        cells = []
        for row, up in self._cells.keys() | self._surrenders:
            letters = self._cells.get((row, up), "")
            needs_das = letters == "p?" or (letters in ("ph", "ps", "pd") and not falls_back)
            if (row, up) in self._surrenders:
                letters = "r" + letters.lstrip("ru")
            if letters.endswith("d") or (letters in ("r", "u") and (row, up) in self._cells):
                letters += "h" if row <= PAIR_ROWS or letters.endswith("d") else ""
            moves = tuple(_LETTERS[letter] for letter in letters.rstrip("?"))
            cells.append(ChartCell(row, up, moves, needs_das))
        self._chart.cells = tuple(sorted(cells, key=lambda cell: (cell.row, cell.up)))
        return self._chart

    def _take_title(self, title: str) -> None:
        kinds = [kind for kind in ROWS_BY_KIND if kind in title.replace("split", "pair")]
        # "Dealer hits soft 17" is about the table, and a legend names every move.
        if re.search(r"\d|=|dealer (hit|stand)|\bdouble\b|strategy", title):
            return
        if len(kinds) + ("surrender" in title) == 1:
            self._kind, self._surrendering = next(iter(kinds), "hard"), not kinds

    def _take_play(self, text: str) -> None:
        if (index := insurance_index(text)) is not None:
            self._chart.insure = index
            return
        for play in read_deviations(text):
            self._chart.deviations = add_deviation(self._chart.deviations, play)

    def _take_row(self, fields: list[str], filled: list[str]) -> None:
        if len(filled) > 10 and all(_letters(each) is not None for each in filled[-10:]):
            fields = filled  # so that an empty column does no harm
        is_move = [bool(each) and _letters(each) is not None for each in fields]
        if sum(is_move) < 5 and not self._rows(filled[:1]):
            if sum(card_value(each) is not None for each in filled) >= 5:
                raise InputError("a heading needs each dealer's card once, from 2 to 10 and A")
            self._take_title(" ".join(filled))
            return
        start = self._first_cell(fields, is_move)
        label = [each for each in fields[:start] if each]
        if not (rows := self._rows(label)):
            raise InputError(
                f"{parsing.quoted(' '.join(label))} is not a hand such as 12, A,7 or 8,8"
            )
        cells = fields[start:]
        given = sum(map(bool, cells))
        blanks_allowed = self._surrendering or (rows[0] > PAIR_ROWS and len(cells) >= 10)
        if any(cells[10:]) or (given < 10 and not blanks_allowed):
            raise InputError(f"the row has {given} moves, and needs one for each of ten cards")
        for up, text in zip(self._ups, cells, strict=False):
            for row in rows:
                self._take_cell(row, up, text)

    def _first_cell(self, fields: list[str], is_move: list[bool]) -> int:
        first = is_move.index(True) if any(is_move) else len(fields)
        # A label such as A,7 with no quotes takes two fields, and blank cells may come first.
        for start in range(min(first, len(fields)), 0, -1):
            if fields[start - 1] and self._rows([each for each in fields[:start] if each]):
                return start
        return first

    def _rows(self, label: list[str]) -> list[int]:
        if len(label) > 1 and label[0].removesuffix("s") in ROWS_BY_KIND:
            self._kind, self._surrendering, label = label[0].removesuffix("s"), False, label[1:]
        return hand_rows(",".join(label), self._kind) or hand_rows(" ".join(label), self._kind)

    def _take_cell(self, row: int, up: int, text: str) -> None:
        where, letters = f"{hand_text(row)} v {value_name(up)}", _letters(text)
        if letters is None:
            raise InputError(f"{parsing.quoted(text)} for {where} is not H, S, D, Ds, P or R")
        if self._surrendering:
            if letters[:1] in ("r", "u") or text in ("y", "yes"):
                self._surrenders.add((row, up))
        elif row <= PAIR_ROWS and (not letters or "p" in letters):
            raise InputError(f"{where} is no pair, so it cannot be {parsing.quoted(text)}")
        elif self._cells.setdefault((row, up), letters) != letters:
            raise InputError(f"{where} was given another move above")
