"""Training with Stable-Baselines3: the play by PPO or DQN, and the bet as a learned value."""

import io
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import configure
from stable_baselines3.common.utils import set_random_seed

from agents.policies.betting import edge_quantiles
from agents.simulator.linear import constant
from agents.simulator.policy import FEATURES, SHOE_DEPTH
from agents.simulator.seeds import Stream, chunk_keys
from agents.storage.curve import CurvePoint
from agents.storage.files import write_atomically
from agents.training._algorithms import new_model
from agents.training._fit import fit_linear_edge, visible_basis
from agents.training._play_env import PlayEnv
from agents.training._stock_model import stock_model
from agents.training.export import network_arrays
from agents.training.settings import Settings
from agents.training.tuning import tuning_for
from agents.workers.running import Workers
from bjenv.engine.jit import Array

_STAGES = 24
_GREEDY_SHARE = 0.2  # of each stage's rounds, played without exploring to learn the edge
_SETTLED_AFTER = 0.4  # of the run; the edge forgets the rounds of earlier, worse policies
_SHOES_KEPT = 50_000


class Sb3Learner:
    def __init__(self, settings: Settings, model_file: Path, logs: Path) -> None:
        self.settings, self.model_file = settings, model_file
        self._threads = torch.get_num_threads()
        torch.set_num_threads(1)  # sums then add up in one order on every machine
        self.tuning = tuning_for(settings.algo, settings.rounds, settings.tuning)
        self.env = PlayEnv(self.tuning.tables, settings, self.tuning.reward_scale)
        self.model = new_model(settings.algo, self.env, self.tuning, settings.seed % 2**32)
        self.model.set_logger(configure(str(logs), ["tensorboard"]))
        self.edge = {
            "gram": np.zeros((FEATURES, FEATURES)),
            "moment": np.zeros(FEATURES),
            "shoes": np.zeros((0, FEATURES)),
        }

    def stage(self, done: int, workers: Workers, report: Callable[[int], None]) -> CurvePoint:
        """Each stage starts from its own seed and an empty memory, so a resumed run is the same."""
        settings, env, model = self.settings, self.env, self.model
        keys = chunk_keys(Stream.TRAINING, settings.seed, done)
        rounds = min(math.ceil(settings.rounds / _STAGES), settings.rounds - done)
        set_random_seed(int(keys[1]) % 2**32)
        model._last_obs = env.restart(keys[0])
        model._last_episode_starts = np.ones(env.num_envs, bool)
        if not isinstance(model, MaskablePPO) and model.replay_buffer:
            model.replay_buffer.reset()
            model._n_calls = 0
        while env.rounds < rounds * (1 - _GREEDY_SHARE):
            self._update((done + env.rounds) / settings.rounds)
            report(min(done + env.rounds, settings.rounds))
        done += env.rounds
        shoes, won = self._play_greedily(keys[1], rounds * _GREEDY_SHARE)
        kept = 1 if done > settings.rounds * _SETTLED_AFTER else 0
        self.edge = {
            "gram": kept * self.edge["gram"] + shoes.T @ shoes,
            "moment": kept * self.edge["moment"] + shoes.T @ won,
            "shoes": shoes[:: math.ceil(len(shoes) / _SHOES_KEPT)].copy(),
        }
        model.logger.record("eval/flat_return", won.mean())
        model.logger.dump(model.num_timesteps)
        return CurvePoint(done + len(won), float(won.mean()), float(won.std() / len(won) ** 0.5))

    def _update(self, progress: float) -> None:
        model, (rate, exploration) = self.model, self.tuning.at(progress)
        model.lr_schedule = lambda _: rate
        if isinstance(model, MaskablePPO):
            model.ent_coef = exploration
        else:
            model.exploration_schedule = lambda _: exploration
            model.exploration_rate = exploration
        steps = self.tuning.steps * self.env.num_envs
        model.learn(steps, reset_num_timesteps=False, log_interval=None)  # type: ignore[arg-type]
        model.logger.dump(model.num_timesteps)

    def _play_greedily(self, key: np.uint64, rounds: float) -> tuple[Array, Array]:
        env = self.env
        observations: Any = env.restart(key, watching=True)
        while env.rounds < rounds:
            masked = isinstance(self.model, MaskablePPO)
            masks: dict[str, Any] = {"action_masks": env.action_masks()} if masked else {}
            actions, _ = self.model.policy.predict(observations, deterministic=True, **masks)
            observations = env.step(actions)[0]
        shoes, won = zip(*env.seen, strict=True)
        return np.concatenate(shoes), np.concatenate(won)

    def state(self) -> dict[str, Array]:
        policy = self.model.policy
        tensors = {f"policy/{name}": tensor for name, tensor in policy.state_dict().items()}
        for index, moments in policy.optimizer.state_dict()["state"].items():
            tensors |= {f"adam/{index}/{name}": tensor for name, tensor in moments.items()}
        arrays = {name: tensor.numpy().copy() for name, tensor in tensors.items()}
        return arrays | self.edge | {"steps": np.array([self.model.num_timesteps])}

    def restore(self, state: dict[str, Array]) -> None:
        policy = self.model.policy
        policy.load_state_dict({n: torch.tensor(state[f"policy/{n}"]) for n in policy.state_dict()})
        optimizer = policy.optimizer.state_dict()
        for kind, *place in (name.split("/") for name in state):
            if kind == "adam":
                moments = optimizer["state"].setdefault(int(place[0]), {})
                moments[place[1]] = torch.tensor(state["/".join([kind, *place])])
        policy.optimizer.load_state_dict(optimizer)
        self.edge = {name: state[name] for name in self.edge}
        self.model.num_timesteps = int(state["steps"][0])

    def result(self) -> tuple[str, dict[str, Array], dict[str, Any]]:
        basis = visible_basis(self.settings.observe, self.settings.count)
        basis[SHOE_DEPTH] = 0  # the depth is not linear in the observation
        edge = fit_linear_edge(self.edge["gram"], self.edge["moment"], basis)
        quantiles = edge_quantiles(self.edge["shoes"] @ edge)
        stock = stock_model(self.model, self.settings, self.tuning, edge, quantiles)
        stock.save(content := io.BytesIO())
        write_atomically(self.model_file, content.getvalue())
        arrays, details = network_arrays(stock)
        arrays |= {"edge": np.outer(constant(), edge), "edge_quantiles": quantiles}
        return (
            "network",
            arrays,
            details
            | {"steps": self.model.num_timesteps, "tuning": self.tuning.of(self.settings.algo)},
        )

    def close(self) -> None:
        self.model.logger.close()
        torch.set_num_threads(self._threads)
