"""The rules, count and coaching that a profile saves, and the flags that override them."""

import base64
import dataclasses
import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from agents.strategy.files import is_strategy_file, parse_strategy, read_strategy
from bjapp.coach.settings import (
    CUSTOM_LEVEL,
    DEFAULT_LEVEL,
    HINTS,
    LEVELS,
    Coaching,
    CustomStrategy,
)
from bjapp.game.wording import chips_text, rules_text
from bjapp.storage.store import Profile, Store, StoreWriter
from bjenv import CountingSystem, Rules, checks
from bjenv.checks import InputError
from bjenv.game.counting import HI_LO
from bjenv.game.money import to_chips
from bjenv.game.rules import non_default_rules

_HINTS_TEXT = {"after": "hints after a mistake", "off": "no hints"}


@dataclass(frozen=True)
class Preferences:
    """A profile's saved preferences. A field is None if it was never saved or cannot be loaded."""

    rules: Rules | None = None
    count: CountingSystem | None = None
    coaching: Coaching | None = None
    notes: tuple[str, ...] = ()  # messages about the preferences that could not be loaded
    is_new: bool = True  # whether the profile has neither chosen its coaching nor played a round


@dataclass(frozen=True)
class Overrides:
    """The command-line options that take precedence over a profile's preferences."""

    rules: Rules | None = None
    count: CountingSystem | None = None
    coaching: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # fields of `Coaching`

    def apply_to(self, preferences: Preferences) -> Coaching:
        coaching = (preferences.coaching or Coaching()).changed(**self.coaching)
        if self.count and coaching.strategy_file:
            system = coaching.strategy_file.strategy.counting.system
            if system.tags != self.count.tags:
                raise InputError(
                    f"the level {coaching.level_name} counts {system}, "
                    f"so it cannot go with --count {self.count}"
                )
        return coaching

    def save(self, writer: StoreWriter, profile: int, coaching: Coaching) -> None:
        """Save the overrides to a profile. `coaching` is the result of `apply_to`."""
        changed = coaching if self.coaching else None
        save_preferences(writer, profile, rules=self.rules, count=self.count, coaching=changed)

    def notes_on_saved_settings(
        self, preferences: Preferences, rules: Rules, count: CountingSystem, coaching: Coaching
    ) -> list[str]:
        """Return the loading notes, and a line on the non-default settings that were restored."""
        restored = []
        if not self.rules and rules == preferences.rules and rules != Rules():
            restored.append(f"the rules ({rules_text(rules)})")
        if not self.count and count == preferences.count and count != HI_LO:
            restored.append(f"the count {count}")
        coaching_texts = {
            "beginner": "the beginner's game" if coaching.beginner else None,
            "level": f"level {coaching.level_name}" if coaching.level != DEFAULT_LEVEL else None,
            "hints": _HINTS_TEXT.get(coaching.hints),
            "hide_count": "the count hidden" if coaching.hide_count else None,
        }
        for name, text in coaching_texts.items():
            if text and name not in self.coaching:
                restored.append(text)
        notes = list(preferences.notes)
        if restored:
            notes.append(f"As you left it: {', '.join(restored)}.")
        return notes


def load_preferences(store: Store, profile: Profile | None) -> Preferences:
    """Load a profile's preferences. One that cannot be loaded is skipped with a note."""
    if not profile:
        return Preferences()
    saved = store.settings(profile.id)
    parsers: dict[str, Callable[[Any], Any]] = {
        "rules": Rules.of,
        "count": lambda count: CountingSystem(count["name"], count["tags"]),
        "coaching": _parse_coaching,
        "strategy": load_custom_strategy,
    }
    loaded, notes = {}, {}
    for name, parse in parsers.items():
        if name in saved:
            try:
                loaded[name] = parse(json.loads(saved[name]))
            except (ValueError, TypeError, KeyError) as error:  # such as a missing file
                notes[name] = f"Your saved {name} is not used: {error}."
    coaching = loaded.get("coaching")
    if not coaching or coaching.level != CUSTOM_LEVEL:
        notes.pop("strategy", None)  # The strategy file is not in use, so it is not missed.
    elif "strategy" not in loaded:
        coaching = dataclasses.replace(coaching, level=DEFAULT_LEVEL)
    if coaching:
        coaching = dataclasses.replace(coaching, custom_strategy=loaded.get("strategy"))
    return Preferences(
        rules=loaded.get("rules"),
        count=loaded.get("count"),
        coaching=coaching,
        notes=tuple(notes.values()),
        is_new=not (coaching or store.has_played(profile.id)),
    )


def save_preferences(
    writer: StoreWriter,
    profile: int,
    *,
    rules: Rules | None = None,
    count: CountingSystem | None = None,
    coaching: Coaching | None = None,
) -> None:
    """Save the given preferences as JSON, and leave the profile's others unchanged."""
    settings: dict[str, Any] = {}
    if rules:
        settings["rules"] = non_default_rules(rules)
    if count:
        settings["count"] = {"name": count.name, "tags": count.tags}
    if coaching:
        names = ("level", "hints", "hide_count", "beginner")
        settings["coaching"] = {name: getattr(coaching, name) for name in names}
        if coaching.custom_strategy:
            settings["strategy"] = coaching.custom_strategy.source
    if settings:
        encoded = {name: json.dumps(value) for name, value in settings.items()}
        writer.write(lambda store: store.save_settings(profile, encoded), [profile])


def refund_notes(refund: int, whose: str = "Your") -> list[str]:
    """Return a note on the stake, if any, that `Store.claim` found open."""
    if not refund:
        return []
    stake = chips_text(to_chips(refund))
    return [f"{whose} last round was cut short, so its stake of {stake} came back."]


def level_changes(level: str) -> dict[str, Any]:
    """Return the fields of `Coaching` that select a level, given its name or a strategy file."""
    if level not in LEVELS and is_strategy_file(Path(level)):
        return {"level": CUSTOM_LEVEL, "custom_strategy": load_custom_strategy({"path": level})}
    try:
        return {"level": checks.match_name("level", level, LEVELS)}
    except InputError as error:
        hint = "" if str(error).endswith("?") else ", or name a strategy file: FILE.toml"
        raise InputError(f"{error}{hint}") from None


def load_custom_strategy(source: Mapping[str, Any]) -> CustomStrategy:
    """Load a strategy from `{"path": path}`, or an upload, `{"files": {name: Base64 content}}`.

    The first file is a strategy and the others are charts that it names, or all make one chart.
    """
    if "path" in source:
        path = Path(os.path.expanduser(source["path"]))
        return CustomStrategy(read_strategy(path), {"path": str(path.absolute())})
    files: dict[str, str] = source["files"]

    def read_upload(name: str) -> bytes:
        # Only the uploads are searched, so that a browser cannot name a file on the server.
        basename = name.replace("\\", "/").rsplit("/")[-1].lower()
        match = next((uploaded for uploaded in files if uploaded.lower() == basename), None)
        if match is None:
            raise InputError(
                f"choose {checks.short_repr(basename)} together with the strategy file"
            )
        try:
            return base64.b64decode(files[match], validate=True)
        except ValueError:
            raise InputError(f"{checks.short_repr(match)} did not arrive whole") from None

    first, *others = files
    return CustomStrategy(parse_strategy(first, read_upload, others), source)


def _parse_coaching(saved: Mapping[str, Any]) -> Coaching:
    return Coaching(
        checks.one_of("level", saved["level"], [*LEVELS, CUSTOM_LEVEL]),
        checks.one_of("hints", saved["hints"], HINTS),
        checks.boolean("hide_count", saved["hide_count"]),
        checks.boolean("beginner", saved["beginner"]),
    )
