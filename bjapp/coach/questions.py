"""A drill's `Question`, and the questions on counting."""

import math
import random
from collections.abc import Mapping
from dataclasses import dataclass, field

from agents.strategy.model import CountingMethod, count_text
from bjenv import Card, CountingSystem, Rules, parsing
from bjenv.checks import InputError
from bjenv.game.cards import RANKS, SUITS

ROUNDING_HELP = {
    "exact": "Round either way",
    "floor": "Round down",
    "truncate": "Round towards 0",
    "round": "Round to the nearest",
}
_DECK = [Card(rank, suit) for rank in RANKS for suit in SUITS]
_SECONDS_PER_CARD = 1.0  # if they are all shown at once
_SECONDS_TO_READ = 2.0  # the starting count, before the first card is flashed
_SECONDS_TO_TYPE = 2.0
_TRUE_COUNT_TOLERANCE = 0.15  # for an answer with decimals


@dataclass(frozen=True)
class Question:
    """A drill question. Its repr leaves out the fields that give the answer away."""

    item: str
    prompt: str
    cards: tuple[Card, ...] = ()
    up: Card | None = None
    choices: tuple[str, ...] = ()  # empty if the answer is a number
    situation: str = ""  # its name in a list of missed hands
    seconds: float | None = None  # the time limit
    flash_times: tuple[float, ...] = ()  # when each card comes, and then when the last one goes
    answer: str | float = field(default="", repr=False)
    other_answers: tuple[str | float, ...] = field(default=(), repr=False)  # also accepted
    tolerance: float = field(default=1e-6, repr=False)  # for a numeric answer
    costs: Mapping[str, float] = field(default_factory=dict, repr=False)  # by move, per unit bet
    explanation: str = field(default="", repr=False)

    def accepts(self, reply: str) -> bool:
        if not self.choices:
            number = parsing.ratio(reply)
            is_close = abs(number - float(self.answer)) <= self.tolerance
            return is_close or number in self.other_answers
        if reply not in self.choices:
            raise InputError(f"choose from {', '.join(self.choices)}")
        return reply in (self.answer, *self.other_answers)


def running_count_question(
    counting: CountingMethod, decks: int, size: int, speed: float | None, rng: random.Random
) -> Question:
    """Ask for the count after `size` cards, which are flashed if there is a `speed`."""
    system = counting.system
    start = round(counting.initial_count(decks) / 2) + rng.randint(-5, 5)
    cards = tuple(rng.sample(2 * _DECK, size))  # the sum of one whole deck is known beforehand
    tags = [system.tags[card.value - 1] for card in cards]
    answer, steps = start + sum(tags), " ".join(map(count_text, tags))
    times = tuple(_SECONDS_TO_READ + n / speed for n in range(size + 1)) if speed else ()
    seconds = times[-1] + _SECONDS_TO_TYPE if times else size * _SECONDS_PER_CARD
    return Question(
        "running count",
        f"The {system.name} count was {count_text(start)}. What is it now?",
        cards,
        seconds=math.ceil(seconds + _SECONDS_TO_TYPE),
        flash_times=times,
        answer=answer,
        explanation=f"From {count_text(start)}, {steps} makes {count_text(answer)}.",
    )


def true_count_question(
    system: CountingSystem, rounding: str, rules: Rules, rng: random.Random
) -> Question:
    """Ask for a true count. If `rounding` is "exact", the player may also round either way."""
    # The cards are really dealt, so that the count is one that could come up at this depth.
    step = 0.5 if rules.decks > 2 else 0.25
    dealt = step * rng.randint(1, max(int(rules.decks * (rules.penetration or 0.75) / step), 1))
    shoes = (rng.sample(rules.decks * _DECK, round(52 * dealt)) for _ in range(3))
    counts = (sum(system.tags[card.value - 1] for card in shoe) for shoe in shoes)
    running = max((round(count - system.deck_sum * dealt) for count in counts), key=abs)
    decks_left = rules.decks - dealt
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
