"""The adapter that makes an `Agent` of a user's function, torch module or object with `predict`."""

import contextlib
import copy
import inspect
import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from agents.policies.agent import (
    Agent,
    NeedsHistoryError,
    RulesMismatchWarning,
    needs_history_error,
)
from agents.policies.decisions import (
    bet_by_action,
    new_decisions,
    observed_rules,
    read_observations,
    to_masks,
    to_observations,
)
from agents.policies.sb3_models import TrainingEnv, refuse_tabular_spaces
from bjenv import checks
from bjenv.checks import InputError
from bjenv.config import GameConfig, GameOptions
from bjenv.engine.jit import Array
from bjenv.engine.state import BETTING, DECLINE, FIRST_BET, HIT, STAND
from bjenv.envs import observation as obs
from bjenv.envs.observation import LAYOUTS_BY_SIZE, ObservationLayout
from bjenv.envs.textbook import flat_observations
from bjenv.game.actions import move_number
from bjenv.game.rules import Rules
from bjenv.game.situation import full_shoe
from bjenv.tasks import task_id

_MAX_ROUNDING = 0.05  # relative to the largest score; half precision errs by about 0.01
_STATE_KEYWORDS = {"state", "episode_start"}
_PREDICT_KEYWORDS = {"action_masks", "deterministic", *_STATE_KEYWORDS}


@dataclass(frozen=True)
class ExternalPolicy:
    """A function, a torch module or an object with `predict`, and what is known about it."""

    policy: Any
    name: str
    trained_in: TrainingEnv | None = None
    # The observation that the caller says it takes. By default its env, its observation space or
    # its first layer tells, or else the task.
    observe: str | None = None
    show_rules: bool | None = None


class ExternalAgent(Agent):
    """An agent that gets its actions from a policy of the user's own."""

    default_rounds = 200_000
    thread_safe = False

    def __init__(self, source: ExternalPolicy, game: GameConfig) -> None:
        super().__init__(source.name, game.rules, game.bets)
        self.source, self.game, self._call = source, game, _batch_caller(source.policy)
        self._keywords = self._call.keywords if isinstance(self._call, _PredictCaller) else set()
        self.recurrent = bool(self._keywords & _STATE_KEYWORDS)
        self.pays_for_each_decision = isinstance(self._call, _FunctionCaller)
        self.avoids_illegal_actions = self._chooses_among_legal_actions()
        trained_in = source.trained_in
        self.observed_count = (trained_in.game if trained_in else game).count
        self.layout = self._chosen_layout()
        self.min_observe = "hand" if self.layout.observe == "cards" else self.layout.observe
        self._transforms = trained_in.transforms if trained_in else ()
        self._is_textbook = bool(trained_in and trained_in.is_textbook)
        if not self._is_textbook:
            self._check_game()

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        """Do as `Agent.predict`, but return the policy's own actions, which need not be legal."""
        given = np.asarray(observation, np.float32)
        batch, layout = np.atleast_2d(given), self._checked_layout(given)
        if action_masks is None:
            action_masks = self._new_masks(None, len(batch))
            read_observations(batch, layout.shared_size, self.observed_count, action_masks)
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
        return np.array(bet_by_action(self.bets)[self._ask_in_isolation(decisions)])

    def needs_history(self) -> bool:
        # Every Stable-Baselines3 model takes a state, so only a call shows whether it uses one.
        try:
            if self.recurrent or self.layout.observe == "cards":
                self.preferred_bets(new_decisions(full_shoe(self.rules)[None], BETTING))
        except NeedsHistoryError:
            return True
        return False

    def for_one_seat(self) -> Self:
        if "state" in self._keywords:
            return self
        try:
            return copy.deepcopy(self)
        except (TypeError, RuntimeError) as error:
            raise InputError(
                f"each seat needs its own copy of {self.name}, which failed ({error}); "
                "let its predict take a state, and return (actions, state)"
            ) from error

    @property
    def keeps_count(self) -> bool:
        # Without an env, it is given whichever count the game has.
        return self.source.trained_in is not None and super().keeps_count

    def game_options(self) -> GameOptions:
        return self.game.table_options() | {"count": self.observed_count}

    def _copy_for(self, rules: Rules, bets: tuple[int, ...]) -> Self:
        return type(self)(self.source, replace(self.game, tables=(rules,), bets=bets))

    def _ask_in_isolation(self, decisions: Array) -> Array:
        """Return its actions for decisions that have no history. An illegal one becomes STAND."""
        has_hidden_state = self.recurrent and "state" not in self._keywords
        if self.layout.observe != "cards" and not has_hidden_state:
            masks, bet = to_masks(decisions, len(self.bets)), self._min_bet
            observations = to_observations(decisions, self.observed_count, bet, self.game.bankroll)
            actions, state = self._checked_call(
                self._to_own_layout(observations), masks.copy(), None, np.ones(len(masks), bool)
            )
            if state is None:
                return np.where(masks[np.arange(len(actions)), actions], actions, STAND)
        raise needs_history_error(self)

    def _checked_call(
        self, observations: Array, masks: Array, state: Any, episode_start: Array
    ) -> tuple[Array, Any]:
        ask = self._ask_textbook_model if self._is_textbook else self._ask
        actions, state = ask(observations, masks, state, episode_start)
        if actions.size != len(masks) or actions.dtype.kind not in "iub":
            raise InputError(
                f"{self.name} must give one whole number for each of {len(masks)} observations, "
                f"not {actions.dtype} of shape {actions.shape}"
            )
        if not 0 <= actions.min() <= actions.max() < masks.shape[1]:
            raise InputError(f"{self.name} chose an action outside 0 to {masks.shape[1] - 1}")
        return actions.ravel().astype(np.int64), state

    def _ask(self, observations: Array, masks: Array, *others: Any) -> tuple[Array, Any]:
        for transform in self._transforms:
            observations = transform(observations.copy(), masks)  # a transform may work in place
        return self._call(observations, masks, *others)

    def _ask_textbook_model(
        self, observations: Array, masks: Array, *others: Any
    ) -> tuple[Array, Any]:
        """Ask only whether to hit. The agent makes the smallest bet, and declines insurance."""
        totals = np.rint(observations[:, obs.TOTAL_INDEX] * 21).astype(int)
        ups = 1 + observations[:, obs.UP_OFFSET + 1 : obs.UP_OFFSET + 11].argmax(axis=1)
        states = flat_observations(totals, ups, observations[:, obs.SOFT_INDEX].astype(int))
        moves, state = self._ask(states, masks[:, : HIT + 1], *others)
        bet = FIRST_BET + self.bets.index(self._min_bet)
        return np.select([masks[:, bet], masks[:, DECLINE]], [bet, DECLINE], moves), state

    def _chooses_among_legal_actions(self) -> bool:
        if isinstance(self._call, _PredictCaller):
            inner = getattr(self.source.policy, "policy", None)
            return "action_masks" in self._keywords or getattr(inner, "masks_actions", False)
        return isinstance(self._call, TorchCaller)

    def _to_own_layout(self, observations: Array) -> Array:
        """Cut observations that hold more information down to those that the policy takes."""
        shortened = observations[:, : self.layout.shared_size].copy()
        if not self.layout.show_rules:
            return shortened
        return np.hstack([shortened, observed_rules(observations, self.rules, len(shortened))])

    def _chosen_layout(self) -> ObservationLayout:
        """Return the observation to give it. In a task, it may hold only what the task shows."""
        source, task = self.source, self.game.task
        shown = ObservationLayout(self.game.observe, self.game.show_rules)
        native = self._native_layout() or shown
        show_rules = native.show_rules if source.show_rules is None else source.show_rules
        layout = ObservationLayout(source.observe or native.observe, show_rules)
        if source.trained_in and layout != native:
            raise InputError(f"{self.name} takes its env's observation; leave out observe=")
        has_other_count = "true_count" in layout.names and self.observed_count != self.game.count
        if task and (has_other_count or not set(layout.names) <= set(shown.names)):
            raise InputError(
                f"{self.name} takes the observation of {layout} with {self.observed_count}, but "
                f"the {task} task gives that of {shown} with {self.game.count}; train it on "
                f"{task_id(task)}, or evaluate it without the task"
            )
        return layout

    def _native_layout(self) -> ObservationLayout | None:
        """Return the observation that the policy's env, space or first layer gives, if any."""
        policy, trained_in = self.source.policy, self.source.trained_in
        if trained_in:
            return ObservationLayout(trained_in.game.observe, trained_in.game.show_rules)
        refuse_tabular_spaces(policy, self.name)
        if (shape := getattr(getattr(policy, "observation_space", None), "shape", None)) is None:
            size = self._call.input_size if isinstance(self._call, TorchCaller) else 0
            return LAYOUTS_BY_SIZE.get(size)
        if len(shape) != 1 or shape[0] not in LAYOUTS_BY_SIZE:
            raise InputError(
                f"{self.name} takes observations of shape {shape}, which bjenv's env does not "
                "give; make them in a predict(observations, state, episode_start) of your own"
            )
        return LAYOUTS_BY_SIZE[shape[0]]

    def _check_game(self) -> None:
        """Refuse a game that the policy cannot play, and warn of one that it was not trained on."""
        actions = getattr(getattr(self.source.policy, "action_space", None), "n", None)
        if actions not in (None, FIRST_BET + len(self.bets)):
            raise InputError(
                f"{self.name} chooses among {actions - FIRST_BET} bets, but bets has "
                f"{len(self.bets)}; pass the bets that it was trained with"
            )
        trained_on = self.source.trained_in.game if self.source.trained_in else self.game
        for option in ("rules", "bets", "bankroll"):
            own = getattr(trained_on, option)
            if own not in (None, getattr(self.game, option)) and len(trained_on.tables) == 1:
                message = f"{self.name} was trained with other {option} ({own}) than these"
                warnings.warn(message, RulesMismatchWarning, stacklevel=4)


def _batch_caller(policy: Any) -> Callable[[Array, Array, Any, Array], tuple[Array, Any]]:
    """Return what calls this kind of policy on a batch, for the actions and the next state."""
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


class TorchCaller:
    """Runs a torch module that scores every action, and takes the best legal one."""

    def __init__(self, module: Any) -> None:
        from torch import fx, jit, nn

        self._module, self._name = module, type(module).__name__
        is_script = isinstance(module, jit.ScriptModule)  # its `forward` has no Python signature
        arguments = (
            module.forward.schema.arguments[1:]
            if is_script
            else inspect.signature(module.forward).parameters
        )
        has_memory = any(isinstance(each, nn.RNNBase | nn.RNNCellBase) for each in module.modules())
        if has_memory:
            raise InputError(
                f"{self._name} needs more than one observation, and a module is called with that "
                "alone; give it a method predict(observations, state, episode_start, action_masks) "
                "that returns (actions, state)"
            )
        has_no_forward = getattr(module.forward, "__func__", None) is nn.Module.forward
        if has_no_forward or len(arguments) > 1:
            cause = "has no forward" if has_no_forward else f"takes {len(arguments)} arguments"
            raise InputError(
                f"{self._name} {cause}, but a module is called with the observations alone; give "
                "the network in it that scores the actions, such as its actor, or give it a "
                "method predict(observations, action_masks) that returns the actions"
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
