"""Many rounds in a row."""

import math

from agents.simulator.playout import play_round, watch_round
from agents.simulator.policy import RANDOM, expected_edge
from bjenv.engine.count import counts
from bjenv.engine.jit import Array, Record, kernel, widened
from bjenv.engine.luck import LUCK_UNIT
from bjenv.engine.shoe import begin_round, below, random_bits
from bjenv.engine.state import record

RESULT = record(
    won="i2",  # hundredths of the bet
    true_count="i2",  # before the deal, rounded down
    bet="i4",
    shoe="i4",  # its number in the chunk
    luck="f4",  # in bets
)


@kernel
def play_rounds(
    tables: Array,  # [1]
    policies: Array,  # [1]
    scratch: Array,  # [1]
    guesses: Record,
    counter: Record,
    bets: Array,  # ascending
    steps: Array,  # the edge from which each bet after the first is made
    rounds: Array,  # the output
    shoes: Array,  # [round, value - 1]: the unseen cards before the first rounds; an output
) -> None:
    shoe, rules, policy, now = tables[0].shoe, tables[0].rules, policies[0], scratch[0]
    for index in range(len(rounds)):
        begin_round(shoe)
        if index < len(shoes):
            for value in range(10):
                shoes[index, value] = shoe.unseen_of[value + 1]
        step = 0
        if policy.kind == RANDOM:
            step = int(below(random_bits(policy), len(bets)))
        elif len(steps):
            edge = expected_edge(policy, shoe)
            for place in range(len(steps)):
                step += edge >= steps[place]
        result = rounds[index]
        result.bet = bets[step]
        result.true_count = math.floor(min(max(counts(counter, shoe.unseen_of)[1], -99.0), 99.0))
        if result.bet:
            result.won = play_round(shoe, rules, policy, guesses, now)
        else:
            watch_round(shoe, rules, now)
            result.won = 0
        result.shoe, result.luck = widened(shoe.number) - 1, now.luck / LUCK_UNIT
