"""Wrappers for `bjenv/Blackjack-v0`."""

import math
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine.hands import OPENING, TEN
from bjenv.engine.jit import Array
from bjenv.engine.state import DECLINE, DOUBLE, FIRST_BET, HIT, SPLIT
from bjenv.envs import observe
from bjenv.envs.single import BlackjackEnv
from bjenv.game import rulings

__all__ = ["Tabular"]

_ROWS = np.unique(OPENING[1:11, 1:11]).tolist()  # that two cards can make


class Tabular(gym.Wrapper[Any, int, Any, int], gym.utils.RecordConstructorArgs):
    """A fixed bet, no insurance and a small discrete observation, for tables and teaching.

    The observation is (total, up card, soft), as in Gymnasium's `Blackjack-v1`, and the actions
    are stand and hit. Where the rules allow more, the actions run on to double, split and
    surrender, and the observation gains (can double, can split). With `true_counts=n` it ends
    with the true count, rounded down, clipped to ±n and shifted by n.

    A round that the deal itself settles takes one step of any action, so that no reward is lost.
    If the dealer's natural ended it, the total shown is 0: it is not a hand that was played.
    """

    def __init__(self, env: gym.Env[Any, int], bet: int | None = None, true_counts: int = 0):
        gym.utils.RecordConstructorArgs.__init__(self, bet=bet, true_counts=true_counts)
        super().__init__(env)
        table = env.unwrapped
        if not isinstance(table, BlackjackEnv) or table.episode != "round":
            raise InputError("Tabular wraps bjenv/Blackjack-v0 with episode='round'")
        if table.bankroll is not None:
            raise InputError("Tabular's fixed bet needs bankroll=None")
        if bet is not None and bet not in table.bets:
            raise InputError(f"bet must be one of the env's bets {table.bets}, not {bet!r}")
        rules, self._table = table.rules, table
        self._bet = FIRST_BET + table.bets.index(bet or min(table.bets))
        self._true_counts = checks.whole("true_counts", true_counts, 0, 50)
        last_move = max(rulings.opening_moves(rules, row, TEN) for row in _ROWS).bit_length() - 1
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
        self.env.reset(seed=seed, options=options)
        observation, reward, terminated, _, info = self.env.step(self._bet)
        if info["phase"] == "insurance":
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
            return self._last, reward, True, False, self._info(info)
        observation, reward, terminated, truncated, info = self.env.step(action)
        state, info = self._observed(observation, info)
        return state, reward, terminated, truncated, info

    def action_masks(self) -> Array:
        return self._table.action_masks()[: self._moves]

    def _observed(
        self, observation: Array, info: dict[str, Any]
    ) -> tuple[tuple[int, ...], dict[str, Any]]:
        if info["phase"] == "settled":
            view = self._table.view()
            hand = view.players[0].hands[-1]
            peeked = rulings.dealer_peeks(self._table.rules)
            unplayed = view.dealer.natural and peeked and not hand.natural
            state = [0 if unplayed else hand.total, view.dealer.cards[0].value, int(hand.soft)]
        else:
            up = 1 + int(observation[observe.AT_UP + 1 :][:10].argmax())
            state = [
                round(observation[observe.AT_TOTAL] * 21),
                up,
                int(observation[observe.AT_SOFT]),
            ]
        if self._moves > 2:
            state += info["action_mask"][HIT + 1 : SPLIT + 1].tolist()
        if limit := self._true_counts:
            state.append(min(max(math.floor(info["true_count"]), -limit), limit) + limit)
        self._last = tuple(state)
        return self._last, self._info(info)

    def _info(self, info: dict[str, Any]) -> dict[str, Any]:
        mask = np.array(info["action_mask"][: self._moves])
        return info | {"action_mask": mask}
