"""Rules from files, flags and forms."""

import contextlib
import dataclasses
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bjenv import PRESETS, Rules, checks, parsing
from bjenv.checks import InputError
from bjenv.game import shorthand
from bjenv.game.rules import CHOICES, FIELDS

RULE_HELP = {
    "decks": "decks in the shoe, 1 to 8",
    "penetration": "share dealt before a shuffle, such as 75% or 1.5 decks cut off",
    "hit_soft_17": "the dealer hits soft 17",
    "naturals": "a two-card 21 is a blackjack",
    "blackjack_pays": "what a blackjack pays, such as 3:2 or 1.2",
    "ties": "what a tie does: push or lose",
    "double_on": "totals that may double: any, 9-11, 10-11 or none",
    "double_after_split": "split hands may double",
    "max_hands": "most hands after splitting, 1 to 4",
    "split_by": "what makes a pair: value or rank",
    "resplit_aces": "aces may be split again",
    "hit_split_aces": "split aces may hit",
    "surrender": "surrender: none, late, early, or early-10 (not against an ace)",
    "peek": "the dealer takes a hole card, and checks it for blackjack",
    "insurance": "insurance is offered",
    "original_bets_only": "with no hole card, a blackjack leaves doubles and splits their stakes",
}
FILE_VERSION = 1
MAX_FILE_BYTES = 64 << 10
_LINE = re.compile(r"""["']?([^=:"']+?)["']?\s*[=:]\s*("[^"]*"|'[^']*'|[^#"']*?)\s*(#.*)?""")


def with_changes(rules: Rules, changes: Mapping[str, Any]) -> Rules:
    """Apply changes whose names and values may be as people type them."""
    fields: dict[str, Any] = {}
    for key, value in changes.items():
        name = checks.match_name("rule", key, FIELDS)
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
        words = re.split("[,:]", RULE_HELP[match[0]])[0]
        return f"“{words[0].upper()}{words[1:]}”"

    base = Rules.of(table)
    try:
        return with_changes(base, changes)
    except InputError as error:
        raise InputError(re.sub(rf"^({'|'.join(RULE_HELP)})\b", label, str(error))) from None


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
    text = parsing.decode_text(content)
    try:
        pairs = list(tomllib.loads(text).items())
    except (ValueError, RecursionError):  # not TOML, or a number too long to read
        pairs = _loose_pairs(text)
    settings: dict[str, Any] = {}
    for key, value in pairs:
        section = isinstance(value, dict) and parsing.normalize(key) == "rules"
        for inner_key, inner in value.items() if section else [(key, value)]:
            name = checks.match_name(
                "rule", parsing.normalize(inner_key), [*FIELDS, "preset", "version"]
            )
            if name in settings:
                raise InputError(f"{name} is set twice")
            settings[name] = inner
    if not settings:
        raise InputError("the file sets no rule; write lines such as decks = 2")
    if (version := parsing.integer(str(settings.pop("version", FILE_VERSION)))) > FILE_VERSION:
        raise InputError(f"format version {version} is newer than this bjenv; upgrade bjenv")
    return with_changes(
        Rules.of(parsing.normalize(str(settings.pop("preset", "standard")))), settings
    )


def _rule_value(name: str, value: Any) -> Any:
    default = FIELDS[name]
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
        if name in CHOICES:
            return text.replace(" ", "")
        if isinstance(default, bool):
            return parsing.yes_or_no(text)
        parsed = parsing.ratio(text) if isinstance(default, float) else parsing.integer(text)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    if name == "penetration" and text.replace(".", "").isdigit() and 1 < parsed <= 95:
        raise InputError(f"penetration {text} is ambiguous: write a share, such as 75% or 4.5/6")
    return parsed


def _loose_pairs(text: str) -> list[tuple[str, Any]]:
    """Lines that are TOML but for their case, spaces or quotes, such as `Penetration = 75%`."""
    pairs: list[tuple[str, Any]] = []
    for number, line in enumerate(text.splitlines(), 1):
        plain = parsing.straighten_quotes(parsing.normalize(line))
        if re.fullmatch(r"(\[ ?rules ?\] ?)?(#.*)?", plain):
            continue
        if not (match := _LINE.fullmatch(plain)):
            raise InputError(
                f"line {number} is not of the form name = value: {parsing.quoted(line)}"
            )
        pairs.append((match[1], match[2].strip("\"'")))
    return pairs
