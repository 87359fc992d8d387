import copy
import random
import re
import textwrap
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import STRATEGY, any_rules, disturb_unseen_cards, new_game, seeds

import agents
from bjapp.coach.coach import Coach
from bjapp.coach.drills import Drill
from bjapp.coach.grading import grade_move
from bjapp.coach.settings import DRILLS, LEVELS, Coaching
from bjapp.game.preferences import level_changes
from bjapp.reports.charts import level_chart
from bjapp.storage.store import Store
from bjapp.terminal import screen
from bjenv import CountingSystem, Rules, solver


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
    hints = [game.coach.hint(game.view, Coaching(level, "off")) for level in LEVELS]
    assert [hint.right for hint in hints] == ["hit", "stand", "stand"]
    assert [grade_move(hint, "hit").mistake for hint in hints] == [False, True, True]
    basic, counter, perfect = hints
    assert re.fullmatch(r"the shoe is poor in .*5s, which tips it .*", basic.reasons["stand"])
    assert re.match(r"the index is to stand from .*true count is \+", counter.reasons["stand"])
    hidden = game.coach.hint(game.view, Coaching(hide_count=True))
    assert not re.search("count|poor|rich", hidden.reasons["stand"])
    assert basic.bust == pytest.approx((6 + 8 * 3 + 30) / 95)
    values = perfect.values
    assert grade_move(perfect, "hit").cost == pytest.approx(100 * (values["stand"] - values["hit"]))
    assert not grade_move(basic, "stand").mistake  # better play is no mistake


@pytest.mark.parametrize("rules", ["standard", "1D H17", "european"])
def test_a_reasons_figures_are_those_of_these_rules_and_cards(rules):
    game = new_game("10 4 3 9", table := Rules.of(rules))
    deal(game)
    busts = solver.dealer_totals(table, 4, game.view.shoe.unseen)["bust"]
    assert game.hint().reasons == {
        "stand": f"the dealer's 4 busts {busts:.0%} of the time, so don't risk busting first"
    }


@pytest.mark.parametrize(
    ("level", "count"), [("perfect", "hi-lo"), ("count", "zen"), ("count", "ko")]
)
def test_following_the_chart_on_the_screen_is_never_marked_wrong(level, count):
    game = new_game(
        rules=Rules.of("1D LS"), count=CountingSystem.of(count), level=level, hints="off"
    )
    (seat,), moves = (
        game.seats,
        {"S": "stand", "H": "hit", "D": "double", "P": "split", "R": "surrender"},
    )
    for _ in range(60):
        deal(game, 10)
        while game.seat_to_move:
            page = "".join(line.plain for line in screen.chart_page(game, seat, 80))
            lit = re.findall(r"\[(\w)\]", page)
            game.play(moves[lit[0]] if lit else game.hint().right)
            assert lit or seat.grades[-1].cell == "insurance"
    assert (seat.review.mistakes, seat.review.decisions > 60) == (0, True)
    lesson = level_chart(game.coach, seat.coaching, game.view.shoe.unseen)
    assert "U" not in str(lesson.sections) + lesson.legend
    assert lesson.counting.startswith(count) == (level == "count")


def test_the_reason_names_the_cards_that_matter_to_the_move():
    game = new_game("K 9 Q J  K 9 Q J  K 9 Q J  10 4 2 9", Rules.of("double-deck"))
    for _ in range(3):
        deal(game)
        game.play("stand")
    deal(game)
    assert game.hint().reasons["hit"].startswith("the shoe is poor in tens, which tips it")


def test_the_review_splits_the_result_into_luck_and_skill():
    game = new_game("10 6 10 10 A 10")
    edge, review = game.edge, game.seats[0].review
    deal(game)
    values = game.hint().values
    game.play("hit")
    assert (review.result, review.accuracy) == (100, 0)
    assert review.skill == pytest.approx(100 * (edge + values["hit"] - values["stand"]))
    assert review.luck == pytest.approx(100 - review.skill)
    assert game.store.priorities(1).keys() == {"pair 10 v 6"}


def everything_shown(game):
    lines = screen.table_lines(game, game.seat_to_move, 80, 24)
    lines += screen.why_lines(game.coach.hint(game.view, Coaching()))
    return [line.plain.rstrip() for line in lines]


@settings(max_examples=30)
@given(any_rules, st.sampled_from([1, 3, 7]), seeds)
def test_any_table_is_coached_on_a_small_screen_that_hides_the_unseen(rules, seats, seed):
    game, chance = new_game(rules=rules, seats=seats, seed=seed), random.Random(seed)
    for _ in range(5):
        deal(game)
        while seat := game.seat_to_move:
            shown, table = everything_shown(game), game.table
            assert sum(len(textwrap.wrap(line, 80)) or 1 for line in shown) < 24
            assert max(map(len, screen.table_lines(game, seat, 80, 24))) <= 80
            game.table = copy.deepcopy(table)
            disturb_unseen_cards(game.table._tables, np.random.default_rng(seed))
            game.table._view = None
            assert everything_shown(game) == shown
            game.table = table
            hint = game.coach.hint(game.view, Coaching("perfect", "off"))
            assert hint.values.keys() == set(table.legal_moves) >= hint.reasons.keys()
            for move, value in hint.values.items():
                costly = value < max(hint.values.values()) - 0.001
                assert grade_move(hint, move).mistake == costly
            eager = "hit" if "hit" in table.legal_moves else table.legal_moves[0]
            game.play(chance.choice([*table.legal_moves, eager]))
    for place, seat in game.seated():
        assert game.chips(place) == 10_000 + seat.review.result


def new_drill(kind, rules="standard", count="hi-lo", level="basic"):
    store, coach = Store(None), Coach(Rules.of(rules), CountingSystem.of(count))
    profile = store.open_profile("P", 0).id
    return Drill(kind, coach, Coaching(**level_changes(str(level))), store, profile, seed=0)


def questions(drill, many):
    priorities = drill._store.priorities(1)
    return [drill.ask(priorities) for _ in range(many)]


@pytest.mark.parametrize("rules", ["vegas", "simple"])
@pytest.mark.parametrize("kind", DRILLS)
def test_drills_mark_right_and_wrong(kind, rules):
    drill = new_drill(kind, rules)
    for question in questions(drill, 30):
        others = [choice for choice in question.choices if choice != question.answer]
        assert drill.mark(question, str(question.answer)).correct
        assert not drill.mark(question, others[0] if others else str(question.answer + 2)).correct
        with pytest.raises(ValueError, match=r"choose|number"):
            drill.mark(question, "?")
    assert (drill.correct, drill.asked) == (30, 60)


def test_counting_is_against_the_clock():
    drill = new_drill("count")
    question = drill.ask({})
    assert drill.mark(question, str(question.answer), seconds=60).text.startswith("Too slow")


def test_missed_and_costly_hands_come_back_more_often():
    drill = new_drill("hard")
    drill._store.update_priority(1, "hard 12 v 2", 0.01)
    drill._store.update_priority(1, "hard 11 v 6", 0.8)
    asked = Counter(question.item for question in questions(drill, 1500))
    (first, often), (second, sometimes), (_, seldom) = asked.most_common(3)
    assert (first, second) == ("hard 11 v 6", "hard 12 v 2")
    assert often > 2 * sometimes > 8 * seldom


def test_the_count_level_and_the_drill_teach_this_tables_indexes():
    game = new_game("6 A 5 9", Rules.of("vegas"))
    deal(game)
    game.play("decline")
    assert {game.coach.hint(game.view, Coaching(level)).right for level in LEVELS} == {"double"}
    drill = new_drill("index", "vegas")
    taught = {question.item: question for question in questions(drill, 400)}
    assert "double from 0 up" in taught["index hard 11 v A"].explanation
    assert "surrender from +2 up" in taught["index hard 15 v 9, surrender"].explanation
    assert len(taught["index hard 16 v 10"].cards) == 3  # two would surrender


@pytest.mark.parametrize("item", ["hard 18 v 6", "hard 20 v A", "hard 6 v 5", "insurance"])
def test_any_hand_that_was_misplayed_comes_back(item):
    drill = new_drill("hands")
    assert item not in {question.item for question in questions(drill, 300)}
    drill._store.update_priority(1, item, 0.5)
    assert item in {question.item for question in questions(drill, 100)}


def test_a_true_count_is_rounded_or_nearly_exact():
    drill = new_drill("true-count")
    question = next(q for q in questions(drill, 999) if 0.65 < q.answer < 0.75)
    right = [
        reply
        for reply in ("-1", "0", "0.2", "0.7", "1", "1.6", "2")
        if drill.mark(question, reply).correct
    ]
    assert right == ["0", "0.7", "1"]


def test_the_index_drill_asks_in_the_players_own_count():
    prompts = [question.prompt for question in questions(new_drill("index", count="ko"), 30)]
    assert all(prompt.startswith("The ko running count is") for prompt in prompts)


def test_the_drills_ask_a_strategy_files_own_plays():
    agent = agents.load(STRATEGY, "vegas")
    asked = questions(new_drill("index", "vegas", level=STRATEGY), 200)
    assert len({question.item for question in asked}) == len(agent.strategy.deviations) + 1
    hits = next(q for q in asked if "-2: hard 13 v 2" in q.prompt)
    assert (hits.answer, hits.choices) == ("hit", ("stand", "hit"))
    hands = questions(new_drill("hard", "vegas", level=STRATEGY), 400)
    assert all(("count" in q.prompt) == (q.item in ("hard 13 v 2", "hard 14 v 10")) for q in hands)
