"""Sums over a chunk's rounds, by block of shoes and by true count.

The rounds of one shoe share its edge, so they are not independent, but blocks of whole shoes are.
Errors come from how blocks differ. Every player of a chunk gets the same shoes in each block.
"""

import math
from dataclasses import dataclass

import numpy as np

from agents.evaluation.results import COUNT_RANGE
from bjenv.engine.jit import Array, kernel
from bjenv.engine.state import CHIP, record
from bjenv.game.rules import Rules
from bjenv.game.setup import rounds_in_a_shoe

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
    shoes = len(final_chips) or len(rounds) / rounds_in_a_shoe(rules, seats)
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
