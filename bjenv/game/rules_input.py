"""Reading rules from rules files, command-line flags and the web form.

`Rules` takes exact names and typed values. This module accepts them as people write them, such as
`blackjack-pays = 6:5`.
"""

import contextlib
import dataclasses
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from bjenv import checks, parsing
from bjenv.checks import InputError
from bjenv.game import shorthand
from bjenv.game.rules import PRESETS, RULE_SPECS, BooleanRule, ChoiceRule, Rules
from bjenv.toml_reader import MAX_FILE_BYTES, read_toml

# A backslash, dot or slash suggests a file's name, except in shorthand such as 6D/H17 or 4.5/6.
_PATH_SIGN = re.compile(r"\\|\.(?![ \d])|^(?!\d|[HS]17|[SD]D\b)[^ ]*/", re.IGNORECASE)


def read_rules(text: str) -> Rules:
    """Read the value of `--rules`: a preset's name, the path of a rules file, or shorthand."""
    with contextlib.suppress(InputError):
        return PRESETS[checks.match_name("preset", text, PRESETS)]
    path = Path(os.path.expanduser(text))
    # Shorthand may have dots and slashes between its words, but only a path starts like these.
    if not os.path.isfile(path) and not text.startswith(("./", "../", ".\\", "..\\", "/", "~/")):
        try:
            return Rules.of(text)
        except InputError:
            # If a file seems to be meant, the error from opening it is the more useful one.
            if not os.path.exists(path) and not _PATH_SIGN.search(text):
                raise
    try:
        with path.open("rb") as file, checks.located(str(path)):
            return parse_rules_file(file.read(MAX_FILE_BYTES + 1))
    except OSError as error:
        raise InputError(f"cannot read the rules file {path}: {error.strerror}") from None


def parse_rules_file(content: bytes) -> Rules:
    """Parse a TOML rules file, which sets rules and may give a `preset` and a `version`."""
    entries = read_toml(content, example="decks = 2")
    pairs = ((".".join(entry.keys).removeprefix("rules."), entry.value) for entry in entries)
    settings = _by_name(pairs, [*RULE_SPECS, "preset"])
    if not settings:
        raise InputError("the file sets no rule; write lines such as decks = 2")
    return rules_from_settings(settings)


def rules_from_settings(settings: Any) -> Rules:
    """Return the rules that a file's keys set, starting from its `preset` if it has one."""
    if not isinstance(settings, Mapping):  # as in rules = "6D H17"
        return Rules.of(settings)
    changes = dict(settings)
    preset = parsing.normalize(str(changes.pop("preset", "standard")))
    return with_changes(Rules.of(preset), changes)


def from_form(table: str, changes: Mapping[str, Any]) -> Rules:
    """Apply the web form's changes to a preset or shorthand. Errors name a rule by its label."""

    def label(match: re.Match[str]) -> str:
        words = RULE_SPECS[match[0]].label
        return f"“{words[0].upper()}{words[1:]}”"

    base = Rules.of(table)
    try:
        return with_changes(base, changes)
    except InputError as error:
        raise InputError(re.sub(rf"^({'|'.join(RULE_SPECS)})\b", label, str(error))) from None


def with_changes(rules: Rules, changes: Mapping[str, Any]) -> Rules:
    """Return the rules with some changed. Names and values may be as people type them."""
    given = _by_name(changes.items(), RULE_SPECS)
    fields = {name: _parse_value(name, value) for name, value in given.items()}
    depth = fields.get("penetration")
    if isinstance(depth, str):
        decks = Rules(decks=fields.get("decks", rules.decks)).decks  # checked before it is used
        fields["penetration"] = shorthand.depth_to_penetration(depth, decks)
    changed = dataclasses.replace(rules, **fields)
    written = given.get("penetration", "")
    implied = shorthand.decks_in_fraction(parsing.normalize(str(written)))
    if implied not in (None, changed.decks):
        raise InputError(
            f"penetration {written} is for {implied} decks, not {changed.decks}; "
            f"set the decks too, or write a share, such as {changed.penetration:.0%}"
        )
    return changed


def _by_name(pairs: Iterable[tuple[str, Any]], names: Iterable[str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in pairs:
        name = checks.match_name("rule", key, names)
        if name in values:
            raise InputError(f"{name} is set twice")
        values[name] = value
    return values


def _parse_value(name: str, value: Any) -> Any:
    """Convert a value to its rule's type. `Rules` then checks that it is allowed."""
    if not isinstance(value, str | int):
        return value
    text = parsing.normalize(str(value))
    if name == "surrender":
        return _parse_surrender(text)
    if name == "penetration":
        return _parse_penetration(text)
    return _parse_by_type(name, text)


def _parse_by_type(name: str, text: str) -> Any:
    spec = RULE_SPECS[name]
    with checks.located(name):
        if isinstance(spec, ChoiceRule):
            return text.replace(" ", "")
        if isinstance(spec, BooleanRule):
            return parsing.yes_or_no(text)
        return parsing.ratio(text) if isinstance(spec.default, float) else parsing.integer(text)


def _parse_surrender(text: str) -> str:
    """Accept yes (late), no, and shorthand such as "LS", as well as the rule's own choices."""
    if text in parsing.YES:
        return "late"
    if text in parsing.NO:
        return "none"
    if re.fullmatch("early[ _]?10", text):
        return "early-10"
    return str(shorthand.WORDS.get(text.upper(), {}).get("surrender", text))


def _parse_penetration(text: str) -> float | str:
    """Return a share, or the text of a depth in decks or cards, whose share depends on the shoe."""
    depth = re.sub(r",(?=\d\d?\D)", ".", text)  # a decimal comma
    if shorthand.is_depth(depth):
        return depth
    share: float = _parse_by_type("penetration", text)
    if text.replace(".", "").isdigit() and 1 < share <= 95:
        raise InputError(f"penetration {text} is ambiguous: write a share, such as 75% or 4.5/6")
    return share
