"""Wrappers for `BlackjackEnv`."""

import math
from collections.abc import Mapping
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine.hands import OPENING, TEN
from bjenv.engine.jit import Array
from bjenv.engine.state import (
    BETTING,
    DECLINE,
    DOUBLE,
    FIRST_BET,
    HIT,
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

_ROWS = np.unique(OPENING[1:11, 1:11]).tolist()  # that two cards can make


class Tabular(gym.Wrapper[Any, int, Any, int], gym.utils.RecordConstructorArgs):
    """A fixed bet, no insurance and a small discrete observation, for tables and teaching.

    The observation is (total, up card, soft), as in Gymnasium's `Blackjack-v1`, and the actions
    are stand and hit. Where the rules allow more, the actions run on to double, split and
    surrender, and the observation gains (can double, can split). With `true_counts=n` it ends
    with the true count, rounded down, clipped to ±n and shifted by n.

    A round that the deal itself settles takes one step, so that no reward is lost. There is no
    choice in it: the mask allows stand alone, and any other action is flagged as illegal. If the
    dealer's natural ended it, the total shown is 0: it is not a hand that was played.
    """

    def __init__(self, env: gym.Env[Any, int], bet: int | None = None, true_counts: int = 0):
        gym.utils.RecordConstructorArgs.__init__(self, bet=bet, true_counts=true_counts)
        super().__init__(env)
        table = env.unwrapped
        if not isinstance(table, BlackjackEnv) or table.episode != "round":
            raise InputError("Tabular wraps bjenv/Blackjack-v1 or v0 with episode='round'")
        if table.bankroll is not None:
            raise InputError("Tabular's fixed bet needs bankroll=None")
        if len(table.all_rules) > 1:
            raise InputError("Tabular's spaces depend on the rules, so it takes no list of them")
        if bet == 0:
            raise InputError("Tabular's bet must be above 0")
        if bet is not None and bet not in table.bets:
            raise InputError(f"bet must be one of the env's bets {table.bets}, not {bet!r}")
        rules, self._table = table.rules, table
        self._bet = FIRST_BET + table.bets.index(bet or smallest_nonzero_bet(table.bets))
        self._true_counts = checks.integer("true_counts", true_counts, 0, 50)
        last_move = (
            max(rule_queries.opening_moves(rules, row, TEN) for row in _ROWS).bit_length() - 1
        )
        self._moves = 1 + (SPLIT if last_move == DOUBLE else last_move)
        sizes = [32, 11, 2]
        if last_move > HIT:
            sizes += [2, 2]
        if true_counts:
            sizes.append(2 * true_counts + 1)
        self.observation_space = spaces.Tuple(map(spaces.Discrete, sizes))
        self.action_space = spaces.Discrete(self._moves)  # type: ignore[assignment]
        self._settled: tuple[SupportsFloat, dict[str, Any]] | None = None
        self._last: tuple[int, ...] = ()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[tuple[int, ...], dict[str, Any]]:
        if options and Rules.of(options.get("rules") or self._table.rules) != self._table.rules:
            raise InputError("Tabular's spaces depend on the rules, so a reset cannot change them")
        self.env.reset(seed=seed, options=options)
        observation, reward, terminated, _, info = self.env.step(self._bet)
        if observation[obs.AT_PHASE + INSURING]:
            observation, reward, terminated, _, info = self.env.step(DECLINE)
        self._settled = (reward, info) if terminated else None
        return self._observed(observation, info)

    def step(
        self, action: int
    ) -> tuple[tuple[int, ...], SupportsFloat, bool, bool, dict[str, Any]]:
        if not self.action_space.contains(action):
            raise InputError(f"an action must be from 0 to {self._moves - 1}, not {action!r}")
        if self._settled:
            (reward, info), self._settled = self._settled, None
            flag = {"illegal_action": bool(action != STAND)}
            return self._last, reward, True, False, self._info(info) | flag
        observation, reward, terminated, truncated, info = self.env.step(action)
        state, info = self._observed(observation, info)
        return state, reward, terminated, truncated, info

    def action_masks(self) -> Array:
        return self._table.action_masks()[: self._moves]

    def policy(self, table: Any) -> "TabularPolicy":
        """What was learned here, as a policy for `agents.evaluate` or the game.

        `table` is an array or a mapping indexed by state, or a function of the state. It gives an
        action, or a value for each. In a state that a mapping lacks, the policy stands.
        """
        return TabularPolicy(table, self._table, self._bet, self._moves, self._true_counts)

    def _observed(
        self, observation: Array, info: dict[str, Any]
    ) -> tuple[tuple[int, ...], dict[str, Any]]:
        if observation[obs.AT_PHASE + SETTLED]:
            view = self._table.view()
            hand = view.players[0].hands[-1]
            peeked = rule_queries.dealer_peeks(self._table.rules)
            unplayed = view.dealer.natural and peeked and not hand.natural
            state = [0 if unplayed else hand.total, view.dealer.cards[0].value, int(hand.soft)]
        else:
            state = _hand_in(observation)
        state += _rest_of_state(
            info["action_mask"], info["true_count"], self._moves, self._true_counts
        )
        self._last = tuple(state)
        return self._last, self._info(info)

    def _info(self, info: dict[str, Any]) -> dict[str, Any]:
        mask = np.array(info["action_mask"][: self._moves])
        return info | {"action_mask": mask}


class TabularPolicy:
    """Made by `Tabular.policy`. It makes that wrapper's bet, and declines insurance."""

    def __init__(self, table: Any, env: BlackjackEnv, bet: int, moves: int, true_counts: int):
        self.rules, self.bets, self.count = env.all_rules[0], env.bets, env.count
        self._table, self._bet, self._moves, self._true_counts = table, bet, moves, true_counts

    def __call__(self, observation: Array, mask: Array) -> int:
        if observation[obs.AT_PHASE + BETTING]:
            return self._bet
        if observation[obs.AT_PHASE + INSURING]:
            return DECLINE
        # A whole count may come out a hair low in single precision.
        true_count = float(observation[obs.AT_TRUE]) * obs.TRUE_SCALE + 1e-4
        rest = _rest_of_state(mask, true_count, self._moves, self._true_counts)
        state, table = (*_hand_in(observation), *rest), self._table
        if isinstance(table, Mapping):
            entry = table.get(state, STAND)
        else:
            entry = table(state) if callable(table) else table[state]
        if np.ndim(entry) == 0:
            return int(entry)
        return int(np.where(mask[: self._moves], entry, -np.inf).argmax())


def _hand_in(observation: Array) -> list[int]:
    up = 1 + int(observation[obs.AT_UP + 1 :][:10].argmax())
    return [round(observation[obs.AT_TOTAL] * 21), up, int(observation[obs.AT_SOFT])]


def _rest_of_state(mask: Array, true_count: float, moves: int, limit: int) -> list[int]:
    rest = [int(mask[DOUBLE]), int(mask[SPLIT])] if moves > 2 else []
    return [*rest, min(max(math.floor(true_count), -limit), limit) + limit] if limit else rest
