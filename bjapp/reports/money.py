"""An evaluation in a player's own money, and by the hour."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from agents import Evaluation
from agents.planning.shortfall import Shortfall


@dataclass(frozen=True)
class Purse:
    bankroll: int = 1000
    rounds_per_hour: int = 100
    hours: float | None = None  # of a trip

    def hourly(self, amount: float, signed: bool = True) -> str:
        """Of an amount for each round."""
        return format(amount * self.rounds_per_hour, "+,.2f" if signed else ",.2f")


def money_lines(results: Sequence[Evaluation], purse: Purse) -> list[list[str]]:
    """A line for each figure: its name, and a cell for each result."""
    pace, bankroll = purse.rounds_per_hour, purse.bankroll

    def winnings(result: Evaluation) -> str:
        return f"{purse.hourly(result.mean)} ± {max(result.stderr * pace, 0.01):,.2f}"

    lines = {
        f"Winnings an hour ({pace:,} rounds)": map(winnings, results),
        "Std. deviation an hour": (f"{r.stdev * math.sqrt(pace):,.1f}" for r in results),
        "N0 (hours)": (f"{r.n0 / pace:,.0f}" if r.mean > 0 else "never" for r in results),
        "Rounds played": (f"{r.played_share:.1%}" for r in results),
        f"Ruin ever, from {bankroll:,}": (f"{r.risk_of_ruin(bankroll):.1%}" for r in results),
    }
    if purse.hours:
        lines[f"Ruin in {purse.hours:g} hours"] = (f"{r.trip_ruin(bankroll):.1%}" for r in results)
    return [[name, *cells] for name, cells in lines.items()]


def shortfall_text(result: Evaluation, short: Shortfall, purse: Purse) -> str:
    advisor = purse.hourly(short.advisors_mean)
    gap, moves = (purse.hourly(x, False) for x in (short.advisors_mean - result.mean, short.moves))
    keeps = ""
    if result.mean > 0:
        keeps = f"keeps about {result.mean / short.advisors_mean:.0%} of its winnings, and "
    return (
        f"Within the same limits and swings, the advisor would make about {advisor} an hour. "
        f"So {result.agent} {keeps}gives up {gap} an hour, {moves} of that by its moves."
    )


def costliest_table(short: Shortfall, purse: Purse) -> tuple[list[str], list[list[str]]]:
    """The headings, and the lines."""
    lines = [
        [c.hand, c.move, c.advisors_move, purse.hourly(c.cost, False)] for c in short.costliest
    ]
    return ["Costliest differences", "Yours", "The advisor's, at times", "An hour"], lines


def shortfall_dict(result: Evaluation, short: Shortfall, purse: Purse) -> dict[str, Any]:
    pace = purse.rounds_per_hour
    return {
        "advisor_per_hour": short.advisors_mean * pace,
        "given_up_per_hour": (short.advisors_mean - result.mean) * pace,
        "by_moves_per_hour": short.moves * pace,
        "costliest": [
            {"hand": c.hand, "move": c.move, "advisor": c.advisors_move, "per_hour": c.cost * pace}
            for c in short.costliest
        ],
    }
