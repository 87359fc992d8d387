"""The `hilo` agent's index plays, at the published table and at others."""

import dataclasses

import pytest
from hypothesis import given, settings
from support import any_rules

import agents
from agents.strategy.hilo_indexes import FAB_4, ILLUSTRIOUS_18, with_best_index
from bjenv import PRESETS, Rules, solver
from bjenv.solver.deals import OPENINGS


def test_hilo_has_exactly_the_illustrious_18():
    plays = {(p.hand, p.up): (p.index, p.at_or_above) for p in agents.index_plays("hilo")}
    assert len(plays) == 18 + 2  # 5,5 is also played as hard 10
    assert plays["insurance", 1] == (3, "insure")
    assert plays["hard 16", 10] == (0, "stand")
    assert plays["hard 13", 3] == (-2, "stand")
    assert agents.index_plays("basic") == []
    no_peek = {(play.hand, play.up) for play in agents.index_plays("hilo", "european")}
    assert ("hard 9", 2) in no_peek
    assert ("hard 11", 1) not in no_peek


def hilo_plays(rules):
    return {(p.hand, p.up, p.at_or_above): p for p in agents.index_plays("hilo", rules)}


def test_with_surrender_hilo_has_the_fab_4_and_keeps_16_v_10():
    """The indexes are Schlesinger's, for six decks and a dealer who stands on soft 17."""
    plays = hilo_plays({"surrender": "late"})
    fab_4 = [("hard 14", 10), ("hard 15", 10), ("hard 15", 9), ("hard 15", 1)]
    assert [plays[hand, up, "surrender"].index for hand, up in fab_4] == [3, 0, 2, 1]
    for table in (plays, hilo_plays("vegas")):
        assert table["hard 16", 10, "stand"].index == 0
        assert table["hard 16", 10, "stand"].later is True
        assert table["hard 15", 10, "stand"].index == 4


def test_hilos_moves_at_the_vegas_table():
    agent = agents.load("hilo", "vegas")
    assert agent.advise([6, 5], "A").action == "double"
    assert agents.chart(agent, true_count=0).hard[11][-1] == "Dh"
    assert agents.chart(agent, true_count=3).hard[15][7] == "Uh"
    assert agents.chart(agent, true_count=4).hard[14][8] == "Uh"
    assert agents.chart(agent, true_count=5).hard[15][8] == "Us"
    assert [agent.advise(hand, 10).action for hand in ("10 6", "5 5 6")] == ["surrender", "stand"]


def test_computed_indexes_are_within_one_of_the_published_ones():
    for play in ILLUSTRIOUS_18 + FAB_4:
        assert abs(with_best_index(Rules(surrender="late"), play).low - play.low) <= 1, play


def test_9_v_2_with_two_decks_doubles_exactly_where_the_solver_does():
    agent = agents.load("hilo", "double-deck")
    neutral = [6] * 9 + [24]
    for hand in ("5 4", "6 3", "7 2"):
        for unseen in (None, neutral):  # off the top, the hand's own cards make the count +1
            values = solver.action_values("double-deck", hand, 2, unseen)
            assert agent.advise(hand, 2, unseen).action == max(values, key=values.get)


def test_no_first_move_at_pot_is_worse_than_basic_strategys():
    hilo, basic = agents.load("hilo", "pot"), agents.load("basic", "pot")
    for hand in OPENINGS:
        for up in range(1, 11):
            values = solver.action_values("pot", hand, up)
            hilo_value, basic_value = (
                values[agent.advise(hand, up).action] for agent in (hilo, basic)
            )
            assert hilo_value >= basic_value, (hand, up)


@pytest.mark.parametrize("preset", PRESETS)
def test_hilo_has_no_more_regret_than_basic_strategy(preset):
    hilo, basic = agents.evaluate(["hilo", "basic"], preset, 1, bets=[1], regret_shoes=15)
    assert hilo.regret <= basic.regret


@settings(max_examples=25)
@given(any_rules)
def test_hilo_is_as_good_as_basic_strategy_at_any_table_that_shuffles_every_round(rules):
    reshuffled = dataclasses.replace(rules, penetration=0)
    hilo, basic = agents.evaluate(["hilo", "basic"], reshuffled, 1, bets=[1])
    assert hilo.regret <= basic.regret + 1e-12
