"""The export of a torch network or a Stable-Baselines3 model to a weights file.

Layers are recognised by the names of their classes, so importing this module does not load torch.
A layer may compute something else than its name says, so every export is checked against its model.
"""

import dataclasses
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from agents.policies.external import ExternalAgent, ExternalPolicy, TorchCaller
from agents.policies.sb3_models import training_env
from agents.storage.files import check_writable
from agents.storage.weights import (
    ACTIVATIONS,
    IDENTITY,
    Activation,
    Weights,
    current_commit,
    network_outputs,
)
from bjenv.checks import InputError
from bjenv.config import GameConfig
from bjenv.engine.jit import Array
from bjenv.engine.state import NUM_MOVES
from bjenv.envs.core import EnvCore
from bjenv.envs.observation import ObservationLayout
from bjenv.game.counting import CountLike
from bjenv.game.rules import RulesLike

_NO_OP_LAYERS = ("Identity", "Dropout", "Flatten")  # these change nothing at inference time
_SOFTMAX_LAYERS = ("Softmax", "LogSoftmax")
_CHECK_ENVS, _CHECK_STEPS = 32, 128  # an export is checked on this many observations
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
    """Write a model as a bjenv weights file, which runs without torch, and return its path.

    The game's options default to those of the model's env, or without one to the env's defaults.

    Args:
        model: A `torch.nn.Sequential` from observations to action scores, or an `MlpPolicy` model
            of PPO, MaskablePPO, A2C or DQN. docs/training.md lists the layers that it may have.
        path: The file to write.
        rules: The rules that the model was trained on.
        bets: The amounts that its bet actions stand for.
        count: The counting system of the counts that it observes.
        bankroll: The bankroll that it was trained with, which its evaluations then use too.

    Raises:
        ValueError: If the model is not one that docs/training.md allows, does not fit the env's
            observations and actions, or if the file would differ from it or cannot be written.
    """
    arrays, details = network_arrays(model)
    name = type(model).__name__
    trained_in = training_env(model, name)
    own = trained_in.game.table_options() if trained_in else {}
    given = {"rules": rules, "bets": bets, "count": count, "bankroll": bankroll}
    options: dict[str, Any] = {**own, **{k: v for k, v in given.items() if v is not None}}
    game = GameConfig.of(**options, episode="bankroll" if "bankroll" in options else None)
    if len(game.tables) > 1:
        raise InputError("a weights file has one default table, so rules cannot be a list")
    if trained_in and trained_in.transforms:
        raise InputError(
            "cannot export a model whose env changes its observations, as VecNormalize does; "
            f"train with bjenv.sb3.StandardizedFeatures instead. {_ALTERNATIVE}"
        )
    agent = ExternalAgent(ExternalPolicy(model, name, trained_in), game)
    layout = agent.layout
    if "true_count" in layout.names and agent.observed_count.tags != game.count.tags:
        raise InputError(
            f"{name} was trained with the count {agent.observed_count}; leave out count"
        )
    game = dataclasses.replace(game, observe=layout.observe, show_rules=layout.show_rules)
    _check_loadable(arrays, layout, game)
    observations, masks = _real_observations(game)
    expected = _model_scores(model, observations)
    # A hook such as that of `spectral_norm` brings a layer's weight up to date only when it runs.
    arrays, details = network_arrays(model)
    _check_same_scores(model, expected, network_outputs(arrays, details, observations), masks)
    if layout.show_rules and "rules" in own:
        details["single_table"] = True
    if trained_in and trained_in.luck_free:
        details["luck_free"] = True
    if trained_in and trained_in.shaped:
        details["shaped"] = True
    details["masked"] = agent.avoids_illegal_actions
    if hasattr(model, "num_timesteps"):
        details["steps"] = int(model.num_timesteps)
    target = Path(os.path.expanduser(path))
    check_writable(target)
    Weights(
        model="network",
        algorithm=name.lower(),
        game=game,
        observation_names=layout.names,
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
    extractor, layers = _extractor_and_layers(model)
    modules = list(_flatten(layers))
    if modules and type(modules[-1]).__name__ in _SOFTMAX_LAYERS:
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
    if type(extractor).__name__ == "StandardizedFeatures":  # it is folded into the first layer
        arrays["0.weight"] = arrays["0.weight"] * _to_numpy(extractor.scale)
        arrays["0.bias"] = arrays["0.bias"] - arrays["0.weight"] @ _to_numpy(extractor.center)
    return arrays, {"activations": activations}


def _extractor_and_layers(model: Any) -> tuple[Any, list[Any]]:
    """Return any features extractor, and the modules that lead on to the actions' scores."""
    if _is_sequential(model):
        return None, list(model)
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
    if type(extractor).__name__ not in ("FlattenExtractor", "StandardizedFeatures"):
        raise InputError(f"cannot export a policy with a {type(extractor).__name__}")
    return extractor, layers


def _check_loadable(arrays: dict[str, Array], layout: ObservationLayout, game: GameConfig) -> None:
    """Refuse a model whose weights file could not be read back."""
    first_weight, *_, last_bias = arrays.values()
    input_size = first_weight.shape[1]
    if input_size != len(layout.names):
        raise InputError(
            f"cannot export a model of {input_size} inputs, as no observation has that size"
        )
    if len(last_bias) != NUM_MOVES + len(game.bets):
        raise InputError(
            f"the model scores {len(last_bias)} actions, but there are {NUM_MOVES} moves and "
            f"{len(game.bets)} bets; pass the bets that it was trained with"
        )
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise InputError("cannot export a model whose weights are not all finite")


def _real_observations(game: GameConfig) -> tuple[Array, Array]:
    """Return the observations and masks of random play at the model's table."""
    envs, rng = EnvCore(game, _CHECK_ENVS), np.random.default_rng(0)
    envs.reseed(np.arange(_CHECK_ENVS), rng)
    observations, infos = envs.reset_selected(np.ones(_CHECK_ENVS, bool))
    seen = []
    for _ in range(_CHECK_STEPS):
        masks = infos["action_mask"].astype(bool)
        seen.append((observations, masks))
        step, _, _ = envs.advance_and_reset((rng.random(masks.shape) * masks).argmax(axis=1))
        observations, infos = step.observations, step.infos
    all_observations, all_masks = map(np.concatenate, zip(*seen, strict=True))
    return all_observations, all_masks


def _model_scores(model: Any, observations: Array) -> Array:
    """Return the scores from which the model itself chooses: outputs, Q-values or logits."""
    import torch

    if _is_sequential(model):
        return TorchCaller(model).scores(observations)
    policy = model.policy
    policy.set_training_mode(False)  # as its own `predict` does
    inputs, _ = policy.obs_to_tensor(observations)
    with torch.no_grad():
        if hasattr(policy, "q_net"):
            return _to_numpy(policy.q_net(inputs))
        return _to_numpy(policy.get_distribution(inputs).distribution.logits)


def _check_same_scores(model: Any, expected: Array, exported: Array, masks: Array) -> None:
    """Refuse an export whose scores of the legal actions are not the model's."""
    import torch

    last = type(list(_flatten(model))[-1]).__name__ if _is_sequential(model) else ""
    if last in _SOFTMAX_LAYERS or hasattr(getattr(model, "policy", None), "action_net"):
        logits = torch.as_tensor(exported)
        exported = _to_numpy(logits.softmax(1) if last == "Softmax" else logits.log_softmax(1))
    dtype = next(getattr(model, "policy", model).parameters()).dtype
    tolerance = max(1e-4, 20 * torch.finfo(dtype).eps) * max(np.abs(expected[masks]).max(), 1)
    error = np.abs(exported - expected)[masks].max() if expected.shape == masks.shape else np.inf
    if not error <= tolerance:
        raise InputError(
            f"cannot export {type(model).__name__}: on real observations the file's scores would "
            f"differ from the model's by up to {error:.2g}. A layer has an option or a hook that a "
            "weights file cannot hold, such as Softplus's threshold, or Softmax with dim=0"
        )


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
