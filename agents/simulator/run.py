"""Work comes in seeded chunks, so that results do not depend on who runs them, or in what order.

Playing one seeded chunk of rounds in compiled code.

A chunk is the first so many rounds of the shoes numbered 0, 1, 2... under one key.

Rounds dealt by the engine itself, which stops at each choice, so that it can be noted.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from agents.simulator.playout import ROUND_RESULT, ROUND_STATE, play_rounds, record_shoe
from agents.simulator.policy import choose_bet, choose_move, insures
from agents.simulator.seats import play_seats
from bjenv.engine import round as engine
from bjenv.engine.hands import value_of
from bjenv.engine.jit import Array, Record, as_int64, inlined, kernel
from bjenv.engine.luck import ESTIMATE
from bjenv.engine.state import CHIP, DECLINE, INSURE, INSURING, MAX_SEATS, SETTLED, record
from bjenv.game.counting import HI_LO, CountingSystem, counter_record
from bjenv.game.rules import Rules
from bjenv.game.shoes import new_tables
from bjenv.game.value_estimates import ESTIMATE_COUNT, as_record


class Stream(IntEnum):
    """Separate uses of one seed never share shoes: no agent is judged on its training deals."""

    TRAINING = 1
    EVALUATION = 2
    SAMPLING = 3


def chunk_keys(stream: Stream, seed: int, *place: int) -> Array:
    """Two keys for a chunk: one for its shoes, and one for any other chance."""
    sequence = np.random.SeedSequence(seed, spawn_key=(int(stream), *place))
    return sequence.generate_state(2, np.uint64)


_KEYS_APART = np.uint64(0x632BE59BD9B4E019)  # any large odd step would do
_NO_SHOES = np.zeros((0, 10), np.int16)


@dataclass(frozen=True)
class Ramp:
    bets: Array  # on each spot; 0 sits out
    steps: Array  # the count or edge from which each bet after the first is made
    spots: Array | None = None  # for each bet, unless all are on one


FLAT = Ramp(np.ones(1, np.int64), np.zeros(0))


def seeded_table(rules: Rules, key: np.uint64, seats: int = 1) -> Array:
    tables = new_tables(rules, seats=seats)
    start_shoes(tables, key, 0)
    return tables


def start_shoes(tables: Array, key: np.uint64, first: int) -> None:
    """Make each table shuffle for its next round, into the shoes numbered from `first`."""
    shoes = tables["shoe"]
    shoes["key"], shoes["number"] = key, first + np.arange(len(tables))
    shoes["dealt"] = shoes["size"]


def start_independent_shoes(tables: Array, key: np.uint64) -> None:
    """Give each table a series of shoes of its own."""
    start_shoes(tables, key, 0)
    tables["shoe"]["key"] += np.arange(len(tables), dtype=np.uint64) * _KEYS_APART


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
    choices: Array | None = None,
) -> Array:
    """The rounds' results. `shoes` and `choices` are filled in, as far as they go.

    With `choices`, the luck is left in.
    """
    results, counter = np.empty(rounds, ROUND_RESULT), counter_record(count)
    policy["random"] = keys[1]
    own = None if estimates is None else as_record(estimates.copy())
    if not others and ramp.spots is None and choices is None:
        table, scratch = seeded_table(rules, keys[0]), np.zeros(1, ROUND_STATE)
        play_rounds(table, policy, scratch, own, counter, ramp.bets, ramp.steps, results, shoes)
        return results
    spots = np.ones_like(ramp.bets) if ramp.spots is None else ramp.spots
    table = seeded_table(rules, keys[0], others + int(spots.max()))
    policies = np.zeros(2, policy.dtype)
    policies[:1], policies[1:] = policy, policy if others_policy is None else others_policy
    staking = others, ramp.bets, spots, ramp.steps
    if choices is None:
        scratch = np.zeros(MAX_SEATS, ROUND_STATE)
        play_seats(table, policies, scratch, own, counter, *staking, results, shoes)
    else:
        _play_and_record(table, policies, counter, *staking, results, shoes, choices)
    return results


def sample_shoes(rules: Rules, policy: Array, rounds: int, seed: int) -> Array:
    """[round, value - 1]: the unseen cards before each round that a policy plays."""
    shoes, keys = np.zeros((rounds, 10), np.int16), chunk_keys(Stream.SAMPLING, seed)
    blank = np.zeros(ESTIMATE_COUNT, ESTIMATE)  # None would compile the loop a second time
    simulate(rules, policy, keys, rounds, FLAT, HI_LO, blank, shoes)
    return shoes


RECORDED_DECISION = record(  # one that the player met
    round="i4",
    unseen_by_value=("u2", 11),
    row="u1",
    up="u1",
    legal="u1",  # as bits; 0 marks the end of the list
    move="u1",
)


@kernel
def _play_and_record(
    tables: Array,  # [1]
    policies: Array,  # the player's, then the others'
    counter: Record,
    others: int,  # who sit in the first seats
    bets: Array,
    spots: Array,
    steps: Array,
    rounds: Array,  # this and the rest are outputs, as in `play_seats`
    shoes: Array,
    choices: Array,  # the first so many
) -> None:
    table, noted = tables[0], 0
    for index in range(len(rounds)):
        engine.open_round(table)
        result = rounds[index]
        record_shoe(table.shoe, counter, result, shoes, index)
        step = choose_bet(policies[0], table.shoe, steps, len(bets))
        result.bet, result.spots = bets[step], spots[step]
        seated = others + (spots[step] if bets[step] else 0)
        for seat in range(seated):
            engine.place_bet(table.seats[seat], CHIP)
        table.seats[0].stand_in = seated == 0
        engine.deal(table, None)
        while table.phase != SETTLED:
            own = table.turn >= others
            row = as_int64(table.seats[table.turn].hands[table.active_hand].row)
            up = as_int64(value_of(table.dealer.cards[0]))
            move = _choose(table, policies[0 if own else 1], row, up)
            if own and noted < len(choices):
                _record_decision(choices[noted], table, index, row, up, move)
                noted += 1
            engine.make_move(table, move, None)
        result.won = result.luck = 0
        for seat in range(others, seated):
            result.won += table.seats[seat].won


@inlined
def _choose(table: Record, policy: Record, row: int, up: int) -> int:
    if table.phase == INSURING:
        return INSURE if insures(policy, table.shoe) else DECLINE
    return choose_move(policy, table.shoe, row, up, as_int64(table.moves))


@inlined
def _record_decision(
    choice: Record, table: Record, index: int, row: int, up: int, move: int
) -> None:
    choice.round, choice.row, choice.up = index, row, up
    choice.legal, choice.move = table.moves, move
    for value in range(11):
        choice.unseen_by_value[value] = table.shoe.unseen_by_value[value]
