"""Saved play: balances, statistics, exports, concurrent games and unusable store files."""

import base64
import contextlib
import csv
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from decimal import Decimal

import pytest
from starlette.websockets import WebSocketDisconnect
from support import ROOT, old_store, unpack

from bjapp.cli import main
from bjapp.game.preferences import load_preferences
from bjapp.storage import stats
from bjapp.storage.store import Store, store_path

AWKWARD_NAMES = ["José Ñ", "[bold]x[/]", "=1+1", ":smile:"]


def run_sql(home, sql):
    with contextlib.closing(sqlite3.connect(home / "play.sqlite3")) as db, db:
        return db.execute(sql).fetchall()


def test_chips_are_saved_except_in_practice_games(bjenv, home):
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


def test_names_are_never_read_as_markup_or_formulas(bjenv, tmp_path):
    screen = bjenv("play", "--players", ",".join(AWKWARD_NAMES), "--rounds", 1, keys="\n" * 99)
    table = bjenv("stats")
    assert all(name in screen and name in table for name in AWKWARD_NAMES)
    bjenv("stats", "--out", tmp_path / "play.csv")
    with (tmp_path / "play.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["profile"] for row in csv.DictReader(file)] == [
            *AWKWARD_NAMES[:2],
            "'=1+1",
            AWKWARD_NAMES[3],
        ]
    bjenv("stats", "--out", tmp_path / "play.json")
    exported = json.loads((tmp_path / "play.json").read_bytes())
    assert [row["profile"] for row in exported["rounds"]] == AWKWARD_NAMES


def test_an_export_is_the_same_whatever_the_size_of_its_pages(bjenv, tmp_path, monkeypatch):
    for name in ("Ana", "Zoë", "Ana"):
        bjenv("play", "--profile", name, keys="10\nn\nh\ns\n" * 12)
    exports = []
    for rows in (5000, 3):
        monkeypatch.setattr(stats, "_PAGE_ROWS", rows)
        bjenv("stats", "--out", tmp_path / "all.json")
        exports.append(json.loads((tmp_path / "all.json").read_text("utf-8"))["rounds"])
    assert exports[0] == exports[1]
    summaries = json.loads(bjenv("stats", "--json"))
    assert len(exports[0]) == sum(summary["rounds"] for summary in summaries) > 9
    assert sum(len(row["decisions"]) for row in exports[0]) == sum(
        s["decisions"] for s in summaries
    )


def test_a_profile_is_in_one_game_at_a_time(bjenv, home):
    command = [sys.executable, ROOT / "play.py", "--bankroll", "500"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, **pipes) as game:
        next(line for line in game.stdout if "Chips 500" in line)
        for flags in ([], ["--bankroll", 10], ["--players", "Ana,player"]):
            assert "another game" in bjenv("play", *flags, keys="max\n", status=2)
        assert run_sql(home, "SELECT chips FROM profiles WHERE name = 'Player'") == [(50_000,)]
        assert "1 round" in bjenv("play", "--profile", "Ana", "--rounds", 1, keys="\n" * 20)
        assert "0 of 0 right" in bjenv("drill")
        game.kill()
    assert "1 round" in bjenv("play", "--rounds", 1, keys="\n" * 20)
    assert [file.name for file in home.iterdir()] == ["play.sqlite3"]


def test_the_web_table_and_the_terminal_do_not_share_a_profile(serve, bjenv):
    client = serve(store=Store(store_path()))
    with contextlib.closing(Store(store_path())) as terminal:
        terminal.claim(terminal.open_profile("Player", 100).id)
        with pytest.raises(WebSocketDisconnect) as refusal:
            client.host()
        assert "Another game" in refusal.value.reason
    client.host()
    assert "another game or web server" in bjenv("play", status=2)


def test_bankroll_still_applies_after_a_drill(bjenv):
    bjenv("drill", "--profile", "Zed")
    assert "Chips 500" in bjenv("play", "--profile", "Zed", "--bankroll", 500)


def test_drills_are_in_the_stats(bjenv):
    out = bjenv("drill", "hard", "--questions", 25, keys="s\n" * 25)
    right = out.count("Right.")
    (summary,) = json.loads(bjenv("stats", "--json"))
    (drill,) = summary["drills"]
    assert (drill["drill"], drill["asked"], drill["right"]) == ("hard", 25, right)
    assert drill["latest_asked"] == 20
    assert "Hard totals" in bjenv("stats")


def test_the_graph_spans_every_round():
    store = Store(None)
    profile = store.open_profile("P", 0)
    row = dict.fromkeys(("rules", "hands", "dealer"), "") | {"bet": 100, "won": 100, "expected": 50}
    row |= dict.fromkeys(("true_count", "decisions", "mistakes"), 0)
    with store.transaction():
        for _ in range(1001):
            store.record_round(profile.id, row, [])
    points = stats.cumulative_results(store, profile)
    assert (points[0], points[-1]) == ((0, 0, 0), (1001, 1001, 500.5))
    assert 200 < len(points) <= 302


def test_a_stake_is_refunded_once_and_only_after_its_game_ends(home):
    running, starting = Store(store_path()), Store(store_path())
    profile = running.open_profile("P", 100).id
    running.record_open_stakes({profile: 2500})
    with pytest.raises(ValueError, match="another game"):
        starting.claim(profile)
    running.close()
    assert [starting.claim(profile) for _ in range(2)] == [2500, 0]
    starting.close()
    assert [file.name for file in home.iterdir()] == ["play.sqlite3"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: path.write_text("not a database, but it may be somebody's"), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-4096] + b"\7" * 4096), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-30]), "damaged"),
        (lambda path: run_sql(path.parent, "UPDATE profiles SET chips = 'lots'"), "damaged"),
        (lambda path: run_sql(path.parent, "UPDATE rounds SET expected = x'00'"), "damaged"),
        (lambda path: run_sql(path.parent, "UPDATE rounds SET time = 1e18"), "damaged"),
        (lambda path: run_sql(path.parent, "DROP TABLE practice"), "damaged"),
        (lambda path: run_sql(path.parent, "DROP TABLE settings"), "damaged"),
        (lambda path: run_sql(path.parent, "PRAGMA user_version = 5"), "newer"),
        (lambda path: run_sql(path.parent, "PRAGMA application_id = 5"), "not a bjenv store"),
    ],
)
def test_a_bad_store_is_reported_and_left_alone(bjenv, home, damage, cause):
    bjenv("play", "--rounds", 1, keys="\n" * 20)
    path = home / "play.sqlite3"
    damage(path)
    before = path.read_bytes()
    for command in ("play", "stats", "drill"):
        assert cause in bjenv(command, status=2)
    assert path.read_bytes() == before


def test_a_version_1_store_is_upgraded_without_loss(bjenv, home):
    old_store(1)
    (summary,) = json.loads(bjenv("stats", "--json"))
    assert (summary["chips"], summary["rounds"], summary["accuracy"]) == (9950, 2, 0.5)
    assert summary["weakest"][0]["hand"] == "hard 11 v 6"
    assert "Weakest hands" in bjenv("stats")
    assert run_sql(home, "PRAGMA user_version") == [(1,)]  # Reading does not upgrade it.
    tables = ("rounds", "decisions", "practice")
    before = [run_sql(home, f"SELECT * FROM {table}") for table in tables]
    assert "Chips 9,950" in bjenv("play", "--profile", "Ana", "--hints", "after")
    assert run_sql(home, "PRAGMA user_version") == [(4,)]
    before[0] = [(*row, "") for row in before[0]]  # the game that a round was played in is unknown
    assert [run_sql(home, f"SELECT * FROM {table}") for table in tables] == before
    assert json.loads(bjenv("stats", "--json")) == [summary]
    assert "As you left it: hints after a mistake" in bjenv("play", "--profile", "Ana")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
@pytest.mark.parametrize("version", [None, 2])
def test_only_its_owner_may_read_a_store_that_gets_links(bjenv, version):
    if version:
        old_store(version).chmod(0o644)
    bjenv("play", keys="q\n")
    assert store_path().stat().st_mode & 0o777 == 0o600


def columns(store):
    tables = "SELECT name FROM sqlite_master WHERE type = 'table'"
    return {
        table: store.query("SELECT * FROM pragma_table_info(?)", table)
        for (table,) in store.query(tables)
    }


@pytest.mark.parametrize("version", [1, 2])
def test_an_older_store_gets_the_columns_of_a_new_one_but_not_by_being_read(bjenv, version):
    path = old_store(version)
    before = path.read_bytes()
    assert json.loads(bjenv("stats", "--json"))[0]["rounds"] == 2
    assert path.read_bytes() == before
    with contextlib.closing(Store(path)) as store:
        assert columns(store) == columns(Store(None))
        assert store.priorities(1)


@pytest.mark.parametrize("damage", ["UPDATE rounds SET won = 'lots'", "DROP TABLE decisions"])
@pytest.mark.parametrize("version", [1, 2])
def test_a_damaged_older_store_is_not_upgraded(bjenv, version, damage):
    path = old_store(version, damage)
    before = path.read_bytes()
    for command in ("play", "stats"):
        assert "damaged" in bjenv(command, status=2)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("names", "flag", "totals"),
    [
        (["a.csv", "b.csv"], {}, {12}),
        (["a.csv", "b.csv"], {"joined": True}, {12, 13}),
        (["s.toml", "b.csv"], {}, {13}),
    ],
)
def test_an_uploaded_strategy_reads_the_same_charts_after_the_upgrade(names, flag, totals):
    chart = "hard,2,3,4,5,6,7,8,9,10,A\n{}" + ",H" * 10
    texts = {"a.csv": chart.format(12), "b.csv": chart.format(13), "s.toml": 'chart = "b.csv"'}
    files = {name: base64.b64encode(texts[name].encode()).decode() for name in names}
    source = json.dumps({"files": files} | flag)
    path = old_store(2, f"UPDATE settings SET value = '{source}' WHERE name = 'strategy'")
    with contextlib.closing(Store(path)) as store:
        file = load_preferences(store, store.find("Han")).coaching.strategy_file
    assert {cell.row for cell in file.strategy.chart} == totals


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
    sql = "SELECT 1 FROM rounds JOIN profiles p ON p.id = profile_id AND name = 'New'"
    assert run_sql(tmp_path, sql)


def test_a_locked_store_is_not_reported_as_damaged(bjenv, home, monkeypatch):
    bjenv("play", "--rounds", 1, keys="\n" * 20)
    monkeypatch.setattr("bjapp.storage.database._WAIT_SECONDS", 0.05)
    with contextlib.closing(sqlite3.connect(home / "play.sqlite3")) as other:
        other.execute("BEGIN EXCLUSIVE")
        for command in ("play", "stats"):
            message = bjenv(command, status=2)
            assert "locked by another program" in message
            assert "move it" not in message


@pytest.mark.skipif(os.name == "nt", reason="it sets POSIX permissions")
@pytest.mark.parametrize("folder_mode", [0o555, 0o755])
@pytest.mark.parametrize("released", [False, True])
def test_a_read_only_store_can_be_read_but_not_played(bjenv, home, released, folder_mode):
    command = [sys.executable, "-m", "bjapp"]
    if os.geteuid() == 0:  # Root ignores permissions unless it drops that capability.
        if not shutil.which("setpriv"):
            pytest.skip("root needs setpriv to be bound by permissions")
        command = ["setpriv", "--bounding-set=-dac_override", *command]
    home.mkdir()
    if released:
        unpack("play.sqlite3", home)
    else:
        bjenv("play", "--rounds", 12, keys="\n" * 200)
    (home / "play.sqlite3").chmod(0o444)
    home.chmod(folder_mode)
    report, drill = (
        subprocess.run([*command, *arguments], cwd=ROOT, input="", text=True, capture_output=True)
        for arguments in (["stats", "--json"], ["drill"])
    )
    home.chmod(0o755)
    assert json.loads(report.stdout)[0]["rounds"] == 12
    assert (drill.returncode, "is read-only" in drill.stderr) == (2, True), drill.stderr
    assert "move it" not in drill.stderr


def test_the_largest_balances_are_exported_exactly(bjenv, home, tmp_path):
    bjenv("play", "--rounds", 1, keys="\n" * 20)
    for table in ("profiles", "rounds"):
        run_sql(home, f"UPDATE {table} SET chips = 99999999999998751")
    exact = "999999999999987.51"
    assert json.loads(bjenv("stats", "--json"), parse_float=Decimal)[0]["chips"] == Decimal(exact)
    assert "999,999,999,999,987.51" in bjenv("stats")
    assert "999,999,999,999,987.51 saved" in bjenv("play", "--bankroll", 50)
    for name in ("play.csv", "play.json"):
        bjenv("stats", "--out", tmp_path / name)
        assert exact in (tmp_path / name).read_text(encoding="utf-8")


def test_sqlite_options_are_passed_by_keyword(bjenv, monkeypatch):
    """Python 3.15 makes the options of `sqlite3.connect` keyword-only."""
    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda file, /, **options: connect(file, **options))
    assert "1 round" in bjenv("play", "--rounds", 1, keys="\n" * 20)


def test_sitting_out_is_saved_as_a_decision_and_each_right_bet_has_its_own_row(bjenv, tmp_path):
    for amount in (20, 50):
        (tmp_path / "s.toml").write_text(f"bets = {amount}")
        out = bjenv("play", "--level", tmp_path / "s.toml", keys="0\n")
        assert f"Your strategy says to bet {amount}, not to sit out." in out
    (summary,) = json.loads(bjenv("stats", "--json"))
    assert (summary["rounds"], summary["decisions"], summary["mistakes"]) == (0, 2, 2)
    assert {row["right_move"] for row in summary["weakest"]} == {"bet 20", "bet 50"}
    assert "+0" not in bjenv("stats")


def test_one_round_is_not_called_rounds(bjenv, tmp_path, capsys):
    bjenv("play", "--rounds", 1, keys="\n" * 20)
    assert main(["stats", "--out", str(tmp_path / "a.csv")]) == 0
    assert "Wrote 1 round to" in capsys.readouterr().err


def test_a_beginners_history_has_no_jargon(bjenv):
    bjenv("drill", "soft", keys="h\n")
    bjenv("play", "--beginner", "--rounds", 30, keys="h\ny\n" * 300)
    out = bjenv("stats")
    assert "against" in out
    assert not re.findall(r"(?i)soft|hard|pair|skill|luck| v ", out)
