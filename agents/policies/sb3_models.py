"""What a Stable-Baselines3 model tells about the env that it was trained in.

A model must be given the observations that it was trained on. While it has its env, the env's
wrappers say what those are. A loaded model has lost its env, but it keeps its last observations,
which show whether they had been changed. Other kinds of policy pass through these functions
unaffected, and this module does not import the library.
"""

import dataclasses
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces, wrappers

from agents.policies.config import RulesMismatchWarning
from bjenv.checks import InputError
from bjenv.engine.jit import Array
from bjenv.engine.state import MAX_CARDS
from bjenv.envs import observation as obs
from bjenv.envs.observation import LAYOUTS_BY_SIZE
from bjenv.envs.textbook import FLAT_OBSERVATION_SIZE
from bjenv.game.rules import Rules
from bjenv.wrappers import TabularPolicy

Transform = Callable[[Array], Array]  # from a batch of the env's observations to a model's inputs

_SIZES = {*LAYOUTS_BY_SIZE, FLAT_OBSERVATION_SIZE}
_OWN_PREDICT = (
    "give an object whose predict(observations, action_masks) changes them in the same way"
)


def env_settings(policy: Any) -> dict[str, Any]:
    """Return the fields of `GameConfig` that the policy's training env had, if it still has one."""
    if isinstance(policy, TabularPolicy):
        return {name: getattr(policy, name) for name in ("rules", "bets", "count")}
    env = _env(policy)
    names = ("rules", "all_rules", "bets", "count", "episode", "bankroll", "max_rounds")
    found = {name: env.get_attr(name, 0)[0] for name in names if env and env.has_attr(name)}
    if len(found.pop("all_rules", ())) > 1:
        del found["rules"]
    if found.pop("episode", None) != "bankroll" or found.get("bankroll") is None:
        found.pop("max_rounds", None)
    return {name: value for name, value in found.items() if value is not None}


def default_settings(policy: Any) -> dict[str, Any]:
    """Return `env_settings`, or for a model of the textbook's game the table nearest to that."""
    if (settings := env_settings(policy)) or not is_textbook_model(policy):
        return settings
    env = _env(policy)
    options = [
        env.get_attr(name, 0)[0] for name in ("natural", "sab") if env and env.has_attr(name)
    ]
    pays = 1.5 if options == [True, False] else 1
    return {"rules": dataclasses.replace(Rules.of("simple"), decks=8, blackjack_pays=pays)}


def is_textbook_model(policy: Any) -> bool:
    """Return whether it was built for `FlattenObservation` of `Textbook-v0` or Gymnasium's env."""
    shape = getattr(getattr(policy, "observation_space", None), "shape", None)
    return shape == (FLAT_OBSERVATION_SIZE,) and getattr(
        policy, "action_space", None
    ) == spaces.Discrete(2)


def warn_if_table_is_unknown(policy: Any, rules: Rules) -> None:
    """Warn that a loaded model, or a model's policy, is about to play a game that nobody chose."""
    is_from_library = hasattr(policy, "get_env") or hasattr(policy, "features_extractor_class")
    if is_from_library and _env(policy) is None and not is_textbook_model(policy):
        warnings.warn(
            f"this {type(policy).__name__} has no env to tell which table it was trained on, so it "
            f"plays at {rules}; pass its rules, and its bets and count if they are not the default",
            RulesMismatchWarning,
            stacklevel=4,
        )


def learned_luck_free(policy: Any) -> bool:
    """Return whether a model is known to have been trained on luck-free rewards."""
    env = _env(policy)
    in_env = env is not None and env.has_attr("luck_free") and env.get_attr("luck_free", 0)[0]
    return bool(in_env or getattr(policy, "luck_free", False))


def check_actions_are_unchanged(policy: Any, name: str) -> None:
    """Refuse a model whose first env has a wrapper that renumbers actions or changes the masks."""
    for wrapper in _wrappers(policy):
        if isinstance(wrapper, gym.ActionWrapper):
            actions = list(range(policy.action_space.n))
            is_changed = list(map(wrapper.action, actions)) != actions
        elif type(wrapper).__name__ == "ActionMasker" and policy.num_timesteps:
            # Only the masks of the env's present state can be compared.
            own = getattr(wrapper.unwrapped, "action_masks", wrapper.action_masks)()
            is_changed = not np.array_equal(wrapper.action_masks(), own)
        else:
            continue
        if is_changed:
            raise InputError(
                f"{name} was trained with other actions or masks, by {type(wrapper).__name__}; "
                "give an object whose predict(observations, action_masks) does the same"
            )


def had_a_bankroll(policy: Any) -> bool:
    """Return whether a model's last observations show a limited amount of chips."""
    last = _last_observations(policy, "_last_original_obs", "_last_obs")
    if last is None or is_textbook_model(policy):
        return False
    return bool(last[:, obs.CHIPS_INDEX].any() and not last[:, obs.UNLIMITED_INDEX].any())


def observation_transforms(policy: Any, name: str) -> list[Transform]:
    """Return the changes that the wrappers of a model's env make to observations, in order.

    Raises:
        InputError: If the model was trained on changed observations, and the change is not known.
    """
    normalizer = getattr(policy, "get_vec_normalize_env", lambda: None)()
    transforms = [] if is_textbook_model(policy) else list(_wrapper_transforms(policy, name))[::-1]
    if normalizer is not None and normalizer.norm_obs:
        last = _last_observations(policy, "_last_original_obs")
    else:
        last = _last_observations(policy, "_last_obs")
    if not transforms and last is not None and not _are_raw(last):
        raise InputError(
            f"{name} was trained on observations that a wrapper had changed. If that was "
            "VecNormalize, load the model with env=VecNormalize.load(path, envs); otherwise load "
            f"it with its wrapped env, or {_OWN_PREDICT}"
        )
    if normalizer is None and last is None and _had_a_normalizer(policy):
        warnings.warn(
            f"{name} was trained behind VecNormalize, and its env now has none; if observations "
            "were normalized, load it with env=VecNormalize.load(path, envs)",
            RulesMismatchWarning,
            stacklevel=5,
        )
    return transforms + ([normalizer.normalize_obs] if normalizer and normalizer.norm_obs else [])


def _env(policy: Any) -> Any:
    return policy.get_env() if hasattr(policy, "get_env") else None


def _wrappers(policy: Any) -> Iterator[Any]:
    """Yield the wrappers of a model's first env, outermost first, if it is in this process."""
    env = getattr(getattr(_env(policy), "unwrapped", None), "envs", [None])[0]
    while isinstance(env, gym.Wrapper):
        yield env
        env = env.env


def _last_observations(policy: Any, *attributes: str) -> Array | None:
    """Return the first of these attributes that holds a batch of the size of an env's."""
    for last in (getattr(policy, attribute, None) for attribute in attributes):
        if isinstance(last, np.ndarray) and last.ndim == 2 and last.shape[1] in _SIZES:
            return last
    return None


def _had_a_normalizer(policy: Any) -> bool:
    """An on-policy model keeps unnormalized observations only if it has a `VecNormalize`."""
    is_on_policy = hasattr(policy, "rollout_buffer")
    return is_on_policy and _last_observations(policy, "_last_original_obs") is not None


def _are_raw(observations: Array) -> bool:
    """Return whether an env could have given these: flags are 0 or 1, and cards are whole."""
    if observations.shape[1] == FLAT_OBSERVATION_SIZE:
        return bool(np.isin(observations, (0, 1)).all())
    layout = LAYOUTS_BY_SIZE[observations.shape[1]]
    space = layout.space()
    flags = observations[:, : obs.TOTAL_INDEX]
    phases = flags[:, obs.PHASE_OFFSET : obs.TOTAL_OFFSET + 4]
    is_valid = ((space.low <= observations) & (observations <= space.high)).all()
    is_valid &= np.isin(flags, (0, 1)).all() and (phases.sum(axis=1) == 1).all()
    if layout.observe == "shoe":
        cards = observations[:, obs.SHARES] * observations[:, [obs.CARDS_LEFT_INDEX]] * MAX_CARDS
        is_valid &= np.allclose(cards, cards.round(), atol=0.01)
        is_valid &= np.allclose(observations[:, obs.SHARES].sum(axis=1), cards.any(axis=1))
    return bool(is_valid)


def _wrapper_transforms(policy: Any, name: str) -> Iterator[Transform]:
    """Yield a function for each wrapper of a model's first env that changes its observations."""
    envs = _env(policy)
    if envs is None or not any(envs.env_is_wrapped(gym.ObservationWrapper, 0)):
        return
    if not hasattr(envs.unwrapped, "envs"):  # they are in other processes
        harmless = (wrappers.FlattenObservation, wrappers.DtypeObservation)
        if any(envs.env_is_wrapped(kind, 0)[0] for kind in harmless):
            return
        raise InputError(f"{name} has an env that changes its observations; {_OWN_PREDICT}")
    for env in _wrappers(policy):
        if isinstance(env, gym.ObservationWrapper) and _changes_observations(env):
            # Any other kind may depend on the state of its env, which is not the one being played.
            is_known = isinstance(
                env, wrappers.NormalizeObservation | wrappers.TransformObservation
            )
            if not is_known or env.observation_space.shape != env.env.observation_space.shape:
                kind = type(env).__name__
                raise InputError(f"{name} takes the observations of {kind}; {_OWN_PREDICT}")
            yield _WrapperTransform(env)


def _changes_observations(wrapper: Any) -> bool:
    """Try a wrapper on made-up entries. Dropping the last ones gives a smaller `observe` option."""
    size = (wrapper.env.observation_space.shape or [0])[-1]
    if size not in LAYOUTS_BY_SIZE:
        return True
    space = LAYOUTS_BY_SIZE[size].space()
    probe = np.array([space.low, np.linspace(0.1, 0.9, size), space.high], np.float32)
    result = _WrapperTransform(wrapper)(probe.copy())
    return not np.array_equal(result, probe[:, : result.shape[-1]])


@dataclasses.dataclass
class _WrapperTransform:
    """Applies an `ObservationWrapper` to a batch, without updating any statistics that it keeps."""

    wrapper: Any

    def __call__(self, observations: Array) -> Array:
        if isinstance(self.wrapper, wrappers.NormalizeObservation):
            statistics = self.wrapper.obs_rms
            deviation = np.sqrt(statistics.var + self.wrapper.epsilon)
            return np.array((observations - statistics.mean) / deviation, np.float32)
        return np.array([self.wrapper.observation(row) for row in observations])
