"""A table's limits, and the chips that it gives a new player."""

from dataclasses import dataclass
from decimal import Decimal

from bjenv import PRESETS, Rules, checks


@dataclass(frozen=True)
class House:
    """What the command line says about a table. Limits that it leaves out follow the rules."""

    bankroll: Decimal = Decimal(10_000)
    min_bet: int | None = None
    max_bet: int | None = None
    seed: int | None = None
    cards: str | None = None
    amounts: tuple[int, ...] = ()  # that strategies at the table bet

    @property
    def practice(self) -> bool:
        return self.seed is not None or self.cards is not None

    @property
    def starting_chips(self) -> int:
        return checks.hundredths("bankroll", self.bankroll, 0, checks.MAX_BANKROLL)

    def limits(self, rules: Rules) -> tuple[int, int]:
        least, most = (1, checks.MAX_BET) if rules == PRESETS["pot"] else (10, 500)
        stakes = [amount for amount in self.amounts if amount]
        least, most = min([least, *stakes]), max([most, *stakes])
        least = self.min_bet or min(least, self.max_bet or least)
        return least, self.max_bet or max(most, least)
