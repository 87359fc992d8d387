"""From chunks' sums to figures and their errors, in constant memory.

Every figure is a function of a few totals, and stays the same if they all double. So its variance
is the sum over blocks of (slopes · the block's totals)², where the slopes are the function's: the
delta method. The same holds for a difference between two players, with both players' totals.
"""

import copy
import math

import numpy as np

from agents.evaluation._sums import BINS, SUMS, ChunkSums
from agents.evaluation.results import COUNT_RANGE, CountResult, Difference, Evaluation
from agents.policies.players import Terms
from bjenv.engine.jit import Array
from bjenv.engine.state import CHIP

_MOST_PATHS = 200
_FEWEST_BLOCKS = 10  # with fewer, an error is that of the real results, which can only be too large
_ROUNDS, _STEADY, _STEADY_FLAT, _WON, _WON_SQUARED = range(5)  # the totals; steady is less luck


class Tally:
    def __init__(self) -> None:
        self.illegal = self.path_rounds = 0
        self._paths: list[Array] = []
        self._sums = np.zeros(BINS, SUMS)
        self._blocks = 0
        self._products = np.zeros((10, 10))  # of a block's totals, then the first player's
        self._bin_blocks = np.zeros(BINS)
        self._bin_products = np.zeros((BINS, 5, 5))

    @property
    def rounds(self) -> int:
        return int(self._sums["rounds"].sum())

    def plus(self, chunk: ChunkSums, first_players: ChunkSums) -> "Tally":
        more = copy.copy(self)
        more._add(chunk, first_players)
        return more

    def _add(self, chunk: ChunkSums, first_players: ChunkSums) -> None:
        self._sums = (_plain(self._sums) + _plain(chunk.sums).sum(axis=0)).view(SUMS)[:, 0]
        by_bin = _totals(chunk.sums)
        both = np.hstack([by_bin.sum(axis=1), _totals(first_players.sums).sum(axis=1)])
        # Unlike a BLAS product, these add up in one order on any number of threads.
        self._products = self._products + np.einsum("bi,bj->ij", both, both)
        self._bin_products = self._bin_products + np.einsum("bci,bcj->cij", by_bin, by_bin)
        self._blocks += int(np.count_nonzero(both[:, _ROUNDS]))
        self._bin_blocks = self._bin_blocks + np.count_nonzero(by_bin[..., _ROUNDS], axis=0)
        self.illegal += chunk.illegal
        rounds = int(both[:, _ROUNDS].sum())
        self.path_rounds = self.path_rounds or rounds
        if len(self._paths) < _MOST_PATHS and rounds == self.path_rounds:
            self._paths = [*self._paths, chunk.path]

    def evaluation(
        self, agent: str, terms: Terms, seed: int, raw: bool, first: "Tally"
    ) -> Evaluation:
        whole = _plain(self._sums).sum(axis=0).view(SUMS)[0]
        figures, slopes = self._figures()
        errors = _errors(slopes, self._products[:5, :5])
        stdev, flat_stdev = _stdev(whole, "won"), _stdev(whole, "flat")
        if raw or self._blocks < _FEWEST_BLOCKS:  # beside all the luck, a shoe's edge is nothing
            errors = np.array([math.nan, flat_stdev / math.sqrt(self.rounds), math.nan])
        return Evaluation(
            agent=agent,
            rules=terms.rules,
            bets=terms.bets,
            seed=seed,
            rounds=self.rounds,
            mean=float(figures[0]),
            stderr=float(errors[0]),
            stdev=stdev,
            average_bet=float(whole["bets"]) / self.rounds,
            flat_mean=float(figures[1]),
            flat_stderr=float(errors[1]),
            score_stderr=float(errors[2]),
            by_true_count=tuple(self._by_true_count(raw)),
            illegal_actions=self.illegal,
            path_rounds=self.path_rounds,
            paths=tuple(tuple(path.tolist()) for path in self._paths),
            raw=raw,
            difference=None if first is self else self._difference(first),
        )

    def _figures(self) -> tuple[Array, Array]:
        """The mean, the flat mean and SCORE, and [figure, total]: their slopes."""
        rounds = self.rounds
        _, mean, flat, won, square = _totals(self._sums).sum(axis=0) / rounds
        variance = (square - won**2) * rounds / max(rounds - 1, 1)
        score = 1e6 * mean * abs(mean) / variance if variance > 0 else 0.0
        slopes = np.zeros((3, 5))  # at first, by the totals' averages
        slopes[0, _STEADY] = slopes[1, _STEADY_FLAT] = 1
        if score:
            slopes[2, [_STEADY, _WON, _WON_SQUARED]] = 2 / mean, 2 * won / variance, -1 / variance
            slopes[2] *= score
        slopes[:, _ROUNDS] = -slopes @ [0, mean, flat, won, square]
        return np.array([mean, flat, score]), slopes / rounds

    def _difference(self, first: "Tally") -> Difference:
        (ours, our_slopes), (theirs, their_slopes) = self._figures(), first._figures()
        mean, flat, score = (ours - theirs).tolist()
        errors = _errors(np.hstack([our_slopes, -their_slopes]), self._products).tolist()
        if self._blocks < _FEWEST_BLOCKS:
            errors = [None] * 3
        return Difference(mean, errors[0], flat, errors[1], score, errors[2])

    def _by_true_count(self, raw: bool) -> list[CountResult]:
        results = []
        for place in np.flatnonzero(self._sums["rounds"]).tolist():
            sums = self._sums[place]
            rounds = int(sums["rounds"])
            edge = float(_totals(sums)[_STEADY_FLAT]) / rounds
            error = _stdev(sums, "flat") / math.sqrt(rounds)
            if not raw and self._bin_blocks[place] >= _FEWEST_BLOCKS:
                slopes = np.zeros((1, 5))
                slopes[0, [_ROUNDS, _STEADY_FLAT]] = -edge / rounds, 1 / rounds
                error = float(_errors(slopes, self._bin_products[place])[0])
            bet = float(sums["bets"]) / rounds
            results.append(CountResult(place - COUNT_RANGE, rounds, edge, error, bet))
        return results


def _plain(sums: Array) -> Array:
    """[..., field]"""
    return sums.view(float).reshape(*sums.shape, -1)


def _totals(sums: Array) -> Array:
    """[..., total], in chips."""
    won, flat = sums["won"], sums["flat"]
    chips = [(won - sums["luck"]) / CHIP, (flat - sums["flat_luck"]) / CHIP, won / CHIP]
    return np.stack([sums["rounds"], *chips, sums["won_squared"] / CHIP**2], axis=-1)


def _errors(slopes: Array, products: Array) -> Array:
    return np.array(np.sqrt(np.einsum("fi,ij,fj->f", slopes, products, slopes).clip(0)))


def _stdev(sums: Array, name: str) -> float:
    rounds = sums["rounds"]
    squares = max(sums[f"{name}_squared"] - sums[name] ** 2 / rounds, 0)
    return math.sqrt(squares / max(rounds - 1, 1)) / CHIP
