"""Strategies in the simulator, their risks, and the plans that are distilled from the advisor."""

import dataclasses
import json
import math

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ENV, STRATEGY, any_rules, random_estimates, seeds, simulated

import agents
from agents.planning.advisor_gap import advisor_gap
from agents.planning.plan import BetLimits, make_plan
from agents.registry import strategy_agent
from agents.simulator.run import Ramp, simulate, start_shoes
from agents.strategy.agent import StrategyAgent, basic_policy
from agents.strategy.files import parse_strategy
from bjenv import COUNTING_SYSTEMS, Rules, Table
from bjenv.engine.state import SETTLED
from bjenv.game.counting import HI_LO

HANDS = [
    *map(str, range(8, 18)),
    *(f"A,{n}" for n in range(2, 10)),
    *(f"{n},{n}" for n in "2689TA"),
]
pytestmark = pytest.mark.filterwarnings("ignore:.*can never happen")


def agent_from_text(text, rules="standard"):
    return strategy_agent(parse_strategy("s.toml", lambda _: text.encode()), Rules.of(rules))


def random_file(rng, max_spots):
    """Return the text of a strategy file with a random count, index plays and ramp."""

    def pick(options):
        return options[rng.integers(len(options))]

    moves = ["stand", "double", "split", "surrender"]
    rounding = pick(["floor", "truncate", "round", "exact", "running"])
    cells = {(pick(HANDS), pick("23456789TA"), pick(moves)) for _ in range(150)}
    plays = {  # one for each cell, as two might contradict
        (hand, up): f"{hand} v {up}: {move} {pick(['from', 'below'])} {rng.integers(-3, 4)}"
        for hand, up, move in sorted(cells)
    }
    bets = [
        f'{count} = "{1 + rng.integers(max_spots)} x {pick([0, 5, 8, 25])}"' for count in (-2, 0, 2)
    ]
    estimate = 0 if rounding == "running" else pick([0, 0.25, 1])
    return "\n".join(
        [
            f'count = "{pick(list(COUNTING_SYSTEMS))}"\ntrue_count = "{rounding}"',
            f"deck_estimate = {estimate}\ninsure = {rng.integers(-2, 3)}",
            f"plays = {json.dumps(list(plays.values()))}\n[bets]\n4 = 10",
            *bets,
        ]
    )


def play_at_table(agent, others, key, rounds):
    """Return each round's win at a `Table`, asking for the agent's advice at every decision."""
    table = Table(agent.rules, others + agent.strategy.max_spots, bankroll=None, seed=0)
    start_shoes(table._tables, key, 0)
    table._tables["phase"] = SETTLED  # so that `next_round` shuffles into the simulator's shoes
    table._view = None
    basic = agents.load("basic", agent.rules)
    won = []
    for _ in range(rounds):
        table.next_round()
        advice = agent.advise_bet(table.shoe.unseen)
        bets = [1] * others + [advice.bet] * advice.spots
        for seat, bet in enumerate(bets):
            table.bet(bet, seat)
        if any(bets):
            table.deal()
        else:
            table.watch()
        while (view := table.view()).legal_moves:
            player = basic if view.turn < others else agent
            unseen = view.shoe.unseen
            if view.phase == "insurance":
                table.play(player.advise_insurance(unseen).action)
            else:
                situation = (view.hand.cards, view.dealer.cards[0], unseen)
                hands = len(view.players[view.turn].hands)
                table.play(player.advise(*situation, legal=view.legal_moves, hands=hands).action)
        won.append(float(sum(player.won for player in table.players[others:])))
    return won


def simulate_with_others(agent, others, key, rounds, estimates=None, **outputs):
    keys = np.array([key, 0], np.uint64)
    basic = basic_policy(agent.rules)
    return simulated(agent, keys, rounds, estimates, others=others, others_policy=basic, **outputs)


@settings(max_examples=30)
@given(any_rules, st.sampled_from([(0, 1), (0, 3), (2, 1), (4, 3)]), seeds)
def test_the_simulator_and_a_table_agree_on_a_random_strategy(rules, seats, seed):
    others, spots = seats
    agent = agent_from_text(random_file(np.random.default_rng(seed), spots), rules)
    results = simulate_with_others(agent, others, seed, 60)
    assert (results["won"] * results["bet"] / 100).tolist() == play_at_table(
        agent, others, seed, 60
    )


@pytest.mark.parametrize("rules", ["2D LS", "SD OBO RSA 95%", "SD ES HSA RSA 95%"])
def test_a_table_of_several_seats_matches_that_of_a_single_seat_in_luck_too(rules):
    agent = agent_from_text(random_file(np.random.default_rng(1), 1), rules)
    policy = agent.simulator_policy()
    estimates = random_estimates(1)
    keys = np.array([1, 0], np.uint64)
    single_seat = agent.bet_ramp()
    # A last level that is never reached makes room for a second spot.
    multi_seat = Ramp(
        np.append(single_seat.bets, 1),
        np.append(single_seat.thresholds, np.inf),
        np.append(np.ones_like(single_seat.bets), 2),
    )
    one, several = (
        simulate(agent.rules, policy, keys, 3000, ramp, estimates=estimates)
        for ramp in (single_seat, multi_seat)
    )
    assert (one == several).all()
    assert {0, 10} <= set(one["bet"])


@pytest.mark.parametrize("rules", ["standard", "vegas"])
def test_a_file_with_hilos_plays_gives_hilos_results(rules):
    hilo = agents.load("hilo", rules, bets=[1])
    plays = json.dumps([str(play) for play in hilo.strategy.deviations])
    file = agent_from_text(f"insure = {hilo.strategy.insure}\nplays = {plays}\nbets = 1", rules)
    assert (
        simulate_with_others(file, 0, 5, 100_000) == simulate_with_others(hilo, 0, 5, 100_000)
    ).all()


def test_two_spots_share_the_dealer():
    """Wizard of Odds gives a covariance of 0.48. Its standard error here is 0.003."""
    one, two = agents.evaluate(
        [agent_from_text("bets = 1"), agent_from_text('bets = "2 x 1"')],
        rounds=1_000_000,
        regret_shoes=0,
    )
    assert (two.stdev**2 - 2 * one.stdev**2) / 2 == pytest.approx(0.48, abs=4 * 0.003)
    assert (one.average_bet, two.average_bet) == (1, 2)
    assert two.flat_mean == pytest.approx(
        one.flat_mean, abs=4 * math.hypot(one.flat_stderr, two.flat_stderr)
    )


def test_luck_free_results_at_a_full_table_agree_with_the_raw_mean():
    agent = agents.load(STRATEGY)
    luck_free, raw = (
        agents.evaluate(agent, rounds=400_000, others=5, raw=raw, regret_shoes=0)
        for raw in (False, True)
    )
    assert (luck_free.stdev, luck_free.played_share) == (raw.stdev, raw.played_share)
    assert abs(luck_free.mean - raw.mean) < 4 * raw.stderr
    assert luck_free.stderr < raw.stderr / 5
    with pytest.raises(ValueError, match="too few for 6 others"):
        agents.evaluate(agent, others=6)
    with pytest.raises(ValueError, match="seats no other players"):
        agents.evaluate("ppo", others=1)


@pytest.mark.parametrize(("bankroll", "rounds"), [(300, 150), (900, 1000)])
def test_trip_risk_agrees_with_episodes_played_with_a_bankroll(bankroll, rounds):
    """The tolerance is four standard errors of the difference, most of it from the episodes."""
    agent = agent_from_text("insure = 3\n[bets]\n0 = 10\n2 = 40\n3 = 80")
    played = agents.evaluate(
        agent, rounds=1500 * rounds, bankroll=bankroll, max_rounds=rounds, regret_shoes=0
    )
    estimate = agents.evaluate(agent, rounds=3_000_000, trip_rounds=rounds, regret_shoes=0)
    assert 0.15 < played.ruin < 0.5
    assert estimate.trip_ruin(bankroll) == pytest.approx(
        played.ruin, abs=4 * 1.2 * played.ruin_stderr
    )


@pytest.mark.parametrize(
    ("text", "bankroll", "rounds"),
    [
        ("bets = 25", 100, 25),
        ("bets = 25", 25, 5),
        ("bets = 1", 5, 450),
        ("insure = 3\n[bets]\n0 = 10\n2 = 40\n4 = 80", 50, 25),
    ],
)
def test_the_trip_risk_of_a_small_bankroll_is_as_played_on_any_seed(text, bankroll, rounds):
    """The tolerance is four standard errors. The estimate's own error is about 0.005."""
    agent = agent_from_text(text)
    played = agents.evaluate(
        agent,
        rounds=min(20_000 * rounds, 10**6),
        bankroll=bankroll,
        max_rounds=rounds,
        regret_shoes=0,
    )
    for seed in (0, 1):
        result = agents.evaluate(agent, rounds=10**6, seed=seed, trip_rounds=rounds, regret_shoes=0)
        tolerance = 4 * np.hypot(played.ruin_stderr, 0.005)
        assert result.trip_ruin(bankroll) == pytest.approx(played.ruin, abs=tolerance)


def test_the_outcomes_are_those_of_a_plain_loop_and_leave_out_rounds_that_are_sat_out():
    """The tolerance is four standard errors."""
    agent = agent_from_text("[bets]\n-1 = 0\n0 = 1")
    envs = gym.make_vec(ENV, 512, bets=agent.bets, autoreset_mode="SameStep")
    observations, info = envs.reset(seed=0)
    is_played, wins = np.zeros(512, bool), []
    for _ in range(400):
        actions, _ = agent.predict(observations, action_masks=info["action_mask"])
        is_played = np.where(actions >= 7, actions == 8, is_played)
        observations, rewards, ended, _, info = envs.step(actions)
        wins += rewards[ended & is_played].tolist()
    outcomes = agents.evaluate(agent, rounds=10**6, regret_shoes=0).outcomes
    assert dict(outcomes) == {"won": outcomes.won, "pushed": outcomes.pushed, "lost": outcomes.lost}
    for share, sign in zip(outcomes.values(), (1, 0, -1), strict=True):
        error = (share * (1 - share) * (1 / len(wins) + 2e-6)) ** 0.5
        assert np.mean(np.sign(wins) == sign) == pytest.approx(share, abs=4 * error)


def test_a_very_long_trip_has_the_risk_of_ever_going_broke():
    """The tolerance is four standard errors: 0.003 from the trips and 0.005 from the segments."""
    result = agents.evaluate("hilo", rounds=3_000_000, trip_rounds=600_000, regret_shoes=0)
    assert result.trip_ruin(500) == pytest.approx(result.risk_of_ruin(500), abs=4 * 0.006)


@pytest.mark.parametrize("rules", ["standard", "vegas", "double-deck"])
def test_a_plan_of_22_plays_reaches_hilos_score(rules):
    """The tolerance is two standard errors of the difference between two such runs."""
    table = Rules.of(rules)
    strategy = make_plan(table, HI_LO, 22, BetLimits(1, 8)).strategy
    assert len(strategy.deviations) + (strategy.insure is not None) == 22
    assert all(index == int(index) for play in strategy.deviations for index in play.indexes)
    agent = StrategyAgent("plan", table, strategy.amounts, strategy)
    hilo, plan = agents.evaluate(
        ["hilo", agent], rules, 4_000_000, bets=range(1, 9), regret_shoes=0
    )
    assert plan.score > hilo.score - 2 * math.hypot(plan.score_stderr, hilo.score_stderr)


def test_the_cost_of_a_wrong_play_is_what_playing_it_loses():
    """The tolerance is four standard errors of the paired difference, and four for the sample."""
    basic, faulty = (
        agent_from_text("bets = 10"),
        agent_from_text('bets = 10\nplays = ["11 v 6: hit"]'),
    )
    results = agents.evaluate([basic, faulty], rounds=2_000_000, regret_shoes=0)
    costly = advisor_gap(faulty, results[1]).costliest[0]
    lost = results[1].difference
    assert dataclasses.astuple(costly)[:3] == ("hard 11 v 6", "hit", "double")
    assert costly.cost == pytest.approx(-lost.mean, abs=8 * lost.stderr)
