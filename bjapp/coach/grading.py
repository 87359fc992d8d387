"""What the coach knows about a decision, and the judgement of the player's choice.

One player's sitting: accuracy, the costliest mistakes, and luck apart from skill.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

from bjapp.coach.settings import Coaching

NEGLIGIBLE_COST = 0.001  # bets; no level but a player's own calls such a loss a mistake
_EXCUSED = 0.02  # bets; up to this, following the suggestion is no mistake


@dataclass(frozen=True)
class Hint:
    """For one player's coaching, from the cards that the player has seen."""

    coaching: Coaching
    cell: str  # such as "hard 16 v 10"
    situation: str  # the same, in words for this player
    cards: str
    bet: int
    true_count: float
    hint_agent: str  # who suggests
    suggestion: str
    right: str  # the level's move
    reasons: Mapping[str, str]  # for those two
    values: Mapping[str, float]  # exact, per unit bet
    bust: float | None  # on the next card
    dealer_bust: float | None

    @property
    def overruled(self) -> bool:
        """Whether the suggestion would be marked wrong: only then is a second opinion due."""
        return self.is_mistake(self.suggestion, excused=True)

    @property
    def default(self) -> str:
        """What Enter plays."""
        return self.right if self.overruled else self.suggestion

    def is_mistake(self, move: str, excused: bool) -> bool:
        """A player's own strategy is kept to the letter. At a level, better play is right too."""
        if self.coaching.strategy_file:
            return move != self.right
        return self.values[self.right] - self.values[move] > (
            _EXCUSED if excused else NEGLIGIBLE_COST
        )


@dataclass(frozen=True)
class BetHint:
    hint_agent: str
    amount: int
    reason: str


@dataclass(frozen=True)
class Grade:
    cell: str  # or "bet"
    situation: str
    cards: str
    true_count: float
    level: str
    move: str
    right_move: str
    reason: str
    mistake: bool
    cost: float  # chips lost against the right move, on average
    regret: float = 0.0  # chips lost against perfect play, on average

    def __str__(self) -> str:
        text = f"{self.situation}: {self.right_move}, not {self.move}"
        return f"{text}; that cost {self.cost:,.2f} chips" if self.cost >= 0.005 else text


def grade_move(hint: Hint, move: str) -> Grade:
    values, coaching = hint.values, hint.coaching
    mistake = hint.is_mistake(move, move == hint.suggestion and coaching.hints == "before")
    return Grade(
        cell=hint.cell,
        situation=hint.situation,
        cards=hint.cards,
        true_count=hint.true_count,
        level=coaching.level,
        move=move,
        right_move=hint.right,
        reason=hint.reasons[hint.right],
        mistake=mistake,
        cost=max(values[hint.right] - values[move], 0) * hint.bet if mistake else 0.0,
        regret=(max(values.values()) - values[move]) * hint.bet,
    )


def grade_bet(right: BetHint, bet: int, edge: float, true_count: float, level: str) -> Grade:
    made, wanted = (f"bet {amount:,}" if amount else "sit out" for amount in (bet, right.amount))
    cost = max((right.amount - bet) * edge, 0)
    return Grade(
        "bet", "the bet", "", true_count, level, made, wanted, right.reason, made != wanted, cost
    )


_COSTLIEST = 3


class Review:
    """Skill is what the bets and moves were worth: each bet times its edge, less the regret."""

    def __init__(self) -> None:
        self.rounds = self.decisions = self.mistakes = 0
        self.result, self.skill, self.cost = Decimal(0), 0.0, 0.0
        self.costliest: list[Grade] = []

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

    def add_decisions(self, grades: Sequence[Grade]) -> None:
        mistakes = [grade for grade in grades if grade.mistake]
        self.decisions += len(grades)
        self.mistakes += len(mistakes)
        self.cost += sum(grade.cost for grade in mistakes)
        self.costliest = sorted(self.costliest + mistakes, key=lambda v: -v.cost)[:_COSTLIEST]
