"""Researchers' own policies: an object with `predict`, a torch module or a plain function."""

import warnings
from typing import Any

import numpy as np
from gymnasium import spaces

from agents.policies._calling import caller_for
from agents.policies.decisions import new_decisions, to_masks, to_observations
from agents.policies.players import Memory, NeedsMemoryError, Player, RulesMismatchWarning, Terms
from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine.jit import Array
from bjenv.engine.state import BETTING, FIRST_BET, STAND
from bjenv.envs import observe
from bjenv.envs.layout import BY_SIZE, Layout, with_rules
from bjenv.game.situation import full_shoe
from bjenv.wrappers import TabularPolicy


class ForeignPolicy(Player):
    in_caller = True
    usual_rounds = 200_000

    def __init__(
        self,
        policy: Any,
        terms: Terms,
        view: str | None = None,
        show_rules: bool | None = None,
        name: str | None = None,
    ) -> None:
        self.entrant, self.terms, self._call = policy, terms, caller_for(policy)
        self.name = name or str(getattr(policy, "__name__", type(policy).__name__))
        own = _layout_of(policy, self.name) or BY_SIZE.get(self._call.entries or 0, Layout())
        self.layout = Layout(view or own.view, own.show_rules if show_rules is None else show_rules)
        self.keeps_rows = self._call.may_remember
        actions = getattr(getattr(policy, "action_space", None), "n", FIRST_BET + len(terms.bets))
        if actions != FIRST_BET + len(terms.bets):
            raise InputError(
                f"{self.name} chooses among {actions - FIRST_BET} bets, but bets has "
                f"{len(terms.bets)}; pass the bets that it was trained with"
            )
        self._normaliser = getattr(policy, "get_vec_normalize_env", lambda: None)()
        trained_with = env_terms(policy)
        if terms.bankroll is None and not trained_with and _last_saw_chips(policy):
            raise InputError(
                f"{self.name} was trained with a bankroll; pass its size, as bankroll= in Python "
                "or --bankroll with --max-rounds, or load the model with its env"
            )
        for option, value in trained_with.items():
            if option != "max_rounds" and value != getattr(terms, option):
                message = f"{self.name} was trained with other {option} ({value}) than these"
                warnings.warn(message, RulesMismatchWarning, stacklevel=4)

    def decide(self, decisions: Array) -> Array:
        terms, memory = self.terms, Memory(np.ones(len(decisions), bool))
        if self.layout.view != "cards" and not self._call.keeps_own_memory:
            masks, bet = to_masks(decisions, len(terms.bets)), checks.smallest_stake(terms.bets)
            seen = to_observations(decisions, terms.count, bet, terms.bankroll)
            moves = self.act(self.narrowed(seen), masks.copy(), memory)
            if memory.state is None:
                return np.where(masks[np.arange(len(moves)), moves], moves, STAND)
        raise NeedsMemoryError(
            f"{self.name} plays from its memory of the shoe, so it cannot be asked about one hand: "
            "it can be evaluated, but not charted, given a regret or seated in the game"
        )

    def check_decides(self) -> None:
        if self.keeps_rows or self.layout.view == "cards":
            self.decide(new_decisions(full_shoe(self.terms.rules)[None], BETTING))

    def narrowed(self, observations: Array) -> Array:
        """Its own observations, from those of a longer view."""
        own = observations[:, : self.layout.shared].copy()
        return with_rules(own, self.terms.rules) if self.layout.show_rules else own

    def act(self, observations: Array, masks: Array, memory: Memory) -> Array:
        if self._normaliser is not None:
            observations = self._normaliser.normalize_obs(observations)
        actions = self._call(observations, masks, memory)
        if actions.size != len(masks) or actions.dtype.kind not in "iub":
            raise InputError(
                f"{self.name} must give one whole number for each of {len(masks)} observations, "
                f"not {actions.dtype} of shape {actions.shape}"
            )
        if not 0 <= actions.min() <= actions.max() < masks.shape[1]:
            raise InputError(f"{self.name} chose an action outside 0 to {masks.shape[1] - 1}")
        return actions.ravel().astype(np.int64)


def _layout_of(policy: Any, name: str) -> Layout | None:
    """The one that a model's observation space points to, if it has such a space."""
    space = getattr(policy, "observation_space", None)
    if isinstance(space, spaces.Tuple | spaces.Discrete | spaces.MultiDiscrete):
        raise InputError(
            f"{name} takes tabular states; give env.policy(f), where env is the Tabular that it "
            "was trained on, and f gives the action for a state"
        )
    if (shape := getattr(space, "shape", None)) is None:
        return None
    if len(shape) == 1 and shape[0] in BY_SIZE:
        return BY_SIZE[shape[0]]
    if shape and any(shape[-1] % size == 0 for size in BY_SIZE):
        raise InputError(
            f"{name} takes stacked frames, of shape {shape}, and how they were stacked is not "
            "known; stack them in a predict(observations, state, episode_start) of your own"
        )
    raise InputError(f"observations of shape {shape} are not those of bjenv's environment")


def _last_saw_chips(policy: Any) -> bool:
    """A saved Stable-Baselines3 model has lost its env, but not its last observations."""
    seen = getattr(policy, "_last_original_obs", None)
    seen = getattr(policy, "_last_obs", None) if seen is None else seen
    if not isinstance(seen, np.ndarray) or seen.ndim != 2 or seen.shape[1] not in BY_SIZE:
        return False
    return bool(seen[:, observe.AT_CHIPS].any() and not seen[:, observe.AT_UNLIMITED].any())


def env_terms(policy: Any) -> dict[str, Any]:
    """The options of the bjenv environment that a Stable-Baselines3 model, or a table, has."""
    names = ("rules", "all_rules", "bets", "count", "episode", "bankroll", "max_rounds")
    if isinstance(policy, TabularPolicy):
        return {name: getattr(policy, name) for name in ("rules", "bets", "count")}
    env = policy.get_env() if hasattr(policy, "get_env") else None
    found = {name: env.get_attr(name)[0] for name in names if env and env.has_attr(name)}
    if len(found.pop("all_rules", ())) > 1:
        del found["rules"]
    if found.pop("episode", None) != "bankroll" or found.get("bankroll") is None:
        found.pop("max_rounds", None)
    return {name: value for name, value in found.items() if value is not None}
