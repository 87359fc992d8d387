"""Drills on moves, index plays and counting.

Each question is about an item, such as "hard 16 v 10". New items come first, the closest decisions
before the others. A mistake raises the item's practice priority, and so brings it back.
Profiles store the names of the items, so those must not change.
"""

import functools
import math
import operator
import random
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from agents.evaluation.charts import SECTIONS, cell_name
from agents.strategy.agent import StrategyAgent
from agents.strategy.model import Deviation, count_text
from agents.strategy.notation import UP_CARDS
from bjapp.coach import reasons
from bjapp.coach.coach import (
    THREE_CARDS,
    Coach,
    analyse_hand,
    deciding_deviation,
    describe_for_beginner,
    hands_in_row,
)
from bjapp.coach.grading import NEGLIGIBLE_COST
from bjapp.coach.questions import (
    ROUNDING_HELP,
    Question,
    running_count_question,
    true_count_question,
)
from bjapp.coach.settings import CUSTOM_LEVEL, DRILLS, MAX_COUNTED_CARDS, Coaching
from bjapp.storage.stats import share_text
from bjapp.storage.store import Store, StoreWriter
from bjenv import Action, Card, Rules, checks
from bjenv.checks import InputError
from bjenv.game import rule_queries
from bjenv.game.actions import MOVES, move_bits, move_names
from bjenv.game.cards import SUITS, value_name
from bjenv.game.situation import Situation, checked_situation
from bjenv.solver.deals import basic_strategy_scores

# The chart rows that are always drilled. Any other hand, and insurance, is drilled only while its
# priority is above `_MIN_PRIORITY`.
_CORE_ROWS = {"hard": range(8, 18), "soft": range(13, 21), "pairs": range(1, 11)}
_MIN_PRIORITY = 0.1
_MISSED_SHARE = 0.05  # of the questions go to a missed item, for each unit of its priority
_MAX_MISSED_SHARE, _MAX_MISSED_SHARE_WHILE_NEW = 1 / 3, 1 / 6  # for all such items together
_NEXT_NEW_ITEMS = 12  # one of these is drawn, so that the order cannot be learned
_CLOSE = 0.05  # a hand whose two best moves differ by this is asked half as often as a tie
_CARDS_TO_COUNT, _MIN_SPEED, _MAX_SPEED = 10, 0.2, 10
_INSURANCE = "insurance"
_INDEX_PREFIX = "index "
_JUST_BELOW = 0.01  # subtracted from an index to get a count that has not reached it


@dataclass(frozen=True)
class AnswerResult:
    correct: bool
    text: str


class _DealtHand(NamedTuple):
    cards: tuple[Card, ...]
    up: Card
    situation: Situation

    @property
    def name(self) -> str:
        name = cell_name(self.situation.row, self.situation.up)
        return f"{name} with three cards" if len(self.cards) == 3 else name

    def question(self, item: str, prompt: str, **fields: Any) -> Question:
        fields.setdefault("choices", move_names(self.situation.legal))
        return Question(item, prompt, self.cards, self.up, **fields)


class Drill:
    """A series of questions of one kind from `DRILLS`, on the player's reference strategy."""

    def __init__(
        self,
        kind: str,
        coach: Coach,
        coaching: Coaching,
        writer: StoreWriter,
        profile: int,
        seed: int | None = None,
    ) -> None:
        self.kind, self.title, self.rules = kind, DRILLS[kind], coach.rules
        self.asked = self.correct = 0
        self._coach, self._coaching = coach, coaching
        self._writer, self._profile = writer, profile
        self._counting = coach.counting_method(coaching)
        if kind == "true-count" and not self._counting.uses_true_count:
            name = self._counting.system.name
            raise InputError(
                f"{name} is played by the running count here, as unbalanced counts are"
            )
        self._rounding = self._counting.true_count if coaching.strategy_file else "exact"
        self._reference_agent = coach.reference_agent(coaching)
        if kind == "index" and not coaching.strategy_file:
            self._reference_agent = coach.counting_agent
        self._rng = random.Random(seed)
        self._previous_item = ""
        self._items: Collection[str] = ()  # those that the latest question was drawn from
        self._seen: set[str] = set()
        self._missed: Counter[tuple[str, str]] = Counter()  # by hand and right move
        self.set_pace(None, None)

    def set_pace(self, cards: int | None, speed: float | None) -> None:
        """Set the count drill's number of cards, and how many a second it flashes, if it does."""
        if self.kind != "count" and (cards, speed) != (None, None):
            raise InputError("only the count drill takes a number of cards and a speed")
        if speed is not None and not _MIN_SPEED <= speed <= _MAX_SPEED:
            raise InputError(f"the speed must be from {_MIN_SPEED} to {_MAX_SPEED} cards a second")
        size = _CARDS_TO_COUNT if cards is None else cards
        self._pace = checks.integer("the number of cards", size, 1, MAX_COUNTED_CARDS), speed

    def coverage(self) -> str | None:
        """Return a sentence on how many of its items the player has met, in all their drills."""
        if not self._items:
            return None
        seen, total = len(self._seen.intersection(self._items)), len(self._items)
        what = "index plays" if self.kind == "index" else "hands of the chart"
        return f"You have covered {seen} of these {total} {what} ({share_text(seen / total)})."

    def missed_lines(self) -> list[str]:
        return [
            f"{hand}: {move}" + (f" (missed {times} times)" if times > 1 else "")
            for (hand, move), times in self._missed.most_common()
        ]

    def matches(self, coach: Coach, coaching: Coaching) -> bool:
        settings = operator.attrgetter("level", "strategy_file", "beginner")
        return coach.rules == self.rules and settings(coaching) == settings(self._coaching)

    def next_question(self, priorities: Mapping[str, float]) -> Question:
        if self.kind == "index":
            return self._index_question(priorities)
        if self.kind == "count":
            return running_count_question(self._counting, self.rules.decks, *self._pace, self._rng)
        if self.kind == "true-count":
            return true_count_question(self._counting.system, self._rounding, self.rules, self._rng)
        return self._hand_question(priorities)

    def help(self) -> str:
        if self.kind == "count":
            tags = reasons.tags_text(self._counting.system.tags)
            return f"Add each card's tag to the count. {tags}."
        if self.kind == "true-count":
            return f"Divide the running count by the decks left. {ROUNDING_HELP[self._rounding]}."
        text = "Type the letter or the name of a move."
        if self.kind == "index" and not self._coaching.strategy_file:
            text += " Books differ by one on a few indexes."
        return text

    def grade(self, question: Question, reply: str, seconds: float = 0) -> AnswerResult:
        """Grade and save an answer. An unreadable reply raises InputError, and is not counted."""
        correct = question.accepts(reply)
        outcome = "Right." if correct else "No."
        text = question.explanation
        cost = question.costs.get(reply, 0.0)
        if cost >= 0.0005 and not correct:  # A smaller cost would be shown as 0.0%.
            text += f" To {reply} costs {cost:.1%} of the bet on average."
        if question.seconds:
            text += f" You took {seconds:.1f} of {question.seconds:.0f} seconds."
            if correct and seconds > question.seconds:
                correct, outcome = False, "Too slow."

        row = {"drill": self.kind, "item": question.item, "correct": correct}
        if question.choices:
            row |= {"cell": _cell_of(question.item), "right_move": question.answer}
            if not correct:
                self._missed[question.situation, str(question.answer)] += 1

        def save(store: Store) -> None:
            store.record_answer(self._profile, **row)
            if question.choices:
                store.update_priority(self._profile, question.item, None if correct else cost)
            if correct:
                for item in _game_items(question.item):
                    store.update_priority(self._profile, item, None)

        self._writer.write(save)
        self.asked += 1
        self.correct += correct
        return AnswerResult(correct, f"{outcome} {text}")

    def _sample_item(self, gaps: Mapping[str, float], priorities: Mapping[str, float]) -> str:
        """Draw an item other than the last, given how far apart each one's best two moves are."""
        self._items = gaps.keys()
        self._seen |= priorities.keys()
        items = [item for item in gaps if item != self._previous_item] or list(gaps)
        new = [item for item in items if item not in self._seen]
        missed = [
            sum(priorities.get(name, 0) for name in (item, *_game_items(item))) for item in items
        ]
        most = _MAX_MISSED_SHARE_WHILE_NEW if new else _MAX_MISSED_SHARE
        if self._rng.random() < min(_MISSED_SHARE * sum(missed), most):
            (item,) = self._rng.choices(items, missed)
        elif new:
            item = self._rng.choice(sorted(new, key=gaps.__getitem__)[:_NEXT_NEW_ITEMS])
        else:
            (item,) = self._rng.choices(items, [1 / (_CLOSE + gaps[each]) for each in items])
        self._previous_item = item
        self._seen.add(item)
        return item

    def _hand_question(self, priorities: Mapping[str, float]) -> Question:
        missed = {item for item, priority in priorities.items() if priority > _MIN_PRIORITY}
        sections = list(_CORE_ROWS) if self.kind == "hands" else [self.kind]
        cells = {
            item: (row, up, size)
            for section in sections
            for key, row in SECTIONS[section].items()
            for up in UP_CARDS
            for size, suffix in ((2, ""), (3, THREE_CARDS))
            if (item := cell_name(row, up) + suffix) in missed
            or (size == 2 and key in _CORE_ROWS[section])
        }
        gaps = {item: _gap(self.rules, *cell) for item, cell in cells.items()}
        offers_insurance = rule_queries.offers_insurance(self.rules)
        if self.kind == "hands" and offers_insurance and _INSURANCE in missed:
            gaps[_INSURANCE] = 0
        item = self._sample_item(gaps, priorities)
        if item == _INSURANCE:
            return self._insurance_question()
        hand = self._deal(*cells[item])
        agent = self._reference_agent
        if isinstance(agent, StrategyAgent):
            deviation = deciding_deviation(agent, hand.situation)
            if deviation and deviation.indexes:
                return self._deviation_question(agent, item, deviation, hand)
        return self._chart_question(item, hand)

    def _chart_question(self, item: str, hand: _DealtHand) -> Question:
        coaching = self._coaching
        analysis = analyse_hand(self.rules, hand.situation)
        answer = self._reference_agent.advise(hand.cards, hand.up).action
        costs = {
            move: max(analysis.values[answer] - value, 0) for move, value in analysis.values.items()
        }
        name = describe_for_beginner(hand.situation) if coaching.beginner else hand.name
        strategy_names = {"perfect": "Perfect play", CUSTOM_LEVEL: "Your strategy"}
        strategy_name = strategy_names.get(coaching.level) or "Basic strategy"
        explanation = f"{strategy_name} for {name} is to {answer}"
        if answer == self._coach.basic.advise(hand.cards, hand.up).action:
            explanation += f": {reasons.explain_move(analysis, answer, coaching.beginner)}"
        is_perfect = coaching.level == "perfect"
        near_ties = (move for move in costs if move != answer and costs[move] <= NEGLIGIBLE_COST)
        return hand.question(
            item,
            f"What do you do with {name}{', off the top' if is_perfect else ''}?",
            situation=name,
            answer=answer,
            other_answers=tuple(near_ties) if is_perfect else (),
            costs=costs,
            explanation=explanation + ".",
        )

    def _index_question(self, priorities: Mapping[str, float]) -> Question:
        agent = self._reference_agent
        assert isinstance(agent, StrategyAgent)
        deviations = {}
        for deviation in agent.strategy.deviations:
            if size := self._hand_size(agent, deviation):
                item = _INDEX_PREFIX + cell_name(deviation.row, deviation.up)
                suffix = ", surrender" if deviation.move == Action.SURRENDER else ""
                deviations[item + suffix] = deviation, size
        items = list(deviations)
        if agent.strategy.insure is not None and rule_queries.offers_insurance(self.rules):
            items.append(_INSURANCE)
        if not items:
            raise InputError(f"{agent.name} has no index play for these rules")
        item = self._sample_item(dict.fromkeys(items, 0), priorities)
        if item == _INSURANCE:
            return self._insurance_question()
        deviation, size = deviations[item]
        hand = self._deal(deviation.row, deviation.up, size)
        return self._deviation_question(agent, item, deviation, hand)

    def _hand_size(self, agent: StrategyAgent, deviation: Deviation) -> int | None:
        """Return the fewest cards with which the index play matters, or None if it never does.

        That is three if a hand of two cards would be surrendered or doubled at every count.
        """
        counts = [count for index in deviation.indexes for count in (index - _JUST_BELOW, index)]
        for size in (2, 3):
            if hands := hands_in_row(deviation.row, size):
                situation = checked_situation(self.rules, hands[0], deviation.up)
                moves = {_move_at_count(agent, situation, count) for count in counts}
                if MOVES[deviation.move] in moves and len(moves) > 1:
                    return size
        return None

    def _deviation_question(
        self, agent: StrategyAgent, item: str, deviation: Deviation, hand: _DealtHand
    ) -> Question:
        name = hand.name
        index = self._rng.choice(deviation.indexes)
        count = self._count_near(index)
        answer = _move_at_count(agent, hand.situation, count)
        above = _move_at_count(agent, hand.situation, index)
        below = _move_at_count(agent, hand.situation, index - _JUST_BELOW)
        if answer in (above, below):
            explanation = f"For {name}, {above} from {count_text(index)} up, and else {below}."
        else:
            explanation = f"At {count_text(count)}, {answer} comes first."
        return hand.question(
            item,
            _prompt_with_count(agent, count, name),
            situation=f"{name} at {count_text(count)}",
            answer=answer,
            explanation=explanation,
        )

    def _insurance_question(self) -> Question:
        hand = self._deal(self._rng.randint(12, 19), up=1)
        agent, situation = self._reference_agent, _INSURANCE
        if isinstance(agent, StrategyAgent) and agent.strategy.insure is not None:
            index = agent.strategy.insure
            count = self._count_near(index)
            prompt = _prompt_with_count(agent, count, _INSURANCE)
            situation += f" at {count_text(count)}"
            answer = "insure" if count >= index else "decline"
            explanation = f"For insurance, insure from {count_text(index)} up, and else decline."
        else:
            prompt = "Do you take insurance?"
            answer = "decline"
            reason = reasons.explain_insurance(hand.situation.unseen, answer)
            explanation = f"Decline: {reason}."
        return hand.question(
            _INSURANCE,
            prompt,
            choices=("insure", "decline"),
            situation=situation,
            answer=answer,
            explanation=explanation,
        )

    def _count_near(self, index: float) -> int:
        """Draw a count that is as likely to be below the index as to have reached it."""
        return math.ceil(index) + self._rng.randint(-3, 2)

    def _deal(self, row: int, up: int, size: int = 2) -> _DealtHand:
        """Deal a random hand in a chart row. It has three cards if `size` cannot make the row."""
        values = (*self._rng.choice(hands_in_row(row, size) or hands_in_row(row, 3)), up)
        suits = self._rng.sample(SUITS, len(values))
        *cards, up_card = map(Card, map(value_name, values), suits)
        return _DealtHand(tuple(cards), up_card, checked_situation(self.rules, cards, up_card))


@functools.lru_cache(maxsize=4096)
def _gap(rules: Rules, row: int, up: int, size: int) -> float:
    """Return by how much a hand's best move beats the next, per unit bet, off a full shoe."""
    legal = rule_queries.opening_moves(rules, row, up) if size == 2 else move_bits(["hit", "stand"])
    scores = basic_strategy_scores(rules)[row, up]
    values = sorted(score for move, score in enumerate(scores) if legal >> move & 1)
    return float(values[-1] - values[-2]) if len(values) > 1 else math.inf


def _move_at_count(agent: StrategyAgent, situation: Situation, count: float) -> str:
    return MOVES[agent.move_at(situation.row, situation.up, situation.legal, count)]


def _prompt_with_count(agent: StrategyAgent, count: int, name: str) -> str:
    counting = agent.strategy.counting
    return f"The {counting.system.name} {counting.name} is {count_text(count)}: {name}?"


def _game_items(item: str) -> tuple[str, ...]:
    """Return the items under which a game saves the mistakes on an index play. Others have none."""
    cell = _cell_of(item)
    return (cell, cell + THREE_CARDS) if item.startswith(_INDEX_PREFIX) else ()


def _cell_of(item: str) -> str:
    return item.removeprefix(_INDEX_PREFIX).split(",")[0]
