"""An evaluation's statistics as text and tables, for the terminal and for HTML reports."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from agents import Difference, Evaluation, Trip
from agents.evaluation.systems import BettingSystem
from agents.planning.advisor_gap import AdvisorGap
from bjenv import Rules
from bjenv.game.money import format_bets
from bjenv.game.rules import RULE_SPECS, describe_rules
from bjenv.solver.values import edge_off_the_top
from bjenv.tasks import task_id

_Rows = list[list[str]]
_Table = tuple[list[str], _Rows]  # the headings and the rows
_TRAINING_REWARDS = {
    "plain": "plain rewards",
    "luck-free": "luck-free rewards",
    "shaped": "rewards that were shaped by optimal values",
}


@dataclass(frozen=True)
class MoneyOptions:
    """The player's bankroll and pace, which turn results per round into hourly figures and risk."""

    bankroll: int = 1000
    rounds_per_hour: int = 100
    hours: float | None = None  # the length of a trip
    risk: float | None = None  # a risk of ruin, for which the bankroll is wanted
    system: BettingSystem = BettingSystem()  # noqa: RUF009  # for the trip

    def hourly(self, per_round: float, *, signed: bool = False) -> str:
        return format(per_round * self.rounds_per_hour, "+,.2f" if signed else ",.2f")


def comparison_rows(results: Sequence[Evaluation], money: MoneyOptions, baseline: str) -> _Rows:
    """Return a row for each statistic, with its name and then a cell for each result.

    `baseline` is the name of the agent that the results' differences are measured against.
    """
    rows = [["Rounds", *(f"{r.rounds:,}" for r in results)]]
    statistics = [("Task return", task_return_text)] if results[0].task else []
    for name, to_text in (
        *statistics,
        ("Flat-bet return", flat_return_text),
        ("Won per round", mean_text),
        ("SCORE", score_text),
    ):
        rows.append([name, *map(to_text, results)])
        if any(r.difference for r in results):
            differences = (to_text(r.difference) if r.difference else "" for r in results)
            rows.append([f"  against {baseline}", *differences])
    for number in range(len(results[0].by_table)):
        cells = (task_return_text(r.by_table[number]) for r in results)
        rows.append([f"Return at table {number + 1}", *cells])
    rows += [
        *(
            [f"Rounds {outcome}", *(_outcome_text(r, outcome) for r in results)]
            for outcome in results[0].outcomes
        ),
        ["Std. deviation", *(f"{r.stdev:.3f}" for r in results)],
        ["Average bet", *(f"{r.average_bet:.3f}" for r in results)],
        ["N0 (rounds)", *(f"{r.n0:,.0f}" if math.isfinite(r.n0) else "never" for r in results)],
        ["Regret", *map(regret_text, results)],
        *money_rows(results, money),
    ]
    if episodes := len(results[0].final_chips):
        rows.append([f"Ruined, of {episodes:,}", *map(_measured_ruin, results)])
        means = (_with_error(r.final_chips_mean or 0, r.final_chips_stderr, 1) for r in results)
        rows.append(["Final chips, mean", *(mean.removeprefix("+") for mean in means)])
        for percentile in (5, 50, 95):
            cells = (f"{np.percentile(r.final_chips, percentile):,.1f}" for r in results)
            rows.append([f"Final chips, {percentile}th percentile", *cells])
    if any(r.prompts is not None for r in results):
        rows.append(["Prompts", *("" if r.prompts is None else f"{r.prompts:,}" for r in results)])
        shares = (r.unreadable_share for r in results)
        rows.append(["Unreadable replies", *("" if s is None else f"{s:.1%}" for s in shares)])
    if any(r.illegal_actions for r in results):
        rows.append(["Illegal actions", *(f"{r.illegal_actions:,}" for r in results)])
    return rows


def money_rows(results: Sequence[Evaluation], money: MoneyOptions) -> _Rows:
    pace = money.rounds_per_hour
    bankroll = money.bankroll

    def winnings(result: Evaluation) -> str:
        error = max(result.stderr * pace, 0.01)  # a smaller error would show as 0
        return f"{money.hourly(result.mean, signed=True)} ± {error:,.2f}"

    return [
        [f"Won per hour ({pace:,} rounds)", *map(winnings, results)],
        ["Std. deviation per hour", *(f"{r.stdev * math.sqrt(pace):,.1f}" for r in results)],
        ["N0 (hours)", *(f"{r.n0 / pace:,.0f}" if r.mean > 0 else "never" for r in results)],
        ["Rounds played", *(f"{r.played_share:.1%}" for r in results)],
        [f"Risk of ruin from {bankroll:,}", *(f"{r.risk_of_ruin(bankroll):.1%}" for r in results)],
        *_risk_rows(results, money.risk),
    ]


def trip_table(results: Sequence[Evaluation], money: MoneyOptions) -> _Table:
    """Return how each agent's trips end. With a betting system, they are shown without it too."""
    headings, trips = [f"Trips of {money.hours:g} hours from {money.bankroll:,}"], []
    for result in results:
        headings += [result.agent, "with the system"] if money.system else [result.agent]
        for system in [{}, vars(money.system)] if money.system else [{}]:
            trips.append(result.trip(money.bankroll, **system))

    def edge(trip: Trip) -> str:
        percent = 100 / (trip.wagered or math.inf)
        return _with_error(trip.mean * percent, trip.mean_stderr * percent, 2, "%")

    rows = [["Leaves ahead", *(f"{trip.ahead:.1%}" for trip in trips)]]
    if money.system.win_goal:
        rows.append(
            ["Reaches the goal", *("" if t.goal is None else f"{t.goal:.1%}" for t in trips)]
        )
    return headings, [
        *rows,
        ["Goes broke", *(f"{trip.ruin:.1%}" for trip in trips)],
        ["Mean result", *(_with_error(trip.mean, trip.mean_stderr, 2) for trip in trips)],
        ["Mean total of the bets", *(f"{trip.wagered:,.0f}" for trip in trips)],
        ["Result, as a share of that", *map(edge, trips)],
    ]


def system_text(system: BettingSystem) -> str:
    """Describe a betting system and what it cannot do, or return "" if there is none."""
    parts = {
        "{}": system.progression,
        "bets up to {:,}": system.max_bet,
        "a stop-loss of {:,}": system.stop_loss,
        "a win goal of {:,}": system.win_goal,
    }
    described = ", ".join(text.format(value) for text, value in parts.items() if value)
    return described and (
        f"The system: {described}. It changes how often you leave ahead, and how much you bet, but "
        "not the edge on a chip that is bet. That is lower only where you are too short of chips "
        "to double or split, or no longer bet by the count."
    )


def _risk_rows(results: Sequence[Evaluation], risk: float | None) -> _Rows:
    """Return the row that `--risk` asks for, if it does."""
    if not risk:
        return []
    return [[f"Bankroll for {100 * risk:.3g}% risk", *(_bankroll_text(r, risk) for r in results)]]


def sweep_table(results: Sequence[Evaluation], money: MoneyOptions) -> _Table:
    swept = swept_rule_names(results)
    risks = _risk_rows(results, money.risk)
    if money.hours:
        trips = [r.trip(money.bankroll, **vars(money.system)) for r in results]
        risks.append([f"Ruin in {money.hours:g} hours", *(f"{t.ruin:.1%}" for t in trips)])
        if money.system:
            risks.append(["Leaves ahead", *(f"{t.ahead:.1%}" for t in trips)])
            risks.append(["Mean result", *(_with_error(t.mean, t.mean_stderr, 2) for t in trips)])
    if results[0].final_chips:
        risks.append(["Ruined", *map(_measured_ruin, results)])
    headings = [*swept, "Off the top", "Agent", "Flat-bet return", "SCORE", "Regret", "Per hour"]
    headings += ["Won, pushed, lost %", *(risk[0] for risk in risks)]
    rows = []
    for column, r in enumerate(results, 1):
        table = [*(str(getattr(r.rules, name)) for name in swept), f"{r.edge_off_the_top:+.3%}"]
        hourly = money.hourly(r.mean, signed=True)
        row = [*table, r.agent, flat_return_text(r), score_text(r), regret_text(r), hourly]
        row.append(" ".join(f"{100 * share:.1f}" for share in r.outcomes.values()))
        rows.append(row + [risk[column] for risk in risks])
        if r.difference:
            row = [""] * len(table) + ["against the first"]
            row += [flat_return_text(r.difference), score_text(r.difference)]
            rows.append(row + [""] * (len(headings) - len(row)))
    return headings, rows


def swept_rule_names(results: Sequence[Evaluation]) -> list[str]:
    return [name for name in RULE_SPECS if len({getattr(r.rules, name) for r in results}) > 1]


def advisor_gap_text(result: Evaluation, gap: AdvisorGap, money: MoneyOptions) -> str:
    advisor_wins = money.hourly(gap.advisor_mean, signed=True)
    total_gap = money.hourly(gap.advisor_mean - result.mean)
    keeps = ""
    if result.mean > 0:
        keeps = f"keeps about {result.mean / gap.advisor_mean:.0%} of those winnings, and "
    return (
        f"With the same bet limits and no more variance, the advisor would win about "
        f"{advisor_wins} an hour. So {result.agent} {keeps}gives up {total_gap} an hour, "
        f"of which {money.hourly(gap.move_cost)} is due to its moves."
    )


def costliest_moves_table(gap: AdvisorGap, money: MoneyOptions) -> _Table:
    rows = [[c.hand, c.move, c.advisor_move, money.hourly(c.cost)] for c in gap.costliest]
    return ["Costliest differences", "Your move", "Advisor's, in some shoes", "Per hour"], rows


def advisor_gap_dict(result: Evaluation, gap: AdvisorGap, money: MoneyOptions) -> dict[str, Any]:
    pace = money.rounds_per_hour
    return {
        "advisor_per_hour": gap.advisor_mean * pace,
        "given_up_per_hour": (gap.advisor_mean - result.mean) * pace,
        "by_moves_per_hour": gap.move_cost * pace,
        "costliest": [
            {"hand": c.hand, "move": c.move, "advisor": c.advisor_move, "per_hour": c.cost * pace}
            for c in gap.costliest
        ],
    }


def task_return_text(result: Evaluation | Difference) -> str:
    assert result.task_return is not None
    error = result.task_return_stderr
    # The tasks' returns differ in size by a factor of thousands, so the error sets the precision.
    decimals = min(max(1 - math.floor(math.log10(error)), 1), 7) if error else 5
    return _with_error(result.task_return, error, decimals)


def flat_return_text(result: Evaluation | Difference) -> str:
    error = None if result.flat_stderr is None else 100 * result.flat_stderr
    return _with_error(100 * result.flat_mean, error, decimals=3, unit="%")


def mean_text(result: Evaluation | Difference) -> str:
    return _with_error(result.mean, result.stderr, decimals=5)


def score_text(result: Evaluation | Difference) -> str:
    """Format the SCORE, with its standard error. Only a difference gets a plus sign."""
    decimals = 1 if abs(result.score) < 1000 else 0
    text = _with_error(result.score, result.score_stderr, decimals)
    return text if isinstance(result, Difference) else text.removeprefix("+")


def regret_text(result: Evaluation) -> str:
    if result.regret is None:
        return "not measured"
    decimals = 5 if result.regret < 1e-4 else 3
    error = "?" if result.regret_stderr is None else f"{100 * result.regret_stderr:.{decimals}f}"
    return f"{result.regret:.{decimals}%} ± {error}"


def method_text(results: Sequence[Evaluation]) -> str:
    """Say how the means were measured, what trained the agents, and which saw more than a task."""
    luck = "include" if results[0].raw else "are free of"
    text = f"Means {luck} the cards' luck; ± is one standard error.{rewards_text(results)}"
    names = ", ".join(result.agent for result in results if result.privileged)
    return f"{text} {names} observed more than the task shows." if names else text


def played_tables(result: Evaluation) -> tuple[Rules, ...]:
    """Return the rules of each table that was played. Only the transfer task has more than one."""
    return tuple(each.rules for each in (result, *result.by_table) if each.rules)


def rules_text(result: Evaluation) -> str:
    task = f"Task: {task_id(result.task)}. " if result.task else ""
    tables = played_tables(result)
    if len(tables) > 1:
        listed = "".join(f"\n{n}. {describe_rules(rules)}." for n, rules in enumerate(tables, 1))
        return f"{task}Its held-out tables, with as many shoes of each:{listed}"
    return f"{task}Rules: {describe_rules(tables[0])}."


def rewards_text(results: Sequence[Evaluation]) -> str:
    """Return a sentence on each kind of reward that trained an agent, each after a space."""
    sentences = []
    for kind, words in _TRAINING_REWARDS.items():
        if names := dict.fromkeys(r.agent for r in results if r.training_rewards == kind):
            sentences.append(f" {', '.join(names)} learned from {words}.")
    return "".join(sentences)


def verdict_text(trained: Evaluation, counter: Evaluation, advisor: Evaluation) -> str:

    def outcome(result: Evaluation) -> str:
        amount = _with_error(100 * abs(result.mean), 100 * result.stderr, 2).removeprefix("+")
        return f"{'wins' if result.mean >= 0 else 'loses'} {amount}"

    return (
        f"In 100 rounds with bets of {format_bets(trained.bets)}, {trained.agent} "
        f"{outcome(trained)} chips on average, where the card counter hilo {outcome(counter)} "
        f"and the shipped advisor {outcome(advisor)}."
    )


def other_players_text(result: Evaluation) -> str:
    """Return a sentence on the other players, with a leading space, or "" if there are none."""
    players = "one other player" if result.others == 1 else f"{result.others} other players"
    return f" With {players}." if result.others else ""


def off_the_top_text(*tables: Rules) -> str:
    edges = ", ".join(f"{edge_off_the_top(rules):+.3%}" for rules in tables)
    return f"Exact edge off the top, with best play: {edges}."


def _outcome_text(result: Evaluation, outcome: str) -> str:
    share, played = result.outcomes[outcome], result.rounds * result.played_share
    error = math.sqrt(share * (1 - share) / (played or 1))
    return _with_error(100 * share, 100 * error, decimals=2, unit="%").removeprefix("+")


def _bankroll_text(result: Evaluation, risk: float) -> str:
    """Format the bankroll for a risk. Nearly all of its error is that of the mean win."""
    if result.mean <= 0:
        return "none is enough"
    bankroll = result.bankroll_for_risk(risk)
    return f"{bankroll:,.0f} ± {max(bankroll * result.stderr / result.mean, 1):,.0f}"


def _measured_ruin(result: Evaluation) -> str:
    return f"{result.ruin or 0:.1%} ± {100 * (result.ruin_stderr or 0):.1f}"


def _with_error(value: float, error: float | None, decimals: int, unit: str = "") -> str:
    """Format "value ± error", with up to two more decimals if the error would show as 0."""
    if error:
        needed = -math.floor(math.log10(error))
        decimals = min(max(decimals, needed), decimals + 2)
    error_text = "?" if error is None else f"{error:,.{decimals}f}"
    return f"{value:+,.{decimals}f}{unit} ± {error_text}"
