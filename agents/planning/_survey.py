"""What a player meets at a table: the choices, as the advisor values them, and the rounds."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from agents.baselines.basic import basic_policy
from agents.catalog import load
from agents.policies.agent import Agent
from agents.policies.decisions import new_decisions, to_masks
from agents.policies.players import OwnPlayer, Terms
from agents.simulator.choices import CHOICE
from agents.simulator.seeds import Stream, chunk_keys
from agents.strategies.strategy import Counting
from agents.workers.pool import open_workers
from bjenv.engine.jit import Array
from bjenv.engine.state import CHIP, INSURE
from bjenv.game.counting import HI_LO
from bjenv.game.rules import Rules
from bjenv.solver.basic import basic_guesses

_Part = TypeVar("_Part")
_CHUNK = 50_000  # rounds
_CHOICES_A_SPOT = 3  # in a round; far above any strategy's average
_EDGE_STEP = 0.001  # the advisor's bets are set for edges this far apart


@dataclass(frozen=True)
class Choices:
    """Each array has a line for each choice."""

    rounds: int
    rows: Array  # 0 for insurance, whatever the hand
    ups: Array
    legals: Array
    moves: Array  # that were made
    values: Array  # [choice, move]; -inf where it is not legal
    counts: Array
    bets: Array  # on that spot
    opening_counts: Array  # before the round's deal


@dataclass(frozen=True)
class Odds:
    """Of flat-bet rounds, by the level before the deal: a count, or the advisor's edge."""

    levels: Array  # ascending; the first and the last hold all beyond
    shares: Array
    edges: Array
    squares: Array  # the mean square of a round's result


@dataclass(frozen=True)
class Surveyor:
    rules: Rules
    seed: int = 0
    others: int = 0
    workers: int | None = None

    def choices(self, agent: Agent, counting: Counting, rounds: int, spots: int = 1) -> Choices:
        player, advisor, decks = self._seated(agent), self._advisor, self.rules.decks

        def chunk(index: int) -> list[Array]:
            shoes = np.zeros((_CHUNK, 10), np.int16)
            met = np.zeros(_CHOICES_A_SPOT * spots * _CHUNK, CHOICE)
            results = self._play(player, index, None, shoes=shoes, choices=met)
            met = met[met["legal"] > 0]
            unseen = met["unseen_of"][:, 1:]
            decisions = new_decisions(unseen)
            for name in ("row", "up", "legal"):
                decisions[name] = met[name]
            values = np.where(to_masks(decisions), advisor.values(decisions), -np.inf)
            return [
                np.where(met["legal"] >> INSURE & 1, 0, met["row"]).astype(np.int64),
                *(met[name].astype(np.int64) for name in ("up", "legal", "move")),
                values.astype(np.float32),
                counting.of_each(decks, unseen),
                results["bet"][met["round"]],
                counting.of_each(decks, shoes)[met["round"]],
            ]

        parts = self._in_chunks(chunk, rounds)
        return Choices(len(parts) * _CHUNK, *map(np.concatenate, zip(*parts, strict=True)))

    def odds(self, agent: Agent, counting: Counting, rounds: int) -> Odds:
        """By whole counts, for an agent that bets 1."""
        return self._odds(agent, lambda shoes: counting.of_each(self.rules.decks, shoes), rounds)

    def advisors_odds(self, rounds: int) -> Odds:
        def level(shoes: Array) -> Array:
            edges = self._advisor.edges(shoes)
            assert edges is not None
            return edges / _EDGE_STEP

        return self._odds(self._advisor.entrant, level, rounds)

    @functools.cached_property
    def _advisor(self) -> OwnPlayer:
        return self._seated(load("advisor", self.rules, bets=[1]))

    def _odds(self, agent: Agent, level_of: Callable[[Array], Array], rounds: int) -> Odds:
        player, guesses = self._seated(agent), basic_guesses(self.rules)

        def chunk(index: int) -> Array:
            shoes = np.zeros((_CHUNK, 10), np.int16)
            results = self._play(player, index, guesses, shoes=shoes)
            levels, places = np.unique(np.floor(level_of(shoes)), return_inverse=True)
            won = results["won"] / CHIP
            sums = [np.bincount(places, each) for each in (None, won - results["luck"], won**2)]
            return np.stack([levels, *sums], axis=1)

        lines = np.concatenate(self._in_chunks(chunk, rounds))
        # The rarest levels at each end are too few to be measured apart.
        order = lines[:, 0].argsort()
        reached = lines[order, 1].cumsum() / lines[:, 1].sum()
        low, high = lines[order[np.searchsorted(reached, [0.001, 0.999])], 0]
        levels, places = np.unique(lines[:, 0].clip(low, high), return_inverse=True)
        met, won, squares = (np.bincount(places, column) for column in lines[:, 1:].T)
        return Odds(levels, met / met.sum(), won / met, squares / met)

    def _seated(self, agent: Agent) -> OwnPlayer:
        return OwnPlayer(agent, Terms(self.rules, agent.bets, HI_LO, others=self.others))

    def _play(
        self, player: OwnPlayer, index: int, guesses: Array | None, **outputs: Array
    ) -> Array:
        keys = chunk_keys(Stream.SAMPLING, self.seed, index)
        results = player.simulate(
            keys, _CHUNK, guesses, others_policy=basic_policy(self.rules), **outputs
        )
        assert results is not None
        return results

    def _in_chunks(self, chunk: Callable[[int], _Part], rounds: int) -> list[_Part]:
        jobs = (functools.partial(chunk, index) for index in range(max(rounds // _CHUNK, 1)))
        with open_workers(self.workers, None) as pool:
            return list(pool.run(jobs))
