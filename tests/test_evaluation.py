import dataclasses
import math
import os
import signal

import numpy as np
import pytest
from hypothesis import given, settings
from support import any_rules, seeds

import agents
from agents import _simulation
from agents._kernels.policy import FEATURES
from agents._linear import SHAPES, LinearAgent, LinearPolicy
from bjenv import OBSERVATION_NAMES, PRESETS, Action, solver


class Whimsical(LinearAgent):
    """Random weights: it makes every move somewhere, and each depends on the unseen cards."""

    def __init__(self, rules, seed):
        super().__init__("whimsical", rules, (1, 2, 5))
        generator = np.random.default_rng(seed)
        self._policy = LinearPolicy(*(generator.normal(size=shape) for shape in SHAPES.values()))
        self._ramp = np.array([-FEATURES / 10, FEATURES / 10])

    def _rebuilt(self, rules, bets):
        raise NotImplementedError


@settings(max_examples=60)
@given(any_rules, seeds)
def test_the_fast_loop_settles_the_same_shoes_as_the_engine(rules, seed):
    agent, keys = Whimsical(rules, seed), np.array([seed, 0], np.uint64)
    fast = _simulation.play_compiled(
        rules, agent._compiled(), keys, 1500, agent._ladder, agent._ramp
    )
    slow, illegal = _simulation.play_through_env(
        rules,
        lambda seen, masks: agent.predict(seen, action_masks=masks)[0],
        keys,
        1500,
        agent.bets,
    )
    assert (fast.tolist(), illegal) == (slow.tolist(), 0)


@pytest.mark.parametrize("name", ["basic", "hilo", "advisor"])
def test_an_object_with_predict_is_dealt_the_same_shoes(name):
    class Wrapped:
        predict = agents.load(name).predict

    ours, theirs = agents.evaluate([name, Wrapped()], rounds=2000, regret_shoes=2)
    assert dataclasses.replace(theirs, agent=name) == ours


def test_plain_functions_and_their_illegal_actions():
    def like_the_dealer(observation, mask):
        if not mask[Action.HIT]:
            return int(np.flatnonzero(mask)[-1])
        return "hit" if observation[OBSERVATION_NAMES.index("total")] < 16.5 / 21 else "stand"

    dealer, stander = agents.evaluate(
        [like_the_dealer, lambda _: 0], rounds=30_000, bets=[1], regret_shoes=3
    )
    assert (dealer.agent, dealer.illegal_actions) == ("like_the_dealer", 0)
    assert abs(dealer.mean + 0.057) < 4 * dealer.stderr  # the known cost of aping the dealer
    assert stander.illegal_actions >= 30_000
    assert stander.regret > dealer.regret > 0.01
    with pytest.raises(ValueError, match="outside 0 to 14"):
        agents.evaluate(lambda _: 99, rounds=10)


def test_the_figures_follow_their_definitions():
    result = agents.evaluate("advisor", rounds=2_000_000, regret_shoes=0)
    assert result.score == pytest.approx(1e6 / result.n0)
    assert result.stderr == pytest.approx(result.stdev / math.sqrt(2e6))
    assert result.risk_of_ruin(result.stdev**2 / result.mean) == pytest.approx(math.exp(-2))
    assert sum(each.rounds for each in result.by_true_count) == 2_000_000
    assert sum(path[-1] for path in result.paths) == pytest.approx(result.mean * 2e6)
    bets = {each.true_count: each.average_bet for each in result.by_true_count}
    assert bets[-3] < 1.05 < bets[2] < 7 < bets[6]


@pytest.mark.parametrize(
    ("rules", "edge"), [({}, 0.427), ({"hit_soft_17": True, "max_hands": 1}, 1.202)]
)
def test_house_edges_from_hoppes_simulations(rules, edge):
    result = agents.evaluate("basic", rules, 30_000_000, regret_shoes=0)
    assert abs(100 * result.mean + edge) < 350 * result.stderr  # 3.5 standard errors


@pytest.mark.parametrize("preset", ["pot", "simple"])
def test_the_simulator_agrees_with_the_solver_on_a_fresh_shoe(preset):
    result = agents.evaluate("advisor", preset, 10_000_000)
    assert (
        abs(result.flat_mean + result.regret - solver.round_value(preset)) < 4 * result.flat_stderr
    )


@pytest.mark.parametrize("preset", PRESETS)
def test_the_shipped_advisor_has_little_regret(preset):
    advisor, basic = agents.evaluate(["advisor", "basic"], preset, 1, regret_shoes=20)
    assert advisor.regret < max(basic.regret / 10, 3e-5)


def test_exact_has_no_regret():
    assert agents.evaluate("exact", rounds=20, bets=[1], regret_shoes=1).regret < 1e-12


def test_ctrl_c_keeps_the_figures_so_far():
    def interrupt(stage, done, total):
        if done > 500_000:
            raise KeyboardInterrupt

    with pytest.raises(agents.EvaluationInterrupted) as caught:
        agents.evaluate(["basic", "hilo"], rounds=10**12, progress=interrupt)
    assert [result.rounds for result in caught.value.results] == [2**19, 2**19]


def test_threads_and_a_cluster_that_loses_a_worker_give_identical_figures(tmp_path):
    from distributed import Client, LocalCluster

    def run(**options):
        players = ["advisor", "hilo", "random"]
        return agents.evaluate(players, rounds=1_500_000, seed=7, regret_shoes=4, **options)

    def weights(**options):
        out = tmp_path / "agent.safetensors"
        return agents.train(rounds=5000, out=out, **options).path.read_bytes()

    def kill_midway(stage, done, total):
        if done > total / 3 and len(workers) == 2:
            os.kill(workers.pop(), signal.SIGTERM)

    expected = run(workers=1)
    assert run(workers=2) == expected
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        Client(cluster) as client,
    ):
        workers = list(client.run(os.getpid).values())
        first = set(workers)
        assert run(cluster=cluster.scheduler_address, progress=kill_midway) == expected
        assert weights(cluster=client) == weights(workers=1)
        assert first - set(client.run(os.getpid).values())
