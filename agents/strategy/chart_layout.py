"""The first two stages of reading a chart: splitting lines into cells, and finding their layout.

Every line is a heading, a row, a play, a setting or a title. One that looks like data and is none
of those is refused. `chart_file.py` then works out what the rows mean.

There are two kinds of heading. A *grid* has a column for each of the dealer's cards. A *list* has
named columns, such as "hand, dealer, move", and each of its lines is one cell or one index play.
"""

import csv
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from agents.strategy import notation, plays
from agents.strategy.notation import CARD, MOVE_NAME, Section
from bjenv import parsing
from bjenv.checks import InputError
from bjenv.engine.hands import ACE
from bjenv.toml_reader import Entry

COUNT_SETTINGS = ("count", "true_count", "deck_estimate", "start")  # they go with the index plays
ROW_EXAMPLE = "write a row as 12,H,H,S,S,S,H,H,H,H,H"
_HEADING_ERROR = "a heading needs each dealer's card, from 2 to 10 and A"
_DEFAULT_UP_CARDS = (*range(2, 11), ACE)
_COLUMNS = len(_DEFAULT_UP_CARDS)
_HALF_A_ROW = _COLUMNS // 2
_MAX_LABEL_CELLS = 6  # as in "soft 18 to soft 21", split at its spaces
_MAX_LINE_LENGTH = 2000

_UNNAMED_COLUMN = re.compile(r"(?:unnamed|column|field)\W*\d+")  # as pandas or a spreadsheet has it
_HEADING_CARD = re.compile(  # "7", "dealer 7", "a (11)", "10/j/q/k"
    rf"(?:(?:dealer|up ?card|up|vs?|d)[ _.:]*)?((?:(?:{CARD}|11?)(?:'?s)?(?:[-/,() ]+|$))+|[tjqk]+)"
)
# The roles of a list's columns. A name gets the first role that it matches.
_ROLES = {
    role: re.compile(pattern)
    for role, pattern in {
        "remark": r"(notes?|comments?|remarks?|descriptions?|#|no|rank|id)",
        "soft": r"(is |has |player )?(soft|(usable )?ace)( hand)?",
        "pair": r"(is |can |player )?(pair|split)",
        "kind": r"(hand |player )?(kind|type|section|category|table|hard soft)",
        "up": r"dealers?( .*)?|(dealer)?up ?(card)?|dealercard|vs?|versus|against",
        "hand": r"(players? ?|your |my )?(hand|total|sum|cards|value)( total| value)?|player",
        "index": r"(hi lo )?(true ?count|tc|count|index|threshold)( index| number| threshold)?",
        "comparison": r"direction|operator|op|comparison|condition|when|sign",
        "move": r"(\w+ )?(move|action|play|decision|deviation|strategy)( .*)?|at or above|above",
    }.items()
}
_USUAL_MOVE = re.compile(r"basic|default|normal|usual|below|otherwise")  # as opposed to the play's
_SETTING = re.compile(
    r"(count(?:ing)?(?: system)?|true[ _-]count|deck[ _-]estimate|start)\.?(:? ?,| ?[:=]) ?(.+)"
)
_HAND_V_CARD = re.compile(
    rf"(?:\d|\b{CARD}{{1,2}}|\b{CARD}'?s)\)?,?{plays.VERSUS},?(?:\d|{CARD}\b)"
)
_LABEL_AND_MOVE = re.compile(rf"(.+?)(?:: ?| )((?:always )?(?:{MOVE_NAME}.*|\w\w?|[hsdpr]{{10}}))")


@dataclass(frozen=True)
class ChartRow:
    """The moves for one hand, as they are written.

    Attributes:
        line: The number of its line.
        section: The section that a title or a cell names, or None if there has been none.
        label: The hand or hands.
        moves: The text for each of the dealer's cards, with that card's value. A value may repeat.
        is_short: Whether the line ended before its last moves, which are then blank.
    """

    line: int
    section: Section | None
    label: str
    moves: tuple[tuple[int, str], ...]
    is_short: bool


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
            reader.read_line(number, _split_cells(line))
        except InputError as error:
            raise InputError(f"line {number}: {error}") from None
    return reader.layout


def _split_cells(line: str) -> list[str]:
    """Split a line at its own separator, because the parts of a pasted chart may differ."""
    if len(line.rstrip(",;\t ")) > _MAX_LINE_LENGTH:
        raise InputError(f"a line may have at most {_MAX_LINE_LENGTH:,} characters")
    line = parsing.straighten_quotes(line).replace("，", ",").strip(" |")
    unquoted = re.sub('"[^"]*"', "", line)
    separators = [separator for separator in "\t;|" if separator in unquoted]
    # A few commas may belong to a hand, such as A,7.
    if unquoted.count(",") >= _COLUMNS - 1 > max(map(unquoted.count, "\t;|")):
        separators.append(",")
    if not separators and _is_split_by_spaces(words := list(map(_cell_text, line.split()))):
        return words
    separator = max(separators, key=unquoted.count, default=",")
    fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    filled = [text for text in fields if text.strip()]
    if len(filled) == 1 and filled[0] != line:  # a spreadsheet may keep a whole line in one cell
        return _split_cells(filled[0])
    return list(map(_cell_text, fields))


def _cell_text(field: str) -> str:
    # In a spreadsheet, a leading apostrophe marks a cell as text. Stars mark footnotes or bold.
    text = parsing.normalize(re.sub("[*†`]", "", field)).removeprefix("'")
    return "" if _UNNAMED_COLUMN.fullmatch(text) else re.sub(r"^(\d+)\.0$", r"\1", text)


def _is_split_by_spaces(words: list[str]) -> bool:
    """Return whether these words are cells, and not a sentence."""
    if _HAND_V_CARD.search(" ".join(words[:4])) and len(set(map(_heading_card, words))) < _COLUMNS:
        return False
    is_data = [_is_move(word) or _is_hand(word) or bool(_heading_card(word)) for word in words]
    if len(words) >= _COLUMNS:
        return sum(is_data) >= 0.6 * len(words)
    is_short_row = all(is_data[1:]) and _find_label(words) and any(map(_is_move, words))
    return len(words) >= 3 and bool(is_short_row or all(map(_role, words)))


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
        self._up_cards: tuple[int, ...] = _DEFAULT_UP_CARDS
        self._first_card_column = 0
        self._has_unused_cells = False

    def read_line(self, number: int, cells: list[str]) -> None:
        """Decide what kind of line this is, and read it."""
        self._line, self._trailing_blanks = number, 0
        while cells and not cells[-1]:
            cells.pop()
            self._trailing_blanks += 1
        filled = [cell for cell in cells if cell]
        text = ",".join(filled)
        is_blank_or_rule = not text.strip("-:=+,")  # as under a Markdown table's heading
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
            if re.search(rf"\b(always|never) {MOVE_NAME}", text):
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
        cards = [(i, card) for i, cell in enumerate(cells) if (card := _heading_card(cell))]
        values = [card for _, card in cards]
        if len(set(values)) < _COLUMNS - 2 or re.match("#.", cells[0]):
            return False
        if len(set(values)) < _COLUMNS or any(map(_is_hand_but_no_card, cells[1:])):
            raise InputError(_HEADING_ERROR)
        if cards[0][0] == 0 and values[0] in values[1:]:  # the corner may say "x" or "1"
            del cards[0], values[0]
        if len(values) >= 2 * _COLUMNS:
            raise InputError("charts cannot be side by side; put each below the one before")
        self._up_cards, self._first_card_column = tuple(values), cards[0][0]
        self._heading, self._roles = cells, _roles(cells, but={i for i, _ in cards})
        if "hand" not in self._roles:  # a corner that says "soft" is then a title
            self._roles = {}
        before = (i for i in range(self._first_card_column) if i not in self._roles.values())
        self._read_title(" ".join(cells[i] for i in before))
        self._roles.pop("move", None)  # which marks a list
        return True

    def _read_list_heading(self, cells: list[str]) -> bool:
        roles = _roles(cells)
        if not ({"hand", "move"} <= roles.keys() and roles.keys() & {"up", "index"}):
            return False
        self._heading, self._roles = cells, roles
        for i, name in enumerate(cells):
            if name and i not in roles.values() and _role(name) not in ("remark", "move"):
                self._note(f"the column {parsing.quoted(name)} is not used")
        return True

    def _read_setting(self, text: str) -> bool:
        if not (match := _SETTING.fullmatch(text)):
            return False
        name, separator, value = match.groups()
        name = "count" if name.startswith("count") else re.sub("[ -]", "_", name)
        value = re.sub(r" ?\(.*\)$", "", value).strip("\"'[]")
        is_title = name.endswith("count") and re.fullmatch(r"[-+<>=]*\d+\+?|none|any", value)
        if is_title and separator != ",":
            return False  # "true count: +2" is the title of a chart for that count
        self.layout.entries.append(Entry((name,), value, self._line))
        return True

    def _read_play(self, filled: list[str]) -> bool:
        if filled[0].strip(".:") in ("play", "plays") and len(filled) > 1:
            filled = filled[1:]
        elif not _is_meant_as_play(",".join(filled)):
            return False
        self._add_play(",".join(filled))
        return True

    def _add_play(self, text: str) -> None:
        self.layout.entries.append(Entry(("plays",), text, self._line))

    def _read_list_line(self, cells: list[str]) -> bool:
        """Read one cell or one index play. With no heading, it is a hand, a card and a move."""
        if "move" in self._roles:
            cells, kind = self._without_kind(cells)
            values = {role: "".join(cells[i : i + 1]) for role, i in self._roles.items()}
        elif len(cells) >= 3 and (len(cells) == 3 or _is_section_cell(cells[0])):
            kind, values = "", {"hand": " ".join(cells[:-2]), "up": cells[-2], "move": cells[-1]}
            if not (_heading_card(cells[-2]) and _is_move(cells[-1])) or _is_hand(
                ",".join(cells[:-1])
            ):
                return False
        else:
            return False
        hand, up, move = values["hand"], values.get("up", ""), values["move"]
        index = f"{values.get('comparison', '')} {values.get('index', '')}".strip()
        self._read_title(kind)
        if index and hand.startswith("ins"):
            self._add_play(f"insure {index}")
        elif index and move and (_is_hand(hand) or _HAND_V_CARD.search(hand)):
            hands = f"{hand} v {up}" if up else hand
            self._add_play(_list_play(self._section_of_plays, hands, move, index))
        elif _is_hand(hand) and move and (up_card := _heading_card(up)):
            self._add_row(hand, [(up_card, move)])
        else:
            return False
        return True

    def _without_kind(self, cells: list[str]) -> tuple[list[str], str]:
        """Return a line's cells, and the kind of hand that their columns give, which is blanked."""
        cells = list(cells)
        hand = self._roles.get("hand", len(cells))
        two_cards = ",".join(cells[hand : hand + 2])
        if len(cells) > len(self._heading) and _is_hand(two_cards) and "move" in self._roles:
            cells[hand : hand + 2] = [two_cards]  # a hand such as A,7 that has no quotes
        kind = ""
        for role in ("kind", "soft", "pair"):
            if (column := self._roles.get(role, len(cells))) >= len(cells):
                continue
            text = {"h": "hard", "s": "soft", "p": "pair"}.get(cells[column], cells[column])
            if text in parsing.YES + parsing.NO and role != "kind":
                kind, cells[column] = role if text in parsing.YES else kind or "hard", ""
            elif _is_section_cell(text):
                kind, cells[column] = text, ""
            elif (
                text
                and role == "kind"
                and "move" in self._roles
                and _is_hand(two_cards.partition(",")[0])
            ):
                raise InputError(f"{parsing.quoted(text)} is not hard, soft or pair")
        return cells, kind

    def _read_grid_row(self, cells: list[str]) -> bool:
        kind = ""
        if "move" not in self._roles:
            cells, kind = self._without_kind(cells)
        cells = _with_label_apart(cells)
        first = next((i for i, cell in enumerate(cells) if cell), 0)
        if _is_section_cell(cells[first]) and _find_label(["", *cells[first + 1 :]]):
            kind, cells = cells[first], [""] * (first + 1) + cells[first + 1 :]
        if not (found := _find_label(cells)):
            return False
        label, end = found
        # The heading may leave an empty column between the hands and the cards.
        if not any(self._heading[end : self._first_card_column]):
            spacing = cells[end : self._first_card_column]
            end += 0 if any(spacing) else len(spacing)
        if _is_title_with_hands(label, cells[end:]):
            return False
        moves, rest = self._split_moves(cells[end:])
        if rest and _is_section_cell(rest[0]) and not _is_move(rest[0]):
            kind = rest.pop(0)
        self._check_unused(rest)
        self._read_title(kind)
        is_short = len(cells) - end + self._trailing_blanks < len(moves)
        self._add_row(label, zip(self._up_cards, moves, strict=True), is_short)
        return True

    def _split_moves(self, cells: list[str]) -> tuple[list[str], list[str]]:
        """Return the moves that follow a label, and any cells after them."""
        count = len(self._up_cards)
        filled = [cell for cell in cells if cell]
        if len(filled) >= count and all(map(_is_move, filled[:count])):
            # The row is complete, so any empty cells in it are only spacing.
            last = [i for i, cell in enumerate(cells) if cell][count - 1]
            return filled[:count], cells[last + 1 :]
        if len(cells) == 1 and re.fullmatch(f"[hsdpr]{{{count}}}", cells[0]):
            return list(cells[0]), []
        is_for_every_card = len(cells) == 1 and re.search(MOVE_NAME, cells[0])  # "17+, stand"
        if is_for_every_card and not (self._section and self._section.of_surrenders):
            return cells * count, []
        return cells[:count] + [""] * (count - len(cells)), cells[count:]

    def _check_unused(self, rest: list[str]) -> None:
        """Check the cells after a row's moves, which may be remarks, but not more moves."""
        extra = sum(map(_is_move, rest))
        has_name = len(self._heading) > self._first_card_column + len(self._up_cards)
        if extra >= _HALF_A_ROW or (rest and _is_move(rest[0]) and not has_name):
            count = len(self._up_cards)
            raise InputError(f"the row has {count + extra} moves, for {count} cards; {ROW_EXAMPLE}")
        if any(rest) and not self._has_unused_cells:
            self._has_unused_cells = True
            self._note("the cells to the right of the moves are not used, here or below")


def _heading_card(cell: str) -> int | None:
    """Return the value of the dealer's card that a cell names, or None."""
    if len(cell) > 24 or not (match := _HEADING_CARD.fullmatch(cell)):
        return None
    names = re.findall(rf"11|{CARD}(?=s?\b)|[tjqk]|1", match[1])
    values = set(map(notation.parse_card_value, names))
    return values.pop() if len(values) == 1 else None


def _role(name: str) -> str | None:
    words = " ".join(re.sub(r"'s\b|\(.*\)|[-_/.?:]", " ", name).split())
    return next((role for role, pattern in _ROLES.items() if pattern.fullmatch(words)), None)


def _roles(heading: list[str], but: set[int] | None = None) -> dict[str, int]:
    """Return the column of each role that a heading names, leaving out the columns in `but`."""
    named = [(_role(name), i) for i, name in enumerate(heading) if i not in (but or ())]
    # Where there are two moves, the play's own is wanted, and not basic strategy's.
    named.sort(
        key=lambda item: (not _USUAL_MOVE.search(heading[item[1]]), "devi" in heading[item[1]])
    )
    roles = {role: i for role, i in named if role and role != "remark"}
    if "hand" not in roles and "play" in heading and roles.get("move") != heading.index("play"):
        roles["hand"] = heading.index("play")  # whose cells are such as "16 v 10"
    return roles


def _list_play(section: Section | None, hands: str, move: str, index: str) -> str:
    """Return the text of a play from the cells of a list."""
    is_bare_number = re.match(r"\d+ ?v", hands)
    kind = f"{section.kind} " if section and is_bare_number and section.kind != "hard" else ""
    if section and section.of_surrenders and move in notation.YES:
        move = "surrender"
    return f"{kind}{hands}: {move} {index}"


def _with_label_apart(cells: list[str]) -> list[str]:
    """Split a first cell such as "12: H" or "17+ always stand" into its label and its move."""
    match = not _is_hand(cells[0]) and _LABEL_AND_MOVE.fullmatch(cells[0])
    is_dealers_rule = match and match[1] == "soft 17" and len(cells) == 1  # "soft 17: hit"
    if (
        match
        and _is_hand(match[1])
        and not is_dealers_rule
        and (len(match[2]) > 2 or _is_move(match[2]))
    ):
        return [*match.groups(), *cells[1:]]
    return cells


def _find_label(cells: list[str]) -> tuple[str, int] | None:
    """Return a row's label, and the column after it. One such as A,7 may take several cells."""
    columns = [i for i, cell in enumerate(cells) if cell][:_MAX_LABEL_CELLS]
    for count in range(len(columns), 0, -1):
        words = [cells[i] for i in columns[:count]]
        for label in () if _is_move(words[-1]) else (",".join(words), " ".join(words)):
            if _is_hand(label):
                return label, columns[count - 1] + 1
    return None


def _is_title_with_hands(label: str, rest: list[str]) -> bool:
    """Return whether a line that starts like a row is a title: "Soft 13-21" or "1, 2, 6 decks"."""
    if any(rest):
        return "deck" in rest[-1] and not any(map(_is_move, rest))
    return (
        label == "soft 17"
        or label.isalpha()
        or (len(notation.hand_rows(label) or ()) > 1 and bool(notation.section_named(label)))
    )


def _is_meant_as_play(text: str) -> bool:
    is_insurance = re.match(
        r"\W*(\d+\W+)?(take |buy )?ins(ure|urance)?\b(?!.*(\bpay|2 ?(:|to) ?1)).*\d", text
    )
    return bool(is_insurance or _HAND_V_CARD.search(text) or re.match(r"insur\w+\W+never$", text))


def _refuse_if_data(filled: list[str]) -> None:
    """Raise if a line that could not be read looks like data, and not like a title."""
    text = ",".join(filled)
    moves = sum(map(_is_move, filled))
    numbers = sum(bool(_heading_card(cell)) or _is_hand(cell) for cell in filled)
    is_legend = notation.LEGEND.search(text) and re.search(MOVE_NAME, text) and not numbers
    if not moves and re.search("deck|^[a-z] ?=", text):  # "1, 2, 6 decks" or "t = 10, j, q, k"
        return
    if moves >= _HALF_A_ROW and not is_legend:
        label = " ".join(filled[: next(i for i, cell in enumerate(filled) if _is_move(cell))])
        raise InputError(
            f"{parsing.quoted(label)} is not a hand such as 12, A,7 or 8,8; {ROW_EXAMPLE}"
        )
    is_wide = len(filled) >= _COLUMNS and len(set(filled)) > 2 and " " not in text and not is_legend
    if numbers >= _HALF_A_ROW or is_wide:
        raise InputError(_HEADING_ERROR)
    is_all_numbers = re.fullmatch(r"(?:tc)?[^a-z]*\d[ +]*[,=][^a-z]*\d[^a-z]*", text)
    if is_all_numbers or (numbers and moves and not re.match(MOVE_NAME, text)) or numbers > 2:
        raise InputError(f"{parsing.quoted(text)} is not a row or a play; {ROW_EXAMPLE}")


def _is_section_cell(cell: str) -> bool:
    """Return whether a cell holds only the name of a section, such as "soft" or "hard totals"."""
    return bool(re.fullmatch(r"[a-z]+([ _][a-z]+)?", cell) and notation.section_named(cell))


def _is_hand(text: str) -> bool:
    return notation.hand_rows(text, "pair") is not None or notation.hand_rows(text) is not None


def _is_hand_but_no_card(cell: str) -> bool:
    return _is_hand(cell) and not _heading_card(cell) and cell != "0"


def _is_move(cell: str) -> bool:
    return bool(cell) and notation.move_code(cell) is not None
