"""What the rulebook pays where a natural or a surrender settles the hand, per unit bet."""

import functools
from dataclasses import dataclass

from bjenv.engine import rulebook
from bjenv.engine.hands import BUST, ROWS, TEN
from bjenv.engine.jit import Array
from bjenv.engine.rulebook import NATURAL
from bjenv.engine.state import CHIP
from bjenv.game.rules import Rules, compiled_rules

_NO_NATURAL = BUST  # any other hand of the dealer's would pay the same


@dataclass(frozen=True)
class Payouts:
    """Each pair is what is won if the dealer has no natural, and if the dealer has one."""

    natural: tuple[float, float]
    surrender: tuple[float, float]
    dealers_natural: tuple[float, ...]  # [row of the player's two cards]


@functools.lru_cache(maxsize=256)
def payouts(rules: Rules) -> Payouts:
    record = compiled_rules(rules)

    def won(player: int, dealer: int) -> float:
        return float(rulebook.payoff(record, player, dealer) / CHIP)

    return Payouts(
        natural=(won(NATURAL, _NO_NATURAL), won(NATURAL, NATURAL)),
        surrender=(
            rulebook.surrender_payoff(record, _NO_NATURAL) / CHIP,
            rulebook.surrender_payoff(record, NATURAL) / CHIP,
        ),
        dealers_natural=tuple(won(rulebook.opening_total(record, r), NATURAL) for r in range(ROWS)),
    )


def insurance_gain(unseen: Array) -> float:
    tens, cards = int(unseen[TEN - 1]), int(unseen.sum())
    won = tens * rulebook.insurance_payoff(NATURAL)
    won += (cards - tens) * rulebook.insurance_payoff(_NO_NATURAL)
    return won / cards / CHIP
