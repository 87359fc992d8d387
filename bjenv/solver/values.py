"""The solver's public functions."""

from collections.abc import Iterable

import numpy as np

from bjenv.engine.hands import AFTER_CARD
from bjenv.engine.rulebook import dealer_draws, natural_card
from bjenv.engine.state import SPLIT
from bjenv.game.actions import MOVES
from bjenv.game.cards import CardLike, CardsLike, parse_card
from bjenv.game.rules import Rules, RulesLike, compiled_rules
from bjenv.game.situation import (
    Situation,
    Unseen,
    checked_unseen,
    insurance_unseen,
    situation,
    tally,
)
from bjenv.solver._dealer import LANE_WORK, STANDS, dealer_tree, one_shoe
from bjenv.solver.analysis import Analysis, TooFewCardsError, open_moves
from bjenv.solver.deals import solve_deals
from bjenv.solver.payouts import insurance_gain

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
    return situation_values(rules, situation(rules, hand, up, unseen, legal, hands))


def situation_values(rules: Rules, at: Situation) -> dict[str, float]:
    analysis = Analysis(rules, at.unseen + tally(at.hand), at.up)
    hand = analysis.places[tuple(sorted(at.hand))]
    playable = 1 - analysis.unplayed_chance(hand)
    if not playable:
        raise TooFewCardsError(_ONLY_NATURALS)
    first, valued = [hand], open_moves(rules, at.up).copy()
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
    counts, record = checked_unseen(rules, unseen, [value]), compiled_rules(rules)
    row = AFTER_CARD[0, value]
    for card in np.repeat(np.arange(1, 11), counts):
        row = AFTER_CARD[row, card]
    if dealer_draws(record, row):
        raise TooFewCardsError
    works = np.zeros(1, LANE_WORK)
    works["counts"][0, :, 0] = counts
    one_shoe(dealer_tree(rules, value), works)
    chances = dict(zip(map(str, STANDS), works["chances"][0, :, 0].tolist(), strict=True))
    needed = natural_card(record, value)
    natural = float(counts[needed - 1] / counts.sum()) if needed else 0.0
    chances["bust"] = max(1 - natural - sum(chances.values()), 0.0)
    if not peeked:
        return chances | {"blackjack": natural}
    if natural == 1:
        raise TooFewCardsError(_ONLY_NATURALS)
    return {name: chance / (1 - natural) for name, chance in chances.items()} | {"blackjack": 0.0}
