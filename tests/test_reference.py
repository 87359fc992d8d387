"""A sweep of independent analysers' figures, where `../shared/reference` holds them."""

import os

import pytest
from support import ROOT, read_lines

import agents
from agents.evaluation.charts import row_name
from agents.strategy.hilo_indexes import ILLUSTRIOUS_18
from bjenv import solver
from bjenv.game.actions import MOVES

FOLDER = ROOT.parent / "shared" / "reference"
ROUNDS = int(float(os.environ.get("BJENV_SWEEP_ROUNDS", "1e6")))
pytestmark = pytest.mark.skipif(not FOLDER.exists(), reason="the reference figures are not here")


def records(name):
    return read_lines(FOLDER / f"{name}.jsonl") if FOLDER.exists() else []


def test_the_scripted_rounds_are_current():
    assert records("rounds") == read_lines(ROOT / "tests" / "rounds.jsonl")


def test_dealer_totals():
    for r in records("dealer_totals"):
        rules = {"decks": r["decks"], "hit_soft_17": r["hit_soft_17"]}
        assert solver.dealer_totals(rules, r["up"]) == pytest.approx(r["p"], abs=1e-9)


def test_action_values():
    for r in records("action_values"):
        values = solver.action_values(r["rules"], r["hand"], r["up"], r["unseen"])
        assert values == pytest.approx(r["values"], abs=1e-9)


def test_round_values():
    for r in records("round_values"):
        gap = solver.round_value(r["rules"], r["unseen"]) - r["value"]
        assert -1e-6 <= gap <= (3e-4 if r["unseen"] else 1e-6)


def test_early_surrender():
    for r in records("early_surrender"):
        assert solver.round_value(r["rules"]) == pytest.approx(r["value"], abs=1e-6)


def test_basic_strategy():
    for r in records("basic_strategy"):
        chart = agents.chart(agents.load("basic", r.pop("rules"))).to_dict()
        assert {name: chart[name] for name in r} == r


def test_illustrious_18():
    ours = [[row_name(play.row), play.up, play.low, MOVES[play.move]] for play in ILLUSTRIOUS_18]
    assert ours == [list(r.values())[:4] for r in records("illustrious_18")]


@pytest.mark.parametrize(("seed", "r"), list(enumerate(records("house_edges"))))
def test_house_edges(seed, r):
    """Within 3.5 standard errors, plus the reference's own allowance."""
    result = agents.evaluate("basic", r["rules"], ROUNDS, seed=seed, regret_shoes=0)
    allowance = 0.03 if r["rules"]["decks"] == 1 else 0.01
    assert abs(100 * result.mean + r["house_edge_pct"]) < 350 * result.stderr + allowance
