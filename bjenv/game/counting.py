"""Card counting systems."""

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


@dataclass(frozen=True)
class CountingSystem:
    """A tag for each card value, ace first and the ten-values last."""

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
        """A system from its name, ten tags, or a mapping of cards to tags (0 if left out)."""
        if isinstance(count, CountingSystem):
            return count
        if isinstance(count, str):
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
            return cls("custom", tuple(checks.take_bounded(count, 10)))
        raise InputError(
            f"count must be a system's name or ten tags, not {checks.short_repr(count)}"
        )

    @property
    def deck_sum(self) -> float:
        """The tags of one deck added up: 0 for a balanced system."""
        return round(float(np.dot(self.tags, PER_DECK[1:])), 9)

    @property
    def pivot(self) -> float:
        """The running count once every card is seen."""
        return 0.0 if self.name == "red-7" else self.deck_sum

    def initial_count(self, decks: int) -> float:
        """The running count after a shuffle. As is customary, KO's is 4 - 4 x decks."""
        return self.pivot - self.deck_sum * decks

    def running_count(self, unseen: Sequence[int]) -> float:
        return self._counts(unseen)[0]

    def true_count(self, unseen: Sequence[int]) -> float:
        """The running count for each unseen deck, less an unbalanced system's drift."""
        return self._counts(unseen)[1]

    def _counts(self, unseen: Sequence[int]) -> tuple[float, float]:
        running, true, _ = counts(counter_record(self), np.array([0, *checks.card_counts(unseen)]))
        return float(running), float(true)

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
            # Unseen cards are known by value alone, so each 7 counts a half, not each red one 1.
            "red-7": (-1, 1, 1, 1, 1, 1, 0.5, 0, 0, -1),
        }.items()
    }
)
HI_LO = COUNTING_SYSTEMS["hi-lo"]
_ALIASES = {
    "hiopt1": "hi-opt-i",
    "hiopt2": "hi-opt-ii",
    "omega2": "omega-ii",
    "halves": "wong-halves",
    "redseven": "red-7",
}


def read_count(text: str) -> CountingSystem:
    """A system's name, or ten tags, as people type them."""
    if re.search("[a-z]", plain := parsing.normalize(text)):
        return CountingSystem.of(plain)
    return CountingSystem.of([parsing.ratio(tag) for tag in re.split("[,; ]+", plain)])


@functools.lru_cache(maxsize=64)
def counter_record(system: CountingSystem) -> Record:
    return np.rec.array([(system.deck_sum, system.pivot, system.tags)], COUNTER)[0]
