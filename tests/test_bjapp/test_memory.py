"""What a profile remembers from one start to the next."""

import contextlib
import json
import shutil
import sqlite3

from support import RELEASED, STRATEGY

from bjapp.storage import stats
from bjapp.storage.store import Store, store_path


def test_flags_and_commands_are_kept_and_said(bjenv):
    assert "Type beginner" in bjenv("play")
    bjenv(
        "play",
        "--rules",
        "vegas",
        "--count",
        "ko",
        "--hints",
        "after",
        keys="level perfect\ncount\n",
    )
    again = bjenv("play")
    assert (
        "As you left it: the rules (vegas), the count ko, level perfect, hints after a mistake, "
        "the count hidden." in again
    )
    assert "ko starts at -20" in again
    assert "Type beginner" not in again
    assert "Rules: vegas" in bjenv("drill")
    assert "Rules: standard" in bjenv("play", "--profile", "Other")
    assert "Rules: standard" in bjenv("play", "--seed", 1)  # practice has no profile
    flags = ("--rules", "standard", "--count", "hi-lo", "--level", "basic", "--hints", "before")
    assert "As you left" not in bjenv("play", *flags, "--no-hide-count") + bjenv("play")


def test_a_beginner_stays_one_until_asking_for_more(bjenv):
    bjenv("play", "--beginner")
    assert "the beginner's game" in bjenv("play")
    assert "Running count" in bjenv("play", "--level", "count") + bjenv("play")
    assert "cannot go with --hide-count" in bjenv("play", "--beginner", "--hide-count", status=2)


def test_a_strategy_file_is_read_anew_and_its_loss_is_explained(bjenv, tmp_path):
    shutil.copy(STRATEGY, path := tmp_path / "Mine.toml")
    assert "suggests: bet 15" in bjenv("play", keys=f"level {path}\n")
    path.write_text("bets = 20")
    assert "suggests: bet 20" in bjenv("play")
    path.unlink()
    assert "Your saved strategy is not used: cannot read" in (out := bjenv("play"))
    assert "level: basic" in out


def test_a_former_name_still_finds_its_profile(bjenv):
    bjenv("play", "--profile", "Hannah", "--rounds", 3, keys="\n" * 50)
    with contextlib.closing(Store(store_path())) as store:
        store.rename(store.find("Hannah").id, "Han", keep_former=True)
    assert "Hannah is now called Han" in bjenv("play", "--profile", "Hannah")
    (summary,) = json.loads(bjenv("stats", "--profile", "hannah", "--json"))
    assert (summary["profile"], summary["rounds"]) == ("Han", 3)
    assert "twice" in bjenv("play", "--players", "Han,Hannah", status=2)


def test_drills_are_in_the_stats(bjenv):
    out = bjenv("drill", "hard", "--questions", 25, keys="s\n" * 25)
    right = out.count("Right.")
    ((drill,),) = [each["drills"] for each in json.loads(bjenv("stats", "--json"))]
    assert (drill["drill"], drill["asked"], drill["right"]) == ("hard", 25, right)
    assert drill["latest_asked"] == 20
    assert "Hard totals" in bjenv("stats")


def test_the_graph_spans_every_round():
    store = Store(None)
    profile = store.open_profile("P", 0)
    row = dict.fromkeys(("rules", "hands", "dealer"), "") | {"won": 100, "expected": 50}
    row |= dict.fromkeys(("true_count", "bet", "decisions", "mistakes"), 0)
    store.write(lambda s: [s.record(profile.id, row, []) for _ in range(1001)])
    path = stats.cumulative_results(store, profile)
    assert (path[0], path[-1]) == ((0, 0, 0), (1001, 1001, 500.5))
    assert 200 < len(path) <= 302


def test_only_a_game_that_has_ended_gives_its_stake_back(home):
    running, starting = Store(store_path()), Store(store_path())
    profile = running.open_profile("P", 100).id
    running.record_open_stakes({profile: 2500})
    assert starting.take_refunded_stakes(profile) == 0
    running.close()
    assert [starting.take_refunded_stakes(profile) for _ in range(2)] == [2500, 0]
    starting.close()
    assert [file.name for file in home.iterdir()] == ["play.sqlite3"]


def test_a_version_2_store_opens_whole(bjenv, home):
    home.mkdir()
    with contextlib.closing(sqlite3.connect(home / "play.sqlite3")) as db:
        db.executescript((RELEASED.parent / "store-2.sql").read_text(encoding="utf-8"))
    (summary,) = json.loads(bjenv("stats", "--json"))
    assert (summary["profile"], summary["rounds"], summary["drills"][0]["asked"]) == ("Han", 2, 2)
    out = bjenv("play", "--profile", "Hannah")
    assert "the rules (vegas), level mine, hints after a mistake" in out
    assert "its stake of 25 came back" in out
