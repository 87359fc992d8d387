"""Luck-free replays: the experience that the default learner learns from.

The engine deals real shoes to the current policy. At a decision, the dealer reshuffles a copy of
the unseen cards, and every legal move is played out on it. The learner keeps only what it saw and
what it won, less the luck of the cards by its own guesses.
"""

from agents.simulator.playout import ROUND_STATE, finish_round, play_move, play_round
from agents.simulator.policy import FEATURES, best_move, insures, update_features
from bjenv.engine import luck, rulebook
from bjenv.engine import round as engine
from bjenv.engine.hands import ACE, BUST, NO_CARD, OPENING, ROWS, value_of
from bjenv.engine.jit import Array, Record, as_int64, helper, inlined, kernel
from bjenv.engine.luck import LUCK_UNIT
from bjenv.engine.shoe import draw, random_below, random_bits
from bjenv.engine.state import (
    CHIP,
    DECLINE,
    INSURE,
    INSURING,
    PLAY_MOVES,
    SETTLED,
    SHOE,
    SPLIT,
    STAND,
    record,
)

PRODUCTS = FEATURES * (FEATURES + 1) // 2

# Replays go where the best two moves look close. That sharpens the fit where it decides the move.
MOST_REPLAYS, FEWEST_REPLAYS, CLOSE_GAP = 8.0, 0.05, 0.025  # a fraction is a chance of one
RARE_FACTOR = 3  # soft hands and pairs come seldom, and have as many weights to learn
EDGE_EVERY, EDGE_REPLAYS = 12, 4
# The sums count plain results. One that is free of luck tells as much as about this many.
WEIGHT = 100

EXPERIENCE = record(  # sums for least squares: features x features, and features x result
    play_gram=("f8", (ROWS, 11, PLAY_MOVES, FEATURES, FEATURES)),
    play_moment=("f8", (ROWS, 11, PLAY_MOVES, FEATURES)),
    insurance_gram=("f8", (FEATURES, FEATURES)),
    insurance_moment=("f8", FEATURES),
    edge_gram=("f8", (PRODUCTS, PRODUCTS)),
    edge_moment=("f8", PRODUCTS),
    replays="f8",
    samples="f8",  # of the policy's return, for the learning curve
    returns="f8",
    returns_squared="f8",
)

MARK = record(dealt="u2", end="u2", unseen_by_value=("u2", 11))  # a point to rewind a shoe to

ROLLOUT_STATE = record(
    shoe=SHOE,  # the copy that replays are dealt from
    state=ROUND_STATE,
    decision=MARK,
    after_hole=MARK,
    features=("f8", FEATURES),
    products=("f8", PRODUCTS),
    won=("f8", PLAY_MOVES),
)


@kernel
def collect_rollouts(
    tables: Array,
    policies: Array,
    estimates: Record,
    replays: Array,
    experiences: Array,
    rounds: int,
) -> None:
    table, policy, replay, experience = tables[0], policies[0], replays[0], experiences[0]
    seat = table.seats[0]
    for index in range(rounds):
        engine.open_round(table)
        if index % EDGE_EVERY == 0:
            _replay_round(table, policy, estimates, replay, experience)
        engine.place_bet(seat, CHIP)
        engine.deal(table, None)
        while table.phase != SETTLED:
            if table.phase == INSURING:
                _replay_insurance(table, policy, estimates, replay, experience)
                move = INSURE if insures(policy, table.shoe) else DECLINE
            else:
                legal, hand = as_int64(table.moves), seat.hands[table.active_hand]
                up = value_of(table.dealer.cards[0])
                move, lead = best_move(policy, table.shoe, hand.row, up, legal)
                times = _replays_for(replay, hand.row, lead)
                # A resplit has fewer hands to grow into, so it is no sample of a first split.
                if times and (seat.hand_count == 1 or not legal >> SPLIT & 1):
                    _replay_moves(table, policy, estimates, replay, experience, times)
            engine.make_move(table, move, None)


@inlined
def _replays_for(replay: Record, row: int, lead: float) -> int:
    mean = FEWEST_REPLAYS + MOST_REPLAYS / (1 + (lead / CLOSE_GAP) ** 2) ** 2
    if row > BUST:
        mean *= RARE_FACTOR
    return int(mean + random_below(random_bits(replay.shoe), 1 << 16) / (1 << 16))


@helper
def _replay_moves(
    table: Record, policy: Record, estimates: Record, replay: Record, experience: Record, times: int
) -> None:
    _copy_shoe(table, policy, replay)
    shoe, rules, state, legal = replay.shoe, table.rules, replay.state, as_int64(table.moves)
    hand, up = table.seats[0].hands[table.active_hand], value_of(table.dealer.cards[0])
    first, row = hand.cards[0], hand.row
    for move in range(PLAY_MOVES):
        replay.won[move] = 0
    for _ in range(times):
        _deal_hole_card(replay, rules, up)
        for move in range(PLAY_MOVES):
            if legal >> move & 1:
                _rewind(shoe, replay.after_hole)  # each move meets the same cards
                state.luck = 0
                total = play_move(shoe, rules, policy, estimates, state, first, row, up, move)
                won = finish_round(shoe, rules, estimates, state, up, move, total, False)
                replay.won[move] += won / CHIP - state.luck / LUCK_UNIT
    for move in range(PLAY_MOVES):
        if legal >> move & 1:
            gain = replay.won[move] - (0 if move == STAND else replay.won[STAND])
            gram, moment = (
                experience.play_gram[row, up, move],
                experience.play_moment[row, up, move],
            )
            _add_sample(gram, moment, replay.features, times, gain)
    experience.replays += times


@inlined
def _deal_hole_card(replay: Record, rules: Record, up: int) -> None:
    """Reshuffle, and take a hole card if the dealer has one."""
    for _ in range(1000):  # a deal that the peek would have ended is dealt again
        _reshuffle(replay)
        replay.state.hole = draw(replay.shoe) if rulebook.has_hole_card(rules) else NO_CARD
        second = OPENING[up, value_of(replay.state.hole)]
        if not rulebook.ends_before_play(rules, rulebook.opening_total(rules, second)):
            break
    _mark(replay.shoe, replay.after_hole)


@helper
def _replay_insurance(
    table: Record, policy: Record, estimates: Record, replay: Record, experience: Record
) -> None:
    _copy_shoe(table, policy, replay)
    _reshuffle(replay)
    card = draw(replay.shoe)
    dealer = rulebook.opening_total(table.rules, OPENING[ACE, value_of(card)])
    won = rulebook.insurance_payoff(dealer) / CHIP
    won -= luck.card_luck(luck.insurance_estimate(estimates), replay.shoe, card) / LUCK_UNIT
    _add_sample(experience.insurance_gram, experience.insurance_moment, replay.features, 1, won)
    experience.replays += 1


@helper
def _replay_round(
    table: Record, policy: Record, estimates: Record, replay: Record, experience: Record
) -> None:
    _copy_shoe(table, policy, replay)
    won = 0.0
    for _ in range(EDGE_REPLAYS):
        _reshuffle(replay)
        won += play_round(replay.shoe, table.rules, policy, estimates, replay.state) / CHIP
        won -= replay.state.luck / LUCK_UNIT
    place = 0
    for first in range(FEATURES):
        for second in range(first, FEATURES):
            replay.products[place] = replay.features[first] * replay.features[second]
            place += 1
    _add_sample(experience.edge_gram, experience.edge_moment, replay.products, EDGE_REPLAYS, won)
    experience.replays += EDGE_REPLAYS
    experience.samples += 1
    experience.returns += won / EDGE_REPLAYS
    experience.returns_squared += (won / EDGE_REPLAYS) ** 2


@inlined
def _add_sample(gram: Array, moment: Array, features: Array, times: int, won: float) -> None:
    for first in range(len(features)):
        moment[first] += WEIGHT * features[first] * won
        weight = WEIGHT * features[first] * times
        for second in range(len(features)):
            gram[first, second] += weight * features[second]


@helper
def _copy_shoe(table: Record, policy: Record, replay: Record) -> None:
    """Copy the shoe with the hole card put back, and note what the player sees of it."""
    real, shoe = table.shoe, replay.shoe
    source, target = real.cards, shoe.cards
    for place in range(real.end):
        target[place] = source[place]
    for value in range(1, 11):
        shoe.unseen_by_value[value] = real.unseen_by_value[value]
    shoe.size, shoe.round_start, shoe.end = real.size, real.round_start, real.end
    shoe.dealt = real.dealt
    if table.hole:
        shoe.dealt -= 1
        shoe.cards[shoe.dealt] = table.hole
    _mark(shoe, replay.decision)
    update_features(policy, real)
    for index in range(FEATURES):
        replay.features[index] = policy.features[index]


@inlined
def _mark(shoe: Record, mark: Record) -> None:
    mark.dealt, mark.end = shoe.dealt, shoe.end
    for value in range(1, 11):
        mark.unseen_by_value[value] = shoe.unseen_by_value[value]


@inlined
def _rewind(shoe: Record, mark: Record) -> None:
    shoe.dealt, shoe.end, shoe.ready = mark.dealt, mark.end, min(shoe.ready, mark.end)
    for value in range(1, 11):
        shoe.unseen_by_value[value] = mark.unseen_by_value[value]


@inlined
def _reshuffle(replay: Record) -> None:
    _rewind(replay.shoe, replay.decision)
    replay.shoe.ready = replay.shoe.dealt
