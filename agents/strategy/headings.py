"""The heading of a table, which gives each column its meaning and tells its rows from prose."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from agents.strategy.cells import Line
from agents.strategy.notation import UP_CARDS, dealer_cards, is_hand, move_code
from agents.strategy.plays import INSURANCE, is_index, split_play, without_remarks
from bjenv import parsing
from bjenv.checks import InputError
from bjenv.engine.hands import ACE, TEN

_MAX_HAND_CELLS = 5  # as in "soft 18 to soft 21", split at its spaces
_ROLES = {  # a column gets the first role that is found in its name
    "remark": r"^(no|nr|n|num|number|row|id|rank|order|priority)$|#|note|comment|remark|descr"
    r"|\bev\b|edge|advantage|gain|freq|prob|basic|default|normal|usual|otherwise|^below"
    r"|(move|action).*below",
    "kind": r"kind|type|section|category|^table$|hard.*soft|soft.*hard",
    "soft": r"soft|usable|^(has )?ace$",
    "pair": r"pair|^(can|is) ?split",
    "dealer": r"^(?!.*(hand|player) v).*(dealer|up ?card)|^(up|vs?|versus|against)$",
    "sign": r"^(direction|operator|op|comparison|condition|when|sign)$",
    "move": r"move|action|decision|deviation(?! index)|strategy|^(at or )?above|>= ?index",
    "highest": r"^(to|max)( (tc|rc|true|running|count).*)?$|(tc|rc|count) (to|max)$",
    "index": r"^index$",
    "count": r"^(?!player|card).*(\b[tr]c\b|count|index|threshold|hi ?lo)|^from$",
    "spots": r"spots|boxes|^(number of |num )?hands$",
    "bet": r"^(?!total).*(\bbet|wager|stake|amount)",
    "units": r"units?$",
    "hand": r"^(?!num|total bet).*(player|hand|total|sum|cards|situation)|^(value|hard)$",
    "play": r"play\b",
}
# A column of the first role serves as the second, if the heading has no column of that.
_STAND_INS = [("index", "count"), ("sign", "count"), ("units", "bet"), ("soft", "hand")]
_STAND_INS += [("pair", "hand"), ("play", "hand"), ("play", "move")]


class Heading(NamedTuple):
    """A *grid* has the dealer's cards along its top or its side. A *list* has named columns."""

    names: list[str]
    roles: dict[int, str]  # by column
    grid: list[int]  # the columns of a grid's moves. A list has none
    label: int  # the column of the hand, or else of the dealer's card or the count
    separator: str = ""

    def row_in(self, line: Line) -> dict[int, str] | None:
        """Return a line's cells by column, or None if it is not a row of this table."""
        read = ("dealer", "move", "count", "bet")
        columns = self.grid or [i for i in self.roles if self.roles[i] in read and i != self.label]
        for separator, split in line.splits.items():
            cells = self._aligned(split)
            label, given = cells.get(self.label, ""), [cells[i] for i in columns if cells.get(i)]
            has_label = is_value(label) and move_code(label) is None and label != "blackjack"
            values = sum(map(is_data, given))
            is_sentence = separator == " " or (cells[0].count(" ") > 2 and not is_value(cells[0]))
            is_full = values == len(columns) > 1 and len(cells) <= len(self.names)
            if separator == self.separator and (is_full or not is_sentence):
                is_row = (has_label and given) or values > (len(given) < len(columns))
            else:  # prose has spaces and commas too, so a row must then be mostly of values
                values = values + 1 if has_label else sum(move_code(c) is not None for c in given)
                filled = sum(bool(cell) for i, cell in cells.items() if i >= self.label)
                enough = max(2, min(len(columns), 5), 2 * filled / 3)
                is_row = (self.grid or separator == self.separator) and values >= enough
            if is_row and not re.fullmatch(r"[-\d ,]+(or \d )?decks?", line.text):
                return cells
        return None

    def _aligned(self, cells: list[str]) -> dict[int, str]:
        if self.label == 0 and not self.names[0] and any(map(is_hand, cells)):  # it may be indented
            cells = cells[cells.index(next(filter(None, cells))) :]
        # Without quotes, a hand such as A,7 takes several cells, and makes its row too wide.
        width = max(self.grid) + 1 if self.grid else len(self.names)
        spare = max((i for i, cell in enumerate(cells, 1) if cell), default=0) - width
        for end in range(self.label + min(spare + 1, _MAX_HAND_CELLS), self.label + 1, -1):
            hand, last = " ".join(cells[self.label : end]), cells[end - 1]
            if last and move_code(last) is None and _is_label(hand):
                return dict(enumerate([*cells[: self.label], hand, *cells[end:]]))
        return dict(enumerate(cells))


NO_HEADING = Heading(["", *map(str, UP_CARDS)], {0: "hand"}, list(range(1, 11)), 0)


def find_heading(line: Line, following: Sequence[Line], last: Heading) -> Heading | None:
    """Return the heading that a line is, if it is one. `last` is the heading before it."""
    for separator, names in line.splits.items():
        filled = [name for name in names if name and name != "up"]  # which is a code too
        is_values = all(map(is_data, filled)) or is_value(filled[0])
        is_list_row = is_values and not last.grid and len(filled) <= sum(map(bool, last.names))
        if filled[1:] and not is_list_row and not any(map(move_code, filled[1:])):
            below = [each.splits.get(separator, []) for each in following]
            heading = _grid_heading(names, below, last) or _list_heading(names, below, separator)
            if heading:
                return heading._replace(separator=separator)
    return None


def is_value(cell: str) -> bool:
    """Return whether a cell is a move, a number, a hand or a card, and so no name or prose."""
    is_plain = re.fullmatch(r"\W?\d[\d.,]*|take", cell) or move_code(cell) is not None
    return bool(is_plain or is_index(cell) or _is_label(cell) or dealer_cards(cell))


def _is_label(cell: str) -> bool:
    """Return whether a cell is a hand, a hand v a card, or insurance."""
    play = split_play(cell)
    is_insurance = re.fullmatch(rf"{INSURANCE}( vs?\.? \w+| or even money| \(.*\))?", cell)
    return bool(is_hand(cell) or is_insurance or (play and not without_remarks(play["rest"])))


def is_data(cell: str) -> bool:
    return len(cell) < 3 or is_value(cell)  # a key may define any short text


def _grid_heading(names: list[str], below: list[list[str]], last: Heading) -> Heading | None:
    filled = [i for i, name in enumerate(names) if name and (i, name) != (0, "x")]
    hands = [i for i in filled if is_hand(names[i])]
    grid, edge = [i for i in filled if dealer_cards(names[i])], "hand"
    ups = [up for i in grid for up in dealer_cards(names[i])]
    # A table of surrenders may have only the columns that it needs.
    is_part = {TEN, ACE} <= {*ups} and ups.count(ACE) == 1 and "11" not in names
    is_part &= grid == filled[1:] or (grid == filled and grid[0] > 0)
    is_whole = len({*ups}) >= 8 and len(grid) > 2 and ups.count(ACE) < 4  # A,2 is a hand here
    # Where pairs go by their cards, both edges look alike, so the last grid decides.
    was_across = last.grid and last.roles[last.label] == "dealer"
    is_like_last = was_across and names[last.label :][:1] == [last.names[last.label]]
    if is_like_last or {*hands} - {*grid} or not (is_part or is_whole):
        grid, edge = hands, "dealer"
    elif len({*ups}) in (8, 9) or len(ups) >= 2 * len(UP_CARDS):
        raise InputError("a heading needs each dealer's card once, from 2 to 10 and A")
    if not grid or (edge == "dealer" and not _has_hands_across(names, grid, below)):
        return None
    if grid[0] == 0:  # there is no cell above the labels
        names, grid = ["", *names], [column + 1 for column in grid]
    beside = ("kind", "soft", "pair", "remark")
    roles = {i: role for i, role in _roles(names, below).items() if role in beside}
    lead = below[0][: grid[0]] if below else []
    labels = [i for i, cell in enumerate(lead) if is_hand(cell) and i not in roles]
    label = labels[-1] if labels else grid[0] - 1
    return Heading(names, {i: roles[i] for i in roles.keys() - grid} | {label: edge}, grid, label)


def _has_hands_across(names: list[str], hands: list[int], below: list[list[str]]) -> bool:
    corner, row = names[: hands[0]], below[0] if below else []
    is_named = len(hands) > 2 or "dealer" in _roles(corner, []).values()
    has_card_below = any(map(dealer_cards, row[: hands[0] or 1])) and len(row) > hands[-1]
    others = [name for i, name in enumerate(names) if name and i > hands[0] and i not in hands]
    has_only_hands = list(_roles(others, []).values()) == ["remark"] * len(others)
    return is_named and has_card_below and has_only_hands and not any(map(is_value, corner))


def _list_heading(names: list[str], below: list[list[str]], separator: str) -> Heading | None:
    roles = {} if any(map(is_hand, names)) else _roles(names, below)
    for role, wanted in _STAND_INS:
        if wanted not in roles.values():
            roles = {i: wanted if each == role else each for i, each in roles.items()}
    columns = {role: i for i, role in roles.items() if role != "remark"}
    is_list = "hand" in columns and "bet" not in columns and columns.keys() & {"move", "count"}
    is_ramp = "hand" not in columns and columns.keys() >= {"count", "bet"}
    if not (is_list or is_ramp) or (separator == " " and len(roles) < len(names)):
        return None
    if twice := next((names[i] for i, role in roles.items() if columns.get(role, i) != i), None):
        raise InputError(f"another column holds what {parsing.quoted(twice)} does; leave one out")
    return Heading(names, roles, [], columns["hand" if is_list else "count"])


def _roles(names: list[str], below: list[list[str]]) -> dict[int, str]:
    """Return the role of each column that has one. A column that numbers the rows is a remark."""
    roles = {}
    for column, name in enumerate(names):
        words = " ".join(re.sub(r"'s\b|\(.*\)|[-_/.?:]", " ", name).split())
        role = next((role for role, pattern in _ROLES.items() if re.search(pattern, words)), None)
        cells = " ".join("".join(row[column : column + 1]) for row in below)
        is_counted = re.fullmatch(r"0 1( 2| \D*)?|1 2( 3| \D*)?", cells) and role in (None, "index")
        if not any(names[:column]) and (is_counted or (not name and re.match(r"[01]\b", cells))):
            role = "remark"
        if role and words.count(" ") < 5:  # a longer cell is prose
            roles[column] = role
    return roles
