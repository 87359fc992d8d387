"""Playing one seeded chunk of rounds in compiled code.

A chunk is the first so many rounds of the shoes numbered 0, 1, 2... under one key.
"""

from dataclasses import dataclass

import numpy as np

from agents.simulator.choices import play_noting
from agents.simulator.playout import IN_PLAY
from agents.simulator.rounds import RESULT, play_rounds
from agents.simulator.seats import play_seats
from agents.simulator.seeds import Stream, chunk_keys
from bjenv.engine.jit import Array
from bjenv.engine.luck import GUESS
from bjenv.engine.state import MAX_SEATS
from bjenv.game.counting import HI_LO, CountingSystem, compiled_counter
from bjenv.game.guesses import GUESS_COUNT, as_record
from bjenv.game.rules import Rules
from bjenv.game.setup import new_tables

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


def start_apart(tables: Array, key: np.uint64) -> None:
    """Give each table a series of shoes of its own."""
    start_shoes(tables, key, 0)
    tables["shoe"]["key"] += np.arange(len(tables), dtype=np.uint64) * _KEYS_APART


def play_compiled(
    rules: Rules,
    policy: Array,
    keys: Array,
    rounds: int,
    ramp: Ramp,
    count: CountingSystem = HI_LO,
    guesses: Array | None = None,
    shoes: Array = _NO_SHOES,
    *,
    others: int = 0,
    others_policy: Array | None = None,
    choices: Array | None = None,
) -> Array:
    """The rounds' results. `shoes` and `choices` are filled in, as far as they go.

    With `choices`, the luck is left in.
    """
    results, counter = np.empty(rounds, RESULT), compiled_counter(count)
    policy["random"] = keys[1]
    own = None if guesses is None else as_record(guesses.copy())
    if not others and ramp.spots is None and choices is None:
        table, scratch = seeded_table(rules, keys[0]), np.zeros(1, IN_PLAY)
        play_rounds(table, policy, scratch, own, counter, ramp.bets, ramp.steps, results, shoes)
        return results
    spots = np.ones_like(ramp.bets) if ramp.spots is None else ramp.spots
    table = seeded_table(rules, keys[0], others + int(spots.max()))
    policies = np.zeros(2, policy.dtype)
    policies[:1], policies[1:] = policy, policy if others_policy is None else others_policy
    staking = others, ramp.bets, spots, ramp.steps
    if choices is None:
        scratch = np.zeros(MAX_SEATS, IN_PLAY)
        play_seats(table, policies, scratch, own, counter, *staking, results, shoes)
    else:
        play_noting(table, policies, counter, *staking, results, shoes, choices)
    return results


def sample_shoes(rules: Rules, policy: Array, rounds: int, seed: int) -> Array:
    """[round, value - 1]: the unseen cards before each round that a policy plays."""
    shoes, keys = np.zeros((rounds, 10), np.int16), chunk_keys(Stream.SAMPLING, seed)
    blank = np.zeros(GUESS_COUNT, GUESS)  # None would compile the loop a second time
    play_compiled(rules, policy, keys, rounds, FLAT, HI_LO, blank, shoes)
    return shoes
