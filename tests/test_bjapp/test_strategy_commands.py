"""`bjenv plan`, and the use of strategy files in the other commands."""

import json
import re
import tomllib

import pytest
from PIL import Image
from support import STRATEGY

from bjenv import Rules


@pytest.fixture(autouse=True)
def shorter_simulations(monkeypatch):
    monkeypatch.setattr("agents.planning.plan._EDGE_ROUNDS", 2_000_000)
    monkeypatch.setattr("agents.planning.plan._DECISION_ROUNDS", 300_000)
    monkeypatch.setattr("agents.planning.advisor_gap._EDGE_ROUNDS", 500_000)
    monkeypatch.setattr("bjapp.cli.plan._EVALUATION_ROUNDS", 2_000_000)


def test_a_plan_keeps_to_its_limits_and_its_risk(bjenv, tmp_path):
    limits = ("--min-bet", "$15", "--max-bet", 300, "--bankroll", "8k", "--risk", "5%", "--sit-out")
    path = tmp_path / "p.toml"
    out = bjenv("plan", "--rules", "2D H17", *limits, "--plays", 8, "--out", path)
    file = tomllib.loads(path.read_text())
    assert len(file["plays"]) == 7  # the eighth is insurance
    assert file["plays"][0].startswith("16 v 10: stand from")
    assert all(abs(int(play.split()[-1])) <= 6 for play in file["plays"])
    assert all(bet == 0 or (15 <= bet <= 300 and bet % 5 == 0) for bet in file["bets"].values())
    assert len(re.findall(r"(from|below) [-+]?\d +\d\.\d\d", out)) == 8  # each play's gain
    assert 50 < int(re.search(r"keeps about (\d+)%", " ".join(out.split()))[1]) < 90
    (result,) = json.loads(
        bjenv("evaluate", path, "--bankroll", 8000, "--regret-shoes", 0, "--json")
    )
    assert result["rules"]["decks"] == 2  # the rules come from the file
    assert 0.03 < result["risk_of_ruin"] < 0.055  # its standard error is 0.001
    assert 0.2 < result["played_share"] < 0.6


@pytest.mark.parametrize(
    ("flags", "pattern"),
    [
        (["--rules", "CSM"], "cannot be beaten.*No count"),
        (["--max-bet", 10], "cannot be beaten with bets of 10 to 10.*wider spread"),
        (["--bankroll", 500], "can be beaten.*needs a bankroll of about"),
        (["--risk", 5], "such as 5%"),
    ],
)
def test_a_table_that_cannot_be_beaten_gets_no_plan(bjenv, tmp_path, flags, pattern):
    assert re.search(pattern, bjenv("plan", *flags, "--out", tmp_path / "p.toml", status=2))
    assert not (tmp_path / "p.toml").exists()


def test_evaluate_gives_hourly_figures_and_trip_risk(bjenv, tmp_path):
    flags = ("--rounds", "300k", "--regret-shoes", 0, "--others", 2, "--rounds-per-hour", 64)
    flags += ("--hours", "7.5", "--bankroll", "$1,500", "--rules", "vegas")
    result, basic = json.loads(bjenv("evaluate", STRATEGY, "basic", *flags, "--json"))
    assert result["per_hour"] == 64 * result["mean"]
    assert result["stdev_per_hour"] == 8 * result["stdev"]
    assert (result["bets"], basic["average_bet"], result["others"]) == ([0, 15, 60, 100], 15, 2)
    assert 0.01 < result["trip_ruin"] < result["risk_of_ruin"]
    gap = result["against_advisor"]
    assert 0 < gap["by_moves_per_hour"] <= gap["given_up_per_hour"] + 1e-9
    report = tmp_path / "r.html"
    out = bjenv("evaluate", STRATEGY, *flags, "--report", report)
    html = report.read_text("utf-8")
    for text in (out, html):
        assert re.search(r"N0 \(hours\).*Costliest differences", text, re.DOTALL)
        assert re.search(rf"Trips of 7.5 hours.*broke\D*{result['trip_ruin']:.1%}", text, re.DOTALL)
    assert "trips from a bankroll of 1,500" in html
    assert re.search(r"index plays, by the hi-lo.*A,8 v 6: double.*Bets: below", html, re.DOTALL)
    assert "makes its own bets" in bjenv("evaluate", STRATEGY, "--bets", "1-8", status=2)


def test_a_strategy_is_an_agent_in_every_command(bjenv):
    rules = ("--rules", "vegas")
    advice = bjenv(
        "advise", *rules, "--hand", "10 2 4", "--up", "K", "--seen", "2 3", "--agent", STRATEGY
    )
    assert "strategy-1 would stand" in advice
    assert re.search(
        r"A,8 v 6: double from \+3.*from \+4: 2 × 100", bjenv("chart", STRATEGY, *rules), re.DOTALL
    )
    seats = ("--players", f"bot:{STRATEGY},bot:basic")
    assert "bot:strategy-1: " in bjenv("play", *rules, *seats, "--rounds", 20, "--seed", 1)
    assert "strategy-1 suggests: bet 15" in bjenv("play", *rules, "--agent", STRATEGY)
    assert "The hi-lo true count is" in bjenv("drill", "index", *rules, "--level", STRATEGY)


@pytest.mark.parametrize("agent", ["basic", STRATEGY, "advisor-hilo"])
def test_a_card_fits_one_page_within_its_margins(bjenv, tmp_path, agent):
    for name in ("card.pdf", "card.png"):
        bjenv("chart", agent, "--rules", "vegas", "--out", tmp_path / name)
    assert len(re.findall(rb"/Type /Page\b", (tmp_path / "card.pdf").read_bytes())) == 1
    picture = Image.open(tmp_path / "card.png").convert("L").point(lambda shade: shade < 250)
    left, top, right, bottom = picture.getbbox()
    assert min(left, top, picture.width - right, picture.height - bottom) > 70  # 9 mm
    assert bottom > picture.height / 2


def test_a_plan_never_bets_more_than_the_bankroll(bjenv):
    flags = ("plan", "--rules", "1D", "--min-bet", 100, "--risk", "99.99%", "--bankroll")
    assert "does not cover the smallest bet, 100" in bjenv(*flags, 50, status=2)
    assert max(tomllib.loads(bjenv(*flags, 300))["bets"].values()) == 300


def test_a_rules_flag_changes_the_files_table(bjenv, tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text('rules = "vegas"')
    expected = vars(Rules.of("vegas 1D"))
    quick = ("--rounds", 1000, "--regret-shoes", 0, "--json")
    results = json.loads(bjenv("evaluate", "basic", path, "--decks", "1,6", *quick))
    assert [r["rules"] for r in results[1::2]] == [expected, vars(Rules.of("vegas"))]
    assert json.loads(bjenv("chart", path, "--decks", 1, "--json"))["rules"] == expected
    assert "surrender" in bjenv("advise", "T,6", "T", "--agent", path, "--decks", 1)
    for flag in ("--level", "--agent"):
        assert "late surrender" in " ".join(
            bjenv("play", flag, path, "--decks", 1, "--seed", 0).split()
        )
    given = json.loads(bjenv("chart", path, "--rules", "standard", "--decks", 1, "--json"))
    assert given["rules"] == vars(Rules(decks=1))


@pytest.mark.parametrize(
    "words", ["evaluate --rounds 1000 --regret-shoes 0", "chart", "play --seed 0 --agent"]
)
def test_a_count_that_a_file_does_not_play_by_is_refused(bjenv, words):
    words = (*words.split(), STRATEGY, "--rules", "LS", "--count")
    assert "plays and bets by hi-lo" in bjenv(*words, "zen", status=2)
    bjenv(*words, "hi-lo")


def test_evaluate_gives_the_outcomes_and_the_bankroll_for_a_risk(bjenv, tmp_path):
    flags = ("hilo", "basic", "--rounds", "1M", "--regret-shoes", 0, "--risk", "5%")
    hilo, basic = json.loads(bjenv("evaluate", *flags, "--json"))
    assert (basic["bankroll_for_risk"], hilo["risk"]) == (None, 0.05)
    bankroll = round(hilo["bankroll_for_risk"])
    again, _ = json.loads(bjenv("evaluate", *flags, "--bankroll", bankroll, "--json"))
    assert again["risk_of_ruin"] == pytest.approx(0.05, rel=0.002)
    text = bjenv("evaluate", *flags, "--report", tmp_path / "r.html")
    sweep = bjenv("evaluate", *flags, "--decks", "6,8", "--json")
    assert json.loads(sweep)[0]["bankroll_for_risk"] == hilo["bankroll_for_risk"]
    for output in (text, (tmp_path / "r.html").read_text("utf-8")):
        assert f"{bankroll:,} ± " in output.partition("Bankroll for 5% risk")[2]
        for outcome, share in basic["outcomes"].items():
            assert f"{share:.2%} ± " in output.partition(f"Rounds {outcome}")[2]


@pytest.mark.parametrize(
    "cards", ["T,6 T", "T 6 T", "10,6 v K", "T,6 --up T", "T --hand T,6", "T,6 vs. T --decks 6"]
)
def test_advise_needs_no_flags(bjenv, cards):
    flags = bjenv("advise", "--hand", "T,6", "--up", "T", "--json")
    assert bjenv("advise", *cards.split(), "--json") == flags


@pytest.mark.parametrize("cards", ["T", "16 T", "T 6", "T,6 T --hand 9,9", "--hand T,6"])
def test_advise_says_which_cards_it_lacks(bjenv, cards):
    assert "card" in bjenv("advise", *cards.split(), status=2)
