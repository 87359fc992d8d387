"""The trained play and bets, as one ordinary `MlpPolicy` for the ordinary environment.

The standardising of observations is folded into the first layer. A few more ReLU units carry
the learned edge and the legality flags to the output, so the saved model bets, needs no masks,
and loads without any class of ours.
"""

from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN

from agents import _betting, _linear
from agents._export import action_layers
from agents._kernels.policy import BIAS, DEPTH
from agents._training.algorithms import Tuning
from agents._training.play_env import standardiser
from agents._training.settings import Settings
from bjenv import BlackjackEnv, _checks
from bjenv._kernels import observe
from bjenv._kernels.jit import Array
from bjenv._kernels.shoe import PER_DECK
from bjenv._kernels.state import FIRST_BET

Layer = tuple[Array, Array]
_BETS = np.array(_checks.DEFAULT_BETS)
_GATES = [  # for each action, the entry that is 1 when it is legal
    *("phase_play", "can_hit", "can_double", "can_split", "can_surrender"),
    *["phase_insurance"] * 2,
    *["phase_bet"] * len(_BETS),
]
_FLAGS = list(dict.fromkeys(_GATES))
_BARRED, _BET_SHARPNESS = 100.0, 8.0


def stock_model(
    trained: Any, settings: Settings, tuning: Tuning, edge: Array, edges: Array
) -> MaskablePPO | DQN:
    env = BlackjackEnv(settings.rules, observe=settings.observe, count=settings.count)
    layers = _standardised(_arrays(action_layers(trained)), settings.observe)
    layers[-1] = layers[-1][0] / tuning.reward_scale, layers[-1][1] / tuning.reward_scale
    layers = _with_bets(layers, settings, edge, _betting.best_rate(_BETS, edges))
    widths = [len(bias) for _, bias in layers[:-1]]
    options: dict[str, Any] = {"activation_fn": torch.nn.ReLU, "net_arch": widths}
    model: Any
    if isinstance(trained, MaskablePPO):
        critic = _standardised(_arrays(_critic_layers(trained)), settings.observe)
        options["net_arch"] = {"pi": widths, "vf": [len(bias) for _, bias in critic[:-1]]}
        model = MaskablePPO("MlpPolicy", env, gamma=1.0, policy_kwargs=options, device="cpu")
        _fill(_critic_layers(model), critic)
        _fill(action_layers(model), layers)
    else:
        model = DQN("MlpPolicy", env, gamma=1.0, policy_kwargs=options, device="cpu")
        _fill(action_layers(model), layers)
        model.q_net_target.load_state_dict(model.q_net.state_dict())
    model.num_timesteps = trained.num_timesteps
    return model  # type: ignore[no-any-return]


def _standardised(layers: list[Layer], view: str) -> list[Layer]:
    (weight, bias), (centre, gain) = layers[0], standardiser(view)
    return [
        ((weight * gain)[:, : observe.SIZES[view]], bias - weight @ (centre * gain)),
        *layers[1:],
    ]


def _with_bets(layers: list[Layer], settings: Settings, edge: Array, rate: float) -> list[Layer]:
    entries, extra = np.eye(len(observe.NAMES)), len(_FLAGS) + 1
    slopes, level = _on_observations(edge, settings)
    # The last unit is the edge if that is positive and a bet is due, and else 0.
    inputs = [entries[observe.NAMES.index(flag)] for flag in _FLAGS]
    inputs.append(slopes + entries[observe.NAMES.index("phase_bet")])
    (weight, bias), *hidden, (last_weight, last_bias) = layers
    first = np.vstack([weight, np.array(inputs)[:, : weight.shape[1]]])
    grown = [(first, np.r_[bias, np.zeros(extra - 1), level - 1])]
    for weight, bias in hidden:
        wider = np.pad(weight, (0, extra))
        wider[-extra:, -extra:] = np.eye(extra)
        grown.append((wider, np.pad(bias, (0, extra))))
    out = np.pad(last_weight, [(0, len(_BETS)), (0, extra)])
    out[:, -extra:-1] = _BARRED * np.equal.outer(_GATES, _FLAGS)
    # b x - b² / 2 is largest for the bet b that is nearest to x.
    out[FIRST_BET:, -1] = _BET_SHARPNESS * _BETS * rate
    return [*grown, (out, np.r_[last_bias, -_BET_SHARPNESS * _BETS**2 / 2] - _BARRED)]


def _on_observations(edge: Array, settings: Settings) -> tuple[Array, float]:
    """The edge as slopes on the observation's entries, and a constant."""
    slopes = np.zeros(len(observe.NAMES))
    if settings.observe == "shoe":
        slopes[observe.AT_SHARE + 1 :] = 13 * edge[1:DEPTH]
        return slopes, float(edge[BIAS] - edge[1:DEPTH] @ PER_DECK[1:] / 4)
    true_count = _linear.true_count_weights(settings.count)
    slopes[observe.AT_TRUE] = (
        observe.TRUE_SCALE * edge @ true_count / max(float(true_count @ true_count), 1e-9)
    )
    return slopes, float(edge[BIAS])


def _critic_layers(model: Any) -> list[Any]:
    return [*model.policy.mlp_extractor.value_net, model.policy.value_net]


def _arrays(modules: list[Any]) -> list[Layer]:
    linear = [module for module in modules if isinstance(module, torch.nn.Linear)]
    return [(m.weight.detach().double().numpy(), m.bias.detach().double().numpy()) for m in linear]


def _fill(modules: list[Any], layers: list[Layer]) -> None:
    linear = [module for module in modules if isinstance(module, torch.nn.Linear)]
    for module, (weight, bias) in zip(linear, layers, strict=True):
        module.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
