"""The solver's public functions, and the variants that agents and the coach call.

The public functions raise `TooFewCardsError` if the unseen cards might run out. In a real game the
discards would then be shuffled in, so `solve_hand` and `solve_round` solve again with more cards.
"""

import contextlib
import functools
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from bjenv.engine.hands import AFTER_CARD
from bjenv.engine.jit import Array
from bjenv.engine.rulebook import dealer_draws, natural_card
from bjenv.engine.state import SPLIT
from bjenv.game.actions import MOVES
from bjenv.game.cards import CardLike, CardsLike, parse_card
from bjenv.game.rules import Rules, RulesLike, rules_record
from bjenv.game.situation import (
    Situation,
    Unseen,
    checked_situation,
    checked_unseen,
    count_values,
    full_shoe,
    insurance_unseen,
)
from bjenv.solver.analysis import Analysis, TooFewCardsError, insurance_gain, legal_moves_by_hand
from bjenv.solver.deals import Deals, solve_deals
from bjenv.solver.kernels import DEALER_WORKSPACE, STANDING_TOTALS, dealer_pass_single, dealer_tree

_ONLY_NATURALS = "every unseen card gives the dealer a natural, so the peek has ended the round"


def action_values(
    rules: RulesLike,
    hand: CardsLike,
    up: CardLike,
    unseen: Unseen = None,
    *,
    legal: Iterable[str | int] | None = None,
    hands: int = 1,
) -> dict[str, float]:
    """Return the exact value of each legal move, with best play afterwards.

    Args:
        rules: A `Rules`, the name of a preset, shorthand such as "6D H17", or a mapping.
        hand: The player's cards, such as "A 7" or [10, 6]. After a split, the split card comes
            first.
        up: The dealer's up card.
        unseen: Ten counts of the unseen cards, ace first and all ten-values last. The default is a
            full shoe less the cards named in the call.
        legal: The moves to value, as names, `Action`s, or an action mask as a NumPy array of bool
            or int8. The default is all that the rules allow.
        hands: How many hands the seat has. It is above 1 after a split.

    Returns:
        The expected win per unit of the original bet, by the move's name. If the dealer has peeked,
        the values are conditioned on the dealer having no natural.

    Raises:
        TooFewCardsError: If the unseen cards might run out.

    Example:
        >>> values = action_values("standard", [10, 6], 10)
        >>> max(values, key=values.get)
        'hit'
    """
    rules = Rules.of(rules)
    return situation_values(rules, checked_situation(rules, hand, up, unseen, legal, hands))


def round_value(rules: RulesLike, unseen: Unseen = None) -> float:
    """Return the exact value of a round before the deal, with best play and no insurance.

    For a full shoe, this is minus the house edge. `rules`, `unseen` and the errors are as in
    `action_values`.
    """
    rules = Rules.of(rules)
    return solve_deals(rules, checked_unseen(rules, unseen)).round_value


def insurance_value(rules: RulesLike, unseen: Unseen = None) -> float:
    """Return what insuring adds to a round's value. It is worth taking if that is above 0.

    `rules`, `unseen` and the errors are as in `action_values`, with an ace as the only card named.
    """
    rules = Rules.of(rules)
    counts = insurance_unseen(rules, unseen)
    if not counts.any():
        raise TooFewCardsError
    return insurance_gain(counts)


def dealer_totals(
    rules: RulesLike, up: CardLike, unseen: Unseen = None, *, peeked: bool = False
) -> dict[str, float]:
    """Return the probabilities of "17" to "21", "bust" and "blackjack", if the dealer plays on.

    `rules`, `up`, `unseen` and the errors are as in `action_values`. `peeked` conditions on the
    dealer having no natural, and raises `TooFewCardsError` if every unseen card makes one.
    """
    rules = Rules.of(rules)
    record = rules_record(rules)
    up_value = parse_card(up).value
    counts = checked_unseen(rules, unseen, [up_value])
    # The cards are too few if the dealer could take them all and still have to draw.
    row = AFTER_CARD[0, up_value]
    for card in np.repeat(np.arange(1, 11), counts):
        row = AFTER_CARD[row, card]
    if dealer_draws(record, row):
        raise TooFewCardsError
    workspaces = np.zeros(1, DEALER_WORKSPACE)
    workspaces["counts"][0, :, 0] = counts
    dealer_pass_single(dealer_tree(rules, up_value), workspaces)
    probabilities = workspaces["probabilities"][0, :, 0].tolist()
    totals = dict(zip(map(str, STANDING_TOTALS), probabilities, strict=True))
    needed = natural_card(record, up_value)
    natural = float(counts[needed - 1] / counts.sum()) if needed else 0.0
    totals["bust"] = max(1 - natural - sum(probabilities), 0.0)
    if not peeked:
        return totals | {"blackjack": natural}
    if natural == 1:
        raise TooFewCardsError(_ONLY_NATURALS)
    return {total: p / (1 - natural) for total, p in totals.items()} | {"blackjack": 0.0}


def situation_values(rules: Rules, situation: Situation) -> dict[str, float]:
    """Return `action_values` for a situation that has already been checked."""
    analysis = Analysis(rules, situation.unseen + count_values(situation.hand), situation.up)
    hand = analysis.hand_indexes[tuple(sorted(situation.hand))]
    continues_probability = 1 - analysis.peek_ends_probability(hand)
    if not continues_probability:
        raise TooFewCardsError(_ONLY_NATURALS)
    starting_hands = [hand]
    moves_to_value = legal_moves_by_hand(rules, situation.up).copy()
    if situation.legal >> SPLIT & 1:
        # A split can deal this pair again, so all its moves are valued, legal now or not.
        starting_hands += analysis.after_split(situation.hand[0]).tolist()
    else:
        moves_to_value[hand] = situation.legal
    analysis.solve(starting_hands, moves_to_value)
    values = analysis.move_values(hand, situation.legal, situation.hands)
    return {MOVES[move]: float(value / continues_probability) for move, value in values.items()}


def solve_hand(
    rules: Rules, situation: Situation, on_table: Array | None = None
) -> tuple[dict[str, float], Array]:
    """Return `situation_values`, and the counts of the cards that they were solved from.

    If the unseen cards might run out, the discards are added to them. That needs `on_table`, the
    ten counts of the face-up cards. Failing that, a full shoe less the hand and up card is used.
    """
    full = full_shoe(rules)
    pools = [situation.unseen] if on_table is None else [situation.unseen, full - on_table]
    for pool in pools:
        with contextlib.suppress(TooFewCardsError):
            return situation_values(rules, replace(situation, unseen=pool)), pool
    pool = np.maximum(full - count_values((*situation.hand, situation.up)), 0)
    return situation_values(rules, replace(situation, unseen=pool)), pool


def solve_round(rules: Rules, unseen: Array) -> tuple[Deals, Array]:
    """Solve every deal, from a full shoe if `unseen` is too few. Also return the cards used."""
    try:
        return solve_deals(rules, unseen), unseen
    except TooFewCardsError:
        full = full_shoe(rules)
        return solve_deals(rules, full), full


@functools.lru_cache(maxsize=1024)
def perfect_edge(rules: Rules, unseen: tuple[int, ...]) -> float:
    """Return a round's value with best play, taking insurance whenever it pays."""
    deals, _ = solve_round(rules, np.array(unseen))
    return deals.round_value + deals.insurance_value


def edge_off_the_top(rules: Rules) -> float:
    """Return the full shoe's `round_value`, cached. Insurance never pays off the top."""
    return perfect_edge(rules, tuple(full_shoe(rules).tolist()))
