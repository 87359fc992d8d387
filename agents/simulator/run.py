"""The entry point of the compiled simulator, and the seeding of its shoes.

Work is divided into chunks. A chunk is a number of rounds, dealt from the shoes numbered 0, 1, 2
and so on under one key. Each chunk has its own keys, so results do not depend on which worker runs
it, or in what order.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from agents.simulator.playout import ROUND_RESULT, ROUND_STATE, play_rounds, record_shoe
from agents.simulator.policy import choose_bet, choose_move, takes_insurance
from agents.simulator.seats import play_seats
from bjenv.engine import round as engine
from bjenv.engine.hands import card_value
from bjenv.engine.jit import Array, Record, as_int64, inlined, kernel
from bjenv.engine.luck import ESTIMATE
from bjenv.engine.state import CHIP, DECLINE, INSURE, INSURING, MAX_SEATS, SETTLED, record
from bjenv.game.counting import HI_LO, CountingSystem, counter_record
from bjenv.game.rules import Rules
from bjenv.game.shoes import new_tables
from bjenv.game.value_estimates import ESTIMATE_COUNT, as_estimate_table

RECORDED_DECISION = record(  # a move or an insurance decision that the player made
    round="i4",  # the round's index in the chunk
    unseen_by_value=("u2", 11),
    row="u1",
    up="u1",
    legal="u1",  # the legal moves as bits; it stays 0 in a record that was not filled
    move="u1",
)

_KEY_STRIDE = np.uint64(0x632BE59BD9B4E019)  # any large odd number would do
_NO_SHOES = np.zeros((0, 10), np.int16)


class Stream(IntEnum):
    """The uses of a seed. They share no shoes, so no agent is evaluated on its training deals."""

    TRAINING = 1
    EVALUATION = 2
    SAMPLING = 3


@dataclass(frozen=True)
class Ramp:
    """A bet ramp, as the compiled simulator takes it.

    Attributes:
        bets: The amount to bet on each spot, at each level of the ramp. A bet of 0 sits out.
        thresholds: The count or the edge from which each bet after the first is made.
        spots: The number of spots to play with each bet, or None if it is always one.
    """

    bets: Array
    thresholds: Array
    spots: Array | None = None


def simulate(
    rules: Rules,
    policy: Array,
    keys: Array,
    rounds: int,
    ramp: Ramp,
    count: CountingSystem = HI_LO,
    estimates: Array | None = None,
    shoes: Array = _NO_SHOES,
    *,
    others: int = 0,
    others_policy: Array | None = None,
    decisions: Array | None = None,
) -> Array:
    """Play one chunk with unlimited chips, and return a `ROUND_RESULT` for each round.

    Args:
        rules: The table's rules.
        policy: The player's `POLICY`, as an array of one record. It is written to.
        keys: The chunk's keys, from `chunk_keys`.
        rounds: The number of rounds to play.
        ramp: The player's bets.
        count: The system of the true count in the results.
        estimates: The control variate's value estimates. Without them, each result's luck is 0.
        shoes: An output of shape [round, value - 1], for the unseen cards before each round. It is
            filled until it is full.
        others: The number of other players. They act before the player.
        others_policy: Their `POLICY`. The default is the player's.
        decisions: An output of `RECORDED_DECISION`s, which is filled until it is full. If it is
            given, `estimates` are not used.
    """
    results = np.empty(rounds, ROUND_RESULT)
    counter = counter_record(count)
    policy["rng_state"] = keys[1]
    # Kernels write usage statistics into the estimates, which other threads may share.
    estimate_table = None if estimates is None else as_estimate_table(estimates.copy())
    if not others and ramp.spots is None and decisions is None:
        tables = seeded_table(rules, keys[0])
        states = np.zeros(1, ROUND_STATE)
        play_rounds(
            tables,
            policy,
            states,
            estimate_table,
            counter,
            ramp.bets,
            ramp.thresholds,
            results,
            shoes,
        )
        return results
    spots = np.ones_like(ramp.bets) if ramp.spots is None else ramp.spots
    tables = seeded_table(rules, keys[0], others + int(spots.max()))
    policies = np.zeros(2, policy.dtype)
    policies[:1] = policy
    policies[1:] = policy if others_policy is None else others_policy
    shared_args = (counter, others, ramp.bets, spots, ramp.thresholds, results, shoes)
    if decisions is None:
        states = np.zeros(MAX_SEATS, ROUND_STATE)
        play_seats(tables, policies, states, estimate_table, *shared_args)
    else:
        _play_and_record(tables, policies, *shared_args, decisions)
    return results


def sample_shoes(rules: Rules, policy: Array, rounds: int, seed: int) -> Array:
    """Return the unseen cards before each round that a policy plays, as [round, value - 1]."""
    shoes = np.zeros((rounds, 10), np.int16)
    keys = chunk_keys(Stream.SAMPLING, seed)
    flat_bets = Ramp(np.ones(1, np.int64), np.zeros(0))
    estimates = np.zeros(ESTIMATE_COUNT, ESTIMATE)  # None would compile the kernel a second time
    simulate(rules, policy, keys, rounds, flat_bets, HI_LO, estimates, shoes)
    return shoes


def chunk_keys(stream: Stream, seed: int, *chunk_id: int) -> Array:
    """Return a chunk's two keys: one for its shoes, and one for all its other randomness."""
    sequence = np.random.SeedSequence(seed, spawn_key=(int(stream), *chunk_id))
    return sequence.generate_state(2, np.uint64)


def seeded_table(rules: Rules, key: np.uint64, seats: int = 1) -> Array:
    """Return an array of one table, which deals the shoes of this key."""
    tables = new_tables(rules, seats=seats)
    start_shoes(tables, key, 0)
    return tables


def start_shoes(tables: Array, key: np.uint64, first: int) -> None:
    """Make table i deal its next round from a fresh shoe, number `first` + i of this key."""
    shoes = tables["shoe"]
    shoes["key"] = key
    shoes["number"] = first + np.arange(len(tables))
    shoes["dealt"] = shoes["size"]  # this makes a shuffle due


def start_independent_shoes(tables: Array, key: np.uint64) -> None:
    """Give each table a key of its own, so that no two tables ever deal the same shoe."""
    start_shoes(tables, key, 0)
    tables["shoe"]["key"] += np.arange(len(tables), dtype=np.uint64) * _KEY_STRIDE


@kernel
def _play_and_record(
    tables: Array,  # [1]
    policies: Array,  # the player's, then that of the other players
    counter: Record,
    others: int,
    bets: Array,
    spots: Array,
    thresholds: Array,
    results: Array,  # this and the rest are outputs
    shoes: Array,
    decisions: Array,
) -> None:
    """Play as `play_seats` does, but in the engine, which stops at each decision to be recorded."""
    table = tables[0]
    recorded = 0
    for index in range(len(results)):
        engine.open_round(table)
        result = results[index]
        record_shoe(table.shoe, counter, result, shoes, index)
        level = choose_bet(policies[0], table.shoe, thresholds, len(bets))
        result.bet = bets[level]
        result.spots = spots[level]
        seats_in_play = others + (spots[level] if bets[level] else 0)
        for seat in range(seats_in_play):
            engine.place_bet(table.seats[seat], CHIP)
        table.seats[0].stand_in = seats_in_play == 0
        engine.deal(table, None)
        while table.phase != SETTLED:
            is_player = table.turn >= others
            row = as_int64(table.seats[table.turn].hands[table.active_hand].row)
            up = as_int64(card_value(table.dealer.cards[0]))
            move = _choose_action(table, policies[0 if is_player else 1], row, up)
            if is_player and recorded < len(decisions):
                _record_decision(decisions[recorded], table, index, row, up, move)
                recorded += 1
            engine.make_move(table, move, None)
        result.won = result.luck = 0
        for seat in range(others, seats_in_play):
            result.won += table.seats[seat].won


@inlined
def _choose_action(table: Record, policy: Record, row: int, up: int) -> int:
    if table.phase == INSURING:
        return INSURE if takes_insurance(policy, table.shoe) else DECLINE
    return choose_move(policy, table.shoe, row, up, as_int64(table.moves))


@inlined
def _record_decision(
    decision: Record, table: Record, round_index: int, row: int, up: int, move: int
) -> None:
    decision.round = round_index
    decision.row = row
    decision.up = up
    decision.legal = table.moves
    decision.move = move
    for value in range(11):
        decision.unseen_by_value[value] = table.shoe.unseen_by_value[value]
