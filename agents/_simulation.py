"""Playing one seeded chunk of rounds, in the fast loop or through the environment.

A chunk is the first so many rounds of the shoes numbered 0, 1, 2... under one key. Both ways of
playing it deal the same shoes, so a policy gets the same result from either.
"""

import math
from collections.abc import Callable

import numpy as np

from agents._chunks import Stream, chunk_keys
from agents._kernels.playout import SPLIT_HANDS
from agents._kernels.simulate import ROUND, play_rounds
from bjenv._core import Core
from bjenv._counting import HI_LO, CountingSystem, compiled_counter
from bjenv._kernels import episode
from bjenv._kernels.jit import Array
from bjenv._kernels.state import BETTING, CHIP, FIRST_BET
from bjenv._rules import Rules
from bjenv._setup import new_tables

Policy = Callable[[Array, Array], Array]  # observations and masks to actions, in batches
_MOST_TABLES = 4096
_CARDS_A_ROUND = 5.2  # a little under the usual, so that few shoes are dealt in vain
_NO_SHOES = np.zeros((0, 10), np.int16)


def seeded_table(rules: Rules, key: np.uint64) -> Array:
    tables = new_tables(rules)
    start_shoes(tables, key, 0)
    return tables


def start_shoes(tables: Array, key: np.uint64, first: int) -> None:
    """Make each table shuffle for its next round, into the shoes numbered from `first`."""
    shoes = tables["shoe"]
    shoes["key"], shoes["number"] = key, first + np.arange(len(tables))
    shoes["dealt"] = shoes["size"]


def play_compiled(
    rules: Rules,
    policy: Array,
    keys: Array,
    rounds: int,
    bets: Array,
    ramp: Array,
    count: CountingSystem = HI_LO,
    shoes: Array = _NO_SHOES,
) -> Array:
    results = np.empty(rounds, ROUND)
    policy["random"] = keys[1]
    table, scratch = seeded_table(rules, keys[0]), np.zeros(1, SPLIT_HANDS)
    play_rounds(table, policy, scratch, compiled_counter(count), bets, ramp, results, shoes)
    return results


def sample_shoes(rules: Rules, policy: Array, rounds: int, seed: int) -> Array:
    """[round, value - 1]: the unseen cards before each round that a policy plays."""
    shoes, keys = np.zeros((rounds, 10), np.int16), chunk_keys(Stream.SAMPLING, seed)
    play_compiled(rules, policy, keys, rounds, np.ones(1, np.int64), np.zeros(0), shoes=shoes)
    return shoes


def play_through_env(
    rules: Rules,
    policy: Policy,
    keys: Array,
    rounds: int,
    bets: tuple[int, ...],
    count: CountingSystem = HI_LO,
    observe: str = "shoe",
) -> tuple[Array, int]:
    """The rounds, and how many illegal actions were replaced along the way."""
    a_shoe = rules.penetration * 52 * rules.decks / _CARDS_A_ROUND + 1
    parts, shoes, illegal, left = [], 0, 0, rounds
    while left > 0:
        size = min(math.ceil(left / a_shoe), _MOST_TABLES)
        core = Core(size, 1, rules, bets, observe, "shoe", count=count)
        start_shoes(core.tables, keys[0], shoes)
        results, replaced = _play_shoes(core, policy, left)
        parts.append(results)
        shoes, illegal, left = shoes + size, illegal + replaced, left - len(results)
    return np.concatenate(parts)[:rounds].astype(ROUND), illegal


def _play_shoes(core: Core, policy: Policy, most: int) -> tuple[Array, int]:
    """Play each table's shoe to its end, or for `most` rounds. Results come shoe by shoe."""
    outcomes, live = core.outcomes, np.arange(len(core.tables))
    observations, infos = core.reset_some(np.ones(len(live), bool))
    current, tables, parts, illegal = np.zeros(len(live), ROUND), [], [], 0
    amounts = np.array([min(core.bets)] * FIRST_BET + list(core.bets))  # [action]
    while len(live):
        actions = np.full(len(core.tables), episode.LOOK, np.int64)
        actions[live] = policy(observations[live], infos["action_mask"][live].astype(bool))
        core.checked_action(actions[live].min())
        core.checked_action(actions[live].max())
        betting, before = live[outcomes["phase"][live] == BETTING], outcomes["rounds"].copy()
        current["bet"][betting] = amounts[actions[betting]]
        current["true_count"][betting] = np.floor(infos["true_count"][betting].clip(-99, 99))
        observations, infos = core.advance(actions)
        illegal += int(outcomes["illegal"][live].sum())
        settled = np.flatnonzero(outcomes["rounds"] > before)
        current["won"][settled] = np.rint(
            outcomes["reward"][settled] * CHIP / current["bet"][settled]
        )
        tables.append(settled)
        parts.append(current[settled])
        live = live[~outcomes["terminated"][live] & (outcomes["rounds"][live] < most)]
    return np.concatenate(parts)[np.concatenate(tables).argsort(kind="stable")], illegal
