import contextlib
import csv
import json
import sqlite3
import subprocess
import sys

import pytest
from support import ROOT
from test_coach import new_game

NAMES = ["José Ñ", "[bold]x[/]", "=1+1", ":smile:"]


def rows(home, sql):
    with contextlib.closing(sqlite3.connect(home / "play.sqlite3")) as db, db:
        return db.execute(sql).fetchall()


def test_chips_are_kept_and_practice_is_not(bjenv, home):
    bjenv("play", "--seed", 1, keys="\n" * 9)
    bjenv("play", "--cards", "A 5 K", keys="\n" * 9)
    assert not home.exists()
    assert "No saved play" in bjenv("stats")
    bjenv("play", "--profile", "Ana", "--rounds", 5, keys="\n" * 99)
    again = bjenv("play", "--profile", "ANA ", "--bankroll", 77, "--rounds", 3, keys="\n" * 99)
    assert "--bankroll is for new profiles" in again
    (summary,) = json.loads(bjenv("stats", "--json"))
    assert (summary["profile"], summary["rounds"]) == ("Ana", 8)
    assert summary["chips"] == 10_000 + summary["won"]


def test_names_stay_text_on_screen_and_in_exports(bjenv, tmp_path):
    screen = bjenv("play", "--players", ",".join(NAMES), "--rounds", 1, keys="\n" * 99)
    table = bjenv("stats")
    assert all(name in screen and name in table for name in NAMES)
    bjenv("stats", "--out", tmp_path / "play.csv")
    with (tmp_path / "play.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["profile"] for row in csv.DictReader(file)] == [*NAMES[:2], "'=1+1", NAMES[3]]
    bjenv("stats", "--out", tmp_path / "play.json")
    assert [
        r["profile"] for r in json.loads((tmp_path / "play.json").read_bytes())["rounds"]
    ] == NAMES


def test_two_games_at_once_lose_nothing(home):
    command = [sys.executable, ROOT / "play.py", "--rounds", "60"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    with subprocess.Popen(command, **pipes) as one, subprocess.Popen(command, **pipes) as other:
        for game in (one, other):
            game.stdin.write(b"\n" * 2000)
            game.stdin.close()
    assert (one.returncode, other.returncode) == (0, 0)
    ((count, won),) = rows(home, "SELECT count(*), sum(won) FROM rounds")
    assert (count, rows(home, "SELECT chips FROM profiles")) == (120, [(1_000_000 + won,)])


def test_a_game_cannot_bet_or_wipe_what_another_has_changed():
    game = new_game()
    game.store.query("UPDATE profiles SET chips = 500")
    with pytest.raises(ValueError, match="cannot cover"):
        game.bet(0, 100)
    game.store.query("UPDATE profiles SET chips = 2500000")
    game.start_again(0)
    assert game.chips(0) == 25_000


def test_a_drill_does_not_fix_the_bankroll(bjenv):
    bjenv("drill", "--profile", "Zed")
    assert "Chips 500" in bjenv("play", "--profile", "Zed", "--bankroll", 500)


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda path: path.write_text("not a database, but it may be somebody's"), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-4096] + b"\7" * 4096), "damaged"),
        (lambda path: rows(path.parent, "PRAGMA user_version = 2"), "newer"),
        (lambda path: rows(path.parent, "PRAGMA application_id = 5"), "not a bjenv store"),
    ],
)
def test_a_bad_store_is_reported_and_left_alone(bjenv, home, harm, cause):
    bjenv("play", "--rounds", 1, keys="\n" * 20)
    harm(path := home / "play.sqlite3")
    before = path.read_bytes()
    for command in ("play", "stats", "drill"):
        assert cause in bjenv(command, status=2)
    assert path.read_bytes() == before


def test_a_version_1_store_opens_whole(bjenv, home):
    home.mkdir()
    with contextlib.closing(sqlite3.connect(home / "play.sqlite3")) as db:
        db.executescript((ROOT / "tests/release/a485a62/store.sql").read_text(encoding="utf-8"))
    (summary,) = json.loads(bjenv("stats", "--json"))
    assert (summary["chips"], summary["rounds"], summary["accuracy"]) == (9950, 2, 0.5)
    assert summary["weakest"][0]["hand"] == "hard 11 v 6"
    assert "Weakest hands" in bjenv("stats")
    assert "Chips 9,950" in bjenv("play", "--profile", "Ana")
