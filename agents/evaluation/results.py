"""The results of an evaluation."""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from agents.evaluation.systems import BettingSystem
from agents.evaluation.trips import Trip, TripModel
from bjenv import checks
from bjenv.checks import InputError
from bjenv.game.money import smallest_nonzero_bet
from bjenv.game.rules import Rules
from bjenv.solver.values import edge_off_the_top

COUNT_RANGE = 10  # true counts beyond this share the outermost bins


@dataclass(frozen=True)
class CountResult:
    """The results of the rounds that began at one true count.

    Attributes:
        true_count: The true count before the deal, rounded down. The results at -10 and 10 include
            all counts beyond them.
        rounds: The number of such rounds, including those that were sat out.
        edge: The mean win per unit bet, or 0 if every round was sat out.
        stderr: The standard error of `edge`.
        average_bet: The mean bet of the rounds that were played.
    """

    true_count: int
    rounds: int
    edge: float
    stderr: float
    average_bet: float


@dataclass(frozen=True, eq=False)
class Outcomes(Mapping[str, float]):
    """The shares of the played rounds by their net result, as attributes and as a mapping.

    Attributes:
        won: The share with a net win.
        pushed: The share that broke even, as when one split hand wins and the other loses.
        lost: The share with a net loss, which includes surrenders.
    """

    won: float = 0.0
    pushed: float = 0.0
    lost: float = 0.0

    def __getitem__(self, name: str) -> float:
        return float(vars(self)[name])

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))


@dataclass(frozen=True)
class Difference:
    """An agent's results minus those of the first agent in its list, on the same shoes.

    The standard errors are those of paired differences. They are None if too few shoes were played
    to estimate them.

    Attributes:
        mean: The difference in the mean win per round.
        stderr: The standard error of `mean`.
        flat_mean: The difference in the mean win with every bet 1.
        flat_stderr: The standard error of `flat_mean`.
        score: The difference in SCORE.
        score_stderr: The standard error of `score`.
        task_return: The difference in the task's return, or None if there was no task.
        task_return_stderr: The standard error of `task_return`.
    """

    mean: float
    stderr: float | None
    flat_mean: float
    flat_stderr: float | None
    score: float
    score_stderr: float | None
    task_return: float | None = None
    task_return_stderr: float | None = None


@dataclass(frozen=True)
class Evaluation:
    """An agent's results, as `agents.evaluate` returns them.

    Amounts are per round, in the units of `bets`. Unless `raw` is true, a control variate has
    removed the luck of the cards from the means. `stdev` and `paths` always describe the real
    results.

    Attributes:
        agent: The agent's name.
        rules: The table's rules, or None for the transfer task, which has several tables.
        bets: The amounts that the agent could bet.
        seed: The seed of the shoes.
        rounds: The number of rounds, including those that were sat out.
        mean: The mean win.
        stdev: The standard deviation of one round's win.
        average_bet: The mean bet of the rounds that were played, over all of the agent's spots.
        flat_mean: The mean win of the rounds that were played, had every bet been 1.
        flat_stderr: The standard error of `flat_mean`.
        by_true_count: A `CountResult` for each true count that came up, in ascending order.
        illegal_actions: The number of illegal actions, which the environment replaced.
        path_rounds: The number of rounds that each of `paths` covers.
        paths: The cumulative winnings at even intervals, for each of up to 200 separate runs.
        regret: The expected value lost in a round, per unit bet, by first moves that differ from
            the solver's, on a sample of shoes or rounds. It omits insurance, and is None if it was
            not measured.
        regret_stderr: The standard error of `regret`, or None if it is unknown.
        stderr: The standard error of `mean`.
        score_stderr: The standard error of `score`.
        raw: Whether the means are plain sample means, with the luck left in.
        difference: The `Difference` from the first agent of a list, or None for that agent.
        played_share: The share of the rounds that were played, and not sat out.
        final_chips: The chips at the end of each episode, if there was a bankroll.
        others: The number of other players at the table.
        task: The name of the benchmark task that was played, or None.
        task_return: The mean return of an episode of that task, which is its score.
        task_return_stderr: The standard error of `task_return`.
        privileged: Whether the agent observed more than the task shows.
        outcomes: The `Outcomes`: the shares of the played rounds that were won, pushed and lost.
        by_table: For the transfer task, an `Evaluation` at each of its tables.
        training_rewards: What trained a weights file: "plain" or "luck-free" rewards, or "shaped"
            ones, which releases before 0.3 built from optimal values. Otherwise None.
        prompts: For a language model, the number of chats that it was sent. Otherwise None.
        unreadable_share: The share of its replies that named no action, cached ones included.
    """

    agent: str
    rules: Rules | None
    bets: tuple[int, ...]
    seed: int
    rounds: int
    mean: float
    stdev: float
    average_bet: float
    flat_mean: float
    flat_stderr: float
    by_true_count: tuple[CountResult, ...]
    illegal_actions: int
    path_rounds: int
    paths: tuple[tuple[float, ...], ...]
    stderr: float
    score_stderr: float
    regret: float | None = None
    regret_stderr: float | None = None
    raw: bool = True
    difference: Difference | None = dataclasses.field(default=None, compare=False)
    played_share: float = 1.0
    final_chips: tuple[float, ...] = ()
    others: int = 0
    _trips: TripModel | None = dataclasses.field(default=None, compare=False)
    task: str | None = None
    task_return: float | None = None
    task_return_stderr: float | None = None
    privileged: bool = False
    outcomes: Outcomes = dataclasses.field(default_factory=Outcomes, hash=False)
    by_table: tuple["Evaluation", ...] = ()
    training_rewards: str | None = None
    prompts: int | None = None
    unreadable_share: float | None = None

    def __repr__(self) -> str:
        if self.task:
            return (
                f"<{self.agent}: return {self.task_return:+.5f} ± {self.task_return_stderr:.5f} "
                f"on the {self.task} task, over {self.rounds:,} rounds>"
            )
        return (
            f"<{self.agent}: {self.mean:+.5f} ± {self.stderr:.5f} a round, "
            f"SCORE {self.score:.1f}, over {self.rounds:,} rounds>"
        )

    @property
    def edge_off_the_top(self) -> float | None:
        """The player's exact edge off a full shoe with best play, or None for several tables."""
        return None if self.rules is None else edge_off_the_top(self.rules)

    @property
    def score(self) -> float:
        """SCORE, which is a million times mean² ÷ variance, with the sign of the mean."""
        return compute_score(self.mean, self.stdev**2)

    @property
    def n0(self) -> float:
        """The rounds until the expected win is one standard deviation. It is inf with no edge."""
        return (self.stdev / self.mean) ** 2 if self.mean > 0 else math.inf

    @property
    def final_chips_mean(self) -> float | None:
        """The mean of `final_chips`, with their luck left in, or None if there was no bankroll."""
        return float(np.mean(self.final_chips)) if self.final_chips else None

    @property
    def final_chips_stderr(self) -> float | None:
        """The standard error of `final_chips_mean`, or None for fewer than two episodes."""
        episodes = len(self.final_chips)
        return float(np.std(self.final_chips, ddof=1)) / episodes**0.5 if episodes > 1 else None

    @property
    def ruin(self) -> float | None:
        """The share of episodes that ended unable to bet, or None if there was no bankroll."""
        min_bet = smallest_nonzero_bet(self.bets)
        ruined = [chips < min_bet for chips in self.final_chips]
        return sum(ruined) / len(ruined) if ruined else None

    @property
    def ruin_stderr(self) -> float | None:
        """The standard error of `ruin`, or None if there was no bankroll."""
        if self.ruin is None:
            return None
        # As Agresti and Coull do, add two of each outcome, or a share of 0 would have no error.
        episodes = len(self.final_chips) + 4
        share = (self.ruin * len(self.final_chips) + 2) / episodes
        return math.sqrt(share * (1 - share) / episodes)

    def risk_of_ruin(self, bankroll: float) -> float:
        """Estimate the probability of ever losing a bankroll, by the diffusion approximation.

        Args:
            bankroll: The chips at the start, in the units of `bets`.

        Returns:
            exp(-2 × mean × bankroll ÷ variance), or 1 if the mean is not positive.
        """
        _check_bankroll(bankroll)
        if self.mean <= 0:
            return 1.0
        return math.exp(-2 * self.mean * bankroll / self.stdev**2) if self.stdev else 0.0

    def bankroll_for_risk(self, risk: float) -> float:
        """Return the bankroll whose `risk_of_ruin` is this risk.

        Args:
            risk: The probability of ever losing the bankroll, such as 0.05.

        Returns:
            The bankroll in the units of `bets`, or inf if the mean is not positive.
        """
        if not (checks.is_number(risk) and 0 < risk < 1):
            raise InputError(f"risk must be between 0 and 1, not {checks.short_repr(risk)}")
        return required_bankroll(self.mean, self.stdev**2, risk)

    def trip(self, bankroll: float, **system: Any) -> Trip:
        """Simulate trips of the `trip_rounds` that were given to `evaluate`.

        Args:
            bankroll: The chips at the start of a trip, in the units of `bets`.
            **system: A betting system. The player leaves on being `stop_loss` behind or `win_goal`
                ahead. A `progression` replaces the agent's bets, from the smallest up to `max_bet`.
                It is "martingale", "paroli", "dalembert" or "fibonacci".
        """
        if self._trips is None:
            raise InputError("the risk of a trip needs its length: pass trip_rounds= to evaluate")
        _check_bankroll(bankroll)
        return self._trips.simulate(float(bankroll), BettingSystem(**system))[0]

    def trip_ruin(self, bankroll: float) -> float:
        """Return the `ruin` of a `trip` from this `bankroll`."""
        return self.trip(bankroll).ruin

    def to_dict(
        self,
        bankroll: float = 1000,
        rounds_per_hour: float = 100,
        risk: float | None = None,
        **system: Any,
    ) -> dict[str, Any]:
        """Return the results as `bjenv evaluate --json` prints them.

        Args:
            bankroll: The bankroll for "risk_of_ruin" and "trip_ruin".
            rounds_per_hour: The speed of play, for the hourly figures.
            risk: The risk of ruin for "bankroll_for_risk", which is left out without one.
            **system: The trip's betting system, as for `trip`.

        Returns:
            The attributes and properties other than `paths` and `path_rounds`, the arguments,
            "risk_of_ruin", "per_hour", "per_hour_stderr", "stdev_per_hour" and "n0_hours". With
            `trip_rounds`, it has each field of the `Trip`, as "trip_ruin" and so on. An infinite
            figure is None.
        """
        names = [name for name in vars(self) if name not in ("path_rounds", "paths", "_trips")]
        names += ["score", "edge_off_the_top", "ruin", "ruin_stderr"]
        names += ["final_chips_mean", "final_chips_stderr"]
        fields = {name: getattr(self, name) for name in names}
        if risk is not None:
            needed = self.bankroll_for_risk(risk)
            fields |= {"risk": risk, "bankroll_for_risk": needed if self.mean > 0 else None}
        if self._trips or any(system.values()):
            trip = self.trip(bankroll, **system)
            fields |= {f"trip_{name}": value for name, value in vars(trip).items()}
        tables = [each.to_dict(bankroll, rounds_per_hour, risk, **system) for each in self.by_table]
        return fields | {
            "outcomes": dict(self.outcomes),
            "n0": self.n0 if math.isfinite(self.n0) else None,
            "bankroll": bankroll,
            "risk_of_ruin": self.risk_of_ruin(bankroll),
            "rounds_per_hour": rounds_per_hour,
            "per_hour": self.mean * rounds_per_hour,
            "per_hour_stderr": self.stderr * rounds_per_hour,
            "stdev_per_hour": self.stdev * math.sqrt(rounds_per_hour),
            "n0_hours": self.n0 / rounds_per_hour if math.isfinite(self.n0) else None,
            "rules": self.rules and dict(vars(self.rules)),
            "by_table": tables,
            "bets": list(self.bets),
            "final_chips": list(self.final_chips),
            "difference": self.difference and dict(vars(self.difference)),
            "by_true_count": [dict(vars(result)) for result in self.by_true_count],
        }


def compute_score(mean: float, variance: float) -> float:
    return 1e6 * mean * abs(mean) / variance if variance > 0 else 0.0


def required_bankroll(mean: float, variance: float, risk: float) -> float:
    """Return the bankroll with this risk of ruin, given the mean and variance of a round's win."""
    return -math.log(risk) * variance / (2 * mean) if mean > 0 else math.inf


def trip_model(result: Evaluation) -> TripModel | None:
    """Return the `TripModel`, or None if `evaluate` had no `trip_rounds`. For internal use."""
    return result._trips


def _check_bankroll(bankroll: float) -> None:
    if not bankroll >= 0:  # NaN is refused too
        raise InputError(f"bankroll must be at least 0, not {bankroll}")
