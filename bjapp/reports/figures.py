"""An evaluation in a player's own money, and by the hour.

An evaluation's figures as text, for the terminal and for reports.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from agents import Difference, Evaluation
from agents.planning.advisor_gap import AdvisorGap
from bjenv import Rules
from bjenv.game.rules import RULE_SPECS
from bjenv.solver.values import edge_off_the_top


@dataclass(frozen=True)
class MoneyOptions:
    bankroll: int = 1000
    rounds_per_hour: int = 100
    hours: float | None = None  # of a trip

    def hourly(self, amount: float, signed: bool = True) -> str:
        """Of an amount for each round."""
        return format(amount * self.rounds_per_hour, "+,.2f" if signed else ",.2f")


def money_lines(results: Sequence[Evaluation], money_options: MoneyOptions) -> list[list[str]]:
    """A line for each figure: its name, and a cell for each result."""
    pace, bankroll = money_options.rounds_per_hour, money_options.bankroll

    def winnings(result: Evaluation) -> str:
        return f"{money_options.hourly(result.mean)} ± {max(result.stderr * pace, 0.01):,.2f}"

    lines = {
        f"Winnings an hour ({pace:,} rounds)": map(winnings, results),
        "Std. deviation an hour": (f"{r.stdev * math.sqrt(pace):,.1f}" for r in results),
        "N0 (hours)": (f"{r.n0 / pace:,.0f}" if r.mean > 0 else "never" for r in results),
        "Rounds played": (f"{r.played_share:.1%}" for r in results),
        f"Ruin ever, from {bankroll:,}": (f"{r.risk_of_ruin(bankroll):.1%}" for r in results),
    }
    if money_options.hours:
        lines[f"Ruin in {money_options.hours:g} hours"] = (
            f"{r.trip_ruin(bankroll):.1%}" for r in results
        )
    return [[name, *cells] for name, cells in lines.items()]


def advisor_gap_text(result: Evaluation, short: AdvisorGap, money_options: MoneyOptions) -> str:
    advisor = money_options.hourly(short.advisor_mean)
    gap, moves = (
        money_options.hourly(x, False) for x in (short.advisor_mean - result.mean, short.moves)
    )
    keeps = ""
    if result.mean > 0:
        keeps = f"keeps about {result.mean / short.advisor_mean:.0%} of its winnings, and "
    return (
        f"Within the same limits and swings, the advisor would make about {advisor} an hour. "
        f"So {result.agent} {keeps}gives up {gap} an hour, {moves} of that by its moves."
    )


def costliest_table(
    short: AdvisorGap, money_options: MoneyOptions
) -> tuple[list[str], list[list[str]]]:
    """The headings, and the lines."""
    lines = [
        [c.hand, c.move, c.advisor_move, money_options.hourly(c.cost, False)]
        for c in short.costliest
    ]
    return ["Costliest differences", "Yours", "The advisor's, at times", "An hour"], lines


def advisor_gap_dict(
    result: Evaluation, short: AdvisorGap, money_options: MoneyOptions
) -> dict[str, Any]:
    pace = money_options.rounds_per_hour
    return {
        "advisor_per_hour": short.advisor_mean * pace,
        "given_up_per_hour": (short.advisor_mean - result.mean) * pace,
        "by_moves_per_hour": short.moves * pace,
        "costliest": [
            {"hand": c.hand, "move": c.move, "advisor": c.advisor_move, "per_hour": c.cost * pace}
            for c in short.costliest
        ],
    }


def flat(result: Evaluation | Difference) -> str:
    error = None if result.flat_stderr is None else 100 * result.flat_stderr
    return _with_error(100 * result.flat_mean, error, 3, unit="%")


def mean(result: Evaluation | Difference) -> str:
    return _with_error(result.mean, result.stderr, 5)


def score(result: Evaluation | Difference) -> str:
    text = _with_error(result.score, result.score_stderr, 1 if abs(result.score) < 1000 else 0)
    return text if isinstance(result, Difference) else text.removeprefix("+")


def _with_error(value: float, error: float | None, decimals: int, unit: str = "") -> str:
    """With more decimals, up to two, where the error would show as 0."""
    if error:
        decimals = min(max(decimals, -math.floor(math.log10(error))), decimals + 2)
    return f"{value:+,.{decimals}f}{unit} ± " + ("?" if error is None else f"{error:,.{decimals}f}")


def method(result: Evaluation) -> str:
    luck = "Means are plain tallies" if result.raw else "Means are free of the cards' luck"
    return f"{luck}; ± is one standard error."


def other_players_text(result: Evaluation) -> str:
    return {0: "", 1: " With one other player."}.get(
        result.others, f" With {result.others} other players."
    )


def off_the_top(rules: Rules) -> str:
    return f"Exact edge off the top, with best play: {edge_off_the_top(rules):+.3%}."


def regret(result: Evaluation) -> str:
    if result.regret is None:
        return "not measured"
    decimals = 5 if result.regret < 1e-4 else 3
    error = "?" if result.regret_stderr is None else f"{100 * result.regret_stderr:.{decimals}f}"
    return f"{result.regret:.{decimals}%} ± {error}"


def ruined(result: Evaluation) -> str:
    return f"{result.ruin or 0:.1%} ± {100 * (result.ruin_stderr or 0):.1f}"


def comparison(
    results: Sequence[Evaluation], money_options: MoneyOptions, first: str
) -> list[list[str]]:
    """A line for each figure: its name, and a cell for each result. `first` is the first agent."""
    lines = [["Rounds", *(f"{r.rounds:,}" for r in results)]]
    for name, text in (("Flat-bet return", flat), ("Won a round", mean), ("SCORE", score)):
        lines.append([name, *map(text, results)])
        if any(r.difference for r in results):
            gaps = (text(r.difference) if r.difference else "" for r in results)
            lines.append([f"  against {first}", *gaps])
    others = {
        "Std. deviation": [f"{r.stdev:.3f}" for r in results],
        "Average bet": [f"{r.average_bet:.3f}" for r in results],
        "N0 (rounds)": [f"{r.n0:,.0f}" if math.isfinite(r.n0) else "never" for r in results],
        "Regret": [regret(r) for r in results],
    }
    others |= {name: cells for name, *cells in money_lines(results, money_options)}
    if results[0].final_chips:
        others[f"Ruined, of {len(results[0].final_chips):,}"] = [ruined(r) for r in results]
        for share in (5, 50, 95):
            chips = (np.percentile(r.final_chips, share) for r in results)
            others[f"Final chips, {share}th percentile"] = [f"{each:,.1f}" for each in chips]
    if any(r.illegal_actions for r in results):
        others["Illegal actions"] = [f"{r.illegal_actions:,}" for r in results]
    return lines + [[name, *cells] for name, cells in others.items()]


def swept_fields(tables: Sequence[Rules]) -> list[str]:
    return [name for name in RULE_SPECS if len({getattr(rules, name) for rules in tables}) > 1]


def sweep_table(
    results: Sequence[Evaluation], money_options: MoneyOptions
) -> tuple[list[str], list[list[str]]]:
    """The headings, and a line for each table and agent."""
    fields = swept_fields([result.rules for result in results])
    headings = [*fields, "Off the top", "Agent", "Flat-bet return", "SCORE", "Regret", "An hour"]
    headings += ["Trip's ruin"] if money_options.hours else []
    headings += ["Ruined"] if results[0].final_chips else []
    lines = []
    for r in results:
        table = [str(getattr(r.rules, name)) for name in fields] + [f"{r.edge_off_the_top:+.3%}"]
        ruin = [ruined(r)] if r.final_chips else []
        ruin += [f"{r.trip_ruin(money_options.bankroll):.1%}"] if money_options.hours else []
        lines.append(
            [*table, r.agent, flat(r), score(r), regret(r), money_options.hourly(r.mean), *ruin]
        )
        if r.difference:
            blank = [""] * len(table)
            gaps = [*blank, "against the first", flat(r.difference), score(r.difference)]
            lines.append(gaps + [""] * (len(headings) - len(gaps)))
    return headings, lines
