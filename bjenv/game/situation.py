"""A playing decision as a caller describes it, its checks, and typical sets of unseen cards.

Arrays of unseen cards have ten counts on their last axis, indexed by value - 1.
"""

import functools
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine import rulebook
from bjenv.engine.hands import ACE, AFTER_CARD, BUST, OPENING
from bjenv.engine.jit import Array
from bjenv.engine.shoe import PER_DECK
from bjenv.engine.state import SPLIT
from bjenv.game import rule_queries
from bjenv.game.actions import move_bits, move_names
from bjenv.game.cards import CardLike, CardsLike, hand_total, parse_card, parse_cards, value_name
from bjenv.game.counting import CountingSystem
from bjenv.game.rules import Rules, rules_namespace
from bjenv.game.shoes import round_depths

Unseen = Sequence[int] | Array | None


@dataclass(frozen=True)
class Situation:
    """A playing decision. `checked_situation` builds one from a caller's arguments."""

    hand: tuple[int, ...]  # the values of the player's cards
    up: int  # the value of the dealer's up card
    unseen: Array  # [value - 1]
    legal: int  # the legal moves, as bits
    hands: int  # how many hands the seat has

    @property
    def row(self) -> int:
        return hand_row(self.hand)


def checked_situation(
    rules: Rules,
    hand: CardsLike,
    up: CardLike,
    unseen: Unseen = None,
    legal: Iterable[str | int] | None = None,
    hands: int = 1,
) -> Situation:
    """Check the arguments of `solver.action_values` or `Agent.advise`, and fill in defaults."""
    cards = parse_cards(hand)
    up_value = parse_card(up).value
    values = tuple(card.value for card in cards)
    hands = checks.integer("hands", hands, 1, int(rulebook.max_hands(rules_namespace(rules))))
    if len(values) < 2:
        raise InputError(f"a hand needs at least two cards, not {len(values)}")
    counts = checked_unseen(rules, unseen, (*values, up_value))
    row = hand_row(values)
    if row == BUST:
        raise InputError(f"the hand is bust, with {hand_total(values)[0]}")
    if len(values) == 2:
        split_aces = hands > 1 and values[0] == ACE
        possible = rule_queries.opening_moves(rules, row, up_value, hands, split_aces)
    else:
        possible = rulebook.later_moves(row)
    if legal is None:
        if possible >> SPLIT & 1 and not rule_queries.is_pair(rules, *cards):
            possible &= ~(1 << SPLIT)
        return Situation(values, up_value, counts, possible, hands)
    moves = move_bits(legal)
    if not moves or moves & ~possible:
        raise InputError(
            f"legal must name moves that this hand can have ({', '.join(move_names(possible))}), "
            f"not {', '.join(move_names(moves & ~possible)) or 'none'}"
        )
    return Situation(values, up_value, counts, moves, hands)


def checked_unseen(rules: Rules, unseen: Unseen, shown: Iterable[int] = ()) -> Array:
    """Check that one shoe can hold `unseen` and the `shown` values, and return `unseen`.

    None stands for a full shoe less the shown cards.
    """
    full = full_shoe(rules)
    seen = count_values(shown)
    counts = np.maximum(full - seen, 0) if unseen is None else np.array(checks.card_counts(unseen))
    too_many = counts + seen > full
    if too_many.any():
        index = int(too_many.argmax())
        name = {0: "aces", 9: "ten-values"}.get(index, f"{value_name(index + 1)}s")
        raise InputError(
            f"that makes {counts[index] + seen[index]} {name}, "
            f"but a shoe of {rules.decks} deck(s) has {full[index]}"
        )
    return np.array(counts, np.int64)


def insurance_unseen(rules: Rules, unseen: Unseen) -> Array:
    """Check that the rules offer insurance, and return the unseen cards against an ace."""
    if not rule_queries.offers_insurance(rules):
        raise InputError("these rules offer no insurance")
    return checked_unseen(rules, unseen, [ACE])


def hand_row(values: Sequence[int]) -> int:
    row = OPENING[values[0], values[1]]
    for value in values[2:]:
        row = AFTER_CARD[row, value]
    return int(row)


@functools.cache
def typical_hand(row: int) -> tuple[int, ...]:
    """Return the values of a hand in this row, with as few cards as possible.

    For the same unseen cards, every hand in a row has the same move values, so any one will do.
    """
    hands = (itertools.combinations_with_replacement(range(1, 11), size) for size in (2, 3))
    return next(hand for hand in itertools.chain(*hands) if hand_row(hand) == row)


def count_values(values: Iterable[int]) -> Array:
    """Return how many cards there are of each value, ace first."""
    return np.bincount(np.fromiter(values, np.int64), minlength=11)[1:]


def full_shoe(rules: Rules) -> Array:
    """Return the counts of a full shoe, ace first."""
    return PER_DECK[1:].astype(np.int64) * rules.decks


def typical_shoe(rules: Rules, count: CountingSystem, true_count: Array | float) -> Array:
    """Return the mean unseen cards at each true count, halfway to the cut card."""
    shares = np.maximum(shares_at_count(count, true_count), 0)
    return np.array(shares * 52 * rules.decks * (1 - rules.penetration / 2))


def shares_at_count(count: CountingSystem, true_count: Array | float) -> Array:
    """Return each value's share of the unseen cards, for each true count.

    A deck's shares are shifted in proportion to the tags, just enough to give that true count. At
    an extreme count, some shares are negative.
    """
    shares = PER_DECK[1:] / 52
    tags = np.array(count.tags) - count.deck_sum / 52
    shift = np.multiply.outer(true_count, tags) / max(52 * shares @ tags**2, 1e-9)
    return np.array(shares * (1 - shift))


def random_shoes(rules: Rules, count: int) -> Array:
    """Sample about `count` sets of unseen cards before a round, by removing cards at random."""
    rng = np.random.default_rng(0)
    full = full_shoe(rules)
    depths = round_depths(rules)
    removed = [
        rng.multivariate_hypergeometric(full, round(depth), count // len(depths))
        for depth in depths
    ]
    return np.array(full - np.concatenate(removed))
