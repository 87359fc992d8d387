"""Researchers' own policies: an object with `predict`, a torch module or a plain function.

A researcher's own policy as an agent, which can advise and sit in the game.

How each kind of policy is called, to give actions for a batch of observations.
"""

import dataclasses
import inspect
import sys
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from agents.policies.agent import Agent
from agents.policies.config import (
    GameConfig,
    Memory,
    NeedsMemoryError,
    Player,
    RulesMismatchWarning,
)
from agents.policies.decisions import from_observations, new_decisions, to_masks, to_observations
from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine.jit import Array
from bjenv.engine.state import BETTING, DECLINE, FIRST_BET, STAND
from bjenv.envs import observation as obs
from bjenv.envs.observation import LAYOUTS_BY_SIZE, ObservationLayout, append_rules
from bjenv.game.actions import move_number
from bjenv.game.money import smallest_nonzero_bet
from bjenv.game.rules import Rules
from bjenv.game.situation import full_shoe
from bjenv.wrappers import TabularPolicy


class ForeignPolicy(Player):
    in_caller = True
    usual_rounds = 200_000

    def __init__(
        self,
        policy: Any,
        terms: GameConfig,
        view: str | None = None,
        show_rules: bool | None = None,
        name: str | None = None,
    ) -> None:
        self.entrant, self.terms, self._call = policy, terms, caller_for(policy)
        self.name = name or str(getattr(policy, "__name__", type(policy).__name__))
        own = _layout_of(policy, self.name) or LAYOUTS_BY_SIZE.get(
            self._call.entries or 0, ObservationLayout()
        )
        self.layout = ObservationLayout(
            view or own.view, own.show_rules if show_rules is None else show_rules
        )
        self.keeps_rows = self._call.may_remember
        actions = getattr(getattr(policy, "action_space", None), "n", FIRST_BET + len(terms.bets))
        if actions != FIRST_BET + len(terms.bets):
            raise InputError(
                f"{self.name} chooses among {actions - FIRST_BET} bets, but bets has "
                f"{len(terms.bets)}; pass the bets that it was trained with"
            )
        self._normaliser = getattr(policy, "get_vec_normalize_env", lambda: None)()
        trained_with = env_settings(policy)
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
            masks, bet = to_masks(decisions, len(terms.bets)), smallest_nonzero_bet(terms.bets)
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
        return append_rules(own, self.terms.rules) if self.layout.show_rules else own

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


def _layout_of(policy: Any, name: str) -> ObservationLayout | None:
    """The one that a model's observation space points to, if it has such a space."""
    space = getattr(policy, "observation_space", None)
    if isinstance(space, spaces.Tuple | spaces.Discrete | spaces.MultiDiscrete):
        raise InputError(
            f"{name} takes tabular states; give env.policy(f), where env is the Tabular that it "
            "was trained on, and f gives the action for a state"
        )
    if (shape := getattr(space, "shape", None)) is None:
        return None
    if len(shape) == 1 and shape[0] in LAYOUTS_BY_SIZE:
        return LAYOUTS_BY_SIZE[shape[0]]
    if shape and any(shape[-1] % size == 0 for size in LAYOUTS_BY_SIZE):
        raise InputError(
            f"{name} takes stacked frames, of shape {shape}, and how they were stacked is not "
            "known; stack them in a predict(observations, state, episode_start) of your own"
        )
    raise InputError(f"observations of shape {shape} are not those of bjenv's environment")


def _last_saw_chips(policy: Any) -> bool:
    """A saved Stable-Baselines3 model has lost its env, but not its last observations."""
    seen = getattr(policy, "_last_original_obs", None)
    seen = getattr(policy, "_last_obs", None) if seen is None else seen
    if not isinstance(seen, np.ndarray) or seen.ndim != 2 or seen.shape[1] not in LAYOUTS_BY_SIZE:
        return False
    return bool(seen[:, obs.AT_CHIPS].any() and not seen[:, obs.AT_UNLIMITED].any())


def env_settings(policy: Any) -> dict[str, Any]:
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


class ExternalAgent(Agent):
    def __init__(
        self,
        policy: Any,
        terms: GameConfig,
        name: str | None = None,
        view: str | None = None,
        show_rules: bool | None = None,
    ) -> None:
        self.policy, self.player = policy, ForeignPolicy(policy, terms, view, show_rules, name)
        super().__init__(self.player.name, terms.rules, terms.bets)
        self.player.entrant = self
        self._sees = "hand" if self.player.layout.view == "cards" else self.player.layout.view

    def under(
        self, terms: GameConfig, view: str | None = None, show_rules: bool | None = None
    ) -> "ExternalAgent":
        layout = self.player.layout
        asked = view or layout.view, layout.show_rules if show_rules is None else show_rules
        if (terms, *asked) == (self.player.terms, layout.view, layout.show_rules):
            return self
        return ExternalAgent(self.policy, terms, self.name, *asked)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        given, own = np.asarray(observation, np.float32), self.player.layout
        batch, layout = np.atleast_2d(given), self._layout_of(given)
        if layout != own and own.view == "cards":
            raise InputError(f"{self.name} needs observe='cards', with {len(own.names)} entries")
        if action_masks is None:
            decisions = from_observations(batch[:, : layout.shared], self._count)
            action_masks = to_masks(decisions, len(self.bets))
        starts = state is None if episode_start is None else episode_start
        memory = Memory(np.broadcast_to(starts, len(batch)).astype(bool), state)
        seen = batch if layout == own else self.player.narrowed(batch)
        actions = self.player.act(seen, np.atleast_2d(action_masks).astype(bool), memory)
        return (actions if given.ndim == 2 else actions[0]), memory.state

    def _rebuilt(self, rules: Rules, bets: tuple[int, ...]) -> Agent:
        return self.under(dataclasses.replace(self.player.terms, rules=rules, bets=bets))

    def _scores(self, decisions: Array, observations: Array | None) -> Array:
        scores = np.zeros((len(decisions), FIRST_BET))
        scores[:, [STAND, DECLINE]] = 1  # in place of an illegal move, as in the environment
        scores[np.arange(len(decisions)), self.player.decide(decisions)] = 2
        return scores

    def _wanted_bets(self, decisions: Array, observations: Array | None) -> Array:
        return np.array(self.player.terms.amounts()[self.player.decide(decisions)])


_OFFERED = {"action_masks", "deterministic", "state", "episode_start"}


class Function:
    """It gets one observation at a time, and the mask as a second argument if it needs one."""

    may_remember = False
    keeps_own_memory = False  # it is told when to forget, but takes no state
    entries: int | None = None  # that it is seen to expect

    def __init__(self, call: Callable[..., Any]) -> None:
        self.call, self.parameters = call, inspect.signature(call).parameters
        positional = [p for p in self.parameters.values() if p.kind <= p.POSITIONAL_OR_KEYWORD]
        self.takes_mask = any(
            (p.default is p.empty or "mask" in p.name) and p.name not in ("state", "episode_start")
            for p in positional[1:2]
        )

    def __call__(self, observations: Array, masks: Array, memory: Memory) -> Array:
        answers = map(self.call, *((observations, masks) if self.takes_mask else (observations,)))
        return np.array([move_number(each) if isinstance(each, str) else each for each in answers])


class Predict(Function):
    """It gets batches, and whichever of Stable-Baselines3's keywords it takes."""

    def __init__(self, call: Callable[..., Any]) -> None:
        super().__init__(call)
        takes_any = any(p.kind == p.VAR_KEYWORD for p in self.parameters.values())
        self.keywords = set(_OFFERED) if takes_any else _OFFERED & self.parameters.keys()
        if self.takes_mask:
            self.keywords.discard("action_masks")
        self.may_remember = bool(self.keywords & {"state", "episode_start"})
        self.keeps_own_memory = self.may_remember and "state" not in self.keywords

    def __call__(self, observations: Array, masks: Array, memory: Memory) -> Array:
        offered = {"action_masks": masks, "deterministic": True}
        offered |= {"state": memory.state, "episode_start": memory.starts}
        given = (observations, masks) if self.takes_mask else (observations,)
        answer = self.call(*given, **{name: offered[name] for name in self.keywords})
        if not isinstance(answer, tuple):
            return np.asarray(answer)
        if "state" in self.keywords and len(answer) > 1:
            memory.state = answer[1]
        return np.asarray(answer[0])


class TorchModule(Function):
    """It gives a score for each action, and the best legal one is taken."""

    def __init__(self, module: Any) -> None:
        self.module, self.name, nn = module, type(module).__name__, sys.modules["torch"].nn
        if any(isinstance(part, nn.RNNBase | nn.RNNCellBase) for part in module.modules()):
            raise InputError(
                f"{self.name} is recurrent, so it needs a method "
                "predict(observations, state, episode_start) that returns (actions, state)"
            )
        widths = (part.in_features for part in module.modules() if isinstance(part, nn.Linear))
        self.entries = next(widths, None)

    def __call__(self, observations: Array, masks: Array, memory: Memory) -> Array:
        scores = self._scores(observations)
        if scores.shape != masks.shape:
            raise InputError(
                f"{self.name} must give a score for each of {masks.shape[1]} actions ({FIRST_BET} "
                f"moves, then the bets), not the shape {scores.shape} for {len(masks)} "
                "observations; pass the bets that it was trained with"
            )
        if np.isnan(scores).any():
            raise InputError(f"{self.name} gave scores that are not numbers")
        return np.array(np.where(masks, np.nan_to_num(scores), -np.inf).argmax(axis=1))

    def _scores(self, observations: Array) -> Array:
        import torch

        given = torch.as_tensor(observations)
        given = given.to(next(self.module.parameters(), given))  # its precision and device
        modes = {part: part.training for part in self.module.modules()}
        try:
            with torch.no_grad():
                output = self.module.eval()(given)
        except (RuntimeError, TypeError) as error:
            raise InputError(
                f"{self.name} failed on observations of shape {observations.shape} ({error}); "
                "pass the observe and show_rules that it was trained with"
            ) from error
        finally:
            for part, training in modes.items():
                part.training = training
        output = (
            output[0] if isinstance(output, tuple | list) else output
        )  # an actor, then a critic
        return np.array(torch.as_tensor(getattr(output, "logits", output)).cpu().double().numpy())


def is_torch_module(policy: Any) -> bool:
    torch = sys.modules.get("torch")  # if nobody has imported it, nobody has a module
    return torch is not None and isinstance(policy, torch.nn.Module)


def caller_for(policy: Any) -> Function:
    if isinstance(policy, type):
        raise InputError(f"{policy.__name__} is a class; give an instance of it")
    if hasattr(policy, "predict"):
        return Predict(policy.predict)
    if is_torch_module(policy):
        return TorchModule(policy)
    if isinstance(policy, np.ndarray | Mapping):
        raise InputError(
            "a table of values does not say what its states are; "
            "give env.policy(table), where env is the Tabular that it was learned on"
        )
    if not callable(policy):
        raise InputError(
            "an agent must be a name, a file, an object with predict, a torch module or a "
            f"function, not {checks.short_repr(policy)}"
        )
    return Function(policy)
