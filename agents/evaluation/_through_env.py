"""Playing a chunk through the environment, for a policy that the fast loop cannot follow.

Both deal the same shoes, so a policy gets the same result from either.
"""

import math
import threading
from concurrent.futures import CancelledError
from dataclasses import dataclass

import numpy as np

from agents.policies.players import Memory, Player, Terms
from agents.simulator.chunks import start_apart, start_shoes
from agents.simulator.rounds import RESULT
from bjenv.engine.jit import Array
from bjenv.engine.luck import GUESSES
from bjenv.engine.state import BETTING, CHIP
from bjenv.envs import episode
from bjenv.envs.core import Core
from bjenv.game.setup import rounds_in_a_shoe

MOST_TABLES = 4096
_SPARE = 1.03  # a few shoes dealt in vain cost less than a second, tiny batch


@dataclass(frozen=True)
class Dealer:
    terms: Terms
    player: Player
    guesses: Array | None
    stop: threading.Event | None = None  # ends a slow chunk in a thread after Ctrl-C

    def shoes(self, keys: Array, rounds: int) -> tuple[Array, int]:
        """The rounds, and how many illegal actions were replaced in them."""
        parts, shoes, illegal, left = [], 0, 0, rounds
        while left > 0:
            size = min(math.ceil(_SPARE * left / rounds_in_a_shoe(self.terms.rules)), MOST_TABLES)
            start_shoes((core := self._tables(size)).tables, keys[0], shoes)
            results, replaced = self._play(core, left)
            results["shoe"] += shoes
            parts.append(results[:left])
            illegal += int(replaced[:left].sum())
            shoes, left = shoes + size, left - len(results)
        return np.concatenate(parts).astype(RESULT), illegal

    def bankrolls(self, keys: Array, episodes: int) -> tuple[Array, int, Array]:
        """As `shoes`, with an episode in place of each shoe; and each one's final chips."""
        start_apart((core := self._tables(episodes)).tables, keys[0])
        results, replaced = self._play(core, self.terms.max_rounds)
        return results, int(replaced.sum()), core.tables["seats"]["chips"][:, 0] / CHIP

    def _tables(self, size: int) -> Core:
        terms, layout = self.terms, self.player.layout
        core = Core(
            size,
            1,
            terms.rules,
            terms.bets,
            layout.view,
            "shoe" if terms.bankroll is None else "bankroll",
            terms.bankroll,
            terms.max_rounds,
            terms.count,
            show_rules=layout.show_rules,
            version=1,
        )
        if self.guesses is not None:
            core.variants.guesses = self.guesses.copy().view(GUESSES)
        return core

    def _play(self, core: Core, most: int) -> tuple[Array, Array]:
        """Play each table's episode to its end, or for `most` rounds.

        Returns the rounds, table by table, and the illegal actions in each.
        """
        size, sittings, shoes = len(core.tables), core.sittings, core.tables["shoe"]["number"]
        live, memory = np.arange(size), Memory(np.ones(size, bool))
        observations, infos = core.reset_some(memory.starts)
        current, illegal = np.zeros(size, RESULT), np.zeros(size, np.int64)
        current["shoe"], current["spots"] = live, 1
        parts, replaced = [], []
        amounts = self.terms.amounts()
        while len(live):
            actions = np.full(size, episode.LOOK, np.int64)
            actions[live] = self._choose(observations, infos["action_mask"], memory, live)
            core.checked_action(actions[live].min())
            core.checked_action(actions[live].max())
            betting = live[infos["phase"][live] == BETTING]
            allowed = infos["action_mask"][betting, actions[betting]]
            current["bet"][betting] = amounts[actions[betting] * allowed]
            current["true_count"][betting] = np.floor(infos["true_count"][betting].clip(-99, 99))
            rounds_before, shoes_before = sittings["rounds"].copy(), shoes.copy()
            observations, rewards, terminated, _, infos = core.advance(actions)
            memory.starts = shoes != shoes_before
            illegal[live] += infos["illegal_action"][live]
            settled = np.flatnonzero(sittings["rounds"] > rounds_before)
            bets = current["bet"][settled]
            current["won"][settled] = np.rint(rewards[settled] * CHIP / np.maximum(bets, 1))
            current["luck"][settled] = np.where(bets, sittings["luck"][settled], 0)
            parts.append(current[settled])
            replaced.append(illegal[settled])
            illegal[settled] = 0
            live = live[~terminated[live] & (sittings["rounds"][live] < most)]
        results = np.concatenate(parts)
        order = results["shoe"].argsort(kind="stable")
        return results[order], np.concatenate(replaced)[order]

    def _choose(self, observations: Array, masks: Array, memory: Memory, live: Array) -> Array:
        if self.stop and self.stop.is_set():
            raise CancelledError
        if self.player.keeps_rows:
            return np.array(self.player.act(observations, masks.astype(bool), memory)[live])
        return self.player.act(observations[live], masks[live].astype(bool), memory)
