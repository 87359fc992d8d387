"""A drill's question, and those that are about counting."""

import math
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from agents.strategies.strategy import Counting, count_text
from bjenv import Card
from bjenv.game.cards import RANKS, SUITS

_CARDS_TO_COUNT, _SECONDS_A_CARD, _SECONDS_TO_TYPE = 10, 1.0, 2.0
_NEAR = 0.15  # a true count with decimals may be this far off
ROUNDING = {
    "exact": "Round either way",
    "floor": "Round down",
    "truncate": "Round towards 0",
    "round": "Round to the nearest",
}
_WHOLE: dict[str, Callable[[float], float]] = {
    "floor": math.floor,
    "truncate": math.trunc,
    "round": lambda count: math.copysign(math.floor(abs(count) + 0.5), count),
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


def running_count(counting: Counting, decks: int, chance: random.Random) -> Question:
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


def true_count(rounding: str, decks: int, chance: random.Random) -> Question:
    """With "exact", the player may also round either way."""
    left = chance.randint(1, 2 * decks) / 2
    running = chance.randint(-round(4 * left), round(7 * left))
    exact = running / left
    explanation = f"{running:+d} / {left:g} = {exact:+.1f}"
    answer, wholes = exact, (math.floor(exact), math.ceil(exact))
    if strict := rounding != "exact":
        answer = _WHOLE[rounding](exact)
        explanation += f", which your strategy takes as {count_text(answer)}"
    return Question(
        "true count",
        f"The running count is {running:+d}, with {left:g} decks left. The true count?",
        answer=answer,
        also_right=() if strict else wholes,
        within=1e-6 if strict else _NEAR,
        explanation=explanation + ".",
    )
