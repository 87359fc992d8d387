"""The solver's public functions.

Solving where the unseen cards might run out, and the discards would be shuffled in.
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
    """The expected win of each legal move, with best play afterwards.

    If the dealer has peeked, it is conditioned on there being no natural. `legal` narrows the
    moves. `hands` is how many hands the seat has; after a split, list the split card first.
    """
    rules = Rules.of(rules)
    return situation_values(rules, checked_situation(rules, hand, up, unseen, legal, hands))


def situation_values(rules: Rules, at: Situation) -> dict[str, float]:
    analysis = Analysis(rules, at.unseen + count_values(at.hand), at.up)
    hand = analysis.places[tuple(sorted(at.hand))]
    playable = 1 - analysis.unplayed_chance(hand)
    if not playable:
        raise TooFewCardsError(_ONLY_NATURALS)
    first, valued = [hand], legal_moves_by_hand(rules, at.up).copy()
    if at.legal >> SPLIT & 1:
        first += analysis.after_split(at.hand[0]).tolist()
    else:
        valued[hand] = at.legal
    analysis.solve(first, valued)
    values = analysis.move_values(hand, at.legal, at.hands)
    return {MOVES[move]: float(value / playable) for move, value in values.items()}


def round_value(rules: RulesLike, unseen: Unseen = None) -> float:
    """The expected win of a round before the deal, with best play and no insurance."""
    rules = Rules.of(rules)
    return solve_deals(rules, checked_unseen(rules, unseen)).round_value


def insurance_value(rules: RulesLike, unseen: Unseen = None) -> float:
    """What insuring adds to the round's expected win. Declining adds 0."""
    rules = Rules.of(rules)
    counts = insurance_unseen(rules, unseen)
    if not counts.any():
        raise TooFewCardsError
    return insurance_gain(counts)


def dealer_totals(
    rules: RulesLike, up: CardLike, unseen: Unseen = None, *, peeked: bool = False
) -> dict[str, float]:
    """The chances of "17" to "21", "bust" and "blackjack", if the dealer plays the hand out.

    With `peeked`, they are conditioned on the dealer having no natural.
    """
    rules, value = Rules.of(rules), parse_card(up).value
    counts, record = checked_unseen(rules, unseen, [value]), rules_record(rules)
    row = AFTER_CARD[0, value]
    for card in np.repeat(np.arange(1, 11), counts):
        row = AFTER_CARD[row, card]
    if dealer_draws(record, row):
        raise TooFewCardsError
    works = np.zeros(1, DEALER_WORKSPACE)
    works["counts"][0, :, 0] = counts
    dealer_pass_single(dealer_tree(rules, value), works)
    chances = dict(zip(map(str, STANDING_TOTALS), works["chances"][0, :, 0].tolist(), strict=True))
    needed = natural_card(record, value)
    natural = float(counts[needed - 1] / counts.sum()) if needed else 0.0
    chances["bust"] = max(1 - natural - sum(chances.values()), 0.0)
    if not peeked:
        return chances | {"blackjack": natural}
    if natural == 1:
        raise TooFewCardsError(_ONLY_NATURALS)
    return {name: chance / (1 - natural) for name, chance in chances.items()} | {"blackjack": 0.0}


def solve_round(rules: Rules, unseen: Array) -> tuple[Deals, Array]:
    """Every deal, and the cards that it was solved from."""
    try:
        return solve_deals(rules, unseen), unseen
    except TooFewCardsError:
        return solve_deals(rules, full := full_shoe(rules)), full


@functools.lru_cache(maxsize=1024)
def perfect_edge(rules: Rules, unseen: tuple[int, ...]) -> float:
    """A round's value with best play, and insurance whenever it pays."""
    deals, _ = solve_round(rules, np.array(unseen))
    return deals.round_value + deals.insurance_value


def edge_off_the_top(rules: Rules) -> float:
    """Insurance never pays off the top, so this is also the full shoe's `round_value`."""
    return perfect_edge(rules, tuple(full_shoe(rules).tolist()))


def solve_hand(
    rules: Rules, at: Situation, on_table: Array | None = None
) -> tuple[dict[str, float], Array]:
    """The moves' values, and the cards that they were solved from.

    Those are the unseen cards; or else all that are not `on_table`, if that is known; or else
    all but the hand and the up card.
    """
    full = full_shoe(rules)
    for pool in [at.unseen] if on_table is None else [at.unseen, full - on_table]:
        with contextlib.suppress(TooFewCardsError):
            return situation_values(rules, replace(at, unseen=pool)), pool
    pool = np.maximum(full - count_values((*at.hand, at.up)), 0)
    return situation_values(rules, replace(at, unseen=pool)), pool
