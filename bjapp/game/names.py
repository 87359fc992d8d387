"""Players' names: what may be one, and which are too alike to tell apart."""

import re
import unicodedata
from collections.abc import Iterable

from bjenv import parsing
from bjenv.checks import InputError

MAX_NAME, BOT_PREFIX = 24, "bot:"
# Letters, marks and signs that draw nothing, though Unicode files them among those that do.
_BLANKS = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200c\u200d\u2800\u3164\ufe00-\ufe0f"
    "\uffa0\ufffc\U0001d159\U000e0100-\U000e01ef]"
)
_ALIKE = str.maketrans("01|", "oll")
_TAKEN_BY_THE_HOUSE = ("Dealer", "The dealer")


def player_name(text: str) -> str:
    """Any name that a saved profile may have."""
    name = " ".join(unicodedata.normalize("NFC", text).split())
    if parsing.normalize(name).startswith(BOT_PREFIX):
        raise InputError(f"names that begin with {BOT_PREFIX!r} are kept for agents")
    if len(name) > MAX_NAME or _is_invisible(name):
        raise _unreadable(name)
    # The joiners hold emoji and some scripts together.
    if any(unicodedata.category(char)[0] == "C" and char not in "\u200c\u200d" for char in name):
        raise InputError(f"a name cannot hold control characters: {parsing.quoted(name)}")
    return name


def check_new_name(name: str, others: Iterable[str]) -> None:
    """Refuse a name that others could take for nobody's, the dealer's, an agent's or a player's."""
    looks = _looks(name)
    if any(map(_is_invisible, looks)):
        raise _unreadable(name)
    if any(look.startswith((BOT_PREFIX, "⚙")) for look in looks):  # the page's mark for agents
        raise InputError(f"names that look like {BOT_PREFIX!r} are kept for agents")
    if any(looks & _looks(taken) for taken in _TAKEN_BY_THE_HOUSE):
        raise InputError("that name is the dealer's; choose another")
    for other in others:
        if looks & _looks(other):
            raise InputError(f"{parsing.quoted(name)} looks too much like {parsing.quoted(other)}")


def _is_invisible(name: str) -> bool:
    return all(unicodedata.category(char)[0] in "CMZ" for char in name)


def _unreadable(name: str) -> InputError:
    return InputError(
        f"a name needs 1 to {MAX_NAME} visible characters, not {parsing.quoted(name)}"
    )


def _looks(name: str) -> set[str]:
    """How it may be read, after Unicode's list of confusable characters. An I may be an l."""
    letters = unicodedata.normalize("NFKD", _BLANKS.sub("", name))
    plain = "".join(char if char.isascii() else _in_ascii(char) for char in letters)
    readings = (plain.casefold(), plain.replace("I", "l").casefold())
    return {"".join(each.translate(_ALIKE).replace("rn", "m").split()) for each in readings}


def _in_ascii(char: str) -> str:
    from confusable_homoglyphs import confusables  # its data takes a moment to load

    twins = (twin["c"] for twin in confusables.confusables_data.get(char, ()))
    return next((twin for twin in twins if twin.isascii()), char)
