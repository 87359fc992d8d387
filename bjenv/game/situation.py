"""A decision as a caller describes it, checked against the rules and the shoe."""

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
    hand: tuple[int, ...]
    up: int
    unseen: Array  # [value - 1]
    legal: int  # as bits
    hands: int

    @property
    def row(self) -> int:
        return row_of(self.hand)


def row_of(values: Sequence[int]) -> int:
    row = OPENING[values[0], values[1]]
    for value in values[2:]:
        row = AFTER_CARD[row, value]
    return int(row)


@functools.cache
def typical_hand(row: int) -> tuple[int, ...]:
    """The fewest cards that make this row. Given the unseen cards, any others would do as well."""
    hands = (itertools.combinations_with_replacement(range(1, 11), size) for size in (2, 3))
    return next(hand for hand in itertools.chain(*hands) if row_of(hand) == row)


def count_values(values: Iterable[int]) -> Array:
    """How many of each value, ace first."""
    return np.bincount(np.fromiter(values, np.int64), minlength=11)[1:]


def full_shoe(rules: Rules) -> Array:
    return PER_DECK[1:].astype(np.int64) * rules.decks


def typical_shoe(rules: Rules, count: CountingSystem, true_count: Array | float) -> Array:
    """[..., value - 1]: the average unseen cards at a true count, at the table's middle depth."""
    shares = np.maximum(shares_at_count(count, true_count), 0)
    return np.array(shares * 52 * rules.decks * (1 - rules.penetration / 2))


def shares_at_count(count: CountingSystem, true_count: Array | float) -> Array:
    """[..., value - 1]: shares that have just this true count. Far out, some are below 0."""
    shares, tags = PER_DECK[1:] / 52, np.array(count.tags) - count.deck_sum / 52
    tilt = np.multiply.outer(true_count, tags) / max(52 * shares @ tags**2, 1e-9)
    return np.array(shares * (1 - tilt))


def random_shoes(rules: Rules, count: int) -> Array:
    """[shoe, value - 1]: about so many unseen cards before rounds, by the odds and with no play."""
    generator, full, depths = np.random.default_rng(0), full_shoe(rules), round_depths(rules)
    out = [
        generator.multivariate_hypergeometric(full, round(depth), count // len(depths))
        for depth in depths
    ]
    return np.array(full - np.concatenate(out))


def checked_unseen(rules: Rules, unseen: Unseen, shown: Iterable[int] = ()) -> Array:
    """The unseen cards as an array, given the values that are known to be out."""
    full, out = full_shoe(rules), count_values(shown)
    counts = np.maximum(full - out, 0) if unseen is None else np.array(checks.card_counts(unseen))
    for index in np.flatnonzero(counts + out > full).tolist():
        name = {0: "aces", 9: "ten-values"}.get(index, f"{value_name(index + 1)}s")
        raise InputError(
            f"that makes {(counts + out)[index]} {name}, "
            f"but a shoe of {rules.decks} deck(s) has {full[index]}"
        )
    return np.array(counts, np.int64)


def insurance_unseen(rules: Rules, unseen: Unseen) -> Array:
    if not rule_queries.offers_insurance(rules):
        raise InputError("these rules offer no insurance")
    return checked_unseen(rules, unseen, [ACE])


def checked_situation(
    rules: Rules,
    hand: CardsLike,
    up: CardLike,
    unseen: Unseen = None,
    legal: Iterable[str | int] | None = None,
    hands: int = 1,
) -> Situation:
    cards, up_value = parse_cards(hand), parse_card(up).value
    values = tuple(card.value for card in cards)
    hands = checks.integer("hands", hands, 1, int(rulebook.max_hands(rules_namespace(rules))))
    if len(values) < 2:
        raise InputError(f"a hand needs at least two cards, not {len(values)}")
    counts, row = checked_unseen(rules, unseen, (*values, up_value)), row_of(values)
    if row == BUST:
        raise InputError(f"the hand is bust, with {hand_total(values)[0]}")
    if len(values) == 2:
        possible = rule_queries.opening_moves(
            rules, row, up_value, hands, hands > 1 and values[0] == ACE
        )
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
