"""An evaluation's statistics and their standard errors, computed in constant memory.

The rounds of one shoe share its edge, so they are not independent, but blocks of whole shoes are.
As in the method of batch means, the errors come from the variation between blocks. All agents of an
evaluation are dealt the same shoes in each block.

Each statistic is a function of seven totals, so the delta method gives its variance as g' C g,
where g is the function's gradient and C is the covariance of the totals. No statistic changes when
all the totals are scaled alike, so g is orthogonal to them, and C needs no centring: it is the sum
of the outer products of the blocks' totals. A difference between two agents is treated in the same
way, as a function of fourteen totals.
"""

import copy
import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from agents.evaluation.results import (
    COUNT_RANGE,
    CountResult,
    Difference,
    Evaluation,
    Outcomes,
    compute_score,
)
from agents.evaluation.trips import TripModel
from bjenv.config import GameConfig
from bjenv.engine.jit import Array, kernel
from bjenv.engine.state import CHIP, record
from bjenv.game.shoes import rounds_per_shoe

_BINS = 2 * COUNT_RANGE + 1  # one for each true count
_BLOCKS_PER_CHUNK = 32  # at most; the last block takes whatever shoes are left
# Much of a counter's win comes from a few rich shoes, and much of the rest of the noise from rare
# hands. A sample that lacks them has too small a spread. So below these sizes, the errors are those
# of independent real results, which are larger than the true ones.
_MIN_BLOCKS, _MIN_SHOES, _MIN_ROUNDS = 10, 400, 2000
_FEW_ROUNDS = 30
_PATH_POINTS, _MAX_PATHS = 64, 200

_SUMS = record(  # wins are in hundredths of a chip, so the real ones add up exactly
    rounds="f8",
    shoes="f8",  # the shoes that were begun, or with a bankroll the episodes
    played="f8",  # the rounds that were not sat out
    rounds_won="f8",
    rounds_lost="f8",
    bets="f8",
    won="f8",
    won_squared="f8",
    flat="f8",  # the win if every bet had been 1
    flat_squared="f8",
    luck="f8",  # the control variate of `won`
    flat_luck="f8",  # the control variate of `flat`
)

# The totals that the statistics are functions of, as `_totals` orders them.
_TOTALS = 7
_ROUNDS, _PLAYED, _LUCK_FREE, _LUCK_FREE_FLAT, _WON, _WON_SQUARED, _SHOES = range(_TOTALS)
_STATISTICS = 4
_MEAN, _FLAT_MEAN, _SCORE, _TASK_RETURN = range(_STATISTICS)


@dataclass(frozen=True)
class ChunkSums:
    """All that the statistics need of the rounds that one agent played in one chunk."""

    sums: Array  # `_SUMS` records, [block, true-count bin]
    path: Array  # the real cumulative winnings at even intervals
    illegal_actions: int = 0
    final_chips: tuple[float, ...] = ()  # of each episode, if there is a bankroll
    results: Array | None = None  # the `ROUND_RESULT`s, if they are kept for a `TripModel`
    regrets: Array | None = None  # the `sums_by_shoe` of any first moves that were solved
    by_table: tuple["ChunkSums", ...] = ()  # if there are several


def chunk_sums(results: Array, shoes: float) -> ChunkSums:
    """Sum a chunk's `ROUND_RESULT` records, which come from about this many shoes.

    With a bankroll, each episode counts as one shoe.
    """
    sums = np.zeros((_BLOCKS_PER_CHUNK, _BINS), _SUMS)
    path = np.zeros(_PATH_POINTS)
    _sum_rounds(results, math.ceil(shoes / _BLOCKS_PER_CHUNK), sums, path)
    return ChunkSums(sums, path / CHIP)


def combined_sums(tables: list[ChunkSums]) -> ChunkSums:
    """Add up the sums of several tables, so that each block has its share of every one."""
    kept = [table.results for table in tables if table.results is not None]
    results = np.concatenate(kept) if kept else None
    if results is not None:
        results = results[results["shoe"].argsort(kind="stable")]
    return ChunkSums(
        np.sum([_as_floats(table.sums) for table in tables], axis=0).view(_SUMS)[..., 0],
        np.sum([table.path for table in tables], axis=0),
        sum(table.illegal_actions for table in tables),
        results=results,
        regrets=np.concatenate([table.regrets for table in tables]),
        by_table=tuple(tables),
    )


class Accumulator:
    """One agent's running sums over the chunks of an evaluation.

    The baseline is the first agent of the evaluation, from which the others' differences are taken.
    """

    def __init__(self) -> None:
        self._sums = np.zeros(_BINS, _SUMS)
        self._blocks = 0
        self._covariance = np.zeros((2 * _TOTALS, 2 * _TOTALS))  # its totals, then the baseline's
        self._blocks_by_bin = np.zeros(_BINS)
        self._covariance_by_bin = np.zeros((_BINS, _TOTALS, _TOTALS))
        self._illegal_actions = 0
        self._path_rounds = 0
        self._paths: tuple[Array, ...] = ()
        self._final_chips: tuple[tuple[float, ...], ...] = ()  # by chunk
        self._results: tuple[Array, ...] = ()  # by chunk
        self.regrets = np.zeros((0, 3))  # the chunks' `regrets`
        self.by_table: tuple[Accumulator, ...] = ()  # if there are several

    @property
    def rounds(self) -> int:
        return int(self._sums["rounds"].sum())

    def plus(self, chunk: ChunkSums, baseline_chunk: ChunkSums) -> "Accumulator":
        """Return a new accumulator that includes a chunk, given the baseline's sums for it too."""
        updated = copy.copy(self)
        updated._add(chunk, baseline_chunk)
        tables = self.by_table or [Accumulator() for _ in chunk.by_table]
        updated.by_table = tuple(
            map(Accumulator.plus, tables, chunk.by_table, baseline_chunk.by_table)
        )
        return updated

    def evaluation(
        self,
        agent: str,
        config: GameConfig,
        seed: int,
        raw: bool,
        baseline: "Accumulator",
        trip_rounds: int | None = None,
        others: int = 0,
    ) -> Evaluation:
        """Return the results so far, without the regret."""
        overall = _as_floats(self._sums).sum(axis=0).view(_SUMS)[0]
        statistics, gradients = self._statistics(config)
        mean = float(statistics[_MEAN])
        errors = _standard_errors(gradients, self._covariance[:_TOTALS, :_TOTALS])
        shoe_length = np.mean([rounds_per_shoe(rules, others + 1) for rules in config.tables])
        min_rounds = max(_MIN_SHOES * shoe_length, _MIN_ROUNDS)
        is_long = self._blocks >= _MIN_BLOCKS and self.rounds >= min_rounds
        stdev = _stdev(overall["won"], overall["won_squared"], overall["rounds"])
        bets = float(overall["bets"])
        score_slope = 2e6 / stdev**2 if stdev else 0.0  # for each unit of the mean
        # With the luck left in, a shoe's edge is negligible, so the rounds count as independent.
        if raw or not is_long:
            errors[_MEAN] = _independent_stderr(stdev, self.rounds, bets / self.rounds)
            errors[_FLAT_MEAN] = _independent_flat_stderr(overall)
            errors[_SCORE] = score_slope * abs(mean) * errors[_MEAN]
        # SCORE is quadratic in the mean, so its gradient alone would give no error at a mean of 0.
        # With this term, two of its errors span two of the mean's.
        errors[_SCORE] += score_slope * errors[_MEAN] ** 2
        task = config.task
        if task and not is_long:
            episodes = _totals(overall)[_episodes_total(config)]
            errors[_TASK_RETURN] = errors[_MEAN] * self.rounds / episodes
        trips = None
        if trip_rounds:
            results = np.concatenate(self._results)
            trips = TripModel.of(results, trip_rounds, config.bets, mean, stdev)
        won, lost, played = (float(overall[n]) for n in ("rounds_won", "rounds_lost", "played"))
        return Evaluation(
            agent=agent,
            rules=config.rules if len(config.tables) == 1 else None,
            bets=config.bets,
            seed=seed,
            rounds=self.rounds,
            mean=mean,
            stderr=float(errors[_MEAN]),
            stdev=stdev,
            average_bet=bets / (played or 1),
            flat_mean=float(statistics[_FLAT_MEAN]),
            flat_stderr=float(errors[_FLAT_MEAN]),
            score_stderr=float(errors[_SCORE]),
            by_true_count=tuple(self._by_true_count(raw or not is_long)),
            illegal_actions=self._illegal_actions,
            path_rounds=self._path_rounds,
            paths=tuple(tuple(path.tolist()) for path in self._paths),
            raw=raw,
            played_share=played / self.rounds,
            outcomes=Outcomes(*(n / (played or 1) for n in (won, played - won - lost, lost))),
            final_chips=tuple(itertools.chain.from_iterable(self._final_chips)),
            difference=None if baseline is self else self._difference(baseline, config, is_long),
            others=others,
            task=task,
            task_return=float(statistics[_TASK_RETURN]) if task else None,
            task_return_stderr=float(errors[_TASK_RETURN]) if task else None,
            _trips=trips,
        )

    def _add(self, chunk: ChunkSums, baseline_chunk: ChunkSums) -> None:
        """Add a chunk. No array is changed in place, because `plus` makes only a shallow copy."""
        self._sums = (_as_floats(self._sums) + _as_floats(chunk.sums).sum(axis=0)).view(_SUMS)[:, 0]
        by_bin = _totals(chunk.sums)  # [block, bin, total]
        paired = np.hstack([by_bin.sum(axis=1), _totals(baseline_chunk.sums).sum(axis=1)])
        # Unlike a BLAS product, einsum adds in the same order with any number of threads.
        self._covariance = self._covariance + np.einsum("bi,bj->ij", paired, paired)
        products_by_bin = np.einsum("bci,bcj->cij", by_bin, by_bin)
        self._covariance_by_bin = self._covariance_by_bin + products_by_bin
        self._blocks += int(np.count_nonzero(paired[:, _ROUNDS]))
        self._blocks_by_bin = self._blocks_by_bin + np.count_nonzero(by_bin[..., _PLAYED], axis=0)
        self._illegal_actions += chunk.illegal_actions
        if chunk.final_chips:
            self._final_chips += (chunk.final_chips,)
        if chunk.results is not None:
            self._results += (chunk.results,)
        if chunk.regrets is not None:
            self.regrets = np.concatenate([self.regrets, chunk.regrets])
        rounds = int(paired[:, _ROUNDS].sum())
        self._path_rounds = self._path_rounds or rounds
        # Chunks of whole shoes or episodes differ a little in length.
        if len(self._paths) < _MAX_PATHS and math.isclose(rounds, self._path_rounds, rel_tol=0.01):
            self._paths += (chunk.path,)

    def _statistics(self, config: GameConfig) -> tuple[Array, Array]:
        """Return the statistics and their gradients, [statistic, total]."""
        rounds = self.rounds
        averages = _totals(self._sums).sum(axis=0) / rounds
        _, played, mean, flat, won, won_squared, _ = averages
        played = played or 1
        variance = (won_squared - won**2) * rounds / max(rounds - 1, 1)
        score = compute_score(mean, variance)
        # These gradients are with respect to the averages, until they are divided by `rounds`.
        gradients = np.zeros((_STATISTICS, _TOTALS))
        gradients[_MEAN, _LUCK_FREE] = 1
        gradients[_FLAT_MEAN, _LUCK_FREE_FLAT] = 1 / played
        gradients[_FLAT_MEAN, _PLAYED] = -flat / played**2
        if score:
            gradients[_SCORE, _LUCK_FREE] = score * (2 / mean)
            gradients[_SCORE, _WON] = score * (2 * won / variance)
            gradients[_SCORE, _WON_SQUARED] = score * (-1 / variance)
        task_return = 0.0
        if config.task:
            episodes = averages[_episodes_total(config)]
            task_return = (mean - config.risk_aversion / 2 * won_squared) / episodes
            gradients[_TASK_RETURN, _LUCK_FREE] = 1 / episodes
            gradients[_TASK_RETURN, _WON_SQUARED] = -config.risk_aversion / 2 / episodes
            gradients[_TASK_RETURN, _episodes_total(config)] = -task_return / episodes
        gradients[:, _ROUNDS] -= gradients @ averages  # which makes them orthogonal to the totals
        return np.array([mean, flat / played, score, task_return]), gradients / rounds

    def _difference(self, baseline: "Accumulator", config: GameConfig, is_long: bool) -> Difference:
        statistics, gradients = self._statistics(config)
        baseline_statistics, baseline_gradients = baseline._statistics(config)
        values = (statistics - baseline_statistics).tolist()
        errors: list[float | None] = [None] * _STATISTICS
        if is_long:
            paired_gradients = np.hstack([gradients, -baseline_gradients])
            errors = _standard_errors(paired_gradients, self._covariance).tolist()
        return Difference(
            mean=values[_MEAN],
            stderr=errors[_MEAN],
            flat_mean=values[_FLAT_MEAN],
            flat_stderr=errors[_FLAT_MEAN],
            score=values[_SCORE],
            score_stderr=errors[_SCORE],
            task_return=values[_TASK_RETURN] if config.task else None,
            task_return_stderr=errors[_TASK_RETURN] if config.task else None,
        )

    def _by_true_count(self, as_independent: bool) -> list[CountResult]:
        results = []
        for index in np.flatnonzero(self._sums["rounds"]).tolist():
            sums = self._sums[index]
            rounds = int(sums["rounds"])
            played = int(sums["played"]) or 1
            edge = float(_totals(sums)[_LUCK_FREE_FLAT]) / played
            if as_independent or self._blocks_by_bin[index] < _MIN_BLOCKS:
                error = _independent_flat_stderr(sums)
            else:
                gradient = np.zeros(_TOTALS)
                gradient[_LUCK_FREE_FLAT] = 1 / played
                gradient[_PLAYED] = -edge / played
                error = float(_standard_errors(gradient[None], self._covariance_by_bin[index])[0])
            average_bet = float(sums["bets"]) / played
            results.append(CountResult(index - COUNT_RANGE, rounds, edge, error, average_bet))
        return results


@kernel
def _sum_rounds(results: Array, shoes_per_block: int, sums: Array, path: Array) -> None:
    """Add each round to `sums`, [block, bin], and write the cumulative winnings into `path`."""
    winnings, start, block, shoe = 0.0, 0, 0, -1
    for point in range(len(path)):
        stop = (point + 1) * len(results) // len(path)
        for result in results[start:stop]:
            if result.shoe >= (block + 1) * shoes_per_block and block < len(sums) - 1:
                block += 1
            true_count = min(max(result.true_count, -COUNT_RANGE), COUNT_RANGE)
            cell = sums[block, true_count + COUNT_RANGE]
            flat = np.float64(result.won)
            luck = np.float64(result.luck) * CHIP
            bet = np.float64(result.bet)
            if result.spots > 1:  # several spots count as one bet of their total
                flat /= result.spots
                luck /= result.spots
                bet *= result.spots
            cell.rounds += 1
            cell.shoes += result.shoe != shoe
            shoe = result.shoe
            cell.played += result.bet > 0
            cell.rounds_won += result.bet > 0 and result.won > 0
            cell.rounds_lost += result.bet > 0 and result.won < 0
            cell.bets += bet
            cell.won += flat * bet
            cell.won_squared += (flat * bet) ** 2
            cell.flat += flat
            cell.flat_squared += flat**2
            if luck:
                cell.luck += luck * bet
                cell.flat_luck += luck
            winnings += flat * bet
        path[point] = winnings
        start = stop


def _as_floats(sums: Array) -> Array:
    """View `_SUMS` records as floats, with shape [..., field]."""
    return sums.view(float).reshape(*sums.shape, -1)


def _totals(sums: Array) -> Array:
    """Return the seven totals of `_SUMS` records, in chips, with shape [..., total]."""
    totals = [
        sums["rounds"],
        sums["played"],
        (sums["won"] - sums["luck"]) / CHIP,
        (sums["flat"] - sums["flat_luck"]) / CHIP,
        sums["won"] / CHIP,
        sums["won_squared"] / CHIP**2,
        sums["shoes"],
    ]
    return np.stack(totals, axis=-1)


def _episodes_total(config: GameConfig) -> int:
    """Return the index of the total that counts a task's episodes."""
    return _ROUNDS if config.episode == "round" else _SHOES


def _standard_errors(gradients: Array, covariance: Array) -> Array:
    """Apply the delta method to each row of `gradients`."""
    variances = np.einsum("fi,ij,fj->f", gradients, covariance, gradients)
    return np.array(np.sqrt(variances.clip(0)))


def _independent_flat_stderr(sums: Array) -> float:
    """Return the standard error of the real flat mean, taking the rounds to be independent."""
    played = sums["played"] or 1
    return _independent_stderr(_stdev(sums["flat"], sums["flat_squared"], played), played, 1)


def _independent_stderr(stdev: float, rounds: Any, bet: float) -> float:
    """A few rounds can agree by chance, so their spread is taken to be at least one bet."""
    return (max(stdev, bet) if rounds < _FEW_ROUNDS else stdev) / math.sqrt(rounds)


def _stdev(total: Array, total_squared: Array, n: Array | int) -> float:
    """Return the sample standard deviation, in chips, from the sums of `n` wins and squares."""
    n = n or 1
    squared_deviations = max(total_squared - total**2 / n, 0)
    return math.sqrt(squared_deviations / max(n - 1, 1)) / CHIP
