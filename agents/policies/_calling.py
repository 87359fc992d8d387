"""How each kind of policy is called, to give actions for a batch of observations."""

import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from agents.policies.players import Memory
from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine.jit import Array
from bjenv.engine.state import FIRST_BET
from bjenv.game.actions import move_number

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
            f"function, not {checks.shown(policy)}"
        )
    return Function(policy)
