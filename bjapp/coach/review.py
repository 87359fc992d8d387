"""One player's sitting: accuracy, the costliest mistakes, and luck apart from skill."""

from collections import deque
from collections.abc import Sequence
from decimal import Decimal

from bjapp.coach.advice import Verdict

_COSTLIEST, _POINTS = 3, 300


class Review:
    """Skill is what the bets and moves were worth: each bet times its edge, less the regret."""

    def __init__(self) -> None:
        self.rounds = self.decisions = self.mistakes = 0
        self.result, self.skill, self.cost = Decimal(0), 0.0, 0.0
        self.costliest: list[Verdict] = []
        self.path = deque([(0.0, 0.0)], _POINTS)  # result and skill after the latest rounds

    @property
    def luck(self) -> float:
        return float(self.result) - self.skill

    @property
    def accuracy(self) -> float | None:
        return 1 - self.mistakes / self.decisions if self.decisions else None

    def add(self, won: Decimal, expected: float, verdicts: Sequence[Verdict]) -> None:
        mistakes = [verdict for verdict in verdicts if verdict.mistake]
        self.rounds += 1
        self.decisions += len(verdicts)
        self.mistakes += len(mistakes)
        self.result += won
        self.skill += expected
        self.cost += sum(verdict.cost for verdict in mistakes)
        self.costliest = sorted(self.costliest + mistakes, key=lambda v: -v.cost)[:_COSTLIEST]
        self.path.append((float(self.result), round(self.skill, 2)))
