"""Validation of player names, including names that look too alike to tell apart."""

import re
import unicodedata
from collections.abc import Iterable

from bjenv import parsing
from bjenv.checks import InputError

BOT_PREFIX = "bot:"
_BOT_ICON = "⚙"  # The web page marks agents with it.
_MAX_LENGTH = 24
_DEALER_NAMES = ("Dealer", "The dealer")
_JOINERS = "\u200c\u200d"  # These control characters are needed in emoji and in some scripts.
# These characters are invisible, although Unicode lists most as letters, marks or symbols.
_BLANKS = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200c\u200d\u2800\u3164\ufe00-\ufe0f"
    "\uffa0\ufffc\U0001d159\U000e0100-\U000e01ef]"
)
# Python calls the emoji that are newer than itself unassigned. A flag such as Scotland's is a black
# flag followed by tags, which are control characters.
_EMOJI = re.compile("\U0001f3f4[\U000e0030-\U000e007a]{3,6}\U000e007f|[\U0001f000-\U0001faff]")
_ASCII_HOMOGLYPHS = str.maketrans("01|", "oll")


def player_name(text: str) -> str:
    """Normalise a name, and raise InputError if no profile may have it."""
    name = " ".join(unicodedata.normalize("NFC", text).split())
    if parsing.normalize(name).startswith(BOT_PREFIX):
        raise InputError(f"names that begin with {BOT_PREFIX!r} are kept for agents")
    plain = _EMOJI.sub("*", name)
    if len(plain) > _MAX_LENGTH or _is_invisible(name):
        raise _length_error(name)
    if any(unicodedata.category(char)[0] == "C" and char not in _JOINERS for char in plain):
        raise InputError(f"a name cannot hold control characters: {parsing.quoted(name)}")
    return name


def check_new_name(name: str, others: Iterable[str]) -> None:
    """Raise InputError if a name looks blank, or like the dealer's, an agent's or another one."""
    skeletons = _skeletons(name)
    if any(map(_is_invisible, skeletons)):
        raise _length_error(name)
    if any(skeleton.startswith((BOT_PREFIX, _BOT_ICON)) for skeleton in skeletons):
        raise InputError(f"names that look like {BOT_PREFIX!r} are kept for agents")
    if any(skeletons & _skeletons(dealer) for dealer in _DEALER_NAMES):
        raise InputError("that name is the dealer's; choose another")
    for other in others:
        if skeletons & _skeletons(other):
            raise InputError(f"{parsing.quoted(name)} looks too much like {parsing.quoted(other)}")


def _is_invisible(name: str) -> bool:
    return all(unicodedata.category(char)[0] in "CMZ" for char in _EMOJI.sub("*", name))


def _length_error(name: str) -> InputError:
    return InputError(
        f"a name needs 1 to {_MAX_LENGTH} visible characters, not {parsing.quoted(name)}"
    )


def _skeletons(name: str) -> set[str]:
    """Return the forms that a name shares with its look-alikes, by Unicode's confusables list.

    There can be two, because a capital I may be read as an i or as an l.
    """
    letters = unicodedata.normalize("NFKD", _BLANKS.sub("", name))
    text = "".join(char if char.isascii() else _ascii_homoglyph(char) for char in letters)
    readings = (text.casefold(), text.replace("I", "l").casefold())
    return {
        "".join(reading.translate(_ASCII_HOMOGLYPHS).replace("rn", "m").split())
        for reading in readings
    }


def _ascii_homoglyph(char: str) -> str:
    from confusable_homoglyphs import confusables  # Its data is slow to load.

    homoglyphs = (glyph["c"] for glyph in confusables.confusables_data.get(char, ()))
    return next((glyph for glyph in homoglyphs if glyph.isascii()), char)
