"""Reading and writing strategy files, whose format docs/strategies.md describes."""

import json
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

from agents.storage.archive import is_archive
from agents.storage.files import WEIGHTS_SUFFIX
from agents.strategy import notation, plays
from agents.strategy.cells import MAX_CHARTS, read_sheets
from agents.strategy.decisions import ChartBuilder
from agents.strategy.model import ROUNDINGS, CountingMethod, Deviation, Strategy
from agents.strategy.tables import ROW_EXAMPLE, Contents, SheetReader
from bjenv import checks, parsing
from bjenv.checks import InputError, located
from bjenv.game.counting import HI_LO, CountingSystem, count_setting, read_count
from bjenv.game.rules import RULE_SPECS, Rules, non_default_rules
from bjenv.game.rules_input import rules_from_settings
from bjenv.toml_reader import FILE_VERSION, MAX_FILE_BYTES, Entry, read_toml

_ONLY_IN_TOML = re.compile(
    rb"(?im)^[ \x80-\xff]*((version|chart|plays|bets)[.\w]*|\[bets]\s+.*) *="
)
# No file's name has these characters, so they come from a Windows path such as "charts\basic.csv".
_ESCAPES = str.maketrans({"\b": "/b", "\t": "/t", "\n": "/n", "\f": "/f", "\r": "/r"})
_EXAMPLES = {  # every setting, with a valid line to show in errors
    "rules": 'rules = "6D H17 DAS LS"',
    "count": 'count = "hi-lo"',
    "start": "start = -20",
    "true_count": 'true_count = "floor"',
    "deck_estimate": "deck_estimate = 0.5",
    "chart": 'chart = "mine.csv"',
    "insure": "insure = 3",
    "plays": 'plays = ["16 v 10: stand from 0"]',
    "bets": "bets = 10",
}
_WORD = re.compile(r"[a-z][a-z _-]*")  # a key such as "deck estimate", as opposed to a count

_ReadBytes = Callable[[str], bytes]
_Settings = Sequence[tuple[str, str, Any]]


@dataclass(frozen=True)
class StrategyFile:
    name: str  # without its suffix
    strategy: Strategy
    rules: Rules | None = None  # those that it was made for, if it gives them


def is_strategy_file(path: Path) -> bool:
    """Return whether a path is to be read as a strategy file or a chart, and not as weights."""
    # A damaged weights file and a model's .zip get better errors from the reader of weights.
    is_model = path.suffix.lower() in (WEIGHTS_SUFFIX, ".zip")
    return (bool(path.suffix) or os.path.isfile(path)) and not is_model and not is_archive(path)


def read_strategy(path: Path) -> StrategyFile:
    def read_bytes(name: str) -> bytes:
        file = path
        if name != path.name:
            file = path.parent / os.path.expanduser(name.replace("\\", "/"))
        try:
            if file.exists() and not file.is_file():
                raise InputError(f"cannot read {file}: it is not an ordinary file")
            with file.open("rb") as stream:
                return stream.read(MAX_FILE_BYTES + 1)
        except OSError as error:
            raise InputError(f"cannot read {file}: {error.strerror}") from None

    return parse_strategy(path.name, read_bytes)


def parse_strategy(name: str, read_bytes: _ReadBytes, more: Sequence[str] = ()) -> StrategyFile:
    """Read a strategy file or a chart from any source, such as an upload.

    `read_bytes` gives this file, or a chart that it names. A chart may go on in `more` files.
    """
    content = read_bytes(name)
    if name.lower().endswith(".toml") or _ONLY_IN_TOML.search(content.replace(b"\0", b"")):
        files = [_read_toml_file(name, content)]
        charts = _setting(files[0].settings, "chart", _parse_chart_names, ())
    else:
        files, charts = [], (name, *more)
    files += [_read_chart(chart, read_bytes(chart)) for chart in charts]
    settings = [setting for file in files for setting in file.settings]
    counting = _read_counting(settings)
    builder = ChartBuilder(counting)
    for file in files:
        builder.add_file(file)
    insure = _setting(settings, "insure", lambda v: plays.read_insurance(str(v), counting), None)
    ramps = [file.ramp for file in files if file.ramp]
    if ramps[1:]:
        raise InputError(f"{ramps[1][0].place}: {ramps[0][0].place} has a ramp too; leave one out")
    bets = plays.read_ramp(ramps[0], counting) if ramps else ()
    strategy = Strategy(counting, builder.cells(), tuple(builder.deviations), insure, bets)
    rules = _setting(settings, "rules", rules_from_settings, None)
    return StrategyFile(parsing.printable(Path(name).stem), strategy, rules)


def strategy_text(
    strategy: Strategy, rules: Rules, comments: dict[Deviation, str], header: str
) -> str:
    """Return the file of a strategy with basic strategy's chart, with `header` as a comment."""
    inline_rules = ", ".join(
        f"{name} = {json.dumps(value)}" for name, value in non_default_rules(rules).items()
    )
    settings = counting_settings(strategy.counting) | {"chart": "basic"}
    if strategy.insure is not None:
        settings["insure"] = parsing.int_if_whole(strategy.insure)
    lines = [*(f"# {line}" for line in header.splitlines()), f"version = {FILE_VERSION}"]
    lines.append(f'rules = "{rules.preset}"' if rules.preset else f"rules = {{ {inline_rules} }}")
    lines += [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
    lines.append("plays = [")
    for play in strategy.deviations:
        item = f'"{play}",'
        lines.append(f"  {item:34}# {comments[play]}" if play in comments else f"  {item}")
    lines += ["]", "", "[bets]  # from each count up; the lowest line also covers all below it"]
    for bet in strategy.bets:
        amount = f'"{bet.spots} x {bet.amount}"' if bet.spots > 1 else bet.amount
        key = f"{bet.count:g}"
        lines.append(f"{json.dumps(key) if '.' in key else key} = {amount}")
    return "\n".join(lines) + "\n"


def counting_settings(counting: CountingMethod) -> dict[str, Any]:
    settings = {"count": count_setting(counting.system), "true_count": counting.true_count}
    if counting.deck_estimate:
        settings["deck_estimate"] = counting.deck_estimate
    if counting.start is not None:
        settings["start"] = parsing.int_if_whole(counting.start)
    return settings


def _read_chart(name: str, content: bytes) -> Contents:
    chart = Contents()
    with located(name):
        sheets = read_sheets(content)
    for title, lines in sheets.items():
        reader = SheetReader(chart, title)
        for number, line in enumerate(lines, 1):
            with located(place := f"{name}: {line.place}"):
                reader.read(place, line, lines[number : number + 3])
    if not (chart.decisions or chart.ramp or any(key == "insure" for _, key, _ in chart.settings)):
        raise InputError(f"{name}: it has no row of a chart; {ROW_EXAMPLE}")
    # A name such as soft.csv is the title of a file that names no section.
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[-._]", " ", PureWindowsPath(name).stem)
    section = notation.section_named(parsing.normalize(words))
    if section and not any(each.section.kind for each in chart.decisions):
        chart.decisions = [each._replace(section=section) for each in chart.decisions]
    return chart


def _read_toml_file(name: str, content: bytes) -> Contents:
    with located(name):
        entries = read_toml(content, example=_EXAMPLES["count"])
    contents = Contents()
    tables: dict[str, dict[str, Any]] = {}
    for entry in entries:
        with located(place := f"{name}: line {entry.line}"):
            key, item = _setting_named(entry)
            if item in tables.get(key, ()):
                raise InputError(f"{item} is set twice; leave one out")
        if key == "plays":
            for play in entry.value if isinstance(entry.value, list) else [entry.value]:
                text = parsing.normalize(parsing.straighten_quotes(str(play)))
                with located(place := f"{name}: line {entry.line_of(play)}"):
                    contents.add_play(place, text)
        elif key == "bets":
            contents.ramp.append(plays.Record(place, counts=item or "0", bet=str(entry.value)))
        elif item and key in tables:
            tables[key][item] = entry.value
        else:
            value = tables.setdefault(key, {item: entry.value}) if item else entry.value
            contents.settings.append((place, key, value))
    return contents


def _setting_named(entry: Entry) -> tuple[str, str]:
    """Return the setting that an entry belongs to, and its key in that setting's table, if any."""
    key, *inner = entry.keys
    # People put settings below [bets] or under a [strategy] header, too.
    is_word = inner and _WORD.fullmatch(inner[0]) and inner[0] not in plays.COUNT_WORDS
    if inner and (key == "strategy" or (key == "bets" and is_word)):
        key, *inner = inner
    if key.replace("-", "_") in [*RULE_SPECS, "preset"] and key != "insurance":
        raise InputError(f"{key} is a rule of the table; a rules file goes with --rules")
    if not _WORD.fullmatch(key) or (inner and key not in ("bets", "rules", "count")):
        raise InputError(f"{parsing.quoted(key)} is not a setting; bets go under [bets]")
    name = checks.match_name("setting", key.replace("insurance", "insure"), _EXAMPLES)
    return name, ".".join(inner)  # TOML splits a key such as the count 1.5 at its dot


def _setting(settings: _Settings, name: str, parse: Callable[[Any], Any], default: Any) -> Any:
    """Return a setting's value. It may be given again only with the same value."""
    places: dict[Any, str] = {}  # by value
    for place, key, value in settings:
        if key == name:
            with located(place, f"for example, {_EXAMPLES[name]}"):
                places.setdefault(parse(value), place)
    if len(places) > 1:
        first, second, *_ = places.values()
        raise InputError(f"{second}: {name} is set twice, here and in {first}; leave one out")
    return next(iter(places), default)


def _read_counting(settings: _Settings) -> CountingMethod:
    def parse_rounding(value: Any) -> str:
        return checks.match_name("true_count", parsing.normalize(str(value)), ROUNDINGS)

    def parse_deck_estimate(value: Any) -> float:
        decks = parsing.ratio(str(value))
        if decks and rounding == "running":
            raise InputError('a running count needs none; take it out, or add true_count = "floor"')
        if decks and not 0.01 <= decks <= 2:
            raise InputError(f"deck_estimate must be 0, or from 0.01 to 2 decks, not {decks:g}")
        return decks

    default = CountingMethod.default(_setting(settings, "count", _parse_system, HI_LO))
    rounding = _setting(settings, "true_count", parse_rounding, default.true_count)
    deck_estimate = _setting(settings, "deck_estimate", parse_deck_estimate, 0.0)
    start = _setting(settings, "start", plays.read_index, None)
    return CountingMethod(default.system, rounding, deck_estimate, start)


def _parse_system(value: Any) -> CountingSystem:
    if isinstance(value, dict):
        value = [f"{card}:{tag}" for card, tag in value.items()]
    if isinstance(value, list):
        value = " ".join(str(tag).replace(" ", "").replace(",", ".") for tag in value)
    return read_count(str(value))


def _parse_chart_names(value: Any) -> tuple[str, ...]:
    names = value if isinstance(value, list) else [value]
    are_names = all(isinstance(name, str) and name.strip() and "\0" not in name for name in names)
    if not (are_names and 0 < len(names) <= MAX_CHARTS):
        raise InputError(f'chart must be "basic", a file, or a list of at most {MAX_CHARTS} files')
    return tuple(n.translate(_ESCAPES).strip() for n in names if parsing.normalize(n) != "basic")
