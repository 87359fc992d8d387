"""The ramps that are worth choosing among, for a table's odds and limits."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from agents.planning._survey import Odds
from bjenv.engine.jit import Array

_RATES = 600


@dataclass(frozen=True, eq=False)
class Staking:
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


def stakings(odds: Odds, amounts: list[int]) -> Iterator[Staking]:
    """Each bets the amount nearest to a multiple of the edge, and so wins most for its swings."""
    ladder, edges = np.array(amounts, float), _rising(odds.edges, odds.shares)
    for rate in np.geomspace(ladder[ladder > 0][0], ladder[-1] * 1e5, _RATES):
        bets = ladder[np.searchsorted((ladder[1:] + ladder[:-1]) / 2, rate * edges)]
        if bets.any():
            mean = float(odds.shares @ (bets * odds.edges))
            yield Staking(bets, mean, float(odds.shares @ (bets**2 * odds.squares)) - mean**2)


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
