"""The preferences that a profile keeps from one run to the next."""

import contextlib
import json
import shutil
import sqlite3

from support import RELEASED, STRATEGY

from bjapp.storage.store import Store, store_path


def test_flags_and_commands_are_saved_and_reported_at_the_next_start(bjenv):
    assert "Type beginner" in bjenv("play")
    flags = ("--rules", "vegas", "--count", "ko", "--hints", "after")
    bjenv("play", *flags, keys="level perfect\ncount\n")
    again = bjenv("play")
    assert (
        "As you left it: the rules (vegas), the count ko, level perfect, hints after a mistake, "
        "the count hidden." in again
    )
    assert "ko starts at -20" in again
    assert "Type beginner" not in again
    assert "Rules: vegas" in bjenv("drill")
    assert "Rules: standard" in bjenv("play", "--profile", "Other")
    assert "Rules: standard" in bjenv("play", "--seed", 1)  # A practice game has no profile.
    defaults = ("--rules", "standard", "--count", "hi-lo", "--level", "basic", "--hints", "before")
    assert "As you left" not in bjenv("play", *defaults, "--no-hide-count") + bjenv("play")


def test_beginner_mode_lasts_until_a_higher_level_is_chosen(bjenv):
    bjenv("play", "--beginner")
    assert "the beginner's game" in bjenv("play")
    assert "Running count" in bjenv("play", "--level", "count")
    assert "Running count" in bjenv("play")
    assert "cannot go with --hide-count" in bjenv("play", "--beginner", "--hide-count", status=2)


def test_a_strategy_file_is_reloaded_and_a_missing_one_is_reported(bjenv, tmp_path):
    path = tmp_path / "Mine.toml"
    shutil.copy(STRATEGY, path)
    assert "suggests: bet 15" in bjenv("play", keys=f"level {path}\n")
    path.write_text("bets = 20")
    assert "suggests: bet 20" in bjenv("play")
    path.unlink()
    out = bjenv("play")
    assert "Your saved strategy is not used: cannot read" in out
    assert "level: basic" in out


def test_a_former_name_still_finds_its_profile(bjenv):
    bjenv("play", "--profile", "Hannah", "--rounds", 3, keys="\n" * 50)
    with contextlib.closing(Store(store_path())) as store:
        store.rename(store.find("Hannah").id, "Han")
    assert "Hannah is now called Han" in bjenv("play", "--profile", "Hannah")
    (summary,) = json.loads(bjenv("stats", "--profile", "hannah", "--json"))
    assert (summary["profile"], summary["rounds"]) == ("Han", 3)
    assert "twice" in bjenv("play", "--players", "Han,Hannah", status=2)


def test_a_version_2_store_keeps_its_preferences_and_history(bjenv, home):
    home.mkdir()
    with contextlib.closing(sqlite3.connect(home / "play.sqlite3")) as db:
        db.executescript((RELEASED.parent / "store-2.sql").read_text(encoding="utf-8"))
    (summary,) = json.loads(bjenv("stats", "--json"))
    assert (summary["profile"], summary["rounds"], summary["drills"][0]["asked"]) == ("Han", 2, 2)
    out = bjenv("play", "--profile", "Hannah")
    assert "the rules (vegas), level mine, hints after a mistake" in out
    assert "its stake of 25 came back" in out
