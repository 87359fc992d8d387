"""What a strategy is made of."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from agents.simulator.reckoning import RECKONING, reckon_each
from bjenv.engine.hands import BUST, PAIR_ROWS, SOFT, SOFT_ROWS, TOTAL
from bjenv.engine.jit import Array
from bjenv.game.actions import MOVES
from bjenv.game.cards import value_name
from bjenv.game.counting import HI_LO, CountingSystem

ROUNDINGS = ("floor", "truncate", "round", "exact", "running")  # in the kernel's order


@dataclass(frozen=True)
class Counting:
    """How a player gets from the cards seen to the count that their indexes speak of."""

    system: CountingSystem = HI_LO
    true_count: str = "floor"
    deck_estimate: float = 0.0
    start: float | None = None  # the running count after a shuffle, if it is not the system's

    @classmethod
    def usual(cls, system: CountingSystem) -> "Counting":
        return cls(system, "running" if system.deck_sum else "floor")

    @property
    def divides(self) -> bool:
        return self.true_count != "running"

    @property
    def name(self) -> str:
        return "true count" if self.divides else "running count"

    def first(self, decks: int) -> float:
        """The running count after a shuffle."""
        return self.system.initial_count(decks) if self.start is None else self.start

    def running(self, decks: int, unseen: Sequence[int]) -> float:
        shift = self.first(decks) - self.system.initial_count(decks)
        return self.system.running_count(unseen) + shift

    def of(self, decks: int, unseen: Sequence[int]) -> float:
        """The count to play by."""
        return round(float(self.of_each(decks, np.array([unseen]))[0]), 3)

    def of_each(self, decks: int, unseen: Array) -> Array:
        """For [shoe, value - 1]. Each is a hair high, so that it has reached an equal index."""
        unseen_of, counts = np.zeros((len(unseen), 11)), np.empty(len(unseen))
        unseen_of[:, 1:] = unseen
        reckon_each(self.compiled(decks), unseen_of, counts)
        return counts

    def compiled(self, decks: int) -> Array:
        pivot, drift = self.first(decks) + self.system.deck_sum * decks, 0.0
        if self.divides and self.start is None:  # the system's own true count, which has no drift
            pivot, drift = 0.0, self.system.deck_sum
        rounding = ROUNDINGS.index(self.true_count)
        return np.array([(self.system.tags, pivot, drift, self.deck_estimate, rounding)], RECKONING)


@dataclass(frozen=True)
class Play:
    """Make `move` from the count `low` up and below `high`, where it is legal, and not outside."""

    row: int
    up: int
    move: int
    low: float = -math.inf
    high: float = math.inf

    def covers(self, row: int) -> bool:
        """A total covers a pair too, for when that is not split."""
        return self.row in (row, total_row(row))

    def holds(self, count: float) -> bool:
        return self.low <= count < self.high

    @property
    def indexes(self) -> list[float]:
        return [index for index in (self.low, self.high) if math.isfinite(index)]

    @property
    def condition(self) -> str:
        """Such as "from +2"."""
        ends = (("from", self.low), ("below", self.high))
        words = (f"{word} {count_text(index)}" for word, index in ends if math.isfinite(index))
        return " ".join(words) or "always"

    def __str__(self) -> str:
        hand = f"{hand_text(self.row)} v {value_name(self.up)}"
        return f"{hand}: {MOVES[self.move]} {self.condition}"


@dataclass(frozen=True)
class Bet:
    """Made from this count up."""

    count: float
    amount: int  # on each spot; 0 sits out
    spots: int = 1

    def __str__(self) -> str:
        if not self.amount:
            return "sit out"
        return f"{self.spots} × {self.amount:,}" if self.spots > 1 else f"{self.amount:,}"


@dataclass(frozen=True)
class Cell:
    """Of a chart: its moves, best first. A pair with none is played as its total."""

    row: int
    up: int
    moves: tuple[int, ...]
    needs_das: bool = False  # its split stands only where split hands may double


@dataclass(frozen=True)
class Strategy:
    """As it stands, flat basic strategy."""

    counting: Counting = Counting()
    chart: tuple[Cell, ...] = ()  # the cells that it leaves out are basic strategy's
    plays: tuple[Play, ...] = ()
    insure: float | None = None  # from this count up
    bets: tuple[Bet, ...] = ()  # by ascending count; the first covers all below it too

    @property
    def counts(self) -> bool:
        return bool(self.plays) or self.insure is not None or len(self.bets) > 1

    @property
    def amounts(self) -> tuple[int, ...]:
        return tuple(sorted({bet.amount for bet in self.bets}))

    @property
    def most_spots(self) -> int:
        return max((bet.spots for bet in self.bets), default=1)

    def bet_at(self, count: float) -> Bet:
        return next((bet for bet in reversed(self.bets) if count >= bet.count), self.bets[0])


def total_row(row: int) -> int:
    """The row of a pair's total. Any other row is itself."""
    return int(TOTAL[row] + SOFT_ROWS * SOFT[row])


def hand_text(row: int) -> str:
    """As players write it: "16", "A,7" or "8,8"."""
    if row > PAIR_ROWS:
        return ",".join([value_name(row - PAIR_ROWS)] * 2)
    if row <= BUST:
        return str(row)
    return f"A,{TOTAL[row] - 11}" if TOTAL[row] > 12 else f"soft {TOTAL[row]}"


def count_text(count: float) -> str:
    return f"{count:+g}" if count else "0"
