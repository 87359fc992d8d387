"""Many rounds in a row, and their sums."""

import math

from agents._kernels.playout import play_round
from agents._kernels.policy import RANDOM, expected_edge
from bjenv._kernels.jit import Array, Record, kernel
from bjenv._kernels.observe import counts
from bjenv._kernels.shoe import begin_round, below, random_bits
from bjenv._kernels.state import record

ROUND = record(
    won="i2",  # hundredths of the bet
    true_count="i2",  # before the deal, rounded down
    bet="i4",
)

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
def play_rounds(
    tables: Array,  # [1]
    policies: Array,  # [1]
    splits: Array,  # [1], scratch
    counter: Record,
    bets: Array,  # ascending
    steps: Array,  # the edge from which each bet after the first is made
    rounds: Array,  # the output
    shoes: Array,  # [round, value - 1]: the unseen cards before the first rounds; an output
) -> None:
    shoe, rules, policy, split = tables[0].shoe, tables[0].rules, policies[0], splits[0]
    for index in range(len(rounds)):
        begin_round(shoe)
        if index < len(shoes):
            for value in range(10):
                shoes[index, value] = shoe.unseen[value + 1]
        step = 0
        if policy.kind == RANDOM:
            step = int(below(random_bits(policy), len(bets)))
        elif len(steps):
            edge = expected_edge(policy, shoe)
            for place in range(len(steps)):
                step += edge >= steps[place]
        result = rounds[index]
        result.bet = bets[step]
        result.true_count = math.floor(min(max(counts(counter, shoe.unseen)[1], -99.0), 99.0))
        result.won = play_round(shoe, rules, policy, split)


@kernel
def add_up(rounds: Array, sums: Array, path: Array) -> None:
    """Add to `sums` by true count, and fill `path` with the winnings at even intervals."""
    total, start = 0.0, 0
    for point in range(len(path)):
        stop = (point + 1) * len(rounds) // len(path)
        for result in rounds[start:stop]:
            bin_ = sums[min(max(result.true_count, -COUNT_RANGE), COUNT_RANGE) + COUNT_RANGE]
            flat, bet = result.won * 1.0, result.bet * 1.0
            bin_.rounds += 1
            bin_.bets += bet
            bin_.won += flat * bet
            bin_.won_squared += (flat * bet) ** 2
            bin_.flat += flat
            bin_.flat_squared += flat**2
            total += flat * bet
        path[point], start = total, stop
