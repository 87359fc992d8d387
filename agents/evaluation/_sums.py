"""Sums over rounds, by true count."""

import numpy as np

from bjenv.engine.jit import Array, kernel
from bjenv.engine.state import record

COUNT_RANGE = 10  # true counts beyond this share the outermost bins
SUMS = record(  # wins are in hundredths, so the sums are exact up to 2**53
    rounds="f8",
    bets="f8",
    won="f8",
    won_squared="f8",
    flat="f8",  # as if every bet had been 1
    flat_squared="f8",
)


@kernel
def add_up(rounds: Array, sums: Array, path: Array) -> None:
    """Add to `sums` by true count, and fill `path` with the winnings at even intervals."""
    total, start = 0.0, 0
    for point in range(len(path)):
        stop = (point + 1) * len(rounds) // len(path)
        for result in rounds[start:stop]:
            bin_ = sums[min(max(result.true_count, -COUNT_RANGE), COUNT_RANGE) + COUNT_RANGE]
            flat, bet = np.float64(result.won), np.float64(result.bet)
            bin_.rounds += 1
            bin_.bets += bet
            bin_.won += flat * bet
            bin_.won_squared += (flat * bet) ** 2
            bin_.flat += flat
            bin_.flat_squared += flat**2
            total += flat * bet
        path[point], start = total, stop
