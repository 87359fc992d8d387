"""Checks against independent analysers' figures. They run if `../shared/reference` exists."""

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


def cases(name):
    return read_lines(FOLDER / f"{name}.jsonl") if FOLDER.exists() else []


def test_the_scripted_rounds_are_current():
    assert cases("rounds") == read_lines(ROOT / "tests" / "rounds.jsonl")


def test_dealer_totals():
    for case in cases("dealer_totals"):
        rules = {"decks": case["decks"], "hit_soft_17": case["hit_soft_17"]}
        assert solver.dealer_totals(rules, case["up"]) == pytest.approx(case["p"], abs=1e-9)


def test_action_values():
    for case in cases("action_values"):
        values = solver.action_values(case["rules"], case["hand"], case["up"], case["unseen"])
        assert values == pytest.approx(case["values"], abs=1e-9)


def test_round_values():
    for case in cases("round_values"):
        error = solver.round_value(case["rules"], case["unseen"]) - case["value"]
        assert -1e-6 <= error <= (3e-4 if case["unseen"] else 1e-6)


def test_early_surrender():
    for case in cases("early_surrender"):
        assert solver.round_value(case["rules"]) == pytest.approx(case["value"], abs=1e-6)


def test_basic_strategy():
    for case in cases("basic_strategy"):
        chart = agents.chart(agents.load("basic", case.pop("rules"))).to_dict()
        assert {name: chart[name] for name in case} == case


def test_illustrious_18():
    ours = [[row_name(play.row), play.up, play.low, MOVES[play.move]] for play in ILLUSTRIOUS_18]
    assert ours == [list(case.values())[:4] for case in cases("illustrious_18")]


@pytest.mark.parametrize(("seed", "case"), list(enumerate(cases("house_edges"))))
def test_house_edges(seed, case):
    """The simulated edge is within 3.5 standard errors, plus the reference's own tolerance."""
    result = agents.evaluate("basic", case["rules"], ROUNDS, seed=seed, regret_shoes=0)
    tolerance = 0.03 if case["rules"]["decks"] == 1 else 0.01
    assert abs(100 * result.mean + case["house_edge_pct"]) < 350 * result.stderr + tolerance
