"""A decision as a caller describes it, checked against the rules and the shoe."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from bjenv import _checks
from bjenv._actions import move_bits, move_names
from bjenv._cards import CardLike, CardsLike, hand_total, parse_card, parse_cards, value_name
from bjenv._kernels import rulebook
from bjenv._kernels.hands import ACE, AFTER_CARD, BUST, OPENING, PAIR_ROWS
from bjenv._kernels.jit import Array
from bjenv._kernels.shoe import PER_DECK
from bjenv._kernels.state import SPLIT
from bjenv._rules import Rules, compiled_rules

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


def tally(values: Iterable[int]) -> Array:
    """How many of each value, ace first."""
    return np.bincount(np.fromiter(values, np.int64), minlength=11)[1:]


def full_shoe(rules: Rules) -> Array:
    return PER_DECK[1:].astype(np.int64) * rules.decks


def checked_unseen(rules: Rules, unseen: Unseen, shown: Iterable[int] = ()) -> Array:
    """The unseen cards as an array, given the values that are known to be out."""
    full, out = full_shoe(rules), tally(shown)
    counts = np.maximum(full - out, 0) if unseen is None else np.array(_checks.ten_counts(unseen))
    for index in np.flatnonzero(counts + out > full).tolist():
        name = {0: "aces", 9: "ten-values"}.get(index, f"{value_name(index + 1)}s")
        raise ValueError(
            f"that makes {(counts + out)[index]} {name}, "
            f"but a shoe of {rules.decks} deck(s) has {full[index]}"
        )
    return np.array(counts, np.int64)


def insurance_unseen(rules: Rules, unseen: Unseen) -> Array:
    if not compiled_rules(rules).insurance:
        raise ValueError("these rules offer no insurance")
    return checked_unseen(rules, unseen, [ACE])


def situation(
    rules: Rules,
    hand: CardsLike,
    up: CardLike,
    unseen: Unseen = None,
    legal: Iterable[str | int] | None = None,
    hands: int = 1,
) -> Situation:
    cards, up_value = parse_cards(hand), parse_card(up).value
    values = tuple(card.value for card in cards)
    hands = _checks.whole("hands", hands, 1, rules.max_hands)
    if len(values) < 2:
        raise ValueError(f"a hand needs at least two cards, not {len(values)}")
    counts, row = checked_unseen(rules, unseen, (*values, up_value)), row_of(values)
    if row == BUST:
        raise ValueError(f"the hand is bust, with {hand_total(values)[0]}")
    if len(values) == 2:
        aces = hands > 1 and values[0] == ACE
        record = compiled_rules(rules)
        possible = int(rulebook.opening_moves(record, row, row > PAIR_ROWS, hands, aces))
    else:
        possible = rulebook.later_moves(row)
    if legal is None:
        unlike = rules.split_by == "rank" and cards[0].rank != cards[1].rank
        return Situation(values, up_value, counts, possible & ~(unlike << SPLIT), hands)
    moves = move_bits(legal)
    if not moves or moves & ~possible:
        raise ValueError(
            f"legal must name moves that this hand can have ({', '.join(move_names(possible))}), "
            f"not {', '.join(move_names(moves & ~possible)) or 'none'}"
        )
    return Situation(values, up_value, counts, moves, hands)
