"""The entry point of the compiled simulator, and the seeding of its shoes.

Work is divided into chunks. A chunk is a number of rounds, dealt from the shoes numbered 0, 1, 2
and so on under one key. Each chunk has its own keys, so results do not depend on which worker runs
it, or in what order.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from agents.simulator import playout
from agents.simulator.kernel import RECORDED_DECISION, ROUND_RESULT, WORKSPACE, play_rounds
from agents.simulator.policy import POLICY
from bjenv.engine.jit import Array
from bjenv.engine.luck import ESTIMATE
from bjenv.game.counting import HI_LO, CountingSystem, counter_record
from bjenv.game.rules import Rules
from bjenv.game.shoes import new_tables
from bjenv.game.value_estimates import ESTIMATE_COUNT, as_estimate_table

_KEY_STRIDE = np.uint64(0x632BE59BD9B4E019)  # any large odd number would do
_NO_SHOES = np.zeros((0, 10), np.int16)
_NO_DECISIONS = np.zeros(0, RECORDED_DECISION)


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
    decisions: Array = _NO_DECISIONS,
) -> Array:
    """Play one chunk with unlimited chips, and return a `ROUND_RESULT` for each round.

    Args:
        rules: The table's rules.
        policy: The player's `POLICY`, as an array of one record.
        keys: The chunk's keys, from `chunk_keys`.
        rounds: The number of rounds to play.
        ramp: The player's bets.
        count: The system of the true count in the results.
        estimates: The control variate's value estimates. Without them, each result's luck is 0.
        shoes: An output of shape [round, value - 1], for the unseen cards before each round. It is
            filled until it is full.
        others: The number of other players. They act before the player.
        others_policy: Their `POLICY`. The default is the player's.
        decisions: An output of `RECORDED_DECISION`s, which is filled until it is full.
    """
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
    counter, workspace = counter_record(count), np.zeros(1, WORKSPACE)[0]
    bets_and_outputs = (ramp.bets, spots, ramp.thresholds, results, shoes)
    if estimates is None and not len(decisions) and playout.covers(rules, seats, ramp.bets):
        playout.play_raw_rounds(tables, policies, counter, *bets_and_outputs, workspace)
    else:
        own_estimates = None if estimates is None else as_estimate_table(estimates.copy())
        play_rounds(
            tables,
            policies,
            own_estimates,
            counter,
            others,
            *bets_and_outputs,
            decisions,
            workspace,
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


def start_independent_shoes(tables: Array, key: np.uint64) -> None:
    """Give each table a key of its own, so that no two tables ever deal the same shoe."""
    start_shoes(tables, key, 0)
    tables["shoe"]["key"] += np.arange(len(tables), dtype=np.uint64) * _KEY_STRIDE
