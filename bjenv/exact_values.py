"""The solver's values for the decision that an env is waiting for."""

import functools
import itertools
from typing import Any

import numpy as np

from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine.hands import VALUE_BITS
from bjenv.engine.jit import Array, Record
from bjenv.engine.state import INSURE, INSURING, NUM_MOVES, PLAYING
from bjenv.envs.core import EnvCore, core_of
from bjenv.envs.single import BlackjackEnv
from bjenv.envs.vector import PerEnvMixin
from bjenv.game.actions import MOVES
from bjenv.game.rules import Rules
from bjenv.game.shoes import python_table
from bjenv.game.situation import Situation, count_values, full_shoe
from bjenv.solver.analysis import insurance_gain
from bjenv.solver.values import solve_hand


def action_values(env: Any) -> Array:
    """Return the exact value of each legal action in `env`: a single, vector or wrapped env.

    The values use only what the player has seen. After a split, they are those of the hand in play.
    If the unseen cards might run out during the hand, the discards are solved with them.

    Returns:
        An array shaped like the action mask. It holds the expected win per unit bet of each legal
        move, with best play afterwards, as `solver.action_values` gives it. Insuring has
        `solver.insurance_value`, and declining has 0. All else is NaN, bets included.

    Example:
        >>> import gymnasium as gym
        >>> env = gym.make("bjenv/Blackjack-v1")
        >>> _ = env.reset(seed=0, options={"cards": "10 10 6 9"}), env.step(7)
        >>> bjenv.action_values(env)[:3].round(2)
        array([-0.54, -0.53, -1.07])
    """
    while hasattr(env, "venv"):  # Stable-Baselines3's wrappers
        env = env.venv
    base = getattr(env, "unwrapped", env)
    if not isinstance(base, BlackjackEnv | PerEnvMixin):
        if hasattr(base, "envs"):  # a `SyncVectorEnv` or a `DummyVecEnv`
            return np.array([action_values(each) for each in base.envs])
        given = checks.short_repr(env)
        raise InputError(f"action_values needs bjenv's one-seat env in this process, not {given}")
    core = core_of(base)
    values = np.full((len(core.tables), core.num_actions), np.nan)
    for index, phase in enumerate(core.tables["phase"].tolist()):
        if phase in (INSURING, PLAYING):
            values[index, :NUM_MOVES] = table_values(core, index)
    if isinstance(base, PerEnvMixin):
        return values
    return values[0, : getattr(env.action_space, "n", None)]  # `Tabular` has fewer actions


def table_values(core: EnvCore, index: int) -> list[float]:
    """Return the value of each of the seven moves at a table that waits for one, or NaN."""
    rules, table = core.rules_at(index), python_table(core.tables, index)
    unseen, seat = tuple(table.shoe.unseen_by_value[1:]), table.seats[0]
    if table.phase == INSURING:
        gain = insurance_gain(np.array(unseen) if any(unseen) else full_shoe(rules))
        return [np.nan] * INSURE + [gain, 0.0]
    hands = tuple(map(_cards, seat.hands[: seat.hand_count]))
    values = _solved(rules, hands, table.active_hand, _cards(table.dealer)[0], unseen, table.moves)
    return [values.get(move, np.nan) for move in MOVES]


def _cards(hand: Record) -> tuple[int, ...]:
    return tuple(sorted(card & VALUE_BITS for card in hand.cards[: hand.size]))


@functools.lru_cache(maxsize=1 << 15)
def _solved(
    rules: Rules, hands: tuple[Any, ...], active: int, up: int, unseen: tuple[int, ...], legal: int
) -> dict[str, float]:
    situation = Situation(hands[active], up, np.array(unseen), legal, len(hands))
    return solve_hand(rules, situation, count_values(itertools.chain([up], *hands)))[0]
