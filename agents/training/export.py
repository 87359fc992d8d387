"""The export of a torch network or a Stable-Baselines3 model to a weights file.

Layers are recognised by the names of their classes, so this module does not import torch.
"""

import os
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from agents.policies.config import GameConfig
from agents.policies.external import ExternalAgent, env_settings
from agents.storage.files import check_writable
from agents.storage.weights import (
    ACTIVATIONS,
    IDENTITY,
    Activation,
    Weights,
    current_commit,
    read_activations,
)
from bjenv.checks import InputError
from bjenv.engine.jit import Array
from bjenv.engine.state import NUM_MOVES
from bjenv.envs.observation import ObservationLayout
from bjenv.game.counting import CountLike
from bjenv.game.rules import RulesLike

_NO_OP_LAYERS = ("Identity", "Dropout", "Flatten")  # these change nothing at inference time
_ALTERNATIVE = "It can still be given to agents.evaluate, or to a command as FILE.py:NAME"


def export(
    model: Any,
    path: str | os.PathLike[str],
    rules: RulesLike | None = None,
    bets: Iterable[int] | None = None,
    count: CountLike | None = None,
    *,
    bankroll: float | None = None,
) -> Path:
    """Write a model as a bjenv weights file, which runs without torch.

    `rules`, `bets`, `count` and `bankroll` default to those of the model's env, if it has one.

    Args:
        model: A `torch.nn.Sequential` from observations to action scores, or an `MlpPolicy` model
            of PPO, MaskablePPO, A2C or DQN. docs/training.md lists the layers that it may have.
        path: The file to write.
        rules: The rules that the model was trained on.
        bets: The amounts that its bet actions stand for.
        count: The counting system of the counts that it observes.
        bankroll: The bankroll that it was trained with, which its evaluations then use too.

    Returns:
        The path of the file.

    Raises:
        ValueError: If the model is recurrent, has an unsupported layer, was trained on
            `VecNormalize`'s observations or does not fit the env's observations and actions, or
            if the file cannot be written.

    Warns:
        UserWarning: If the rules are neither given nor known from the model.
    """
    arrays, details = network_arrays(model)
    vec_normalize = getattr(model, "get_vec_normalize_env", lambda: None)()
    if vec_normalize is not None and vec_normalize.norm_obs:
        raise InputError("cannot export a model that was trained on VecNormalize's observations")
    trained_with = env_settings(model)
    config = GameConfig.resolve(
        [trained_with], rules=rules, bets=bets, count=count, bankroll=bankroll
    )
    layout = ExternalAgent(model, config).layout
    _check_loadable(arrays, layout, config)
    if rules is None and "rules" not in trained_with and not layout.show_rules:
        warnings.warn(
            "the model does not tell which table it was trained on, so it is recorded for "
            f"{config.rules} and {config.count}; pass rules= and count= if that is wrong",
            stacklevel=2,
        )
    if config.bankroll is not None:
        details |= {"bankroll": config.bankroll, "max_rounds": config.max_rounds}
    if hasattr(model, "num_timesteps"):
        details["steps"] = int(model.num_timesteps)
    target = Path(path).expanduser()
    check_writable(target)
    Weights(
        model="network",
        algorithm=type(model).__name__.lower(),
        rules=config.rules,
        observe=layout.observe,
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


def network_arrays(model: Any) -> tuple[dict[str, Array], dict[str, Any]]:
    """Return the arrays of a model's weights file, and the `details` that name its activations."""
    modules = list(_flatten(action_layers(model)))
    if modules and type(modules[-1]).__name__ in ("Softmax", "LogSoftmax"):
        modules.pop()  # neither changes which action is best
    arrays: dict[str, Array] = {}
    activations: list[Activation] = []  # one for each Linear layer
    for module in modules:
        kind = type(module).__name__
        if kind == "Linear":
            index = len(activations)
            weight = _to_numpy(module.weight)
            has_bias = module.bias is not None
            arrays[f"{index}.weight"] = weight
            arrays[f"{index}.bias"] = _to_numpy(module.bias) if has_bias else 0 * weight[:, 0]
            activations.append(IDENTITY)
        else:
            activation = _activation(module)
            if not activations or activations[-1] != IDENTITY:
                raise InputError(f"cannot export a {kind} that follows no Linear layer")
            activations[-1] = activation
    if not arrays:
        raise InputError("cannot export a model without a Linear layer")
    # The older key `activation` is written if all hidden layers share one, as users' programs may
    # read it. With no hidden layer, "relu" is a placeholder.
    details: dict[str, Any] = {"activation": activations[0][0] if len(activations) > 1 else "relu"}
    if activations != read_activations(details, len(activations)):
        details = {"activations": activations}
    return arrays, details


def action_layers(model: Any) -> list[Any]:
    """Return the torch modules that lead from an observation to the scores of the actions."""
    if _is_sequential(model):
        return list(model)
    kind = type(model).__name__
    policy: Any = getattr(model, "policy", None)
    if hasattr(policy, "lstm_actor"):
        raise InputError(f"cannot export {kind}: it is not a feed-forward network. {_ALTERNATIVE}")
    if hasattr(policy, "mlp_extractor"):
        extractor = policy.pi_features_extractor
        layers = [*policy.mlp_extractor.policy_net, policy.action_net]
    elif hasattr(policy, "q_net"):
        extractor = model.q_net.features_extractor
        layers = list(model.q_net.q_net)
    else:
        raise InputError(
            f"cannot export {kind}: it is not a Sequential, PPO, A2C or DQN. {_ALTERNATIVE}"
        )
    if type(extractor).__name__ != "FlattenExtractor":
        raise InputError(f"cannot export a policy with a {type(extractor).__name__}")
    return layers


def _check_loadable(
    arrays: dict[str, Array], layout: ObservationLayout, config: GameConfig
) -> None:
    """Refuse a model whose weights file could not be read back."""
    first_weight, *_, last_bias = arrays.values()
    input_size = first_weight.shape[1]
    if layout.observe == "cards":
        raise InputError(
            "cannot export a model of observe='cards': a feed-forward network forgets the cards"
        )
    if input_size != len(layout.names):
        raise InputError(
            f"cannot export a model of {input_size} inputs, as no observation has that size"
        )
    if len(last_bias) != NUM_MOVES + len(config.bets):
        raise InputError(
            f"the model scores {len(last_bias)} actions, but there are {NUM_MOVES} moves and "
            f"{len(config.bets)} bets; pass the bets that it was trained with"
        )
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise InputError("cannot export a model whose weights are not all finite")


def _is_sequential(module: Any) -> bool:
    """A subclass of `Sequential` that overrides `forward` does not count: it could do anything."""
    forward = getattr(type(module), "forward", None)
    return getattr(forward, "__qualname__", "") == "Sequential.forward"


def _flatten(modules: Iterable[Any]) -> Iterator[Any]:
    for module in modules:
        if _is_sequential(module):
            yield from _flatten(module)
        elif type(module).__name__ not in _NO_OP_LAYERS:
            yield module


def _activation(module: Any) -> Activation:
    kind = type(module).__name__
    name = "gelu-tanh" if getattr(module, "approximate", "") == "tanh" else kind.lower()
    if name not in ACTIVATIONS:
        raise InputError(
            f"cannot export a {kind} layer, only Linear ones and activations. {_ALTERNATIVE}"
        )
    for parameter in ("negative_slope", "alpha", "beta"):
        if hasattr(module, parameter):
            return name, float(getattr(module, parameter))
    return name, 0.0


def _to_numpy(tensor: Any) -> Array:
    return np.asarray(tensor.detach().cpu().float().numpy())
