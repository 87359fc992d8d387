"""Stable-Baselines3's PPO and DQN, masked and tuned for a game that is mostly luck."""

from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork

from agents.training._play_env import PlayEnv, legal_moves
from agents.training.tuning import Tuning
from bjenv.engine.jit import Array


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
    batch = tuning.batch
    shared: dict[str, Any] = {"gamma": 1.0, "batch_size": batch, "seed": seed, "device": "cpu"}
    network = {"activation_fn": torch.nn.ReLU, "net_arch": list(tuning.layers)}
    if algo == "ppo":
        return MaskablePPO(
            "MlpPolicy",
            env,
            n_steps=tuning.steps,
            n_epochs=tuning.epochs,
            gae_lambda=tuning.gae_lambda,
            clip_range=tuning.clip_range,
            policy_kwargs=network
            | {"net_arch": {"pi": list(tuning.layers), "vf": list(tuning.critic_layers)}},
            **shared,
        )
    return MaskedDQN(
        MaskedDQNPolicy,
        env,
        buffer_size=tuning.memory * env.num_envs,
        learning_starts=0,
        train_freq=tuning.steps,
        gradient_steps=tuning.steps * env.num_envs // batch,
        target_update_interval=tuning.target_every * env.num_envs,
        replay_buffer_kwargs={"handle_timeout_termination": False},
        policy_kwargs=network,
        **shared,
    )
