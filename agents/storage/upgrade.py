"""The one step that turns older weights files and checkpoints into the current formats.

No other module knows an older format. The constants here describe files that exist, so they must
not follow changes in the rest of the code.
"""

import math
import re
from typing import Any

import numpy as np

from bjenv.checks import InputError
from bjenv.engine.jit import Array
from bjenv.envs.observation import ObservationLayout
from bjenv.game.value_estimates import ESTIMATE_COUNT

Header = dict[str, Any]
Arrays = dict[str, Array]

_OLD_WORDS = {"traits": "embedding", "worths": "state_values", "replays": "rollouts"}
_OLD_HYPERPARAMETERS = {
    "layers": "net_arch",
    "tables": "n_envs",
    "batch": "batch_size",
    "epochs": "n_epochs",
}
_PER_ENV_HYPERPARAMETERS = {"memory": "buffer_size", "target_every": "target_update_interval"}
_DEFAULT_BETS = (1, 2, 3, 4, 5, 6, 7, 8)


def upgrade_weights(header: Header, arrays: Arrays) -> tuple[Header, Arrays]:
    if header["version"] >= 3:
        return header, arrays
    header = {"curve": [], **header}
    header["details"] = details = _renamed(header["details"])
    if (tuning := details.pop("tuning", None)) and "hyperparameters" not in details:
        details["hyperparameters"] = _hyperparameters(header["algorithm"], tuning, header["rounds"])
    if "activation" in details:  # that of every hidden layer
        hidden_layers = sum(name.endswith(".bias") for name in arrays) - 1
        hidden = [[details.pop("activation"), 0.0]] * hidden_layers
        details.setdefault("activations", [*hidden, ["identity", 0.0]])
    if details.get("luck_free"):  # the env then measured luck by optimal values
        details["shaped"] = True
    # Rewards were plain for the default learner in version 1, and for PPO and DQN without the key.
    if (header["algorithm"], header["version"]) == ("rollout", 1) or "hyperparameters" in details:
        details.setdefault("luck_free", False)
    if "shuffled" in header["observation_names"]:
        header["observe"] = "cards"
    return header, _renamed(arrays)


def upgrade_checkpoint(header: Header, arrays: Arrays, chosen: Header) -> tuple[Header, Arrays]:
    """Return the header and the arrays of a checkpoint in version 4.

    Runs before version 3 had no `bets` or `luck_free`, so those are taken from `chosen`, the
    options of the command that resumes the run.
    """
    if header["version"] >= 4:
        return header, arrays
    settings, arrays = dict(header["settings"]), _renamed(arrays)
    if settings.get("luck_free") and arrays:
        arrays["shaped"] = np.ones(1)
    for name, default in (("bets", _DEFAULT_BETS), ("luck_free", False)):
        if settings.get(name) is None:
            settings[name] = chosen.get(name, default)
    tuning = settings.pop("tuning", {})
    settings["hyperparameters"] = _hyperparameters(settings["algo"], tuning, settings["rounds"])
    settings["any_rules"] = settings["rules"] == "any"
    if settings["any_rules"]:
        settings["rules"] = {}
    settings.setdefault("task", None)
    if "play_gram" in arrays and "state_values" not in arrays:  # version 1
        _check_sums(arrays)
        arrays["state_values"] = np.zeros(ESTIMATE_COUNT)  # a run learns them from 0
    if "gram" in arrays:  # PPO and DQN fitted their bets from this, outside the network
        arrays = _network_with_bets(arrays, settings["observe"], len(settings["bets"]))
    return header | {"settings": settings}, arrays


def _renamed(values: dict[str, Any]) -> dict[str, Any]:
    return {
        ".".join(_OLD_WORDS.get(word, word) for word in name.split(".")): value
        for name, value in values.items()
    }


def _hyperparameters(algo: str, tuning: Header, rounds: int) -> Header:
    """Give hyperparameters Stable-Baselines3's names and units."""
    names = _OLD_HYPERPARAMETERS | {"steps": "n_steps" if algo == "ppo" else "train_freq"}
    values = {names.get(name, name): value for name, value in tuning.items()}
    if "exploration" in values and algo == "ppo":
        values["ent_coef"] = values.pop("exploration")
    elif "exploration" in values:
        first, last = values.pop("exploration")
        values |= {"exploration_initial_eps": first, "exploration_final_eps": last}
    for old, name in _PER_ENV_HYPERPARAMETERS.items():
        if old in values:
            default_envs = min(2 ** int(math.log2(max(rounds / 4000, 4))), 2048)
            values[name] = values.pop(old) * values.get("n_envs", default_envs)
    return values


def _check_sums(arrays: Arrays) -> None:
    """Version 1 has no checksum. This detects most blocks of zeroed bytes in its regressions."""
    for part in ("play", "insurance", "edge"):
        gram, moment = arrays[f"{part}_gram"], arrays[f"{part}_moment"]
        sample_counts = gram[..., 0, 0].ravel()
        has_zero_moment = ~np.ravel(moment.any(axis=-1))
        is_symmetric = np.allclose(gram, gram.swapaxes(-1, -2), rtol=1e-6, atol=1e-3)
        unvisited_are_zero = has_zero_moment[sample_counts == 0].all()
        # Wins and losses may cancel exactly in one well-sampled cell, but not in six in a row.
        has_run_of_zeros = bytes([True] * 6) in has_zero_moment[sample_counts >= 20].tobytes()
        if not is_symmetric or not unvisited_are_zero or has_run_of_zeros:
            raise InputError(f"its least-squares sums for the {part} are inconsistent")


def _network_with_bets(arrays: Arrays, observe: str, num_bets: int) -> Arrays:
    """Convert a PPO or DQN network of version 1 or 2. Adam's moments are dropped.

    It read the whole default observation, standardized by other constants, and scored only the
    moves. It gets the inputs of `StandardizedFeatures`, and scores of 0 for the bets.
    """
    center, scale = ObservationLayout(observe).standardization()
    size = len(center)
    old_center, old_scale = (constants[:size] for constants in _old_standardization())
    layers = [name.removesuffix(".bias") for name in arrays if re.match(r"policy/.*bias$", name)]
    if "policy/action_net" in layers:
        extractors = ["features_extractor", "pi_features_extractor", "vf_features_extractor"]
        outputs = ["policy/action_net"]
    else:
        extractors = ["q_net.features_extractor", "q_net_target.features_extractor"]
        outputs = [f"policy/{net}.q_net.{len(layers) - 2}" for net in ("q_net", "q_net_target")]

    new = {"steps": arrays["steps"]}
    for extractor in extractors:
        new |= {f"policy/{extractor}.center": center, f"policy/{extractor}.scale": scale}
    for layer in layers:
        weight, bias = arrays[f"{layer}.weight"], arrays[f"{layer}.bias"]
        if layer.endswith(".0"):
            bias = bias + weight[:, :size] @ ((center - old_center) * old_scale)
            weight = weight[:, :size] * old_scale / scale
        if layer in outputs:
            weight, bias = np.pad(weight, [(0, num_bets), (0, 0)]), np.pad(bias, (0, num_bets))
        new |= {f"{layer}.weight": weight, f"{layer}.bias": bias}
    return new


def _old_standardization() -> tuple[Array, Array]:
    center, scale = np.zeros(67, np.float32), np.ones(67, np.float32)
    scale[44:51] = 8  # the finished hands
    scale[51:57] = 0  # the money, the running count and the cards left were not shown
    scale[55] = 2  # the true count
    center[57:], scale[57:] = np.array([4] * 9 + [16]) / 52, 6.5  # the shares
    return center, scale
