"""Stable-Baselines3's PPO and DQN, masked and tuned for a game that is mostly luck."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork

from agents.training._play_env import PlayEnv, legal_moves
from bjenv.engine.jit import Array


@dataclass(frozen=True)
class Tuning:
    """Pairs run from the start of training to its end."""

    layers: tuple[int, ...]
    tables: int
    steps: int  # at each table, between updates
    batch: int
    learning_rate: tuple[float, float]
    exploration: tuple[float, float]  # PPO's entropy bonus, or DQN's share of random moves
    reward_scale: float = 1.0

    def at(self, progress: float) -> tuple[float, float]:
        rate, exploration = (
            float(np.interp(progress, [0, 1], pair))
            for pair in (self.learning_rate, self.exploration)
        )
        return rate, exploration


TUNINGS = {
    "ppo": Tuning((128, 64), 2048, 32, 4096, (3e-3, 0), (0.08, 0.015)),
    # DQN's Huber loss would fit something between a mean and a median to full-sized rewards.
    "dqn": Tuning((128, 64), 2048, 8, 4096, (2e-3, 0), (0.5, 0.3), reward_scale=1 / 8),
}


class MaskedQNetwork(QNetwork):
    """Masking here masks both the greedy move and the target."""

    def forward(self, obs: Any) -> torch.Tensor:
        return super().forward(obs).masked_fill(torch.tensor(~legal_moves(obs.numpy())), -100)


class MaskedDQNPolicy(DQNPolicy):
    def make_q_net(self) -> QNetwork:
        return MaskedQNetwork(**self._update_features_extractor(self.net_args, None))


class MaskedDQN(DQN):
    def _sample_action(self, *args: Any, **options: Any) -> tuple[Array, Array]:
        """Explore table by table, among the legal moves, from the first step on."""
        observations = np.asarray(self._last_obs)
        legal, greedy = legal_moves(observations), self.policy.predict(observations)[0]
        chance = torch.rand(len(legal), legal.shape[1] + 1).numpy()
        explores = chance[:, -1] < self.exploration_rate
        actions = np.where(explores, ((chance[:, :-1] + 1) * legal).argmax(axis=1), greedy)
        return actions, actions

    def _store_transition(self, *args: Any, **options: Any) -> None:
        # A finished round's next observation is never used, so the slow search for it is skipped.
        buffer, actions, observations, rewards, ended, infos = args
        buffer.add(self._last_obs, observations, actions, rewards, ended, infos)
        self._last_obs = observations


def new_model(algo: str, env: PlayEnv, tuning: Tuning, seed: int) -> MaskablePPO | MaskedDQN:
    batch = min(tuning.batch, 2 * env.num_envs)
    shared: dict[str, Any] = {"gamma": 1.0, "batch_size": batch, "seed": seed, "device": "cpu"}
    network = {"activation_fn": torch.nn.ReLU, "net_arch": list(tuning.layers)}
    if algo == "ppo":
        return MaskablePPO(
            "MlpPolicy",
            env,
            n_steps=tuning.steps,
            n_epochs=1,
            gae_lambda=0.3,  # the critic's view of the next hand is less noisy than its result
            policy_kwargs=network | {"net_arch": {"pi": list(tuning.layers), "vf": [64, 64]}},
            **shared,
        )
    return MaskedDQN(
        MaskedDQNPolicy,
        env,
        buffer_size=256 * env.num_envs,
        learning_starts=0,
        train_freq=tuning.steps,
        gradient_steps=tuning.steps * env.num_envs // batch,
        target_update_interval=32 * env.num_envs,
        replay_buffer_kwargs={"handle_timeout_termination": False},
        policy_kwargs=network,
        **shared,
    )
