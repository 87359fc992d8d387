"""Taking the luck out changes no mean, and the errors that are printed are true."""

import dataclasses
import math

import numba
import numpy as np
import pytest
from hypothesis import example, given, settings
from support import Whimsical, any_rules, random_estimates, seeds, simulated

import agents
from bjenv import Action, Rules, solver
from bjenv.engine import round as engine
from bjenv.engine.luck import LUCK_UNIT
from bjenv.engine.state import CHIP, SETTLED, SPLIT
from bjenv.game.shoes import new_tables
from bjenv.game.value_estimates import as_record
from bjenv.solver.deals import basic_value_estimates

DEEP = Rules(decks=1, penetration=0.95, resplit_aces=True, hit_split_aces=True, surrender="late")


def errors_from_zero(luck):
    """Each card's luck averages zero given all before it, so rounds are uncorrelated."""
    return abs(luck.mean()) / luck.std() * math.sqrt(len(luck))


@settings(max_examples=25)
@example(DEEP, 0)
@example(dataclasses.replace(DEEP, peek=False), 1)
@example(dataclasses.replace(DEEP, surrender="early"), 2)
@given(any_rules, seeds)
def test_luck_averages_zero_for_any_policy_and_any_guesses(rules, seed):
    """Within 4.5 standard errors, as there are 160 such checks. Wild guesses magnify any bias."""
    good, aimless = agents.load("basic", rules), agents.load("random", rules)
    for agent in (good, Whimsical(rules, seed), aimless):
        for estimates in (basic_value_estimates(rules), random_estimates(seed)):
            rounds = simulated(agent, np.array([seed, 1], np.uint64), 200_000, estimates)
            assert errors_from_zero(rounds["luck"].astype(float)) < 4.5


@numba.njit
def crowded_rounds(tables, estimates, luck, refilled):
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
    """Within 4 standard errors."""
    tables = new_tables(dataclasses.replace(DEEP, **changes), seats=7)
    tables["shoe"]["dealt"] = 52
    luck, refilled = np.zeros(600_000), np.zeros(600_000, bool)
    crowded_rounds(tables, as_record(random_estimates(0)), luck, refilled)
    assert refilled.mean() > 0.3
    assert errors_from_zero(luck) < 4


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
    """Within 4 standard errors, which are a fifteenth of the plain tally's or less."""
    result = agents.evaluate("exact", rules, 4000, bets=[1], regret_shoes=0)
    assert abs(result.mean - solver.round_value(rules)) < 4 * result.stderr
    assert result.stderr < result.stdev / math.sqrt(4000) / 15


@pytest.mark.parametrize("preset", ["pot", "simple"])
def test_the_fast_loop_meets_the_solver_to_a_hundredth_of_a_point(preset):
    """Within 4 standard errors. The regret leaves out later moves, which lose next to nothing."""
    result = agents.evaluate("advisor", preset, 5_000_000)
    gap = result.flat_mean + result.regret - result.edge_off_the_top
    assert abs(gap) < 4 * result.flat_stderr < 1e-4


@pytest.mark.parametrize(
    ("preset", "raw"), [("standard", False), ("pot", False), ("standard", True)]
)
def test_the_scatter_over_seeds_matches_the_errors(preset, raw):
    """100 seeds know a scatter to 7%, so 25% is 3.5 standard errors."""
    players = [agents.load(name, preset) for name in ("advisor", "hilo")]
    runs = [
        agents.evaluate(players, rounds=60_000, seed=seed, regret_shoes=0, raw=raw, workers=1)
        for seed in range(100)
    ]
    firsts, differences = [first for first, _ in runs], [second.difference for _, second in runs]
    at_zero = [next(c for c in r.by_true_count if c.true_count == 0) for r in firsts]
    figures = [(results, "mean", "stderr") for results in (firsts, differences)]
    figures += [(results, "flat_mean", "flat_stderr") for results in (firsts, differences)]
    figures.append((at_zero, "edge", "stderr"))
    if not raw:  # a raw SCORE from so few rounds is too noisy to be linear in its mean
        figures += [(results, "score", "score_stderr") for results in (firsts, differences)]
    for results, figure, error in figures:
        scatter = np.std([getattr(each, figure) for each in results], ddof=1)
        printed = np.sqrt(np.mean([getattr(each, error) ** 2 for each in results]))
        assert scatter / printed == pytest.approx(1, abs=0.25), (figure, results[0])


def always_stands(observation, mask):
    return Action.STAND if mask[Action.STAND] else mask.nonzero()[0][-1]


@pytest.mark.parametrize("agent", ["advisor", "ppo", always_stands])
def test_every_kind_of_agent_is_freed_of_luck_and_keeps_its_real_spread(agent):
    steady, plain = (
        agents.evaluate(agent, rounds=40_000, regret_shoes=0, raw=raw) for raw in (False, True)
    )
    assert (steady.stdev, steady.paths, steady.raw) == (plain.stdev, plain.paths, False)
    assert steady.stderr < plain.stderr / 4
    assert abs(steady.mean - plain.mean) < 4 * plain.stderr  # standard errors
    assert plain.stderr == pytest.approx(plain.stdev / 200)


def test_a_difference_is_known_better_than_either_figure():
    first, second, same = agents.evaluate(["hilo", "advisor", "hilo"], rounds=10**6, regret_shoes=0)
    assert first.difference is None
    assert second.difference.mean == pytest.approx(second.mean - first.mean)
    assert second.difference.score == pytest.approx(second.score - first.score)
    assert 0 < second.difference.flat_stderr < first.flat_stderr
    assert (same.difference.mean, same.difference.stderr) == pytest.approx((0, 0), abs=1e-8)


def test_a_few_rounds_get_the_real_results_error():
    first, second = agents.evaluate(["basic", "hilo"], rounds=30, regret_shoes=0)
    assert first.stderr == pytest.approx(first.stdev / math.sqrt(30))
    assert second.difference.stderr is None
