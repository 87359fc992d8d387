"""The tables on which PPO and DQN learn to play: flat bets, and only real decisions."""

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from agents.policies.decisions import unseen_cards
from agents.simulator.chunks import start_apart
from agents.simulator.linear import shoe_features
from agents.simulator.policy import FEATURES
from agents.training.settings import Settings
from bjenv.engine.jit import Array
from bjenv.engine.shoe import PER_DECK
from bjenv.engine.state import BETTING, FIRST_BET
from bjenv.envs import episode, observe
from bjenv.sb3 import BlackjackVecEnv

_SHARE_GAIN = 6.5


def standardiser(view: str) -> tuple[Array, Array]:
    """The centre and gain of each entry. A gain of 0 hides what the play must not depend on."""
    centre, gain = np.zeros(len(observe.NAMES), np.float32), np.ones(len(observe.NAMES), np.float32)
    gain[observe.AT_BET : observe.AT_RUNNING + 1] = 0
    gain[observe.AT_CARDS_LEFT] = 0
    gain[observe.AT_FINISHED + 16 : observe.AT_BET] = 8
    gain[observe.AT_TRUE] = 0 if view == "hand" else 2
    centre[observe.SHARES] = PER_DECK[1:] / 52
    gain[observe.SHARES] = _SHARE_GAIN if view == "shoe" else 0
    return centre, gain


def legal_moves(observations: Array) -> Array:
    """[table, move], from standardised observations, whose flags are unchanged."""
    playing = observations[:, [observe.NAMES.index("phase_play")]]
    moves = observations[:, observe.AT_CAN + 1 :][:, :4]
    return np.hstack([playing, moves, 1 - playing, 1 - playing]) > 0


class PlayEnv(BlackjackVecEnv):
    """An episode is one round, rewarded per unit bet. The bet is learned apart, as a value."""

    def __init__(self, tables: int, settings: Settings, reward_scale: float) -> None:
        options: dict[str, Any] = {"rules": settings.table, "count": settings.count}
        super().__init__(
            tables, bets=[1], episode="bankroll", max_rounds=2**62, version=1, **options
        )
        self.observation_space = spaces.Box(-50, 50, (len(observe.NAMES),))
        self.action_space = spaces.Discrete(FIRST_BET)
        self.reward_scale = reward_scale
        self._centre, self._gain = standardiser(settings.observe)
        self._no_infos: list[dict[str, object]] = [{} for _ in range(tables)]
        self.rounds, self.watching = 0, False
        self._before = np.zeros((tables, FEATURES))  # each round's shoe, while watching
        self.seen: list[tuple[Array, Array]] = []  # shoes' features, and what their rounds won

    def restart(self, key: np.uint64, watching: bool = False) -> Array:
        """Begin new shoes. While `watching`, every round's shoe and result go to `seen`."""
        start_apart(self._core.tables, key)
        self.rounds, self.watching, self.seen = 0, watching, []
        return self.reset()

    def reset(self) -> Array:
        return self._deal(*self._core.reset_some(np.ones(self.num_envs, bool)))

    def step_async(self, actions: Array) -> None:
        self._actions = np.array(actions, np.int64)

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, _, _, infos = self._core.advance(self._actions)
        self._settled(ended := infos["phase"] == BETTING, rewards)
        scaled = rewards.astype(np.float32) * self.reward_scale
        return self._deal(observations, infos), scaled, ended, self._no_infos

    def _deal(self, observations: Array, infos: dict[str, Array]) -> Array:
        """Bet at every table that waits for it, until all have a decision to make."""
        while (waiting := infos["phase"] == BETTING).any():
            if self.watching:
                unseen = unseen_cards(observations[waiting])
                self._before[waiting] = shoe_features(unseen)
            actions = np.where(waiting, FIRST_BET, episode.LOOK)
            observations, rewards, _, _, infos = self._core.advance(actions)
            self._settled(waiting & (infos["phase"] == BETTING), rewards)
        self._masks = infos["action_mask"][:, :FIRST_BET]
        return np.array((observations - self._centre) * self._gain)

    def _settled(self, tables: Array, rewards: Array) -> None:
        self.rounds += int(tables.sum())
        if self.watching:
            self.seen.append((self._before[tables], rewards[tables]))
