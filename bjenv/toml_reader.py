"""A strategy file's TOML, with the line that each part of it stands on."""

import re
import tomllib
from dataclasses import dataclass
from typing import Any

from bjenv import parsing
from bjenv.checks import InputError

_STRING = r"""(?:"(?:[^"\\]|\\.)*"|'[^']*')"""
_ENTRY = re.compile(rf"""({_STRING}|[^=:"']+?)\s*[=:]\s*(.*)""")
_EXAMPLE = 'write a setting as count = "hi-lo"'


@dataclass(frozen=True)
class Entry:
    line: int
    section: str
    key: str
    value: Any  # a list's items are entries too


def entries_of(text: str) -> list[Entry]:
    """TOML is read line by line, which lets quotes and commas be missing, and gives the lines."""
    entries: list[Entry] = []
    section, listing = "", None
    for number, raw in enumerate(parsing.straighten_quotes(text).splitlines(), 1):
        line = re.sub(rf"""({_STRING})|#.*""", lambda m: m[1] or "", raw).strip(" \t\u00a0\ufeff")
        if not line or line.startswith("```"):  # as when it is copied from a page
            continue
        if listing is None:
            if heading := re.fullmatch(r"""\[\s*["']?([\w -]+?)["']?\s*\]""", line):
                section = parsing.normalize(heading[1])
                continue
            if not (match := _ENTRY.fullmatch(line)):
                raise InputError(
                    f"line {number}: {parsing.quoted(line)} cannot be read; {_EXAMPLE}"
                )
            key, line = parsing.normalize(match[1].strip("\"'")), match[2]
            if not line.startswith("["):
                entries.append(Entry(number, section, key, _value(line, number)))
                continue
            entries.append(listing := Entry(number, section, key, []))
            line = line[1:]
        items = _items(line.removesuffix("]"), number)
        listing.value.extend(Entry(number, section, listing.key, item) for item in items)
        if line.endswith("]"):
            listing = None
    if listing:
        raise InputError(f"line {listing.line}: the list of {listing.key} has no closing ]")
    return entries


def _value(text: str, number: int) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):  # not TOML, or a number too long to read
        if re.fullmatch(_STRING, text):  # such as a Windows path, with its backslashes
            return text[1:-1]
        if not text or re.search(r"""["{}]|^'""", text):
            raise InputError(
                f"line {number}: {parsing.quoted(text)} is not a value; {_EXAMPLE}"
            ) from None
        return text


def _items(text: str, number: int) -> list[Any]:
    if not (text := text.strip().strip(",").strip()):
        return []
    if re.fullmatch(rf"(?:{_STRING}[\s,]*)+", text):
        return [_value(each, number) for each in re.findall(_STRING, text)]
    if re.search("[a-zA-Z]", text):  # a play with no quotes, whose hand may hold a comma
        return [_value(text, number)]
    return [_value(each.strip(), number) for each in text.split(",")]
