"""Reading and writing strategy files, whose format docs/strategies.md describes."""

import contextlib
import dataclasses
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agents.strategy import notation
from agents.strategy.chart_file import COUNT_SETTINGS, ChartFile, read_chart
from agents.strategy.model import ROUNDINGS, CountingMethod, Deviation, RampStep, Strategy
from bjenv import checks, parsing
from bjenv.checks import InputError
from bjenv.game.counting import COUNTING_SYSTEMS, HI_LO, CountingSystem, read_count
from bjenv.game.money import MAX_AMOUNTS
from bjenv.game.rules import RULE_SPECS, Rules, non_default_rules
from bjenv.toml_reader import Entry, read_toml

_VERSION = 1
_SUFFIXES = (".toml", ".csv", ".tsv")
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


@dataclass(frozen=True)
class StrategyFile:
    """The contents of a strategy file.

    Attributes:
        name: The file's name, without its suffix.
        strategy: The strategy.
        rules: The rules that it was made for, if the file gives them.
        notes: Warnings about the file that hold at any table.
    """

    name: str
    strategy: Strategy
    rules: Rules | None = None
    notes: tuple[str, ...] = ()

    def game_settings(self) -> dict[str, Any]:
        """Return the fields of `GameConfig` that the file sets."""
        settings = {
            "count": self.strategy.counting.system,
            "rules": self.rules,
            "bets": self.strategy.amounts,
        }
        return {name: value for name, value in settings.items() if value}


def is_strategy_file(path: Path) -> bool:
    """Return whether the suffix is that of a strategy file or a chart."""
    return path.suffix.lower() in _SUFFIXES


def read_strategy(path: Path) -> StrategyFile:
    """Read a strategy file or a chart from the disk."""

    def read_bytes(name: str) -> bytes:
        file = path.parent / Path(name.replace("\\", "/")).expanduser()
        try:
            if file.exists() and not file.is_file():
                raise InputError(f"cannot read {file}: it is not an ordinary file")
            with file.open("rb") as stream:
                return stream.read(_MAX_BYTES + 1)
        except OSError as error:
            raise InputError(f"cannot read {file}: {error.strerror}") from None

    return parse_strategy(path.name, read_bytes)


def parse_strategy(name: str, read_bytes: Callable[[str], bytes]) -> StrategyFile:
    """Read a strategy file or a chart from any source, such as an upload.

    Args:
        name: The file's name, whose suffix gives its format.
        read_bytes: Returns the content of this file, or of a chart that it names.

    Raises:
        InputError: If a file cannot be read. The message gives its name and the line.
    """

    def load_chart(chart_name: str) -> ChartFile:
        content = read_bytes(chart_name)
        with _error_context(chart_name):
            return read_chart(_decode(content))

    stem = Path(name).stem
    if not name.lower().endswith(".toml"):
        chart = load_chart(name)
        with _error_context(name):
            return StrategyFile(stem, _chart_strategy(chart))
    content = read_bytes(name)
    with _error_context(name):
        entries = read_toml(_decode(content), example=_EXAMPLES["count"])
        return _StrategyReader(entries).read_file(stem, load_chart)


def strategy_text(
    strategy: Strategy, rules: Rules, comments: dict[Deviation, str], header: str
) -> str:
    """Return the text of a strategy file, for a strategy with basic strategy's chart.

    Args:
        strategy: The strategy.
        rules: The rules that it was made for.
        comments: Text to put beside its index plays.
        header: Text for a comment at the top.
    """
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


class _StrategyReader:
    """Sorts a file's entries into settings and bets, and then builds the strategy from them."""

    def __init__(self, entries: list[Entry]) -> None:
        self._settings: dict[str, Entry] = {}
        self._bets: list[tuple[str, Entry]] = []  # each with its count, as written
        # The version is checked first, because a newer file may have settings that are unknown.
        for entry in entries:
            if entry.keys[-1] == "version":
                _check_version(entry)
        for entry in entries:
            with _error_context(f"line {entry.line}"):
                self._add(entry)

    def read_file(self, name: str, load_chart: Callable[[str], ChartFile]) -> StrategyFile:
        """Return the whole file. `load_chart` reads the chart file that it names, if any."""
        chart = self._read_chart(load_chart)
        counting = self.read_counting()
        notes = []
        if not (self._settings or self._bets):
            notes.append("the file sets nothing, so this is flat basic strategy")
        if self._settings.keys() & {*COUNT_SETTINGS, "plays", "insure"}:
            plays, insure = self._read_plays()
            strategy = Strategy(counting, chart.cells, plays, insure)
            if chart.deviations or chart.insure is not None:
                notes.append("this file's count and plays replace the chart's index plays")
        else:
            strategy = _chart_strategy(chart)
        strategy = dataclasses.replace(strategy, bets=self._read_ramp())
        rules = self._read_setting("rules", Rules.of, None)
        return StrategyFile(name, strategy, rules, tuple(notes))

    def read_counting(self) -> CountingMethod:
        """Return the counting method that the `COUNT_SETTINGS` describe."""
        system = self._read_setting("count", _parse_system, HI_LO)
        default_rounding = CountingMethod.default(system).true_count
        rounding = self._read_setting("true_count", _parse_rounding, default_rounding)
        deck_estimate = self._read_setting("deck_estimate", _parse_deck_estimate, 0.0)
        if deck_estimate and rounding == "running":
            line = self._settings["deck_estimate"].line
            raise InputError(
                f"line {line}: a running count needs no estimate of the decks left; "
                'take deck_estimate out, or add true_count = "floor"'
            )
        start = self._read_setting("start", notation.read_index, None)
        return CountingMethod(system, rounding, deck_estimate, start)

    def _add(self, entry: Entry) -> None:
        """Store an entry as a line of the ramp, a setting, or one item of a setting's table."""
        key, *inner = entry.keys
        # People put settings below [bets] or under a [strategy] header, too.
        if inner and (key == "strategy" or (key == "bets" and _WORD.fullmatch(inner[0]))):
            key, *inner = inner
        if key.replace("-", "_") in [*RULE_SPECS, "preset"] and key != "insurance":
            raise InputError(f"{key} is a rule of the table; a rules file goes with --rules")
        if not _WORD.fullmatch(key):
            raise InputError(f"{parsing.quoted(key)} is not a setting; bets go under [bets]")
        if inner and key not in ("bets", "rules", "count"):
            raise InputError(f"[{key}] is not part of a strategy; use [bets], [rules] or [count]")
        name = checks.match_name("setting", key.replace("insurance", "insure"), _EXAMPLES)
        item = ".".join(inner)  # TOML splits a key such as the count 1.5 at its dot
        if name == "bets":
            self._bets.append((item or "0", entry))
        elif item:
            table = self._settings.setdefault(name, dataclasses.replace(entry, value={})).value
            if not isinstance(table, dict) or item in table:
                raise InputError(f"{name} is set twice")
            table[item] = entry.value
        elif name in self._settings:
            raise InputError(f"{name} is set twice")
        else:
            self._settings[name] = entry

    def _read_setting(self, name: str, parse: Callable[[Any], Any], default: Any) -> Any:
        if not (entry := self._settings.get(name)):
            return default
        with _error_context(f"line {entry.line}", f"for example, {_EXAMPLES[name]}"):
            return parse(entry.value)

    def _read_chart(self, load_chart: Callable[[str], ChartFile]) -> ChartFile:
        entry = self._settings.get("chart", Entry(("chart",), "basic"))
        name = entry.value
        with _error_context(f"line {entry.line}"):
            if not isinstance(name, str) or not name.strip() or "\0" in name:
                raise InputError(
                    f'chart must be "basic" or a CSV file, not {checks.short_repr(name)}'
                )
            return ChartFile() if parsing.normalize(name) == "basic" else load_chart(name.strip())

    def _read_plays(self) -> tuple[tuple[Deviation, ...], float | None]:
        """Return the index plays and the insurance index, which may be among `plays` too."""
        insure = self._read_setting("insure", _parse_insurance, None)
        plays: list[Deviation] = []
        entry = self._settings.get("plays", Entry(("plays",), []))
        items = entry.value if isinstance(entry.value, list) else [entry.value]
        for item in items:
            text = parsing.straighten_quotes(str(item))
            with _error_context(f"line {entry.line_of(item)}", notation.PLAY_EXAMPLE):
                index = notation.read_insurance(text)
                if index is None:
                    for play in notation.read_deviations(text):
                        plays = notation.add_deviation(plays, play)
                elif insure in (None, index):
                    insure = index
                else:
                    raise InputError("insurance is set twice")
        return tuple(plays), insure

    def _read_ramp(self) -> tuple[RampStep, ...]:
        bets: dict[float, RampStep] = {}
        for count, entry in self._bets:
            with _error_context(f"line {entry.line}", notation.BET_EXAMPLE):
                if isinstance(entry.value, list | dict):
                    raise InputError("a bet is one amount")
                bet = notation.read_bet(count, parsing.straighten_quotes(str(entry.value)))
                if bet.count in bets:
                    raise InputError(f"the count {count} has two bets")
                bets[bet.count] = bet
                if len(bets) > MAX_AMOUNTS:
                    raise InputError(f"a ramp may have at most {MAX_AMOUNTS:,} lines")
        if bets and not any(bet.amount for bet in bets.values()):
            _, last_entry = self._bets[-1]
            raise InputError(f"line {last_entry.line}: every bet is 0; {notation.BET_EXAMPLE}")
        return tuple(bets[count] for count in sorted(bets))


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
    if len(content) > _MAX_BYTES:
        raise InputError(f"it may have at most {_MAX_BYTES // 1024} kB")
    return parsing.decode_text(content)


def _chart_strategy(chart: ChartFile) -> Strategy:
    """Return the strategy of a chart file by itself, with its own count and index plays."""
    entries = [Entry((key,), value) for key, value in chart.settings.items()]
    counting = _StrategyReader(entries).read_counting()
    return Strategy(counting, chart.cells, tuple(chart.deviations), chart.insure)


def _check_version(entry: Entry) -> None:
    with _error_context(f"line {entry.line}", f"for example, {_EXAMPLES['version']}"):
        version = checks.integer("version", parsing.integer(str(entry.value)), 1)
    if version > _VERSION:
        raise InputError(f"format version {version} is newer than this bjenv; upgrade it")


def _parse_system(value: Any) -> CountingSystem:
    if isinstance(value, list):
        return CountingSystem.of([parsing.ratio(str(tag)) for tag in value])
    return CountingSystem.of(value) if isinstance(value, dict) else read_count(str(value))


def _parse_rounding(value: Any) -> str:
    return checks.match_name("true_count", parsing.normalize(str(value)), ROUNDINGS)


def _parse_deck_estimate(value: Any) -> float:
    decks = parsing.ratio(str(value))
    if decks != 0 and not 0.01 <= decks <= 2:
        raise InputError(f"deck_estimate must be 0, or from 0.01 to 2 decks, not {decks:g}")
    return decks


def _parse_insurance(value: Any) -> float | None:
    text = parsing.normalize(str(value))
    if text in ("never", "no", "false"):
        return None
    return notation.read_index(text.removeprefix("from "))


def _int_if_whole(number: float) -> float:
    return int(number) if number == int(number) else number
