"""The entry point of the compiled simulator, and the seeding of its shoes.

Work is divided into chunks. A chunk is a number of rounds, dealt from the shoes numbered 0, 1, 2
and so on under one key. Each chunk has its own keys, so results do not depend on which worker runs
it, or in what order.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from agents.simulator.kernel import RECORDED_DECISION, ROUND_RESULT, WORKSPACE, play_rounds
from agents.simulator.policy import POLICY
from bjenv.engine.jit import Array
from bjenv.engine.luck import ESTIMATE
from bjenv.game.counting import HI_LO, CountingSystem, counter_record
from bjenv.game.rules import Rules
from bjenv.game.shoes import new_tables
from bjenv.game.value_estimates import ESTIMATE_COUNT, as_estimate_table

_NO_SHOES = np.zeros((0, 10), np.int16)
_NO_DECISIONS = np.zeros(0, RECORDED_DECISION)


class Stream(IntEnum):
    """The uses of a seed. They share no shoes, so no agent is evaluated on its training deals."""

    TRAINING = 1
    EVALUATION = 2
    SAMPLING = 3


@dataclass(frozen=True)
class Ramp:
    """A bet ramp, as the compiled simulator takes it."""

    bets: Array  # on each spot, at each level of the ramp; 0 sits out
    thresholds: Array  # the count or the edge from which each bet after the first is made
    spots: Array | None = None  # how many to play with each bet, or None for always one


def simulate(
    rules: Rules,
    policy: Array,  # one `POLICY` record
    keys: Array,  # from `chunk_keys`
    rounds: int,
    ramp: Ramp,
    count: CountingSystem = HI_LO,  # for the true count in the results
    estimates: Array | None = None,  # the control variate's; without them, the luck is 0
    shoes: Array = _NO_SHOES,  # an output, as in `play_rounds`
    *,
    others: int = 0,  # other players, who act first
    others_policy: Array | None = None,  # the default is the player's
    decisions: Array = _NO_DECISIONS,  # an output, as in `play_rounds`
) -> Array:
    """Play one chunk with unlimited chips, and return a `ROUND_RESULT` for each round."""
    spots = np.ones_like(ramp.bets) if ramp.spots is None else ramp.spots
    seats = others + int(spots.max())
    tables = seeded_table(rules, keys[0], seats)
    tables["seats"]["skips_luck"][0, :others] = True
    # The kernel writes to the policies and the estimates, which other threads may share.
    policies = np.zeros(2 if others else 1, POLICY)
    policies[:1] = policy
    policies[1:] = policy if others_policy is None else others_policy
    policies["rng_state"] = keys[1]
    results = np.empty(rounds, ROUND_RESULT)
    play_rounds(
        tables,
        policies,
        None if estimates is None else as_estimate_table(estimates.copy()),
        counter_record(count),
        others,
        ramp.bets,
        spots,
        ramp.thresholds,
        results,
        shoes,
        decisions,
        np.zeros(1, WORKSPACE)[0],
    )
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
