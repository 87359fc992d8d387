"""Researchers' own policies: any object with `predict`, or any plain function."""

import inspect
import warnings
from typing import Any

import numpy as np

from agents.policies.decisions import to_masks, to_observations
from agents.policies.players import Player, RulesMismatchWarning, Terms
from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine.jit import Array
from bjenv.engine.state import FIRST_BET, STAND
from bjenv.envs import observe
from bjenv.game.actions import move_number


class ForeignPolicy(Player):
    """`predict` gets batches, and `action_masks` and `deterministic` if it takes them.

    A function gets one observation at a time. Either gets the mask as a second argument if it
    needs one.
    """

    in_caller = True
    usual_rounds = 200_000

    def __init__(self, policy: Any, terms: Terms, view: str | None = None) -> None:
        self.entrant, self._terms, bets = policy, terms, terms.bets
        self._batched = hasattr(policy, "predict")
        self._call = policy.predict if self._batched else policy
        if not callable(self._call):
            raise InputError(
                "an agent must be a name, a file, an object with predict or a function, "
                f"not {checks.shown(policy)}"
            )
        self.name = getattr(policy, "__name__", type(policy).__name__)
        self.observe = checks.one_of("observe", view or view_of(policy), observe.SIZES)
        actions = getattr(getattr(policy, "action_space", None), "n", FIRST_BET + len(bets))
        if actions != FIRST_BET + len(bets):
            raise InputError(
                f"{self.name} chooses among {actions - FIRST_BET} bets, but bets has {len(bets)}; "
                "pass the bets that it was trained with"
            )
        parameters = inspect.signature(self._call).parameters
        kinds = [parameter.kind for parameter in parameters.values()]
        self._keywords = {
            name
            for name in ("action_masks", "deterministic")
            if name in parameters or inspect.Parameter.VAR_KEYWORD in kinds
        }
        positional = [p for p in parameters.values() if p.kind <= p.POSITIONAL_OR_KEYWORD]
        self._takes_mask = any(p.default is p.empty or "mask" in p.name for p in positional[1:2])
        if self._takes_mask:
            self._keywords.discard("action_masks")
        self._normaliser = getattr(policy, "get_vec_normalize_env", lambda: None)()
        for name, value in env_terms(policy).items():
            if value != getattr(terms, name):
                message = f"{self.name} was trained with other {name} ({value}) than these"
                warnings.warn(message, RulesMismatchWarning, stacklevel=4)

    def decide(self, decisions: Array) -> Array:
        terms = self._terms
        masks = to_masks(decisions, len(terms.bets))
        seen = to_observations(decisions, terms.count, min(terms.bets))
        moves = self.act(seen[:, : observe.SIZES[self.observe]].copy(), masks.copy())
        return np.where(masks[np.arange(len(moves)), moves], moves, STAND)

    def act(self, observations: Array, masks: Array) -> Array:
        if self._normaliser is not None:
            observations = self._normaliser.normalize_obs(observations)
        given = (observations, masks) if self._takes_mask else (observations,)
        if self._batched:
            offered = {"action_masks": masks, "deterministic": True}
            answer = self._call(*given, **{name: offered[name] for name in self._keywords})
            actions = np.asarray(answer[0] if isinstance(answer, tuple) else answer)
        else:
            answers = map(self._call, *given)
            actions = np.array([move_number(a) if isinstance(a, str) else a for a in answers])
        if actions.size != len(masks) or actions.dtype.kind not in "iub":
            raise InputError(
                f"{self.name} must give one whole number for each of {len(masks)} observations, "
                f"not {actions.dtype} of shape {actions.shape}"
            )
        if not 0 <= actions.min() <= actions.max() < masks.shape[1]:
            raise InputError(f"{self.name} chose an action outside 0 to {masks.shape[1] - 1}")
        return actions.ravel().astype(np.int64)


def view_of(policy: Any) -> str:
    """The `observe` value that a model's observation space points to."""
    shape = getattr(getattr(policy, "observation_space", None), "shape", None)
    views = {(size,): name for name, size in observe.SIZES.items()}
    if shape is not None and shape not in views:
        raise InputError(f"observations of shape {shape} are not those of bjenv/Blackjack-v0")
    return views.get(shape, "shoe")  # type: ignore[arg-type]


def env_terms(policy: Any) -> dict[str, Any]:
    """The rules, bets and count of the bjenv environment that a Stable-Baselines3 model holds."""
    env = policy.get_env() if hasattr(policy, "get_env") else None
    if env is None:
        return {}
    return {n: env.get_attr(n)[0] for n in ("rules", "bets", "count") if env.has_attr(n)}
