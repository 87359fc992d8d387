"""A professional's game: basic strategy, the Hi-Lo index plays and a ramp on the true count."""

import dataclasses
import functools

import numpy as np

from agents.baselines.basic import typical_shoes
from agents.baselines.indexes import PLAYS, Index, indexes_for
from agents.policies.betting import edge_quantiles
from agents.policies.linear import LinearAgent
from agents.simulator.linear import SHAPES, LinearPolicy, constant, quadratic, true_count_weights
from bjenv.engine.hands import ROWS
from bjenv.engine.jit import Array
from bjenv.engine.state import HIT, INSURE, STAND
from bjenv.game.counting import HI_LO
from bjenv.game.rules import Rules
from bjenv.game.situation import full_shoe
from bjenv.solver.basic import basic_scores
from bjenv.solver.short_shoe import perfect_edge

_NUDGE = 1e-3  # makes "at the index" count as above it; true counts lie further apart
# An index play scores a hair above or below the better of hitting and standing. The hair between
# those two is far finer, so that a cell may have a play of each kind.
_STAND_SLOPE, _OTHER_SLOPE = 1e-10, 1e-5


class HiLoAgent(LinearAgent):
    _sees = "count"

    def _policy_for(self, decisions: Array) -> LinearPolicy:
        """Indexes take a while to work out, and one hand need not wait for them all."""
        if len(decisions) != 1:
            return _play(self.rules)
        row, up = int(decisions["row"][0]), int(decisions["up"][0])
        return _play(self.rules, tuple(p for p in PLAYS if p.up == up and p.covers(row)))

    def _edges(self, unseen: Array) -> Array:
        return quadratic(_edge(self.rules), unseen)

    def _compiled(self) -> Array:
        return dataclasses.replace(_play(self.rules), edge=_edge(self.rules)).compiled()

    def _edges_to_come(self) -> Array:
        return edges_by_count(self.rules)


def edges_by_count(rules: Rules) -> Array:
    """The edges that a Hi-Lo counter expects over the rounds of this table."""
    return edge_quantiles(quadratic(_edge(rules), typical_shoes(rules, 200_000)))


@functools.lru_cache(maxsize=64)
def _play(rules: Rules, plays: tuple[Index, ...] = PLAYS) -> LinearPolicy:
    """The edge takes two solves, so it is left out until a bet needs it."""
    one, basic = constant(), basic_scores(rules)
    scores, insurance = basic[..., None] * one, -one
    for index in indexes_for(rules, plays):
        excess = true_count_weights(HI_LO) - (index.true_count - _NUDGE) * one
        if index.move == INSURE:
            insurance = excess
            continue
        for row in filter(index.covers, range(ROWS)):
            level = basic[row, index.up, [STAND, HIT]].max() * one
            slope = _STAND_SLOPE if index.move == STAND else _OTHER_SLOPE
            scores[row, index.up, index.move] = level + slope * excess
            if index.move == STAND:
                scores[row, index.up, HIT] = level
    return LinearPolicy(scores - scores[:, :, STAND, None], insurance, np.zeros(SHAPES["edge"]))


@functools.lru_cache(maxsize=64)
def _edge(rules: Rules) -> Array:
    """The edge as a line in the Hi-Lo true count, through a full shoe and a rich one."""
    full = full_shoe(rules)
    rich = full - rules.decks * (np.array(HI_LO.tags) > 0)
    base, high = (perfect_edge(rules, tuple(shoe.tolist())) for shoe in (full, rich))
    slope = (high - base) / HI_LO.true_count(rich.tolist())
    return np.outer(constant(), base * constant() + slope * true_count_weights(HI_LO))
