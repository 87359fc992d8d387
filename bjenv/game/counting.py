"""Card counting systems: the `CountingSystem` class and the built-in systems."""

import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, TypeAlias

import numpy as np

from bjenv import checks, parsing
from bjenv.checks import InputError
from bjenv.engine.count import COUNTER, counts
from bjenv.engine.jit import Record
from bjenv.engine.shoe import PER_DECK
from bjenv.game.cards import parse_card, value_name

# What removing one card from a deck adds to the player's edge, in percent, ace first. These are the
# figures of Peter Griffin's The Theory of Blackjack, on which published betting correlations rest.
_BETTING_EFFECTS = (-0.61, 0.38, 0.44, 0.55, 0.69, 0.46, 0.28, 0.0, -0.18, -0.51)
_INSURANCE_EFFECTS = (*[4] * 9, -9)  # insurance depends only on the share of ten-values


@dataclass(frozen=True)
class CountingSystem:
    """A card counting system. `COUNTING_SYSTEMS` holds the well-known ones.

    Attributes:
        name: The name that results and the game show.
        tags: What each card adds to the running count: ten numbers from -1,000 to 1,000, ace first
            and ten-values last.

    Example:
        >>> CountingSystem.of("hi-lo").true_count([4, 0, 4, 4, 4, 4, 4, 4, 4, 20])
        8.0
    """

    name: str
    tags: tuple[float, ...]

    def __post_init__(self) -> None:
        tags = checks.take_bounded(self.tags, 10)
        if len(tags) != 10 or not all(checks.is_number(t) and abs(t) <= 1000 for t in tags):
            raise InputError(
                "count needs ten tags from -1,000 to 1,000, ace first and the ten-values last, "
                f"not {checks.short_repr(self.tags)}"
            )
        object.__setattr__(self, "tags", tuple(map(float, tags)))

    @classmethod
    def of(cls, count: "CountLike") -> "CountingSystem":
        """Convert any of the forms that an argument named `count` takes.

        Args:
            count: A `CountingSystem`, the name of one of `COUNTING_SYSTEMS`, ten tags, or tags by
                card, as in `{"5": 1, "A": -1}` or `"5: 1, A: -1"`. Cards left out count 0. Tags
                make a system named "custom". A list that seems to end with the ace is refused.
        """
        if isinstance(count, CountingSystem):
            return count
        if isinstance(count, str):
            if ":" in count:
                return read_count(count)
            name = _ALIASES.get(count.lower().replace("-", "").replace(" ", ""), count)
            return COUNTING_SYSTEMS[checks.match_name("counting system", name, COUNTING_SYSTEMS)]
        if isinstance(count, Mapping):
            tags: dict[int, float] = {}
            for card, tag in count.items():
                value = parse_card(card).value
                if tags.setdefault(value, tag) != tag:
                    raise InputError(f"count gives two different tags to {value_name(value)}")
            return cls("custom", tuple(tags.get(value, 0) for value in range(1, 11)))
        if isinstance(count, Iterable):
            system = cls("custom", tuple(checks.take_bounded(count, 10)))
            if _fits_ace_last(system):
                raise InputError(
                    "the tags seem to go from 2 to the ace, and a list is read ace first; write "
                    f'them by card, as "{tags_by_card(_ace_last(system))}" if they do, or else as '
                    f'"{tags_by_card(system)}"'
                )
            return system
        raise InputError(
            f"count must be a system's name or ten tags, not {checks.short_repr(count)}"
        )

    @property
    def deck_sum(self) -> float:
        """The sum of one deck's tags, which is 0 for a balanced system."""
        return round(float(np.dot(self.tags, PER_DECK[1:])), 9)

    @property
    def betting_correlation(self) -> float:
        """The correlation of the tags with the cards' effects of removal on the player's edge."""
        return _correlation(self.tags, _BETTING_EFFECTS)

    @property
    def insurance_correlation(self) -> float:
        """The correlation of the tags with the cards' effects of removal on insurance."""
        return _correlation(self.tags, _INSURANCE_EFFECTS)

    @property
    def pivot(self) -> float:
        """The running count once every card has been seen."""
        return 0.0 if self.name == "red-7" else self.deck_sum

    def initial_count(self, decks: int) -> float:
        """Return the running count after a shuffle of `decks` decks, which is 0 if balanced."""
        return self.pivot - self.deck_sum * decks

    def running_count(self, unseen: Sequence[int]) -> float:
        """Return the running count when `unseen` is left: ten counts, ace first."""
        return running_and_true_count(self, checks.card_counts(unseen))[0]

    def true_count(self, unseen: Sequence[int]) -> float:
        """Return the running count per deck of `unseen`, which is ten counts, ace first.

        It is not rounded. An unbalanced system's expected drift is removed, so a fresh shoe gives 0
        in every system. So does an empty one.
        """
        return running_and_true_count(self, checks.card_counts(unseen))[1]

    def __str__(self) -> str:
        return self.name


CountLike: TypeAlias = CountingSystem | str | Sequence[float] | Mapping[Any, float]

COUNTING_SYSTEMS: Mapping[str, CountingSystem] = MappingProxyType(
    {
        name: CountingSystem(name, tags)
        for name, tags in {
            "hi-lo": (-1, 1, 1, 1, 1, 1, 0, 0, 0, -1),
            "ko": (-1, 1, 1, 1, 1, 1, 1, 0, 0, -1),
            "hi-opt-i": (0, 0, 1, 1, 1, 1, 0, 0, 0, -1),
            "hi-opt-ii": (0, 1, 1, 2, 2, 1, 1, 0, 0, -2),
            "omega-ii": (0, 1, 1, 2, 2, 2, 1, 0, -1, -2),
            "zen": (-1, 1, 1, 2, 2, 2, 1, 0, 0, -2),
            "wong-halves": (-1, 0.5, 1, 1, 1.5, 1, 0.5, 0, -0.5, -1),
            # Red 7 counts 1 for a red seven. `unseen` has no suits, so every seven counts a half.
            "red-7": (-1, 1, 1, 1, 1, 1, 0.5, 0, 0, -1),
        }.items()
    }
)
HI_LO = COUNTING_SYSTEMS["hi-lo"]
_ALIASES = {
    "hiopt1": "hi-opt-i",
    "hiopt2": "hi-opt-ii",
    "omega2": "omega-ii",
    "knockout": "ko",
    "halves": "wong-halves",
    "redseven": "red-7",
}


def read_count(text: str) -> CountingSystem:
    """Read a system's name, ten tags, or tags by card as `tags_by_card` writes them."""
    text = parsing.normalize(text)
    items = re.split("[,; ]+", re.sub(" ?[:=] ?", ":", text))
    if re.search("[:=]", text):
        tags = {card: parsing.ratio(tag) for card, _, tag in (i.partition(":") for i in items)}
        if len(tags) < len(items):
            raise InputError("count gives a card twice")
        return CountingSystem.of(tags)
    if re.search("[a-df-z]|[^0-9]e", text):  # a tag may have an exponent
        return CountingSystem.of(text)
    return CountingSystem.of([parsing.ratio(item) for item in items])


def tags_by_card(system: CountingSystem) -> str:
    """Return the tags as text, such as "A: -1, 2: +1, ... 10: -1"."""
    tags = (f"{tag:+g}" if tag else "0" for tag in system.tags)
    return ", ".join(f"{value_name(value)}: {tag}" for value, tag in enumerate(tags, 1))


def count_setting(system: CountingSystem) -> Any:
    """Return a file's value for this system: its name, a list of tags, or its tags by card."""
    if COUNTING_SYSTEMS.get(system.name) == system:
        return system.name
    tags = [parsing.int_if_whole(tag) for tag in system.tags]
    return tags_by_card(system) if _fits_ace_last(system) else tags


def _fits_ace_last(system: CountingSystem) -> bool:
    """Return whether a list of these tags would make a better count if read from 2 to the ace."""
    return _ace_last(system).betting_correlation > system.betting_correlation + 1e-9


def running_and_true_count(system: CountingSystem, unseen: Iterable[int]) -> tuple[float, float]:
    """Return both counts, for ten counts of the unseen cards that have been checked already."""
    running, true, _ = counts(counter_record(system), np.array([0, *unseen]))
    return float(running), float(true)


@functools.lru_cache(maxsize=64)
def counter_record(system: CountingSystem) -> Record:
    return np.rec.array([(system.deck_sum, system.pivot, system.tags)], COUNTER)[0]


def _ace_last(system: CountingSystem) -> CountingSystem:
    return CountingSystem(system.name, (system.tags[-1], *system.tags[:-1]))


def _correlation(tags: Sequence[float], effects: Sequence[float]) -> float:
    """Return the correlation over the cards of a deck, or 0 if all the tags are the same."""
    if len(set(tags)) == 1:
        return 0.0
    return float(np.corrcoef(np.repeat([tags, effects], PER_DECK[1:], axis=1))[0, 1])
