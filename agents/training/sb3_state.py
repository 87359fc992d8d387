"""A Stable-Baselines3 model's state as plain arrays, which a checkpoint stores without pickles."""

import re
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm

from bjenv.engine.jit import Array

_ACTOR_BIAS = re.compile(r"policy/(?:mlp_extractor\.policy_net|q_net\.q_net)\.(\d+)\.bias")
_CRITIC_BIAS = re.compile(r"policy/mlp_extractor\.value_net\.(\d+)\.bias")


def saved_state(model: BaseAlgorithm) -> dict[str, Array]:
    """Return copies of the policy's parameters, its optimizer's state and the number of steps."""
    policy = model.policy
    tensors = {f"policy/{name}": tensor for name, tensor in policy.state_dict().items()}
    for index, moments in policy.optimizer.state_dict()["state"].items():
        tensors |= {f"adam/{index}/{name}": tensor for name, tensor in moments.items()}
    arrays = {name: tensor.numpy().copy() for name, tensor in tensors.items()}
    return arrays | {"steps": np.array([model.num_timesteps])}


def restore_state(model: BaseAlgorithm, state: dict[str, Array]) -> None:
    """Load a `saved_state` into a new model."""
    policy = model.policy
    policy.load_state_dict(
        {name: torch.tensor(state[f"policy/{name}"]) for name in policy.state_dict()}
    )
    optimizer_state = policy.optimizer.state_dict()
    for key, array in state.items():
        if key.startswith("adam/"):
            _, index, name = key.split("/")
            optimizer_state["state"].setdefault(int(index), {})[name] = torch.tensor(array)
    policy.optimizer.load_state_dict(optimizer_state)
    model.num_timesteps = int(state["steps"][0])


def layer_widths(state: dict[str, Array], hyperparameters: dict[str, Any]) -> dict[str, Any]:
    """Return a state's `net_arch`, and its `critic_layers` if that is among the hyperparameters."""

    def widths(bias_name: re.Pattern[str]) -> tuple[int, ...]:
        matches = filter(None, map(bias_name.fullmatch, state))
        return tuple(len(state[match[0]]) for match in sorted(matches, key=lambda m: int(m[1])))

    actor = widths(_ACTOR_BIAS)
    found = {
        "net_arch": actor[:-1] if "policy/q_net.q_net.0.bias" in state else actor,
        "critic_layers": widths(_CRITIC_BIAS),
    }
    return {name: value for name, value in found.items() if name in hyperparameters}
