"""The simulator's compiled loop, which plays the engine's rounds with a policy."""

import numpy as np

from agents.simulator.policy import choose_action, choose_bet
from bjenv.engine import round as engine
from bjenv.engine.count import true_count
from bjenv.engine.hands import current_seat, seat_count
from bjenv.engine.jit import Array, Record, as_int64, inlined, large_kernel, not_inlined
from bjenv.engine.luck import LUCK_UNIT
from bjenv.engine.shoe import begin_round
from bjenv.engine.state import CHIP, SETTLED, record

ROUND_RESULT = record(
    won="i2",  # in hundredths of the bet, summed over all spots
    true_count="i1",  # before the deal, rounded down
    spots="u1",
    bet="i4",  # on each spot
    shoe="i4",  # the shoe's number in the chunk
    luck="f4",  # in bets
)

RECORDED_DECISION = record(  # a move or an insurance decision that the player made
    round="i4",  # the round's index in the chunk
    unseen_by_value=("u2", 11),
    row="u1",
    up="u1",
    legal="u1",  # the legal moves as bits; it stays 0 in a record that was not filled
    move="u1",
)

_BATCH_SIZE = 256
WORKSPACE = record(  # scratch space, as a kernel cannot allocate
    unseen=("i4", (10, _BATCH_SIZE)),  # [value - 1, round]
    true_counts=("i4", _BATCH_SIZE),
)


@large_kernel
def play_rounds(
    tables: Array,  # [1]
    policies: Array,  # the player's, then that of any other players
    estimates: Record,
    counter: Record,
    others: int,  # the other players, who have the first seats
    bets: Array,
    spots: Array,  # the number of spots for each bet
    thresholds: Array,  # the count or the edge from which each bet after the first is made
    results: Array,  # [round]; this and the rest are outputs
    shoes: Array,  # [round, value - 1]: the unseen cards before each round, until it is full
    decisions: Array,  # filled until it is full
    workspace: Record,
) -> None:
    """Play a round for each element of `results`, which counts only the player's spots.

    Every seat stakes one chip, so that its win is in hundredths of the bet.
    """
    table = tables[0]
    others = others if seat_count(table) > 1 else 0  # for a single seat, this is a constant
    recorded = 0
    for start in range(0, len(results), _BATCH_SIZE):
        batch = results[start : start + _BATCH_SIZE]
        for index in range(len(batch)):
            result = batch[index]
            begin_round(table.shoe)
            for value in range(10):
                workspace.unseen[value, index] = table.shoe.unseen_by_value[value + 1]
            result.shoe = as_int64(table.shoe.number) - 1
            level = np.uint8(choose_bet(policies[0], table.shoe, thresholds, len(bets)))
            result.bet, result.spots = bets[level], spots[level]
            _place_bets(table, others + result.spots if result.bet else others)
            engine.deal(table, estimates)
            while table.phase != SETTLED:
                is_player = others == 0 or table.turn >= others
                move = choose_action(table, policies[0 if is_player else 1])
                if recorded < len(decisions) and is_player:
                    _record_decision(decisions[recorded], table, start + index, move)
                    recorded += 1
                engine.make_move(table, move, estimates)
            _record_outcome(result, table, others, estimates)
        _record_shoes(workspace, counter, batch, shoes[start : start + len(batch)])


@inlined
def _place_bets(table: Record, seats_in_play: int) -> None:
    engine.clear_table(table)
    for seat in range(seat_count(table)):
        engine.place_bet(table.seats[seat], CHIP if seat < seats_in_play else 0)
    table.seats[0].stand_in = seats_in_play == 0


@inlined
def _record_outcome(result: Record, table: Record, others: int, estimates: Record) -> None:
    won = luck = 0
    for seat in range(others, seat_count(table)):
        won += table.seats[seat].won
        luck += table.seats[seat].luck
    result.won = won
    result.luck = 0 if estimates is None else luck / LUCK_UNIT


@not_inlined
def _record_shoes(workspace: Record, counter: Record, results: Array, shoes: Array) -> None:
    """Record the true count and the unseen cards before each round of a batch.

    A batch is counted in SIMD. One round at a time, that would take a fifth of the whole run.
    """
    for index in range(len(results)):
        unseen_tags = cards = 0.0
        for value in range(10):
            unseen_tags += counter.tags[value] * workspace.unseen[value, index]
            cards += workspace.unseen[value, index]
        count = true_count(-unseen_tags, cards, cards, counter.deck_sum)
        workspace.true_counts[index] = np.floor(min(max(count, -99.0), 99.0))
    for index in range(len(results)):
        results[index].true_count = workspace.true_counts[index]
    for index in range(len(shoes)):
        for value in range(10):
            shoes[index, value] = workspace.unseen[value, index]


@inlined
def _record_decision(decision: Record, table: Record, round_index: int, move: int) -> None:
    decision.round = round_index
    decision.row = current_seat(table).hands[table.active_hand].row
    decision.up = engine.up_card(table)
    decision.legal = table.moves
    decision.move = move
    for value in range(11):
        decision.unseen_by_value[value] = table.shoe.unseen_by_value[value]
