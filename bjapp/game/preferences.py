"""What a profile remembers: its table, its count and its coaching."""

import base64
import dataclasses
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agents.strategy.files import is_strategy_file, parse_strategy, read_strategy
from bjapp.coach.settings import CUSTOM_LEVEL, HINTS, LEVELS, Coaching, CustomStrategy
from bjapp.game.wording import chips_text
from bjapp.storage.store import Profile, Store, StoreWriter
from bjenv import CountingSystem, Rules, checks
from bjenv.checks import InputError
from bjenv.game.counting import HI_LO
from bjenv.game.money import to_chips
from bjenv.game.rules import non_default_rules

_HINTS_TEXT = {"after": "hints after a mistake", "off": "no hints"}


@dataclass(frozen=True)
class Preferences:
    rules: Rules | None = None
    count: CountingSystem | None = None
    coaching: Coaching | None = None
    notes: tuple[str, ...] = ()  # on what could not be brought back
    is_new: bool = True  # has chosen nothing, and played no round


@dataclass(frozen=True)
class Overrides:
    """What was asked for at this start. It goes before what is remembered."""

    rules: Rules | None = None
    count: CountingSystem | None = None
    coaching: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # changes to it

    def apply_to(self, preferences: Preferences) -> Coaching:
        coaching = (preferences.coaching or Coaching()).changed(**self.coaching)
        if self.count and (file := coaching.strategy_file):
            own = file.strategy.counting.system
            if own.tags != self.count.tags:
                raise InputError(
                    f"the level {file.name} counts {own}, so it cannot go with --count {self.count}"
                )
        return coaching

    def keep(self, store: StoreWriter, profile: int, coaching: Coaching) -> None:
        asked = coaching if self.coaching else None
        save_preferences(store, profile, rules=self.rules, count=self.count, coaching=asked)

    def reminder(
        self, preferences: Preferences, rules: Rules, count: CountingSystem, coaching: Coaching
    ) -> list[str]:
        """Of what is in force, the part that is there only because it was remembered."""
        kept_rules = not self.rules and rules == preferences.rules and rules != Rules()
        kept_count = not self.count and count == preferences.count and count != HI_LO
        kept = {
            "rules": kept_rules and f"the rules ({rules})",
            "count": kept_count and f"the count {count}",
            "beginner": coaching.beginner and "the beginner's game",
            "level": coaching.level != LEVELS[0] and f"level {coaching.level_name}",
            "hints": _HINTS_TEXT.get(coaching.hints),
            "hide_count": coaching.hide_count and "the count hidden",
        }
        parts = [text for name, text in kept.items() if text and name not in self.coaching]
        return [*preferences.notes, *([f"As you left it: {', '.join(parts)}."] if parts else [])]


def load_preferences(store: Store, profile: Profile | None) -> Preferences:
    saved, read, notes = store.settings(profile.id) if profile else {}, dict[str, Any](), []
    for name, reader in _READERS.items():
        try:
            if name in saved:
                read[name] = reader(json.loads(saved[name]))
        except (ValueError, TypeError, KeyError) as error:  # such as a file that has moved
            notes.append(f"Your saved {name} is not used: {error}.")
    coaching = read.get("coaching")
    if coaching and coaching.level == CUSTOM_LEVEL and not read.get("strategy"):
        coaching = dataclasses.replace(coaching, level=LEVELS[0])
    elif not coaching or coaching.level != CUSTOM_LEVEL:
        notes = [note for note in notes if not note.startswith("Your saved strategy")]
    coaching = coaching and dataclasses.replace(coaching, own=read.get("strategy"))
    is_new = not (coaching or (profile and store.has_played(profile.id)))
    return Preferences(read.get("rules"), read.get("count"), coaching, tuple(notes), is_new)


def save_preferences(
    store: StoreWriter,
    profile: int,
    *,
    rules: Rules | None = None,
    count: CountingSystem | None = None,
    coaching: Coaching | None = None,
) -> None:
    settings: dict[str, Any] = {}
    if rules:
        settings["rules"] = non_default_rules(rules)
    if count:
        settings["count"] = {"name": count.name, "tags": count.tags}
    if coaching:
        settings["coaching"] = {
            name: value for name, value in vars(coaching).items() if name != "own"
        }
    if coaching and coaching.own:
        settings["strategy"] = coaching.own.source
    if texts := {name: json.dumps(value) for name, value in settings.items()}:
        store.write(lambda store: store.save_settings(profile, texts), {profile: 0})


def refund_notes(store: Store, profile: int, whose: str = "Your") -> list[str]:
    if not (returned := store.take_refunded_stakes(profile)):
        return []
    stake = chips_text(to_chips(returned))
    return [f"{whose} last round was cut short, so its stake of {stake} came back."]


def level_changes(level: str) -> dict[str, Any]:
    """The changes to a player's coaching for a level's name, or a strategy file's."""
    if is_strategy_file(Path(level)):
        return {"level": CUSTOM_LEVEL, "own": load_custom_strategy({"path": level})}
    try:
        return {"level": checks.match_name("level", level, LEVELS)}
    except InputError as error:
        also = "" if str(error).endswith("?") else ", or name a strategy file: FILE.toml"
        raise InputError(f"{error}{also}") from None


def load_custom_strategy(source: Mapping[str, Any]) -> CustomStrategy:
    """From a `path`, or from `files`: names and their bytes in base 64, the strategy first."""
    if "path" in source:
        path = Path(source["path"]).expanduser()
        return CustomStrategy(read_strategy(path), {"path": str(path.absolute())})
    files: dict[str, str] = source["files"]

    def content_of(name: str) -> bytes:
        """Only what was sent: a page never names a file of the server's."""
        wanted = name.replace("\\", "/").rsplit("/")[-1].lower()
        if (found := next((each for each in files if each.lower() == wanted), None)) is None:
            raise InputError(f"choose {checks.short_repr(wanted)} together with the strategy file")
        try:
            return base64.b64decode(files[found], validate=True)
        except ValueError:
            raise InputError(f"{checks.short_repr(found)} did not arrive whole") from None

    return CustomStrategy(parse_strategy(next(iter(files)), content_of), source)


def _coaching(saved: Mapping[str, Any]) -> Coaching:
    return Coaching(
        checks.one_of("level", saved["level"], [*LEVELS, CUSTOM_LEVEL]),
        checks.one_of("hints", saved["hints"], HINTS),
        checks.boolean("hide_count", saved["hide_count"]),
        checks.boolean("beginner", saved["beginner"]),
    )


_READERS: dict[str, Callable[[Any], Any]] = {
    "rules": Rules.of,
    "count": lambda saved: CountingSystem(saved["name"], saved["tags"]),
    "coaching": _coaching,
    "strategy": load_custom_strategy,
}
