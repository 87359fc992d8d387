"""Wrappers for `BlackjackEnv`."""

import functools
import math
import string
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from bjenv import checks
from bjenv.checks import InputError
from bjenv.config import GameConfig
from bjenv.engine.hands import BUST, SOFT, TOTAL, VALUE_BITS
from bjenv.engine.jit import Array, Record
from bjenv.engine.rulebook import NATURAL
from bjenv.engine.state import BETTING, DECLINE, DOUBLE, FIRST_BET, INSURING, SPLIT, STAND
from bjenv.envs import observation as obs
from bjenv.envs.core import core_of
from bjenv.envs.single import BlackjackEnv
from bjenv.envs.text import GameText, env_action, read_reply
from bjenv.game import rule_queries
from bjenv.game.rules import Rules
from bjenv.game.shoes import python_table
from bjenv.game.table import IllegalMoveError

__all__ = ["MaskInObservation", "Tabular", "Text"]

_TOTAL_AND_SOFT = np.transpose([TOTAL, SOFT]).tolist()  # [row]
_MAX_SITUATION = 4096  # characters, enough to name every card of eight decks


class MaskInObservation(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Makes the observation a `Dict` that holds the action mask too, as `int8`.

    It is for libraries that do not read the mask from the info.

    Args:
        env: A single blackjack env, bare or in wrappers.
        observation_key: The key of the env's own observation. RLlib's is "observations", and
            Tianshou's is "obs".
        mask_key: The key of the mask. Tianshou's is "mask".

    Example:
        >>> import gymnasium as gym
        >>> from bjenv.wrappers import MaskInObservation
        >>> env = MaskInObservation(gym.make("bjenv/Play-v0"))
        >>> env.reset(seed=0)[0]["action_mask"].tolist()
        [0, 0, 0, 0, 0, 0, 0, 1]
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        observation_key: str = "observation",
        mask_key: str = "action_mask",
    ) -> None:
        if not isinstance(getattr(env, "unwrapped", None), BlackjackEnv):
            raise InputError(
                "MaskInObservation wraps a single blackjack env; for many, give gym.make_vec "
                "vectorization_mode='sync' and wrappers=[MaskInObservation]"
            )
        if observation_key == mask_key:
            raise InputError(f"the observation and the mask cannot both have the key {mask_key!r}")
        keys = {"observation_key": observation_key, "mask_key": mask_key}
        gym.utils.RecordConstructorArgs.__init__(self, **keys)  # type: ignore[arg-type]
        super().__init__(env)
        self.observation_key, self.mask_key = observation_key, mask_key
        mask_space = spaces.Box(0, 1, (spaces.flatdim(env.action_space),), np.int8)
        self.observation_space = spaces.Dict(self._joined(env.observation_space, mask_space))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return self._joined(observation, info["action_mask"].copy()), info

    def step(self, action: Any) -> tuple[dict[str, Any], SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        joined = self._joined(observation, info["action_mask"].copy())
        return joined, reward, terminated, truncated, info

    def _joined(self, observation: Any, mask: Any) -> dict[str, Any]:
        return {self.observation_key: observation, self.mask_key: mask}


class Text(gym.Wrapper[Any, Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Makes the observations and the actions strings, for a language model.

    An observation gives the situation and the legal actions, and nothing that the env's own lacks.
    An action is a whole reply. Its last non-empty line must be one action and nothing else, apart
    from case, emphasis, quotes and a full stop: `hit`, `Bet 4.` or `**Stand**`. Any other reply is
    an illegal action.

    Args:
        env: A single blackjack env, bare or in wrappers that keep its observations and actions.

    Example:
        >>> import gymnasium as gym
        >>> from bjenv.wrappers import Text
        >>> env = Text(gym.make("bjenv/Play-v0"))
        >>> _ = env.reset(seed=0, options={"cards": "10 9 6 9"})
        >>> env.step("Bet 1.")[0].splitlines()[:2]
        ["Dealer's card: 9.", 'Your hand: hard 16, two cards.']
    """

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        base = getattr(env, "unwrapped", None)
        if not isinstance(base, BlackjackEnv) or any(
            getattr(env, space) is not getattr(base, space)
            for space in ("observation_space", "action_space")
        ):
            raise InputError("Text wraps a single blackjack env, with its own spaces")
        gym.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        self._base_env, self._text = base, GameText(base.game)
        longest = _MAX_SITUATION + len(", ".join(self._text.actions))
        self.observation_space = spaces.Text(longest, charset=string.printable)
        self.action_space = spaces.Text(_MAX_SITUATION, min_length=0, charset=string.printable)

    @property
    def instructions(self) -> str:
        """The game, the rules in force and the form of an answer, for a system message."""
        base = self._base_env
        is_one_table = len(base.all_rules) == 1
        return GameText(
            replace(base.game, tables=(base.rules,)) if is_one_table else base.game
        ).instructions

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return self._text.describe(observation, info["action_mask"]), info

    def step(self, action: str) -> tuple[str, SupportsFloat, bool, bool, dict[str, Any]]:
        """Take the action that the reply `action` names. A string of any length is read."""
        if not isinstance(action, str):
            raise InputError(f"an action must be a string, not {checks.short_repr(action)}")
        named = read_reply(action, self._text.actions)
        if named is None and core_of(self._base_env).strict:
            raise IllegalMoveError(f"the last line of {checks.short_repr(action)} is not an action")
        number = env_action(named, self._base_env.action_masks())
        observation, reward, terminated, truncated, info = self.env.step(number)
        text = self._text.describe(observation, info["action_mask"])
        return text, reward, terminated, truncated, info


class Tabular(gym.Wrapper[Any, int, Any, int], gym.utils.RecordConstructorArgs):
    """Gives `BlackjackEnv` a small discrete observation, for tabular methods and teaching.

    The wrapper makes a fixed bet and declines insurance, so the agent only plays the hand.
    A round that the deal itself settles still takes one step, so that its reward is not lost. See
    "Tabular methods" in docs/environment.md.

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
        self._base_env, self._rules = base, base.rules
        self._peeks = rule_queries.dealer_peeks(base.rules)
        self._bet_action = FIRST_BET + base.bets.index(bet or base.game.min_bet)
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
        if options and Rules.of(options.get("rules") or self._rules) != self._rules:
            raise InputError("Tabular's spaces depend on the rules, so a reset cannot change them")
        self.env.reset(seed=seed, options=options)
        _, reward, terminated, _, info = self.env.step(self._bet_action)
        if info["phase"] == INSURING:
            _, reward, terminated, _, info = self.env.step(DECLINE)
        self._state = self._observe(info)
        self._pending = (
            (reward, info | {"action_mask": info["action_mask"].copy()}) if terminated else None
        )
        return self._state, info

    def step(
        self, action: int
    ) -> tuple[tuple[int, ...], SupportsFloat, bool, bool, dict[str, Any]]:
        """Make the move `action`. One outside this wrapper's action space raises `ValueError`."""
        # The two common types skip `contains`, which is slow compared with a step.
        is_plain = type(action) in (int, np.int64) and 0 <= action < self._num_actions
        if not (is_plain or self.action_space.contains(action)):
            raise InputError(f"an action must be from 0 to {self._num_actions - 1}, not {action!r}")
        if self._pending:
            reward, info = self._pending
            self._pending = None
            info["illegal_action"] = bool(action != STAND)
            return self._state, reward, True, False, info
        _, reward, terminated, truncated, info = self.env.step(action)
        self._state = self._observe(info)
        return self._state, reward, terminated, truncated, info

    def action_masks(self) -> Array:
        """Return a boolean for each of this wrapper's actions, which is True if it is legal now."""
        return self._base_env.action_masks()[: self._num_actions]

    def policy(self, table: Any) -> "TabularPolicy":
        """Turn what was learned with this wrapper into a policy for `agents.evaluate` or the game.

        The policy plays in the unwrapped env, makes this wrapper's bet and declines insurance.

        Args:
            table: A Q-table or a policy table, as an array or a mapping that is indexed by this
                wrapper's observation, or as a function of the observation. Given a value for each
                action, the policy takes the best legal one. Given one action, it takes that
                unchecked. It stands in any state that a mapping lacks.
        """
        game = GameConfig(self._base_env.all_rules, self._base_env.bets, count=self._base_env.count)
        return TabularPolicy(game, table, self._bet_action, self._num_actions, self._true_counts)

    @functools.cached_property
    def _table_parts(self) -> tuple[Record, Record, Record]:
        table = python_table(core_of(self._base_env).tables)
        return table, table.seats[0], table.dealer

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the views of the table, which would come loose from it in a copy."""
        return {name: value for name, value in vars(self).items() if name != "_table_parts"}

    def _observe(self, info: dict[str, Any]) -> tuple[int, ...]:
        """Return the state, and cut the mask in `info` down to this wrapper's actions.

        It reads the table, because an observation does not show the hand once it is settled.
        """
        info["action_mask"] = info["action_mask"][: self._num_actions]
        table, seat, dealer = self._table_parts
        moves = table.moves
        hand = seat.hands[table.active_hand if moves else seat.hand_count - 1]
        total, soft = _TOTAL_AND_SOFT[hand.row]
        if total == BUST:
            total = sum([card & VALUE_BITS for card in hand.cards[: hand.size]])
        elif dealer.total == NATURAL and self._peeks and hand.total != NATURAL:
            total = 0
        optional = _optional_entries(
            moves, info["true_count"], self._num_actions, self._true_counts
        )
        return total, dealer.cards[0] & VALUE_BITS, soft, *optional


@dataclass(eq=False, repr=False)
class TabularPolicy:
    """The policy that `Tabular.policy` returns, with the `game` of its env."""

    game: GameConfig
    _table: Any
    _bet_action: int
    _num_actions: int
    _true_counts: int

    def __call__(self, observation: Array, mask: Array) -> int:
        """Return the action for an observation and an action mask of `BlackjackEnv`."""
        if observation[obs.PHASE_OFFSET + BETTING]:
            return self._bet_action
        if observation[obs.PHASE_OFFSET + INSURING]:
            return DECLINE
        # In single precision a whole count can come out slightly low, and would be rounded down.
        true_count = float(observation[obs.TRUE_COUNT_INDEX]) * obs.TRUE_SCALE + 1e-4
        moves = int(mask[DOUBLE]) << DOUBLE | int(mask[SPLIT]) << SPLIT
        optional = _optional_entries(moves, true_count, self._num_actions, self._true_counts)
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
    last_move = rule_queries.possible_moves(rules).bit_length() - 1
    return 1 + (SPLIT if last_move == DOUBLE else last_move)


def _hand_entries(observation: Array) -> list[int]:
    """Read the total, the up card and whether the hand is soft from the env's observation."""
    up = 1 + int(observation[obs.UP_OFFSET + 1 : obs.UP_OFFSET + 11].argmax())
    return [round(observation[obs.TOTAL_INDEX] * 21), up, int(observation[obs.SOFT_INDEX])]


def _optional_entries(moves: int, true_count: float, num_actions: int, max_count: int) -> list[int]:
    """Return (can double, can split) and the shifted true count, where the state has them."""
    entries = [moves >> DOUBLE & 1, moves >> SPLIT & 1] if num_actions > 2 else []
    if max_count:
        clipped = min(max(math.floor(true_count), -max_count), max_count)
        entries.append(clipped + max_count)
    return entries
