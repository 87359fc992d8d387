"""The risk of going broke on a trip, by a block bootstrap of the rounds that were played.

A formula would miss that big bets come in runs, and those runs decide a short trip. So a trip joins
random *segments*, which are runs of consecutive rounds. The first one starts a fresh shoe.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from bjenv.engine.jit import Array, kernel
from bjenv.engine.state import CHIP, record

MAX_KEPT_ROUNDS = 2_000_000  # the first rounds of an evaluation, from which trips are drawn
_MAX_SEGMENT_ROUNDS = 200  # which spans several shoes
_TRIPS = 20_000
_TRIP_POINTS = 100  # the most points at which a trip's chips are recorded, after the start
_POOL_SIZE = 1 << 18  # a segment is drawn from a pool, where its copies are its weight
_TOLERANCE = 1e-9  # for sums of payouts such as 1.2

_ROUND = record(won="f8", bet="f8", spots="f8")  # `won` is in bets, over all the spots
_SEGMENT = record(start="i8", won="f8", lowest="f8")  # `lowest` is the lowest of its running sums


@dataclass(frozen=True, eq=False)
class TripModel:
    """The rounds from which trips are drawn."""

    rounds: int  # the length of a trip
    bets: Array  # the amounts above 0, ascending; a player who cannot cover the first is broke
    mean: float  # the win per round, over the whole evaluation
    stdev: float
    distinct_rounds: Array  # a `_ROUND` for each combination of bet and result that came up
    sequence: Array  # the rounds in order, as indexes into those, which take a byte or two each
    starts_shoe: Array  # whether each round was the first of its shoe, as packed bits

    @classmethod
    def of(
        cls, results: Array, rounds: int, bets: Sequence[int], mean: float, stdev: float
    ) -> Self:
        """Build the model from an evaluation's `ROUND_RESULT`s."""
        keys = results["bet"].astype(np.int64) << 24 | results["spots"].astype(np.int64) << 16
        keys |= results["won"].astype(np.uint16)
        _, first, sequence = np.unique(keys, return_index=True, return_inverse=True)
        distinct = np.zeros(len(first), _ROUND)
        distinct["won"] = results["won"][first] / CHIP
        distinct["bet"], distinct["spots"] = results["bet"][first], results["spots"][first]
        return cls(
            rounds,
            np.array(sorted(set(bets) - {0}), float),
            mean,
            stdev,
            distinct,
            sequence.astype(np.min_scalar_type(len(distinct))),
            # Each chunk numbers its shoes from 0, and begins in the middle of that one.
            np.packbits(np.diff(results["shoe"], prepend=-1) > 0),
        )

    def simulate(self, bankroll: float) -> tuple[float, Array, Array]:
        """Simulate trips that start with this bankroll.

        Returns:
            The share of trips that go broke, the round numbers at which the chips were recorded,
            and those chips, with shape [trip, recorded round].
        """
        num_segments = math.ceil(self.rounds / _MAX_SEGMENT_ROUNDS)
        length = round(self.rounds / num_segments)
        record_every = math.ceil(num_segments / _TRIP_POINTS)
        # A segment that starts near the end of the rounds goes on with the first ones.
        played = self.distinct_rounds[np.resize(self.sequence, len(self.sequence) + length)]
        wins = played["won"] * played["bet"]
        # With this many chips, every bet and double in any round is affordable.
        reserve = float(max(np.abs(wins).max(), (played["bet"] * played["spots"]).max()))

        pool = np.zeros(len(starts := np.flatnonzero(np.unpackbits(self.starts_shoe))), _SEGMENT)
        pool["start"], pool["lowest"] = starts, -np.inf  # these are played round by round
        rng = np.random.default_rng(0)
        chips = np.full(_TRIPS, float(bankroll) if bankroll >= self.bets[0] else 0.0)
        rounds, paths = [0], [np.full(_TRIPS, float(bankroll))]
        for step in range(1, num_segments + 1):
            if step == 2:
                pool = self._weighted_segments(wins[: max(len(self.sequence), length)], length)
            drawn = pool[rng.integers(len(pool), size=_TRIPS)]
            _play_segments(chips, drawn, played, length, self.bets, reserve)
            if step % record_every == 0 or step == num_segments:
                rounds.append(step * length)
                paths.append(chips.copy())
        return float((chips == 0).mean()), np.array(rounds), np.stack(paths, axis=1)

    def _weighted_segments(self, wins: Array, length: int) -> Array:
        """Return a pool of `_SEGMENT`s that has the mean and the variance of the whole evaluation.

        Those are more precise than the segments' own, and they decide a long trip. The segments are
        weighted to match them, by linear calibration. Shifting their wins would not do, because it
        would turn a player who has exactly one bet left into one who is broke.
        """
        paths = wins[: len(wins) // length * length].reshape(-1, length).cumsum(axis=1)
        segments = np.zeros(len(paths), _SEGMENT)
        segments["start"] = np.arange(len(paths)) * length
        segments["won"], segments["lowest"] = paths[:, -1], paths.min(axis=1).clip(max=0)
        z = (segments["won"] - self.mean * length) / (self.stdev * math.sqrt(length) or 1)
        moments = np.stack([np.ones(len(z)), z, z**2 - 1])
        # These weights are the nearest to equal ones under which the last two moments average 0.
        weights = np.linalg.lstsq(moments, np.array([1.0, 0, 0]), rcond=None)[0].clip(_TOLERANCE)
        shares = weights.cumsum() / weights.sum()
        return np.array(segments[shares.searchsorted((np.arange(_POOL_SIZE) + 0.5) / _POOL_SIZE)])


@kernel
def _play_segments(
    chips: Array, segments: Array, played: Array, length: int, bets: Array, reserve: float
) -> None:
    """Play a segment for each trip. A trip's chips become 0 once they do not cover any bet.

    A player who is short of chips bets what they can, and cannot double or split beyond that.
    """
    for trip in range(len(chips)):
        left, segment = chips[trip], segments[trip]
        if left + segment.lowest >= reserve + bets[0]:
            chips[trip] += segment.won
            continue
        for index in range(segment.start, segment.start + length):
            if left == 0:
                break
            won, bet, spots = played[index].won, played[index].bet, played[index].spots
            if bet == 0:
                continue
            if bet > left + _TOLERANCE:
                for amount in bets:
                    if amount <= left + _TOLERANCE:
                        bet = amount
            affordable = math.floor(left / bet + _TOLERANCE)  # in bets
            if affordable < spots:
                won *= affordable / spots
            if abs(won) >= 2 and abs(won) > affordable:  # a natural wins less, with one bet
                won = math.copysign(affordable, won)
            left += won * bet
            if left < bets[0] - _TOLERANCE:
                left = 0.0
        chips[trip] = left
