"""Wrappers for `BlackjackEnv`."""

import math
from collections.abc import Mapping
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from bjenv import checks
from bjenv.checks import InputError
from bjenv.config import GameConfig
from bjenv.engine.hands import OPENING, TEN
from bjenv.engine.jit import Array
from bjenv.engine.state import (
    BETTING,
    DECLINE,
    DOUBLE,
    FIRST_BET,
    INSURING,
    SETTLED,
    SPLIT,
    STAND,
)
from bjenv.envs import observation as obs
from bjenv.envs.single import BlackjackEnv
from bjenv.game import rule_queries
from bjenv.game.money import smallest_nonzero_bet
from bjenv.game.rules import Rules

__all__ = ["Tabular"]

_TWO_CARD_ROWS = np.unique(OPENING[1:11, 1:11]).tolist()


class Tabular(gym.Wrapper[Any, int, Any, int], gym.utils.RecordConstructorArgs):
    """Gives `BlackjackEnv` a small discrete observation, for tabular methods and teaching.

    The wrapper makes a fixed bet and declines insurance, so the agent only plays the hand.

    A round that the deal itself settles still takes one step, so that its reward is not lost. In
    that step only stand is legal, and any other action is flagged as illegal. If only the
    dealer has a natural, and peeks for it, the observed total is 0, as the hand was never played.

    Action space:
        `Discrete(2)`: stand and hit. If the rules allow any other move, double and split are
        added, and then surrender if it is offered. They are numbered as in `bjenv.Action`.

    Observation space:
        A `Tuple` of (total, up card, soft), as in Gymnasium's `Blackjack-v1`. With more than two
        actions, (can double, can split) follow. With `true_counts`, the true count comes last.

    Args:
        env: A `BlackjackEnv` with `episode="round"`, unlimited chips and one set of rules.
        bet: The amount to bet, which must be among the env's `bets`. The default is the smallest
            above 0.
        true_counts: With n from 1 to 50, the observation includes the true count, rounded down,
            clipped to ±n and shifted by n.

    Example:
        >>> import gymnasium as gym
        >>> from bjenv.wrappers import Tabular
        >>> env = Tabular(gym.make("bjenv/Blackjack-v1", rules="simple"))
        >>> env.reset(seed=0, options={"cards": "10 9 6"})[0]
        (16, 9, 0)
    """

    def __init__(self, env: gym.Env[Any, int], bet: int | None = None, true_counts: int = 0):
        gym.utils.RecordConstructorArgs.__init__(self, bet=bet, true_counts=true_counts)
        super().__init__(env)
        base = env.unwrapped
        if not isinstance(base, BlackjackEnv) or base.episode != "round":
            raise InputError("Tabular wraps bjenv/Blackjack-v1 with episode='round'")
        if base.bankroll is not None:
            raise InputError("Tabular's fixed bet needs bankroll=None")
        if len(base.all_rules) > 1:
            raise InputError("Tabular's spaces depend on the rules, so it takes no list of them")
        if bet == 0:
            raise InputError("Tabular's bet must be above 0")
        if bet is not None and bet not in base.bets:
            raise InputError(f"bet must be one of the env's bets {base.bets}, not {bet!r}")
        self._base_env = base
        self._bet_action = FIRST_BET + base.bets.index(bet or smallest_nonzero_bet(base.bets))
        self._true_counts = checks.integer("true_counts", true_counts, 0, 50)
        self._num_actions = _count_actions(base.rules)
        sizes = [32, 11, 2]
        if self._num_actions > 2:
            sizes += [2, 2]
        if true_counts:
            sizes.append(2 * true_counts + 1)
        self.observation_space = spaces.Tuple(map(spaces.Discrete, sizes))
        self.action_space = spaces.Discrete(self._num_actions)  # type: ignore[assignment]
        self._state: tuple[int, ...] = ()
        # The reward and the info of a round that the deal settled, which the next step returns.
        self._pending: tuple[SupportsFloat, dict[str, Any]] | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[tuple[int, ...], dict[str, Any]]:
        """Reset the env with `seed` and `options`, make the bet and decline any insurance.

        The options are those of `BlackjackEnv.reset`, but they cannot change the rules.
        """
        rules = self._base_env.rules
        if options and Rules.of(options.get("rules") or rules) != rules:
            raise InputError("Tabular's spaces depend on the rules, so a reset cannot change them")
        self.env.reset(seed=seed, options=options)
        observation, reward, terminated, _, info = self.env.step(self._bet_action)
        if observation[obs.PHASE_OFFSET + INSURING]:
            observation, reward, terminated, _, info = self.env.step(DECLINE)
        self._pending = (reward, info) if terminated else None
        self._state = self._discretize(observation, info)
        return self._state, self._trim_mask(info)

    def step(
        self, action: int
    ) -> tuple[tuple[int, ...], SupportsFloat, bool, bool, dict[str, Any]]:
        """Make the move `action`. One outside this wrapper's action space raises `ValueError`."""
        if not self.action_space.contains(action):
            raise InputError(f"an action must be from 0 to {self._num_actions - 1}, not {action!r}")
        if self._pending:
            reward, info = self._pending
            self._pending = None
            info = self._trim_mask(info) | {"illegal_action": bool(action != STAND)}
            return self._state, reward, True, False, info
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._state = self._discretize(observation, info)
        return self._state, reward, terminated, truncated, self._trim_mask(info)

    def action_masks(self) -> Array:
        """Return a boolean for each of this wrapper's actions, which is True if it is legal now."""
        return self._base_env.action_masks()[: self._num_actions]

    def policy(self, table: Any) -> "TabularPolicy":
        """Turn what was learned with this wrapper into a policy for the unwrapped env.

        Args:
            table: A Q-table or a policy table, as an array or a mapping that is indexed by this
                wrapper's observation, or as a function of the observation. Given a value for each
                action, the policy takes the best legal one. Given one action, it takes that
                unchecked. It stands in any state that a mapping lacks.

        Returns:
            A policy for `agents.evaluate` or the game. It makes this wrapper's bet and declines
            insurance.
        """
        return TabularPolicy(
            table, self._base_env, self._bet_action, self._num_actions, self._true_counts
        )

    def _discretize(self, observation: Array, info: dict[str, Any]) -> tuple[int, ...]:
        if observation[obs.PHASE_OFFSET + SETTLED]:  # the observation no longer shows the hand
            view = self._base_env.view()
            hand = view.players[0].hands[-1]
            peeked = rule_queries.dealer_peeks(self._base_env.rules)
            unplayed = view.dealer.natural and peeked and not hand.natural
            entries = [0 if unplayed else hand.total, view.dealer.cards[0].value, int(hand.soft)]
        else:
            entries = _hand_entries(observation)
        mask, true_count = info["action_mask"], info["true_count"]
        entries += _optional_entries(mask, true_count, self._num_actions, self._true_counts)
        return tuple(entries)

    def _trim_mask(self, info: dict[str, Any]) -> dict[str, Any]:
        return info | {"action_mask": np.array(info["action_mask"][: self._num_actions])}


class TabularPolicy:
    """The policy that `Tabular.policy` returns, with the `game` of its env."""

    def __init__(
        self, table: Any, env: BlackjackEnv, bet_action: int, num_actions: int, true_counts: int
    ) -> None:
        self.game = GameConfig(env.all_rules, env.bets, count=env.count)
        self._table = table
        self._bet_action = bet_action
        self._num_actions = num_actions
        self._true_counts = true_counts

    def __call__(self, observation: Array, mask: Array) -> int:
        """Return the action for an observation and an action mask of `BlackjackEnv`."""
        if observation[obs.PHASE_OFFSET + BETTING]:
            return self._bet_action
        if observation[obs.PHASE_OFFSET + INSURING]:
            return DECLINE
        # In single precision a whole count can come out slightly low, and would be rounded down.
        true_count = float(observation[obs.TRUE_COUNT_INDEX]) * obs.TRUE_SCALE + 1e-4
        optional = _optional_entries(mask, true_count, self._num_actions, self._true_counts)
        state = (*_hand_entries(observation), *optional)
        if isinstance(self._table, Mapping):
            entry = self._table.get(state, STAND)
        elif callable(self._table):
            entry = self._table(state)
        else:
            entry = self._table[state]
        if np.ndim(entry) == 0:
            return int(entry)
        return int(np.where(mask[: self._num_actions], entry, -np.inf).argmax())


def _count_actions(rules: Rules) -> int:
    """Return the size of the action space: 2, 4 with double or split, or 5 with surrender."""
    legal_bits = max(rule_queries.opening_moves(rules, row, TEN) for row in _TWO_CARD_ROWS)
    last_move = legal_bits.bit_length() - 1
    return 1 + (SPLIT if last_move == DOUBLE else last_move)


def _hand_entries(observation: Array) -> list[int]:
    """Read the total, the up card and whether the hand is soft from the env's observation."""
    up = 1 + int(observation[obs.UP_OFFSET + 1 : obs.UP_OFFSET + 11].argmax())
    return [round(observation[obs.TOTAL_INDEX] * 21), up, int(observation[obs.SOFT_INDEX])]


def _optional_entries(
    mask: Array, true_count: float, num_actions: int, max_count: int
) -> list[int]:
    """Return (can double, can split) and the shifted true count, where the state has them."""
    entries = [int(mask[DOUBLE]), int(mask[SPLIT])] if num_actions > 2 else []
    if max_count:
        clipped = min(max(math.floor(true_count), -max_count), max_count)
        entries.append(clipped + max_count)
    return entries
