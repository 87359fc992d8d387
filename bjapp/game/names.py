"""Validation of players' names."""

import re
import unicodedata

from bjenv import parsing
from bjenv.checks import InputError

BOT_PREFIX = "bot:"
_MAX_LENGTH = 24
# `str.isprintable` rejects the joiners that emoji and some scripts need, the tags in a flag such as
# Scotland's, and the emoji that are newer than Python.
_JOINERS_AND_TAGS = re.compile("[\u200c\u200d\U000e0030-\U000e007f]")
_EMOJI = re.compile("[\U0001f000-\U0001faff]")


def player_name(text: str) -> str:
    name = " ".join(unicodedata.normalize("NFC", text).split())
    if parsing.normalize(name).startswith(BOT_PREFIX):
        raise InputError(f"names that begin with {BOT_PREFIX!r} are kept for agents")
    plain = _EMOJI.sub("*", _JOINERS_AND_TAGS.sub("", name)).strip()
    if not 1 <= len(plain) <= _MAX_LENGTH:
        raise InputError(f"a name needs 1 to {_MAX_LENGTH} characters, not {parsing.quoted(name)}")
    if not plain.isprintable():
        raise InputError(f"a name cannot hold control characters: {parsing.quoted(name)}")
    return name
