"""Playing a chunk through the environment, for a policy that the fast loop cannot follow.

Both deal the same shoes, so a policy gets the same result from either.
"""

import math
from collections.abc import Callable

import numpy as np

from agents.policies.players import Terms
from agents.simulator.chunks import start_shoes
from agents.simulator.rounds import RESULT
from bjenv.engine.jit import Array
from bjenv.engine.luck import LUCK_UNIT
from bjenv.engine.state import BETTING, CHIP, FIRST_BET
from bjenv.envs import episode
from bjenv.envs.core import Core
from bjenv.game.guesses import as_record
from bjenv.game.setup import rounds_in_a_shoe

Policy = Callable[[Array, Array], Array]  # observations and masks to actions, in batches
_MOST_TABLES = 4096
_SPARE = 1.03  # a few shoes dealt in vain cost less than a second, tiny batch


def play_through_env(
    terms: Terms, policy: Policy, keys: Array, rounds: int, observe: str, guesses: Array | None
) -> tuple[Array, int]:
    """The rounds, and how many illegal actions were replaced in them."""
    parts, shoes, illegal, left = [], 0, 0, rounds
    while left > 0:
        size = min(math.ceil(_SPARE * left / rounds_in_a_shoe(terms.rules)), _MOST_TABLES)
        core = Core(size, 1, terms.rules, terms.bets, observe, "shoe", count=terms.count)
        core.guesses = None if guesses is None else as_record(guesses.copy())
        start_shoes(core.tables, keys[0], shoes)
        results, replaced = _play_shoes(core, policy, left)
        parts.append(results[:left])
        illegal += int(replaced[:left].sum())
        shoes, left = shoes + size, left - len(results)
    return np.concatenate(parts).astype(RESULT), illegal


def _play_shoes(core: Core, policy: Policy, most: int) -> tuple[Array, Array]:
    """Play each table's shoe to its end, or for `most` rounds.

    Returns the rounds, shoe by shoe, and the illegal actions in each.
    """
    outcomes, live = core.outcomes, np.arange(len(core.tables))
    observations, infos = core.reset_some(np.ones(len(live), bool))
    current, illegal = np.zeros(len(live), RESULT), np.zeros(len(live), np.int64)
    current["shoe"] = core.tables["shoe"]["number"] - 1
    parts, replaced = [], []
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
        illegal[live] += outcomes["illegal"][live]
        settled = np.flatnonzero(outcomes["rounds"] > before)
        current["won"][settled] = np.rint(
            outcomes["reward"][settled] * CHIP / current["bet"][settled]
        )
        current["luck"][settled] = outcomes["luck"][settled] / LUCK_UNIT
        parts.append(current[settled])
        replaced.append(illegal[settled])
        illegal[settled] = 0
        live = live[~outcomes["terminated"][live] & (outcomes["rounds"][live] < most)]
    results = np.concatenate(parts)
    order = results["shoe"].argsort(kind="stable")
    return results[order], np.concatenate(replaced)[order]
