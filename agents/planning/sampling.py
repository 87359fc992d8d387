"""What a player meets at a table: the choices, as the advisor values them, and the rounds.

The ramps that are worth choosing among, for a table's odds and limits.
"""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from agents.policies.agent import Agent
from agents.policies.decisions import new_decisions, to_masks
from agents.registry import load
from agents.simulator.run import RECORDED_DECISION, Stream, chunk_keys, simulate
from agents.strategy.agent import basic_policy
from agents.strategy.model import CountingMethod
from agents.workers import open_workers
from bjenv.engine.jit import Array
from bjenv.engine.state import CHIP, INSURE
from bjenv.game.counting import HI_LO
from bjenv.game.rules import Rules
from bjenv.solver.deals import basic_value_estimates

_Part = TypeVar("_Part")
_CHUNK = 50_000  # rounds
_CHOICES_A_SPOT = 3  # in a round; far above any strategy's average
_EDGE_STEP = 0.001  # the advisor's bets are set for edges this far apart


@dataclass(frozen=True)
class DecisionSample:
    """Each array has a line for each choice."""

    rounds: int
    rows: Array  # 0 for insurance, whatever the hand
    ups: Array
    legals: Array
    moves: Array  # that were made
    values: Array  # [choice, move]; -inf where it is not legal
    counts: Array
    bets: Array  # on that spot
    opening_counts: Array  # before the round's deal


@dataclass(frozen=True)
class EdgeTable:
    """Of flat-bet rounds, by the level before the deal: a count, or the advisor's edge."""

    levels: Array  # ascending; the first and the last hold all beyond
    shares: Array
    edges: Array
    squares: Array  # the mean square of a round's result


@dataclass(frozen=True)
class Sampler:
    rules: Rules
    seed: int = 0
    others: int = 0
    workers: int | None = None

    def choices(
        self, agent: Agent, counting: CountingMethod, rounds: int, spots: int = 1
    ) -> DecisionSample:
        advisor, decks = self._advisor, self.rules.decks

        def chunk(index: int) -> list[Array]:
            shoes = np.zeros((_CHUNK, 10), np.int16)
            met = np.zeros(_CHOICES_A_SPOT * spots * _CHUNK, RECORDED_DECISION)
            results = self._play(agent, index, None, shoes=shoes, choices=met)
            met = met[met["legal"] > 0]
            unseen = met["unseen_by_value"][:, 1:]
            decisions = new_decisions(unseen)
            for name in ("row", "up", "legal"):
                decisions[name] = met[name]
            values = np.where(to_masks(decisions), advisor.move_scores(decisions), -np.inf)
            return [
                np.where(met["legal"] >> INSURE & 1, 0, met["row"]).astype(np.int64),
                *(met[name].astype(np.int64) for name in ("up", "legal", "move")),
                values.astype(np.float32),
                counting.counts_for(decks, unseen),
                results["bet"][met["round"]],
                counting.counts_for(decks, shoes)[met["round"]],
            ]

        parts = self._in_chunks(chunk, rounds)
        return DecisionSample(len(parts) * _CHUNK, *map(np.concatenate, zip(*parts, strict=True)))

    def odds(self, agent: Agent, counting: CountingMethod, rounds: int) -> EdgeTable:
        """By whole counts, for an agent that bets 1."""
        return self._odds(agent, lambda shoes: counting.counts_for(self.rules.decks, shoes), rounds)

    def advisors_odds(self, rounds: int) -> EdgeTable:
        def level(shoes: Array) -> Array:
            edges = self._advisor.edges(shoes)
            assert edges is not None
            return edges / _EDGE_STEP

        return self._odds(self._advisor, level, rounds)

    @functools.cached_property
    def _advisor(self) -> Agent:
        return load("advisor", self.rules, bets=[1])

    def _odds(self, agent: Agent, level_of: Callable[[Array], Array], rounds: int) -> EdgeTable:
        estimates = basic_value_estimates(self.rules)

        def chunk(index: int) -> Array:
            shoes = np.zeros((_CHUNK, 10), np.int16)
            results = self._play(agent, index, estimates, shoes=shoes)
            levels, places = np.unique(np.floor(level_of(shoes)), return_inverse=True)
            won = results["won"] / CHIP
            sums = [np.bincount(places, each) for each in (None, won - results["luck"], won**2)]
            return np.stack([levels, *sums], axis=1)

        lines = np.concatenate(self._in_chunks(chunk, rounds))
        # The rarest levels at each end are too few to be measured apart.
        order = lines[:, 0].argsort()
        reached = lines[order, 1].cumsum() / lines[:, 1].sum()
        low, high = lines[order[np.searchsorted(reached, [0.001, 0.999])], 0]
        levels, places = np.unique(lines[:, 0].clip(low, high), return_inverse=True)
        met, won, squares = (np.bincount(places, column) for column in lines[:, 1:].T)
        return EdgeTable(levels, met / met.sum(), won / met, squares / met)

    def _play(self, agent: Agent, index: int, estimates: Array | None, **outputs: Array) -> Array:
        policy, keys = agent.compiled(), chunk_keys(Stream.SAMPLING, self.seed, index)
        assert policy is not None
        return simulate(
            self.rules,
            policy,
            keys,
            _CHUNK,
            agent.bet_ramp(),
            HI_LO,
            estimates,
            others=self.others,
            others_policy=basic_policy(self.rules),
            **outputs,
        )

    def _in_chunks(self, chunk: Callable[[int], _Part], rounds: int) -> list[_Part]:
        jobs = (functools.partial(chunk, index) for index in range(max(rounds // _CHUNK, 1)))
        with open_workers(self.workers, None) as pool:
            return list(pool.run(jobs))


_RATES = 600


@dataclass(frozen=True, eq=False)
class RampCandidate:
    bets: Array  # at each of the odds' levels
    mean: float
    variance: float

    @property
    def merit(self) -> float:
        """It rises with SCORE."""
        return self.mean / math.sqrt(self.variance)


def round_amounts(least: int, most: int) -> list[int]:
    """Those that a few chips make: in ones, then fives from 10, twenty-fives from 100..."""
    amounts = [least]
    while (last := amounts[-1]) < most:
        power = 10 ** (len(str(last)) - 1)
        step = {1: 1, 10: 5}.get(power, power // 4)
        amounts.append(min(last - last % step + step, most))
    return amounts


def ramp_candidates(odds: EdgeTable, amounts: list[int]) -> Iterator[RampCandidate]:
    """Each bets the amount nearest to a multiple of the edge, and so wins most for its swings."""
    ladder, edges = np.array(amounts, float), _rising(odds.edges, odds.shares)
    for rate in np.geomspace(ladder[ladder > 0][0], ladder[-1] * 1e5, _RATES):
        bets = ladder[np.searchsorted((ladder[1:] + ladder[:-1]) / 2, rate * edges)]
        if bets.any():
            mean = float(odds.shares @ (bets * odds.edges))
            yield RampCandidate(bets, mean, float(odds.shares @ (bets**2 * odds.squares)) - mean**2)


def _rising(edges: Array, shares: Array) -> Array:
    """The nearest edges that never fall: neighbours that do are pooled."""
    pools: list[tuple[float, float, int]] = []  # edge, share and levels
    for edge, share in zip(edges.tolist(), shares.tolist(), strict=True):
        levels = 1
        while pools and pools[-1][0] > edge:
            before, weight, more = pools.pop()
            edge = (before * weight + edge * share) / (weight + share)
            share, levels = share + weight, levels + more
        pools.append((edge, share, levels))
    return np.repeat([pool[0] for pool in pools], [pool[2] for pool in pools])
