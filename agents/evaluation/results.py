"""The figures of an evaluation."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from agents.evaluation._sums import COUNT_RANGE, SUMS, add_up
from bjenv.checks import InputError
from bjenv.engine.jit import Array
from bjenv.engine.state import CHIP
from bjenv.game.rules import Rules

PATH_POINTS, MOST_PATHS = 64, 200


@dataclass(frozen=True)
class CountResult:
    """The rounds that began at one true count, rounded down. -10 and 10 hold all beyond."""

    true_count: int
    rounds: int
    edge: float  #: won per unit bet
    stderr: float
    average_bet: float


@dataclass(frozen=True)
class Evaluation:
    """How an agent did. Amounts are in the units of `bets`, per round."""

    agent: str
    rules: Rules
    bets: tuple[int, ...]
    seed: int
    rounds: int
    mean: float
    stdev: float
    average_bet: float
    flat_mean: float  #: what the same play wins with every bet 1
    flat_stderr: float
    by_true_count: tuple[CountResult, ...]
    illegal_actions: int
    path_rounds: int
    paths: tuple[tuple[float, ...], ...]  #: winnings over separate runs of `path_rounds` rounds
    regret: float | None = None  #: lost to wrong first moves, per unit bet, by the solver's values
    regret_stderr: float | None = None

    @property
    def stderr(self) -> float:
        return self.stdev / math.sqrt(self.rounds)

    @property
    def score(self) -> float:
        """A million times mean² ÷ variance, with the sign of the mean."""
        return 1e6 * self.mean * abs(self.mean) / self.stdev**2 if self.stdev else 0.0

    @property
    def score_stderr(self) -> float:
        return 2e6 * abs(self.mean) * self.stderr / self.stdev**2 if self.stdev else 0.0

    @property
    def n0(self) -> float:
        """The rounds after which the expected win equals one standard deviation."""
        return (self.stdev / self.mean) ** 2 if self.mean > 0 else math.inf

    def risk_of_ruin(self, bankroll: float) -> float:
        """The chance of ever losing this many units, by the diffusion formula."""
        if not bankroll >= 0:
            raise InputError(f"bankroll must be at least 0, not {bankroll}")
        if self.mean <= 0 or not self.stdev:
            return float(self.mean <= 0)
        return math.exp(-2 * self.mean * bankroll / self.stdev**2)

    def to_dict(self, bankroll: float = 1000) -> dict[str, Any]:
        """The figures, ready for JSON."""
        names = [field.name for field in dataclasses.fields(self) if "path" not in field.name]
        names += ["stderr", "score", "score_stderr"]
        return {name: getattr(self, name) for name in names} | {
            "n0": self.n0 if math.isfinite(self.n0) else None,
            "bankroll": bankroll,
            "risk_of_ruin": self.risk_of_ruin(bankroll),
            "rules": dict(vars(self.rules)),
            "bets": list(self.bets),
            "by_true_count": [dict(vars(result)) for result in self.by_true_count],
        }

    def __repr__(self) -> str:
        return (
            f"<{self.agent}: {self.mean:+.5f} ± {self.stderr:.5f} a round, "
            f"SCORE {self.score:.1f}, over {self.rounds:,} rounds>"
        )


class Tally:
    """Sums over rounds, in constant memory."""

    def __init__(self, rounds: Array | None = None, illegal: int = 0) -> None:
        self.sums = np.zeros(2 * COUNT_RANGE + 1, SUMS)
        self.illegal, self.path_rounds = illegal, 0
        self.paths: list[Array] = []
        if rounds is not None:
            self.path_rounds, self.paths = len(rounds), [np.zeros(PATH_POINTS)]
            add_up(rounds, self.sums, self.paths[0])

    @property
    def rounds(self) -> int:
        return int(self.sums["rounds"].sum())

    def add(self, other: "Tally") -> None:
        self.sums = (self.sums.view(float) + other.sums.view(float)).view(SUMS)
        self.illegal += other.illegal
        self.path_rounds = self.path_rounds or other.path_rounds
        if len(self.paths) < MOST_PATHS and other.path_rounds == self.path_rounds:
            self.paths += other.paths

    def evaluation(self, agent: str, rules: Rules, bets: tuple[int, ...], seed: int) -> Evaluation:
        total = {name: float(self.sums[name].sum()) for name in SUMS.names or ()}
        mean, stdev = _moments(self.rounds, total["won"], total["won_squared"])
        flat, flat_stdev = _moments(self.rounds, total["flat"], total["flat_squared"])
        by_count = []
        for true_count, sums in enumerate(self.sums, -COUNT_RANGE):
            if rounds := int(sums["rounds"]):
                edge, spread = _moments(rounds, sums["flat"], sums["flat_squared"])
                bet = float(sums["bets"]) / rounds
                by_count.append(CountResult(true_count, rounds, edge, spread / rounds**0.5, bet))
        return Evaluation(
            agent=agent,
            rules=rules,
            bets=bets,
            seed=seed,
            rounds=self.rounds,
            mean=mean,
            stdev=stdev,
            average_bet=total["bets"] / self.rounds,
            flat_mean=flat,
            flat_stderr=flat_stdev / math.sqrt(self.rounds),
            by_true_count=tuple(by_count),
            illegal_actions=self.illegal,
            path_rounds=self.path_rounds,
            paths=tuple(tuple((path / CHIP).tolist()) for path in self.paths),
        )


def _moments(count: int, total: float, squares: float) -> tuple[float, float]:
    """The mean and standard deviation in chips, from sums in hundredths."""
    variance = max(squares - total**2 / count, 0) / max(count - 1, 1)
    return float(total / count / CHIP), math.sqrt(variance) / CHIP
