"""Stable-Baselines3's DQN with action masks, which the library does not offer.

The masks are read from the observation, so the replay buffer need not store them. A saved model
refers to `MaskedDQNPolicy` by name, so that class must stay importable from here.
"""

from typing import Any

import numpy as np
import torch
from stable_baselines3 import DQN
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork

from bjenv.engine.jit import Array
from bjenv.engine.state import FIRST_BET
from bjenv.envs.observation import NAMES

# For each move and then for a bet, the entry of the observation that is 1 when it is legal.
_FLAGS = [
    NAMES.index(name)
    for name in (
        *("phase_play", "can_hit", "can_double", "can_split", "can_surrender"),
        *("phase_insurance", "phase_insurance", "phase_bet"),
    )
]
_ILLEGAL_VALUE = -1e9  # finite, as a target multiplies it by 0 at the end of an episode


def legal_actions(observations: torch.Tensor, num_actions: int) -> torch.Tensor:
    """Return the masks, [observation, action], for a player who can afford every bet."""
    return observations[:, [_FLAGS[min(action, FIRST_BET)] for action in range(num_actions)]] > 0


class _MaskedQNetwork(QNetwork):
    def forward(self, obs: Any) -> torch.Tensor:
        values = super().forward(obs)
        return values.masked_fill(~legal_actions(obs, values.shape[1]), _ILLEGAL_VALUE)


class MaskedDQNPolicy(DQNPolicy):
    """An `MlpPolicy` that masks illegal actions, both in the greedy action and in the target."""

    masks_actions = True  # `ExternalAgent` reads this, as `predict` takes no masks

    def make_q_net(self) -> QNetwork:
        return _MaskedQNetwork(**self._update_features_extractor(self.net_args, None))


class MaskedDQN(DQN):
    """A DQN for `MaskedDQNPolicy`, which explores only among the legal actions."""

    def _on_step(self) -> None:
        """Time the target's updates by the run's steps, as the model may be newer than the run."""
        self._n_calls = self.num_timesteps // self.n_envs - 1
        super()._on_step()

    def _sample_action(self, *args: Any, **kwargs: Any) -> tuple[Array, Array]:
        """Act epsilon-greedily in each env separately. The base class decides for all at once."""
        observations = np.asarray(self._last_obs)
        greedy, _ = self.policy.predict(observations)
        legal = legal_actions(torch.as_tensor(observations), int(self.q_net.action_space.n))
        random = (torch.rand(legal.shape) + legal).argmax(dim=1).numpy()
        explores = torch.rand(len(legal)).numpy() < self.exploration_rate
        actions = np.where(explores, random, greedy)
        return actions, actions
