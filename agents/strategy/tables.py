"""The second stage of reading a chart: its tables, and the lines between them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from agents.strategy import notation, plays
from agents.strategy.cells import Line
from agents.strategy.headings import NO_HEADING, Heading, find_heading, is_data, is_value
from agents.strategy.notation import MOVE_NAME, UNTITLED, Section, dealer_cards, is_hand, move_code
from agents.strategy.plays import INSURANCE, PLAY_EXAMPLE, Record, is_index
from bjenv import parsing
from bjenv.checks import InputError

ROW_EXAMPLE = "write a row as 12,H,H,S,S,S,H,H,H,H,H"
_SETTING = re.compile(
    r"(?:(?P<count>count(?:ing)?(?: system)?|system)|(?P<true_count>true[ _-]count)"
    r"|(?P<deck_estimate>deck[ _-]estimate)|(?P<start>start|irc|initial running count))"
    r"(?: ?[,:=]+ ?|(?<=count|imate) (?=\S+$))(.+?)(?: ?\(.*\))?"
)
_LIST_MARKER = re.compile(r"^(?:\d+[.)]|#\d+\W?|[-*•]) |^\d+[ ,](?=insur)")
_INSURANCE_PLAY = re.compile(rf"{INSURANCE}(?! is |[^(]*(\bpay|2 ?(:|to) ?1)).*(\d|never$)")
_A_COUNT = r"(?:(?<![\w-])[-+]\d|\b\d\+|(?:[tr]c|from|[<>=≤≥]) ?\d\b)"
_NOT_PROSE = re.compile(
    rf"(?=.*{_A_COUNT})(?:{MOVE_NAME}|\w+[,:] ?\d+ ?v|bet \W?\d"  # "split tens at +5"
    rf"|(?:at|if|[tr]c)\b.*(?:{MOVE_NAME}|bet|insur))"  # "at +3 take insurance"
    r"|(?:[tr]c|true count|[-+<>≤≥])\W*\d+\+?[ ,:=]+\W?\d"  # "tc 2: $30"
    r"|(?:hard |soft (?!17))?(?:\d\d?|a\W?\d)\b(?!.*deck)(?:[^a-z]*"  # a hand, and then:
    rf"(?:(?:or|and) \w+\W*)?(?:always )?(?:{MOVE_NAME}|vs?\b)"  # "13: stand on 2-6"
    r"|[+:]?[ ,=]+(?:[^a-z]+|[a-z]{1,3}(?:[ ,]+[a-z]{1,3})*)$)"  # "2 = 60" or "13 s s s"
)


@dataclass
class Contents:
    """What a file says, as it is written."""

    decisions: list[Record] = field(default_factory=list)
    ramp: list[Record] = field(default_factory=list)
    settings: list[tuple[str, str, Any]] = field(default_factory=list)  # place, name and value
    keys: dict[str, set[str | None]] = field(default_factory=dict)  # the codes given to each name

    def add_play(self, place: str, text: str, section: Section = UNTITLED) -> None:
        if re.match(INSURANCE, text):
            self.settings.append((place, "insure", text))
        else:
            self.decisions.append(plays.read_play(place, text, section))

    def add_keys(self, text: str) -> str:
        """Add any keys in the text, and return what is before them."""
        before, keys = notation.find_keys(text)
        for name, code in keys:
            self.keys.setdefault(name, set()).add(code)
        return before


class SheetReader:
    """Adds a sheet's lines to `contents`, and tracks the current section and heading."""

    def __init__(self, contents: Contents, title: str) -> None:
        self._contents = contents
        self._heading = NO_HEADING
        self._section = notation.section_named(parsing.normalize(title)) or UNTITLED
        self._in_section: set[str] = set()  # whether "moves" and "plays" have followed its title

    def read(self, place: str, line: Line, following: Sequence[Line]) -> None:
        text = _LIST_MARKER.sub("", line.text)
        if heading := find_heading(line, following, self._heading):
            self._heading = heading
            for column, name in enumerate(heading.names):
                if heading.roles.get(column, "hand") == "hand":
                    self._open(name)
        elif setting := _SETTING.fullmatch(text):
            name = next(name for name, word in setting.groupdict().items() if word)
            self._contents.settings.append((place, name, setting[5].strip("'[]")))
        elif label := re.match(r"plays?[,:] ?(?=.*\d)", text):
            self._contents.add_play(place, text[label.end() :], self._section_of("plays"))
        elif re.match(r"#(?!\d|[\w/]+[!?,])", text):  # a comment or a title, but not #1 or #N/A
            self._open(self._contents.add_keys(text))
        elif not self._read_row(place, line, text):
            self._read_other_line(place, line, text)

    def _read_row(self, place: str, line: Line, text: str) -> bool:
        heading = self._heading
        if not heading.grid and (cells := heading.row_in(line)):
            self._read_list_row(place, cells)
            return True
        is_key = not notation.find_keys(text)[0] or re.match(r"\w+ ?= ", text)
        if is_key or plays.split_play(text) or re.match(INSURANCE, text):
            return False
        for split in line.splits.values():  # one cell with no heading, such as soft,18,9,S
            *words, dealer, move = ["", "", *filter(None, split)]
            hand = " ".join(words).strip()
            # 8,8,P may be a pair's row, and 10,10,4,D may have an index.
            is_unclear = heading.separator and is_hand(f"{hand} {dealer}")
            is_hand_cell = is_hand(hand) and not re.fullmatch(r"\d+ \d+", hand)
            if move_code(move) and dealer_cards(dealer) and is_hand_cell and not is_unclear:
                section = self._section_of("moves")
                self._contents.decisions.append(Record(place, hand, dealer, move, "", section))
                return True
        heading = heading if heading.grid else NO_HEADING
        if cells := heading.row_in(line):
            self._read_grid_row(place, heading, cells)
        return bool(cells)

    def _read_list_row(self, place: str, cells: dict[int, str]) -> None:
        values = {role: cells.get(column, "") for column, role in self._heading.roles.items()}
        hand, dealer, move = (values.get(role, "") for role in ("hand", "dealer", "move"))
        count = f"{values.get('sign', '')} {values.get('count', '')}".strip()
        if highest := values.get("highest"):
            count = f"{count} to {highest}" if count else f"<= {highest}"
        if count and (said := re.search(r"running|true|\b[tr]c\b", ",".join(self._heading.names))):
            count = f"{said[0][0]}c {count}"  # so that a column of the wrong count is refused
        if re.match(INSURANCE, hand) or re.match(INSURANCE, move):
            self._contents.settings.append((place, "insure", f"{move} {count}"))
            return
        self._read_side_cells(self._heading, cells)
        if "bet" in values:
            bet, spots = values["bet"], values.get("spots", "")
            self._contents.ramp.append(Record(place, counts=count, bet=bet, spots=spots))
            return
        if not dealer and (play := plays.split_play(hand)):
            named = plays.without_remarks(f"{play['move'] or ''}{play['rest']}").strip(" ,:")
            if not move and move_code(named):  # as in "stand on 16 v 10"
                hand, dealer, move = play["hand"], play["dealer"], named
            elif not play["move"]:
                hand, dealer = play["hand"], plays.without_remarks(play["dealer"] + play["rest"])
        section = self._section_of("plays" if count else "moves")
        self._contents.decisions.append(Record(place, hand, dealer, move, count, section))

    def _read_grid_row(self, place: str, heading: Heading, cells: dict[int, str]) -> None:
        moves = [cells[column] for column in heading.grid if column in cells]
        given = [move for move in moves if move]
        label = cells.get(heading.label, "")
        if not label or move_code(label) is not None:
            raise InputError(f"the rows have no hands in front of them; {ROW_EXAMPLE}")
        self._read_side_cells(heading, cells)
        is_range = len(notation.hand_rows(label) or ()) > 1
        # A row of surrenders that begins against a 2 has lost its blank cells.
        if self._section.of_surrenders and "" in moves and not (moves[0] and heading.grid[5:]):
            moves = [cells.get(column) or "n" for column in heading.grid]
        elif given == moves[:1] and (is_range or re.search("hit|stand|split", given[0])):
            moves = given * len(heading.grid)  # as in a merged cell
        elif len(given) < len(heading.grid) and not ("" in moves and all(map(is_index, given))):
            raise InputError(
                f"the row has {len(given)} of its {len(heading.grid)} moves; {ROW_EXAMPLE}, with "
                "N where a pair is not split or a hand is not surrendered"
            )
        section, has_heading = self._section_of("moves"), heading is not NO_HEADING
        for column, move in zip(heading.grid, moves, strict=False):
            edges = label, heading.names[column]
            hand, dealer = edges if heading.roles[heading.label] == "hand" else edges[::-1]
            if move:
                record = Record(place, hand, dealer, move, "", section, has_heading)
                self._contents.decisions.append(record)

    def _read_side_cells(self, heading: Heading, cells: dict[int, str]) -> None:
        """Read the cells that say a hand's kind. Any others may hold keys or prose, but no data."""
        side = [(heading.roles.get(i), c) for i, c in cells.items() if c and i not in heading.grid]
        remarks = ",".join(text for role, text in side if role in (None, "remark"))
        has_keys = self._contents.add_keys(remarks) != remarks
        flags = {}
        for role, text in side:
            names_kind = role in (None, "soft", "pair") and re.match("hard|soft|pair", text)
            if role == "kind" or names_kind:
                if not self._open({"h": "hard", "s": "soft", "p": "pair"}.get(text, text)) and role:
                    raise InputError(f"{parsing.quoted(text)} is not hard, soft, pair or surrender")
            elif role in ("soft", "pair"):
                flags[role] = parsing.yes_or_no(text)
            elif not (role or has_keys) and (is_value(text) or _NOT_PROSE.match(text)):
                raise InputError(
                    f"{parsing.quoted(text)} is in no column that is read; give each column one "
                    "cell, put each table below the last, and head any remarks with Notes"
                )
        if flags:
            kinds = [kind for kind, is_set in flags.items() if is_set] or ["hard"]
            self._section, self._in_section = Section("aces" if kinds[1:] else kinds[0]), set()

    def _read_other_line(self, place: str, line: Line, text: str) -> None:
        play = plays.split_play(text)
        if _INSURANCE_PLAY.match(text) or (play and (not play["move"] or _NOT_PROSE.match(text))):
            self._contents.add_play(place, text, self._section_of("plays"))
            return
        if self._in_section == {"plays"}:  # this may be the title of other plays
            self._section = UNTITLED
        title = self._contents.add_keys(text)
        rows = [cells for split in line.splits.values() if (cells := list(filter(None, split)))[2:]]
        is_row = any(all(map(is_data, row)) and any(map(move_code, row[1:])) for row in rows)
        if not self._open(title) and (_NOT_PROSE.match(title) or (is_row and title == text)):
            raise InputError(
                f"{parsing.quoted(text)} is not a row or a play; {ROW_EXAMPLE}, {PLAY_EXAMPLE}, "
                "and begin a remark with #"
            )

    def _open(self, title: str) -> bool:
        """Open the section that a title names, and return whether it names one."""
        if section := notation.section_named(title):
            self._section, self._in_section = section, set()
        return bool(section)

    def _section_of(self, what: str) -> Section:
        """Return the current section, which does not extend from moves to the plays below them."""
        self._in_section.add(what)
        return UNTITLED if what == "plays" and "moves" in self._in_section else self._section
