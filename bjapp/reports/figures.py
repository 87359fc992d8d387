"""An evaluation's figures as text, for the terminal and for reports."""

import math
from collections.abc import Sequence

from agents import Evaluation
from bjenv import Rules
from bjenv.game.rules import FIELDS


def flat(result: Evaluation) -> str:
    return f"{result.flat_mean:+.3%} ± {100 * result.flat_stderr:.3f}"


def mean(result: Evaluation) -> str:
    return f"{result.mean:+.5f} ± {result.stderr:.5f}"


def score(result: Evaluation) -> str:
    decimals = 1 if abs(result.score) < 1000 else 0
    return f"{result.score:,.{decimals}f} ± {result.score_stderr:,.{decimals}f}"


def regret(result: Evaluation) -> str:
    if result.regret is None:
        return "not measured"
    decimals = 5 if result.regret < 1e-4 else 3
    error = "?" if result.regret_stderr is None else f"{100 * result.regret_stderr:.{decimals}f}"
    return f"{result.regret:.{decimals}%} ± {error}"


def comparison(results: Sequence[Evaluation], bankroll: int) -> dict[str, list[str]]:
    """A line for each figure, with a cell for each result."""
    lines = {
        "Rounds": [f"{r.rounds:,}" for r in results],
        "Flat-bet return": [flat(r) for r in results],
        "Units a round": [mean(r) for r in results],
        "Std. deviation": [f"{r.stdev:.3f}" for r in results],
        "Average bet": [f"{r.average_bet:.3f}" for r in results],
        "SCORE": [score(r) for r in results],
        "N0 (rounds)": [f"{r.n0:,.0f}" if math.isfinite(r.n0) else "never" for r in results],
        f"Ruin, {bankroll:,} units": [f"{r.risk_of_ruin(bankroll):.1%}" for r in results],
        "Regret": [regret(r) for r in results],
    }
    if any(r.illegal_actions for r in results):
        lines["Illegal actions"] = [f"{r.illegal_actions:,}" for r in results]
    return lines


def swept_fields(tables: Sequence[Rules]) -> list[str]:
    return [name for name in FIELDS if len({getattr(rules, name) for rules in tables}) > 1]


def sweep_table(results: Sequence[Evaluation]) -> tuple[list[str], list[list[str]]]:
    """The headings, and a line for each table and agent."""
    fields = swept_fields([result.rules for result in results])
    lines = [
        [*(str(getattr(r.rules, name)) for name in fields), r.agent, flat(r), score(r), regret(r)]
        for r in results
    ]
    return [*fields, "Agent", "Flat-bet return", "SCORE", "Regret"], lines
