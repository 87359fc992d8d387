"""Strategies in the simulator, their risks, and the plans that are made of the advisor."""

import dataclasses
import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import STRATEGY, any_rules, random_estimates, seeds, simulated

import agents
from agents.planning.advisor_gap import advisor_gap
from agents.planning.plan import BetLimits, make_plan
from agents.registry import strategy_agent
from agents.simulator.run import RECORDED_DECISION, simulate, start_shoes
from agents.strategy.agent import StrategyAgent, basic_policy
from agents.strategy.files import parse_strategy
from bjenv import COUNTING_SYSTEMS, Rules, Table
from bjenv.game.counting import HI_LO

HANDS = [
    *map(str, range(8, 18)),
    *(f"A,{n}" for n in range(2, 10)),
    *(f"{n},{n}" for n in "2689TA"),
]
GREEDY = [("4-20", "hit"), ("soft 12-20", "hit"), ("A,A-T,T", "split")]
pytestmark = pytest.mark.filterwarnings("ignore:.*can never happen")


def agent_of(text, rules="standard"):
    return strategy_agent(parse_strategy("s.toml", lambda _: text.encode()), Rules.of(rules))


def random_file(generator, most_spots):
    def pick(options):
        return options[generator.integers(len(options))]

    moves, rounding = (
        ["stand", "double", "split", "surrender"],
        pick(["floor", "truncate", "round", "exact", "running"]),
    )
    cells = {(pick(HANDS), pick("23456789TA"), pick(moves)) for _ in range(150)}
    plays = [
        f"{hand} v {up}: {move} {pick(['from', 'below'])} {generator.integers(-3, 4)}"
        for hand, up, move in sorted(cells)
    ]
    bets = [
        f'{count} = "{1 + generator.integers(most_spots)} x {pick([0, 5, 8, 25])}"'
        for count in (-2, 0, 2)
    ]
    estimate = 0 if rounding == "running" else pick([0, 0.25, 1])
    return "\n".join(
        [
            f'count = "{pick(list(COUNTING_SYSTEMS))}"\ntrue_count = "{rounding}"',
            f"deck_estimate = {estimate}\ninsure = {generator.integers(-2, 3)}",
            f"plays = {json.dumps(plays)}\n[bets]\n4 = 10",
            *bets,
        ]
    )


def at_a_table(agent, others, key, rounds):
    """What each round wins, with every choice asked of the agent as a program would."""
    table = Table(agent.rules, others + agent.strategy.max_spots, bankroll=None, seed=0)
    start_shoes(table._tables, key, 0)
    table._tables["phase"], table._view, basic, won = 3, None, agents.load("basic", agent.rules), []
    for _ in range(rounds):
        table.next_round()
        advice = agent.advise_bet(table.shoe.unseen)
        bets = [1] * others + [advice.bet] * advice.spots
        for seat, bet in enumerate(bets):
            table.bet(bet, seat)
        table.deal() if any(bets) else table.watch()
        while (view := table.view()).legal_moves:
            player, unseen = basic if view.turn < others else agent, view.shoe.unseen
            if view.phase == "insurance":
                table.play(player.advise_insurance(unseen).action)
            else:
                how = {"legal": view.legal_moves, "hands": len(view.players[view.turn].hands)}
                table.play(
                    player.advise(view.hand.cards, view.dealer.cards[0], unseen, **how).action
                )
        won.append(float(sum(player.won for player in table.players[others:])))
    return won


def simulated_with(agent, others, key, rounds, estimates=None, **outputs):
    keys = np.array([key, 0], np.uint64)
    return simulated(
        agent,
        keys,
        rounds,
        estimates,
        others=others,
        others_policy=basic_policy(agent.rules),
        **outputs,
    )


@settings(max_examples=30)
@given(any_rules, st.sampled_from([(0, 1), (0, 3), (2, 1), (4, 3)]), seeds)
def test_the_simulator_and_a_table_pay_a_random_strategy_alike(rules, company, seed):
    others, spots = company
    agent = agent_of(random_file(np.random.default_rng(seed), spots), rules)
    results = simulated_with(agent, others, seed, 60)
    assert (results["won"] * results["bet"] / 100).tolist() == at_a_table(agent, others, seed, 60)
    noted = simulated_with(agent, others, seed, 5000, choices=np.zeros(0, RECORDED_DECISION))
    assert (simulated_with(agent, others, seed, 5000) == noted).all()


@pytest.mark.parametrize("rules", ["2D LS", "SD OBO RSA 95%", "SD ES HSA RSA 95%"])
def test_the_loop_for_several_seats_finds_one_seats_luck(rules):
    agent, estimates = (
        agent_of(random_file(np.random.default_rng(1), 1), rules),
        random_estimates(1),
    )
    ramp, keys, policy = agent.bet_ramp(), np.array([1, 0], np.uint64), agent.compiled()
    one, several = (
        simulate(agent.rules, policy, keys, 3000, each, estimates=estimates)
        for each in (ramp, dataclasses.replace(ramp, spots=np.ones_like(ramp.bets)))
    )
    assert (one == several).all()
    assert {0, 10} <= set(one["bet"])


def test_a_round_that_empties_the_shoe_is_void_as_in_the_engine():
    plays = json.dumps([f"{hand} v {up}: {move}" for up in "23456789TA" for hand, move in GREEDY])
    agent = agent_of(f'plays = {plays}\nbets = "7 x 1"', "SD RSA HSA")
    fast = simulated_with(agent, 0, 1, 100_000)
    assert (
        fast == simulated_with(agent, 0, 1, 100_000, choices=np.zeros(0, RECORDED_DECISION))
    ).all()
    assert (simulated_with(agent, 0, 1, 100_000, random_estimates(1))["luck"] == 0).any()


@pytest.mark.parametrize("rules", ["standard", "vegas"])
def test_a_file_that_spells_out_hilos_plays_is_hilo(rules):
    hilo = agents.load("hilo", rules, bets=[1])
    plays = json.dumps([str(play) for play in hilo.strategy.deviations])
    file = agent_of(f"insure = {hilo.strategy.insure}\nplays = {plays}\nbets = 1", rules)
    assert (simulated_with(file, 0, 5, 100_000) == simulated_with(hilo, 0, 5, 100_000)).all()


def test_two_spots_share_the_dealer():
    """Wizard of Odds gives 0.48. The covariance's standard error here is 0.003."""
    one, two = agents.evaluate(
        [agent_of("bets = 1"), agent_of('bets = "2 x 1"')], rounds=1_000_000, regret_shoes=0
    )
    assert (two.stdev**2 - 2 * one.stdev**2) / 2 == pytest.approx(0.48, abs=4 * 0.003)
    assert (one.average_bet, two.average_bet) == (1, 2)
    assert two.flat_mean == pytest.approx(
        one.flat_mean, abs=4 * math.hypot(one.flat_stderr, two.flat_stderr)
    )


def test_luck_free_results_at_a_full_table_have_the_plain_mean():
    agent, rounds = agents.load(STRATEGY), 400_000
    free, raw = (
        agents.evaluate(agent, rounds=rounds, others=5, raw=raw, regret_shoes=0)
        for raw in (False, True)
    )
    assert (free.stdev, free.played_share) == (raw.stdev, raw.played_share)
    assert abs(free.mean - raw.mean) < 4 * raw.stderr
    assert free.stderr < raw.stderr / 5
    with pytest.raises(ValueError, match="too few for 6 others"):
        agents.evaluate(agent, others=6)
    with pytest.raises(ValueError, match="seats no other players"):
        agents.evaluate("ppo", others=1)


@pytest.mark.parametrize(("bankroll", "rounds"), [(300, 150), (900, 1000)])
def test_trip_risk_agrees_with_trips_played_out_at_a_table_with_chips(bankroll, rounds):
    """Within four standard errors of the difference, the estimate's being the smaller."""
    agent = agent_of("insure = 3\n[bets]\n0 = 10\n2 = 40\n3 = 80")
    played = agents.evaluate(
        agent, rounds=1500 * rounds, bankroll=bankroll, max_rounds=rounds, regret_shoes=0
    )
    estimate = agents.evaluate(agent, rounds=3_000_000, trip_rounds=rounds, regret_shoes=0)
    assert 0.15 < played.ruin < 0.5
    assert estimate.trip_ruin(bankroll) == pytest.approx(
        played.ruin, abs=4 * 1.2 * played.ruin_stderr
    )


def test_a_very_long_trip_has_the_risk_of_ever_going_broke():
    """Within four standard errors: 0.003 from the trips, and 0.005 from the stretches' spread."""
    result = agents.evaluate("hilo", rounds=3_000_000, trip_rounds=600_000, regret_shoes=0)
    assert result.trip_ruin(500) == pytest.approx(result.risk_of_ruin(500), abs=4 * 0.006)


@pytest.mark.parametrize("rules", ["standard", "vegas", "double-deck"])
def test_a_plan_of_22_plays_reaches_hilos_score(rules):
    """Within two standard errors of the difference between two such runs."""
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
    """Within four standard errors of the paired difference, and as much again for the survey."""
    sound, faulty = agent_of("bets = 10"), agent_of('bets = 10\nplays = ["11 v 6: hit"]')
    results = agents.evaluate([sound, faulty], rounds=2_000_000, regret_shoes=0)
    (costly, *_), lost = advisor_gap(faulty, results[1]).costliest, results[1].difference
    assert dataclasses.astuple(costly)[:3] == ("hard 11 v 6", "hit", "double")
    assert costly.cost == pytest.approx(-lost.mean, abs=8 * lost.stderr)
