"""Batches of decisions, and their conversion to and from the environment's observations.

A `DECISION` record holds what an agent needs to choose an action. Advice, charts and regret build
such records directly, so that they can ask about hands that no table has dealt.
"""

import numpy as np

from bjenv.checks import InputError
from bjenv.engine.hands import ACE, PAIR_ROWS, ROWS, SOFT_ROWS
from bjenv.engine.jit import Array, Record, kernel
from bjenv.engine.rulebook import INSURANCE_MOVES, ONLY_STAND
from bjenv.engine.state import (
    BETTING,
    CHIP,
    HIT,
    INSURING,
    MAX_CARDS,
    MAX_HANDS,
    NUM_MOVES,
    PLAYING,
    SURRENDER,
    record,
)
from bjenv.envs import observation as obs
from bjenv.game.counting import CountingSystem, counter_record
from bjenv.game.rules import Rules
from bjenv.game.situation import Situation, hand_row, shares_at_count

DECISION = record(
    unseen_by_value=("f8", 11),  # [value]; floats, as a chart's typical shoe has fractions of cards
    phase="u1",
    row="u1",  # the hand's row in a strategy chart
    up="u1",
    size="u1",  # the number of cards in the hand: 2, or 3 for three or more
    legal="u1",  # the legal moves, as a bit mask
    hands="u1",  # the number of hands that the seat has
    split_aces="?",
)


def new_decisions(unseen: Array, phase: int = PLAYING) -> Array:
    """Return a decision about two unsplit cards for each shoe in `unseen`, [shoe, value - 1]."""
    decisions = np.zeros(len(unseen), DECISION)
    unseen_in(decisions)[:] = unseen
    decisions["phase"] = phase
    decisions["size"] = 2
    decisions["hands"] = 1
    return decisions


def play_decision(situation: Situation) -> Array:
    """Return a batch that holds the one decision of how to play this hand."""
    decisions = new_decisions(situation.unseen[None])
    decisions["row"] = situation.row
    decisions["up"] = situation.up
    decisions["legal"] = situation.legal
    decisions["size"] = min(len(situation.hand), 3)
    decisions["hands"] = situation.hands
    decisions["split_aces"] = situation.hands > 1 and situation.hand[0] == ACE
    return decisions


def insurance_decisions(unseen: Array) -> Array:
    """Return an insurance decision for each shoe. The hand is an arbitrary hard 17."""
    decisions = new_decisions(unseen, INSURING)
    decisions["row"] = hand_row((10, 7))
    decisions["up"] = ACE
    decisions["legal"] = INSURANCE_MOVES
    return decisions


def unseen_in(decisions: Array) -> Array:
    """Return a writable view of the decisions' unseen cards, with shape [decision, value - 1]."""
    return decisions["unseen_by_value"][:, 1:]


def from_observations(observations: Array, count: CountingSystem) -> Array:
    """Return the decisions that a batch of observations describes.

    With `observe="count"`, the unseen cards are the typical ones for the true count. With
    `observe="hand"`, they are all 0.
    """
    flags = observations[:, : obs.TOTAL_INDEX]
    total = np.rint(observations[:, obs.TOTAL_INDEX] * 21)
    soft, pair = observations[:, obs.SOFT_INDEX] > 0, observations[:, obs.PAIR_INDEX] > 0
    row = np.where(pair, PAIR_ROWS + np.where(soft, ACE, total // 2), total + SOFT_ROWS * soft)
    if not (np.isfinite(observations).all() and _in_range(flags, 1) and _in_range(row, ROWS - 1)):
        raise InputError("these are not observations as bjenv's environment gives them")
    phase = observations[:, obs.PHASE_OFFSET :][:, :4].argmax(axis=1)
    moves = np.arange(HIT, SURRENDER + 1)
    legal = ONLY_STAND + (observations[:, obs.LEGAL_OFFSET + moves] > 0) @ (1 << moves)

    decisions = np.zeros(len(observations), DECISION)
    decisions["phase"] = phase
    decisions["row"] = row
    decisions["up"] = observations[:, obs.UP_OFFSET + 1 :][:, :10].argmax(axis=1) + 1
    decisions["size"] = 3 - observations[:, obs.TWO_CARDS_INDEX]
    decisions["hands"] = np.rint(observations[:, obs.HANDS_INDEX] * MAX_HANDS)
    decisions["split_aces"] = observations[:, obs.SPLIT_ACES_INDEX] > 0
    decisions["legal"] = np.select(
        [phase == INSURING, phase == BETTING], [INSURANCE_MOVES, 0], legal
    )
    if observations.shape[1] == len(obs.NAMES):
        unseen_in(decisions)[:] = np.rint(observations[:, obs.SHARES] * _cards_left(observations))
    elif observations.shape[1] == obs.SIZES["count"]:
        true_counts = observations[:, obs.TRUE_COUNT_INDEX].astype(float) * obs.TRUE_SCALE
        unseen_in(decisions)[:] = shares_at_count(count, true_counts) * _cards_left(observations)
    return decisions


def observed_rules(observations: Array | None, rules: Rules, rows: int) -> Array:
    """Return the entries of `show_rules`: those of the observations, or else those of `rules`."""
    if observations is not None and obs.LAYOUTS_BY_SIZE[observations.shape[1]].show_rules:
        return observations[:, -len(obs.RULE_NAMES) :]
    return np.tile(obs.encode_rules(rules), (rows, 1))


def to_observations(
    decisions: Array, count: CountingSystem, bet: int, chips: float | None = None
) -> Array:
    """Return the observations of a seat that bets this from these chips, or unlimited ones."""
    observations = np.zeros((len(decisions), len(obs.NAMES)), np.float32)
    _write_observations(np.ascontiguousarray(decisions), counter_record(count), bet, observations)
    if chips is not None:
        observations[:, obs.UNLIMITED_INDEX] = 0
        before, staked = (obs.scaled_money(round(left * CHIP)) for left in (chips, chips - bet))
        observations[:, obs.CHIPS_INDEX] = np.where(decisions["phase"] == BETTING, before, staked)
    return observations


def bet_by_action(bets: tuple[int, ...]) -> Array:
    """Return the amount that each action bets. The env replaces a move by the smallest bet."""
    return np.array([min(bets)] * NUM_MOVES + list(bets))


def to_masks(decisions: Array, num_bets: int = 0) -> Array:
    """Return the action masks, [decision, action], with a column for each move and each bet."""
    moves = (decisions["legal"][:, None] >> np.arange(NUM_MOVES) & 1).astype(bool)
    bets = np.repeat(decisions["phase"][:, None] == BETTING, num_bets, axis=1)
    return np.hstack([moves, bets])


def _in_range(values: Array, maximum: int) -> bool:
    return bool(((values >= 0) & (values <= maximum)).all())


def _cards_left(observations: Array) -> Array:
    return np.array(np.rint(observations[:, obs.CARDS_LEFT_INDEX, None] * MAX_CARDS))


@kernel
def _write_observations(decisions: Array, counter: Record, bet: int, observations: Array) -> None:
    """Fill in zeroed observations, for a seat with this bet and unlimited chips."""
    for index in range(len(decisions)):
        decision, out = decisions[index], observations[index]
        out[obs.PHASE_OFFSET + decision.phase] = out[obs.UNLIMITED_INDEX] = 1
        obs.write_shoe(out, len(out), counter, decision.unseen_by_value)
        if decision.phase != BETTING:
            obs.write_hand(out, decision.row, decision.size, decision.up, decision.legal)
            out[obs.SPLIT_ACES_INDEX] = decision.split_aces
            out[obs.HANDS_INDEX] = decision.hands / MAX_HANDS
            out[obs.BET_INDEX] = obs.scaled_money(bet * CHIP)
