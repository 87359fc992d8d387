"""A Stable-Baselines3 model's state as plain arrays, which a checkpoint stores without pickles."""

import re
import warnings
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm

from bjenv.engine.jit import Array
from bjenv.engine.shoe import PER_DECK
from bjenv.engine.state import FIRST_BET
from bjenv.envs import observation as obs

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


def migrated_state(state: dict[str, Array], model: BaseAlgorithm) -> dict[str, Array]:
    """Convert the state of a checkpoint of version 1 or 2 for a new model. Return others as is.

    Its network read the whole default observation, standardized by other constants, and scored only
    the moves. It gets the model's inputs, and scores of 0 for the bets. Adam starts afresh.
    """
    if "gram" not in state:  # the statistics from which those versions fitted the bets
        return state
    warnings.warn(
        "this checkpoint has learned only its moves, so it learns its bets in the rounds that are "
        "left; they come much sooner with --luck-free, and --rounds can extend the run",
        stacklevel=2,
    )
    new = saved_state(model)
    center, scale = (
        next(array for name, array in new.items() if name.endswith(f"extractor.{buffer}"))
        for buffer in ("center", "scale")
    )
    size = len(center)
    old_center, old_scale = _old_standardization(size)
    for name in new.keys() & state.keys():
        old = state[name]
        if name.endswith(".0.weight"):
            new[name] = old[:, :size] * old_scale / scale
        elif name.endswith(".0.bias"):
            weight = state[name.replace("bias", "weight")][:, :size]
            new[name] = old + weight @ ((center - old_center) * old_scale)
        elif old.shape == new[name].shape:
            new[name] = old
        else:
            new[name][:FIRST_BET], new[name][FIRST_BET:] = old, 0
    return new


def _old_standardization(size: int) -> tuple[Array, Array]:
    """Return the centre and the scale of the first `size` entries. Any others were shown as 0."""
    center = np.zeros(len(obs.NAMES), np.float32)
    center[obs.SHARES] = PER_DECK[1:] / 52
    scale = np.ones(len(obs.NAMES), np.float32)
    scale[obs.FINISHED_OFFSET + 16 : obs.BET_INDEX] = 8
    scale[obs.BET_INDEX : obs.RUNNING_COUNT_INDEX + 1] = scale[obs.CARDS_LEFT_INDEX] = 0
    scale[obs.TRUE_COUNT_INDEX] = 2
    scale[obs.SHARES] = 6.5
    return center[:size], scale[:size]
