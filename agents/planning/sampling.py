"""The simulations that planning rests on, and the bet ramps that their results suggest.

`Sampler` plays rounds to record a player's decisions, with the advisor's value for each move, and
to measure the edge at each count. `ramp_candidates` turns those edges into bet ramps.
"""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from agents.policies.agent import Agent, ramp_thresholds
from agents.policies.decisions import new_decisions, to_masks, unseen_in
from agents.registry import load
from agents.simulator.kernel import RECORDED_DECISION
from agents.simulator.run import Stream, chunk_keys, simulate
from agents.strategy.agent import StrategyAgent, basic_policy
from agents.workers import open_workers
from bjenv.engine.jit import Array
from bjenv.engine.state import CHIP, INSURE
from bjenv.game.rules import Rules
from bjenv.solver.deals import basic_value_estimates

INSURANCE_ROW = 0  # stands for the hand in an insurance decision; no real hand has this row
_CHUNK_ROUNDS = 50_000
_DECISIONS_PER_SPOT = 3  # the buffer's size for each round, far above any strategy's average
_EDGE_BIN_WIDTH = 0.001  # for the advisor's estimates of the edge
_TAIL_QUANTILES = (0.001, 0.999)  # the bins beyond these are too rare to be measured apart
_NUM_BET_SCALES = 600

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class DecisionSample:
    """The decisions that a player made over many rounds. Each array has an entry for each one."""

    rounds: int  # how many were played
    rows: Array  # the hand's chart row, or `INSURANCE_ROW`
    ups: Array
    legal: Array  # as bits
    moves: Array  # the move that was made
    values: Array  # the advisor's, [decision, move]; an illegal move has -inf
    counts: Array  # the player's count at the decision
    bets: Array  # on the spot
    betting_counts: Array  # the player's count before the round was dealt


@dataclass(frozen=True)
class EdgeTable:
    """The results of flat bets, binned by the count or the advisor's edge before the deal."""

    bins: Array  # ascending lower bounds: counts, or edges in thousandths; the ends take the tails
    frequencies: Array  # the share of the rounds in each bin
    edges: Array  # the mean win per unit bet, with the control variate subtracted
    mean_squares: Array  # of the win


@dataclass(frozen=True, eq=False)
class RampCandidate:
    """A bet for each bin of an `EdgeTable`, and the mean and the variance of a round's win."""

    bets: Array
    mean: float
    variance: float


@dataclass(frozen=True)
class Sampler:
    """Plays seeded rounds at one table in the compiled simulator, beside `others` other players."""

    rules: Rules
    seed: int = 0
    others: int = 0
    workers: int | None = None

    def decisions(self, agent: StrategyAgent, rounds: int) -> DecisionSample:
        """Play rounds with an agent, and record each decision with the advisor's values.

        The rounds are rounded down to whole chunks, but to at least one.
        """
        advisor, counting, spots = self._advisor, agent.strategy.counting, agent.strategy.max_spots

        def play_chunk(index: int) -> list[Array]:
            buffer = np.zeros(_DECISIONS_PER_SPOT * spots * _CHUNK_ROUNDS, RECORDED_DECISION)
            results, shoes = self._simulate(agent, index, decisions=buffer)
            recorded = buffer[buffer["legal"] > 0]
            unseen = unseen_in(recorded)
            decisions = new_decisions(unseen)
            for name in ("row", "up", "legal"):
                decisions[name] = recorded[name]
            values = np.where(to_masks(decisions), advisor.move_scores(decisions), -np.inf)
            is_insurance = recorded["legal"] >> INSURE & 1
            return [  # the arrays of a `DecisionSample`
                np.where(is_insurance, INSURANCE_ROW, recorded["row"]).astype(np.int64),
                *(recorded[name].astype(np.int64) for name in ("up", "legal", "move")),
                values.astype(np.float32),
                counting.estimate_batch(self.rules.decks, unseen),
                results["bet"][recorded["round"]],
                counting.estimate_batch(self.rules.decks, shoes)[recorded["round"]],
            ]

        chunks = self._run_chunks(play_chunk, rounds)
        arrays = map(np.concatenate, zip(*chunks, strict=True))
        return DecisionSample(len(chunks) * _CHUNK_ROUNDS, *arrays)

    def edges_by_count(self, agent: StrategyAgent, rounds: int) -> EdgeTable:
        """Measure the edge at each whole count, for an agent that always bets 1."""
        counts = functools.partial(agent.strategy.counting.estimate_batch, self.rules.decks)
        return self._edge_table(agent, counts, rounds)

    def advisor_edges(self, rounds: int) -> EdgeTable:
        """Measure the advisor's actual edge, binned by its predicted edge in steps of 0.001."""

        def scaled_estimates(shoes: Array) -> Array:
            edges = self._advisor.edges(shoes)
            assert edges is not None
            return edges / _EDGE_BIN_WIDTH

        return self._edge_table(self._advisor, scaled_estimates, rounds)

    @functools.cached_property
    def _advisor(self) -> Agent:
        return load("advisor", self.rules, bets=[1])

    def _edge_table(self, agent: Agent, key: Callable[[Array], Array], rounds: int) -> EdgeTable:
        """Bin the rounds by `key` of the unseen cards before the deal, rounded down."""
        estimates = basic_value_estimates(self.rules)

        def play_chunk(index: int) -> Array:
            results, shoes = self._simulate(agent, index, estimates=estimates)
            bins, inverse = np.unique(np.floor(key(shoes)), return_inverse=True)
            won = results["won"] / CHIP
            sums = [np.bincount(inverse, x) for x in (None, won - results["luck"], won**2)]
            return np.stack([bins, *sums])

        # Each of these has an entry for each bin of each chunk.
        chunk_bins, chunk_rounds, chunk_won, chunk_squares = np.hstack(
            self._run_chunks(play_chunk, rounds)
        )
        order = chunk_bins.argsort()
        cumulative_share = chunk_rounds[order].cumsum() / chunk_rounds.sum()
        low, high = chunk_bins[order[np.searchsorted(cumulative_share, _TAIL_QUANTILES)]]
        bins, inverse = np.unique(chunk_bins.clip(low, high), return_inverse=True)
        n, won, squares = (
            np.bincount(inverse, x) for x in (chunk_rounds, chunk_won, chunk_squares)
        )
        return EdgeTable(bins, n / n.sum(), won / n, squares / n)

    def _simulate(self, agent: Agent, chunk_index: int, **options: Any) -> tuple[Array, Array]:
        """Return a chunk's results, and the unseen cards before each of its rounds."""
        shoes = np.zeros((_CHUNK_ROUNDS, 10), np.int16)
        policy = agent.simulator_policy()
        assert policy is not None
        results = simulate(
            self.rules,
            policy,
            chunk_keys(Stream.SAMPLING, self.seed, chunk_index),
            _CHUNK_ROUNDS,
            agent.bet_ramp(),
            shoes=shoes,
            others=self.others,
            others_policy=basic_policy(self.rules),
            **options,
        )
        return results, shoes

    def _run_chunks(self, play_chunk: Callable[[int], _Result], rounds: int) -> list[_Result]:
        num_chunks = max(rounds // _CHUNK_ROUNDS, 1)
        jobs = (functools.partial(play_chunk, index) for index in range(num_chunks))
        with open_workers(self.workers, None) as pool:
            return list(pool.run(jobs))


def bet_steps(min_bet: int, max_bet: int) -> list[int]:
    """Return bets within the limits from 1, 2, ... 10, 15, ... 100, 125, ... 1000, 1250, ..."""
    amounts = [min_bet]
    while amounts[-1] < max_bet:
        last = amounts[-1]
        power = 10 ** (len(str(last)) - 1)
        step = {1: 1, 10: 5}.get(power, power // 4)
        amounts.append(min(last - last % step + step, max_bet))
    return amounts


def ramp_candidates(table: EdgeTable, amounts: list[int]) -> Iterator[RampCandidate]:
    """Yield ramps that bet the amount nearest to a multiple of the edge, for many multiples.

    Betting in proportion to the edge gives the highest mean for a given variance.
    """
    allowed = np.array(amounts, float)
    midpoints = ramp_thresholds(allowed, scale=1)
    edges = _isotonic_regression(table.edges, table.frequencies)  # so that no bet ever steps down
    for scale in np.geomspace(allowed[allowed > 0][0], allowed[-1] * 1e5, _NUM_BET_SCALES):
        bets = allowed[np.searchsorted(midpoints, scale * edges)]
        if bets.any():
            mean = float(table.frequencies @ (bets * table.edges))
            mean_square = float(table.frequencies @ (bets**2 * table.mean_squares))
            yield RampCandidate(bets, mean, mean_square - mean**2)


def _isotonic_regression(values: Array, weights: Array) -> Array:
    """Return the nearest non-decreasing sequence, by pooling adjacent violators."""
    pools: list[tuple[float, float, int]] = []  # the mean, weight and size of each
    for mean, weight in zip(values.tolist(), weights.tolist(), strict=True):
        size = 1
        while pools and pools[-1][0] > mean:
            last_mean, last_weight, last_size = pools.pop()
            mean = (last_mean * last_weight + mean * weight) / (last_weight + weight)
            weight += last_weight
            size += last_size
        pools.append((mean, weight, size))
    means, _, sizes = zip(*pools, strict=True)
    return np.repeat(means, sizes)
