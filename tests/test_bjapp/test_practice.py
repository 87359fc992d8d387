"""Practice that shows progress: the choice of questions, the quizzes, and their statistics."""

import json
import re

import pytest
from support import new_game, old_store

from bjapp.coach.coach import Coach
from bjapp.coach.drills import Drill
from bjapp.coach.settings import Coaching
from bjapp.storage import stats
from bjapp.storage.store import Store
from bjenv import Rules
from bjenv.game.counting import HI_LO

COMMON_ERRORS = {
    **dict.fromkeys(["hard 16 v 7", "hard 16 v 10", "hard 15 v 10", "hard 12 v 2"], "stand"),
    **dict.fromkeys(["hard 12 v 3", "soft 18 v 9", "soft 18 v 10", "soft 18 v 4"], "stand"),
    **dict.fromkeys(["pair 8 v 10", "pair 9 v 9"], "stand"),
    **dict.fromkeys(["hard 11 v 10", "hard 9 v 3", "hard 12 v 4", "soft 17 v 3"], "hit"),
    "pair 4 v 5": "hit",
}


def new_drill(kind, store=None, seed=0, rules="standard"):
    store = store or Store(None)
    profile = store.open_profile("Ann", 0).id
    return Drill(kind, Coach(Rules.of(rules), HI_LO), Coaching(), store, profile, seed), store


def answer(drill, store, questions, errors=COMMON_ERRORS):
    """Answer as a player with these errors does, and return the items that were asked."""
    asked = []
    for _ in range(questions):
        question = drill.next_question(store.priorities(1))
        drill.grade(question, errors.get(question.item, question.answer))
        asked.append(question.item)
    return asked


@pytest.mark.parametrize("seed", range(3))
def test_fifteen_common_errors_are_found_in_150_questions_over_several_sittings(seed):
    store, asked = Store(None), []
    for sitting in range(5):
        asked += answer(*new_drill("hands", store, 5 * seed + sitting), 30)
    assert COMMON_ERRORS.keys() - set(asked) == set()
    assert not {"pair 10 v 10", "hard 17 v 5", "hard 8 v 10", "soft 20 v 8"} & set(asked)
    assert 15 < sum(item in COMMON_ERRORS for item in asked) < 55  # the missed ones come back


def test_the_whole_chart_is_covered_and_the_missed_hands_are_listed():
    drill, store = new_drill("pairs")
    asked = answer(drill, store, 40)
    assert f"covered {len(set(asked))} of these 100 hands" in drill.coverage()
    asked += answer(drill, store, 90)
    assert "100 of these 100 hands of the chart (100%)" in drill.coverage()
    times = asked.count("pair 8 v 10")
    assert f"pair 8 v 10: split (missed {times} times)" in drill.missed_lines()
    weakest = stats.summary(store, store.find("Ann"))["weakest"]
    assert {"hand": "pair 8 v 10", "mistakes": times, "cost": 0, "right_move": "split"} in weakest
    assert len(weakest) == len(drill.missed_lines()) == 3


def test_the_terminal_lists_the_missed_hands_and_each_sitting(bjenv):
    for questions in (6, 9):
        output = bjenv("drill", "hard", "--questions", questions, keys="d\n" * questions)
        bjenv("play", "--rounds", 2, keys="\n" * 20)
    assert re.search(r"Missed, with the right move:\n  hard \d+ v \w+: (hit|stand)", output)
    assert re.search(r"covered \d+ of these 100 hands", output)
    (summary,) = json.loads(bjenv("stats", "--json"))
    assert [each["asked"] for each in summary["drill_sittings"]] == [6, 9]
    assert [each["rounds"] for each in summary["sittings"]] == [2, 2]
    assert re.search(r"Weakest hands.*\d\d:\d\d +Hard totals +9 ", bjenv("stats"), re.DOTALL)


@pytest.mark.parametrize(("pause", "rounds"), [(1700, [2]), (1900, [1, 1])])
def test_a_pause_ends_a_sitting_in_old_play_too(bjenv, pause, rounds):
    old_store(3, f"UPDATE rounds SET time = 1e9 + {pause} * id;")
    assert [
        each["rounds"] for each in json.loads(bjenv("stats", "--json"))[0]["sittings"]
    ] == rounds


def test_the_quizzes_are_scored_and_saved(bjenv):
    game = new_game(hide_count=True)
    for count in (0, 3, None):
        game.answer_quiz(game.seats[0], count)
    assert (game.seats[0].review.quizzes, game.seats[0].review.quizzes_right) == (2, 1)

    output = bjenv("play", "--hide-count", "--rounds", 60, keys="99\n\n" * 300)
    asked = output.count("Not +99")
    assert f"Count quizzes 0% (0 of {asked} right)" in output
    assert re.search(rf"Count quizzes +{asked} +0%", bjenv("stats"))


def test_flashed_cards():
    drill, _ = new_drill("count")
    drill.set_pace(52, 2)
    questions = [drill.next_question({}) for _ in range(10)]
    assert len({sum(HI_LO.tags[card.value - 1] for card in q.cards) for q in questions}) > 3
    times = questions[0].flash_times
    assert (len(times), times[-1] - times[0], questions[0].seconds) == (53, 26, 32)


@pytest.mark.parametrize("flags", ["count --cards 53", "hard --cards 5", "count --speed 2"])
def test_a_pace_that_cannot_be_kept_is_refused(bjenv, flags):
    assert re.search(
        "1 to 52|only the count drill|a terminal", bjenv("drill", *flags.split(), status=2)
    )


@pytest.mark.parametrize(("rules", "decks", "least"), [("standard", 6, 1.5), ("SD 50%", 1, 0.5)])
def test_the_true_counts_could_come_up(rules, decks, least):
    drill, _ = new_drill("true-count", rules=rules)
    for _ in range(300):
        running, left = map(float, re.findall(r"[-+]?\d[\d.]*", drill.next_question({}).prompt))
        assert least <= left < decks
        # The count's variance is 40 for each deck that is dealt, or less. This is four deviations.
        assert abs(running) <= 4 * (40 * (decks - left)) ** 0.5


def test_the_index_drill_offers_every_legal_move():
    drill, _ = new_drill("index")
    questions = [drill.next_question({}) for _ in range(60)]
    assert all({"stand", "hit"} < {*q.choices} for q in questions if q.item != "insurance")
