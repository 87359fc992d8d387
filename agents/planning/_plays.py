"""Choosing the index plays that are worth most.

A play is worth the advisor's gain from its moves, times the bet, over the choices that were met.
"""

import dataclasses
import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from agents.planning._survey import Choices
from agents.strategies.moves import chart_orders, moves_by_count, rival
from agents.strategies.strategy import Play, total_row
from bjenv.engine.hands import ACE, PAIR_ROWS
from bjenv.engine.jit import Array
from bjenv.engine.state import DECLINE, DOUBLE, INSURE, SPLIT, STAND, SURRENDER
from bjenv.game.rules import Rules

_TOO_LITTLE = 1e-7  # of the average bet, in a round: not worth remembering
# Of the average bet. Rounds that are sat out weigh this much, so an index is right for them too.
_UNPLAYED = 0.01


@dataclass(frozen=True)
class Pick:
    play: Play  # insurance is one too, here
    worth: float  # in a round, beside the plays that were picked before it


@dataclass(frozen=True)
class _Hand:
    """The choices with one row, up card and set of legal moves."""

    row: int
    legal: int
    worths: Array  # [count, move]


def best_plays(rules: Rules, choices: Choices, bets: Array, most: int) -> list[Pick]:
    """`bets` has each choice's. The best play comes first."""
    counts, cells = _summed(choices, np.maximum(bets, _UNPLAYED * bets.mean()))
    orders, picks = chart_orders((), rules), list[Pick]()

    def best_in(cell: tuple[int, int]) -> Pick | None:
        taken = [pick.play for pick in picks]
        return _best_pick(cells[cell], cell, counts, orders, taken)

    offers = {cell: best_in(cell) for cell in cells}
    least = _TOO_LITTLE * float(bets.mean())
    while len(picks) < most:
        worths = {cell: offer.worth for cell, offer in offers.items() if offer}
        cell = max(worths, key=worths.__getitem__, default=None)
        if cell is None or (offer := offers[cell]) is None or offer.worth <= least:
            break
        picks.append(offer)
        offers[cell] = best_in(cell)
    return picks


def _summed(choices: Choices, bets: Array) -> tuple[Array, dict[tuple[int, int], list[_Hand]]]:
    """The whole counts that were met, and the hands by total (0 for insurance) and up card."""
    counts, places = np.unique(np.floor(choices.counts), return_inverse=True)
    packed = choices.rows << 16 | choices.ups << 8 | choices.legals
    kinds, kind_of = np.unique(packed, return_inverse=True)
    values = np.nan_to_num(choices.values, neginf=0)
    size, slots = len(kinds) * len(counts), kind_of * len(counts) + places
    sums = [np.bincount(slots, bets * column, size) / choices.rounds for column in values.T]
    worths = np.stack(sums, axis=1).reshape(len(kinds), len(counts), -1)
    cells = defaultdict(list)
    for kind, worth in zip(kinds.tolist(), worths, strict=True):
        row, up, legal = kind >> 16, kind >> 8 & 255, kind & 255
        cells[total_row(row), up].append(_Hand(row, legal, worth))
    return counts, cells


def _best_pick(
    hands: list[_Hand], cell: tuple[int, int], counts: Array, orders: Array, taken: list[Play]
) -> Pick | None:
    total, up = cell

    def worths_with(*more: Play) -> Array:
        """[count]"""
        sums, plays = np.zeros(len(counts)), [*taken, *more]
        for hand in hands:
            if total:
                order = orders[hand.row, up]
                indexes, moves = moves_by_count(order, plays, hand.row, up, [hand.legal])
                made = np.array(moves)[np.searchsorted(indexes, counts, side="right"), 0]
            else:
                insures = any(play.move == INSURE and play.low == -math.inf for play in more)
                made = np.full(len(counts), INSURE if insures else DECLINE)
            sums += hand.worths[np.arange(len(counts)), made]
        return sums

    now, offers = worths_with(), []
    for play in _candidates(hands, total, up, taken):
        if play.move == STAND and any(rival(orders[h.row, up].tolist(), play) for h in hands):
            continue  # it would say what a play to double says
        inside = worths_with(play) - now
        outside = worths_with(dataclasses.replace(play, low=math.inf)) - now
        before = [np.append(0, gains.cumsum()[:-1]) for gains in (inside, outside)]
        by_index = {"low": inside.sum() - before[0] + before[1]}
        if play.move != INSURE:
            by_index["high"] = before[0] + outside.sum() - before[1]
        for end, worths in by_index.items() if len(counts) > 1 else ():
            place = 1 + int(worths[1:].argmax())
            ends = {"low": -math.inf, "high": math.inf, end: float(counts[place]) + 0.0}
            chosen = dataclasses.replace(play, low=ends["low"], high=ends["high"])
            offers.append(Pick(chosen, float(worths[place])))
    return max(offers, key=lambda offer: offer.worth, default=None)


def _candidates(hands: list[_Hand], total: int, up: int, taken: list[Play]) -> list[Play]:
    """Plays with no index yet. A hit is where a stand is not, and only a split is for a pair."""
    plays = [] if total else [Play(0, ACE, INSURE)]
    for move in (SURRENDER, SPLIT, DOUBLE, STAND) if total else ():
        rows = {hand.row for hand in hands if hand.legal >> move & 1}
        if move == SPLIT:
            plays += [Play(row, up, move) for row in rows if row > PAIR_ROWS]
        elif rows:
            plays.append(Play(total, up, move))
    done = {(play.row, play.up, play.move) for play in taken}
    return [play for play in plays if (play.row, play.up, play.move) not in done]
