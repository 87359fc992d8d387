"""From an edge to a bet."""

import numpy as np

from bjenv._kernels.jit import Array

ROUND_VARIANCE = 1.3  # of a round's result, in squared bets; nearly the same at every table
QUANTILES = 1024


def edge_quantiles(edges: Array) -> Array:
    return np.quantile(edges, (np.arange(QUANTILES) + 0.5) / QUANTILES)


def best_rate(bets: Array, edges: Array) -> float:
    """The bet for each unit of edge that gives the best SCORE over the `edges` to come."""

    def merit(rate: float) -> float:
        placed = bets[np.searchsorted(ramp(bets, rate), edges, side="right")].astype(float)
        return float(np.mean(placed * edges) / np.sqrt(np.mean(placed**2)))

    return float(max(bets[0] * np.geomspace(20, 20_000, 140), key=merit))


def ramp(bets: Array, rate: float) -> Array:
    """The edge from which to make each of the ascending `bets` after the first."""
    return np.array((bets[1:] + bets[:-1]) / 2 / rate)


def kelly_bet(edge: float, bankroll: float) -> float:
    """The bet under which a bankroll grows fastest."""
    return bankroll * edge / ROUND_VARIANCE if edge > 0 else 0.0
