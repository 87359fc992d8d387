"""The rulebook's answers about a table, for code that holds `Rules`."""

import functools
import operator

from bjenv.engine import rulebook
from bjenv.engine.hands import ACE, PAIR_ROWS, TEN
from bjenv.engine.state import DOUBLE
from bjenv.game.cards import Card, encode
from bjenv.game.rules import Rules, rules_namespace


def has_naturals(rules: Rules) -> bool:
    return rulebook.natural_card(rules_namespace(rules), ACE) == TEN


def offers_insurance(rules: Rules, up: int = ACE) -> bool:
    return rulebook.offers_insurance(rules_namespace(rules), up)


@functools.lru_cache(maxsize=256)
def dealer_peeks(rules: Rules) -> bool:
    """Whether a player who is asked to move knows that the dealer has no natural."""
    return rulebook.ends_before_play(rules_namespace(rules), rulebook.NATURAL)


def doubles_after_split(rules: Rules) -> bool:
    return bool(opening_moves(rules, 11, 6, hands=2) >> DOUBLE & 1)


@functools.lru_cache(maxsize=256)
def possible_moves(rules: Rules) -> int:
    """The moves, as bits, that some hand can have at this table. Insurance is not among them."""
    hands = (opening_moves(rules, row, TEN) for row in (11, PAIR_ROWS + 8))
    return functools.reduce(operator.or_, hands)


def is_pair(rules: Rules, first: Card, second: Card) -> bool:
    return bool(rulebook.is_pair(rules_namespace(rules), encode(first), encode(second)))


@functools.lru_cache(maxsize=16384)
def opening_moves(rules: Rules, row: int, up: int, hands: int = 1, split_aces: bool = False) -> int:
    """The moves, as bits, that two cards in this row can have against this up card."""
    pair = row > PAIR_ROWS
    return int(rulebook.opening_moves(rules_namespace(rules), row, up, pair, hands, split_aces))
