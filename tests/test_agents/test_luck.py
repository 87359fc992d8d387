"""The control variate is unbiased, and the standard errors that are reported are accurate."""

import dataclasses
import math

import numba
import numpy as np
import pytest
from hypothesis import example, given, settings
from support import RandomWeightsAgent, any_rules, random_estimates, seeds, simulated

import agents
from agents.simulator.policy import shoe_features, true_count_weights
from bjenv import COUNTING_SYSTEMS, Action, Rules, solver
from bjenv.engine import round as engine
from bjenv.engine.luck import LUCK_UNIT
from bjenv.engine.state import CHIP, SETTLED, SPLIT
from bjenv.game.shoes import new_tables
from bjenv.game.situation import full_shoe
from bjenv.game.value_estimates import as_estimate_table
from bjenv.solver.deals import basic_value_estimates

DEEP_SHOE = Rules(
    decks=1, penetration=0.95, resplit_aces=True, hit_split_aces=True, surrender="late"
)


def abs_z_score(luck):
    """Return how many standard errors the mean is from zero.

    Each card's luck has a mean of zero given all earlier cards, so the rounds are uncorrelated.
    """
    return abs(luck.mean()) / luck.std() * math.sqrt(len(luck))


@settings(max_examples=25)
@example(DEEP_SHOE, 0)
@example(dataclasses.replace(DEEP_SHOE, peek=False), 1)
@example(dataclasses.replace(DEEP_SHOE, surrender="early"), 2)
@given(any_rules, seeds)
def test_luck_averages_zero_for_any_policy_and_any_value_estimates(rules, seed):
    """The bound is 4.5 standard errors, as there are 160 checks. Random estimates magnify bias."""
    basic, random_agent = agents.load("basic", rules), agents.load("random", rules)
    for agent in (basic, RandomWeightsAgent(rules, seed), random_agent):
        for estimates in (basic_value_estimates(rules), random_estimates(seed)):
            rounds = simulated(agent, np.array([seed, 1], np.uint64), 200_000, estimates)
            assert abs_z_score(rounds["luck"].astype(float)) < 4.5


@numba.njit
def play_full_table(tables, estimates, luck, refilled):
    """Play at random but always split, and record each round's luck for one of the seats."""
    np.random.seed(0)
    table = tables[0]
    for index in range(len(luck)):
        engine.open_round(table)
        for seat in range(table.seat_count):
            engine.place_bet(table.seats[seat], CHIP)
        engine.deal(table, estimates)
        while table.phase != SETTLED:
            move = SPLIT if table.moves >> SPLIT & 1 else np.random.randint(7)
            if table.moves >> move & 1:
                engine.make_move(table, move, estimates)
        luck[index] = table.seats[index % table.seat_count].luck / LUCK_UNIT
        refilled[index] = table.shoe.end > table.shoe.size


@pytest.mark.parametrize("changes", [{}, {"peek": False}, {"surrender": "early"}], ids=str)
def test_luck_averages_zero_where_seven_seats_empty_the_shoe(changes):
    tables = new_tables(dataclasses.replace(DEEP_SHOE, **changes), seats=7)
    tables["shoe"]["dealt"] = 52
    luck, refilled = np.zeros(600_000), np.zeros(600_000, bool)
    play_full_table(tables, as_estimate_table(random_estimates(0)), luck, refilled)
    assert refilled.mean() > 0.3
    assert abs_z_score(luck) < 4


@pytest.mark.parametrize(
    "rules",
    [
        Rules.of("pot"),
        Rules.of("simple"),
        Rules(decks=1, penetration=0, max_hands=2, surrender="late", split_by="rank"),
        Rules(decks=2, penetration=0, max_hands=2, peek=False, hit_soft_17=True),
        Rules.of("SD CSM SP2 ES"),
    ],
    ids=str,
)
def test_on_a_fresh_shoe_the_mean_is_the_solvers_value(rules):
    """They agree within 4 standard errors, which are under a fifteenth of the raw mean's."""
    result = agents.evaluate("exact", rules, 4000, bets=[1], regret_shoes=0)
    assert abs(result.mean - solver.round_value(rules)) < 4 * result.stderr
    assert result.stderr < result.stdev / math.sqrt(4000) / 15


@pytest.mark.parametrize("preset", ["pot", "simple"])
def test_the_compiled_simulator_matches_the_solver_to_a_hundredth_of_a_percent(preset):
    """They agree within 4 standard errors. The regret omits later moves, which cost very little."""
    result = agents.evaluate("advisor", preset, 5_000_000)
    gap = result.flat_mean + result.regret - result.edge_off_the_top
    assert abs(gap) < 4 * result.flat_stderr < 1e-4


@pytest.mark.parametrize(
    ("preset", "raw"), [("standard", False), ("pot", False), ("standard", True)]
)
def test_the_spread_over_seeds_matches_the_standard_errors(preset, raw):
    """100 seeds estimate a standard deviation to 7%, so 25% is 3.5 standard errors."""
    players = [agents.load(name, preset) for name in ("advisor", "hilo")]
    runs = [
        agents.evaluate(players, rounds=60_000, seed=seed, regret_shoes=0, raw=raw, workers=1)
        for seed in range(100)
    ]
    firsts = [first for first, _ in runs]
    differences = [second.difference for _, second in runs]
    at_zero = [next(c for c in r.by_true_count if c.true_count == 0) for r in firsts]
    checks = [(results, "mean", "stderr") for results in (firsts, differences)]
    checks += [(results, "flat_mean", "flat_stderr") for results in (firsts, differences)]
    checks.append((at_zero, "edge", "stderr"))
    if not raw:  # a raw SCORE from so few rounds is too noisy to be linear in its mean
        checks += [(results, "score", "score_stderr") for results in (firsts, differences)]
    for results, estimate, error in checks:
        observed = np.std([getattr(result, estimate) for result in results], ddof=1)
        reported = np.sqrt(np.mean([getattr(result, error) ** 2 for result in results]))
        assert observed / reported == pytest.approx(1, abs=0.25), (estimate, results[0])


def always_stands(observation, mask):
    return Action.STAND if mask[Action.STAND] else mask.nonzero()[0][-1]


@pytest.mark.parametrize("agent", ["advisor", "ppo", always_stands])
def test_the_control_variate_lowers_the_stderr_but_not_the_stdev_of_every_kind_of_agent(agent):
    luck_free, raw_result = (
        agents.evaluate(agent, rounds=40_000, regret_shoes=0, raw=raw) for raw in (False, True)
    )
    assert (luck_free.stdev, luck_free.paths) == (raw_result.stdev, raw_result.paths)
    assert luck_free.raw is False
    assert luck_free.stderr < raw_result.stderr / 4
    assert abs(luck_free.mean - raw_result.mean) < 4 * raw_result.stderr
    assert raw_result.stderr == pytest.approx(raw_result.stdev / 200)


def test_a_paired_difference_has_a_smaller_standard_error():
    first, second, same = agents.evaluate(["hilo", "advisor", "hilo"], rounds=10**6, regret_shoes=0)
    assert first.difference is None
    assert second.difference.mean == pytest.approx(second.mean - first.mean)
    assert second.difference.score == pytest.approx(second.score - first.score)
    assert 0 < second.difference.flat_stderr < first.flat_stderr
    assert (same.difference.mean, same.difference.stderr) == pytest.approx((0, 0), abs=1e-8)


def test_a_short_evaluation_reports_the_raw_standard_error():
    first, second = agents.evaluate(["basic", "hilo"], rounds=30, regret_shoes=0)
    assert first.stderr == pytest.approx(first.stdev / math.sqrt(30))
    assert second.difference.stderr is None


@pytest.mark.parametrize("name", COUNTING_SYSTEMS)
def test_true_count_weights_give_the_engines_true_count(name):
    system = COUNTING_SYSTEMS[name]
    full = full_shoe(Rules(decks=6))
    rng = np.random.default_rng(0)
    sizes = (0, 1, 12, 13, 52, 200, 312)
    shoes = np.array([rng.multivariate_hypergeometric(full, size) for size in sizes])
    expected = [system.true_count(unseen.tolist()) for unseen in shoes]
    assert shoe_features(shoes) @ true_count_weights(system) == pytest.approx(expected, abs=1e-9)
