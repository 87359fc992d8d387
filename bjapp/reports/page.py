"""The HTML report of an evaluation, a sweep or a training run.

A report is one self-contained file, rendered from page.html with Matplotlib's plots embedded.
"""

import base64
import contextlib
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

import agents
from agents import Agent, Evaluation, TrainedAgent
from agents.evaluation.results import trip_model
from agents.planning.advisor_gap import AdvisorGap
from agents.policies.agent import NeedsHistoryError
from agents.storage.files import write_atomically
from agents.storage.schema import CurvePoint
from bjapp.reports import charts, figures
from bjapp.reports.figures import MoneyOptions
from bjenv.game.money import format_bets
from bjenv.game.rules import describe_rules

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_MARKERS = "osD^vPX"
_SAMPLE_PATHS = 20  # the number of single bankroll paths drawn over the percentile bands


def write_report(
    path: Path,
    runs: Sequence[tuple[Sequence[Agent], Sequence[Evaluation]]],
    money: MoneyOptions,
    advisor_gaps: Mapping[int, AdvisorGap] = {},
    verdict: str = "",
) -> None:
    """Write a report on the agents and their results for each rule set. Several make a sweep.

    `advisor_gaps` is by the agent's index, and a `verdict` opens a training run's report.
    """
    policies, results = runs[0]
    first = results[0]
    tables = figures.played_tables(first)
    context: dict[str, Any] = {
        "first": first,
        "rules": figures.rules_text(first),
        "bets": format_bets(first.bets),
        "verdict": verdict,
        "method": f"{figures.other_players_text(first)} {figures.method_text(results)}",
        "system": figures.system_text(money.system),
        "off_the_top": figures.off_the_top_text(*tables),
        "card_rules": describe_rules(tables[0]) if len(tables) > 1 else None,
    }
    if len(runs) > 1:
        all_results = [result for _, run_results in runs for result in run_results]
        context |= {
            "sweep": figures.sweep_table(all_results, money),
            "sweep_plot": _plot_sweep(all_results),
        }
    else:
        # A learning curve is measured at the training tables, which are not the held-out ones.
        baseline = results[-1] if len(tables) == 1 else None
        cards = []
        for agent in policies:
            with contextlib.suppress(NeedsHistoryError):
                cards.append(charts.strategy_card(agent))
        context |= {
            "results": results,
            "comparison": figures.comparison_rows(results, money, first.agent),
            "learning_curves": {
                agent.name: _plot_learning_curve(agent.curve, baseline)
                for agent in policies
                if isinstance(agent, TrainedAgent)
                and agent.curve
                and (verdict or agent.name not in agents.NAMES)
            },
            "advisor_gaps": [
                (
                    figures.advisor_gap_text(results[index], gap, money),
                    figures.costliest_moves_table(gap, money),
                )
                for index, gap in advisor_gaps.items()
            ],
            "true_count_plot": _plot_by_true_count(results),
            "bankroll_plot": _plot_bankrolls(results, money),
            "has_trips": trip_model(first) is not None,
            "trip_table": money.hours and figures.trip_table(results, money),
            "bankroll": money.bankroll,
            "cards": cards,
            "up_names": charts.UP_NAMES,
        }
    source = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    write_atomically(path, template.render(context).encode(errors="replace"))


def _plot_by_true_count(results: Sequence[Evaluation]) -> str:
    figure, (edge_axes, bet_axes) = _new_figure(2)
    for index, result in enumerate(results):
        style = _line_style(index, result.agent)
        bins = result.by_true_count
        played = [b for b in bins if b.average_bet]
        edges = [100 * b.edge for b in played]
        errors = [100 * b.stderr for b in played]
        edge_axes.errorbar([b.true_count for b in played], edges, errors, **style)
        bet_axes.errorbar([b.true_count for b in bins], [b.average_bet for b in bins], **style)
    edge_axes.axhline(0, color="#444", linewidth=0.8)
    xlabel = "True count before the deal, rounded down and clipped to ±10"
    for axes, ylabel in ((edge_axes, "Edge (% of the bet)"), (bet_axes, "Average bet")):
        axes.set(xlabel=xlabel, ylabel=ylabel)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _to_data_url(figure, legend_on=edge_axes)


def _plot_bankrolls(results: Sequence[Evaluation], money: MoneyOptions) -> str:
    """Plot each agent's bankroll over trips if they were simulated, or else its total winnings."""
    figure, panels = _new_figure(len(results), sharey=True)
    for index, (axes, result) in enumerate(zip(panels, results, strict=True)):
        if trips := trip_model(result):
            _, rounds, paths = trips.simulate(money.bankroll, money.system)  # paths: [trip, time]
            x = rounds / money.rounds_per_hour
            xlabel, ylabel = "Hours", "Bankroll"
        else:
            paths = np.pad(np.array(result.paths), [(0, 0), (1, 0)])  # each path starts at 0
            x = np.linspace(0, result.path_rounds, paths.shape[1])
            xlabel, ylabel = "Rounds", "Won"
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        colour = _COLOURS[index % len(_COLOURS)]
        for band in ([5, 95], [25, 75]):
            low, high = np.percentile(paths, band, axis=0)
            axes.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)
        axes.plot(x, paths[:_SAMPLE_PATHS].T, color=colour, alpha=0.3, linewidth=0.6)
        axes.plot(x, np.median(paths, axis=0), color=colour, linewidth=2.2)
        axes.axhline(paths[0, 0], color="#444", linewidth=0.8)
        axes.set_title(_escape_label(result.agent))
        axes.set(xlabel=xlabel, ylabel=ylabel if index == 0 else "")
        axes.yaxis.set_major_formatter("{x:,.0f}")
    return _to_data_url(figure)


def _plot_learning_curve(curve: Sequence[CurvePoint], baseline: Evaluation | None) -> str:
    figure, (full_axes, late_axes) = _new_figure(2)
    for axes, points in ((full_axes, curve), (late_axes, curve[len(curve) // 2 :])):
        means = [100 * p.mean for p in points]
        errors = [100 * p.stderr for p in points]
        axes.errorbar([p.rounds for p in points], means, errors, **_line_style(0, "the learner"))
        if baseline:
            axes.axhline(100 * baseline.flat_mean, color=_COLOURS[1], ls="--", label=baseline.agent)
        axes.set(xlabel="Rounds of training", ylabel="Flat-bet return (%)")
    full_axes.set(xscale="log", title="The whole run")
    late_axes.set(title="The later stages")
    late_axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    return _to_data_url(figure, legend_on=full_axes)


def _plot_sweep(results: Sequence[Evaluation]) -> str:
    """Plot against the first swept rule, with a line for each agent and value of the others."""
    x_rule, *other_rules = figures.swept_rule_names(results)
    lines: dict[str, list[Evaluation]] = {}
    for result in results:
        settings = [f"{name} {getattr(result.rules, name)}" for name in other_rules]
        lines.setdefault(", ".join([result.agent, *settings]), []).append(result)
    figure, (return_axes, score_axes) = _new_figure(2)
    for index, (label, line) in enumerate(lines.items()):
        style = _line_style(index, label)
        line.sort(key=lambda result: getattr(result.rules, x_rule))
        values = [getattr(result.rules, x_rule) for result in line]
        x = [str(value) if isinstance(value, bool) else value for value in values]
        returns = [100 * r.flat_mean for r in line]
        return_axes.errorbar(x, returns, [100 * r.flat_stderr for r in line], **style)
        score_axes.errorbar(x, [r.score for r in line], [r.score_stderr for r in line], **style)
    return_axes.set(xlabel=x_rule, ylabel="Flat-bet return (%)")
    score_axes.set(xlabel=x_rule, ylabel="SCORE")
    return _to_data_url(figure, legend_on=score_axes)


def _new_figure(columns: int, sharey: bool = False) -> tuple[Figure, list[Axes]]:
    figure = Figure((11, 3.8), layout="constrained")
    panels = list(figure.subplots(1, columns, sharey=sharey, squeeze=False)[0])
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#e6e6e6")
        axes.set_axisbelow(True)
    return figure, panels


def _line_style(index: int, label: str) -> dict[str, Any]:
    """Return a line's options. When the colours repeat, they are paired with other markers."""
    cycle, colour_index = divmod(index, len(_COLOURS))
    marker = _MARKERS[(index + cycle) % len(_MARKERS)]
    label = _escape_label(label)
    return {"color": _COLOURS[colour_index], "marker": marker, "markersize": 4, "label": label}


def _escape_label(text: str) -> str:
    """Stop Matplotlib from reading $...$ as mathematics, or hiding a label that starts with _."""
    escaped = text.replace("$", r"\$")
    return f" {escaped}" if text.startswith("_") else escaped


def _to_data_url(figure: Figure, legend_on: Axes | None = None) -> str:
    if legend_on:
        legend_on.legend(frameon=False, fontsize="small")
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
