"""Batches of decisions, and their conversion to and from the environment's observations.

A `DECISION` record holds what an agent needs to choose an action. Advice, charts and regret build
such records directly, so that they can ask about hands that no table has dealt.
"""

import functools

import numpy as np

from bjenv.checks import InputError
from bjenv.engine.hands import ACE, PAIR_ROWS, ROWS, SOFT_ROWS
from bjenv.engine.jit import Array, Record, as_int64, inlined, kernel, row_kernel
from bjenv.engine.rulebook import INSURANCE_MOVES, ONLY_STAND
from bjenv.engine.shoe import cards_unseen
from bjenv.engine.state import (
    BETTING,
    CHIP,
    HIT,
    INSURING,
    MAX_CARDS,
    MAX_HANDS,
    NUM_MOVES,
    PLAYING,
    SETTLED,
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

_FLAGS, _COUNT_SIZE = obs.TOTAL_INDEX, obs.SIZES["count"]  # numbers of leading entries
_NO_SHARES = np.zeros((2, 10))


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


def read_observations(
    observations: Array, shared_size: int, count: CountingSystem, masks: Array
) -> Array:
    """Return the decisions that a batch of observations describes, and narrow their `masks`.

    `masks` is a new array of the actions that the caller allows. Those that an observation rules
    out are removed, unless that leaves none, as for a seat that is out of turn.

    With `observe="count"`, the unseen cards are the typical ones for the true count. With
    `observe="hand"`, they are all 0.
    """
    decisions = np.zeros(len(observations), DECISION)
    shares = _shares_by_count(count) if shared_size == _COUNT_SIZE else _NO_SHARES
    if not _read(np.ascontiguousarray(observations), shared_size, shares, masks, decisions):
        raise InputError("these are not observations as bjenv's environment gives them")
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


@functools.lru_cache(maxsize=64)
def _shares_by_count(count: CountingSystem) -> Array:
    """Return the shares of the unseen cards at a true count of 0, and their change for each +1."""
    at_zero, at_one = shares_at_count(count, np.arange(2))
    return np.array([at_zero, at_one - at_zero])


@row_kernel
def _read(
    observations: Array, shared_size: int, shares: Array, masks: Array, decisions: Array
) -> bool:
    """Fill in zeroed decisions, or return False for an observation that no env could give."""
    for index in range(len(decisions)):
        observation, decision = observations[index], decisions[index]
        if not _read_hand(observation, decision):
            return False
        _narrow_mask(masks[index], decision)
        if shared_size >= _COUNT_SIZE:
            cards = np.rint(observation[obs.CARDS_LEFT_INDEX] * np.float32(MAX_CARDS))
            true_count = float(observation[obs.TRUE_COUNT_INDEX]) * obs.TRUE_SCALE
            if not abs(cards * true_count) < np.inf:
                return False
            unseen = decision.unseen_by_value
            if shared_size > _COUNT_SIZE:
                for value in range(1, 11):
                    unseen[value] = np.rint(observation[obs.SHARE_OFFSET + value] * cards)
                if not abs(cards_unseen(decision) - cards) < 1:
                    return False
            else:
                for value in range(10):
                    unseen[value + 1] = (shares[0, value] + true_count * shares[1, value]) * cards
    return True


@inlined
def _read_hand(observation: Array, decision: Record) -> bool:
    # Each of these entries is 0 or 1, so a sum gives the one that is set.
    is_valid, phase, up, moves = True, np.float32(0), np.float32(0), ONLY_STAND
    for entry in range(_FLAGS):
        is_valid &= (observation[entry] == 0) | (observation[entry] == 1)
    for entry in range(_FLAGS, len(observation)):
        is_valid &= abs(observation[entry]) < np.float32(np.inf)
    for each in range(SETTLED + 1):
        phase += np.float32(each) * observation[obs.PHASE_OFFSET + each]
    for value in range(1, 11):
        up += np.float32(value) * observation[obs.UP_OFFSET + value]
    for move in range(HIT, SURRENDER + 1):
        moves |= int(observation[obs.LEGAL_OFFSET + move] > 0) << move
    total, soft = np.rint(observation[obs.TOTAL_INDEX] * 21), observation[obs.SOFT_INDEX] > 0
    pair_row = PAIR_ROWS + (ACE if soft else total / 2)
    row = pair_row if observation[obs.PAIR_INDEX] > 0 else total + SOFT_ROWS * soft
    if not (is_valid & (phase <= SETTLED) & (0 <= up <= 10) & (0 <= row < ROWS)):
        return False
    decision.phase, decision.row, decision.up = int(phase), int(row), max(int(up), 1)
    decision.size = 2 if observation[obs.TWO_CARDS_INDEX] > 0 else 3
    decision.hands = int(min(MAX_HANDS, max(0, observation[obs.HANDS_INDEX] * MAX_HANDS)))
    decision.split_aces = observation[obs.SPLIT_ACES_INDEX] > 0
    decision.legal = 0 if phase == BETTING else INSURANCE_MOVES if phase == INSURING else moves
    return True


@inlined
def _narrow_mask(mask: Array, decision: Record) -> None:
    offered = 0
    for move in range(NUM_MOVES):
        offered |= int(mask[move]) << move
    first_bet = NUM_MOVES
    while first_bet < len(mask) and not mask[first_bet]:
        first_bet += 1
    legal = offered & as_int64(decision.legal)
    if not legal and not (decision.phase == BETTING and first_bet < len(mask)):
        legal = offered & -offered if offered else int(first_bet == len(mask))  # the first action
    decision.legal = legal
    for move in range(NUM_MOVES):
        mask[move] = legal >> move & 1
    if legal:
        for action in range(NUM_MOVES, len(mask)):
            mask[action] = False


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
