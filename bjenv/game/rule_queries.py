"""Queries on `Rules` from Python. Each one asks the engine's rulebook."""

import functools

from bjenv.engine import rulebook
from bjenv.engine.hands import ACE, PAIR_ROWS, SOFT_ROWS, TEN
from bjenv.engine.state import DOUBLE
from bjenv.game.cards import Card, encode
from bjenv.game.rules import Rules, rules_namespace


def has_naturals(rules: Rules) -> bool:
    return rulebook.natural_card(rules_namespace(rules), ACE) == TEN


def offers_insurance(rules: Rules, up: int = ACE) -> bool:
    return rulebook.offers_insurance(rules_namespace(rules), up)


@functools.lru_cache(maxsize=256)
def dealer_peeks(rules: Rules) -> bool:
    """Return whether a player who is asked to move knows that the dealer has no natural."""
    return rulebook.ends_before_play(rules_namespace(rules), rulebook.NATURAL)


def dealer_hits_soft_17(rules: Rules) -> bool:
    return rulebook.dealer_draws(rules_namespace(rules), SOFT_ROWS + 17)


def ties_push(rules: Rules) -> bool:
    return bool(rulebook.payoff(rules_namespace(rules), 17, 17) == 0)


def doubles_after_split(rules: Rules) -> bool:
    return bool(opening_moves(rules, 11, 6, hands=2) >> DOUBLE & 1)


@functools.lru_cache(maxsize=256)
def possible_moves(rules: Rules) -> int:
    """Return the moves that some hand can make at this table, as bits, without insurance."""
    # If any hand may make a move, then hard 11 or a pair of eights may make it against a ten.
    return opening_moves(rules, 11, TEN) | opening_moves(rules, PAIR_ROWS + 8, TEN)


def is_pair(rules: Rules, first: Card, second: Card) -> bool:
    return bool(rulebook.is_pair(rules_namespace(rules), encode(first), encode(second)))


@functools.lru_cache(maxsize=16384)
def opening_moves(rules: Rules, row: int, up: int, hands: int = 1, split_aces: bool = False) -> int:
    """Return the legal moves of a two-card hand in this row, as bits."""
    pair = row > PAIR_ROWS
    return int(rulebook.opening_moves(rules_namespace(rules), row, up, pair, hands, split_aces))
