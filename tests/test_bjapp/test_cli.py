import json
import re
import shlex
import signal
import socket
import sys

import pexpect
import pytest
from PIL import Image
from support import ROOT, needs_terminal

import agents
from bjapp.cli import main
from bjenv import solver

QUICK = ("--rounds", "50k", "--regret-shoes", "2")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("ply", "did you mean 'play'"),
        ("play --deks 2", "did you mean '--decks'"),
        ("play --rules vagas", "did you mean 'vegas'"),
        ("play --rules missing.toml", "No such file"),
        ("play --agent adviser", "did you mean 'advisor'"),
        ("play --decks 9", "from 1 to 8"),
        ("play --bankroll 5", "cannot cover"),
        ("play --bankroll 1e30", "bankroll must be"),
        ("play --min-bet 50 --max-bet 20", "above --max-bet"),
        ("play --port 9000", "need --web"),
        ("play --web --rounds 1", "cannot go with"),
        ("play --profile bot:basic", "kept for agents"),
        ("--rules vegas", "command comes first"),
        ("play --cards 'A A A A A' --decks 1", "more of A"),
        ("play --players a,b,c,d,e,f,g,h", "1 to 7"),
        ("play --players Ana,Ａna", "twice"),
        ("play --seed -1", "at least 0"),
        ("play --web --port 70000", "65,535"),
        ("evaluate basic --rounds 1", "at least 2"),
        ("evaluate basic --bets 0", "bets"),
        ("evaluate basic --rounds 1e99", "too large"),
        ("evaluate basic --report .", "end in .html"),
        ("train --rounds 5", "1,000"),
        ("train --out .", "folder"),
        ("train --learning-rate 0.1", "of ppo or dqn, not of rollout"),
        ("train --algo ppo --learning-rate 0,001", "ambiguous"),
        ("train --algo ppo --tables 1,024 --steps 1 --batch 2,048", "1,024, not 2,048"),
        ("train --algo dqn --epochs 2", "not a setting of dqn"),
        ("train --algo ppo --layers 64,0", "each of layers"),
        ("train --algo ppo --exploration 1,2,3", "a first and a last"),
        ("train --algo ppo --tables 2 --steps 2 --batch 64", "steps × tables"),
        ("train --resume", "nothing to resume"),
        ("advise --hand K,Q,5 --up 6", "bust"),
        ("advise --hand A,7 --up X", "not a card"),
        ("advise --hand A,7", "required: --up"),
        ("chart --true-count 99", "within"),
        ("chart --out chart.gif", ".png or .csv"),
        ("drill sofft", "did you mean 'soft'"),
        ("drill true-count --count ko", "unbalanced"),
        ("stats --profile Nobody", "no profile"),
    ],
)
def test_bad_input_exits_2_with_one_line(bjenv, command, cause):
    assert cause in bjenv(*shlex.split(command), status=2)


@pytest.mark.parametrize(
    ("place", "command"),
    [
        ("bjenv.solver.action_values", "advise --hand A,7 --up 9"),
        ("bjenv.parsing.amount", "evaluate --rounds 5"),
        ("bjapp.game.game.Game.bet", "play --seed 1"),
    ],
)
def test_a_fault_of_ours_is_not_called_the_users(bjenv, monkeypatch, place, command):
    monkeypatch.setattr(place, lambda *_, **__: int("ours"))
    with pytest.raises((ValueError, RuntimeError)) as caught:
        bjenv(*command.split(), keys="10\n")
    assert "ours" in str(caught.value.__cause__ or caught.value)


def test_bets_are_printed_back_briefly(bjenv, capsys):
    words = ("evaluate", "hilo", "--rounds", "100", "--regret-shoes", "0", "--bets")
    assert "Bets: 25 to 500." in bjenv(*words, "25-500")
    assert "Bets: 15 to 2000 in steps of 5." in bjenv(*words, "15-2000")
    assert main([*words, "15 15 15 60 120"]) == 0
    out, err = capsys.readouterr()
    assert ("Bets: 15, 60, 120." in out, err.count("not a ramp")) == (True, 1)


def test_a_port_in_use(bjenv):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in bjenv("play", "--web", "--port", taken.getsockname()[1], status=2)


@pytest.mark.parametrize(
    "command", ["play", "train", "evaluate", "advise", "chart", "drill", "stats"]
)
def test_help(bjenv, capsys, command):
    with pytest.raises(SystemExit, match="0"):
        bjenv(command, "--help")
    assert "--hit-soft-17" in capsys.readouterr().out


def test_advise(bjenv):
    words = ("advise", "--hand", "A,7", "--up", "9", "--seen", "K 5 5")
    answer = json.loads(bjenv(*words, "--json"))
    unseen = [23, 24, 24, 24, 22, 24, 23, 24, 23, 95]
    assert answer["values"] == solver.action_values("standard", [1, 7], 9, unseen)
    assert answer["action"] == "hit"
    assert re.search(r"soft 18.*: hit\n", bjenv(*words))


def test_chart(bjenv, tmp_path):
    low, high = (
        json.loads(bjenv("chart", "hilo", "--true-count", n, "--json")) for n in (-2, "+4")
    )
    assert list(low) == ["rules", "up_cards", "hard", "soft", "pairs"]
    assert (low["hard"]["15"][8], high["hard"]["15"][8]) == ("H", "S")
    assert re.search(r"top.*-0\.403%.*S\*.*insure from \+3", bjenv("chart", "hilo"), re.DOTALL)
    bjenv("chart", "--out", tmp_path / "chart.csv")
    assert "hard,12,H,H,S,S,S,H,H,H,H,H" in (tmp_path / "chart.csv").read_text()
    bjenv("chart", "advisor", "--out", tmp_path / "chart.png")
    assert Image.open(tmp_path / "chart.png").width > 1000


def test_evaluate(bjenv, tmp_path):
    weights = tmp_path / "<b>$x_$.safetensors"
    agents.train("vegas", rounds=50_000, out=weights)
    report = tmp_path / "report.html"
    mine, basic = json.loads(
        bjenv("evaluate", weights, "basic", *QUICK, "--json", "--report", report)
    )
    assert (basic["agent"], basic["rounds"], basic["average_bet"]) == ("basic", 50_000, 1)
    assert basic["rules"]["surrender"] == "late"
    assert mine["score"] == pytest.approx(
        1e6 * mine["mean"] * abs(mine["mean"]) / mine["stdev"] ** 2
    )
    page = report.read_text()
    assert "&lt;b&gt;$x_$" in page
    assert 'class="differs"' in page
    assert not re.search(r"<b>|https?:", page)
    shown = bjenv("evaluate", *QUICK)
    assert re.search(r"luck.*top.*-0\.403%.*against advisor.*Regret.*True count", shown, re.DOTALL)
    (plain,) = json.loads(bjenv("evaluate", "basic", *QUICK, "--raw", "--json"))
    assert plain["raw"] > basic["raw"]
    assert plain["stderr"] > 5 * basic["stderr"]


def test_the_table_by_count_holds_every_round(bjenv):
    shown = bjenv("evaluate", "basic", "--rules", "double-deck", *QUICK)
    shares = re.findall(r"[-+]\d+ \( ?([\d.]+)%\)", shown)
    assert (len(shares), sum(map(float, shares))) == (21, pytest.approx(100, abs=0.5))


def test_ctrl_c_in_the_closing_evaluation_loses_nothing(bjenv, capsys, monkeypatch, home):
    def interrupt(*_, **__):
        raise agents.EvaluationInterrupted([])

    with monkeypatch.context() as patch:
        patch.setattr(agents, "evaluate", interrupt)
        assert main(["train", "--rounds", "2000"]) == 130
    out, err = capsys.readouterr()
    assert "Play with it" in out
    bjenv(*shlex.split(err.split("to judge it: ")[1])[1:], *QUICK)
    assert "Learning curve" in (home / "agents/advisor-standard.html").read_text()


def test_a_sweep_on_a_local_cluster(bjenv, tmp_path):
    words = ("evaluate", "basic", "--decks", "1,6", "--penetration", "50%,0.75", *QUICK)
    table = bjenv(*words, "--report", tmp_path / "sweep.html")
    assert re.findall(r"(\d) +(0\.\d+) +\S+% +basic", table) == [
        (d, p) for d in "16" for p in ("0.5", "0.75")
    ]
    assert (tmp_path / "sweep.html").read_text().count("<img") == 1
    assert bjenv(*words, "--cluster", "local", "--workers", "1") == table


def test_train_ends_with_figures_a_file_and_a_command(bjenv, home):
    out = bjenv("train", "--rounds", "20k", "--rules", "simple")
    assert re.search(r"flat bets +-\d\.\d+% ± 0\.\d+", out)
    assert "Learning curve" in (home / "agents/advisor-simple.html").read_text()
    command = shlex.split(out.split("Play with it: ")[1])
    assert "advisor-simple suggests" in bjenv(*command[1:])


@needs_terminal
@pytest.mark.parametrize(
    ("command", "ending"),
    [("train --rounds 1e9", "Go on with: .* --resume"), ("evaluate basic --rounds 1e12", "SCORE")],
)
def test_a_progress_bar_and_ctrl_c(command, ending, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    child = pexpect.spawn(
        f"{sys.executable} -m bjapp {command}", cwd=ROOT, encoding="utf-8", timeout=300
    )
    child.expect(r"\d:\d\d:\d\d\S* left")
    child.kill(signal.SIGINT)
    child.expect(ending)
    child.expect(pexpect.EOF)
    assert child.wait() == 130


@pytest.mark.parametrize(
    "command",
    [
        "play --seed 1",
        "drill --questions 1",
        "chart",
        "advise --hand 9,7 --up 10",
        "evaluate --rounds 100 --regret-shoes 0",
        "train --rounds 1000",
    ],
)
def test_shorthand_is_read_back_in_full(bjenv, command):
    out = bjenv(*command.split(), "--rules", "2D H17 NDAS ENHC ES10", "--penetration", "1.5 decks")
    text = " ".join(re.sub("[╭─╮│░╰╯]", "", out).split())
    assert "2 decks, 75% dealt, dealer hits soft 17, blackjack pays 3 to 2" in text
    assert "early surrender but not against an ace, no hole card" in text


def test_charts_follow_early_surrender(bjenv):
    def cells(table, total):
        return json.loads(bjenv("chart", "--rules", table, "--json"))["hard"][str(total)][-2:]

    # Against 10 and ace, as Wizard of Odds charts it.
    assert [cells("ES", total) for total in (6, 14, 17)] == [["H", "Uh"], ["Uh"] * 2, ["S", "Us"]]
    assert cells("ES10", 14) == ["Uh", "H"]
    assert [cells(table, 11)[0] for table in ("ENHC", "OBO")] == ["H", "Dh"]


def test_measured_ruin_and_sitting_out(bjenv):
    words = ("--bankroll", 20, "--max-rounds", 100, "--rounds", "20k", "--regret-shoes", 0)
    out = bjenv("evaluate", "hilo", "basic", "--bets", "0-8", *words)
    assert re.search(r"Rounds played +\d\d\.\d% +100\.0%", out)
    assert re.search(r"Ruined, of 200 +[\d.]+% ± .*Final chips, 50th", out, re.DOTALL)
    assert "Ruined" in bjenv("evaluate", "basic", "--decks", "1,2", *words)
