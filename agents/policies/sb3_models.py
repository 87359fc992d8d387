"""The game that a Stable-Baselines3 model was trained on, and what changed its observations.

A model must be given the observations that it was trained on. Its env says what those are, as long
as every wrapper is of a known type. docs/agents.md states this contract. This module does not
import the library, which is optional.
"""

import dataclasses
import functools
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import msgspec
import numpy as np
from gymnasium import spaces, wrappers

from agents.storage.schema import StoredGame, stored_game
from bjenv.checks import InputError
from bjenv.config import GameConfig
from bjenv.engine.jit import Array
from bjenv.envs.textbook import FLAT_OBSERVATION_SIZE
from bjenv.game.rules import Rules
from bjenv.wrappers import MaskInObservation

# What a wrapper makes of a batch of observations, given their action masks.
Transform = Callable[[Any, Array], Any]

# The envs, and the wrappers that leave observations and actions alone. They go by name, because
# that is all that an env in another process tells.
_HARMLESS = {
    *("BlackjackEnv", "TaskEnv", "TextbookEnv", "BlackjackVecEnv", "DummyVecEnv", "SubprocVecEnv"),
    *("Monitor", "VecMonitor", "VecCheckNan", "VecVideoRecorder", "RecordEpisodeStatistics"),
    *("TimeLimit", "OrderEnforcing", "PassiveEnvChecker", "FlattenObservation"),
    *("RecordVideo", "RenderCollection", "HumanRendering"),
    *("NormalizeReward", "ClipReward", "TransformReward"),
    "Tabular",  # its spaces are checked first
}
_LOAD_NORMALIZER = "load it with env=VecNormalize.load(path, envs)"


@dataclass(frozen=True)
class TrainingEnv:
    """What is known of the env that a policy was trained in."""

    game: GameConfig
    transforms: tuple[Transform, ...] = ()  # in the order that they apply
    is_textbook: bool = False  # whether it takes the flattened states of the textbook's game
    luck_free: bool = False
    shaped: bool = False  # whether the luck was measured by optimal values


def record_game(model: Any, game: GameConfig) -> None:
    """Give a model the options of its game, which its `save` then stores with it."""
    model.bjenv_game = stored_game(game) | {"task": game.task, "steps": model.num_timesteps}


def training_env(policy: Any, name: str) -> TrainingEnv | None:
    """Return a model's `TrainingEnv`, or None for a policy that is not Stable-Baselines3's."""
    library = sys.modules.get("stable_baselines3")  # a model's owner has imported it
    if library and isinstance(policy, library.common.policies.BasePolicy):
        raise InputError(f"{name} does not know its env; give the model itself, not model.policy")
    if not (library and isinstance(policy, library.common.base_class.BaseAlgorithm)):
        return None
    envs, recorded = policy.get_env(), _recorded_game(policy)
    luck_free = getattr(policy, "luck_free", False)
    shaped = getattr(policy, "shaped", luck_free)  # files from before 0.3 have only `luck_free`
    if envs is None:
        if recorded is None:
            raise InputError(
                f"{name} has no env to tell what it observes; load it with env=, the env that it "
                f"was trained in. If that had a normalizer, {_LOAD_NORMALIZER}"
            )
        return TrainingEnv(recorded, luck_free=luck_free, shaped=shaped)
    is_flat = policy.observation_space.shape == (FLAT_OBSERVATION_SIZE,)
    is_textbook = is_flat and policy.action_space == spaces.Discrete(2)
    if not is_textbook:
        refuse_tabular_spaces(policy, name)
    transforms = tuple(_transforms(envs, name, is_textbook))[::-1]
    # An on-policy model keeps unnormalized observations only if it had a `VecNormalize`.
    had_normalizer = hasattr(policy, "rollout_buffer") and policy._last_original_obs is not None
    if had_normalizer and policy.get_vec_normalize_env() is None:
        raise InputError(f"{name} has lost its VecNormalize; {_LOAD_NORMALIZER}")
    game = _game(envs, name, is_textbook)
    if recorded and (transforms or (recorded.count, recorded.bets) != (game.count, game.bets)):
        raise InputError(f"{name} was trained in another env than this; load it without env=")
    luck_free |= envs.has_attr("luck_free") and any(envs.get_attr("luck_free"))
    return TrainingEnv(game, transforms, is_textbook, luck_free, shaped)


def refuse_tabular_spaces(policy: Any, name: str) -> None:
    """Refuse a policy whose spaces are those of `Tabular`."""
    space = getattr(policy, "observation_space", None)
    has_moves_only = getattr(getattr(policy, "action_space", None), "n", np.inf) <= 5
    if has_moves_only or isinstance(space, spaces.Tuple | spaces.Discrete | spaces.MultiDiscrete):
        raise InputError(
            f"{name} takes tabular states; give env.policy(f), where env is the Tabular "
            "that it was trained on, and f gives the action for a state"
        )


def _recorded_game(model: Any) -> GameConfig | None:
    """Return the game of `record_game`, unless the model has gone on to learn in another env."""
    record = getattr(model, "bjenv_game", None)
    if record is None or record["steps"] != model.num_timesteps:
        return None
    if record["task"]:
        return GameConfig.of(record["task"])
    return msgspec.convert(record, StoredGame).config()


def _game(envs: Any, name: str, is_textbook: bool) -> GameConfig:
    """Return the game of a model's envs, with the tables of all of them."""
    if is_textbook and not envs.has_attr("game"):  # it plays at the table nearest to that game
        pays_more = envs.get_attr("natural")[0] and not envs.get_attr("sab")[0]
        rules = dataclasses.replace(Rules.of("simple"), decks=8, blackjack_pays=1 + pays_more / 2)
        return GameConfig((rules,), observe="hand")
    games: list[GameConfig] = list({id(game): game for game in envs.get_attr("game")}.values())
    tables = tuple(dict.fromkeys(rules for game in games for rules in game.tables))
    if len({dataclasses.replace(game, tables=()) for game in games}) > 1:
        raise InputError(f"{name}'s envs differ in more than their rules; load it with one as env=")
    observation: dict[str, Any] = {"observe": "hand", "show_rules": False} if is_textbook else {}
    return dataclasses.replace(games[0], tables=tables, **observation)


def _transforms(envs: Any, name: str, is_textbook: bool) -> Iterator[Transform]:
    """Yield what each wrapper does to observations, outermost first, or refuse the wrapper."""
    while hasattr(envs, "venv"):
        if type(envs).__name__ != "VecNormalize":
            _check_harmless(type(envs).__name__, name)
        elif envs.norm_obs:
            _check_has_data(envs, name)
            yield functools.partial(_unmasked, envs.normalize_obs)
        envs = envs.venv
    _check_harmless(type(envs).__name__, name)
    if type(envs).__name__ == "SubprocVecEnv":
        for text in envs.env_method("__str__"):  # such as "<Monitor<BlackjackEnv<its id>>>"
            for kind in re.findall(r"<(\w+)(?=<| instance)", text):
                _check_harmless(kind, name)
    for index, env in enumerate(getattr(envs, "envs", ())):
        while isinstance(env, gym.Wrapper):
            if is_textbook or not (transform := _wrapper_transform(env, name)):
                if not isinstance(env, gym.RewardWrapper):
                    _check_harmless(type(env).__name__, name)
            elif index == 0:
                yield transform
            env = env.env
        _check_harmless(type(env).__name__, name)


def _wrapper_transform(wrapper: Any, name: str) -> Transform | None:
    """Return the function of a wrapper that is known to need only the observation and the mask."""
    if type(wrapper) is MaskInObservation:
        return functools.partial(_with_masks, wrapper.observation_key, wrapper.mask_key)
    is_over_mask = isinstance(wrapper.env.observation_space, spaces.Dict)
    if is_over_mask and isinstance(wrapper, gym.ObservationWrapper):
        raise InputError(
            f"{name}'s env must have {type(wrapper).__name__} inside MaskInObservation"
        )
    if type(wrapper) is wrappers.NormalizeObservation:
        _check_has_data(wrapper, name)
        return functools.partial(_normalized, wrapper.obs_rms, wrapper.epsilon)
    kinds = (wrappers.TransformObservation, wrappers.RescaleObservation, wrappers.DtypeObservation)
    if type(wrapper) in kinds:
        return functools.partial(_unmasked, functools.partial(np.apply_along_axis, wrapper.func, 1))
    return None


def _unmasked(function: Callable[[Any], Any], observations: Any, masks: Array) -> Any:
    return function(observations)


def _with_masks(observation_key: str, mask_key: str, observations: Any, masks: Array) -> Any:
    return {observation_key: observations, mask_key: masks.astype(np.int8)}


def _normalized(statistics: Any, epsilon: float, observations: Array, masks: Array) -> Array:
    deviation = np.sqrt(statistics.var + epsilon)
    return np.array((observations - statistics.mean) / deviation, np.float32)


def _check_harmless(kind: str, name: str) -> None:
    if kind not in _HARMLESS:
        raise InputError(
            f"{name}'s env has {kind}, which may change observations or actions. If it does not, "
            "load the model with an env without it. If it does, give an object whose "
            "predict(observations, action_masks) makes the same change"
        )


def _check_has_data(normalizer: Any, name: str) -> None:
    statistics = normalizer.obs_rms  # a dict of them, behind `MaskInObservation`
    if next(iter(statistics.values() if isinstance(statistics, dict) else [statistics])).count < 1:
        raise InputError(
            f"{name}'s {type(normalizer).__name__} has seen no data, so it is not the one that "
            f"the model was trained behind. For VecNormalize, {_LOAD_NORMALIZER}"
        )
