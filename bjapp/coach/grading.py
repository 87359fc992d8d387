"""The coach's hints, the grades of a player's choices, and the review of a session."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

from bjapp.coach.reasons import HandAnalysis
from bjapp.coach.settings import Coaching

# At the built-in levels, a move is a mistake if it loses more than this share of the bet.
NEGLIGIBLE_COST = 0.001
# The tolerance is wider for a move that the coach suggested.
_SUGGESTION_TOLERANCE = 0.02
_MAX_COSTLIEST = 3


@dataclass(frozen=True)
class Decision:
    """A choice that a player faces."""

    coaching: Coaching
    cell: str  # such as "hard 16 v 10", "insurance" or "bet"
    item: str | None  # the drill item under which a mistake is practised; a bet has none
    situation: str  # the cell as this player is shown it; a beginner gets the cards
    cards: str
    true_count: float


@dataclass(frozen=True)
class Hint(Decision):
    """The coach's advice on a move, based only on the cards that the player has seen.

    For a player who is not shown the count, `shown_values`, `analysis` and the figures in the
    explanations are those of a full shoe.
    """

    bet: int  # the initial bet
    hint_agent: str
    suggestion: str  # the hint agent's move
    right_move: str  # the reference agent's move
    reasons: Mapping[str, str]  # the explanations of those two moves, by move
    reason: str  # the one to show with the suggestion
    values: Mapping[str, float]  # the exact expected win per unit bet of each legal move
    shown_values: Mapping[str, float]
    analysis: HandAnalysis | None  # None for insurance

    @property
    def overruled(self) -> bool:
        """Whether following the suggestion would be graded as a mistake."""
        return self.is_mistake(self.suggestion, was_suggested=True)

    @property
    def default(self) -> str:
        """The move that Enter plays."""
        return self.right_move if self.overruled else self.suggestion

    def is_mistake(self, move: str, was_suggested: bool) -> bool:
        """A strategy file allows only its move. A built-in level allows any nearly as good."""
        if self.coaching.strategy_file:
            return move != self.right_move
        tolerance = _SUGGESTION_TOLERANCE if was_suggested else NEGLIGIBLE_COST
        return self.values[self.right_move] - self.values[move] > tolerance


@dataclass(frozen=True)
class BetHint:
    hint_agent: str
    amount: int
    reason: str


@dataclass(frozen=True)
class Grade:
    decision: Decision
    move: str
    right_move: str
    reason: str
    mistake: bool
    cost: float  # the expected loss in chips, against the right move
    regret: float = 0.0  # the expected loss in chips, against perfect play


class Review:
    """One player's totals for a session, with the result divided into skill and luck.

    Skill is the expected result: each bet times the shoe's edge, less the regret of each move.
    """

    def __init__(self) -> None:
        self.rounds = self.decisions = self.mistakes = 0
        self.quizzes = self.quizzes_right = 0
        self.result = Decimal(0)
        self.skill = self.cost = 0.0
        self.costliest: list[Grade] = []

    @property
    def luck(self) -> float:
        return float(self.result) - self.skill

    @property
    def accuracy(self) -> float | None:
        return 1 - self.mistakes / self.decisions if self.decisions else None

    def costliest_for(self, coaching: Coaching) -> list[Grade]:
        """Return the costliest mistakes. A beginner gets none that were explained in jargon."""
        return [g for g in self.costliest if g.decision.coaching.beginner or not coaching.beginner]

    def add_round(self, won: Decimal, expected: float) -> None:
        self.rounds += 1
        self.result += won
        self.skill += expected

    def add_decisions(self, grades: Sequence[Grade]) -> None:
        mistakes = [grade for grade in grades if grade.mistake]
        self.decisions += len(grades)
        self.mistakes += len(mistakes)
        self.cost += sum(grade.cost for grade in mistakes)
        by_cost = sorted(self.costliest + mistakes, key=lambda grade: -grade.cost)
        self.costliest = by_cost[:_MAX_COSTLIEST]


def grade_move(hint: Hint, move: str) -> Grade:
    values = hint.values
    was_suggested = move == hint.suggestion and hint.coaching.hints == "before"
    mistake = hint.is_mistake(move, was_suggested)
    return Grade(
        decision=hint,
        move=move,
        right_move=hint.right_move,
        reason=hint.reasons[hint.right_move],
        mistake=mistake,
        cost=max(values[hint.right_move] - values[move], 0) * hint.bet if mistake else 0.0,
        regret=(max(values.values()) - values[move]) * hint.bet,
    )


def grade_bet(
    reference: BetHint, bet: int, edge: float, true_count: float, coaching: Coaching
) -> Grade:
    decision = Decision(coaching, "bet", None, "the bet", "", true_count)
    move, right_move = (f"bet {each:,}" if each else "sit out" for each in (bet, reference.amount))
    cost = max((reference.amount - bet) * edge, 0)
    return Grade(decision, move, right_move, reference.reason, bet != reference.amount, cost)
