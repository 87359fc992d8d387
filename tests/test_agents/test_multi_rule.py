"""The multi-rule network: the shipped advisors, and the learner that trains them."""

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
def test_the_advisors_estimate_the_edge_of_any_table(rules):
    exact = solver.round_value(rules)
    with warnings.catch_warnings(action="error"):
        advisor, counter = (agents.load(name, rules) for name in ("advisor", "advisor-hilo"))
    # A quadratic cannot fit the extreme shoes of a deep deal, which biases it at a full shoe.
    deep = 52 * rules.decks * (1 - rules.penetration) < 18
    assert advisor.advise_bet().edge == pytest.approx(exact, abs=0.003 if deep else 0.001)
    assert counter.advise_bet().edge == pytest.approx(exact, abs=0.02 if deep else 0.004)
    assert counter.advise("K Q", 8).action == advisor.advise("K Q", 8).action == "stand"


@pytest.mark.parametrize(
    "table", ["8D H17 6:5", "2D LS", "4D ENHC LS HSA", "2D H17 NDAS ENHC ES10", "OBO ES D9"]
)
def test_the_advisors_have_less_regret_than_basic_strategy(table):
    """The limit is twice the benchmark's 2%, because twelve shoes are a small sample."""
    names = ["advisor", "advisor-hilo", "basic"]
    advisor, counter, basic = agents.evaluate(names, table, 2, regret_shoes=12)
    assert advisor.regret < 0.04 * basic.regret
    assert counter.regret < basic.regret


def test_insurance_and_bets_depend_on_the_shoe_and_the_rules():
    rich = [4, 4, 4, 4, 4, 4, 6, 6, 6, 24]
    full = [8] * 9 + [32]
    good, bad = (agents.load("advisor", table) for table in ("DD ES", "DD H17 1:1"))
    assert [good.advise_insurance(shoe).action for shoe in (rich, None)] == ["insure", "decline"]
    assert good.advise_bet(full, bankroll=10_000, max_bet=500).bet > 10
    assert bad.advise_bet(full, bankroll=10_000, max_bet=500).bet == 1
    assert good.advise_bet(rich).bet > good.advise_bet(full).bet


def test_the_advisor_runs_without_torch_or_a_compiled_kernel():
    code = (
        "import sys; sys.modules['torch'] = None; import numba, agents\n"
        "numba.core.dispatcher.Dispatcher.compile = None\n"
        "agent = agents.load('advisor', '3D H17 ES')\n"
        "print(agent.advise('10 4', 'A').action, agent.advise_bet([2] * 9 + [20]).bet)\n"
        "agents.train('any', rounds=1000)"
    )
    result = subprocess.run([sys.executable, "-c", code], cwd=ROOT, text=True, capture_output=True)
    assert result.stdout == "surrender 8\n", result.stderr
    assert 'needs torch; in the bjenv checkout, run: pip install ".[train]"' in result.stderr


def test_every_rule_reaches_the_network_and_comes_up_in_training():
    base = Rules.of("ENHC LS")
    rng = np.random.default_rng(0)
    numbers = {"decks": [5], "penetration": [0.7], "blackjack_pays": [1.2], "max_hands": [1, 2, 3]}
    drawn = [training_rules(rng) for _ in range(200)]
    for name in RULE_SPECS:
        values = {*numbers.get(name, CHOICES.get(name, [True, False])), getattr(base, name)}
        tables = [dataclasses.replace(base, **{name: value}) for value in values]
        assert len({str(rule_features(table)) for table in tables}) == len(values), name
        assert len({getattr(table, name) for table in drawn}) >= len(values), name


def test_the_network_learns_the_effect_of_the_rules():
    """The run is a thousandth of the default length. Random play has a regret of 0.4."""
    trained = agents.train("any", observe="hand", rounds=1_500_000).agent
    edges = []
    for table in ("8D CSM ES", {"decks": 3, "penetration": 0, "ties": "lose"}):
        agent = agents.load(trained, table)
        assert agents.evaluate(agent, rounds=2).regret < 0.005
        edges.append(agent.advise_bet().edge)
    assert edges[0] - edges[1] == pytest.approx(0.09, abs=0.02)


def test_a_resumed_run_equals_an_uninterrupted_one(tmp_path):
    uninterrupted = tmp_path / "uninterrupted.safetensors"
    resumed = tmp_path / "resumed.safetensors"
    options = {"observe": "count", "rounds": 300_000, "seed": 3}
    agents.train("any", out=uninterrupted, workers=1, **options)
    with pytest.raises(agents.TrainingInterrupted) as stopped:
        agents.train("any", out=resumed, progress=stop_at(0.8), **options)
    assert stopped.value.rounds == 200_000
    with pytest.raises(InputError, match="made with rules any, not vegas"):
        agents.train("vegas", out=resumed, resume=True)
    agents.train(out=resumed, resume=True)
    assert resumed.read_bytes() == uninterrupted.read_bytes()
    assert agents.train(out=resumed, resume=True, rounds=300_001).curve[-1].rounds == 300_001


def test_training_for_any_rules_from_the_command_line(bjenv, home):
    out = bjenv("train", "--rules", "Any", "--observe", "hand", "--rounds", "5k")
    assert str(home / "agents/advisor-hand-any.safetensors") in out
    assert "advisor-hand-any would" in bjenv(
        "advise", "--hand", "9,7", "--up", "A", "--rules", "SD ES", "--agent", "latest"
    )
    assert "--decks cannot go" in bjenv("train", "--rules", "any", "--decks", 2, status=2)
    assert "ppo needs a table" in bjenv("train", "--rules", "any", "--algo", "ppo", status=2)
