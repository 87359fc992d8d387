"""Trips, put together from stretches of the rounds that were played.

A formula would miss that the big bets come in runs, which decides a short trip.
"""

import math
from dataclasses import dataclass

import numpy as np

from bjenv.engine.jit import Array
from bjenv.engine.state import CHIP

MOST_STRETCHES = 100_000
_LONGEST_STRETCH = 200  # rounds: several shoes, and no more than a chunk has
_TRIPS, _POINTS = 20_000, 100


def stretch_rounds(trip_rounds: int) -> int:
    return round(trip_rounds / math.ceil(trip_rounds / _LONGEST_STRETCH))


def stretches_of(results: Array, trip_rounds: int) -> Array:
    """[stretch, 2]: what each won in the end, and at its lowest."""
    size = stretch_rounds(trip_rounds)
    won = results["won"] * (results["bet"] / CHIP)
    paths = np.resize(won, (max(len(won) // size, 1), size)).cumsum(axis=1)
    return np.stack([paths[:, -1], paths.min(axis=1)], axis=1)


@dataclass(frozen=True, eq=False)
class Trips:
    rounds: int  # of each
    stretches: Array
    mean: float  # of a round, known better than the stretches know it
    least_bet: int

    def play(self, bankroll: float) -> tuple[float, Array, Array]:
        """The share that go broke; some of their rounds; and [trip, each of those]: the chips."""
        size, generator = stretch_rounds(self.rounds), np.random.default_rng(0)
        drift = self.mean * size - self.stretches[:, 0].mean()
        ends, lows = (self.stretches + np.array([drift, drift / 2])).T
        chips = np.full(_TRIPS, float(bankroll))
        broke, count = chips < self.least_bet, round(self.rounds / size)
        rounds, paths = [0], [chips]
        for done in range(1, count + 1):
            picked = generator.integers(len(ends), size=_TRIPS)
            broke |= chips + lows[picked] < self.least_bet - 1e-9
            chips = np.where(broke, 0, chips + ends[picked])
            if done % math.ceil(count / _POINTS) == 0 or done == count:
                rounds.append(done * size)
                paths.append(chips)
        return float(broke.mean()), np.array(rounds), np.stack(paths, axis=1)
