"""A table as numbers, for a network.

They are the rulebook's answers, so a rule that makes no difference at a table changes no number.
"""

import functools
import math
from collections.abc import Mapping

import numpy as np

from bjenv.engine import rulebook
from bjenv.engine.hands import ACE, PAIR_ROWS, SOFT_ROWS, TEN
from bjenv.engine.rulebook import NATURAL
from bjenv.engine.state import CHIP, DOUBLE, HIT, SPLIT, SURRENDER
from bjenv.game import rulings
from bjenv.game.cards import Card
from bjenv.game.rules import Rules, plain_rules
from bjenv.game.setup import always_fresh, cards_dealt, cut_card

_FEWEST_CARDS = 13  # a shoe counts as no shorter than this


@functools.lru_cache(maxsize=256)
def rule_numbers(rules: Rules) -> Mapping[str, float]:
    """By name. Each is about 0 to 1."""
    return _shoe(rules) | {name: float(value) for name, value in _play(rules).items()}


def _shoe(rules: Rules) -> dict[str, float]:
    size = 52 * rules.decks
    unseen = np.maximum(size - cards_dealt(rules) - 3, _FEWEST_CARDS)  # at a first decision
    # How far the unseen cards stray from a full shoe's shares: a sample's standard deviation.
    spread = math.sqrt(np.mean((size - unseen) / unseen) / (size - 1))
    return {
        "one_over_decks": 1 / rules.decks,
        "penetration": 0.0 if always_fresh(rules) else cut_card(rules) / size,
        "one_over_decks_left": float(np.mean(52 / unseen)) / 2,
        "spread": 8 * spread,
    }


def _play(rules: Rules) -> dict[str, float]:
    record = plain_rules(rules)

    def may(move: int, row: int, up: int = TEN, hands: int = 1, aces: bool = False) -> bool:
        return bool(rulings.opening_moves(rules, row, up, hands, aces) >> move & 1)

    eights, naturals = PAIR_ROWS + 8, rulings.has_naturals(rules)
    splits, surrenders = may(SPLIT, eights), may(SURRENDER, 16)
    peeks, returns = rulebook.peeked_card(record, TEN), rulebook.returning_card(record, TEN)
    return {
        "hit_soft_17": rulebook.dealer_draws(record, SOFT_ROWS + 17),
        "ties_lose": rulebook.payoff(record, 17, 17) < 0,
        "naturals": naturals,
        "blackjack_bonus": naturals * (rulebook.payoff(record, NATURAL, 17) / CHIP - 1),
        "peek": bool(peeks),
        "natural_takes_all": naturals and not peeks and not returns,
        "insurance": rulings.offers_insurance(rules),
        "double_10": may(DOUBLE, 10),
        "double_9": may(DOUBLE, 9),
        "double_any": may(DOUBLE, 8),
        "double_after_split": splits and may(DOUBLE, 10, hands=2),
        "split": splits,
        "split_to_3": may(SPLIT, eights, hands=2),
        "split_to_4": may(SPLIT, eights, hands=3),
        "split_by_rank": splits and not rulings.is_pair(rules, Card("K"), Card("Q")),
        "resplit_aces": may(SPLIT, PAIR_ROWS + ACE, hands=2, aces=True),
        "hit_split_aces": splits and may(HIT, SOFT_ROWS + 13, hands=2, aces=True),
        "surrender": surrenders,
        "surrender_to_ace": may(SURRENDER, 16, up=ACE),
        "surrender_early": (
            naturals and surrenders and rulebook.surrender_payoff(record, NATURAL) > -CHIP
        ),
    }
