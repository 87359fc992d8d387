"""The coach's hints, explanations and grades, and the drills."""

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

MOVES_BY_LETTER = {"S": "stand", "H": "hit", "D": "double", "P": "split", "R": "surrender"}


def deal(game, bet=100):
    for index, _ in game.seated():
        game.bet(index, bet)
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
    assert [hint.right_move for hint in hints] == ["hit", "stand", "stand"]
    assert [grade_move(hint, "hit").mistake for hint in hints] == [False, True, True]
    basic, counter, perfect = hints
    assert re.fullmatch(r"the shoe is poor in .*5s, which tips it .*", basic.reasons["stand"])
    assert re.match(r"the index is to stand from .*true count is \+", counter.reasons["stand"])
    hidden = game.coach.hint(game.view, Coaching(hide_count=True))
    assert not re.search("count|poor|rich", hidden.reasons["stand"])
    assert basic.analysis.bust == pytest.approx((6 + 8 * 3 + 30) / 95)
    values = perfect.values
    assert grade_move(perfect, "hit").cost == pytest.approx(100 * (values["stand"] - values["hit"]))
    assert not grade_move(basic, "stand").mistake  # Better play is not a mistake.


@pytest.mark.parametrize("rules", ["standard", "1D H17", "european"])
def test_a_reason_quotes_the_odds_for_the_actual_rules_and_shoe(rules):
    game = new_game("10 4 3 9", Rules.of(rules))
    deal(game)
    busts = solver.dealer_totals(game.rules, 4, game.view.shoe.unseen)["bust"]
    assert game.hint().reasons == {
        "stand": f"the dealer's 4 busts {busts:.0%} of the time, so don't risk busting first"
    }


@pytest.mark.parametrize(
    ("level", "count"), [("perfect", "hi-lo"), ("count", "zen"), ("count", "ko")]
)
def test_following_the_displayed_chart_is_never_a_mistake(level, count):
    game = new_game(
        rules=Rules.of("1D LS"), count=CountingSystem.of(count), level=level, hints="off"
    )
    (seat,) = game.seats
    for _ in range(60):
        deal(game, 10)
        while game.seat_to_move:
            page = "".join(line.plain for line in screen.chart_page(game, seat, 80))
            highlighted = re.findall(r"\[(\w)\]", page)
            game.play(MOVES_BY_LETTER[highlighted[0]] if highlighted else game.hint().right_move)
            assert highlighted or seat.grades[-1].decision.cell == "insurance"
    assert seat.review.mistakes == 0
    assert seat.review.decisions > 60
    chart = level_chart(game.coach, seat.coaching, game.view.shoe.unseen)
    assert "U" not in str(chart.sections) + chart.legend
    assert chart.counting.startswith(count) == (level == "count")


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


def screen_text(game):
    lines = screen.table_lines(game, game.seat_to_move, 80, 24)
    lines += screen.why_lines(game.coach.hint(game.view, Coaching()))
    return [line.plain.rstrip() for line in lines]


@settings(max_examples=30)
@given(any_rules, st.sampled_from([1, 3, 7]), seeds)
def test_any_rules_are_graded_and_fit_the_screen_without_leaking_unseen_cards(rules, seats, seed):
    game = new_game(rules=rules, seats=seats, seed=seed)
    rng = random.Random(seed)
    for _ in range(5):
        deal(game)
        while seat := game.seat_to_move:
            shown, table = screen_text(game), game.table
            assert sum(len(textwrap.wrap(line, 80)) or 1 for line in shown) < 24
            assert max(map(len, screen.table_lines(game, seat, 80, 24))) <= 80
            game.table = copy.deepcopy(table)
            disturb_unseen_cards(game.table._tables, np.random.default_rng(seed))
            game.table._view = None
            assert screen_text(game) == shown
            game.table = table
            hint = game.coach.hint(game.view, Coaching("perfect", "off"))
            assert hint.values.keys() == set(table.legal_moves) >= hint.reasons.keys()
            for move, value in hint.values.items():
                costly = value < max(hint.values.values()) - 0.001
                assert grade_move(hint, move).mistake == costly
            # Extra hits make long hands, which are the hardest to fit on the screen.
            hit_if_legal = "hit" if "hit" in table.legal_moves else table.legal_moves[0]
            game.play(rng.choice([*table.legal_moves, hit_if_legal]))
    for index, seat in game.seated():
        assert game.chips(index) == 10_000 + seat.review.result


def new_drill(kind, rules="standard", count="hi-lo", level="basic"):
    store, coach = Store(None), Coach(Rules.of(rules), CountingSystem.of(count))
    profile = store.open_profile("P", 0).id
    return Drill(kind, coach, Coaching(**level_changes(str(level))), store, profile, seed=0)


def ask_questions(drill, n_questions):
    priorities = drill._writer.priorities(1)
    return [drill.next_question(priorities) for _ in range(n_questions)]


@pytest.mark.parametrize("rules", ["vegas", "simple"])
@pytest.mark.parametrize("kind", DRILLS)
def test_drills_grade_right_and_wrong_answers(kind, rules):
    drill = new_drill(kind, rules)
    for question in ask_questions(drill, 30):
        others = [choice for choice in question.choices if choice != question.answer]
        assert drill.grade(question, str(question.answer)).correct
        assert not drill.grade(question, others[0] if others else str(question.answer + 2)).correct
        with pytest.raises(ValueError, match=r"choose|number"):
            drill.grade(question, "?")
    assert (drill.correct, drill.asked) == (30, 60)


def test_the_count_drill_has_a_time_limit():
    drill = new_drill("count")
    question = drill.next_question({})
    assert drill.grade(question, str(question.answer), seconds=60).text.startswith("Too slow")


def test_missed_and_costly_hands_come_back_more_often():
    drill = new_drill("hard")
    drill._writer.update_priority(1, "hard 12 v 2", 0.01)
    drill._writer.update_priority(1, "hard 11 v 6", 0.8)
    asked = Counter(question.item for question in ask_questions(drill, 1500))
    (first, often), (second, sometimes) = asked.most_common(2)
    assert (first, second) == ("hard 11 v 6", "hard 12 v 2")
    assert often > 2 * sometimes > 12 * np.median([*asked.values()])


def test_missed_hands_leave_most_questions_to_the_others():
    """The bound is the share of 3 hands in 100, plus a third, plus four standard errors."""
    drill = new_drill("hard")
    missed = ["hard 12 v 2", "hard 11 v 6", "hard 16 v 10"]
    for item in missed * 5:
        drill._writer.update_priority(1, item, 0.8)
    share = np.mean([question.item in missed for question in ask_questions(drill, 600)])
    assert 0.2 < share < 0.03 + 1 / 3 + 4 * 0.02


def test_a_missed_hand_of_three_cards_comes_back_with_three_cards():
    game = new_game("10 10 2 10 3", Rules.of("vegas"), hints="off")
    deal(game)
    game.play("hit")
    game.play("stand")
    drill = Drill("hard", game.coach, Coaching(), game.store, 1, seed=0)
    asked = [q for q in ask_questions(drill, 200) if q.item.startswith("hard 15 v 10")]
    answers = Counter((len(question.cards), question.answer) for question in asked)
    assert set(answers) <= {(3, "hit"), (2, "surrender")}
    assert answers[3, "hit"] > 3 * answers[2, "surrender"]
    before = sum(game.store.priorities(1).values())
    drill.grade(next(question for question in asked if len(question.cards) == 3), "hit")
    assert sum(game.store.priorities(1).values()) == before / 2


def test_drills_are_worded_as_people_speak():
    counts = ask_questions(new_drill("true-count", "2D"), 150) + ask_questions(
        new_drill("count"), 60
    )
    text = " ".join(f"{question.prompt} {question.explanation}" for question in counts)
    assert "with 1 deck left" in text
    assert not re.findall(r" 1 decks|[-+]0(?!\.[1-9])", text)
    (question,) = ask_questions(new_drill("soft", level=STRATEGY), 1)
    assert question.explanation.startswith("Your strategy for soft")


def test_a_pair_has_the_star_of_its_total_unless_it_is_always_split():
    chart = level_chart(Coach(Rules(), CountingSystem.of("hi-lo")), Coaching("count"), ())
    tens = {row.label: row.cells[8].starred for rows in chart.sections.values() for row in rows}
    assert [tens[label] for label in ("10", "5,5", "16", "8,8")] == [True, True, True, False]


@pytest.mark.parametrize(
    ("rules", "cards", "moves", "text", "for_a_beginner"),
    [
        ("6D", "10 10 8 10", "stand", "Dealer's 20 beats your 18", None),
        ("6D", "A 10 8 7", "stand", "Your 19 beats the dealer's 17", None),
        ("6D", "10 10 3 7 10", "hit", "You bust with 23", "You go over 21 with 23"),
        ("6D", "10 6 3 10 10", "stand", "Dealer busts with 26", "Dealer goes over 21 with 26"),
        ("6D", "10 10 8 8", "stand", "You both have 18", None),
        (
            "6D",
            "A 9 K 8",
            "",
            "You have blackjack: an ace and a ten as your first two cards. A blackjack pays 3 to 2",
            None,
        ),
        ("6D", "A 10 K A", "", "You both have blackjack", None),
        ("6D", "10 10 8 A", "", "Dealer's blackjack, an ace and a ten, beats your 18", None),
        ("pot", "10 10 8 8", "stand", "You both have 18, and the dealer wins ties", None),
        (
            "LS",
            "10 10 6 8",
            "surrender",
            "You surrender 16, and get half the bet back",
            "You give up 16, and get half the bet back",
        ),
        (
            "6D",
            "8 10 8 9 10 5 10",
            "split stand hit",
            "One hand busts first, and loses. Dealer has 19, against your 18",
            "One hand goes over 21 first, and loses. Dealer has 19, against your 18",
        ),
    ],
)
def test_a_result_says_what_decided_it(rules, cards, moves, text, for_a_beginner):
    for beginner, expected in ((False, text), (True, for_a_beginner or text)):
        game = new_game(cards, Rules.of(rules), beginner=beginner)
        deal(game)
        for move in moves.split():
            game.play(move)
        assert [line.plain for line in screen.outcome_lines(game, 0, False)] == [f"{expected}."]


def test_the_count_level_and_the_index_drill_use_the_indexes_for_the_rules():
    game = new_game("6 A 5 9", Rules.of("vegas"))
    deal(game)
    game.play("decline")
    assert {game.coach.hint(game.view, Coaching(level)).right_move for level in LEVELS} == {
        "double"
    }
    drill = new_drill("index", "vegas")
    by_item = {question.item: question for question in ask_questions(drill, 400)}
    assert "double from 0 up" in by_item["index hard 11 v A"].explanation
    assert "surrender from +2 up" in by_item["index hard 15 v 9, surrender"].explanation
    assert len(by_item["index hard 16 v 10"].cards) == 3  # Two cards would be surrendered.


@pytest.mark.parametrize("item", ["hard 18 v 6", "hard 20 v A", "hard 6 v 5", "insurance"])
def test_any_hand_that_was_misplayed_comes_back(item):
    drill = new_drill("hands")
    assert item not in {question.item for question in ask_questions(drill, 300)}
    drill._writer.update_priority(1, item, 0.5)
    assert item in {question.item for question in ask_questions(drill, 100)}


def test_a_true_count_is_rounded_or_nearly_exact():
    drill = new_drill("true-count")
    question = next(q for q in ask_questions(drill, 999) if 0.65 < q.answer < 0.75)
    replies = ("-1", "0", "0.2", "0.7", "1", "1.6", "2")
    right = [reply for reply in replies if drill.grade(question, reply).correct]
    assert right == ["0", "0.7", "1"]


def test_the_index_drill_uses_the_chosen_counting_system():
    prompts = [question.prompt for question in ask_questions(new_drill("index", count="ko"), 30)]
    assert all(prompt.startswith("The ko running count is") for prompt in prompts)


def test_drills_use_the_index_plays_of_a_strategy_file():
    agent = agents.load(STRATEGY, "vegas")
    asked = ask_questions(new_drill("index", "vegas", level=STRATEGY), 200)
    assert len({question.item for question in asked}) == len(agent.strategy.deviations) + 1
    hits = next(q for q in asked if "-2: hard 13 v 2" in q.prompt)
    assert (hits.answer, hits.choices) == ("hit", ("stand", "hit", "double", "surrender"))
    hands = ask_questions(new_drill("hard", "vegas", level=STRATEGY), 400)
    assert all(("count" in q.prompt) == (q.item in ("hard 13 v 2", "hard 14 v 10")) for q in hands)
