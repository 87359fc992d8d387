"""The commands of `bjenv`: their output, their errors and their exit statuses."""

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
from agents.training.algorithms import hyperparameter_examples
from bjapp.cli import arguments, main
from bjapp.cli.options import flag_name
from bjenv import solver
from bjenv.game.rules import RULE_SPECS

SHORT_RUN = ("--rounds", "50k", "--regret-shoes", "2")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("ply", "did you mean 'play'"),
        ("play --deks 2", "did you mean '--decks'"),
        ("play --no-pek", "did you mean '--no-peek'"),
        ("play --rules vagas", "did you mean 'vegas'"),
        ("play --rules missing.toml", "No such file"),
        ("play --agent adviser", "did you mean 'advisor'"),
        ("play --decks 9", "from 1 to 8"),
        ("play --peek=maybe", "peek: expected yes or no"),
        ("chart --peek=yes,no", "peek: expected yes or no"),
        ("play --hints sometimes", "choose from before, after, off"),
        ("play --beginner --hide-count", "cannot go with --hide-count"),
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
        ("train --algo ppo --n-envs 1,024 --n-steps 1 --batch-size 2,048", "1,024, not 2,048"),
        ("train --algo dqn --n-epochs 2", "not a hyperparameter of dqn"),
        ("train --algo ppo --net-arch 64,0", "each of net_arch"),
        ("train --algo ppo --ent-coef 1,2,3", "a first and a last"),
        ("train --algo ppo --n-envs 2 --n-steps 2 --batch-size 64", "n_steps × n_envs"),
        ("train --resume", "nothing to resume"),
        ("advise --hand K,Q,5 --up 6", "bust"),
        ("advise --hand A,7 --up X", "not a card"),
        ("advise --hand A,7", "the dealer's up card"),
        ("chart --true-count 99", "within"),
        ("chart --out chart.gif", ".png or .csv"),
        ("drill sofft", "did you mean 'soft'"),
        ("drill true-count --count ko", "unbalanced"),
        ("drill --profile Ana --seed 1", "cannot go with --seed"),
        ("stats --profile Nobody", "no profile"),
        ("stats --seed 0", "unknown argument '--seed'"),
        ("stats --count ko", "unknown argument '--count'"),
        ("chart --Hit_Soft_17", "did you mean '--hit-soft-17'"),
    ],
)
def test_bad_input_exits_2_with_one_line(bjenv, command, message):
    assert message in bjenv(*shlex.split(command), status=2)


@pytest.mark.parametrize(
    ("function", "command"),
    [
        ("bjenv.solver.action_values", "advise --hand A,7 --up 9"),
        ("bjenv.parsing.amount", "evaluate --rounds 5"),
        ("bjapp.game.game.Game.bet", "play --seed 1"),
    ],
)
def test_a_bug_is_not_reported_as_bad_input(bjenv, monkeypatch, function, command):
    monkeypatch.setattr(function, lambda *_, **__: int("a bug"))
    with pytest.raises((ValueError, RuntimeError)) as caught:
        bjenv(*command.split(), keys="10\n")
    assert "a bug" in str(caught.value.__cause__ or caught.value)


def test_bets_are_summarised_in_the_output(bjenv):
    words = ("evaluate", "hilo", "--rounds", "100", "--regret-shoes", "0", "--bets")
    assert "Bets: 25 to 500." in bjenv(*words, "25-500")
    assert "Bets: 15 to 2000 in steps of 5." in bjenv(*words, "15-2000")
    assert "goes in a strategy file" in bjenv(*words, "15 15 15 60 120", status=2)


def test_a_port_in_use_is_an_error(bjenv):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in bjenv("play", "--web", "--port", taken.getsockname()[1], status=2)


@pytest.fixture
def help_lines(capsys, monkeypatch):
    """Return a function that gives the lines of a help, as a terminal of 80 columns shows them."""
    monkeypatch.setenv("COLUMNS", "80")

    def run(*words):
        with pytest.raises(SystemExit, match=r"^0$"):
            main(words)
        return capsys.readouterr().out.splitlines()

    return run


@pytest.mark.parametrize("command", arguments._COMMANDS)
def test_help_fits_a_screen_and_opens_with_examples_that_parse(help_lines, command):
    lines = help_lines(command, "--help")
    assert len(lines) <= 50
    assert max(map(len, lines)) <= 80
    assert lines[2] == "examples:"
    examples = [shlex.split(line, comments=True) for line in lines[3 : lines.index("", 3)]]
    assert len(examples) >= 2
    for program, *words in examples:
        assert (program, arguments.parse(words).command) == ("bjenv", command)


@pytest.mark.parametrize("command", arguments._COMMANDS)
def test_help_all_adds_the_rule_flags_and_the_hyperparameters(help_lines, command):
    short, full = (
        {line.split()[0].rstrip(",") for line in help_lines(command, flag) if line[:4] == "  --"}
        for flag in ("--help", "--help-all")
    )
    added = [*RULE_SPECS, *(hyperparameter_examples() if command == "train" else ())]
    assert {"--help-all", "--rules"} <= short
    assert full - short == set(map(flag_name, added))


def test_the_top_level_help_lists_every_command(help_lines):
    lines = help_lines("--help")
    assert lines[2] == "examples:"
    assert set(arguments._COMMANDS) <= {line.split()[0] for line in lines if line}


def test_advise_gives_the_solvers_values(bjenv):
    words = ("advise", "--hand", "A,7", "--up", "9", "--seen", "K 5 5")
    answer = json.loads(bjenv(*words, "--json"))
    unseen = [23, 24, 24, 24, 22, 24, 23, 24, 23, 95]
    assert answer["values"] == solver.action_values("standard", [1, 7], 9, unseen)
    assert answer["action"] == "hit"
    assert re.search(r"soft 18.*: hit\n", bjenv(*words))


def test_chart_prints_and_writes_every_format(bjenv, tmp_path):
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


def test_evaluate_prints_json_and_tables_and_writes_a_report(bjenv, tmp_path):
    weights = tmp_path / "<b>$x_$.safetensors"  # a name that HTML and Matplotlib must escape
    agents.train("vegas", rounds=50_000, out=weights)
    report = tmp_path / "report.html"
    trained, basic = json.loads(
        bjenv("evaluate", weights, "basic", *SHORT_RUN, "--json", "--report", report)
    )
    assert (basic["agent"], basic["rounds"], basic["average_bet"]) == ("basic", 50_000, 1)
    assert basic["rules"]["surrender"] == "late"
    assert trained["score"] == pytest.approx(
        1e6 * trained["mean"] * abs(trained["mean"]) / trained["stdev"] ** 2
    )
    page = report.read_text()
    assert "&lt;b&gt;$x_$" in page
    assert 'class="starred"' in page
    assert not re.search(r"<b>|https?:", page)
    out = bjenv("evaluate", *SHORT_RUN)
    assert re.search(r"luck.*top.*-0\.403%.*against advisor.*Regret.*True count", out, re.DOTALL)
    (raw,) = json.loads(bjenv("evaluate", "basic", *SHORT_RUN, "--raw", "--json"))
    assert (raw["raw"], basic["raw"]) == (True, False)
    assert raw["stderr"] > 5 * basic["stderr"]


def test_the_true_count_table_covers_every_round(bjenv):
    out = bjenv("evaluate", "basic", "--rules", "double-deck", *SHORT_RUN)
    shares = re.findall(r"\d+ \( ?([\d.]+)%\)", out)
    assert (len(shares), sum(map(float, shares))) == (21, pytest.approx(100, abs=0.5))


def test_ctrl_c_in_the_evaluation_after_training_keeps_the_agent(bjenv, capsys, monkeypatch, home):
    def interrupt(*_, **__):
        raise agents.EvaluationInterrupted([])

    with monkeypatch.context() as patch:
        patch.setattr("bjapp.cli.train.evaluate_agents", interrupt)
        assert main(["train", "--rounds", "2000"]) == 130
    out, err = capsys.readouterr()
    assert "Play with it" in out
    bjenv(*shlex.split(err.split("to evaluate it: ")[1])[1:], *SHORT_RUN)
    assert "Learning curve" in (home / "agents/advisor-standard.html").read_text()


def test_a_sweep_gives_the_same_table_on_a_local_cluster(bjenv, tmp_path):
    words = ("evaluate", "basic", "--decks", "1,6", "--penetration", "50%,0.75", *SHORT_RUN)
    table = bjenv(*words, "--report", tmp_path / "sweep.html")
    assert re.findall(r"(\d) +(0\.\d+) +\S+% +basic", table) == [
        (d, p) for d in "16" for p in ("0.5", "0.75")
    ]
    assert (tmp_path / "sweep.html").read_text().count("<img") == 1
    assert bjenv(*words, "--cluster", "local", "--workers", "1") == table


def test_train_prints_results_writes_a_report_and_suggests_a_command(bjenv, home):
    out = bjenv("train", "--rounds", "20k", "--rules", "simple")
    assert re.search(r"flat bets +-\d\.\d+% ± 0\.\d+", out)
    results = agents.evaluate(["latest", "hilo", "advisor"], rounds=100_000, regret_shoes=0)
    (verdict,) = (line for line in out.splitlines() if line.startswith("In 100 rounds"))
    losses = [float(loss) for loss in re.findall(r"loses (\S+) ±", verdict)]
    assert losses == pytest.approx([-100 * result.mean for result in results], abs=0.006)
    report = (home / "agents/advisor-simple.html").read_text()
    assert report.index(verdict) < report.index("Rules: ") < report.index("Learning curve")
    command = shlex.split(out.split("Play with it: ")[1])
    assert "advisor-simple suggests" in bjenv(*command[1:])


@needs_terminal
@pytest.mark.parametrize(
    ("command", "ending"),
    [("train --rounds 1e9", "Go on with: .* --resume"), ("evaluate basic --rounds 1e12", "SCORE")],
)
def test_a_long_run_shows_progress_and_stops_on_ctrl_c(command, ending, monkeypatch):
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
def test_shorthand_rules_are_printed_in_full(bjenv, command):
    out = bjenv(*command.split(), "--rules", "2D H17 NDAS ENHC ES10", "--penetration", "1.5 decks")
    text = " ".join(re.sub("[╭─╮│░╰╯]", "", out).split())
    assert "2 decks, 75% dealt, dealer hits soft 17, blackjack pays 3 to 2" in text
    assert "early surrender but not against an ace, no hole card" in text


def test_charts_follow_early_surrender(bjenv):
    def cells(rules, total):
        return json.loads(bjenv("chart", "--rules", rules, "--json"))["hard"][str(total)][-2:]

    # The cells against a 10 and an ace match the charts of the Wizard of Odds.
    assert [cells("ES", total) for total in (6, 14, 17)] == [["H", "Uh"], ["Uh"] * 2, ["S", "Us"]]
    assert cells("ES10", 14) == ["Uh", "H"]
    assert [cells(rules, 11)[0] for rules in ("ENHC", "OBO")] == ["H", "Dh"]


def test_evaluate_reports_measured_ruin_and_rounds_sat_out(bjenv):
    words = ("--bankroll", 20, "--max-rounds", 100, "--rounds", "20k", "--regret-shoes", 0)
    out = bjenv("evaluate", "hilo", "basic", "--bets", "0-8", *words)
    assert re.search(r"Rounds played +\d\d\.\d% +100\.0%", out)
    assert re.search(r"Ruined, of 200 +[\d.]+% ± .*Final chips, 50th", out, re.DOTALL)
    assert "Ruined" in bjenv("evaluate", "basic", "--decks", "1,2", *words)
