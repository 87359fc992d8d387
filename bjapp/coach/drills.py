"""Drills on moves, index plays and counting.

Each question is about an item, such as "hard 16 v 10". A mistake raises the item's practice
priority, the more so if it was costly, and items with a high priority are asked more often.
Profiles store the names of the items, so those must not change.
"""

import math
import random
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from agents.evaluation.charts import SECTIONS, cell_name
from agents.strategy.agent import StrategyAgent
from agents.strategy.model import CountingMethod, Deviation, count_text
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
from bjapp.coach.settings import CUSTOM_LEVEL, DRILLS, Coaching
from bjapp.storage.store import Store, StoreWriter
from bjenv import Action, Card, parsing
from bjenv.checks import InputError
from bjenv.game import rule_queries
from bjenv.game.actions import MOVES, move_names
from bjenv.game.cards import RANKS, SUITS, value_name
from bjenv.game.situation import Situation, checked_situation

# The chart rows that are always drilled. Any other hand, and insurance, is drilled only while its
# priority is above `_MIN_PRIORITY`.
_CORE_ROWS = {"hard": range(8, 18), "soft": range(13, 21), "pairs": range(1, 11)}
_MIN_PRIORITY = 0.1
_PRIORITY_WEIGHT = 15  # An item's sampling weight is 1 + this * its priority.
_MAX_EXTRA_SHARE = 1 / 3  # of the questions, for all the weight that priorities add
_INSURANCE = "insurance"
_INDEX_PREFIX = "index "
_JUST_BELOW = 0.01  # subtracted from an index to get a count that has not reached it
_CARDS_TO_COUNT = 10
_SECONDS_PER_CARD = 1.0
_SECONDS_TO_TYPE = 2.0
_TRUE_COUNT_TOLERANCE = 0.15  # for an answer with decimals
_ROUNDING_HELP = {
    "exact": "Round either way",
    "floor": "Round down",
    "truncate": "Round towards 0",
    "round": "Round to the nearest",
}


@dataclass(frozen=True)
class Question:
    """A drill question. Its repr leaves out the fields that give the answer away."""

    item: str
    prompt: str
    cards: tuple[Card, ...] = ()
    up: Card | None = None
    choices: tuple[str, ...] = ()  # empty if the answer is a number
    seconds: float | None = None  # the time limit
    answer: str | float = field(default="", repr=False)
    other_answers: tuple[str | float, ...] = field(default=(), repr=False)  # also accepted
    tolerance: float = field(default=1e-6, repr=False)  # for a numeric answer
    costs: Mapping[str, float] = field(default_factory=dict, repr=False)  # by move, per unit bet
    explanation: str = field(default="", repr=False)


@dataclass(frozen=True)
class AnswerResult:
    correct: bool
    text: str


class _DealtHand(NamedTuple):
    cards: tuple[Card, ...]
    up: Card
    situation: Situation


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

    def matches(self, coach: Coach, coaching: Coaching) -> bool:
        return (
            coach.rules == self.rules
            and coaching.level == self._coaching.level
            and coaching.strategy_file == self._coaching.strategy_file
            and coaching.beginner == self._coaching.beginner
        )

    def next_question(self, priorities: Mapping[str, float]) -> Question:
        if self.kind == "index":
            return self._index_question(priorities)
        if self.kind == "count":
            return _running_count_question(self._counting, self.rules.decks, self._rng)
        if self.kind == "true-count":
            return _true_count_question(self._rounding, self.rules.decks, self._rng)
        return self._hand_question(priorities)

    def help(self) -> str:
        if self.kind == "count":
            tags = reasons.tags_text(self._counting.system.tags)
            return f"Add each card's tag to the count. {tags}."
        if self.kind == "true-count":
            return f"Divide the running count by the decks left. {_ROUNDING_HELP[self._rounding]}."
        text = "Type the letter or the name of a move."
        if self.kind == "index" and not self._coaching.strategy_file:
            text += " Books differ by one on a few indexes."
        return text

    def grade(self, question: Question, reply: str, seconds: float = 0) -> AnswerResult:
        """Grade and save an answer. An unreadable reply raises InputError, and is not counted."""
        correct = _is_correct(question, reply)
        outcome = "Right." if correct else "No."
        text = question.explanation
        cost = question.costs.get(reply, 0.0)
        if cost >= 0.0005 and not correct:  # A smaller cost would be shown as 0.0%.
            text += f" To {reply} costs {cost:.1%} of the bet on average."
        if question.seconds:
            text += f" You took {seconds:.1f} of {question.seconds:.0f} seconds."
            if correct and seconds > question.seconds:
                correct, outcome = False, "Too slow."

        def save(store: Store) -> None:
            store.record_answer(self._profile, self.kind, question.item, correct)
            if question.choices:
                store.update_priority(self._profile, question.item, None if correct else cost)
            if correct:
                for item in _game_items(question.item):
                    store.update_priority(self._profile, item, None)

        self._writer.write(save)
        self.asked += 1
        self.correct += correct
        return AnswerResult(correct, f"{outcome} {text}")

    def _sample_item(self, items: list[str], priorities: Mapping[str, float]) -> str:
        """Draw an item by priority, and avoid asking the same one twice in a row."""
        items = [item for item in items if item != self._previous_item] or items
        own = [
            sum(priorities.get(name, 0) for name in (item, *_game_items(item))) for item in items
        ]
        most_extra = len(items) * _MAX_EXTRA_SHARE / (1 - _MAX_EXTRA_SHARE)
        scale = min(_PRIORITY_WEIGHT, most_extra / (sum(own) or 1))
        weights = [1 + scale * priority for priority in own]
        self._previous_item = self._rng.choices(items, weights)[0]
        return self._previous_item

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
        items = list(cells)
        offers_insurance = rule_queries.offers_insurance(self.rules)
        if self.kind == "hands" and offers_insurance and _INSURANCE in missed:
            items.append(_INSURANCE)
        item = self._sample_item(items, priorities)
        if item == _INSURANCE:
            return self._insurance_question()
        hand = self._deal(*cells[item])
        agent = self._reference_agent
        if isinstance(agent, StrategyAgent):
            deviation = deciding_deviation(agent, hand.situation)
            if deviation and deviation.indexes:
                choices = move_names(hand.situation.legal)
                return self._deviation_question(agent, item, deviation, hand, choices)
        return self._chart_question(item, hand)

    def _chart_question(self, item: str, hand: _DealtHand) -> Question:
        coaching = self._coaching
        analysis = analyse_hand(self.rules, hand.situation)
        answer = self._reference_agent.advise(hand.cards, hand.up).action
        costs = {
            move: max(analysis.values[answer] - value, 0) for move, value in analysis.values.items()
        }
        name = describe_for_beginner(hand.situation) if coaching.beginner else _hand_name(hand)
        strategy_names = {"perfect": "Perfect play", CUSTOM_LEVEL: "Your strategy"}
        strategy_name = strategy_names.get(coaching.level) or "Basic strategy"
        explanation = f"{strategy_name} for {name} is to {answer}"
        if answer == self._coach.basic.advise(hand.cards, hand.up).action:
            explanation += f": {reasons.explain_move(analysis, answer, coaching.beginner)}"
        is_perfect = coaching.level == "perfect"
        near_ties = (move for move in costs if move != answer and costs[move] <= NEGLIGIBLE_COST)
        return Question(
            item,
            f"What do you do with {name}{', off the top' if is_perfect else ''}?",
            hand.cards,
            hand.up,
            move_names(hand.situation.legal),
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
                deviations[_index_item(deviation)] = deviation, size
        items = list(deviations)
        if agent.strategy.insure is not None and rule_queries.offers_insurance(self.rules):
            items.append(_INSURANCE)
        if not items:
            raise InputError(f"{agent.name} has no index play for these rules")
        item = self._sample_item(items, priorities)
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
        self,
        agent: StrategyAgent,
        item: str,
        deviation: Deviation,
        hand: _DealtHand,
        choices: tuple[str, ...] = (),
    ) -> Question:
        name = _hand_name(hand)
        index = self._rng.choice(deviation.indexes)
        count = self._count_near(index)
        answer = _move_at_count(agent, hand.situation, count)
        above = _move_at_count(agent, hand.situation, index)
        below = _move_at_count(agent, hand.situation, index - _JUST_BELOW)
        if answer in (above, below):
            explanation = f"For {name}, {above} from {count_text(index)} up, and else {below}."
        else:
            explanation = f"At {count_text(count)}, {answer} comes first."
        return Question(
            item,
            _prompt_with_count(agent, count, name),
            hand.cards,
            hand.up,
            choices or tuple(move for move in MOVES if move in (answer, above, below)),
            answer=answer,
            explanation=explanation,
        )

    def _insurance_question(self) -> Question:
        hand = self._deal(self._rng.randint(12, 19), up=1)
        agent = self._reference_agent
        if isinstance(agent, StrategyAgent) and agent.strategy.insure is not None:
            index = agent.strategy.insure
            count = self._count_near(index)
            prompt = _prompt_with_count(agent, count, _INSURANCE)
            answer = "insure" if count >= index else "decline"
            explanation = f"For insurance, insure from {count_text(index)} up, and else decline."
        else:
            prompt = "Do you take insurance?"
            answer = "decline"
            reason = reasons.explain_insurance(hand.situation.unseen, answer)
            explanation = f"Decline: {reason}."
        choices = ("insure", "decline")
        return Question(
            _INSURANCE, prompt, hand.cards, hand.up, choices, answer=answer, explanation=explanation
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


def _running_count_question(counting: CountingMethod, decks: int, rng: random.Random) -> Question:
    system = counting.system
    start = round(counting.initial_count(decks) / 2) + rng.randint(-5, 5)
    deck = [Card(rank, suit) for rank in RANKS for suit in SUITS]
    cards = tuple(rng.sample(deck, _CARDS_TO_COUNT))
    tags = [system.tags[card.value - 1] for card in cards]
    answer, steps = start + sum(tags), " ".join(map(count_text, tags))
    return Question(
        "running count",
        f"The {system.name} count was {count_text(start)}. What is it now?",
        cards,
        seconds=_CARDS_TO_COUNT * _SECONDS_PER_CARD + _SECONDS_TO_TYPE,
        answer=answer,
        explanation=f"From {count_text(start)}, {steps} makes {count_text(answer)}.",
    )


def _true_count_question(rounding: str, decks: int, rng: random.Random) -> Question:
    """Ask for a true count. If `rounding` is "exact", the player may also round either way."""
    decks_left = rng.randint(1, 2 * decks) / 2
    running = rng.randint(-round(4 * decks_left), round(7 * decks_left))
    exact = CountingMethod(true_count="exact").from_running(running, decks_left)
    item = "true count"
    left = "1 deck" if decks_left == 1 else f"{decks_left:g} decks"
    prompt = f"The running count is {count_text(running)}, with {left} left. The true count?"
    division = f"{count_text(running)} / {decks_left:g} = {count_text(round(exact, 1))}"
    if rounding == "exact":
        return Question(
            item,
            prompt,
            answer=exact,
            other_answers=(math.floor(exact), math.ceil(exact)),
            tolerance=_TRUE_COUNT_TOLERANCE,
            explanation=f"{division}.",
        )
    rounded = CountingMethod(true_count=rounding).from_running(running, decks_left)
    explanation = f"{division}, which your strategy takes as {count_text(rounded)}."
    return Question(item, prompt, answer=rounded, explanation=explanation)


def _is_correct(question: Question, reply: str) -> bool:
    if not question.choices:
        number = parsing.ratio(reply)
        is_close = abs(number - float(question.answer)) <= question.tolerance
        return is_close or number in question.other_answers
    if reply not in question.choices:
        raise InputError(f"choose from {', '.join(question.choices)}")
    return reply in (question.answer, *question.other_answers)


def _move_at_count(agent: StrategyAgent, situation: Situation, count: float) -> str:
    return MOVES[agent.move_at(situation.row, situation.up, situation.legal, count)]


def _hand_name(hand: _DealtHand) -> str:
    name = cell_name(hand.situation.row, hand.situation.up)
    return f"{name} with three cards" if len(hand.cards) == 3 else name


def _prompt_with_count(agent: StrategyAgent, count: int, name: str) -> str:
    counting = agent.strategy.counting
    return f"The {counting.system.name} {counting.name} is {count_text(count)}: {name}?"


def _index_item(deviation: Deviation) -> str:
    """Return the name of an index play's item, such as "index hard 15 v 9, surrender"."""
    name = _INDEX_PREFIX + cell_name(deviation.row, deviation.up)
    return f"{name}, surrender" if deviation.move == Action.SURRENDER else name


def _game_items(item: str) -> tuple[str, ...]:
    """Return the items under which a game saves the mistakes on an index play. Others have none."""
    if not item.startswith(_INDEX_PREFIX):
        return ()
    cell = item.removeprefix(_INDEX_PREFIX).split(",")[0]
    return cell, cell + THREE_CARDS
