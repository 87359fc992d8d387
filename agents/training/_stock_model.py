"""The trained play and bets, as one ordinary `MlpPolicy` for the ordinary environment.

The learner's network reads standardised observations, needs masks and does not bet. Three changes
to its layers make a model that needs none of that, and loads without any class of ours:

1. The standardising is folded into the first layer.
2. Extra ReLU units, called *wires* here, carry values unchanged from the first layer to the last:
   one for each flag that makes an action legal, and one for the edge.
3. The last layer gains a score for each bet, and lowers the score of every illegal action.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN

from agents.policies.betting import best_rate
from agents.simulator.linear import SURPLUSES, true_count_weights
from agents.simulator.policy import BIAS
from agents.training._play_env import standardiser
from agents.training.export import action_layers
from agents.training.settings import Settings
from agents.training.tuning import Tuning
from bjenv import checks
from bjenv.engine.jit import Array
from bjenv.engine.shoe import PER_DECK
from bjenv.engine.state import FIRST_BET
from bjenv.envs import observe
from bjenv.envs.single import BlackjackEnv

_BETS = np.array(checks.DEFAULT_BETS)
_GATES = (  # for each action, the entry that is 1 when it is legal
    ["phase_play", "can_hit", "can_double", "can_split", "can_surrender"]
    + ["phase_insurance"] * 2
    + ["phase_bet"] * len(_BETS)
)
_FLAGS = list(dict.fromkeys(_GATES))
_WIRES = len(_FLAGS) + 1  # the edge's comes last
_BARRED = 100.0  # what an illegal action's score loses
_BET_SHARPNESS = 8.0  # keeps a sampled bet near the best one


class Layer(NamedTuple):
    weight: Array  # [output, input]
    bias: Array


def stock_model(
    trained: Any, settings: Settings, tuning: Tuning, edge: Array, edges: Array
) -> MaskablePPO | DQN:
    """`edge` holds weights on the shoe's features, and `edges` a sample of its values."""
    first, *hidden, last = _layers_of(action_layers(trained))
    last = Layer(last.weight / tuning.reward_scale, last.bias / tuning.reward_scale)
    layers = [
        _starting_wires(_on_raw_observations(first, settings.observe), edge, settings),
        *map(_passing_wires, hidden),
        _scoring_bets(last, best_rate(_BETS, edges)),
    ]
    env = BlackjackEnv(settings.table, observe=settings.observe, count=settings.count)
    options: dict[str, Any] = {"activation_fn": torch.nn.ReLU, "net_arch": _widths(layers)}
    model: MaskablePPO | DQN
    if isinstance(trained, MaskablePPO):
        critic = _layers_of(_critic_layers(trained))
        critic[0] = _on_raw_observations(critic[0], settings.observe)
        options["net_arch"] = {"pi": _widths(layers), "vf": _widths(critic)}
        model = MaskablePPO("MlpPolicy", env, gamma=1.0, policy_kwargs=options, device="cpu")
        _fill(_critic_layers(model), critic)
        _fill(action_layers(model), layers)
    else:
        model = DQN("MlpPolicy", env, gamma=1.0, policy_kwargs=options, device="cpu")
        _fill(action_layers(model), layers)
        model.q_net_target.load_state_dict(model.q_net.state_dict())
    model.num_timesteps = trained.num_timesteps
    return model


def _on_raw_observations(first: Layer, view: str) -> Layer:
    centre, gain = standardiser(view)
    weight = (first.weight * gain)[:, : observe.SIZES[view]]
    return Layer(weight, first.bias - first.weight @ (centre * gain))


def _starting_wires(first: Layer, edge: Array, settings: Settings) -> Layer:
    weight, bias = np.zeros((_WIRES, len(observe.NAMES))), np.zeros(_WIRES)
    for wire, flag in enumerate(_FLAGS):
        weight[wire, observe.NAMES.index(flag)] = 1
    # This wire is edge + phase_bet - 1. After the ReLU, that is 0 unless a bet is due.
    weight[-1], level = _edge_on_observations(edge, settings)
    weight[-1, observe.NAMES.index("phase_bet")] = 1
    bias[-1] = level - 1
    inputs = first.weight.shape[1]
    return Layer(np.vstack([first.weight, weight[:, :inputs]]), np.append(first.bias, bias))


def _passing_wires(hidden: Layer) -> Layer:
    weight = np.pad(hidden.weight, (0, _WIRES))
    weight[-_WIRES:, -_WIRES:] = np.eye(_WIRES)
    return Layer(weight, np.pad(hidden.bias, (0, _WIRES)))


def _scoring_bets(last: Layer, rate: float) -> Layer:
    weight = np.pad(last.weight, [(0, len(_BETS)), (0, _WIRES)])
    bias = np.pad(last.bias, (0, len(_BETS)))
    # The bet wanted is x = rate × edge, and b x - b² / 2 is largest for the bet b nearest to x.
    weight[FIRST_BET:, -1] = _BET_SHARPNESS * _BETS * rate
    bias[FIRST_BET:] = -_BET_SHARPNESS * _BETS**2 / 2
    # Every action loses the same, and a legal one gets it back from its flag's wire.
    for action, gate in enumerate(_GATES):
        weight[action, _FLAGS.index(gate) - _WIRES] = _BARRED
    return Layer(weight, bias - _BARRED)


def _edge_on_observations(edge: Array, settings: Settings) -> tuple[Array, float]:
    """The edge as slopes on the observation's entries, and a constant."""
    slopes = np.zeros(len(observe.NAMES))
    if settings.observe == "shoe":  # a surplus is 13 × the share, less the usual cards in thirteen
        slopes[observe.SHARES] = 13 * edge[SURPLUSES]
        return slopes, float(edge[BIAS] - edge[SURPLUSES] @ PER_DECK[1:] / 4)
    true_count = true_count_weights(settings.count)
    for_each_count = edge @ true_count / max(float(true_count @ true_count), 1e-9)
    slopes[observe.AT_TRUE] = observe.TRUE_SCALE * for_each_count
    return slopes, float(edge[BIAS])


def _widths(layers: list[Layer]) -> list[int]:
    return [len(layer.bias) for layer in layers[:-1]]


def _critic_layers(model: Any) -> list[Any]:
    return [*model.policy.mlp_extractor.value_net, model.policy.value_net]


def _layers_of(modules: list[Any]) -> list[Layer]:
    return [
        Layer(module.weight.detach().double().numpy(), module.bias.detach().double().numpy())
        for module in _linear(modules)
    ]


def _fill(modules: list[Any], layers: list[Layer]) -> None:
    for module, (weight, bias) in zip(_linear(modules), layers, strict=True):
        module.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})


def _linear(modules: list[Any]) -> list[torch.nn.Linear]:
    return [module for module in modules if isinstance(module, torch.nn.Linear)]
