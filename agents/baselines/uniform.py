"""An agent that picks any legal action, each as likely as the next."""

import numpy as np

from agents.policies.agent import Agent
from agents.simulator.chunks import Ramp
from agents.simulator.policy import POLICY, RANDOM
from bjenv.engine.jit import Array
from bjenv.engine.state import FIRST_BET
from bjenv.game.rules import Rules


class RandomAgent(Agent):
    _sees = "hand"

    def __init__(
        self, name: str, rules: Rules, bets: tuple[int, ...], seed: int | None = None
    ) -> None:
        super().__init__(name, rules, bets)
        self._seed, self._generator = seed, np.random.default_rng(seed)

    def _rebuilt(self, rules: Rules, bets: tuple[int, ...]) -> Agent:
        return RandomAgent(self.name, rules, bets, self._seed)

    def _act(self, decisions: Array, masks: Array, observations: Array | None = None) -> Array:
        return np.array((self._generator.random(masks.shape) * masks).argmax(axis=1))

    def _scores(self, decisions: Array, observations: Array | None) -> Array:
        return self._generator.random((len(decisions), FIRST_BET))

    def _wanted_bets(self, decisions: Array, observations: Array | None) -> Array:
        return self._generator.choice(self.bets, len(decisions))

    def _compiled(self) -> Array:
        policy = np.zeros(1, POLICY)
        policy["kind"] = RANDOM
        return policy

    def _compiled_ramp(self) -> Ramp:
        return Ramp(self._ladder, np.zeros(0))
