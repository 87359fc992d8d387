"""Observations for decisions that no table dealt: advice, charts and regret.

Batches of decisions, to and from the environment's observations.
"""

import numpy as np

from bjenv.checks import InputError
from bjenv.engine.hands import ACE, PAIR_ROWS, ROWS, SOFT_ROWS
from bjenv.engine.jit import Array, Record, kernel
from bjenv.engine.rulebook import INSURANCE_MOVES, ONLY_STAND
from bjenv.engine.state import (
    BETTING,
    CHIP,
    FIRST_BET,
    HIT,
    INSURING,
    MAX_CARDS,
    MAX_HANDS,
    PLAYING,
    SURRENDER,
    record,
)
from bjenv.envs import observation as obs
from bjenv.game.counting import CountingSystem, counter_record
from bjenv.game.situation import Situation, row_of, shares_at_count

DECISION = record(
    unseen_by_value=("f8", 11),  # [value]; a chart's typical shoe has fractions of cards
    phase="u1",
    row="u1",
    up="u1",
    size="u1",  # of the hand: 2, or 3 for any more
    legal="u1",  # as bits
    hands="u1",
    split_aces="?",
)


@kernel
def _write_observations(decisions: Array, counter: Record, bet: int, observations: Array) -> None:
    """Fill in zeroed observations, for a seat with this bet and unlimited chips."""
    for index in range(len(decisions)):
        decision, out = decisions[index], observations[index]
        out[obs.AT_PHASE + decision.phase] = out[obs.AT_UNLIMITED] = 1
        obs.write_shoe(out, len(out), counter, decision.unseen_by_value)
        if decision.phase != BETTING:
            obs.write_hand(out, decision.row, decision.size, decision.up, decision.legal)
            out[obs.AT_SPLIT_ACES] = decision.split_aces
            out[obs.AT_HANDS] = decision.hands / MAX_HANDS
            out[obs.AT_BET] = obs.scaled_money(bet * CHIP)


def unseen_in(decisions: Array) -> Array:
    """[decision, value - 1]: the decisions' unseen cards, as a view that may be written to."""
    return decisions["unseen_by_value"][:, 1:]


def new_decisions(unseen: Array, phase: int = PLAYING) -> Array:
    """Decisions on two unsplit cards, one for each line of `unseen`."""
    decisions = np.zeros(len(unseen), DECISION)
    unseen_in(decisions)[:] = unseen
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


def from_observations(observations: Array, count: CountingSystem) -> Array:
    """Without the shares, the unseen cards are typical of the true count, or else left at 0."""
    flags, total = observations[:, : obs.AT_TOTAL], observations[:, obs.AT_TOTAL]
    total = np.rint(total * 21)
    soft, pair = observations[:, obs.AT_SOFT] > 0, observations[:, obs.AT_PAIR] > 0
    row = np.where(pair, PAIR_ROWS + np.where(soft, ACE, total // 2), total + SOFT_ROWS * soft)
    if not (np.isfinite(observations).all() and _within(flags, 1) and _within(row, ROWS - 1)):
        raise InputError("these are not observations as bjenv's environment gives them")
    decisions = np.zeros(len(observations), DECISION)
    decisions["row"] = row
    decisions["phase"] = phase = observations[:, obs.AT_PHASE :][:, :4].argmax(axis=1)
    decisions["up"] = observations[:, obs.AT_UP + 1 :][:, :10].argmax(axis=1) + 1
    decisions["size"] = 3 - observations[:, obs.AT_TWO_CARDS]
    decisions["hands"] = np.rint(observations[:, obs.AT_HANDS] * MAX_HANDS)
    decisions["split_aces"] = observations[:, obs.AT_SPLIT_ACES] > 0
    moves = np.arange(HIT, SURRENDER + 1)
    legal = ONLY_STAND + (observations[:, obs.AT_CAN + moves] > 0) @ (1 << moves)
    decisions["legal"] = np.select(
        [phase == INSURING, phase == BETTING], [INSURANCE_MOVES, 0], legal
    )
    if observations.shape[1] == len(obs.NAMES):
        unseen_in(decisions)[:] = unseen_cards(observations)
    elif observations.shape[1] == obs.SIZES["count"]:
        true_counts = observations[:, obs.AT_TRUE].astype(float) * obs.TRUE_SCALE
        unseen_in(decisions)[:] = shares_at_count(count, true_counts) * _cards_left(observations)
    return decisions


def _within(values: Array, most: int) -> bool:
    return bool(((values >= 0) & (values <= most)).all())


def unseen_cards(observations: Array) -> Array:
    return np.array(np.rint(observations[:, obs.SHARES] * _cards_left(observations)), float)


def _cards_left(observations: Array) -> Array:
    return np.array(np.rint(observations[:, obs.AT_CARDS_LEFT, None] * MAX_CARDS))


def to_observations(
    decisions: Array, count: CountingSystem, bet: int, chips: float | None = None
) -> Array:
    """For a seat with this bet and, unless they are unlimited, these chips."""
    observations = np.zeros((len(decisions), len(obs.NAMES)), np.float32)
    _write_observations(np.ascontiguousarray(decisions), counter_record(count), bet, observations)
    if chips is not None:
        observations[:, obs.AT_UNLIMITED] = 0
        observations[:, obs.AT_CHIPS] = obs.scaled_money(round(chips * CHIP))
    return observations


def to_masks(decisions: Array, bets: int = 0) -> Array:
    """[decision, action], with a column for each of this many bets."""
    moves = (decisions["legal"][:, None] >> np.arange(FIRST_BET) & 1).astype(bool)
    betting = np.repeat(decisions["phase"][:, None] == BETTING, bets, axis=1)
    return np.hstack([moves, betting])
