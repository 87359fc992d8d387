"""One advisor for every table, and the learner that makes it."""

import dataclasses
import subprocess
import sys
import warnings

import numpy as np
import pytest
from hypothesis import example, given, settings
from support import CHOICES, ROOT, any_rules, stop_at

import agents
from agents.multi_rule_network import rule_features
from agents.training.multi_rule import training_rules
from bjenv import Rules, solver
from bjenv.checks import InputError
from bjenv.game.rules import RULE_SPECS


@settings(max_examples=30)
@example(Rules.of("8D H17 6:5"))
@given(any_rules)
def test_the_advisors_know_every_table(rules):
    exact = solver.round_value(rules)
    with warnings.catch_warnings(action="error"):
        advisor, counter = (agents.load(name, rules) for name in ("advisor", "advisor-hilo"))
    # A quadratic cannot follow the wildest shoes, and gives way a little at the fresh one.
    deep = 52 * rules.decks * (1 - rules.penetration) < 18
    assert advisor.advise_bet().edge == pytest.approx(exact, abs=0.003 if deep else 0.001)
    assert counter.advise_bet().edge == pytest.approx(exact, abs=0.02 if deep else 0.004)
    assert counter.advise("K Q", 8).action == advisor.advise("K Q", 8).action == "stand"


@pytest.mark.parametrize(
    "table", ["8D H17 6:5", "2D LS", "4D ENHC LS HSA", "2D H17 NDAS ENHC ES10", "OBO ES D9"]
)
def test_its_regret_is_a_small_share_of_basic_strategys(table):
    """Twice the benchmark's 2%, as twelve shoes are few."""
    names = ["advisor", "advisor-hilo", "basic"]
    advisor, counter, basic = agents.evaluate(names, table, 2, regret_shoes=12)
    assert advisor.regret < 0.04 * basic.regret
    assert counter.regret < basic.regret


def test_it_insures_and_bets_by_the_table():
    rich, full = [4, 4, 4, 4, 4, 4, 6, 6, 6, 24], [8] * 9 + [32]
    good, bad = (agents.load("advisor", table) for table in ("DD ES", "DD H17 1:1"))
    assert [good.advise_insurance(shoe).action for shoe in (rich, None)] == ["insure", "decline"]
    assert good.advise_bet(full, bankroll=10_000, max_bet=500).bet > 10
    assert bad.advise_bet(full, bankroll=10_000, max_bet=500).bet == 1
    assert good.advise_bet(rich).bet > good.advise_bet(full).bet


def test_it_runs_without_torch_the_solver_or_a_kernel():
    code = (
        "import sys; sys.modules['torch'] = None; import numba, agents\n"
        "numba.core.dispatcher.Dispatcher.compile = None\n"
        "agent = agents.load('advisor', '3D H17 ES')\n"
        "print(agent.advise('10 4', 'A').action, agent.advise_bet([2] * 9 + [20]).bet)\n"
        "agents.train('any', rounds=1000)"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, text=True, capture_output=True)
    assert done.stdout == "surrender 8\n", done.stderr
    assert 'needs torch; in the bjenv checkout, run: pip install ".[train]"' in done.stderr


def test_every_rule_reaches_the_network_and_comes_up_in_training():
    base, generator = Rules.of("ENHC LS"), np.random.default_rng(0)
    others = {"decks": [5], "penetration": [0.7], "blackjack_pays": [1.2], "max_hands": [1, 2, 3]}
    drawn = [training_rules(generator) for _ in range(200)]
    for name in RULE_SPECS:
        values = {*others.get(name, CHOICES.get(name, [True, False])), getattr(base, name)}
        tables = [dataclasses.replace(base, **{name: value}) for value in values]
        assert len({str(rule_features(table)) for table in tables}) == len(values), name
        assert len({getattr(table, name) for table in drawn}) >= len(values), name


def test_it_learns_the_rules_from_nothing():
    """With 1.5 million rounds, a thousandth of the usual. Random play has a regret of 0.4."""
    trained = agents.train("any", observe="hand", rounds=1_500_000).agent
    edges = []
    for table in ("8D CSM ES", {"decks": 3, "penetration": 0, "ties": "lose"}):
        agent = agents.load(trained, table)
        assert agents.evaluate(agent, rounds=2).regret < 0.005
        edges.append(agent.advise_bet().edge)
    assert edges[0] - edges[1] == pytest.approx(0.09, abs=0.02)


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    whole, parts = tmp_path / "whole.safetensors", tmp_path / "parts.safetensors"
    options = {"observe": "count", "rounds": 300_000, "seed": 3}
    agents.train("any", out=whole, workers=1, **options)
    with pytest.raises(agents.TrainingInterrupted) as stopped:
        agents.train("any", out=parts, progress=stop_at(0.8), **options)
    assert stopped.value.rounds == 200_000
    with pytest.raises(InputError, match="made with rules any, not vegas"):
        agents.train("vegas", out=parts, resume=True)
    agents.train(out=parts, resume=True)
    assert parts.read_bytes() == whole.read_bytes()
    assert agents.train(out=parts, resume=True, rounds=300_001).curve[-1].rounds == 300_001


def test_the_command(bjenv, home):
    out = bjenv("train", "--rules", "Any", "--observe", "hand", "--rounds", "5k")
    assert str(home / "agents/advisor-hand-any.safetensors") in out
    assert "advisor-hand-any would" in bjenv(
        "advise", "--hand", "9,7", "--up", "A", "--rules", "SD ES", "--agent", "latest"
    )
    assert "--decks cannot go" in bjenv("train", "--rules", "any", "--decks", 2, status=2)
    assert "ppo needs a table" in bjenv("train", "--rules", "any", "--algo", "ppo", status=2)
