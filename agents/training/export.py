"""From a torch network or a Stable-Baselines3 model to a weights file that runs without torch."""

import os
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from agents.policies.config import GameConfig
from agents.policies.external import ExternalAgent, env_settings
from agents.storage.files import check_writable
from agents.storage.weights import ACTIVATIONS, Activation, Weights, activations_in, current_commit
from bjenv.checks import InputError
from bjenv.engine.jit import Array
from bjenv.engine.state import FIRST_BET
from bjenv.envs.observation import ObservationLayout
from bjenv.game.counting import CountLike
from bjenv.game.rules import RulesLike

_NONE: Activation = ("identity", 0.0)
_INSTEAD = "It can still be given to agents.evaluate, or to a command as FILE.py:NAME"


def export(
    model: Any,
    path: str | os.PathLike[str],
    rules: RulesLike | None = None,
    bets: Iterable[int] | None = None,
    count: CountLike | None = None,
    *,
    bankroll: float | None = None,
) -> Path:
    """Write a `torch.nn.Sequential`, or an `MlpPolicy` model of PPO, A2C or DQN, as bjenv weights.

    `rules`, `bets` and `count` are read from the model's env, if it has one and they are left out.
    So is the `bankroll` that it was trained with, which its evaluation then has too.
    """
    arrays, details = network_arrays(model)
    normaliser = getattr(model, "get_vec_normalize_env", lambda: None)()
    if normaliser is not None and normaliser.norm_obs:
        raise InputError("cannot export a model that was trained on VecNormalize's observations")
    config = GameConfig.resolve(
        [own := env_settings(model)], rules=rules, bets=bets, count=count, bankroll=bankroll
    )
    layout = ExternalAgent(model, config).layout
    _check_ends(arrays, layout, config)
    if rules is None and "rules" not in own and not layout.show_rules:
        message = (
            f"the model has no one table, so it is recorded for {config.rules} and {config.count}"
        )
        warnings.warn(f"{message}; pass rules= and count= if that is wrong", stacklevel=2)
    if config.bankroll is not None:
        details |= {"bankroll": config.bankroll, "max_rounds": config.max_rounds}
    if hasattr(model, "num_timesteps"):
        details["steps"] = int(model.num_timesteps)
    check_writable(target := Path(path).expanduser())
    Weights(
        model="network",
        algorithm=type(model).__name__.lower(),
        rules=config.rules,
        observe=layout.view,
        observation_names=layout.names,
        count=config.count,
        bets=config.bets,
        seed=getattr(model, "seed", None),
        rounds=None,
        command="agents.export",
        commit=current_commit(),
        details=details,
        arrays=arrays,
    ).save(target)
    return target


def _check_ends(arrays: dict[str, Array], layout: ObservationLayout, config: GameConfig) -> None:
    """That the file will open again."""
    first, *_, last = arrays.values()
    if layout.view == "cards":
        raise InputError("cannot export a model of observe='cards': a weights file has no memory")
    if first.shape[1] != len(layout.names):
        raise InputError(f"cannot export a model of {first.shape[1]} inputs, as no observation has")
    if len(last) != FIRST_BET + len(config.bets):
        raise InputError(
            f"the model scores {len(last)} actions, but there are {FIRST_BET} moves and "
            f"{len(config.bets)} bets; pass the bets that it was trained with"
        )
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise InputError("cannot export a model whose weights are not all finite")


def action_layers(model: Any) -> list[Any]:
    """The torch modules that lead from an observation to the scores of the actions."""
    policy, kind = getattr(model, "policy", None), type(model).__name__
    if _is_sequence(model):
        return list(model)
    if hasattr(policy, "lstm_actor"):
        raise InputError(f"cannot export {kind}: a weights file has no memory. {_INSTEAD}")
    if hasattr(policy, "mlp_extractor"):
        extractor = model.policy.pi_features_extractor
        layers = [*model.policy.mlp_extractor.policy_net, model.policy.action_net]
    elif hasattr(policy, "q_net"):
        extractor, layers = model.q_net.features_extractor, list(model.q_net.q_net)
    else:
        raise InputError(f"cannot export {kind}: it is no Sequential, PPO, A2C or DQN. {_INSTEAD}")
    if type(extractor).__name__ != "FlattenExtractor":
        raise InputError(f"cannot export a policy with a {type(extractor).__name__}")
    return layers


def network_arrays(model: Any) -> tuple[dict[str, Array], dict[str, Any]]:
    modules = list(_flattened(action_layers(model)))
    if modules and type(modules[-1]).__name__ in ("Softmax", "LogSoftmax"):
        modules.pop()  # they keep the best action the best
    arrays: dict[str, Array] = {}
    activations: list[Activation] = []
    for module in modules:
        if type(module).__name__ == "Linear":
            place, weight = len(activations), module.weight.detach().cpu().float().numpy()
            bias = module.weight[:, 0] * 0 if module.bias is None else module.bias
            arrays[f"{place}.weight"] = weight
            arrays[f"{place}.bias"] = bias.detach().cpu().float().numpy()
            activations.append(_NONE)
            continue
        activation = _activation(module)
        if activations[-1:] != [_NONE]:
            raise InputError(
                f"cannot export a {type(module).__name__} that follows no Linear layer"
            )
        activations[-1] = activation
    if not arrays:
        raise InputError("cannot export a model without a Linear layer")
    # Programs may read the one `activation` that the first release's files had.
    details: dict[str, Any] = {"activation": activations[0][0] if len(activations) > 1 else "relu"}
    if activations != activations_in(details, len(activations)):
        details = {"activations": activations}
    return arrays, details


def _is_sequence(module: Any) -> bool:
    """A subclass with a `forward` of its own could do anything."""
    return (
        getattr(getattr(type(module), "forward", None), "__qualname__", "") == "Sequential.forward"
    )


def _flattened(modules: Iterable[Any]) -> Iterator[Any]:
    for module in modules:
        if _is_sequence(module):
            yield from _flattened(module)
        elif type(module).__name__ not in ("Identity", "Dropout", "Flatten"):  # idle in play
            yield module


def _activation(module: Any) -> Activation:
    kind = type(module).__name__
    name = "gelu-tanh" if getattr(module, "approximate", "") == "tanh" else kind.lower()
    if name not in ACTIVATIONS:
        raise InputError(
            f"cannot export a {kind} layer, only Linear ones and activations. {_INSTEAD}"
        )
    settings = (
        getattr(module, each)
        for each in ("negative_slope", "alpha", "beta")
        if hasattr(module, each)
    )
    return name, float(next(settings, 0))
