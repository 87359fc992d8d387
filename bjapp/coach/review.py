"""One player's sitting: accuracy, the costliest mistakes, and luck apart from skill."""

from collections.abc import Sequence
from decimal import Decimal

from bjapp.coach.marks import Verdict

_COSTLIEST = 3


class Review:
    """Skill is what the bets and moves were worth: each bet times its edge, less the regret."""

    def __init__(self) -> None:
        self.rounds = self.decisions = self.mistakes = 0
        self.result, self.skill, self.cost = Decimal(0), 0.0, 0.0
        self.costliest: list[Verdict] = []

    @property
    def luck(self) -> float:
        return float(self.result) - self.skill

    @property
    def accuracy(self) -> float | None:
        return 1 - self.mistakes / self.decisions if self.decisions else None

    def add_round(self, won: Decimal, expected: float) -> None:
        self.rounds += 1
        self.result += won
        self.skill += expected

    def add_decisions(self, verdicts: Sequence[Verdict]) -> None:
        mistakes = [verdict for verdict in verdicts if verdict.mistake]
        self.decisions += len(verdicts)
        self.mistakes += len(mistakes)
        self.cost += sum(verdict.cost for verdict in mistakes)
        self.costliest = sorted(self.costliest + mistakes, key=lambda v: -v.cost)[:_COSTLIEST]
