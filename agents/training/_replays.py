"""Paired rollouts: the experience that the default learner learns from.

The engine deals real shoes to the current policy. At a decision, the dealer reshuffles a copy of
the unseen cards and every legal move is played out against the same dealer's hand and the same
next cards, so that most luck cancels. The learner keeps only what it saw and what it won.
"""

from agents.simulator.playout import SPLIT_HANDS, play_dealer, play_move, play_round, settle
from agents.simulator.policy import FEATURES, choose_move, dot, insures, read_shoe
from bjenv.engine import round as engine
from bjenv.engine import rulebook
from bjenv.engine.hands import ACE, BUST, OPENING, ROWS, value_of
from bjenv.engine.jit import Array, Record, helper, inlined, kernel, widened
from bjenv.engine.shoe import draw
from bjenv.engine.state import (
    CHIP,
    DECLINE,
    HIT,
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
MOST_REPLAYS, CLOSE_GAP = 96, 0.025
RARE_FACTOR = 3  # soft hands and pairs come seldom, and have as many weights to learn
INSURANCE_REPLAYS = 24
EDGE_EVERY, EDGE_REPLAYS = 6, 48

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

MARK = record(dealt="u2", end="u2", unseen_of=("u2", 11))  # a point to rewind a shoe to

REPLAY = record(
    shoe=SHOE,  # the copy that replays are dealt from
    split=SPLIT_HANDS,
    decision=MARK,
    after_dealer=MARK,
    features=("f8", FEATURES),
    products=("f8", PRODUCTS),
    won=("i8", PLAY_MOVES),
)


@kernel
def gather(tables: Array, policies: Array, replays: Array, experiences: Array, rounds: int) -> None:
    table, policy, replay, experience = tables[0], policies[0], replays[0], experiences[0]
    seat = table.seats[0]
    for index in range(rounds):
        engine.open_round(table)
        if index % EDGE_EVERY == 0:
            _replay_round(table, policy, replay, experience)
        engine.place_bet(seat, CHIP)
        engine.deal(table)
        while table.phase != SETTLED:
            if table.phase == INSURING:
                _replay_insurance(table, policy, replay, experience)
                move = INSURE if insures(policy, table.shoe) else DECLINE
            else:
                legal, hand = widened(table.moves), seat.hands[table.active_hand]
                up = value_of(table.dealer.cards[0])
                # A resplit has fewer hands to grow into, so it is no sample of a first split.
                if seat.hand_count == 1 or not legal >> SPLIT & 1:
                    _replay_moves(table, policy, replay, experience, hand, up, legal)
                move = choose_move(policy, table.shoe, hand.row, up, legal)
            engine.make_move(table, move)


@helper
def _replay_moves(
    table: Record,
    policy: Record,
    replay: Record,
    experience: Record,
    hand: Record,
    up: int,
    legal: int,
) -> None:
    _copy_shoe(table, policy, replay)
    shoe, rules, row = replay.shoe, table.rules, hand.row
    times = _replays_for(policy, replay.features, row, up, legal)
    for move in range(PLAY_MOVES):
        replay.won[move] = 0
    for _ in range(times):
        dealer = _deal_dealer(replay, rules, up)
        _mark(shoe, replay.after_dealer)
        for move in range(PLAY_MOVES):
            if not legal >> move & 1:
                continue
            total = play_move(shoe, rules, policy, hand.cards[0], row, up, move, replay.split)
            replay.won[move] += settle(rules, move, total, replay.split, dealer)
            _rewind(shoe, replay.after_dealer)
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
def _replays_for(policy: Record, features: Array, row: int, up: int, legal: int) -> int:
    best, second = 0.0, -9.0
    for move in range(HIT, PLAY_MOVES):
        if legal >> move & 1:
            gain = dot(policy.play[row, up, move], features)
            best, second = max(best, gain), max(second, min(best, gain))
    most = MOST_REPLAYS * (RARE_FACTOR if row > BUST else 1)
    return 1 + int(most / (1 + ((best - second) / CLOSE_GAP) ** 2) ** 2)


@inlined
def _deal_dealer(replay: Record, rules: Record, up: int) -> int:
    """Reshuffle, and deal the dealer's whole hand face down. Returns its final total.

    The order of dealing changes no chances, and this way every move meets the same hand.
    """
    shoe, row = replay.shoe, 0
    for _ in range(1000):  # a deal that the peek would have ended is dealt again
        _reshuffle(replay)
        row = OPENING[up, value_of(draw(shoe))]
        if not rulebook.ends_before_play(rules, rulebook.opening_total(rules, row)):
            break
    return play_dealer(shoe, rules, row, face_up=False)


@helper
def _replay_insurance(table: Record, policy: Record, replay: Record, experience: Record) -> None:
    _copy_shoe(table, policy, replay)
    won = 0
    for _ in range(INSURANCE_REPLAYS):
        _reshuffle(replay)
        row = OPENING[ACE, value_of(draw(replay.shoe))]
        won += rulebook.insurance_payoff(rulebook.opening_total(table.rules, row))
    gram, moment = experience.insurance_gram, experience.insurance_moment
    _add_sample(gram, moment, replay.features, INSURANCE_REPLAYS, won)
    experience.replays += INSURANCE_REPLAYS


@helper
def _replay_round(table: Record, policy: Record, replay: Record, experience: Record) -> None:
    _copy_shoe(table, policy, replay)
    won = 0
    for _ in range(EDGE_REPLAYS):
        _reshuffle(replay)
        won += play_round(replay.shoe, table.rules, policy, replay.split)
    place = 0
    for first in range(FEATURES):
        for second in range(first, FEATURES):
            replay.products[place] = replay.features[first] * replay.features[second]
            place += 1
    _add_sample(experience.edge_gram, experience.edge_moment, replay.products, EDGE_REPLAYS, won)
    experience.replays += EDGE_REPLAYS
    experience.samples += 1
    experience.returns += won / (CHIP * EDGE_REPLAYS)
    experience.returns_squared += (won / (CHIP * EDGE_REPLAYS)) ** 2


@inlined
def _add_sample(gram: Array, moment: Array, features: Array, times: int, won: int) -> None:
    for first in range(len(features)):
        moment[first] += features[first] * won / CHIP
        weight = features[first] * times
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
        shoe.unseen_of[value] = real.unseen_of[value]
    shoe.size, shoe.round_start, shoe.end = real.size, real.round_start, real.end
    shoe.dealt = real.dealt
    if table.hole:
        shoe.dealt -= 1
        shoe.cards[shoe.dealt] = table.hole
    _mark(shoe, replay.decision)
    read_shoe(policy, real)
    for index in range(FEATURES):
        replay.features[index] = policy.features[index]


@inlined
def _mark(shoe: Record, mark: Record) -> None:
    mark.dealt, mark.end = shoe.dealt, shoe.end
    for value in range(1, 11):
        mark.unseen_of[value] = shoe.unseen_of[value]


@inlined
def _rewind(shoe: Record, mark: Record) -> None:
    shoe.dealt, shoe.end, shoe.ready = mark.dealt, mark.end, min(shoe.ready, mark.end)
    for value in range(1, 11):
        shoe.unseen_of[value] = mark.unseen_of[value]


@inlined
def _reshuffle(replay: Record) -> None:
    _rewind(replay.shoe, replay.decision)
    replay.shoe.ready = replay.shoe.dealt
