"""Rules from files, flags and forms."""

import contextlib
import dataclasses
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bjenv import PRESETS, Rules, checks, parsing
from bjenv.checks import InputError
from bjenv.game import shorthand
from bjenv.game.rules import RULE_SPECS, BooleanRule, ChoiceRule
from bjenv.toml_reader import read_toml

FILE_VERSION = 1
MAX_FILE_BYTES = 64 << 10


def with_changes(rules: Rules, changes: Mapping[str, Any]) -> Rules:
    """Apply changes whose names and values may be as people type them."""
    fields: dict[str, Any] = {}
    for key, value in changes.items():
        name = checks.match_name("rule", key, RULE_SPECS)
        if name in fields:
            raise InputError(f"{name} is set twice")
        fields[name] = _rule_value(name, value)
    if isinstance(depth := fields.get("penetration"), str):
        decks = Rules(decks=fields.get("decks", rules.decks)).decks
        fields["penetration"] = shorthand.depth_to_penetration(depth, decks)
    return dataclasses.replace(rules, **fields)


def from_form(table: str, changes: Mapping[str, Any]) -> Rules:
    """Its errors name a rule as the form's label does."""

    def label(match: re.Match[str]) -> str:
        words = RULE_SPECS[match[0]].label
        return f"“{words[0].upper()}{words[1:]}”"

    base = Rules.of(table)
    try:
        return with_changes(base, changes)
    except InputError as error:
        raise InputError(re.sub(rf"^({'|'.join(RULE_SPECS)})\b", label, str(error))) from None


def read_rules(text: str) -> Rules:
    """A preset's name, a file, or a table as players write it."""
    path = Path(os.path.expanduser(text))
    with contextlib.suppress(InputError):
        return PRESETS[checks.match_name("preset", text, PRESETS)]
    if not os.path.isfile(path):
        try:
            return Rules.of(text)
        except InputError:
            # Within numbers, as in 4.5/6, these signs are no part of a file's name.
            if not os.path.exists(path) and not re.search(r"\\|[./](?![ \d])|[^ \d]/", text):
                raise
    try:
        with path.open("rb") as file:
            return parse_rules_file(file.read(MAX_FILE_BYTES + 1))
    except OSError as error:
        raise InputError(f"cannot read the rules file {path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def parse_rules_file(content: bytes) -> Rules:
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"a rules file may have at most {MAX_FILE_BYTES >> 10} kB")
    settings: dict[str, Any] = {}
    for entry in read_toml(parsing.decode_text(content), example="decks = 2"):
        key = ".".join(entry.keys).removeprefix("rules.")
        name = checks.match_name("rule", key, [*RULE_SPECS, "preset", "version"])
        if name in settings:
            raise InputError(f"{name} is set twice")
        settings[name] = entry.value
    if not settings:
        raise InputError("the file sets no rule; write lines such as decks = 2")
    if (version := parsing.integer(str(settings.pop("version", FILE_VERSION)))) > FILE_VERSION:
        raise InputError(f"format version {version} is newer than this bjenv; upgrade bjenv")
    return with_changes(
        Rules.of(parsing.normalize(str(settings.pop("preset", "standard")))), settings
    )


def _rule_value(name: str, value: Any) -> Any:
    spec = RULE_SPECS[name]
    if not isinstance(value, str | int):
        return value
    text = parsing.normalize(str(value))
    try:
        if name == "surrender" and text in parsing.YES + parsing.NO:
            return "late" if parsing.yes_or_no(text) else "none"
        if name == "surrender" and (word := shorthand.WORDS.get(text.upper(), {})).get(name):
            return word[name]
        if name == "surrender":
            return re.sub("^early[ _]?10$", "early-10", text)
        if name == "penetration" and shorthand.is_depth(
            depth := re.sub(r",(?=\d\d?\D)", ".", text)
        ):
            return depth
        if isinstance(spec, ChoiceRule):
            return text.replace(" ", "")
        if isinstance(spec, BooleanRule):
            return parsing.yes_or_no(text)
        parsed = parsing.ratio(text) if isinstance(spec.default, float) else parsing.integer(text)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    if name == "penetration" and text.replace(".", "").isdigit() and 1 < parsed <= 95:
        raise InputError(f"penetration {text} is ambiguous: write a share, such as 75% or 4.5/6")
    return parsed
