"""Sums over a chunk's rounds, by block of shoes and by true count.

The rounds of one shoe share its edge, so they are not independent, but blocks of whole shoes are.
Errors come from how blocks differ. Every player of a chunk gets the same shoes in each block.

From chunks' sums to figures and their errors, in constant memory.

Every figure is a function of a few totals, and stays the same if they all double. So its variance
is the sum over blocks of (slopes · the block's totals)², where the slopes are the function's: the
delta method. The same holds for a difference between two players, with both players' totals.
"""

import copy
import itertools
import math
from dataclasses import dataclass

import numpy as np

from agents.evaluation.results import COUNT_RANGE, CountResult, Difference, Evaluation, TripModel
from agents.policies.config import GameConfig
from bjenv.engine.jit import Array, kernel
from bjenv.engine.state import CHIP, record
from bjenv.game.money import smallest_nonzero_bet
from bjenv.game.rules import Rules
from bjenv.game.shoes import rounds_per_shoe

BINS, PATH_POINTS = 2 * COUNT_RANGE + 1, 64
_BLOCKS = 32  # in a chunk, at most; the last takes whatever shoes are left

SUMS = record(  # results are in hundredths, so the real ones add up exactly
    rounds="f8",
    played="f8",  # the others were sat out
    bets="f8",
    won="f8",
    won_squared="f8",
    flat="f8",  # as if every bet had been 1
    flat_squared="f8",
    luck="f8",
    flat_luck="f8",
)


@dataclass(frozen=True)
class ChunkSums:
    sums: Array  # [block, bin]
    path: Array  # the real winnings at even intervals
    illegal: int
    final_chips: tuple[float, ...]  # of each episode, if there is a bankroll
    stretches: Array | None = None  # for trips


def chunk_sums(
    rules: Rules,
    rounds: Array,
    illegal: int = 0,
    final_chips: tuple[float, ...] = (),
    seats: int = 1,
) -> ChunkSums:
    """With a bankroll, a whole episode counts as a shoe."""
    shoes = len(final_chips) or len(rounds) / rounds_per_shoe(rules, seats)
    shoes_in_a_block = math.ceil(shoes / _BLOCKS)
    sums, path = np.zeros((_BLOCKS, BINS), SUMS), np.zeros(PATH_POINTS)
    _add_up(rounds, shoes_in_a_block, sums, path)
    return ChunkSums(sums, path / CHIP, illegal, final_chips)


@kernel
def _add_up(rounds: Array, shoes_in_a_block: int, sums: Array, path: Array) -> None:
    total, start, block = 0.0, 0, 0
    for point in range(len(path)):
        stop = (point + 1) * len(rounds) // len(path)
        for result in rounds[start:stop]:
            if result.shoe >= (block + 1) * shoes_in_a_block and block < len(sums) - 1:
                block += 1
            bin_ = sums[block, min(max(result.true_count, -COUNT_RANGE), COUNT_RANGE) + COUNT_RANGE]
            flat, bet = np.float64(result.won), np.float64(result.bet)
            luck = np.float64(result.luck) * CHIP
            if result.spots > 1:
                flat, luck, bet = flat / result.spots, luck / result.spots, bet * result.spots
            bin_.rounds += 1
            bin_.played += result.bet > 0
            bin_.bets += bet
            bin_.won += flat * bet
            bin_.won_squared += (flat * bet) ** 2
            bin_.flat += flat
            bin_.flat_squared += flat**2
            bin_.luck += luck * bet
            bin_.flat_luck += luck
            total += flat * bet
        path[point], start = total, stop


_MOST_PATHS = 200
_FEWEST_BLOCKS = 10  # with fewer, an error is that of the real results, which can only be too large
_TOTALS = 6  # steady is less luck
_ROUNDS, _PLAYED, _STEADY, _STEADY_FLAT, _WON, _WON_SQUARED = range(_TOTALS)


class Accumulator:
    def __init__(self) -> None:
        self.illegal = self.path_rounds = 0
        self._paths: list[Array] = []
        self._final_chips: tuple[tuple[float, ...], ...] = ()  # by chunk
        self._stretches: tuple[Array, ...] = ()  # by chunk
        self._sums = np.zeros(BINS, SUMS)
        self._blocks = 0
        self._products = np.zeros((2 * _TOTALS,) * 2)  # of a block's totals, then the first's
        self._bin_blocks = np.zeros(BINS)
        self._bin_products = np.zeros((BINS, _TOTALS, _TOTALS))

    @property
    def rounds(self) -> int:
        return int(self._sums["rounds"].sum())

    def plus(self, chunk: ChunkSums, first_players: ChunkSums) -> "Accumulator":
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
        self._bin_blocks = self._bin_blocks + np.count_nonzero(by_bin[..., _PLAYED], axis=0)
        self.illegal += chunk.illegal
        if chunk.final_chips:
            self._final_chips += (chunk.final_chips,)
        if chunk.stretches is not None:
            self._stretches += (chunk.stretches,)
        rounds = int(both[:, _ROUNDS].sum())
        self.path_rounds = self.path_rounds or rounds
        if len(self._paths) < _MOST_PATHS and rounds == self.path_rounds:
            self._paths = [*self._paths, chunk.path]

    def evaluation(
        self,
        agent: str,
        config: GameConfig,
        seed: int,
        raw: bool,
        first: "Accumulator",
        trip_rounds: int | None = None,
    ) -> Evaluation:
        whole = _plain(self._sums).sum(axis=0).view(SUMS)[0]
        figures, slopes = self._figures()
        errors = _errors(slopes, self._products[:_TOTALS, :_TOTALS])
        stdev, flat_stdev = _stdev(whole, "won", "rounds"), _stdev(whole, "flat", "played")
        if raw or self._blocks < _FEWEST_BLOCKS:  # beside all the luck, a shoe's edge is nothing
            errors = np.array([math.nan, flat_stdev / math.sqrt(whole["played"] or 1), math.nan])
        trips = None
        if trip_rounds:
            stretches, least = np.concatenate(self._stretches), smallest_nonzero_bet(config.bets)
            trips = TripModel(trip_rounds, stretches, float(figures[0]), least)
        return Evaluation(
            agent=agent,
            rules=config.rules,
            bets=config.bets,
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
            played_share=float(whole["played"]) / self.rounds,
            final_chips=tuple(itertools.chain.from_iterable(self._final_chips)),
            difference=None if first is self else self._difference(first),
            others=config.others,
            _trips=trips,
        )

    def _figures(self) -> tuple[Array, Array]:
        """The mean, the flat mean and SCORE, and [figure, total]: their slopes."""
        rounds = self.rounds
        averages = _totals(self._sums).sum(axis=0) / rounds
        _, played, mean, flat, won, square = averages
        played = played or 1
        variance = (square - won**2) * rounds / max(rounds - 1, 1)
        score = 1e6 * mean * abs(mean) / variance if variance > 0 else 0.0
        slopes = np.zeros((3, _TOTALS))  # at first, by the totals' averages
        slopes[0, _STEADY] = 1
        slopes[1, [_STEADY_FLAT, _PLAYED]] = 1 / played, -flat / played**2
        if score:
            slopes[2, [_STEADY, _WON, _WON_SQUARED]] = 2 / mean, 2 * won / variance, -1 / variance
            slopes[2] *= score
        slopes[:, _ROUNDS] = -slopes @ averages
        return np.array([mean, flat / played, score]), slopes / rounds

    def _difference(self, first: "Accumulator") -> Difference:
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
            rounds, played = int(sums["rounds"]), int(sums["played"]) or 1
            edge = float(_totals(sums)[_STEADY_FLAT]) / played
            error = _stdev(sums, "flat", "played") / math.sqrt(played)
            if not raw and self._bin_blocks[place] >= _FEWEST_BLOCKS:
                slopes = np.zeros((1, _TOTALS))
                slopes[0, [_PLAYED, _STEADY_FLAT]] = -edge / played, 1 / played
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
    return np.stack(
        [sums["rounds"], sums["played"], *chips, sums["won_squared"] / CHIP**2], axis=-1
    )


def _errors(slopes: Array, products: Array) -> Array:
    return np.array(np.sqrt(np.einsum("fi,ij,fj->f", slopes, products, slopes).clip(0)))


def _stdev(sums: Array, name: str, over: str) -> float:
    rounds = sums[over] or 1
    squares = max(sums[f"{name}_squared"] - sums[name] ** 2 / rounds, 0)
    return math.sqrt(squares / max(rounds - 1, 1)) / CHIP
