"""How a trip to a casino ends, by a block bootstrap of the rounds that were played.

A formula would miss that big bets come in runs, and those runs decide a short trip. So a trip joins
random *segments*, which are runs of consecutive rounds. The first one starts a fresh shoe.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from agents.evaluation.systems import BettingSystem
from bjenv.engine.jit import Array, kernel
from bjenv.engine.state import CHIP, record

MAX_KEPT_ROUNDS = 2_000_000  # the first rounds of an evaluation, from which trips are drawn
_MAX_SEGMENT_ROUNDS = 200  # which spans several shoes
_TRIPS = 20_000
_TRIP_POINTS = 100  # the most points at which a trip's chips are recorded, after the start
_SHORT_TRIP_POINTS = 25  # a trip of few segments is recorded within them too
_POOL_SIZE = 1 << 18  # a segment is drawn from a pool, where its copies are its weight
_TOLERANCE = 1e-9  # for sums of payouts such as 1.2

_ROUND = record(won="f8", bet="f8", spots="f8", luck="f8")  # in bets, over all the spots
_SEGMENT = record(start="i8", won="f8", wagered="f8", luck="f8", lowest="f8")  # of its running wins
_TRIP = record(chips="f8", wagered="f8", luck="f8", rung="i8")


@dataclass(frozen=True)
class Trip:
    """How 20,000 simulated trips ended, as `Evaluation.trip` returns it.

    Attributes:
        ruin: The share of them in which the chips fell below the smallest bet.
        ahead: The share that ended with more chips than they began with.
        goal: The share that reached the win goal, or None if there was none.
        mean: The mean result. Its luck is taken out, unless the evaluation was raw.
        mean_stderr: The standard error of `mean`.
        wagered: The mean total of a trip's bets, without doubles, splits and insurance.
    """

    ruin: float
    ahead: float
    goal: float | None
    mean: float
    mean_stderr: float
    wagered: float


@dataclass(frozen=True, eq=False)
class TripModel:
    """The rounds from which trips are drawn."""

    rounds: int  # the length of a trip
    bets: Array  # the amounts above 0, ascending; a player who cannot cover the first is broke
    mean: float  # the win per round, over the whole evaluation
    stdev: float
    distinct_rounds: Array  # a `_ROUND` for each combination of bet and result that came up
    sequence: Array  # the rounds in order, as indexes into those, which take a byte or two each
    luck: Array  # of each round, in half precision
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
            results["luck"].astype(np.float16),
            # Each chunk numbers its shoes from 0, and begins in the middle of that one.
            np.packbits(np.diff(results["shoe"], prepend=-1) > 0),
        )

    def simulate(self, bankroll: float, system: BettingSystem) -> tuple[Trip, Array, Array]:
        """Simulate trips that start with this bankroll.

        Returns:
            How they ended, the round numbers at which the chips were recorded, and those chips,
            with shape [trip, recorded round].
        """
        ladder = np.array(system.ladder(int(self.bets[0]), self.rounds), np.int64).reshape(-1, 3)
        num_segments = math.ceil(self.rounds / _MAX_SEGMENT_ROUNDS)
        length = math.ceil(self.rounds / num_segments)
        record_every = math.ceil(num_segments / _TRIP_POINTS)
        stride = math.ceil(length / max(_SHORT_TRIP_POINTS // num_segments, 1))
        # A segment that starts near the end of the rounds goes on with the first ones.
        played = self.distinct_rounds[np.resize(self.sequence, len(self.sequence) + length)]
        played["luck"] = np.resize(self.luck, len(played))
        # With this many chips, every bet and double in any round is affordable.
        reserve = (played["bet"] * np.maximum(np.abs(played["won"]), played["spots"])).max()
        # A player leaves with these chips or fewer, and with those or more.
        broke = self.bets[0] - _TOLERANCE
        low = max(bankroll - (system.stop_loss or math.inf) + _TOLERANCE, broke)
        high = bankroll + (system.win_goal or math.inf) - _TOLERANCE

        pool = np.zeros(len(starts := np.flatnonzero(np.unpackbits(self.starts_shoe))), _SEGMENT)
        pool["start"] = starts
        rng, trips = np.random.default_rng(0), np.zeros(_TRIPS, _TRIP)
        trips["chips"] = bankroll
        rounds, paths = [0], [trips["chips"].copy()]
        for step in range(1, num_segments + 1):
            if step == 2:
                pool = self._weighted_segments(played[: max(len(self.sequence), length)], length)
            drawn = pool[rng.integers(len(pool), size=_TRIPS)]
            size = min(length, self.rounds - (step - 1) * length)
            is_summed = step > 1 and size == stride == length and not system
            safe = reserve + self.bets[0] if is_summed else math.inf
            for done in range(0, size, stride):
                part = min(stride, size - done)
                _play_segments(
                    trips, drawn, played[done:], part, self.bets, ladder, low, high, safe
                )
                if step % record_every == 0 or step == num_segments:
                    rounds.append((step - 1) * length + done + part)
                    paths.append(trips["chips"].copy())

        chips, results = trips["chips"], trips["chips"] - bankroll - trips["luck"]
        # The rounds that the trips were drawn from are a sample too, of about this many trips.
        sampled = len(self.sequence) / self.rounds
        trip = Trip(
            ruin=float((chips <= broke).mean()),
            ahead=float((chips > bankroll + _TOLERANCE).mean()),
            goal=float((chips >= high).mean()) if system.win_goal else None,
            mean=float(results.mean()),
            mean_stderr=float(results.std()) * math.sqrt(1 / _TRIPS + 1 / sampled),
            wagered=float(trips["wagered"].mean()),
        )
        return trip, np.array(rounds), np.stack(paths, axis=1)

    def _weighted_segments(self, played: Array, length: int) -> Array:
        """Return a pool of `_SEGMENT`s that has the mean and the variance of the whole evaluation.

        Those are more precise than the segments' own, and they decide a long trip. The segments are
        weighted to match them, by linear calibration. Shifting their wins would not do, because it
        would turn a player who has exactly one bet left into one who is broke.
        """
        played = played[: len(played) // length * length].reshape(-1, length)
        paths = (played["won"] * played["bet"]).cumsum(axis=1)
        segments = np.zeros(len(paths), _SEGMENT)
        segments["start"] = np.arange(len(paths)) * length
        segments["won"], segments["lowest"] = paths[:, -1], paths.min(axis=1).clip(max=0)
        segments["wagered"] = (played["spots"] * played["bet"]).sum(axis=1)
        segments["luck"] = (played["luck"] * played["bet"]).sum(axis=1)
        z = (segments["won"] - self.mean * length) / (self.stdev * math.sqrt(length) or 1)
        moments = np.stack([np.ones(len(z)), z, z**2 - 1])
        # These weights are the nearest to equal ones under which the last two moments average 0.
        weights = np.linalg.lstsq(moments, np.array([1.0, 0, 0]), rcond=None)[0].clip(_TOLERANCE)
        shares = weights.cumsum() / weights.sum()
        return np.array(segments[shares.searchsorted((np.arange(_POOL_SIZE) + 0.5) / _POOL_SIZE)])


@kernel
def _play_segments(
    trips: Array,
    segments: Array,
    played: Array,
    length: int,
    bets: Array,
    ladder: Array,
    low: float,
    high: float,
    safe: float,
) -> None:
    """Play a segment for each trip whose chips are between `low` and `high`.

    A player who is short of chips bets what they can, and cannot double or split beyond that. One
    who stays above `safe` is never short, so the segment's sums will do.
    """
    for number in range(len(trips)):
        trip, segment = trips[number], segments[number]
        if trip.chips + segment.lowest >= safe:
            trip.chips += segment.won
            trip.wagered += segment.wagered
            trip.luck += segment.luck
            continue
        for index in range(segment.start, segment.start + length):
            left, this = trip.chips + _TOLERANCE, played[index]
            if not low < trip.chips < high:
                break
            won, bet, spots = this.won, this.bet, this.spots
            if bet == 0:
                continue
            if len(ladder):
                bet = min(ladder[trip.rung, 0], np.floor(left))
                if won:
                    trip.rung = ladder[trip.rung, 1 if won < 0 else 2]
            elif bet > left:
                bet = bets[np.searchsorted(bets, left, side="right") - 1]
            affordable = np.floor(left / bet)  # in bets
            share = min(affordable / spots, 1)
            won *= share
            if abs(won) >= 2 and abs(won) > affordable:  # a natural wins less, with one bet
                won = math.copysign(affordable, won)
            trip.chips += won * bet
            trip.wagered += share * spots * bet
            trip.luck += share * this.luck * bet
