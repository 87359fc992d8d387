"""Batches of decisions, to and from the environment's observations."""

import functools

import numpy as np

from agents._kernels.describe import DECISION, describe
from bjenv._counting import CountingSystem, compiled_counter
from bjenv._kernels import observe
from bjenv._kernels.hands import ACE, PAIR_ROWS, ROWS, SOFT_ROWS
from bjenv._kernels.jit import Array
from bjenv._kernels.rulebook import ONLY_STAND
from bjenv._kernels.state import (
    BETTING,
    DECLINE,
    FIRST_BET,
    HIT,
    INSURE,
    INSURING,
    MAX_CARDS,
    MAX_HANDS,
    PLAYING,
    SURRENDER,
)
from bjenv._rules import Rules
from bjenv._situation import Situation, full_shoe, row_of
from bjenv.solver._kernels.player import all_hands

INSURANCE_MOVES = 1 << INSURE | 1 << DECLINE


def new_decisions(unseen: Array, phase: int = PLAYING) -> Array:
    """Decisions on two unsplit cards, one for each line of `unseen`."""
    decisions = np.zeros(len(unseen), DECISION)
    decisions["unseen"][:, 1:] = unseen
    decisions["phase"], decisions["size"], decisions["hands"] = phase, 2, 1
    return decisions


def play_decision(at: Situation) -> Array:
    decisions = new_decisions(at.unseen[None])
    decisions["row"], decisions["up"], decisions["legal"] = at.row, at.up, at.legal
    decisions["size"], decisions["hands"] = min(len(at.hand), 3), at.hands
    decisions["split_aces"] = at.hands > 1 and at.hand[0] == ACE
    return decisions


def insurance_decisions(unseen: Array, hand: tuple[int, ...] = (10, 7)) -> Array:
    decisions = new_decisions(unseen, INSURING)
    decisions["row"], decisions["up"], decisions["legal"] = row_of(hand), ACE, INSURANCE_MOVES
    return decisions


def from_observations(observations: Array) -> Array:
    """What the observations say. Without the shares, the unseen cards are left at 0."""
    flags, total = observations[:, : observe.AT_TOTAL], observations[:, observe.AT_TOTAL]
    total = np.rint(total * 21)
    soft, pair = observations[:, observe.AT_SOFT] > 0, observations[:, observe.AT_PAIR] > 0
    row = np.where(pair, PAIR_ROWS + np.where(soft, ACE, total // 2), total + SOFT_ROWS * soft)
    if not (np.isfinite(observations).all() and _within(flags, 1) and _within(row, ROWS - 1)):
        raise ValueError("these are not observations as bjenv/Blackjack-v0 gives them")
    decisions = np.zeros(len(observations), DECISION)
    decisions["row"] = row
    decisions["phase"] = phase = observations[:, observe.AT_PHASE :][:, :4].argmax(axis=1)
    decisions["up"] = observations[:, observe.AT_UP + 1 :][:, :10].argmax(axis=1) + 1
    decisions["size"] = 3 - observations[:, observe.AT_TWO_CARDS]
    decisions["hands"] = np.rint(observations[:, observe.AT_HANDS] * MAX_HANDS)
    decisions["split_aces"] = observations[:, observe.AT_SPLIT_ACES] > 0
    moves = np.arange(HIT, SURRENDER + 1)
    legal = ONLY_STAND + (observations[:, observe.AT_CAN + moves] > 0) @ (1 << moves)
    decisions["legal"] = np.where(phase == INSURING, INSURANCE_MOVES, legal * (phase != BETTING))
    if observations.shape[1] == len(observe.NAMES):
        decisions["unseen"][:, 1:] = unseen_cards(observations)
    return decisions


def _within(values: Array, most: int) -> bool:
    return bool(((values >= 0) & (values <= most)).all())


def unseen_cards(observations: Array) -> Array:
    cards = np.rint(observations[:, observe.AT_CARDS_LEFT, None] * MAX_CARDS)
    return np.array(np.rint(observations[:, observe.AT_SHARE + 1 :] * cards), float)


def to_observations(decisions: Array, count: CountingSystem, bet: int) -> Array:
    observations = np.zeros((len(decisions), len(observe.NAMES)), np.float32)
    describe(np.ascontiguousarray(decisions), compiled_counter(count), bet, observations)
    return observations


def to_masks(decisions: Array, bets: int = 0) -> Array:
    """[decision, action], with a column for each of this many bets."""
    moves = (decisions["legal"][:, None] >> np.arange(FIRST_BET) & 1).astype(bool)
    betting = np.repeat(decisions["phase"][:, None] == BETTING, bets, axis=1)
    return np.hstack([moves, betting])


@functools.cache
def typical_hand(row: int) -> tuple[int, ...]:
    """The fewest cards that make this row. Given the unseen cards, any others would do as well."""
    hands, places = all_hands()
    return next(
        cards for cards, place in places.items() if hands["row"][place] == row and cards[1:]
    )


def typical_shoe(rules: Rules, count: CountingSystem, true_count: Array | float) -> Array:
    """[..., value - 1]: the average unseen cards at a true count, at the table's middle depth."""
    shares = full_shoe(rules) / (52 * rules.decks)
    tags = np.array(count.tags) - count.deck_sum / 52
    tilt = np.multiply.outer(true_count, tags) / max(52 * shares @ tags**2, 1e-9)
    return np.array(
        shares * np.maximum(1 - tilt, 0) * 52 * rules.decks * (1 - rules.penetration / 2)
    )
