import copy
import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import any_rules, disturb_unseen_cards, new_game, seeds

from bjapp.coach.advice import judge
from bjapp.coach.drills import Drill
from bjapp.coach.settings import DRILLS, Coaching
from bjapp.history.store import Store
from bjapp.terminal import coaching, screen
from bjenv import CountingSystem, Rules
from bjenv.game.counting import HI_LO


def deal(game, bet=100):
    for place, _ in game.seated():
        game.bet(place, bet)
    game.deal()


@pytest.mark.parametrize("count", ["hi-lo", "zen"])
def test_each_level_has_its_own_right_move(count):
    game = new_game(
        "5 4 6 3 5 5  10 10 6 7", Rules.of("double-deck"), count=CountingSystem.of(count)
    )
    deal(game)
    game.play("stand")
    deal(game)
    hint = game.hint()
    assert hint.right == {"basic": "hit", "count": "stand", "perfect": "stand"}
    assert hint.reason().startswith("stand: the true count is +")
    assert hint.reason().endswith("the shoe is poor in small cards")
    assert "count" not in hint.reason(hide_count=True)
    assert hint.bust == pytest.approx((6 + 8 * 3 + 30) / 95)
    marks = {level: judge(hint, "hit", Coaching(level)) for level in hint.right}
    assert [mark.mistake for mark in marks.values()] == [False, True, True]
    assert marks["perfect"].cost == pytest.approx(100 * (hint.values["stand"] - hint.values["hit"]))
    assert not judge(hint, "stand", Coaching("basic", "off")).mistake  # better play is no mistake


def test_the_reason_names_the_cards_that_matter_to_the_move():
    game = new_game("K 9 Q J  K 9 Q J  K 9 Q J  10 4 2 9", Rules.of("double-deck"))
    for _ in range(3):
        deal(game)
        game.play("stand")
    deal(game)
    assert game.hint().reason() == "hit: the true count is -4.7, and the shoe is poor in tens"


def test_the_review_splits_the_result_into_luck_and_skill():
    game = new_game("10 6 10 10 A 10")
    edge, review = game.edge, game.seats[0].review
    deal(game)
    values = game.hint().values
    game.play("hit")
    assert (review.result, review.accuracy) == (100, 0)
    assert review.skill == pytest.approx(100 * (edge + values["hit"] - values["stand"]))
    assert review.luck == pytest.approx(100 - review.skill)
    assert game.store.debts(1).keys() == {"pair 10 v 6"}


def everything_shown(game):
    lines = screen.table_lines(game, game.seat_to_move, 80, 24)
    lines += coaching.hint_lines(game.coach.hint(game.view), "agent", hide_count=False)
    return [line.plain.rstrip() for line in lines]


@settings(max_examples=30)
@given(any_rules, st.sampled_from([1, 3, 7]), seeds)
def test_any_table_is_coached_on_a_small_screen_that_hides_the_unseen(rules, seats, seed):
    game, chance = new_game(rules=rules, seats=seats, seed=seed), random.Random(seed)
    for _ in range(5):
        deal(game)
        while seat := game.seat_to_move:
            shown, table = everything_shown(game), game.table
            assert len(shown) < 22
            assert max(map(len, shown)) <= 80
            game.table = copy.deepcopy(table)
            disturb_unseen_cards(game.table._tables, np.random.default_rng(seed))
            game.table._view = None
            assert everything_shown(game) == shown
            game.table = table
            hint = game.hint()
            assert hint.values.keys() == set(table.legal_moves) >= set(hint.right.values())
            for move, value in hint.values.items():
                costly = value < max(hint.values.values()) - 0.001
                assert judge(hint, move, Coaching("perfect", "off")).mistake == costly
            eager = "hit" if "hit" in table.legal_moves else table.legal_moves[0]
            game.play(chance.choice([*table.legal_moves, eager]))
    for place, seat in game.seated():
        assert game.chips(place) == 10_000 + seat.review.result


def new_drill(kind, rules="standard"):
    store = Store(None)
    return Drill(kind, Rules.of(rules), HI_LO, store, store.open_profile("P", 0).id, seed=0)


@pytest.mark.parametrize("rules", ["vegas", "simple"])
@pytest.mark.parametrize("kind", DRILLS)
def test_drills_mark_right_and_wrong(kind, rules):
    drill = new_drill(kind, rules)
    for _ in range(30):
        question = drill.ask()
        others = [choice for choice in question.choices if choice != question.answer]
        assert drill.mark(question, str(question.answer)).correct
        assert not drill.mark(question, others[0] if others else str(question.answer + 1)).correct
        with pytest.raises(ValueError, match=r"choose|number"):
            drill.mark(question, "?")
    assert (drill.correct, drill.asked) == (30, 60)


def test_counting_is_against_the_clock():
    drill = new_drill("count")
    question = drill.ask()
    assert drill.mark(question, str(question.answer), seconds=60).text.startswith("Too slow")


def test_missed_and_costly_hands_come_back_more_often():
    drill = new_drill("hard")
    drill._store.practised(1, "hard 12 v 2", 0.01)
    drill._store.practised(1, "hard 11 v 6", 0.8)
    asked = Counter(drill.ask().item for _ in range(1500))
    (first, often), (second, sometimes), (_, seldom) = asked.most_common(3)
    assert (first, second) == ("hard 11 v 6", "hard 12 v 2")
    assert often > 2 * sometimes > 8 * seldom


def test_the_count_level_and_the_drill_teach_this_tables_indexes():
    game = new_game("6 A 5 9", Rules.of("vegas"))
    deal(game)
    game.play("decline")
    assert game.hint().right == {"basic": "double", "count": "double", "perfect": "double"}
    drill = new_drill("index", "vegas")
    taught = {question.item: question for question in (drill.ask() for _ in range(400))}
    assert "double from +0 up" in taught["index hard 11 v A"].explanation
    assert "surrender from +2 up" in taught["index hard 15 v 9, surrender"].explanation
    assert len(taught["index hard 16 v 10"].cards) == 3  # two would surrender
