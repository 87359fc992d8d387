"""Betting systems: when to leave a casino, and progressions of the bet.

The command line's parser imports this module, so it must not load Numba.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from bjenv import checks
from bjenv.checks import InputError
from bjenv.game.money import MAX_BANKROLL

_MAX_ROUNDS = 100_000  # of a trip with a system, as each of its rounds is played singly


class _Progression(NamedTuple):
    next_bet: Callable[[list[int]], int]  # the rung above these, in smallest bets
    after_loss: Callable[[int], int]  # the next rung, given this one; a push changes nothing
    after_win: Callable[[int], int]


PROGRESSIONS = {
    "martingale": _Progression(lambda bets: 2 * bets[-1], lambda n: n + 1, lambda n: 0),
    "paroli": _Progression(lambda bets: 2 * bets[-1], lambda n: 0, lambda n: (n + 1) % 3),
    "dalembert": _Progression(lambda bets: bets[-1] + 1, lambda n: n + 1, lambda n: n - 1),
    "fibonacci": _Progression(lambda bets: sum(bets[-2:]), lambda n: n + 1, lambda n: n - 2),
}


@dataclass(frozen=True)
class BettingSystem:
    """The options of `Evaluation.trip`. With none, the agent's own bets are played to the end."""

    stop_loss: float | None = None
    win_goal: float | None = None
    progression: str | None = None
    max_bet: int | None = None

    def __post_init__(self) -> None:
        for name in ("stop_loss", "win_goal"):
            if getattr(self, name) is not None:
                checks.hundredths(name, getattr(self, name), 1, MAX_BANKROLL)
        if self.progression is not None:
            checks.one_of("progression", self.progression, PROGRESSIONS)
        elif self.max_bet is not None:
            raise InputError("the largest bet is a progression's cap, so it needs a progression")

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def ladder(self, min_bet: int, rounds: int) -> list[tuple[int, int, int]]:
        """Return each rung's bet, and the rungs after a loss and a win, for a trip of this length.

        There are none without a progression. A trip that the system cannot be used on is refused.
        """
        if self and rounds > _MAX_ROUNDS:
            raise InputError(f"a trip with a betting system has at most {_MAX_ROUNDS:,} rounds")
        if self.progression is None:
            return []
        cap = MAX_BANKROLL if self.max_bet is None else self.max_bet
        checks.integer("the largest bet", cap, min_bet)
        (next_bet, *moves), units = PROGRESSIONS[self.progression], [1]
        while len(units) < 3 or (len(units) < rounds and units[-1] * min_bet < cap):
            units.append(next_bet(units))
        top = len(units) - 1
        after_loss, after_win = ([min(max(f(n), 0), top) for n in range(top + 1)] for f in moves)
        return list(zip((min(n * min_bet, cap) for n in units), after_loss, after_win, strict=True))
