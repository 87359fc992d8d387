"""Reading and writing strategy files, whose format docs/strategies.md describes."""

import contextlib
import dataclasses
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from agents.storage.archive import is_archive
from agents.strategy.chart_file import ChartBuilder
from agents.strategy.chart_layout import COUNT_SETTINGS, ROW_EXAMPLE, read_layout
from agents.strategy.model import (
    ROUNDINGS,
    ChartCell,
    CountingMethod,
    Deviation,
    RampStep,
    Strategy,
)
from agents.strategy.plays import (
    BET_EXAMPLE,
    LOWEST_COUNT_WORDS,
    PLAY_EXAMPLE,
    PlayReader,
    is_insurance,
    read_index,
)
from bjenv import checks, parsing
from bjenv.checks import InputError
from bjenv.config import GameOptions
from bjenv.game.counting import (
    COUNTING_SYSTEMS,
    HI_LO,
    CountingSystem,
    parse_count,
    tag_order_doubt,
)
from bjenv.game.money import MAX_AMOUNTS
from bjenv.game.rules import RULE_SPECS, Rules, non_default_rules
from bjenv.game.rules_input import rules_from_settings
from bjenv.toml_reader import Entry, read_toml

MAX_CHARTS = 8
_VERSION = 1
_SUFFIXES = (".toml", ".csv", ".tsv")
# A weights file may have any name, so a file with one of these is looked into.
_OTHER_SUFFIXES = (".txt", ".text", ".tab", ".md", ".xls", ".xlsx", ".ods", ".numbers")
_ONLY_IN_TOML = re.compile(r"^\s*(\[bets\]|(version|chart|plays|bets)\b[.\w]* *=)", re.I | re.M)
_MAX_BYTES = 64 * 1024
_EXAMPLES = {  # every setting, with a valid line to show in errors
    "version": "version = 1",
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


@dataclass(frozen=True)
class StrategyFile:
    """The contents of a strategy file."""

    name: str  # without its suffix
    strategy: Strategy
    rules: Rules | None = None  # those that it was made for, if it gives them
    notes: tuple[str, ...] = ()  # warnings that hold at any table

    def game_options(self) -> GameOptions:
        """Return the options of the game. Those that the file does not set are None."""
        count, bets = self.strategy.counting.system, self.strategy.amounts or None
        return GameOptions(rules=self.rules, bets=bets, count=count)


def is_strategy_file(path: Path) -> bool:
    """Return whether a file is meant as a strategy file or a chart, and not as weights."""
    suffix = path.suffix.lower()
    return suffix in _SUFFIXES or (suffix in _OTHER_SUFFIXES and not is_archive(path))


def read_strategy(path: Path) -> StrategyFile:
    def read_bytes(name: str) -> bytes:
        file = path
        if name != path.name:
            file = path.parent / os.path.expanduser(name.replace("\\", "/"))
        try:
            if file.exists() and not file.is_file():
                raise InputError(f"cannot read {file}: it is not an ordinary file")
            with file.open("rb") as stream:
                return stream.read(_MAX_BYTES + 1)
        except OSError as error:
            raise InputError(f"cannot read {file}: {error.strerror}") from None

    return parse_strategy(path.name, read_bytes)


def parse_strategy(name: str, read_bytes: _ReadBytes, more: Sequence[str] = ()) -> StrategyFile:
    """Read a strategy file or a chart from any source, such as an upload.

    `read_bytes` gives this file, or a chart that it names. A chart may go on in `more` files.
    """
    content = read_bytes(name)
    reader = _StrategyReader()
    rules = None
    with _error_context(name):
        text = _decode(content)
        suffix = Path(name).suffix.lower()
        is_toml = name.lower().endswith(".toml")
        is_toml |= suffix in _OTHER_SUFFIXES and bool(_ONLY_IN_TOML.search(text))
    with _error_context(name) if is_toml or not more else contextlib.nullcontext():
        if is_toml:
            strategy, rules = reader.read_toml_file(text, read_bytes)
        else:
            strategy = reader.read_charts([name, *more], read_bytes, names_files=bool(more))
    return StrategyFile(parsing.printable(Path(name).stem), strategy, rules, tuple(reader.notes))


def strategy_text(
    strategy: Strategy, rules: Rules, comments: dict[Deviation, str], header: str
) -> str:
    """Return the file of a strategy with basic strategy's chart, with `header` as a comment."""
    inline_rules = ", ".join(
        f"{name} = {json.dumps(value)}" for name, value in non_default_rules(rules).items()
    )
    settings = counting_settings(strategy.counting) | {"chart": "basic"}
    if strategy.insure is not None:
        settings["insure"] = _int_if_whole(strategy.insure)
    lines = [*(f"# {line}" for line in header.splitlines()), f"version = {_VERSION}"]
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
    """Return the settings with which a file describes this counting method."""
    system = counting.system
    is_built_in = COUNTING_SYSTEMS.get(system.name) == system
    settings: dict[str, Any] = {
        "count": system.name if is_built_in else [_int_if_whole(tag) for tag in system.tags],
        "true_count": counting.true_count,
    }
    if counting.deck_estimate:
        settings["deck_estimate"] = counting.deck_estimate
    if counting.start is not None:
        settings["start"] = _int_if_whole(counting.start)
    return settings


class _Setting(NamedTuple):
    place: str  # such as "line 3", to begin an error or a note
    value: Any


class _StrategyReader:
    """Collects the settings, plays and bets of a TOML file or of charts, to build a strategy."""

    def __init__(self) -> None:
        self.notes: list[str] = []
        self._settings: dict[str, _Setting] = {}
        self._plays: list[_Setting] = []
        self._bets: list[tuple[str, Entry]] = []  # each with its count, as written
        self._last_insurance_holds = False

    def read_toml_file(self, text: str, read_bytes: _ReadBytes) -> tuple[Strategy, Rules | None]:
        """Return a TOML file's strategy and rules. `read_bytes` reads any charts that it names."""
        entries = read_toml(text, example=_EXAMPLES["count"])
        # The version is checked first, because a newer file may have settings that are unknown.
        for entry in entries:
            if entry.keys[-1] == "version":
                _check_version(entry)
        for entry in entries:
            with _error_context(f"line {entry.line}"):
                self._add(entry)
        if not entries:
            self.notes.append("the file sets nothing, so this is flat basic strategy")

        strategy = Strategy()
        if names := self._read_setting("chart", _parse_chart_names, []):
            charts = _StrategyReader()
            with _error_context(self._settings["chart"].place):
                strategy = charts.read_charts(names, read_bytes, names_files=True)
            self.notes += charts.notes
        if self._settings.keys() & {*COUNT_SETTINGS, "plays", "insure"}:
            if strategy.deviations or strategy.insure is not None:
                self.notes.append("this file's count and plays replace the chart's index plays")
            strategy = self._with_plays(strategy.chart)
        strategy = dataclasses.replace(strategy, bets=self._read_ramp(strategy.counting))
        return strategy, self._read_setting("rules", _parse_rules, None)

    def read_charts(
        self, names: Sequence[str], read_bytes: _ReadBytes, names_files: bool
    ) -> Strategy:
        """Return the strategy that charts make up. With `names_files`, messages name the file."""
        self._last_insurance_holds = True
        builder = ChartBuilder()
        for name in names:
            content = read_bytes(name)
            prefix = f"{name}: " if names_files else ""
            with _error_context(name) if names_files else contextlib.nullcontext():
                layout = read_layout(name, _decode(content))
                notes = [*layout.notes, *builder.add_file(name, layout.rows)]
                if not (layout.rows or any(entry.keys == ("plays",) for entry in layout.entries)):
                    raise InputError(f"it has no row of a chart; {ROW_EXAMPLE}")
            self.notes += [prefix + note for note in notes]
            for entry in layout.entries:
                (key,), setting = entry.keys, _Setting(f"{prefix}line {entry.line}", entry.value)
                if key == "plays":
                    self._plays.append(setting)
                    continue
                if key in self._settings:
                    self.notes.append(f"{setting.place}: {key} is set twice, and this one holds")
                self._settings[key] = setting
        return self._with_plays(builder.cells())

    def _add(self, entry: Entry) -> None:
        """Store an entry as a line of the ramp, a setting, or one item of a setting's table."""
        key, *inner = entry.keys
        # People put settings below [bets] or under a [strategy] header, too.
        is_word = inner and _WORD.fullmatch(inner[0]) and inner[0] not in LOWEST_COUNT_WORDS
        if inner and (key == "strategy" or (key == "bets" and is_word)):
            key, *inner = inner
        if key.replace("-", "_") in [*RULE_SPECS, "preset"] and key != "insurance":
            raise InputError(f"{key} is a rule of the table; a rules file goes with --rules")
        if not _WORD.fullmatch(key):
            raise InputError(f"{parsing.quoted(key)} is not a setting; bets go under [bets]")
        if inner and key not in ("bets", "rules", "count"):
            raise InputError(f"[{key}] is not part of a strategy; use [bets], [rules] or [count]")
        name = checks.match_name("setting", key.replace("insurance", "insure"), _EXAMPLES)
        item = ".".join(inner)  # TOML splits a key such as the count 1.5 at its dot
        place = f"line {entry.line}"
        if name == "bets":
            self._bets.append((item or "0", entry))
        elif item:
            table = self._settings.setdefault(name, _Setting(place, {})).value
            if not isinstance(table, dict) or item in table:
                raise InputError(f"{name} is set twice")
            table[item] = entry.value
        elif name in self._settings:
            raise InputError(f"{name} is set twice")
        else:
            self._settings[name] = _Setting(place, entry.value)
        if name == "plays":
            items = entry.value if isinstance(entry.value, list) else [entry.value]
            self._plays = [_Setting(f"line {entry.line_of(item)}", item) for item in items]

    def _read_setting(self, name: str, parse: Callable[[Any], Any], default: Any) -> Any:
        if not (setting := self._settings.get(name)):
            return default
        with _error_context(setting.place, f"for example, {_EXAMPLES[name]}"):
            return parse(setting.value)

    def _read_counting(self) -> CountingMethod:
        """Return the counting method that the `COUNT_SETTINGS` describe."""
        system = self._read_setting("count", self._parse_system, HI_LO)
        default_rounding = CountingMethod.default(system).true_count
        rounding = self._read_setting("true_count", _parse_rounding, default_rounding)
        deck_estimate = self._read_setting("deck_estimate", _parse_deck_estimate, 0.0)
        if deck_estimate and rounding == "running":
            raise InputError(
                f"{self._settings['deck_estimate'].place}: a running count needs no estimate of "
                'the decks left; take deck_estimate out, or add true_count = "floor"'
            )
        start = self._read_setting("start", read_index, None)
        return CountingMethod(system, rounding, deck_estimate, start)

    def _parse_system(self, value: Any) -> CountingSystem:
        if isinstance(value, dict):
            tags = {card: parsing.ratio(str(tag)) for card, tag in value.items()}
            return CountingSystem.of(tags)
        if isinstance(value, list):
            value = " ".join(str(tag).replace(" ", "").replace(",", ".") for tag in value)
        system = parse_count(str(value))
        if doubt := tag_order_doubt(system):
            self.notes.append(f"{self._settings['count'].place}: {doubt}")
        return system

    def _with_plays(self, chart: tuple[ChartCell, ...]) -> Strategy:
        """Return a strategy with this chart, and with the count, index plays and insurance."""
        counting = self._read_counting()
        reader = PlayReader(counting)
        insurances: list[float | None] = []
        if setting := self._settings.get("insure"):
            with _error_context(setting.place, f"for example, {_EXAMPLES['insure']}"):
                insurances.append(reader.insurance(f"insure {setting.value}", setting.place))
        for place, value in self._plays:
            with _error_context(place, PLAY_EXAMPLE):
                if not is_insurance(str(value)):
                    reader.add_play(str(value), place)
                    continue
                insurances.append(reader.insurance(str(value), place))
                if self._last_insurance_holds and insurances[1:]:
                    reader.notes.append(f"{place}: insurance is set twice, and this one holds")
                elif len(set(insurances) - {None}) > 1:
                    raise InputError("insurance is set twice")
        self.notes += reader.notes
        insure = insurances[-1] if insurances else None
        return Strategy(counting, chart, tuple(reader.deviations), insure)

    def _read_ramp(self, counting: CountingMethod) -> tuple[RampStep, ...]:
        if len(self._bets) > MAX_AMOUNTS:
            line = self._bets[MAX_AMOUNTS][1].line
            raise InputError(f"line {line}: a ramp may have at most {MAX_AMOUNTS:,} lines")
        reader = PlayReader(counting)
        lines = []
        for label, entry in self._bets:
            with _error_context(f"line {entry.line}", BET_EXAMPLE):
                if isinstance(entry.value, list | dict):
                    raise InputError("a bet is one amount")
                bet = parsing.straighten_quotes(str(entry.value))
                lines.append(reader.ramp_line(label, bet, entry.line))
        if lines and not any(line.step.amount for line in lines):
            raise InputError(f"line {lines[-1].line}: every bet is 0; {BET_EXAMPLE}")
        ramp = reader.ramp(lines)
        self.notes += reader.notes
        return ramp


@contextlib.contextmanager
def _error_context(location: str, hint: str = "") -> Iterator[None]:
    """Put a location before the message of any `InputError`, and a hint after it."""
    try:
        yield
    except InputError as error:
        message = f"{location}: {error}"
        if hint and message.endswith("?"):  # "did you mean ...?" has ended the sentence
            message += f" {hint[0].upper()}{hint[1:]}"
        elif hint:
            message += f"; {hint}"
        raise InputError(message) from None


def _decode(content: bytes) -> str:
    if content.startswith((b"PK\3\4", b"\xd0\xcf")):
        raise InputError("a spreadsheet's own format cannot be read; save the sheet as CSV")
    if len(content) > _MAX_BYTES:
        raise InputError(f"it may have at most {_MAX_BYTES // 1024} kB")
    return parsing.decode_text(content)


def _check_version(entry: Entry) -> None:
    with _error_context(f"line {entry.line}", f"for example, {_EXAMPLES['version']}"):
        version = checks.integer("version", parsing.integer(str(entry.value)), 1)
    if version > _VERSION:
        raise InputError(f"format version {version} is newer than this bjenv; upgrade it")


def _parse_chart_names(value: Any) -> list[str]:
    names = value if isinstance(value, list) else [value]
    if not names or not all(isinstance(n, str) and n.strip() and "\0" not in n for n in names):
        raise InputError(
            f'chart must be "basic", a CSV file or a list of them, not {checks.short_repr(value)}'
        )
    if len(names) > MAX_CHARTS:
        raise InputError(f"chart may list at most {MAX_CHARTS} files")
    return [name.strip() for name in names if parsing.normalize(name) != "basic"]


def _parse_rules(value: Any) -> Rules:
    return rules_from_settings(value) if isinstance(value, dict) else Rules.of(value)


def _parse_rounding(value: Any) -> str:
    return checks.match_name("true_count", parsing.normalize(str(value)), ROUNDINGS)


def _parse_deck_estimate(value: Any) -> float:
    decks = parsing.ratio(str(value))
    if decks != 0 and not 0.01 <= decks <= 2:
        raise InputError(f"deck_estimate must be 0, or from 0.01 to 2 decks, not {decks:g}")
    return decks


def _int_if_whole(number: float) -> float:
    return int(number) if number == int(number) else number
