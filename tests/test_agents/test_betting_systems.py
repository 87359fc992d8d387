"""Trips with a stop-loss, a win goal or a progression, beside bankrolls played out in the env."""

import json
import re

import gymnasium as gym
import numpy as np
import pytest
from support import ENV

import agents

ROUNDS, EPISODES = 250, 6000
FIBONACCI = np.array([1, 1, 2, 3, 5, 8, 13, 21, 34])


@pytest.fixture(scope="module")
def basic():
    return agents.evaluate("basic", rounds=2_000_000, trip_rounds=ROUNDS, regret_shoes=0)


def played_out(bankroll, progression=None, max_bet=32, stop_loss=np.inf, win_goal=np.inf):
    """Return the result of each of many bankrolls, by a plain loop over the env."""
    bets = range(1, max_bet + 1)
    options = {"episode": "bankroll", "bankroll": bankroll, "max_rounds": ROUNDS, "bets": bets}
    envs, agent = (
        gym.make_vec(ENV, EPISODES, observe="hand", **options),
        agents.load("basic", bets=bets),
    )
    observations, infos = envs.reset(seed=0)
    results, level, is_playing = (
        np.zeros(EPISODES),
        np.zeros(EPISODES, int),
        np.ones(EPISODES, bool),
    )
    while is_playing.any():
        amounts = {
            None: 0 * level + 1,
            "dalembert": level + 1,
            "fibonacci": FIBONACCI[level.clip(0, 8)],
        }
        amount = amounts.get(progression, 2 ** level.clip(0, 10))
        amount = np.minimum(amount, infos["action_mask"][:, 7:].sum(axis=1))
        moves, _ = agent.predict(observations, action_masks=infos["action_mask"])
        observations, won, *ended, infos = envs.step(
            np.where(infos["phase"] == 0, 6 + amount, moves)
        )
        results += won * is_playing
        after_win, after_loss = {
            "paroli": ((level + 1) % 3, 0),
            "dalembert": (level - 1, np.minimum(level + 1, max_bet - 1)),
            "fibonacci": (level - 2, np.minimum(level + 1, 8)),
        }.get(progression, (0, level + 1))
        level = np.select([won > 0, won < 0], [after_win, after_loss], level).clip(0)
        is_playing &= ~np.any(ended, axis=0) & (-stop_loss < results) & (results < win_goal)
    return results


@pytest.mark.parametrize(
    ("bankroll", "system"),
    [
        (100, {"stop_loss": 15, "win_goal": 10}),
        (100, {"progression": "martingale", "max_bet": 32, "win_goal": 50}),
        (40, {"progression": "paroli", "max_bet": 32}),
        (300, {"progression": "dalembert", "max_bet": 16, "stop_loss": 150}),
        (100, {"progression": "fibonacci", "max_bet": 32, "win_goal": 30}),
    ],
)
def test_a_trip_ends_as_bankrolls_in_the_env_do(basic, bankroll, system):
    """Each figure is within four standard errors, of the env's episodes and the trips together."""
    trip, results = basic.trip(bankroll, **system), played_out(bankroll, **system)
    shares = [(trip.ahead, results > 0), (trip.ruin, bankroll + results < 1)]
    if "win_goal" in system:
        shares.append((trip.goal, results >= system["win_goal"]))
    for share, outcomes in shares:
        error = outcomes.std() * (1 / EPISODES + 1 / 20_000 + ROUNDS / 2e6) ** 0.5
        assert share == pytest.approx(outcomes.mean(), abs=4 * error)
    error = np.hypot(results.std() / EPISODES**0.5, trip.mean_stderr)
    assert trip.mean == pytest.approx(results.mean(), abs=4 * error)


@pytest.mark.parametrize("progression", [None, "martingale", "paroli", "dalembert", "fibonacci"])
def test_no_system_changes_the_edge(basic, progression):
    """The mean is the edge times the bets, within four standard errors that are under a fifth."""
    trip = basic.trip(10**6, progression=progression, max_bet=progression and 64, win_goal=40)
    assert trip.mean == pytest.approx(basic.flat_mean * trip.wagered, abs=4 * trip.mean_stderr)
    assert trip.mean_stderr < -trip.mean / 5


@pytest.mark.parametrize("rounds", [1, 201, 1003])
def test_a_trip_has_all_its_rounds(rounds):
    result = agents.evaluate("basic", rounds=50_000, bets=[5], trip_rounds=rounds, regret_shoes=0)
    assert result.trip(10**6).wagered == result.trip(10**6, win_goal=10**6).wagered == 5 * rounds


def test_the_system_is_played_at_each_of_a_tasks_tables():
    result = agents.evaluate("basic", task="transfer", rounds=5000, trip_rounds=50, regret_shoes=0)
    goals = [fields["trip_goal"] for fields in result.to_dict(100, win_goal=5)["by_table"]]
    assert goals == [table.trip(100, win_goal=5).goal for table in result.by_table]
    assert min(goals) > 0


def test_the_command_and_its_report(bjenv, tmp_path):
    command = "evaluate basic --rounds 200k --regret-shoes 0 --bets 10 --hours 2 --win-goal 200"
    command = [*command.split(), "--progression", "Martingale", "--max-bet", 500]
    (fields,) = json.loads(bjenv(*command, "--json"))
    assert 0.7 < fields["trip_goal"] <= fields["trip_ahead"] <= 1 - fields["trip_ruin"]
    output = bjenv(*command, "--report", tmp_path / "trip.html")
    assert re.search(rf"Leaves ahead +4\d\.\d% +{fields['trip_ahead']:.1%}", output)
    for text in (output, (tmp_path / "trip.html").read_text("utf-8")):
        assert f"{fields['trip_mean']:+.2f} ± " in text
        assert "martingale, bets up to 500, a win goal of 200" in text
    assert "Leaves" in bjenv(*command, "--decks", "1,6")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--stop-loss 5", "give its --hours"),
        ("--hours 1 --max-bet 5", "needs a progression"),
        ("--hours 1 --progression paroli --bets 10 --max-bet 5", "the largest bet"),
        ("--hours 2000 --win-goal 5", "at most 100,000 rounds"),
        ("--hours 1 --progression labouchere", "martingale"),
    ],
)
def test_a_system_that_does_not_fit_is_refused_at_once(bjenv, flags, cause):
    assert cause in bjenv("evaluate", "basic", "--rounds", "1e12", *flags.split(), status=2)


def test_the_average_bet_leaves_out_the_rounds_that_were_sat_out():
    result = agents.evaluate("hilo", rounds=50_000, bets=[0, 10], regret_shoes=0)
    assert (result.average_bet, result.played_share < 0.6) == (10, True)


def test_a_plan_names_the_bankroll_that_would_do(bjenv):
    refusal = bjenv("plan", "--bankroll", 15, status=2)
    needed = re.search(r"can be beaten .* a bankroll of about ([\d,]+), not 15", refusal)[1]
    assert "[bets]" in bjenv("plan", "--bankroll", needed)
