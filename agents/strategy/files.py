"""Strategy files, read and written."""

import contextlib
import dataclasses
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agents.strategy import notation
from agents.strategy.chart_file import SETTINGS, ChartFile, read_chart
from agents.strategy.model import ROUNDINGS, CountingMethod, Deviation, RampStep, Strategy
from bjenv import checks, parsing
from bjenv.checks import InputError
from bjenv.game.counting import COUNTING_SYSTEMS, CountingSystem, read_count
from bjenv.game.money import MAX_AMOUNTS
from bjenv.game.rules import RULE_SPECS, Rules, non_default_rules
from bjenv.toml_reader import Entry, read_toml

VERSION = 1
SUFFIXES = (".toml", ".csv", ".tsv")
MAX_BYTES = 64 << 10
_EXAMPLES = {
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


@dataclass(frozen=True)
class StrategyFile:
    name: str
    strategy: Strategy
    rules: Rules | None = None  # that it was made for, if it says
    notes: tuple[str, ...] = ()

    def game_settings(self) -> dict[str, Any]:
        """What it brings to a table, unless it is told otherwise."""
        own = {"rules": self.rules, "bets": self.strategy.amounts}
        return {"count": self.strategy.counting.system} | {k: v for k, v in own.items() if v}


def is_strategy_file(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def read_strategy(path: Path) -> StrategyFile:
    def content_of(name: str) -> bytes:
        file = path.parent / Path(name.replace("\\", "/")).expanduser()
        try:
            if file.exists() and not file.is_file():
                raise InputError(f"cannot read {file}: it is not an ordinary file")
            with file.open("rb") as opened:
                return opened.read(MAX_BYTES + 1)
        except OSError as error:
            raise InputError(f"cannot read {file}: {error.strerror}") from None

    return parse_strategy(path.name, content_of)


def parse_strategy(name: str, content_of: Callable[[str], bytes]) -> StrategyFile:
    """`content_of` gives the bytes of this file, and of a chart that it names."""

    def text_of(content: bytes) -> str:
        if len(content) > MAX_BYTES:
            raise InputError(f"it may have at most {MAX_BYTES >> 10} kB")
        return parsing.decode_text(content)

    def chart_of(file: str) -> ChartFile:
        content = content_of(file)
        with _blaming(file):
            return read_chart(text_of(content))

    stem = Path(name).stem
    if not name.lower().endswith(".toml"):
        chart = chart_of(name)
        with _blaming(name):
            return StrategyFile(stem, _of_chart(chart))
    content = content_of(name)
    with _blaming(name):
        entries = read_toml(text_of(content), example=_EXAMPLES["count"])
        return _StrategyReader(entries, chart_of).file(stem)


@contextlib.contextmanager
def _blaming(where: str, advice: str = "") -> Iterator[None]:
    try:
        yield
    except InputError as error:
        ending = f"; {advice}" if advice else ""
        if str(error).endswith("?"):  # it has guessed what was meant
            ending = f" {advice[:1].upper()}{advice[1:]}".rstrip()
        raise InputError(f"{where}: {error}{ending}") from None


def _of_chart(chart: ChartFile) -> Strategy:
    entries = [Entry((key,), value) for key, value in chart.settings.items()]
    counting = _StrategyReader(entries, read_chart).counting()
    return Strategy(counting, chart.cells, tuple(chart.deviations), chart.insure)


class _StrategyReader:
    def __init__(self, entries: list[Entry], chart_of: Callable[[str], ChartFile]) -> None:
        self._chart_of = chart_of
        self._given: dict[str, Entry] = {}
        self._bets: list[tuple[str, Entry]] = []  # each with its count, as written
        for entry in entries:
            if entry.keys[-1] == "version" and (version := _version(entry)) > VERSION:
                raise InputError(f"format version {version} is newer than this bjenv; upgrade it")
        for entry in entries:
            with _blaming(f"line {entry.line}"):
                self._add(entry)

    def file(self, name: str) -> StrategyFile:
        chart = self._read("chart", self._chart, ChartFile())
        strategy, notes = Strategy(self.counting(), chart.cells), []
        if not (self._given or self._bets):
            notes.append("the file sets nothing, so this is flat basic strategy")
        own_indexes = not self._given.keys().isdisjoint([*SETTINGS, "plays", "insure"])
        if own_indexes:
            plays, insure = self._plays()
            strategy = dataclasses.replace(strategy, deviations=plays, insure=insure)
            if chart.deviations or chart.insure is not None:
                notes.append("the chart's index plays give way to this file's count and plays")
        else:
            strategy = _of_chart(chart)
        strategy = dataclasses.replace(strategy, bets=self._ramp())
        return StrategyFile(name, strategy, self._read("rules", Rules.of, None), tuple(notes))

    def counting(self) -> CountingMethod:
        usual = CountingMethod.usual(self._read("count", _system, CountingMethod.system))
        rounding = self._read("true_count", _rounding, usual.true_count)
        estimate = self._read("deck_estimate", _deck_estimate, 0.0)
        if estimate and rounding == "running":
            line = self._given["deck_estimate"].line
            raise InputError(
                f"line {line}: a running count judges no decks; "
                'take deck_estimate out, or add true_count = "floor"'
            )
        return CountingMethod(
            usual.system, rounding, estimate, self._read("start", notation.read_index, None)
        )

    def _add(self, entry: Entry) -> None:
        """File an entry as a line of the ramp, a setting, or one item of a setting's table."""
        key, *inner = entry.keys
        # People put settings below [bets] or under a [strategy] header, too.
        if inner and (key == "strategy" or (key == "bets" and _is_word(inner[0]))):
            key, *inner = inner
        if key.replace("-", "_") in [*RULE_SPECS, "preset"] and key != "insurance":
            raise InputError(f"{key} is a rule of the table; a rules file goes with --rules")
        if not _is_word(key):
            raise InputError(f"{parsing.quoted(key)} is no setting; bets go under [bets]")
        if inner and key not in ("bets", "rules", "count"):
            raise InputError(f"[{key}] is no part of a strategy; use [bets], [rules] or [count]")
        name = checks.match_name("setting", key.replace("insurance", "insure"), _EXAMPLES)
        item = ".".join(inner)  # TOML splits a key such as the count 1.5 at its dot
        if name == "bets":
            self._bets.append((item or "0", entry))
        elif item:
            table = self._given.setdefault(name, dataclasses.replace(entry, value={})).value
            if not isinstance(table, dict) or item in table:
                raise InputError(f"{name} is set twice")
            table[item] = entry.value
        elif self._given.setdefault(name, entry) is not entry:
            raise InputError(f"{name} is set twice")

    def _read(self, key: str, read: Callable[[Any], Any], usual: Any) -> Any:
        if not (entry := self._given.get(key)):
            return usual
        advice = "" if key == "chart" else f"for example, {_EXAMPLES[key]}"
        with _blaming(f"line {entry.line}", advice):
            return read(entry.value)

    def _chart(self, name: Any) -> ChartFile:
        if not isinstance(name, str) or not name.strip() or "\0" in name:
            raise InputError(f'chart must be "basic" or a CSV file, not {checks.short_repr(name)}')
        return ChartFile() if parsing.normalize(name) == "basic" else self._chart_of(name.strip())

    def _plays(self) -> tuple[tuple[Deviation, ...], float | None]:
        insure, plays = self._read("insure", _insurance, None), list[Deviation]()
        entry = self._given.get("plays", Entry(("plays",), []))
        for item in entry.value if isinstance(entry.value, list) else [entry.value]:
            text = parsing.straighten_quotes(str(item))
            with _blaming(f"line {entry.line_of(item)}", notation.PLAY_EXAMPLE):
                if (index := notation.insurance_index(text)) is None:
                    for play in notation.read_deviations(text):
                        plays = notation.add_deviation(plays, play)
                elif insure in (None, index):
                    insure = index
                else:
                    raise InputError("insurance is set twice")
        return tuple(plays), insure

    def _ramp(self) -> tuple[RampStep, ...]:
        bets: dict[float, RampStep] = {}
        for count, entry in self._bets:
            with _blaming(f"line {entry.line}", notation.BET_EXAMPLE):
                if isinstance(entry.value, list | dict):
                    raise InputError("a bet is one amount")
                bet = notation.read_bet(count, parsing.straighten_quotes(str(entry.value)))
                if bets.setdefault(bet.count, bet) is not bet:
                    raise InputError(f"the count {count} has two bets")
                if len(bets) > MAX_AMOUNTS:
                    raise InputError(f"a ramp may have at most {MAX_AMOUNTS:,} lines")
        if bets and not any(bet.amount for bet in bets.values()):
            last_line = self._bets[-1][1].line
            raise InputError(f"line {last_line}: every bet is 0; {notation.BET_EXAMPLE}")
        return tuple(bets[count] for count in sorted(bets))


def _is_word(key: str) -> bool:
    return bool(re.fullmatch(r"[a-z][a-z _-]*", key))


def _version(entry: Entry) -> int:
    with _blaming(f"line {entry.line}", f"for example, {_EXAMPLES['version']}"):
        return checks.integer("version", parsing.integer(str(entry.value)), 1)


def _system(value: Any) -> CountingSystem:
    if isinstance(value, list):
        return CountingSystem.of([parsing.ratio(str(tag)) for tag in value])
    return CountingSystem.of(value) if isinstance(value, dict) else read_count(str(value))


def _rounding(value: Any) -> str:
    return checks.match_name("true_count", parsing.normalize(str(value)), ROUNDINGS)


def _deck_estimate(value: Any) -> float:
    if not 0 <= (step := parsing.ratio(str(value))) <= 2 or 0 < step < 0.01:
        raise InputError(f"deck_estimate must be 0, or from 0.01 to 2 decks, not {step:g}")
    return step


def _insurance(value: Any) -> float | None:
    if parsing.normalize(str(value)) in ("never", "no", "false"):
        return None
    return notation.read_index(parsing.normalize(str(value)).removeprefix("from "))


def counting_settings(counting: CountingMethod) -> dict[str, Any]:
    """As a file states them."""
    system = counting.system
    named = COUNTING_SYSTEMS.get(system.name) == system
    settings: dict[str, Any] = {
        "count": system.name if named else [_plain(tag) for tag in system.tags],
        "true_count": counting.true_count,
    }
    if counting.deck_estimate:
        settings["deck_estimate"] = counting.deck_estimate
    if counting.start is not None:
        settings["start"] = _plain(counting.start)
    return settings


def strategy_text(
    strategy: Strategy, rules: Rules, remarks: dict[Deviation, str], about: str
) -> str:
    """A file for a strategy with basic strategy's chart. The `remarks` go beside its plays."""
    table = ", ".join(
        f"{name} = {json.dumps(value)}" for name, value in non_default_rules(rules).items()
    )
    settings = counting_settings(strategy.counting) | {"chart": "basic"}
    if strategy.insure is not None:
        settings["insure"] = _plain(strategy.insure)
    lines = [*(f"# {line}" for line in about.splitlines()), f"version = {VERSION}"]
    lines.append(f'rules = "{rules.preset}"' if rules.preset else f"rules = {{ {table} }}")
    lines += [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
    lines.append("plays = [")
    for play in strategy.deviations:
        quoted = f'"{play}",'
        lines.append(f"  {quoted:34}# {remarks[play]}" if play in remarks else f"  {quoted}")
    lines += ["]", "", "[bets]  # from each count up; the lowest line also covers all below it"]
    for bet in strategy.bets:
        amount = f'"{bet.spots} x {bet.amount}"' if bet.spots > 1 else bet.amount
        key = f"{bet.count:g}"
        lines.append(f"{json.dumps(key) if '.' in key else key} = {amount}")
    return "\n".join(lines) + "\n"


def _plain(number: float) -> float:
    return int(number) if number == int(number) else number
