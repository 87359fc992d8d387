"""Solving where the unseen cards might run out, and the discards would be shuffled in."""

import contextlib
import functools
from dataclasses import replace

import numpy as np

from bjenv.engine.jit import Array
from bjenv.game.rules import Rules
from bjenv.game.situation import Situation, full_shoe, tally
from bjenv.solver.analysis import TooFewCardsError
from bjenv.solver.deals import Deals, solve_deals
from bjenv.solver.values import situation_values


def solve_round(rules: Rules, unseen: Array) -> tuple[Deals, Array]:
    """Every deal, and the cards that it was solved from."""
    try:
        return solve_deals(rules, unseen), unseen
    except TooFewCardsError:
        return solve_deals(rules, full := full_shoe(rules)), full


@functools.lru_cache(maxsize=1024)
def perfect_edge(rules: Rules, unseen: tuple[int, ...]) -> float:
    """A round's value with best play, and insurance whenever it pays."""
    deals, _ = solve_round(rules, np.array(unseen))
    return deals.round_value + deals.insurance_value


def edge_off_the_top(rules: Rules) -> float:
    """Insurance never pays off the top, so this is also the full shoe's `round_value`."""
    return perfect_edge(rules, tuple(full_shoe(rules).tolist()))


def solve_hand(
    rules: Rules, at: Situation, on_table: Array | None = None
) -> tuple[dict[str, float], Array]:
    """The moves' values, and the cards that they were solved from.

    Those are the unseen cards; or else all that are not `on_table`, if that is known; or else
    all but the hand and the up card.
    """
    full = full_shoe(rules)
    for pool in [at.unseen] if on_table is None else [at.unseen, full - on_table]:
        with contextlib.suppress(TooFewCardsError):
            return situation_values(rules, replace(at, unseen=pool)), pool
    pool = np.maximum(full - tally((*at.hand, at.up)), 0)
    return situation_values(rules, replace(at, unseen=pool)), pool
