"""The compiled loop that collects the rollouts of "The default learner" in docs/training.md."""

from agents.simulator.policy import FEATURES, best_move, choose_action, update_features
from bjenv.engine import luck, rulebook
from bjenv.engine import round as engine
from bjenv.engine.hands import ACE, BUST, NO_CARD, OPENING, ROWS, card_value
from bjenv.engine.jit import Array, Record, as_int64, helper, inlined, large_kernel, not_inlined
from bjenv.engine.luck import LUCK_UNIT
from bjenv.engine.shoe import draw, random_below, random_bits
from bjenv.engine.state import (
    CHIP,
    INSURING,
    PLAY_MOVES,
    PLAYING,
    SETTLED,
    SINGLE_SEAT_TABLE,
    SPLIT,
    STAND,
    record,
)

_PRODUCTS = FEATURES * (FEATURES + 1) // 2  # the edge is fitted on the products of two features

# A decision gets more rollouts the closer its best two moves look, which makes the fit most precise
# where it decides the move. These are expected numbers of rollouts, so they may be fractions.
_MIN_ROLLOUTS = 0.05
_MAX_EXTRA_ROLLOUTS = 8.0
_CLOSE_GAP = 0.025  # in bets; at this gap, a decision gets a quarter of the extra rollouts
_RARE_HAND_FACTOR = 3  # soft hands and pairs are rare, but have as many weights to learn

_EDGE_INTERVAL = 12  # one round in this many is rolled out from before the deal
_EDGE_ROLLOUTS = 4
# The sums are in units of raw returns, as the ridge penalties are. A return with its luck
# subtracted is about as informative as this many raw ones.
_SAMPLE_WEIGHT = 100
_BLOCK = 16  # the numbers in one pass of a SIMD loop; the play's Gram matrices fit in one

# Each sample is added to the normal equations of a least-squares fit: a Gram matrix XᵀX and a
# moment vector Xᵀy, where X holds the features of the shoe that the player saw.
ROLLOUT_SUMS = record(  # checkpoints store the Gram matrices and moments under these names
    play_gram=("f8", (ROWS, 11, PLAY_MOVES, FEATURES, FEATURES)),  # [row, up, move, ...]
    play_moment=("f8", (ROWS, 11, PLAY_MOVES, FEATURES)),
    insurance_gram=("f8", (FEATURES, FEATURES)),
    insurance_moment=("f8", FEATURES),
    edge_gram=("f8", (_PRODUCTS, _PRODUCTS)),
    edge_moment=("f8", _PRODUCTS),
    rollouts="f8",
    # Samples of the policy's return for a whole round, for the learning curve. Those from one shoe
    # share its edge, so the error comes from each shoe's total s of its n samples.
    return_count="f8",
    return_sum="f8",
    shoe_products=("f8", 3),  # the sums of s², s n and n²
)

_SHOE_POSITION = record(dealt="u2", end="u2", unseen_by_value=("u2", 11))

ROLLOUT_STATE = record(  # scratch space, as a kernel cannot allocate
    table=SINGLE_SEAT_TABLE,  # the copy at which rollouts are played
    at_decision=_SHOE_POSITION,
    after_hole_card=_SHOE_POSITION,
    features=("f8", FEATURES),
    products=("f8", _PRODUCTS),
    shoe_return=("f8", 2),  # s and n of the shoe so far
    returns=("f8", PLAY_MOVES),  # [move], summed over the rollouts of one decision
)


@large_kernel
def collect_rollouts(
    tables: Array,  # [1]
    policies: Array,  # [1]
    estimates: Record,
    rollout_states: Array,  # [1]
    rollout_sums: Array,  # [1]
    rounds: int,
) -> None:
    """Play rounds with a linear policy, and add the rollouts from them to `rollout_sums`."""
    table = tables[0]
    policy = policies[0]
    rollout = rollout_states[0]
    sums = rollout_sums[0]
    seat = table.seats[0]
    # The real rounds use the same compiled code as the rollouts, which halves the time to compile.
    seat.skips_luck = True
    rollout.table.rules = table.rules
    rollout.table.seats[0].unlimited = True
    for index in range(rounds):
        engine.open_round(table)
        if table.shoe.dealt == 0:
            _end_shoe(rollout, sums)
        if index % _EDGE_INTERVAL == 0:
            _roll_out_round(table, policy, estimates, rollout, sums)
        _bet_and_deal(table, estimates)
        while table.phase != SETTLED:
            if table.phase == INSURING:
                _roll_out_insurance(table, policy, estimates, rollout, sums)
                move = choose_action(table, policy)
            else:
                legal = as_int64(table.moves)
                row = as_int64(seat.hands[table.active_hand].row)
                move, gap = best_move(policy, table.shoe, row, engine.up_card(table), legal)
                count = _rollout_count(rollout, row, gap)
                # A hand that may be resplit is skipped. Fewer further splits are open to it, so it
                # would bias the value of a first split.
                if count and (seat.hand_count == 1 or not legal >> SPLIT & 1):
                    _roll_out_moves(table, policy, estimates, rollout, sums, count)
            _make_move(table, move, estimates)
    _end_shoe(rollout, sums)


@inlined
def _end_shoe(rollout: Record, sums: Record) -> None:
    total, count = rollout.shoe_return[0], rollout.shoe_return[1]
    sums.return_sum += total
    sums.return_count += count
    sums.shoe_products[0] += total * total
    sums.shoe_products[1] += total * count
    sums.shoe_products[2] += count * count
    rollout.shoe_return[0] = rollout.shoe_return[1] = 0


@not_inlined
def _bet_and_deal(table: Record, estimates: Record) -> None:
    engine.place_bet(table.seats[0], CHIP)
    engine.deal(table, estimates)


@not_inlined
def _make_move(table: Record, move: int, estimates: Record) -> None:
    engine.make_move(table, move, estimates)


@inlined
def _play_to_end(table: Record, policy: Record, estimates: Record) -> float:
    """Follow the policy until the round is settled. Return the win, less its luck, in bets."""
    while table.phase != SETTLED:
        _make_move(table, choose_action(table, policy), estimates)
    seat = table.seats[0]
    return float(seat.won / CHIP - seat.luck / LUCK_UNIT)


@inlined
def _rollout_count(rollout: Record, row: int, gap: float) -> int:
    """Draw the number of rollouts for a decision whose best move leads the next by `gap`."""
    mean = _MIN_ROLLOUTS + _MAX_EXTRA_ROLLOUTS / (1 + (gap / _CLOSE_GAP) ** 2) ** 2
    if row > BUST:  # the rows of soft hands and pairs
        mean *= _RARE_HAND_FACTOR
    uniform = random_below(random_bits(rollout.table.shoe), 1 << 16) / (1 << 16)
    return int(mean + uniform)


@helper
def _roll_out_moves(
    table: Record, policy: Record, estimates: Record, rollout: Record, sums: Record, count: int
) -> None:
    """Sample the value of standing, and each other legal move's gain over standing."""
    _copy_shoe(table, policy, rollout)
    copy = rollout.table
    legal = as_int64(table.moves)
    hand = table.seats[0].hands[table.active_hand]
    row, up = hand.row, engine.up_card(table)
    for move in range(PLAY_MOVES):
        rollout.returns[move] = 0
    for _ in range(count):
        hole = _reshuffle_and_draw_hole_card(rollout, table.dealer)
        for move in range(PLAY_MOVES):
            if legal >> move & 1:
                _rewind(copy.shoe, rollout.after_hole_card)  # every move is dealt the same cards
                _set_up_decision(copy, hand, table.dealer, hole)
                _make_move(copy, move, estimates)
                rollout.returns[move] += _play_to_end(copy, policy, estimates)
    for move in range(PLAY_MOVES):
        if legal >> move & 1:
            gain = rollout.returns[move] - (0 if move == STAND else rollout.returns[STAND])
            gram = sums.play_gram[row, up, move]
            moment = sums.play_moment[row, up, move]
            _add_samples(gram, moment, rollout.features, count, gain)
    sums.rollouts += count


@inlined
def _reshuffle_and_draw_hole_card(rollout: Record, dealer: Record) -> int:
    copy = rollout.table
    copy.dealer = dealer
    # This is rejection sampling: a deal that the dealer's peek would have ended is dealt again.
    for _ in range(1000):
        _reshuffle(rollout)
        copy.hole = draw(copy.shoe) if rulebook.has_hole_card(copy.rules) else NO_CARD
        if not engine.peek_ends_round(copy):
            break
    _save_position(copy.shoe, rollout.after_hole_card)
    return as_int64(copy.hole)


@inlined
def _set_up_decision(table: Record, hand: Record, dealer: Record, hole: int) -> None:
    """Make it the turn of this hand, as the only one of a seat that has bet one chip."""
    engine.clear_table(table)
    seat = table.seats[0]
    engine.place_bet(seat, CHIP)
    seat.hands[0] = hand
    seat.hand_count = 1
    table.dealer = dealer
    table.hole = hole
    table.phase = PLAYING


@helper
def _roll_out_insurance(
    table: Record, policy: Record, estimates: Record, rollout: Record, sums: Record
) -> None:
    _copy_shoe(table, policy, rollout)
    _reshuffle(rollout)
    card = draw(rollout.table.shoe)
    dealer_total = rulebook.opening_total(table.rules, OPENING[ACE, card_value(card)])
    won = rulebook.insurance_payoff(dealer_total) / CHIP
    won -= luck.card_luck(estimates.insurance, rollout.table.shoe, card, NO_CARD, 0) / LUCK_UNIT
    _add_samples(sums.insurance_gram, sums.insurance_moment, rollout.features, 1, won)
    sums.rollouts += 1


@helper
def _roll_out_round(
    table: Record, policy: Record, estimates: Record, rollout: Record, sums: Record
) -> None:
    """Sample the return of a whole round, for the edge and the learning curve."""
    _copy_shoe(table, policy, rollout)
    won = 0.0
    for _ in range(_EDGE_ROLLOUTS):
        _reshuffle(rollout)
        engine.clear_table(rollout.table)
        _bet_and_deal(rollout.table, estimates)
        won += _play_to_end(rollout.table, policy, estimates)
    index = 0
    for i in range(FEATURES):
        for j in range(i, FEATURES):
            rollout.products[index] = rollout.features[i] * rollout.features[j]
            index += 1
    _add_samples(sums.edge_gram, sums.edge_moment, rollout.products, _EDGE_ROLLOUTS, won)
    sums.rollouts += _EDGE_ROLLOUTS
    rollout.shoe_return[0] += won / _EDGE_ROLLOUTS
    rollout.shoe_return[1] += 1


@inlined
def _add_samples(gram: Array, moment: Array, features: Array, count: int, total: float) -> None:
    """Add `count` samples that share their features, and whose targets add up to `total`.

    The Gram matrix is symmetric, so each row stops at the end of the SIMD block on its diagonal.
    """
    for i in range(len(features)):
        moment[i] += _SAMPLE_WEIGHT * features[i] * total
        weight = _SAMPLE_WEIGHT * features[i] * count
        for j in range(min((i // _BLOCK + 1) * _BLOCK, len(features))):
            gram[i, j] += weight * features[j]


@not_inlined
def _copy_shoe(table: Record, policy: Record, rollout: Record) -> None:
    """Copy the table's shoe with the hole card put back, and the features that the player sees."""
    original = table.shoe
    shoe = rollout.table.shoe
    source, target = original.cards, shoe.cards
    for index in range(original.end):
        target[index] = source[index]
    for value in range(1, 11):
        shoe.unseen_by_value[value] = original.unseen_by_value[value]
    shoe.size = original.size
    shoe.round_start = original.round_start
    shoe.end = original.end
    shoe.dealt = original.dealt
    if table.hole:
        shoe.dealt -= 1
        shoe.cards[shoe.dealt] = table.hole
    _save_position(shoe, rollout.at_decision)
    update_features(policy, original)
    for index in range(FEATURES):
        rollout.features[index] = policy.features[index]


@inlined
def _save_position(shoe: Record, position: Record) -> None:
    position.dealt = shoe.dealt
    position.end = shoe.end
    for value in range(1, 11):
        position.unseen_by_value[value] = shoe.unseen_by_value[value]


@inlined
def _rewind(shoe: Record, position: Record) -> None:
    shoe.dealt = position.dealt
    shoe.end = position.end
    shoe.ready = min(shoe.ready, position.end)
    shoe.exhausted = False
    for value in range(1, 11):
        shoe.unseen_by_value[value] = position.unseen_by_value[value]


@inlined
def _reshuffle(rollout: Record) -> None:
    """Rewind to the decision. The shoe shuffles lazily, so its cards need only be marked for it."""
    _rewind(rollout.table.shoe, rollout.at_decision)
    rollout.table.shoe.ready = rollout.table.shoe.dealt
