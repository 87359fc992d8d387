"""The second stage of reading a chart: finding the layout of the cells from `chart_cells.py`.

Every line is a heading, a row, a play, a setting or a title. One that looks like data and is none
of those is refused. `chart_file.py` then works out what the rows mean.

There are two kinds of heading. A *grid* has a column for each of the dealer's cards. A *list* has
named columns, such as "hand, dealer, move", and each of its lines is one cell or one index play.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from agents.strategy import notation, plays
from agents.strategy.chart_cells import (
    COLUMNS,
    HAND_V_CARD,
    column_role,
    column_roles,
    dealer_card,
    find_label,
    is_hand,
    is_move,
    is_section_cell,
    split_cells,
    with_label_apart,
)
from agents.strategy.notation import MOVE_NAME, Section
from bjenv import parsing
from bjenv.checks import InputError
from bjenv.engine.hands import ACE, TEN
from bjenv.toml_reader import Entry

COUNT_SETTINGS = ("count", "true_count", "deck_estimate", "start")  # they go with the index plays
ROW_EXAMPLE = "write a row as 12,H,H,S,S,S,H,H,H,H,H"
_HEADING_ERROR = "a heading needs each dealer's card, from 2 to 10 and A"
_DEFAULT_UP_CARDS = (*range(2, 11), ACE)
_HALF_A_ROW = COLUMNS // 2

_SETTING_NAMES = {
    "count": "count(?:ing)?(?: system)?|system",
    "true_count": "true[ _-]count",
    "deck_estimate": "deck[ _-]estimate",
    "start": "(?:running count )?start|irc|initial running count",
}
_SETTING = re.compile(rf"({'|'.join(_SETTING_NAMES.values())})\.?(:? ?,| ?[:=]) ?(.+)")
_A_COUNT = re.compile(r"(?<![\w-])[-+]\d|\b\d\+|\b(?:from|at|tc|below) \d\b|[<>≤≥]=? ?\d\b")
_DEPENDS_ON_COUNT = re.compile(r"\b(?:hit|stand|double|split|surrender|bet)s?\b")
_INSTRUCTION = re.compile(rf"\b(?:always|never) {MOVE_NAME}|^{MOVE_NAME} .*\d against")


@dataclass(frozen=True)
class ChartRow:
    """The moves for one hand, as they are written."""

    line: int
    section: Section | None  # the one that a title or a cell names, if any has
    label: str  # the hand or hands
    moves: tuple[tuple[int, str], ...]  # each dealer's card, which may repeat, and its text
    is_short: bool  # whether the line ended before its last moves, which are then blank


@dataclass
class ChartLayout:
    """What a chart file's lines hold. `entries` are its settings and plays, as in a TOML file."""

    rows: list[ChartRow] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_layout(name: str, text: str) -> ChartLayout:
    """Sort the lines of a chart file. An `InputError` gives the line that cannot be read."""
    reader = _LayoutReader(notation.section_of_file(name))
    for number, line in enumerate(text.splitlines(), 1):
        try:
            reader.read_line(number, split_cells(line))
        except InputError as error:
            raise InputError(f"line {number}: {error}") from None
    return reader.layout


class _LayoutReader:
    """Reads a chart line by line, and tracks the current section and heading."""

    def __init__(self, section_of_file: Section | None) -> None:
        self.layout = ChartLayout()
        self._line = 0
        self._trailing_blanks = 0  # the empty cells that were cut from the end of the line
        self._section: Section | None = None
        # A title above rows of moves does not extend to a list of index plays below them.
        self._section_of_plays = section_of_file
        self._heading: list[str] = []
        self._roles: dict[str, int] = {}  # the column of each role in the heading
        self._is_list = False
        self._up_cards: tuple[int, ...] = _DEFAULT_UP_CARDS
        self._first_card_column = 0
        self._has_unused_cells = False

    def read_line(self, number: int, cells: list[str]) -> None:
        self._line, self._trailing_blanks = number, 0
        while cells and not cells[-1]:
            cells.pop()
            self._trailing_blanks += 1
        filled = [cell for cell in cells if cell]
        text = ",".join(filled)
        is_blank_or_rule = not re.sub("[-:=+,─-╿]", "", text)  # as under a Markdown table's heading
        if is_blank_or_rule or text.startswith("sep="):
            return
        if self._read_grid_heading(cells) or self._read_list_heading(cells):
            return
        if text.startswith("#"):  # a comment, or a title in Markdown
            self._read_title(" ".join(text.strip("#").split()[:2]))
        elif not (
            self._read_setting(text)
            or self._read_list_line(cells)
            or self._read_play(filled)
            or self._read_grid_row(cells)
        ):
            _refuse_if_data(filled)
            self._read_title(text)
            if _INSTRUCTION.search(text):
                self._note(f"{parsing.quoted(text)} is taken as a title, and changes no move")

    def _note(self, text: str) -> None:
        self.layout.notes.append(f"line {self._line}: {text}")

    def _read_title(self, title: str) -> None:
        if section := notation.section_named(title):
            self._section = self._section_of_plays = section

    def _add_row(
        self, label: str, moves: Iterable[tuple[int, str]], is_short: bool = False
    ) -> None:
        self.layout.rows.append(ChartRow(self._line, self._section, label, tuple(moves), is_short))
        self._section_of_plays = None

    def _read_grid_heading(self, cells: list[str]) -> bool:
        cards = [(i, card) for i, cell in enumerate(cells) if (card := dealer_card(cell))]
        values = [card for _, card in cards]
        # A table of surrenders may have only the columns that it needs.
        is_part = {TEN, ACE} <= set(values) and len(set(values)) == len(cells) - 1 <= _HALF_A_ROW
        is_part &= not (is_hand(cells[0]) or is_move(cells[0]) or re.search(r"\d", cells[0]))
        if not (is_part or len(set(values)) >= COLUMNS - 2) or re.match("#.", cells[0]):
            return False
        if not (is_part or len(set(values)) == COLUMNS) or any(
            map(_is_hand_but_no_card, cells[1:])
        ):
            raise InputError(_HEADING_ERROR)
        if cards[0][0] == 0 and values[0] in values[1:]:  # the corner may say "x" or "1"
            del cards[0], values[0]
        if len(values) >= 2 * COLUMNS:
            raise InputError("charts cannot be side by side; put each below the one before")
        self._up_cards, self._first_card_column = tuple(values), cards[0][0]
        self._heading, self._roles = cells, column_roles(cells, but={i for i, _ in cards})
        if "hand" not in self._roles:  # a corner that says "soft" is then a title
            self._roles = {}
        kind_columns = [self._roles.get(role) for role in ("kind", "soft", "pair")]
        before = (i for i in range(self._first_card_column) if i not in kind_columns)
        self._read_title(" ".join(cells[i] for i in before))
        self._is_list = False
        return True

    def _read_list_heading(self, cells: list[str]) -> bool:
        roles = column_roles(cells)
        is_index_list = "index" in roles and ("up" in roles or "play" in cells)
        has_moves = "move" in roles and roles.keys() & {"up", "index", "highest"}
        has_numbers = any(re.search(r"\d", cell) for cell in cells)
        if has_numbers or not ("hand" in roles and (is_index_list or has_moves)):
            return False
        self._heading, self._roles, self._is_list = cells, roles, True
        for i, name in enumerate(cells):
            if name and i not in roles.values() and column_role(name) not in ("remark", "move"):
                self._note(f"the column {parsing.quoted(name)} is not used")
        return True

    def _read_setting(self, text: str) -> bool:
        if not (match := _SETTING.fullmatch(text)):
            return False
        name, separator, value = match.groups()
        is_system = name == "system"
        name = next(key for key, pattern in _SETTING_NAMES.items() if re.fullmatch(pattern, name))
        value = re.sub(r" ?\(.*\)$", "", value).strip("\"'[]")
        is_title = name.endswith("count") and re.fullmatch(r"[-+<>=]*\d+\+?|none|any", value)
        if (is_title and separator != ",") or (is_system and "basic" in value):
            return False  # "true count: +2" is the title of a chart for that count
        self.layout.entries.append(Entry((name,), value, self._line))
        return True

    def _read_play(self, filled: list[str]) -> bool:
        if filled[0].strip(".:") in ("play", "plays") and len(filled) > 1:
            filled = filled[1:]
        elif not _is_meant_as_play(",".join(filled)):
            return False
        self._add_play(_in_section(self._section_of_plays, ",".join(filled)))
        return True

    def _add_play(self, text: str) -> None:
        self.layout.entries.append(Entry(("plays",), text, self._line))

    def _read_list_line(self, cells: list[str]) -> bool:
        """Read one cell or one index play. With no heading, it is a hand, a card and a move."""
        if self._is_list:
            cells, kind = self._without_kind(cells)
            values = {role: "".join(cells[i : i + 1]) for role, i in self._roles.items()}
        elif len(cells) >= 3 and (len(cells) == 3 or is_section_cell(cells[0])):
            kind, values = "", {"hand": " ".join(cells[:-2]), "up": cells[-2], "move": cells[-1]}
            if not (dealer_card(cells[-2]) and is_move(cells[-1])) or is_hand(",".join(cells[:-1])):
                return False
        else:
            return False
        hand, up, move = values["hand"], values.get("up", ""), values.get("move", "")
        index = f"{values.get('comparison', '')} {values.get('index', '')}".strip()
        if highest := values.get("highest"):
            index = f"from {index} to {highest}" if index else f"<= {highest}"
        self._read_title(kind)
        if index and plays.is_insurance(f"{hand} {move}"):
            self._add_play(f"insure {index}")
        elif index and (is_hand(hand) or HAND_V_CARD.search(hand)):
            hands = f"{hand} v {up}" if up else hand
            move = "" if move in notation.YES else move
            self._add_play(_in_section(self._section_of_plays, f"{hands}: {move} {index}"))
        elif is_hand(hand) and move and (up_card := dealer_card(up)):
            self._add_row(hand, [(up_card, move)])
        else:
            return False
        return True

    def _without_kind(self, cells: list[str]) -> tuple[list[str], str]:
        """Return a line's cells, and the kind of hand that their columns give, which is blanked."""
        cells = list(cells)
        hand = self._roles.get("hand", len(cells))
        two_cards = ",".join(cells[hand : hand + 2])
        if len(cells) > len(self._heading) and is_hand(two_cards) and self._is_list:
            cells[hand : hand + 2] = [two_cards]  # a hand such as A,7 that has no quotes
        for column, name in enumerate(self._heading[:hand] if "hand" in self._roles else ()):
            if (not name or column_role(name) == "remark") and "".join(
                cells[column : column + 1]
            ).isdigit():
                cells[column] = ""  # the number of the line, as pandas writes it
        kind = ""
        for role in ("kind", "soft", "pair"):
            if (column := self._roles.get(role, len(cells))) >= len(cells):
                continue
            text = {"h": "hard", "s": "soft", "p": "pair"}.get(cells[column], cells[column])
            if text in parsing.YES + parsing.NO and role != "kind":
                kind, cells[column] = role if text in parsing.YES else kind or "hard", ""
            elif is_section_cell(text):
                kind, cells[column] = text, ""
            elif text and role == "kind" and self._is_list and is_hand(two_cards.partition(",")[0]):
                raise InputError(f"{parsing.quoted(text)} is not hard, soft or pair")
        return cells, kind

    def _read_grid_row(self, cells: list[str]) -> bool:
        kind = ""
        if not self._is_list:
            cells, kind = self._without_kind(cells)
        cells = with_label_apart(cells)
        first = next((i for i, cell in enumerate(cells) if cell), 0)
        if is_section_cell(cells[first]) and find_label(["", *cells[first + 1 :]]):
            kind, cells = cells[first], [""] * (first + 1) + cells[first + 1 :]
        if not (found := find_label(cells)):
            return False
        label, end = found
        # The heading may leave an empty column between the hands and the cards.
        if not any(self._heading[end : self._first_card_column]):
            spacing = cells[end : self._first_card_column]
            end += 0 if any(spacing) else len(spacing)
        if _is_title_with_hands(label, cells[end:]):
            return False
        moves, rest = self._split_moves(
            cells[end:], is_range=len(notation.hand_rows(label) or ()) > 1
        )
        if rest and is_section_cell(rest[0]) and not is_move(rest[0]):
            kind = rest.pop(0)
        self._check_unused(rest)
        self._read_title(kind)
        is_short = len(cells) - end + self._trailing_blanks < len(moves)
        self._add_row(label, zip(self._up_cards, moves, strict=True), is_short)
        return True

    def _split_moves(self, cells: list[str], is_range: bool) -> tuple[list[str], list[str]]:
        """Return the moves that follow a label, and any cells after them."""
        count = len(self._up_cards)
        filled = [cell for cell in cells if cell]
        if len(filled) >= count and all(map(is_move, filled[:count])):
            # The row is complete, so any empty cells in it are only spacing.
            last = [i for i, cell in enumerate(cells) if cell][count - 1]
            return filled[:count], cells[last + 1 :]
        if len(cells) == 1 and re.fullmatch(f"[hsdpr]{{{count}}}", cells[0]):
            return list(cells[0]), []
        is_for_every_card = len(cells) == 1 and (is_range or re.search(MOVE_NAME, cells[0]))
        if is_for_every_card and not (self._section and self._section.of_surrenders):
            return cells * count, []
        return cells[:count] + [""] * (count - len(cells)), cells[count:]

    def _check_unused(self, rest: list[str]) -> None:
        """Check the cells after a row's moves, which may be remarks, but not more moves."""
        extra = sum(map(is_move, rest))
        has_name = len(self._heading) > self._first_card_column + len(self._up_cards)
        if extra >= _HALF_A_ROW or (rest and is_move(rest[0]) and not has_name):
            count = len(self._up_cards)
            raise InputError(f"the row has {count + extra} moves, for {count} cards; {ROW_EXAMPLE}")
        if any(rest) and not self._has_unused_cells:
            self._has_unused_cells = True
            self._note("the cells to the right of the moves are not used, here or below")


def _in_section(section: Section | None, play: str) -> str:
    """Spell out what a play leaves to the title above it: the kind of hand, or the surrender."""
    if not section or plays.is_insurance(play):
        return play
    if section.kind != "hard":
        play = re.sub(rf"^((?:{MOVE_NAME} )?)(?=\d+{plays.VERSUS})", rf"\1{section.kind} ", play)
    has_move = re.search(rf"{MOVE_NAME}|: ?[a-su-z]", play)
    return f"surrender {play}" if section.of_surrenders and not has_move else play


def _is_title_with_hands(label: str, rest: list[str]) -> bool:
    """Return whether a line that starts like a row is a title: "Soft 13-21" or "1, 2, 6 decks"."""
    if any(rest):
        return "deck" in rest[-1] and not any(map(is_move, rest))
    return (
        label == "soft 17"
        or label.isalpha()
        or (len(notation.hand_rows(label) or ()) > 1 and bool(notation.section_named(label)))
    )


def _is_meant_as_play(text: str) -> bool:
    if re.search(plays.INSURANCE, text):
        return bool(re.search(r"\d|\Wnever$", text)) and not re.search(
            r"\bpay|2 ?(:|to) ?1|deck", text
        )
    return bool(HAND_V_CARD.search(text))


def _refuse_if_data(filled: list[str]) -> None:
    """Raise if a line that could not be read looks like data, and not like a title."""
    text = ",".join(filled)
    moves = sum(map(is_move, filled))
    numbers = sum(bool(dealer_card(cell)) or is_hand(cell) for cell in filled)
    is_legend = notation.LEGEND.search(text) and re.search(MOVE_NAME, text) and not numbers
    if not moves and re.search("deck|^[a-z] ?=", text):  # "1, 2, 6 decks" or "t = 10, j, q, k"
        return
    if moves >= _HALF_A_ROW and not is_legend:
        label = " ".join(filled[: next(i for i, cell in enumerate(filled) if is_move(cell))])
        raise InputError(
            f"{parsing.quoted(label)} is not a hand such as 12, A,7 or 8,8; {ROW_EXAMPLE}"
        )
    is_numbered = sum(bool(re.search(r"\d", cell)) for cell in set(filled)) >= COLUMNS - 2
    is_words = len(filled) >= COLUMNS and len(set(filled)) > 2 and " " not in text
    is_wide = (is_numbered or is_words) and not is_legend
    if numbers >= _HALF_A_ROW or is_wide:
        raise InputError(_HEADING_ERROR)
    is_all_numbers = re.fullmatch(r"(?:tc)?[^a-z]*\d[ +]*[,=][^a-z]*\d[^a-z]*", text)
    is_play = _A_COUNT.search(text) and _DEPENDS_ON_COUNT.search(text) and "dealer" not in text
    if (
        is_play
        or is_all_numbers
        or (numbers and moves and not re.match(MOVE_NAME, text))
        or numbers > 2
    ):
        raise InputError(f"{parsing.quoted(text)} is not a row or a play; {ROW_EXAMPLE}")


def _is_hand_but_no_card(cell: str) -> bool:
    return is_hand(cell) and not dealer_card(cell) and cell != "0"
