"""Total-dependent basic strategy, derived for the rules."""

import functools

import numpy as np

from bjenv.engine.hands import ROWS
from bjenv.engine.jit import Array
from bjenv.engine.state import HIT, PLAY_MOVES
from bjenv.game.guesses import expected_guesses
from bjenv.game.rules import Rules
from bjenv.game.situation import full_shoe
from bjenv.solver.analysis import Analysis, open_moves
from bjenv.solver.deals import OPENINGS, opening_chances, solve_openings

NEVER = -9.0  # the score of a move that a row cannot make
_SWEEPS = 2


@functools.lru_cache(maxsize=64)
def basic_scores(rules: Rules) -> Array:
    """[row, up, move]: basic strategy makes the legal move with the highest score."""
    scores = np.full((ROWS, 11, PLAY_MOVES), NEVER)
    for up in range(1, 11):
        scores[:, up] = _column(Analysis(rules, full_shoe(rules) - (np.arange(1, 11) == up), up))
    return scores


@functools.lru_cache(maxsize=16)
def basic_guesses(rules: Rules) -> Array:
    """The guesses by which any policy's luck is measured. They suit a good one best."""
    return expected_guesses(rules, basic_scores(rules))


def _column(analysis: Analysis) -> Array:
    """Each row averages its two-card hands, as published charts do, and later play follows it."""
    rows, moves = analysis.hands["row"], open_moves(analysis.rules, analysis.up)
    first = np.array([analysis.places[cards] for cards in OPENINGS])
    opening = solve_openings(analysis)
    weights = (np.arange(ROWS)[:, None] == rows[first]) * opening_chances(analysis.shoe)
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)  # [row, opening]
    # A row without two-card hands, such as hard 21, scores 0 throughout, and so stands.
    scores: Array = weights @ np.nan_to_num(opening, nan=NEVER)
    for _ in range(_SWEEPS):
        chosen = scores[rows, : HIT + 1].argmax(axis=1)
        analysis.solve(first, moves, (1 << chosen).astype(np.uint8))
        scores[:, HIT] = weights @ np.where(
            moves[first] >> HIT & 1, analysis.values[first, HIT], NEVER
        )
    return scores
