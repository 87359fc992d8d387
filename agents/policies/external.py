"""The adapter that makes an `Agent` of a user's function, torch module or object with `predict`."""

import contextlib
import inspect
import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Protocol, Self

import numpy as np
from gymnasium import spaces

from agents.policies.agent import Agent, NeedsHistoryError, needs_history_error
from agents.policies.config import GameConfig, RulesMismatchWarning
from agents.policies.decisions import from_observations, new_decisions, to_masks, to_observations
from agents.policies.sb3_models import (
    Transform,
    check_actions_are_unchanged,
    env_settings,
    had_a_bankroll,
    is_textbook_model,
    observation_transforms,
)
from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine.jit import Array
from bjenv.engine.state import BETTING, DECLINE, FIRST_BET, HIT, PLAY_MOVES, STAND
from bjenv.envs import observation as obs
from bjenv.envs.observation import LAYOUTS_BY_SIZE, ObservationLayout, append_rules
from bjenv.envs.textbook import flat_observations
from bjenv.game.actions import move_number
from bjenv.game.money import smallest_nonzero_bet
from bjenv.game.rules import Rules
from bjenv.game.situation import full_shoe

_MAX_ROUNDING = 0.05  # relative to the largest score; half precision errs by about 0.01
_STATE_KEYWORDS = {"state", "episode_start"}
_PREDICT_KEYWORDS = {"action_masks", "deterministic", *_STATE_KEYWORDS}


class ExternalAgent(Agent):
    """An agent that gets its actions from a policy of the user's own.

    Args:
        policy: A function, a torch module or an object with a `predict` method.
        config: The game that it plays.
        name: The name to show. The default is that of the function or the class.
        observe: The observation that it takes. The default comes from its observation space or
            its first layer, or else from the task.
        show_rules: Whether that observation ends with the rules, with the same default.

    Attributes:
        transforms: The changes that its training env made to observations, which it repeats.
        avoids_illegal_actions: Whether a module or a model is known to choose only legal actions.

    Raises:
        InputError: If the policy cannot be called, or was built for other spaces than the game's.
    """

    default_rounds = 200_000
    thread_safe = False

    def __init__(
        self,
        policy: Any,
        config: GameConfig,
        name: str | None = None,
        observe: str | None = None,
        show_rules: bool | None = None,
    ) -> None:
        name = name or str(getattr(policy, "__name__", type(policy).__name__))
        super().__init__(name, config.rules, config.bets)
        self._policy, self._config, self._call = policy, config, _batch_caller(policy)
        self._keywords = self._call.keywords if isinstance(self._call, _PredictCaller) else set()
        self.recurrent = bool(self._keywords & _STATE_KEYWORDS)
        self.is_plain_function = isinstance(self._call, _FunctionCaller)
        self._observe, self._show_rules = observe, show_rules
        self.layout = self._chosen_layout()
        self.min_observe = "hand" if self.layout.observe == "cards" else self.layout.observe
        self.transforms = observation_transforms(policy, name)
        check_actions_are_unchanged(policy, name)
        self._check_training_settings()
        self.avoids_illegal_actions = self._chooses_among_legal_actions()
        if self.transforms:
            self._call = _TransformingCaller(self._call, self.transforms)
        if is_textbook_model(policy):
            self._call = _TextbookCaller(self._call, self.bets.index(self._min_bet))

    def with_config(
        self, config: GameConfig, observe: str | None = None, show_rules: bool | None = None
    ) -> Self:
        """Return the same policy for another game or observation, or this agent if none changes."""
        observe = observe or self._observe
        show_rules = self._show_rules if show_rules is None else show_rules
        if (config, observe, show_rules) == (self._config, self._observe, self._show_rules):
            return self
        return type(self)(self._policy, config, self.name, observe, show_rules)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        """Return the policy's own actions, which need not be legal, and its next state.

        The arguments are those of `Agent.predict`.
        """
        given = np.asarray(observation, np.float32)
        batch, layout = np.atleast_2d(given), self._checked_layout(given)
        if action_masks is None:
            decisions = from_observations(batch[:, : layout.shared_size], self.observed_count)
            action_masks = to_masks(decisions, len(self.bets))
        starts = state is None if episode_start is None else episode_start
        actions, state = self._checked_call(
            batch if layout == self.layout else self._to_own_layout(batch),
            np.atleast_2d(action_masks).astype(bool),
            state,
            np.broadcast_to(starts, len(batch)).astype(bool),
        )
        return (actions if given.ndim == 2 else actions[0]), state

    def move_scores(self, decisions: Array, observations: Array | None = None) -> Array:
        scores = np.zeros((len(decisions), FIRST_BET))
        scores[:, [STAND, DECLINE]] = 1  # these replace an illegal move, as they do in the env
        scores[np.arange(len(decisions)), self._ask_in_isolation(decisions)] = 2
        return scores

    def preferred_bets(self, decisions: Array, observations: Array | None = None) -> Array:
        return np.array(self._config.bet_by_action()[self._ask_in_isolation(decisions)])

    def needs_history(self) -> bool:
        # Every Stable-Baselines3 model takes a state, so only a call shows whether it uses one.
        try:
            if self.recurrent or self.layout.observe == "cards":
                self.preferred_bets(new_decisions(full_shoe(self.rules)[None], BETTING))
        except NeedsHistoryError:
            return True
        return False

    def game_settings(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self._config).items() if value is not None}

    def _copy_for(self, rules: Rules, bets: tuple[int, ...]) -> Self:
        return self.with_config(replace(self._config, rules=rules, bets=bets))

    def _ask_in_isolation(self, decisions: Array) -> Array:
        """Return its actions for decisions that have no history. An illegal one becomes STAND."""
        config = self._config
        has_hidden_state = self.recurrent and "state" not in self._keywords
        if self.layout.observe != "cards" and not has_hidden_state:
            masks, bet = to_masks(decisions, len(self.bets)), smallest_nonzero_bet(self.bets)
            observations = to_observations(decisions, config.count, bet, config.bankroll)
            actions, state = self._checked_call(
                self._to_own_layout(observations), masks.copy(), None, np.ones(len(masks), bool)
            )
            if state is None:
                return np.where(masks[np.arange(len(actions)), actions], actions, STAND)
        raise needs_history_error(self)

    def _checked_call(
        self, observations: Array, masks: Array, state: Any, episode_start: Array
    ) -> tuple[Array, Any]:
        actions, state = self._call(observations, masks, state, episode_start)
        if actions.size != len(masks) or actions.dtype.kind not in "iub":
            raise InputError(
                f"{self.name} must give one whole number for each of {len(masks)} observations, "
                f"not {actions.dtype} of shape {actions.shape}"
            )
        if not 0 <= actions.min() <= actions.max() < masks.shape[1]:
            raise InputError(f"{self.name} chose an action outside 0 to {masks.shape[1] - 1}")
        return actions.ravel().astype(np.int64), state

    def _chooses_among_legal_actions(self) -> bool:
        if isinstance(self._call, _PredictCaller):
            inner = getattr(self._policy, "policy", None)
            return "action_masks" in self._keywords or getattr(inner, "masks_actions", False)
        return isinstance(self._call, TorchCaller)

    def _to_own_layout(self, observations: Array) -> Array:
        """Cut observations that hold more information down to those that the policy takes."""
        shortened = observations[:, : self.layout.shared_size].copy()
        return append_rules(shortened, self.rules) if self.layout.show_rules else shortened

    def _chosen_layout(self) -> ObservationLayout:
        """Return the observation to give it. In a task, it may hold only what the task shows."""
        task = self._config.task
        shown = ObservationLayout(task.observe, task.show_rules) if task else ObservationLayout()
        native = self._native_layout() or shown
        show_rules = native.show_rules if self._show_rules is None else self._show_rules
        layout = ObservationLayout(self._observe or native.observe, show_rules)
        if task and not set(layout.names) <= set(shown.names):
            raise InputError(
                f"{self.name} takes the observation of {layout}, but the {task.name} task gives "
                f"that of {shown}; train it on {task.id}, or evaluate it without the task"
            )
        return layout

    def _native_layout(self) -> ObservationLayout | None:
        """Infer the observation from the policy's space or first layer, if either tells."""
        space = getattr(self._policy, "observation_space", None)
        if is_textbook_model(self._policy):
            return ObservationLayout("hand")
        actions = getattr(getattr(self._policy, "action_space", None), "n", FIRST_BET)
        is_discrete = isinstance(space, spaces.Tuple | spaces.Discrete | spaces.MultiDiscrete)
        if is_discrete or actions <= PLAY_MOVES:
            raise InputError(
                f"{self.name} takes tabular states; give env.policy(f), where env is the Tabular "
                "that it was trained on, and f gives the action for a state"
            )
        if (shape := getattr(space, "shape", None)) is None:
            size = self._call.input_size if isinstance(self._call, TorchCaller) else 0
            return LAYOUTS_BY_SIZE.get(size)
        if len(shape) == 1 and shape[0] in LAYOUTS_BY_SIZE:
            return LAYOUTS_BY_SIZE[shape[0]]
        if shape and any(shape[-1] % size == 0 for size in LAYOUTS_BY_SIZE):
            raise InputError(
                f"{self.name} takes stacked frames, of shape {shape}, and how they were stacked is "
                "not known; stack them in a predict(observations, state, episode_start) of your own"
            )
        raise InputError(f"observations of shape {shape} are not those of bjenv's environment")

    def _check_training_settings(self) -> None:
        """Refuse a game that the policy cannot play, and warn of one that it was not trained on."""
        actions = getattr(getattr(self._policy, "action_space", None), "n", None)
        if actions not in (None, FIRST_BET + len(self.bets)) and not is_textbook_model(
            self._policy
        ):
            raise InputError(
                f"{self.name} chooses among {actions - FIRST_BET} bets, but bets has "
                f"{len(self.bets)}; pass the bets that it was trained with"
            )
        trained_with = env_settings(self._policy)
        if self._config.bankroll is None and not trained_with and had_a_bankroll(self._policy):
            raise InputError(
                f"{self.name} was trained with a bankroll; pass its size, as bankroll= in Python "
                "or --bankroll with --max-rounds, or load the model with its env"
            )
        for option, value in trained_with.items():
            if option != "max_rounds" and value != getattr(self._config, option):
                message = f"{self.name} was trained with other {option} ({value}) than these"
                warnings.warn(message, RulesMismatchWarning, stacklevel=4)


class _BatchCaller(Protocol):
    """Calls one kind of policy on a batch, and returns the actions and the next state."""

    def __call__(
        self, observations: Array, masks: Array, state: Any, episode_start: Array
    ) -> tuple[Array, Any]: ...


def _batch_caller(policy: Any) -> _BatchCaller:
    if isinstance(policy, type):
        raise InputError(f"{policy.__name__} is a class; give an instance of it")
    if hasattr(policy, "predict"):
        return _PredictCaller(policy.predict)
    torch = sys.modules.get("torch")  # torch is optional, and a module's owner has imported it
    if torch and type(policy).__name__ == "ExportedProgram":
        policy = policy.module()
    if torch and isinstance(policy, torch.nn.Module):
        return TorchCaller(policy)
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
    return _FunctionCaller(policy)


def _takes_positional_mask(function: Callable[..., Any]) -> bool:
    """Return whether its second parameter is required, or is named like a mask."""
    parameters = inspect.signature(function).parameters.values()
    positional = [p for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    if len(positional) < 2 or positional[1].name in _STATE_KEYWORDS:
        return False
    return positional[1].default is inspect.Parameter.empty or "mask" in positional[1].name


class _FunctionCaller:
    """Calls a function with one observation at a time. It returns an action or a move's name."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._takes_mask = function, _takes_positional_mask(function)

    def __call__(
        self, observations: Array, masks: Array, state: Any, episode_start: Array
    ) -> tuple[Array, Any]:
        columns = (observations, masks) if self._takes_mask else (observations,)
        answers = map(self._function, *columns)
        return np.array([move_number(a) if isinstance(a, str) else a for a in answers]), state


class _PredictCaller:
    """Calls a `predict` method with whichever of Stable-Baselines3's keywords it takes."""

    def __init__(self, predict: Callable[..., Any]) -> None:
        self._predict, self._takes_mask = predict, _takes_positional_mask(predict)
        parameters = inspect.signature(predict).parameters
        takes_any = any(p.kind == p.VAR_KEYWORD for p in parameters.values())
        self.keywords = {name for name in _PREDICT_KEYWORDS if takes_any or name in parameters}
        if self._takes_mask:
            self.keywords.discard("action_masks")

    def __call__(
        self, observations: Array, masks: Array, state: Any, episode_start: Array
    ) -> tuple[Array, Any]:
        positional = (observations, masks) if self._takes_mask else (observations,)
        available = {
            "action_masks": masks,
            "deterministic": True,
            "state": state,
            "episode_start": episode_start,
        }
        answer = self._predict(*positional, **{name: available[name] for name in self.keywords})
        if not isinstance(answer, tuple):
            return np.asarray(answer), state
        returns_state = "state" in self.keywords and len(answer) > 1
        return np.asarray(answer[0]), answer[1] if returns_state else state


class _TransformingCaller:
    """Changes the observations as a model's training env did, and then asks the model."""

    def __init__(self, caller: _BatchCaller, transforms: list[Transform]) -> None:
        self._caller, self._transforms = caller, transforms

    def __call__(
        self, observations: Array, masks: Array, state: Any, episode_start: Array
    ) -> tuple[Array, Any]:
        for transform in self._transforms:
            observations = transform(observations.copy())  # a transform may work in place
        return self._caller(observations, masks, state, episode_start)


class _TextbookCaller:
    """Asks a model of the textbook's game whether to hit. It bets flat, and declines insurance."""

    def __init__(self, caller: _BatchCaller, bet_index: int) -> None:
        self._caller, self._bet_action = caller, FIRST_BET + bet_index

    def __call__(
        self, observations: Array, masks: Array, state: Any, episode_start: Array
    ) -> tuple[Array, Any]:
        totals = np.rint(observations[:, obs.TOTAL_INDEX] * 21).astype(int)
        ups = 1 + observations[:, obs.UP_OFFSET + 1 : obs.UP_OFFSET + 11].argmax(axis=1)
        states = flat_observations(totals, ups, observations[:, obs.SOFT_INDEX].astype(int))
        moves, state = self._caller(states, masks[:, : HIT + 1], state, episode_start)
        not_playing = [masks[:, self._bet_action], masks[:, DECLINE]]
        return np.select(not_playing, [self._bet_action, DECLINE], moves), state


class TorchCaller:
    """Runs a torch module that scores every action, and takes the best legal one."""

    def __init__(self, module: Any) -> None:
        from torch import fx, nn

        self._module, self._name = module, type(module).__name__
        if any(isinstance(layer, nn.RNNBase | nn.RNNCellBase) for layer in module.modules()):
            raise InputError(
                f"{self._name} is recurrent, so it needs a method "
                "predict(observations, state, episode_start) that returns (actions, state)"
            )
        sizes = (layer.in_features for layer in module.modules() if isinstance(layer, nn.Linear))
        # A module from `torch.export` has no layers left, but it records the shape of its input.
        nodes = (
            module.graph.find_nodes(op="placeholder") if isinstance(module, fx.GraphModule) else []
        )
        shape = next((node.meta["val"].shape for node in nodes if "val" in node.meta), None)
        self.input_size = next(sizes, 0) if shape is None else int(shape[-1])
        self._fixed_shape = shape if shape is not None and isinstance(shape[0], int) else None
        self._rows_are_checked = False

    def __call__(
        self, observations: Array, masks: Array, state: Any, episode_start: Array
    ) -> tuple[Array, Any]:
        scores = self.scores(observations)
        if scores.shape != masks.shape:
            raise InputError(
                f"{self._name} must give a score for each of {masks.shape[1]} actions ({FIRST_BET} "
                f"moves, then the bets), not the shape {scores.shape} for {len(masks)} "
                "observations; pass the bets that it was trained with"
            )
        if np.isnan(scores).any():
            raise InputError(f"{self._name} gave scores that are not numbers")
        if not self._rows_are_checked and len(observations) > 2:
            self._check_rows_are_independent(observations, scores)
        return np.array(np.where(masks, np.nan_to_num(scores), -np.inf).argmax(axis=1)), state

    def _check_rows_are_independent(self, observations: Array, scores: Array) -> None:
        self._rows_are_checked = True
        first, again = (self.scores(observations[:2]) for _ in range(2))
        is_random = not np.array_equal(first, again)
        finite = np.isfinite(first)
        error = np.abs(first[finite] - scores[:2][finite]).max(initial=0)
        if not is_random and error > _MAX_ROUNDING * np.abs(first[finite]).max(initial=0):
            raise InputError(
                f"{self._name} scores an observation differently in another batch, as "
                "Softmax(dim=0) would; the first dimension is the batch, so use dim=-1"
            )

    def scores(self, observations: Array) -> Array:
        """Run the module in eval mode, and leave each layer in the mode that it had."""
        import torch

        inputs = torch.as_tensor(observations)
        inputs = inputs.to(next(self._module.parameters(), inputs))  # its dtype and device
        modes = {layer: layer.training for layer in self._module.modules()}
        try:
            with contextlib.suppress(NotImplementedError):  # an exported module has no modes
                self._module.eval()
            with torch.no_grad():
                if self._fixed_shape is None:
                    output = self._actor_output(inputs)
                else:  # it takes one shape only, so the batch is padded and cut into that shape
                    padding = -len(inputs) % self._fixed_shape[:-1].numel()
                    padded = torch.nn.functional.pad(inputs, (0, 0, 0, padding))
                    output = torch.vmap(self._actor_output)(padded.view(-1, *self._fixed_shape))
                    output = output.flatten(end_dim=-2)[: len(inputs)]
        except (AssertionError, RuntimeError, TypeError) as error:
            raise InputError(
                f"{self._name} failed on observations of shape {observations.shape} ({error}); "
                "pass the observe and show_rules that it was trained with"
            ) from error
        finally:
            for layer, training in modes.items():
                layer.training = training
        return np.array(torch.as_tensor(output).cpu().double().numpy())

    def _actor_output(self, inputs: Any) -> Any:
        output = self._module(inputs)
        if isinstance(output, tuple | list):  # an actor-critic returns the actor's output first
            output = output[0]
        return getattr(output, "logits", output)
