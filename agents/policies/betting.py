"""From an edge to a bet."""

import math

import numpy as np

from agents.storage.weights import QUANTILES
from bjenv.checks import smallest_stake
from bjenv.engine.jit import Array

ROUND_VARIANCE = 1.3  # of a round's result, in squared bets; nearly the same at every table
# The rates to try, in smallest bets for each unit of edge. A spread wider than the usual one needs
# higher rates too, or its top bet is never reached.
_RATES, _USUAL_SPREAD = np.geomspace(20, 20_000, 140), 8


def edge_quantiles(edges: Array) -> Array:
    return np.quantile(edges, (np.arange(QUANTILES) + 0.5) / QUANTILES)


def best_rate(bets: Array, edges: Array) -> float:
    """The bet for each unit of edge that gives the best SCORE over the `edges` to come."""

    def merit(rate: float) -> float:
        placed = bets[np.searchsorted(ramp(bets, rate), edges, side="right")].astype(float)
        return float(np.mean(placed * edges) / np.sqrt(np.mean(placed**2) or 1))

    least = smallest_stake(bets)
    step, wider = _RATES[1] / _RATES[0], bets[-1] / least / _USUAL_SPREAD
    higher = _RATES[-1] * step ** np.arange(1, math.log(wider, step))
    return float(max(least * np.append(_RATES, higher), key=merit))


def ramp(bets: Array, rate: float) -> Array:
    """The edge from which to make each of the ascending `bets` after the first."""
    return np.array((bets[1:] + bets[:-1]) / 2 / rate)


def kelly_bet(edge: float, bankroll: float) -> float:
    """The bet under which a bankroll grows fastest."""
    return bankroll * edge / ROUND_VARIANCE if edge > 0 else 0.0
