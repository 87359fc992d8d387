"""Trips, put together from stretches of the rounds that were played.

A formula would miss that the big bets come in runs, which decides a short trip.

The figures of an evaluation.
"""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bjenv.checks import InputError
from bjenv.engine.jit import Array
from bjenv.engine.state import CHIP
from bjenv.game.money import smallest_nonzero_bet
from bjenv.game.rules import Rules
from bjenv.solver.values import edge_off_the_top

MAX_SEGMENTS = 100_000
_LONGEST_STRETCH = 200  # rounds: several shoes, and no more than a chunk has
_TRIPS, _POINTS = 20_000, 100


def segment_rounds(trip_rounds: int) -> int:
    return round(trip_rounds / math.ceil(trip_rounds / _LONGEST_STRETCH))


def trip_segments(results: Array, trip_rounds: int) -> Array:
    """[stretch, 2]: what each won in the end, and at its lowest."""
    size = segment_rounds(trip_rounds)
    won = results["won"] * (results["bet"] / CHIP)
    paths = np.resize(won, (max(len(won) // size, 1), size)).cumsum(axis=1)
    return np.stack([paths[:, -1], paths.min(axis=1)], axis=1)


@dataclass(frozen=True, eq=False)
class TripModel:
    rounds: int  # of each
    stretches: Array
    mean: float  # of a round, known better than the stretches know it
    least_bet: int

    def play(self, bankroll: float) -> tuple[float, Array, Array]:
        """The share that go broke; some of their rounds; and [trip, each of those]: the chips."""
        size, generator = segment_rounds(self.rounds), np.random.default_rng(0)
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


COUNT_RANGE = 10  # true counts beyond this share the outermost bins


@dataclass(frozen=True)
class CountResult:
    """The rounds that began at one true count, rounded down. -10 and 10 hold all beyond."""

    true_count: int
    rounds: int
    edge: float  #: won per unit bet; 0 if all were sat out
    stderr: float
    average_bet: float


@dataclass(frozen=True)
class Difference:
    """An agent's figures less those of the first in its list, on the same shoes.

    The errors are None if too few shoes were played to tell them.
    """

    mean: float
    stderr: float | None
    flat_mean: float
    flat_stderr: float | None
    score: float
    score_stderr: float | None


@dataclass(frozen=True)
class Evaluation:
    """How an agent did. Amounts are in the units of `bets`, per round.

    The means are free of luck unless `raw`. `stdev` and `paths` are those of the real results.
    """

    agent: str
    rules: Rules
    bets: tuple[int, ...]
    seed: int
    rounds: int
    mean: float
    stdev: float
    average_bet: float
    flat_mean: float  #: what the rounds that it played win with every bet 1
    flat_stderr: float
    by_true_count: tuple[CountResult, ...]
    illegal_actions: int
    path_rounds: int
    paths: tuple[tuple[float, ...], ...]  #: winnings over separate runs of `path_rounds` rounds
    regret: float | None = None  #: lost to wrong first moves, per unit bet, by the solver's values
    regret_stderr: float | None = None
    stderr: float = math.nan  #: of `mean`; left out, it is that of independent real results
    score_stderr: float = math.nan
    raw: bool = True
    difference: Difference | None = dataclasses.field(default=None, compare=False)
    played_share: float = 1.0  #: of the rounds; the others were sat out
    final_chips: tuple[float, ...] = ()  #: of each episode, if there was a bankroll
    others: int = 0  #: at the table
    _trips: TripModel | None = dataclasses.field(default=None, compare=False)

    def __post_init__(self) -> None:
        if math.isnan(self.stderr):
            object.__setattr__(self, "stderr", self.stdev / math.sqrt(self.rounds))
        if math.isnan(self.score_stderr):
            error = 2e6 * abs(self.mean) * self.stderr / self.stdev**2 if self.stdev else 0.0
            object.__setattr__(self, "score_stderr", error)

    @property
    def edge_off_the_top(self) -> float:
        """The table's exact edge for a full shoe and best play, per unit bet."""
        return edge_off_the_top(self.rules)

    @property
    def score(self) -> float:
        """A million times mean² ÷ variance, with the sign of the mean."""
        return 1e6 * self.mean * abs(self.mean) / self.stdev**2 if self.stdev else 0.0

    @property
    def n0(self) -> float:
        """The rounds after which the expected win equals one standard deviation."""
        return (self.stdev / self.mean) ** 2 if self.mean > 0 else math.inf

    @property
    def ruin(self) -> float | None:
        """The share of episodes that ended unable to bet, if there was a bankroll."""
        least = smallest_nonzero_bet(self.bets)
        ruined = [chips < least for chips in self.final_chips]
        return sum(ruined) / len(ruined) if ruined else None

    @property
    def ruin_stderr(self) -> float | None:
        ruin = self.ruin
        return None if ruin is None else math.sqrt(ruin * (1 - ruin) / len(self.final_chips))

    def risk_of_ruin(self, bankroll: float) -> float:
        """The chance of ever losing this many units, by the diffusion formula."""
        if not bankroll >= 0:
            raise InputError(f"bankroll must be at least 0, not {bankroll}")
        if self.mean <= 0 or not self.stdev:
            return float(self.mean <= 0)
        return math.exp(-2 * self.mean * bankroll / self.stdev**2)

    def trip_ruin(self, bankroll: float) -> float:
        """The chance of being left unable to bet within the `trip_rounds` of `evaluate`."""
        if self._trips is None:
            raise InputError("the risk of a trip needs its length: pass trip_rounds= to evaluate")
        if not bankroll >= 0:
            raise InputError(f"bankroll must be at least 0, not {bankroll}")
        return self._trips.play(bankroll)[0]

    def to_dict(self, bankroll: float = 1000, rounds_per_hour: float = 100) -> dict[str, Any]:
        """The figures, ready for JSON."""
        names = [name for name in vars(self) if name not in ("path_rounds", "paths", "_trips")]
        names += ["score", "edge_off_the_top", "ruin", "ruin_stderr"]
        return {name: getattr(self, name) for name in names} | {
            "n0": self.n0 if math.isfinite(self.n0) else None,
            "bankroll": bankroll,
            "risk_of_ruin": self.risk_of_ruin(bankroll),
            "rounds_per_hour": rounds_per_hour,
            "per_hour": self.mean * rounds_per_hour,
            "per_hour_stderr": self.stderr * rounds_per_hour,
            "stdev_per_hour": self.stdev * math.sqrt(rounds_per_hour),
            "n0_hours": self.n0 / rounds_per_hour if math.isfinite(self.n0) else None,
            **({"trip_ruin": self.trip_ruin(bankroll)} if self._trips else {}),
            "rules": dict(vars(self.rules)),
            "bets": list(self.bets),
            "final_chips": list(self.final_chips),
            "difference": self.difference and dict(vars(self.difference)),
            "by_true_count": [dict(vars(result)) for result in self.by_true_count],
        }

    def __repr__(self) -> str:
        return (
            f"<{self.agent}: {self.mean:+.5f} ± {self.stderr:.5f} a round, "
            f"SCORE {self.score:.1f}, over {self.rounds:,} rounds>"
        )


def trips_of(result: Evaluation) -> TripModel | None:
    return result._trips
