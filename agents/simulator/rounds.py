"""Many rounds in a row."""

import math

from agents.simulator.playout import play_round, watch_round
from agents.simulator.policy import choose_bet
from bjenv.engine.count import counts
from bjenv.engine.jit import Array, Record, inlined, kernel, widened
from bjenv.engine.luck import LUCK_UNIT
from bjenv.engine.shoe import begin_round
from bjenv.engine.state import record

RESULT = record(
    won="i2",  # hundredths of the bet, over all spots
    true_count="i1",  # before the deal, rounded down
    spots="u1",
    bet="i4",  # on each spot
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
    bets: Array,
    steps: Array,  # the count or edge from which each bet after the first is made
    rounds: Array,  # the output
    shoes: Array,  # [round, value - 1]: the unseen cards before the first rounds; an output
) -> None:
    shoe, rules, policy, now = tables[0].shoe, tables[0].rules, policies[0], scratch[0]
    for index in range(len(rounds)):
        begin_round(shoe)
        result = rounds[index]
        result.bet, result.spots = bets[choose_bet(policy, shoe, steps, len(bets))], 1
        note_shoe(shoe, counter, result, shoes, index)
        if result.bet:
            result.won = play_round(shoe, rules, policy, guesses, now)
        else:
            watch_round(shoe, rules, now)
            result.won = 0
        result.luck = now.luck / LUCK_UNIT


@inlined
def note_shoe(shoe: Record, counter: Record, result: Record, shoes: Array, index: int) -> None:
    """As it is before the deal."""
    result.true_count = math.floor(min(max(counts(counter, shoe.unseen_of)[1], -99.0), 99.0))
    result.shoe = widened(shoe.number) - 1
    if index < len(shoes):
        for value in range(10):
            shoes[index, value] = shoe.unseen_of[value + 1]
