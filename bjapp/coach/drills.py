"""A drill's question, and those that are about counting.

Drills. What the player got wrong comes back more often, the more so if it was costly.
"""

import functools
import itertools
import math
import random
from collections.abc import Mapping
from dataclasses import dataclass, field

from agents.evaluation.charts import SECTIONS, UP_CARDS, cell_name
from agents.strategy.agent import StrategyAgent
from agents.strategy.model import CountingMethod, Deviation, count_text
from bjapp.coach import reasons
from bjapp.coach.coach import Coach, deciding_deviation, fresh_odds, plain_situation
from bjapp.coach.grading import NEGLIGIBLE_COST
from bjapp.coach.settings import DRILLS, HAND_DRILLS, Coaching
from bjapp.storage.store import Store, StoreWriter
from bjenv import Action, Card, parsing
from bjenv.checks import InputError
from bjenv.game import rule_queries
from bjenv.game.actions import MOVES, move_names
from bjenv.game.cards import RANKS, SUITS, value_name
from bjenv.game.situation import Situation, checked_situation, row_of

_CARDS_TO_COUNT, _SECONDS_A_CARD, _SECONDS_TO_TYPE = 10, 1.0, 2.0
_NEAR = 0.15  # a true count with decimals may be this far off
ROUNDING = {
    "exact": "Round either way",
    "floor": "Round down",
    "truncate": "Round towards 0",
    "round": "Round to the nearest",
}


@dataclass(frozen=True)
class Question:
    item: str
    prompt: str
    cards: tuple[Card, ...] = ()
    up: Card | None = None
    choices: tuple[str, ...] = ()  # none: the answer is a number
    seconds: float | None = None  # the time allowed
    answer: str | float = field(default="", repr=False)
    also_right: tuple[str | float, ...] = field(default=(), repr=False)
    within: float = field(default=1e-6, repr=False)  # of a number's `answer`
    costs: Mapping[str, float] = field(default_factory=dict, repr=False)  # of moves, in bets
    explanation: str = field(default="", repr=False)


def _running_count_question(
    counting: CountingMethod, decks: int, chance: random.Random
) -> Question:
    system = counting.system
    start = round(counting.first(decks) / 2) + chance.randint(-5, 5)
    deck = [Card(rank, suit) for rank in RANKS for suit in SUITS]
    cards = tuple(chance.sample(deck, _CARDS_TO_COUNT))
    tags = [system.tags[card.value - 1] for card in cards]
    steps = " ".join(map(count_text, tags))
    return Question(
        "running count",
        f"The {system.name} count was {start:+d}. What is it now?",
        cards,
        seconds=_CARDS_TO_COUNT * _SECONDS_A_CARD + _SECONDS_TO_TYPE,
        answer=start + sum(tags),
        explanation=f"From {start:+d}, {steps} makes {start + sum(tags):+g}.",
    )


def _true_count_question(rounding: str, decks: int, chance: random.Random) -> Question:
    """With "exact", the player may also round either way."""
    left = chance.randint(1, 2 * decks) / 2
    running = chance.randint(-round(4 * left), round(7 * left))
    exact = CountingMethod(true_count="exact").from_running(running, left)
    explanation = f"{running:+d} / {left:g} = {exact:+.1f}"
    answer, wholes = exact, (math.floor(exact), math.ceil(exact))
    if strict := rounding != "exact":
        answer = CountingMethod(true_count=rounding).from_running(running, left)
        explanation += f", which your strategy takes as {count_text(answer)}"
    return Question(
        "true count",
        f"The running count is {running:+d}, with {left:g} decks left. The true count?",
        answer=answer,
        also_right=() if strict else wholes,
        within=1e-6 if strict else _NEAR,
        explanation=explanation + ".",
    )


_DEBT_WEIGHT = 15
# Other hands are asked only once they have been played wrongly.
_TAUGHT = {"hard": range(8, 18), "soft": range(13, 21), "pairs": range(1, 11)}
_INSURANCE = "insurance"


@dataclass(frozen=True)
class AnswerResult:
    correct: bool
    text: str


class Drill:
    """It follows the strategy that the player is held to."""

    def __init__(
        self,
        kind: str,
        coach: Coach,
        coaching: Coaching,
        store: StoreWriter,
        profile: int,
        seed: int | None = None,
    ) -> None:
        self.kind, self.title, self.rules = kind, DRILLS[kind], coach.rules
        self.counting, self._coaching = coach.counting(coaching), coaching
        self._rounding = self.counting.true_count if coaching.strategy_file else "exact"
        if kind == "true-count" and not self.counting.uses_true_count:
            name = self.counting.system.name
            raise InputError(
                f"{name} is played by the running count here, as unbalanced counts are"
            )
        self._coach, self._reference_agent = coach, coach.reference_agent(coaching)
        if kind == "index" and not coaching.strategy_file:
            self._reference_agent = coach.counter
        self.asked = self.correct = 0
        self._store, self._profile, self._random = store, profile, random.Random(seed)
        self._last = ""

    def suits(self, coach: Coach, coaching: Coaching, profile: int | None) -> bool:
        """Whether it still asks what this player is learning."""
        now, then = ((c.level, c.strategy_file, c.beginner) for c in (coaching, self._coaching))
        return (coach.rules, profile, now) == (self.rules, self._profile, then)

    def ask(self, priorities: Mapping[str, float]) -> Question:
        """`debts` is how much practice each item is owed."""
        if self.kind in HAND_DRILLS:
            return self._hand(priorities)
        if self.kind == "index":
            return self._index_play(priorities)
        if self.kind == "count":
            return _running_count_question(self.counting, self.rules.decks, self._random)
        return _true_count_question(self._rounding, self.rules.decks, self._random)

    def help(self) -> str:
        if self.kind == "count":
            return (
                f"Add each card's tag to the count. {reasons.tags_text(self.counting.system.tags)}."
            )
        if self.kind == "true-count":
            return f"Divide the running count by the decks left. {ROUNDING[self._rounding]}."
        store = "" if self._coaching.strategy_file else " Books differ by one on a few indexes."
        return "Type the letter or the name of a move." + (store if self.kind == "index" else "")

    def mark(self, question: Question, reply: str, seconds: float = 0) -> AnswerResult:
        """A reply that cannot be read raises, and costs nothing."""
        text, cost = question.explanation, question.costs.get(reply, 0.0)
        if not question.choices:
            number = parsing.ratio(reply)
            correct = abs(number - float(question.answer)) <= question.within
            correct = correct or number in question.also_right
        elif reply in question.choices:
            correct = reply in (question.answer, *question.also_right)
        else:
            raise InputError(f"choose from {', '.join(question.choices)}")
        if cost >= 0.0005 and not correct:
            text += f" To {reply} costs {cost:.1%} of the bet."
        if question.seconds:
            text += f" You took {seconds:.1f} of {question.seconds:.0f} seconds."
        late = correct and seconds > (question.seconds or seconds)
        correct = correct and not late

        def save(store: Store) -> None:
            store.record_answer(self._profile, self.kind, question.item, correct)
            if question.choices:
                store.update_priority(self._profile, question.item, None if correct else cost)
            if correct and question.item.startswith("index "):
                store.update_priority(self._profile, _cell_of(question.item), None)

        self._store.write(save)
        self.asked += 1
        self.correct += correct
        return AnswerResult(
            correct, f"{'Right.' if correct else 'Too slow.' if late else 'No.'} {text}"
        )

    def _pick(self, items: list[str], priorities: Mapping[str, float]) -> str:
        items = [item for item in items if item != self._last] or items
        owed = (sum(priorities.get(name, 0) for name in {item, _cell_of(item)}) for item in items)
        self._last = self._random.choices(items, [1 + _DEBT_WEIGHT * each for each in owed])[0]
        return self._last

    def _hand(self, priorities: Mapping[str, float]) -> Question:
        sections = list(_TAUGHT) if self.kind == "hands" else [self.kind]
        cells = {
            cell_name(row, up): (row, up)
            for section in sections
            for key, row in SECTIONS[section].items()
            for up in UP_CARDS
            if key in _TAUGHT[section] or priorities.get(cell_name(row, up), 0) > 0.1
        }
        insurance = priorities.get(_INSURANCE, 0) > 0.1 and rule_queries.offers_insurance(
            self.rules
        )
        item = self._pick(
            [*cells, *([_INSURANCE] if insurance and len(sections) > 1 else [])], priorities
        )
        if item == _INSURANCE:
            return self._insurance()
        cards, up, at = self._deal(*cells[item])
        if isinstance(self._reference_agent, StrategyAgent):
            play = deciding_deviation(self._reference_agent, at, "")
            if play and play.indexes:
                return self._at_a_count(item, play, cards, up, at, move_names(at.legal))
        return self._by_the_chart(item, cards, up, at)

    def _by_the_chart(
        self, item: str, cards: tuple[Card, ...], up: Card, at: Situation
    ) -> Question:
        coaching, odds = self._coaching, fresh_odds(self.rules, at)
        move, usual = (
            each.advise(cards, up).action for each in (self._reference_agent, self._coach.basic)
        )
        costs = {other: max(odds.values[move] - value, 0) for other, value in odds.values.items()}
        name = plain_situation(at) if coaching.beginner else item
        whose = {"perfect": "Perfect play", "own": coaching.level_name}.get(coaching.level)
        explanation = f"{whose or 'Basic strategy'} for {name} is to {move}"
        if move == usual:
            explanation += f": {reasons.explain_move(odds, move, coaching.beginner)}"
        perfect = coaching.level == "perfect"
        return Question(
            item,
            f"What do you do with {name}{', off the top' if perfect else ''}?",
            cards,
            up,
            move_names(at.legal),
            answer=move,
            also_right=tuple(
                m for m in costs if perfect and m != move and costs[m] <= NEGLIGIBLE_COST
            ),
            costs=costs,
            explanation=explanation + ".",
        )

    def _index_play(self, priorities: Mapping[str, float]) -> Question:
        reference_agent = self._reference_agent
        assert isinstance(reference_agent, StrategyAgent)
        plays = {
            _index_item(play): (play, size)
            for play in reference_agent.strategy.deviations
            if (size := self._cards_to_show(reference_agent, play))
        }
        insures = reference_agent.strategy.insure is not None and rule_queries.offers_insurance(
            self.rules
        )
        if not (items := [*plays, *([_INSURANCE] if insures else [])]):
            raise InputError(f"{reference_agent.name} has no index play for these rules")
        if (item := self._pick(items, priorities)) == _INSURANCE:
            return self._insurance()
        play, size = plays[item]
        return self._at_a_count(item, play, *self._deal(play.row, play.up, size))

    def _cards_to_show(self, reference_agent: StrategyAgent, play: Deviation) -> int | None:
        """Three, where two would be surrendered or doubled whatever the count."""
        for size in (2, 3):
            if hands := _hands(play.row, size):
                at = checked_situation(self.rules, hands[0], play.up)
                counts = (count for index in play.indexes for count in (index - 0.01, index))
                made = {reference_agent.move_at(at.row, at.up, at.legal, count) for count in counts}
                if play.move in made and len(made) > 1:
                    return size
        return None

    def _at_a_count(
        self,
        item: str,
        play: Deviation,
        cards: tuple[Card, ...],
        up: Card,
        at: Situation,
        choices: tuple[str, ...] = (),
    ) -> Question:
        reference_agent, name = self._reference_agent, cell_name(at.row, at.up)
        assert isinstance(reference_agent, StrategyAgent)
        index = self._random.choice(play.indexes)
        count = math.ceil(index) + self._random.randint(-3, 2)
        answer, above, below = (
            MOVES[reference_agent.move_at(at.row, at.up, at.legal, each)]
            for each in (count, index, index - 0.01)
        )
        rule = f"For {name}, {above} from {count_text(index)} up, and else {below}."
        return Question(
            item,
            self._prompt_at(reference_agent, count, name),
            cards,
            up,
            choices or tuple(move for move in MOVES if move in (answer, above, below)),
            answer=answer,
            explanation=rule
            if answer in (above, below)
            else f"At {count:+d}, {answer} comes first.",
        )

    def _insurance(self) -> Question:
        cards, up, at = self._deal(self._random.randint(12, 19), 1)
        reference_agent, choices = self._reference_agent, ("insure", "decline")
        if (
            not isinstance(reference_agent, StrategyAgent)
            or (index := reference_agent.strategy.insure) is None
        ):
            why = f"Decline: {reasons.explain_insurance(at.unseen, 'decline', True)}."
            prompt = "Do you take insurance?"
            return Question(
                _INSURANCE, prompt, cards, up, choices, None, "decline", explanation=why
            )
        count = math.ceil(index) + self._random.randint(-3, 2)
        return Question(
            _INSURANCE,
            self._prompt_at(reference_agent, count, _INSURANCE),
            cards,
            up,
            choices,
            answer="insure" if count >= index else "decline",
            explanation=f"For insurance, insure from {count_text(index)} up, and else decline.",
        )

    def _prompt_at(self, reference_agent: StrategyAgent, count: int, name: str) -> str:
        counting = reference_agent.strategy.counting
        return f"The {counting.system.name} {counting.name} is {count_text(count)}: {name}?"

    def _deal(self, row: int, up: int, size: int = 2) -> tuple[tuple[Card, ...], Card, Situation]:
        """Cards that make this row, the up card, and the decision that they are."""
        hand = self._random.choice(_hands(row, size) or _hands(row, 3))
        suits = self._random.sample(SUITS, len(hand) + 1)
        *cards, shown = (Card(value_name(v), s) for v, s in zip((*hand, up), suits, strict=True))
        return tuple(cards), shown, checked_situation(self.rules, cards, shown)


@functools.cache
def _hands(row: int, size: int) -> list[tuple[int, ...]]:
    return [hand for hand in itertools.product(range(1, 11), repeat=size) if row_of(hand) == row]


def _index_item(play: Deviation) -> str:
    """The name under which mistakes in an index play are saved."""
    name = f"index {cell_name(play.row, play.up)}"
    return f"{name}, surrender" if play.move == Action.SURRENDER else name


def _cell_of(item: str) -> str:
    """The name under which the same hand is saved, when it is misplayed in a game."""
    return item.removeprefix("index ").split(",")[0]
