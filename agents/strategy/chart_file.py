"""Reading a strategy chart from a CSV file, or from lines that were pasted from elsewhere.

Each line is a heading with the dealer's cards, a row of moves, an index play, a setting or a title.
A title such as "Soft totals" says what kind of hand the rows below it hold. The regular expressions
match text that `parsing.normalize` has put in lower case, unless they ignore case.
"""

import csv
import re
from dataclasses import dataclass, field

from agents.strategy.model import ChartCell, Deviation, hand_text
from agents.strategy.notation import (
    PLAY_EXAMPLE,
    ROWS_BY_KIND,
    add_deviation,
    hand_rows,
    parse_card_value,
    read_deviations,
    read_insurance,
)
from bjenv import parsing
from bjenv.checks import InputError
from bjenv.engine.hands import ACE, PAIR_ROWS
from bjenv.engine.state import DOUBLE, HIT, SPLIT, STAND, SURRENDER
from bjenv.game.cards import value_name

COUNT_SETTINGS = ("count", "true_count", "deck_estimate", "start")  # they go with the index plays
_ROW_EXAMPLE = "write a row as 12,H,H,S,S,S,H,H,H,H,H"
_DEFAULT_UP_CARDS = [*range(2, 11), ACE]
_COLUMNS = len(_DEFAULT_UP_CARDS)
_ALWAYS_SPLIT = (PAIR_ROWS + ACE, PAIR_ROWS + 8)

# A cell is reduced to a code, which has a letter for each of its moves, best first.
_MOVE_BY_LETTER = {"s": STAND, "h": HIT, "d": DOUBLE, "p": SPLIT, "r": SURRENDER, "u": SURRENDER}
_SPLIT_IF_DAS = "p?"  # the code of Y/N
_CODE_BY_WORD = {
    "hit": "h",
    **dict.fromkeys(["stand", "stay", "st"], "s"),
    **dict.fromkeys(["double", "doubledown", "dd", "dbl"], "d"),
    **dict.fromkeys(["split", "sp", "y", "yes"], "p"),
    **dict.fromkeys(["surrender", "sur", "su"], "r"),
    **dict.fromkeys(["n", "no", "-"], ""),
}
_VALID_CODE = re.compile(r"[ru]?(p?d?|dp)[hs]?")  # "h", "ds", "rph", or "" for no move
_CONTAINS_PLAY = re.compile(  # "index,16 v 10: stand from 0", "insurance from 3"
    r"\w vs?\.? \w+\b.*\b(from|below) [-+]?\d|insur\w+ from [-+]?\d"
)
_MEANT_AS_PLAY = re.compile(r"^\W*play| v ", re.IGNORECASE)  # "Play,...", "16 v 10 stnd"
# Titles that name no section, whatever else they say: "dealer hits soft 17", "p = split".
_RULE_OR_LEGEND = re.compile(r"\d|=|dealer (hit|stand)|\bdouble\b|strategy")


@dataclass
class ChartFile:
    """The contents of a chart file. `settings` holds the text of any `COUNT_SETTINGS`."""

    cells: tuple[ChartCell, ...] = ()
    deviations: list[Deviation] = field(default_factory=list)
    insure: float | None = None
    settings: dict[str, str] = field(default_factory=dict)


def read_chart(text: str) -> ChartFile:
    """Read a chart file's text.

    Raises:
        InputError: If it has no row, or a line cannot be read. The message gives that line.
    """
    reader = _ChartReader()
    for number, line in enumerate(text.splitlines(), 1):
        try:
            reader.read_line(_split_fields(line))
        except InputError as error:
            example = PLAY_EXAMPLE if _MEANT_AS_PLAY.search(line) else _ROW_EXAMPLE
            raise InputError(f"line {number}: {error}; {example}") from None
    return reader.finish()


class _ChartReader:
    """Collects a chart line by line, and tracks the current section and order of columns."""

    def __init__(self) -> None:
        self._chart = ChartFile()
        self._up_cards = _DEFAULT_UP_CARDS
        self._kind = "hard"
        self._in_surrender_section = False  # there, rows only add surrenders to other cells
        self._codes: dict[tuple[int, int], str] = {}  # by row and up card
        self._surrenders: set[tuple[int, int]] = set()

    def read_line(self, fields: list[str]) -> None:
        """Decide what kind of line this is, and read it."""
        filled = [text for text in fields if text]
        is_blank_or_rule = not "".join(filled).strip("-:")  # as under a Markdown table's heading
        if is_blank_or_rule or filled[0].startswith(("#", "sep=")):
            return
        up_cards = [parse_card_value(text) for text in filled[-_COLUMNS:]]
        label = filled[0].strip(".:")
        if set(up_cards) == set(_DEFAULT_UP_CARDS):
            self._up_cards = [up for up in up_cards if up]
            self._read_title(" ".join(filled[:-_COLUMNS]))
        elif label == "play" and len(filled) > 1:
            self._read_play(",".join(filled[1:]))
        elif label in COUNT_SETTINGS and len(filled) == 2:
            self._chart.settings[label] = filled[1]
        elif _CONTAINS_PLAY.search(",".join(filled)):  # a play must not pass for a title
            self._read_play(",".join(filled))
        else:
            self._read_row_or_title(fields, filled)

    def finish(self) -> ChartFile:
        """Return the chart, once every line has been read."""
        if not self._codes:
            raise InputError(f"it has no row of a chart; {_ROW_EXAMPLE}")
        # In most charts, Ph means to split only where split hands may double. A chart that says it
        # of aces or eights must mean "split, or else hit", as the files of bjenv 0.1 do.
        splits_have_fallbacks = any(
            self._codes.get((row, 6)) in ("ph", "ps") for row in _ALWAYS_SPLIT
        )
        self._chart.cells = tuple(
            self._build_cell(row, up, splits_have_fallbacks)
            for row, up in sorted(self._codes.keys() | self._surrenders)
        )
        return self._chart

    def _build_cell(self, row: int, up: int, splits_have_fallbacks: bool) -> ChartCell:
        code = self._codes.get((row, up), "")
        needs_das = code == _SPLIT_IF_DAS or (
            code in ("ph", "ps", "pd") and not splits_have_fallbacks
        )
        if (row, up) in self._surrenders:
            code = "r" + code.lstrip("ru")
        # A bare D falls back on hitting. So does a bare R in the row of a total.
        is_bare_surrender = code in ("r", "u") and (row, up) in self._codes
        if code.endswith("d") or (is_bare_surrender and row <= PAIR_ROWS):
            code += "h"
        moves = tuple(_MOVE_BY_LETTER[letter] for letter in code.rstrip("?"))
        return ChartCell(row, up, moves, needs_das)

    def _read_title(self, title: str) -> None:
        """Start a section, if the title names exactly one."""
        if _RULE_OR_LEGEND.search(title):
            return
        words = title.replace("split", "pair")
        sections = [name for name in (*ROWS_BY_KIND, "surrender") if name in words]
        if len(sections) == 1:
            self._in_surrender_section = sections[0] == "surrender"
            self._kind = "hard" if self._in_surrender_section else sections[0]

    def _read_play(self, text: str) -> None:
        if (index := read_insurance(text)) is not None:
            self._chart.insure = index
            return
        for play in read_deviations(text):
            self._chart.deviations = add_deviation(self._chart.deviations, play)

    def _read_row_or_title(self, fields: list[str], filled: list[str]) -> None:
        if len(filled) > _COLUMNS and all(map(_is_move, filled[-_COLUMNS:])):
            fields = filled  # the row is complete, so its empty fields are only spacing
        if sum(map(_is_move, fields)) >= _COLUMNS / 2 or self._read_label(filled[:1]):
            self._read_row(fields)
        elif sum(parse_card_value(text) is not None for text in filled) >= _COLUMNS / 2:
            raise InputError("a heading needs each dealer's card once, from 2 to 10 and A")
        else:
            self._read_title(" ".join(filled))

    def _read_row(self, fields: list[str]) -> None:
        label_end = self._find_label_end(fields)
        label, cells = fields[:label_end], fields[label_end:]
        if not (rows := self._read_label(label)):
            hand = parsing.quoted(" ".join(text for text in label if text))
            raise InputError(f"{hand} is not a hand such as 12, A,7 or 8,8")
        given = sum(map(bool, cells))
        is_full_pair_row = rows[0] > PAIR_ROWS and len(cells) >= _COLUMNS
        blanks_allowed = self._in_surrender_section or is_full_pair_row
        if any(cells[_COLUMNS:]) or (given < _COLUMNS and not blanks_allowed):
            raise InputError(f"the row has {given} moves, and needs one for each of ten cards")
        for up, text in zip(self._up_cards, cells, strict=False):
            for row in rows:
                self._read_cell(row, up, text)

    def _find_label_end(self, fields: list[str]) -> int:
        """Return the number of fields in a row's label.

        A label such as A,7 takes two fields if it has no quotes, and blank cells may follow it.
        """
        first_move = next((i for i, text in enumerate(fields) if _is_move(text)), len(fields))
        for end in range(first_move, 0, -1):
            if fields[end - 1] and self._read_label(fields[:end]):
                return end
        return first_move

    def _read_label(self, fields: list[str]) -> list[int]:
        """Return the rows that a label names. A first field such as "soft" starts that section."""
        words = [text for text in fields if text]
        if len(words) > 1 and words[0].removesuffix("s") in ROWS_BY_KIND:
            self._kind = words.pop(0).removesuffix("s")
            self._in_surrender_section = False
        return hand_rows(",".join(words), self._kind) or hand_rows(" ".join(words), self._kind)

    def _read_cell(self, row: int, up: int, text: str) -> None:
        cell = f"{hand_text(row)} v {value_name(up)}"
        code = _cell_code(text)
        if code is None:
            raise InputError(f"{parsing.quoted(text)} for {cell} is not H, S, D, Ds, P or R")
        if self._in_surrender_section:
            if code.startswith(("r", "u")) or text in ("y", "yes"):
                self._surrenders.add((row, up))
        elif row <= PAIR_ROWS and (not code or "p" in code):
            raise InputError(f"{cell} is not a pair, so it cannot be {parsing.quoted(text)}")
        elif self._codes.setdefault((row, up), code) != code:
            raise InputError(f"{cell} was given another move above")


def _split_fields(line: str) -> list[str]:
    """Split a line at its own separator, because the parts of a pasted chart may differ."""
    line = parsing.straighten_quotes(line).strip(" |")
    separators = [separator for separator in "\t;|" if separator in line]
    if line.count(",") >= _COLUMNS - 1:  # fewer commas may belong to a hand, such as A,7
        separators.append(",")
    if not separators and len(line.split()) >= _COLUMNS:
        fields = line.split()
    else:
        separator = max(separators, key=line.count, default=",")
        fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    # In a spreadsheet, a leading apostrophe marks a field as text.
    return [parsing.normalize(text).removeprefix("'") for text in fields]


def _cell_code(text: str) -> str | None:
    """Return the code of a cell such as "d/s" or "hit", or None if the text is not a cell."""
    text = text.replace(" ", "").replace("*", "")
    if text == "y/n":
        return _SPLIT_IF_DAS
    code = "".join(_CODE_BY_WORD.get(word, word) for word in text.split("/"))
    return code if _VALID_CODE.fullmatch(code) else None


def _is_move(text: str) -> bool:
    return bool(text) and _cell_code(text) is not None
