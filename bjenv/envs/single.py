"""The Gymnasium env behind `bjenv/Blackjack-v1` and the tasks' ids."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self, overload

import gymnasium as gym
import numpy as np
from gymnasium.utils import seeding

from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine.jit import Array, specialize
from bjenv.envs.core import MAX_NUM_ENVS, RENDER_METADATA, EnvCore, EnvOptionsMixin
from bjenv.envs.episode import RESET, advance_one
from bjenv.envs.vector import BlackjackVectorEnv
from bjenv.game.counting import CountLike
from bjenv.game.money import DEFAULT_BETS
from bjenv.game.rules import RulesLike
from bjenv.game.view import TableView

# Specializations of `advance_one`, keyed by whether its snapshots and its tallies are None.
# Calling one directly skips Numba's dispatch, which takes longer than the step itself.
_KERNELS: dict[tuple[bool, bool], Any] = {}


class BlackjackEnv(EnvOptionsMixin, gym.Env[Array, Any]):
    """Casino blackjack for one player, with bets, doubles, splits and a finite shoe.

    docs/environment.md describes the actions, the observation, the rewards, the info and the
    episodes. Actions 0 to 6 are the moves of `bjenv.Action`, and 7 + i bets `bets[i]`.

    Args:
        rules: The table's rules, in any form that `Rules.of` takes, or a list to draw them from.
        bets: The whole amounts that may be bet. A bet of 0 sits the round out.
        observe: What the observation tells about the shoe: "hand", "count", "shoe" or "cards".
        episode: What an episode lasts for: a "round", a "shoe" or a "bankroll".
        bankroll: The player's starting chips, or None for unlimited chips.
        max_rounds: The rounds after which a "bankroll" episode is truncated, by default 1,000.
        count: The counting system, in any form that `CountingSystem.of` takes.
        strict: Whether an illegal action raises an error, instead of being replaced.
        render_mode: None, "ansi", "human" or "rgb_array". See `render`.
        show_rules: Whether to append 20 entries that encode the rules to the observation.
        luck_free: Whether to subtract the luck of the cards from the reward, which keeps its mean.
        risk_aversion: A round that wins w is rewarded w - risk_aversion × w² / 2.
        version: The version of the env, as in its id. There is only 1.

    Attributes:
        rules: The rules in force. `bets`, `count`, `episode`, `bankroll`, `max_rounds`,
            `luck_free` and `risk_aversion` are attributes too, and hold those options.
        all_rules: The `rules` option, as a tuple of `Rules`.
        observation_names: The name of each entry of the observation.

    Example:
        >>> import gymnasium as gym
        >>> import bjenv
        >>> env = gym.make("bjenv/Blackjack-v1", bets=[5, 10])
        >>> obs, info = env.reset(seed=0, options={"cards": "10 9 10 10"})
        >>> obs, reward, terminated, truncated, info = env.step(7)  # bet 5, and get 20 against a 9
        >>> env.step(bjenv.Action.STAND)[1:3]
        (5.0, True)
    """

    metadata = RENDER_METADATA.copy()

    def __init__(
        self,
        rules: RulesLike | Sequence[RulesLike] = "standard",
        bets: Iterable[int] = DEFAULT_BETS,
        observe: str = "shoe",
        episode: str = "round",
        bankroll: float | None = None,
        max_rounds: int | None = None,
        count: CountLike = "hi-lo",
        strict: bool = False,
        render_mode: str | None = None,
        *,
        show_rules: bool = False,
        luck_free: bool = False,
        risk_aversion: float = 0.0,
        version: int = 1,
    ) -> None:
        if isinstance(rules, Mapping) and rules.keys() & inspect.signature(BlackjackEnv).parameters:
            raise InputError(
                "the env takes its options as keywords, and this dict was given as its rules; in "
                "RLlib, give the id bjenv:bjenv/Blackjack-v1, or register a function that makes it"
            )
        core = EnvCore.of(
            1,
            1,
            rules=rules,
            bets=bets,
            observe=observe,
            episode=episode,
            bankroll=bankroll,
            max_rounds=max_rounds,
            count=count,
            strict=strict,
            render_mode=render_mode,
            show_rules=show_rules,
            luck_free=luck_free,
            risk_aversion=risk_aversion,
            version=version,
        )
        self._attach_core(core)

    def _attach_core(self, core: EnvCore) -> None:
        super()._attach_core(core)
        self.observation_space = core.layout.space()
        self.action_space = gym.spaces.Discrete(core.num_actions)
        self._mask: Array | None = None
        self._ended = True

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """Start an episode, as "Starting state" in docs/environment.md describes.

        Args:
            seed: Starts a new sequence of shoes, and restores the bankroll and the `rules` option.
                Without a seed or options, play goes on with the same shoe.
            options: "cards", such as "A 6 K", to put on top of a new shoe, or "rules" to play by.
        """
        core = self._core
        reset_options = core.parse_reset_options(options) if options else None
        if seed is not None:
            super().reset(seed=seed)
        if self.np_random is not self._shoe_rng:  # it was seeded, replaced or never used
            self._shoe_rng = self.np_random
            core.reseed(0, self._shoe_rng)
        if reset_options:
            core.apply_reset_options(0, reset_options)
        observation, _, _, _, info = self._advance(RESET)
        return observation, info

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        """Take an action, and play on to the next decision or to the end of the episode.

        Raises:
            IllegalMoveError: If the env is strict and the action is illegal. Nothing is changed.
            gymnasium.error.ResetNeeded: If no episode is under way.
        """
        core = self._core
        # The two common types skip `checked_action`, which is slow compared with a step.
        if type(action) is np.int64:
            action = int(action)
        if type(action) is not int or not 0 <= action < core.num_actions:
            action = core.checked_action(action)
        if self._ended:
            raise gym.error.ResetNeeded("call reset() to begin an episode before step()")
        if core.strict and not self.action_masks()[action]:
            raise core.illegal_move_error(action, self.action_masks())
        return self._advance(action)

    def action_masks(self) -> Array:
        """Return a boolean for each action, which is True if the action is legal now."""
        if self._mask is None:
            raise gym.error.ResetNeeded("call reset() before action_masks()")
        return self._mask.astype(bool)

    def view(self) -> TableView:
        """Return the cards, the chips and the count, as the player sees them."""
        return self._core.view(0)

    @overload
    def redealt(self, seed: int | None = None) -> Self: ...

    @overload
    def redealt(self, seed: int | None = None, *, num_envs: int) -> BlackjackVectorEnv: ...

    def redealt(self, seed: int | None = None, *, num_envs: int | None = None) -> Any:
        """Return a copy in which every card that the player has not seen is redealt.

        A deep copy would let a search see the future. See "Planning" in docs/environment.md.

        Args:
            seed: The seed for the copy's cards. By default, each copy gets different cards.
            num_envs: For a vector env of this many copies, each redealt separately. It needs no
                reset: its first step takes the actions for this moment.
        """
        if num_envs is None:
            return self._redealt_copy(seed)
        rng, _ = seeding.np_random(seed)
        core = self._core.redealt(rng, checks.integer("num_envs", num_envs, 1, MAX_NUM_ENVS))
        return BlackjackVectorEnv._under_way(core, self.action_masks(), self._ended, rng)

    def render(self) -> Any:
        """Render the table as the player sees it.

        Returns:
            Text for "ansi", or a `uint8` array of shape (544, 960, 3) for "rgb_array". For "human",
            the text is printed, as it is after every reset and step, and the result is None.
        """
        return self._core.render(0)

    def _advance(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        core = self._core
        observation = np.zeros(core.observation_size, np.float32)
        self._mask = mask = np.zeros(core.num_actions, np.int8)
        tallies = core.tallies_for_step()
        args = (*core.kernel_args(), action, observation, mask, tallies)
        key = (core.snapshots is None, tallies is None)
        if key not in _KERNELS:
            _KERNELS[key] = specialize(advance_one, *args)
        reward, terminated, truncated, phase, running, true, illegal = _KERNELS[key](*args)
        self._ended = terminated or truncated
        if self.render_mode == "human":
            self.render()
        info = {
            "action_mask": mask.copy(),
            "phase": phase,
            "running_count": running,
            "true_count": true,
            "illegal_action": illegal,
        }
        return observation, reward, terminated, truncated, info


class TaskEnv(BlackjackEnv):
    """The env behind a task's id. It refuses an option that would change the task."""

    def __init__(self, task: str, **options: Any) -> None:
        self._attach_core(EnvCore.of(1, 1, task=task, **options))
