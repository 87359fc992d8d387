"""The reader of rules files and strategy files, which are TOML.

`tomllib` parses the text one statement at a time, so that every value has a line number for error
messages. People type these files by hand, so a statement that it refuses is first rewritten by
`_to_strict_toml`. The loose spellings that this allows are part of the file formats, and
docs/formats.md lists them.
"""

import contextlib
import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from bjenv import checks, parsing
from bjenv.checks import InputError, located

FILE_VERSION = 1
MAX_FILE_BYTES = 64 * 1024
# tomllib's time and memory grow with the square of the number of parts in a dotted key.
_MAX_KEY_PARTS = 100
_STRING = r"""(?:"(?:[^"\\\n]|\\.)*+"|'[^'\n]*')"""
_MULTILINE_STRING = r'''"""(?:[^\\]|\\[\s\S])*?(?:"{3,5}|\Z)|'{3}[\s\S]*?'{3,5}'''
# The third alternative consumes a string with no closing quote, which keeps the search linear.
_STRING_OR_COMMENT = re.compile(rf'({_MULTILINE_STRING}|{_STRING}|"[^#\n]*)|#.*')
_HEADER_WITH_STRAY_QUOTE = r"""(?m:^)\[(?:"\w++|\w++")\]"""
_TOKEN = re.compile(rf"{_HEADER_WITH_STRAY_QUOTE}|{_STRING_OR_COMMENT.pattern}|[][{{}}\n]")
_LOOSE_HEADER = re.compile(r"""\[\s*+["']?([\w -]++)["']?\s*\]""")
_LOOSE_PAIR = re.compile(rf"""({_STRING}\s*|(?:[<>]=|[^=:\n])++)[=:](.*)""", re.DOTALL)
_FULL_WIDTH_SIGNS = str.maketrans("＝：＃", "=:#")
_CODE_FENCE = re.compile(r"^[^\S\n]*```.*", re.MULTILINE)

_Leaf = tuple[tuple[str, ...], Any]  # a value that is not a table, and the keys that lead to it


class _WrittenFloat(float):
    """A float whose `str` is its text in the file, so that 1.000 can be refused as ambiguous."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text


@dataclass(frozen=True)
class Entry:
    # In lower case. `rules.decks = 2`, and `decks = 2` under `[rules]`, give ("rules", "decks").
    keys: tuple[str, ...]
    value: Any
    line: int = 0  # the line on which its statement begins
    source: str = ""  # the text of that statement

    def line_of(self, item: object) -> int:
        """Return the line on which an item of this list stands."""
        return self.line + self.source.count("\n", 0, max(self.source.find(str(item)), 0))


def read_toml(content: bytes, example: str) -> list[Entry]:
    """Return a file's values but its version, in order. The caller decides whether one may repeat.

    An error gives its line, and shows `example`, which is a valid line of this kind of file.
    """
    check_size(content)
    entries: list[Entry] = []
    table: tuple[str, ...] = ()
    for line, statement in _statements(parsing.decode_text(content)):
        with located(f"line {line}", f"write a setting as {example}"):
            parsed = _parse(statement)
        for keys, value in parsed:
            if statement.lstrip().startswith("["):
                table = keys
            elif keys[-1] == "version":
                with located(f"line {line}"):
                    version = checks.integer("version", parsing.integer(str(value)), 1)
                if version > FILE_VERSION:
                    raise InputError(f"format version {version} is newer than this bjenv; upgrade")
            else:
                entries.append(Entry(table + keys, value, line, statement))
    return entries


def check_size(content: bytes) -> None:
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"it may have at most {MAX_FILE_BYTES >> 10} kB")


def _statements(text: str) -> Iterator[tuple[int, str]]:
    """Split the text at the line ends that are outside strings and brackets."""
    text = _CODE_FENCE.sub("", re.sub("[\ufeff\u200b]", "", text)) + "\n"
    line, start, depth = 1, 0, 0
    for token in _TOKEN.finditer(parsing.straighten_quotes(text)):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if token[0] == "\n" and depth <= 0:
            statement = text[start : token.end()]
            yield line, statement
            line, start, depth = line + statement.count("\n"), token.end(), 0
    if unfinished := text[start:]:
        first_line = parsing.quoted(unfinished.partition("\n")[0])
        raise InputError(f"line {line}: {first_line} has no closing ] or quote")


def _parse(statement: str) -> list[_Leaf]:
    outside_strings = _STRING_OR_COMMENT.sub("", statement)
    if any(part.count(".") >= _MAX_KEY_PARTS for part in re.split("[=,\n]", outside_strings)):
        raise InputError(f"a key may have at most {_MAX_KEY_PARTS} parts")
    parsed = _try_toml(statement)
    if parsed is None:
        parsed = _try_toml(_to_strict_toml(statement))
    if parsed is None:
        raise InputError(f"{parsing.quoted(statement)} cannot be read")
    return parsed


def _try_toml(text: str) -> list[_Leaf] | None:
    with contextlib.suppress(ValueError, RecursionError):  # a huge integer is a ValueError too
        return list(_leaves(tomllib.loads(text, parse_float=_WrittenFloat)))
    return None


def _leaves(table: dict[str, Any]) -> Iterator[_Leaf]:
    for key, value in table.items():
        inner = _leaves(value) if isinstance(value, dict) and value else [((), value)]
        for keys, leaf in inner:
            yield (parsing.normalize(key), *keys), leaf


def _to_strict_toml(statement: str) -> str:
    """Add the quotes and commas that a loose statement lacks, and turn its colon into `=`."""
    text = parsing.straighten_quotes(statement).translate(_FULL_WIDTH_SIGNS)
    text = _STRING_OR_COMMENT.sub(lambda match: match[1] or "", text).strip()
    if header := _LOOSE_HEADER.fullmatch(text):
        return f"[{_quote(header[1])}]"
    if not (pair := _LOOSE_PAIR.fullmatch(text)):
        return text
    key, value = _quote(pair[1].strip().strip("\"'")), pair[2].strip()
    if not (value.startswith("[") and value.endswith("]")):
        return f"{key} = {_strict_value(value)}"
    items = (item for line in value[1:-1].splitlines() for item in _loose_items(line))
    return f"{key} = [{', '.join(map(_strict_value, items))}]"


def _loose_items(line: str) -> list[str]:
    if not (line := line.strip().strip(",").strip()):
        return []
    if re.fullmatch(rf"(?:{_STRING}[\s,]*)+", line):
        return re.findall(_STRING, line)
    if re.search("[a-zA-Z]", line):  # an index play with no quotes, whose hand may hold a comma
        return [line]
    return [item.strip() for item in line.split(",")]


def _strict_value(text: str) -> str:
    if _try_toml(f"value = {text}"):
        return text
    if re.fullmatch(_STRING, text):  # such as a Windows path, whose backslashes are no escapes
        return _quote(text[1:-1])
    if not text or re.search(r"""["{}]|^'""", text):
        raise InputError(f"{parsing.quoted(text)} is not a value")
    return _quote(text)


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)  # a JSON string is a TOML string too
