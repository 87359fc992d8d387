"""From a Stable-Baselines3 model to a weights file that runs without torch."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from agents.policies.foreign import ForeignPolicy, env_terms
from agents.policies.players import Terms
from agents.storage.files import check_writable
from agents.storage.weights import ACTIVATIONS, Weights, current_commit
from bjenv.checks import InputError
from bjenv.engine.jit import Array
from bjenv.envs.observe import NAMES_OF
from bjenv.game.counting import CountLike
from bjenv.game.rules import RulesLike


def export(
    model: Any,
    path: str | os.PathLike[str],
    rules: RulesLike | None = None,
    bets: Iterable[int] | None = None,
    count: CountLike | None = None,
) -> Path:
    """Write an `MlpPolicy` model of PPO, MaskablePPO, A2C or DQN as bjenv weights.

    `rules`, `bets` and `count` are read from the model's env, if it has one and they are left out.
    """
    arrays, details = network_arrays(model)
    if model.get_vec_normalize_env() is not None and model.get_vec_normalize_env().norm_obs:
        raise InputError("cannot export a model that was trained on VecNormalize's observations")
    terms = Terms.agreed([own := env_terms(model)], rules, bets, count)
    policy = ForeignPolicy(model, terms)
    if rules is None and "rules" not in own:
        message = f"the model has no env, so it is recorded for {terms.rules} and {terms.count}"
        warnings.warn(f"{message}; pass rules= and count= if that is wrong", stacklevel=2)
    check_writable(target := Path(path).expanduser())
    Weights(
        model="network",
        algorithm=type(model).__name__.lower(),
        rules=terms.rules,
        observe=policy.observe,
        observation_names=NAMES_OF[policy.observe],
        count=terms.count,
        bets=terms.bets,
        seed=model.seed,
        rounds=None,
        command="agents.export",
        commit=current_commit(),
        details=details | {"steps": int(model.num_timesteps)},
        arrays=arrays,
    ).save(target)
    return target


def action_layers(model: Any) -> list[Any]:
    """The torch modules that lead from an observation to the scores of the actions."""
    policy = getattr(model, "policy", None)
    if hasattr(policy, "mlp_extractor"):
        extractor = model.policy.pi_features_extractor
        layers = [*model.policy.mlp_extractor.policy_net, model.policy.action_net]
    elif hasattr(policy, "q_net"):
        extractor, layers = model.q_net.features_extractor, list(model.q_net.q_net)
    else:
        raise InputError(f"cannot export {type(model).__name__}: it is not PPO, A2C or DQN")
    if type(extractor).__name__ != "FlattenExtractor":
        raise InputError(f"cannot export a policy with a {type(extractor).__name__}")
    return layers


def network_arrays(model: Any) -> tuple[dict[str, Array], dict[str, Any]]:
    modules = action_layers(model)
    activations = {type(module).__name__.lower() for module in modules[1::2]} or {"relu"}
    if len(activations) > 1 or not activations <= set(ACTIVATIONS):
        raise InputError(
            f"cannot export {', '.join(sorted(activations))} layers, only ReLU or Tanh"
        )
    arrays = {
        f"{place}.{name}": tensor.cpu().numpy()
        for place, module in enumerate(modules[::2])
        for name, tensor in module.state_dict().items()
    }
    return arrays, {"activation": activations.pop()}
