import contextlib
import csv
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from decimal import Decimal

import pytest
from support import RELEASED, ROOT, new_game, unpack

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
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-30]), "damaged"),
        (lambda path: rows(path.parent, "UPDATE profiles SET chips = 'lots'"), "damaged"),
        (lambda path: rows(path.parent, "UPDATE rounds SET expected = x'00'"), "damaged"),
        (lambda path: rows(path.parent, "UPDATE rounds SET time = 1e18"), "damaged"),
        (lambda path: rows(path.parent, "DROP TABLE practice"), "damaged"),
        (lambda path: rows(path.parent, "DROP TABLE settings"), "damaged"),
        (lambda path: rows(path.parent, "PRAGMA user_version = 3"), "newer"),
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
        db.executescript((RELEASED / "store.sql").read_text(encoding="utf-8"))
    (summary,) = json.loads(bjenv("stats", "--json"))
    assert (summary["chips"], summary["rounds"], summary["accuracy"]) == (9950, 2, 0.5)
    assert summary["weakest"][0]["hand"] == "hard 11 v 6"
    assert "Weakest hands" in bjenv("stats")
    assert rows(home, "PRAGMA user_version") == [(1,)]  # reading it changes nothing
    tables = ("rounds", "decisions", "practice")
    before = [rows(home, f"SELECT * FROM {table}") for table in tables]
    assert "Chips 9,950" in bjenv("play", "--profile", "Ana", "--hints", "after")
    assert rows(home, "PRAGMA user_version") == [(2,)]
    assert [rows(home, f"SELECT * FROM {table}") for table in tables] == before
    assert json.loads(bjenv("stats", "--json")) == [summary]
    assert "As you left it: hints after a mistake" in bjenv("play", "--profile", "Ana")


@pytest.mark.parametrize("released", [False, True])
def test_a_copy_of_the_file_alone_holds_every_settled_round(home, tmp_path, released):
    home.mkdir()
    if released:
        unpack("play.sqlite3", home)
    command = [sys.executable, ROOT / "play.py", "--profile", "New"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, **pipes) as game:
        game.stdin.write("\n" * 12)
        game.stdin.flush()
        next(line for line in game.stdout if "Play again?" in line)
        game.kill()
    shutil.copy(home / "play.sqlite3", tmp_path)
    assert rows(
        tmp_path, "SELECT 1 FROM rounds JOIN profiles p ON p.id = profile_id AND name = 'New'"
    )


def test_a_locked_store_is_called_locked(bjenv, home, monkeypatch):
    bjenv("play", "--rounds", 1, keys="\n" * 20)
    monkeypatch.setattr("bjapp.storage.database._WAIT_SECONDS", 0.05)
    with contextlib.closing(sqlite3.connect(home / "play.sqlite3")) as other:
        other.execute("BEGIN EXCLUSIVE")
        for command in ("play", "stats"):
            assert "locked by another program" in (line := bjenv(command, status=2))
            assert "move it" not in line


@pytest.mark.skipif(os.name == "nt", reason="it sets POSIX permissions")
@pytest.mark.parametrize("folder_mode", [0o555, 0o755])
@pytest.mark.parametrize("released", [False, True])
def test_a_read_only_store_can_be_read_but_not_played(bjenv, home, released, folder_mode):
    start = [sys.executable, "-m", "bjapp"]
    if os.geteuid() == 0:  # root writes anywhere, unless it gives that up
        if not shutil.which("setpriv"):
            pytest.skip("root needs setpriv to be bound by permissions")
        start = ["setpriv", "--bounding-set=-dac_override", *start]
    home.mkdir()
    if released:
        unpack("play.sqlite3", home)
    else:
        bjenv("play", "--rounds", 12, keys="\n" * 200)
    (home / "play.sqlite3").chmod(0o444)
    home.chmod(folder_mode)
    stats, drill = (
        subprocess.run([*start, *words], cwd=ROOT, input="", text=True, capture_output=True)
        for words in (["stats", "--json"], ["drill"])
    )
    home.chmod(0o755)
    assert json.loads(stats.stdout)[0]["rounds"] == 12
    assert (drill.returncode, "is read-only" in drill.stderr) == (2, True), drill.stderr
    assert "move it" not in drill.stderr


def test_the_largest_balances_are_exported_exactly(bjenv, home, tmp_path):
    bjenv("play", "--rounds", 1, keys="\n" * 20)
    for table in ("profiles", "rounds"):
        rows(home, f"UPDATE {table} SET chips = 99999999999998751")
    exact = "999999999999987.51"
    assert json.loads(bjenv("stats", "--json"), parse_float=Decimal)[0]["chips"] == Decimal(exact)
    assert "999,999,999,999,987.51" in bjenv("stats")
    assert "999,999,999,999,987.51 saved" in bjenv("play", "--bankroll", 50)
    for name in ("play.csv", "play.json"):
        bjenv("stats", "--out", tmp_path / name)
        assert exact in (tmp_path / name).read_text(encoding="utf-8")


def test_sqlite_is_given_its_options_by_name(bjenv, monkeypatch):
    """As Python 3.15 demands."""
    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda file, /, **named: connect(file, **named))
    assert "1 round" in bjenv("play", "--rounds", 1, keys="\n" * 20)
