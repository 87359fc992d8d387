"""The first stage of reading a chart: splitting a line into cells, and telling what each holds.

A cell's text is in lower case, as `parsing.normalize` leaves it.
"""

import csv
import re

from agents.strategy import notation, plays
from agents.strategy.notation import CARD, MOVE_NAME
from bjenv import parsing
from bjenv.checks import InputError

COLUMNS = 10  # one for each value of the dealer's card
_MAX_LABEL_CELLS = 6  # as in "soft 18 to soft 21", split at its spaces
_MAX_LINE_LENGTH = 2000
_UNNAMED_COLUMN = re.compile(r"(?:unnamed|column|field)\W*\d+")  # as pandas or a spreadsheet has it
_AROUND_A_CARD = re.compile(
    r"(?:dealer(?:'s)?|up|card|show(?:ing|s)?|has|against|\bvs?)[ _.:]*|^[dx](?=\d|[at]$)"
)
_HEADING_CARD = re.compile(  # "7", "a (11)", "10/j/q/k"
    rf"(?:(?:{CARD}|11?)(?:'?s)?(?:[-/,() ]+|$))+|[tjqk]+"
)
# The roles of a heading's columns. A name gets the first role that is found in it.
_ROLES = {
    role: re.compile(pattern)
    for role, pattern in {
        "remark": r"^(notes?|comments?|remarks?|descriptions?|#|no|rank|id)$",
        "kind": r"kind|type|section|category|^table$|hardness|hard.*soft|soft.*hard",
        "soft": r"soft|usable|^(has )?ace$",
        "pair": r"pair|split",
        "up": r"dealer|up ?card|^(up|vs?|versus|against)$",
        "comparison": r"^(direction|operator|op|comparison|condition|when|sign)$",
        "highest": r"^max ?(tc|true|count|index)|(tc|count|index) ?max",
        "index": r"^(?!player).*(tc$|^tc|count|index|threshold|hi ?lo)",
        "move": r"move|action|play\b|decision|deviation|strategy|above|below",
        "hand": r"^(?!num).*(player|hand|total|sum|cards)|^value$",
    }.items()
}
_USUAL_MOVE = re.compile(r"basic|default|normal|usual|below|otherwise")  # as opposed to the play's
HAND_V_CARD = re.compile(rf"(?:\d|\b{CARD}{{1,2}}|\b{CARD}'?s)\)?,?{plays.VERSUS},?(?:\d|{CARD}\b)")
_LABEL_AND_MOVE = re.compile(
    rf"(.+?)(?:: ?| )((?:always )?(?:{MOVE_NAME}.*|\w{{1,4}}|[hsdpr]{{10}}))"
)


def split_cells(line: str) -> list[str]:
    """Split a line at its own separator, because the parts of a pasted chart may differ."""
    if len(line.rstrip(",;\t ")) > _MAX_LINE_LENGTH:
        raise InputError(f"a line may have at most {_MAX_LINE_LENGTH:,} characters")
    line = parsing.straighten_quotes(line).replace("，", ",").replace("│", "|").strip(" |")
    unquoted = re.sub('"[^"]*"', "", line)
    separators = [separator for separator in "\t;|" if separator in unquoted]
    # A few commas may belong to a hand, such as A,7.
    if unquoted.count(",") >= COLUMNS - 1 > max(map(unquoted.count, "\t;|")):
        separators.append(",")
    if not separators and _is_split_by_spaces(words := list(map(_cell_text, line.split()))):
        return words
    separator = max(separators, key=unquoted.count, default=",")
    fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    filled = [text for text in fields if text.strip()]
    if len(filled) == 1 and filled[0] != line:  # a spreadsheet may keep a whole line in one cell
        return split_cells(filled[0])
    return list(map(_cell_text, fields))


def _cell_text(field: str) -> str:
    # In a spreadsheet, a leading apostrophe marks a cell as text. Stars mark footnotes or bold.
    text = parsing.normalize(re.sub(r"[*†`]|(?<=\w) +# .*", "", field)).strip("'")
    return "" if _UNNAMED_COLUMN.fullmatch(text) else re.sub(r"^(\d+)\.0$", r"\1", text)


def _is_split_by_spaces(words: list[str]) -> bool:
    """Return whether these words are cells, and not a sentence."""
    if HAND_V_CARD.search(" ".join(words[:4])) and len(set(map(dealer_card, words))) < COLUMNS:
        return False
    is_data = [is_move(word) or is_hand(word) or bool(dealer_card(word)) for word in words]
    if len(words) >= COLUMNS:
        return sum(is_data) >= 0.6 * len(words)
    roles = column_roles(words) if all(map(str.isidentifier, words)) else {}
    is_heading = len(roles) == len(words) and "hand" in roles
    is_short_row = all(is_data[1:]) and find_label(words) and any(map(is_move, words))
    return len(words) >= 3 and bool(is_short_row or is_heading)


def dealer_card(cell: str) -> int | None:
    """Return the value of the dealer's card that a cell names, or None."""
    card = _AROUND_A_CARD.sub("", cell).strip(" _")
    if len(cell) > 24 or not _HEADING_CARD.fullmatch(card):
        return None
    names = re.findall(rf"11|{CARD}(?=s?\b)|[tjqk]|1", card)
    values = set(map(notation.parse_card_value, names))
    return values.pop() if len(values) == 1 else None


def column_role(name: str) -> str | None:
    """Return what a column with this name holds, such as "hand" or "move", or None."""
    words = " ".join(re.sub(r"'s\b|\(.*\)|[-_/.?:]", " ", name).split())
    return next((role for role, pattern in _ROLES.items() if pattern.search(words)), None)


def column_roles(heading: list[str], but: set[int] | None = None) -> dict[str, int]:
    """Return the column of each role that a heading names, leaving out the columns in `but`."""
    named = [(column_role(name), i) for i, name in enumerate(heading) if i not in (but or ())]
    # Where there are two moves, the play's own is wanted, and not basic strategy's.
    named.sort(
        key=lambda item: (not _USUAL_MOVE.search(heading[item[1]]), "devi" in heading[item[1]])
    )
    roles = {role: i for role, i in named if role and role != "remark"}
    if "hand" not in roles and "play" in heading and "index" in roles:
        roles["hand"] = heading.index("play")  # whose cells are such as "16 v 10"
        if roles.get("move") == roles["hand"]:
            del roles["move"]
    return roles


def with_label_apart(cells: list[str]) -> list[str]:
    """Split a first cell such as "12: H" or "17+ always stand" into its label and its move."""
    match = not is_hand(cells[0]) and _LABEL_AND_MOVE.fullmatch(cells[0])
    is_dealers_rule = match and match[1] == "soft 17" and len(cells) == 1  # "soft 17: hit"
    if (
        match
        and is_hand(match[1])
        and not is_dealers_rule
        and (len(match[2]) > 4 or is_move(match[2]))
    ):
        return [*match.groups(), *cells[1:]]
    return cells


def find_label(cells: list[str]) -> tuple[str, int] | None:
    """Return a row's label, and the column after it. One such as A,7 may take several cells."""
    columns = [i for i, cell in enumerate(cells) if cell][:_MAX_LABEL_CELLS]
    for count in range(len(columns), 0, -1):
        words = [cells[i] for i in columns[:count]]
        for label in () if is_move(words[-1]) else (",".join(words), " ".join(words)):
            if is_hand(label):
                return label, columns[count - 1] + 1
    return None


def is_section_cell(cell: str) -> bool:
    """Return whether a cell holds only the name of a section, such as "soft" or "hard totals"."""
    return bool(re.fullmatch(r"[a-z]+([ _][a-z]+)?", cell) and notation.section_named(cell))


def is_hand(text: str) -> bool:
    """Return whether the text is the label of a row, in any section."""
    return notation.hand_rows(text, "pair") is not None or notation.hand_rows(text) is not None


def is_move(cell: str) -> bool:
    """Return whether a cell holds a move, or says no to a split or a surrender."""
    return bool(cell) and notation.move_code(cell) is not None
