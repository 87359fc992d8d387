"""Drills. What the player got wrong comes back more often, the more so if it was costly."""

import itertools
import random
from dataclasses import dataclass, field

import agents
from agents.baselines.indexes import Index, indexes_for
from agents.evaluation.charts import SECTIONS, UP_CARDS
from bjapp.coach.advice import cell_name
from bjapp.coach.settings import DRILLS
from bjapp.history.store import Store
from bjapp.inputs import typed
from bjenv import Action, Card, CountingSystem, Rules, solver
from bjenv.checks import InputError
from bjenv.game.actions import MOVES, move_names
from bjenv.game.cards import RANKS, SUITS, value_name
from bjenv.game.situation import row_of, situation

_DEBT_WEIGHT = 15
_CARDS_TO_COUNT, _SECONDS_A_CARD, _SECONDS_TO_TYPE = 10, 1.0, 2.0
_TAUGHT = {"hard": range(8, 18), "soft": range(13, 21), "pairs": range(1, 11)}


@dataclass(frozen=True)
class Question:
    item: str
    prompt: str
    cards: tuple[Card, ...] = ()
    up: Card | None = None
    choices: tuple[str, ...] = ()  # none: the answer is a number
    seconds: float | None = None  # the time allowed
    answer: str | float = field(default="", repr=False)
    explanation: str = field(default="", repr=False)


@dataclass(frozen=True)
class Marking:
    correct: bool
    text: str


class Drill:
    def __init__(
        self,
        kind: str,
        rules: Rules,
        count: CountingSystem,
        store: Store,
        profile: int,
        seed: int | None = None,
    ) -> None:
        if kind == "true-count" and count.deck_sum:
            raise InputError(f"{count.name} is unbalanced, and is played without a true count")
        self.kind, self.title, self.rules, self.count = kind, DRILLS[kind], rules, count
        self.asked = self.correct = 0
        self._store, self._profile, self._random = store, profile, random.Random(seed)
        self._last = ""

    def ask(self) -> Question:
        if self.kind == "count":
            return self._running_count()
        if self.kind == "true-count":
            return self._true_count()
        return self._index_play() if self.kind == "index" else self._hand()

    def help(self) -> str:
        if self.kind == "count":
            tags = (
                f"{value_name(value)}: {tag:+g}" for value, tag in enumerate(self.count.tags, 1)
            )
            return f"Add each card's tag to the count. {', '.join(tags)}."
        if self.kind == "true-count":
            return "Divide the running count by the decks left. Round either way."
        return "Type the letter or the name of a move."

    def mark(self, question: Question, reply: str, seconds: float = 0) -> Marking:
        """A reply that cannot be read raises, and costs nothing."""
        cost, text = 0.0, question.explanation
        if question.choices:
            if reply not in question.choices:
                raise InputError(f"choose from {', '.join(question.choices)}")
            correct = reply == question.answer
            if question.up and not correct and reply not in ("insure", "decline"):
                values = solver.action_values(self.rules, question.cards, question.up)
                cost = max(values[str(question.answer)] - values[reply], 0)
                if self.kind != "index":  # the cost is that in a full shoe
                    text += f" To {reply} costs {cost:.1%} of the bet."
        else:
            # Players round a true count up, down or towards 0, and all are right.
            allowed = 0.999 if self.kind == "true-count" else 1e-6
            correct = abs(typed.ratio(reply) - float(question.answer)) <= allowed
        if question.seconds:
            text += f" You took {seconds:.1f} of {question.seconds:.0f} seconds."
        late = correct and seconds > (question.seconds or seconds)
        correct = correct and not late
        self.asked += 1
        self.correct += correct
        if question.choices:
            self._store.practised(self._profile, question.item, None if correct else cost)
        return Marking(correct, f"{'Right.' if correct else 'Too slow.' if late else 'No.'} {text}")

    def _pick(self, items: list[str]) -> str:
        debts = self._store.debts(self._profile)
        items = [item for item in items if item != self._last] or items
        weights = [1 + _DEBT_WEIGHT * debts.get(item, 0) for item in items]
        self._last = self._random.choices(items, weights)[0]
        return self._last

    def _hand(self) -> Question:
        sections = list(_TAUGHT) if self.kind == "hands" else [self.kind]
        rows = [SECTIONS[section][key] for section in sections for key in _TAUGHT[section]]
        cells = {cell_name(row, up): (row, up) for row in rows for up in UP_CARDS}
        item = self._pick(list(cells))
        cards, up, choices = self._deal(*cells[item])
        move = agents.load("basic", self.rules).advise(cards, up).action
        explanation = f"Basic strategy for {item} is to {move}."
        return Question(
            item, f"What do you do with {item}?", cards, up, choices, None, move, explanation
        )

    def _index_play(self) -> Question:
        plays = {_index_item(index): index for index in indexes_for(self.rules)}
        if not plays:
            raise InputError("the Illustrious 18 do not apply to these rules")
        index = plays[item := self._pick(list(plays))]
        if index.row is None:
            name = item
            cards, up, _ = self._deal(self._random.randint(12, 19), index.up)
        else:
            name = cell_name(index.row, index.up)
            cards, up, legal = self._deal(index.row, index.up)
            if index.move == Action.STAND and "surrender" in legal:  # which would be decided first
                cards, up, _ = self._deal(index.row, index.up, size=3)
        true_count = index.true_count + self._random.randint(-3, 2)
        above, below = MOVES[index.move], MOVES[index.otherwise]
        return Question(
            item,
            f"The Hi-Lo true count is {true_count:+d}: {name}?",
            cards,
            up,
            choices=tuple(move for move in MOVES if move in (above, below)),
            answer=above if true_count >= index.true_count else below,
            explanation=f"For {name}, {above} from {index.true_count:+d} up, and else {below}.",
        )

    def _running_count(self) -> Question:
        start = self._random.randint(-5, 5)
        deck = [Card(rank, suit) for rank in RANKS for suit in SUITS]
        cards = tuple(self._random.sample(deck, _CARDS_TO_COUNT))
        tags = [self.count.tags[card.value - 1] for card in cards]
        steps = " ".join(f"{tag:+g}" if tag else "0" for tag in tags)
        return Question(
            "running count",
            f"The {self.count.name} count was {start:+d}. What is it now?",
            cards,
            seconds=_CARDS_TO_COUNT * _SECONDS_A_CARD + _SECONDS_TO_TYPE,
            answer=start + sum(tags),
            explanation=f"From {start:+d}, {steps} makes {start + sum(tags):+g}.",
        )

    def _true_count(self) -> Question:
        decks = self._random.randint(1, 2 * self.rules.decks) / 2
        running = self._random.randint(-round(4 * decks), round(7 * decks))
        return Question(
            "true count",
            f"The running count is {running:+d}, with {decks:g} decks left. The true count?",
            answer=running / decks,
            explanation=f"{running:+d} / {decks:g} = {running / decks:+.1f}.",
        )

    def _deal(
        self, row: int, up: int, size: int = 2
    ) -> tuple[tuple[Card, ...], Card, tuple[str, ...]]:
        """Cards that make this row, the up card, and the legal moves."""
        hands = itertools.product(range(1, 11), repeat=size)
        hand = self._random.choice([each for each in hands if row_of(each) == row])
        suits = self._random.sample(SUITS, size + 1)
        *cards, shown = (Card(value_name(v), s) for v, s in zip((*hand, up), suits, strict=True))
        return tuple(cards), shown, move_names(situation(self.rules, cards, shown).legal)


def _index_item(index: Index) -> str:
    """The name under which mistakes in an index play are saved."""
    if index.row is None:
        return "insurance"
    name = f"index {cell_name(index.row, index.up)}"
    return f"{name}, surrender" if index.move == Action.SURRENDER else name
