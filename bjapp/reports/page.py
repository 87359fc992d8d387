"""One self-contained HTML page for an evaluation, a sweep or a training run.

The reports' figures, drawn by Matplotlib.
"""

import base64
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
from agents.evaluation.results import trips_of
from agents.planning.advisor_gap import AdvisorGap
from agents.policies.external import NeedsHistoryError
from agents.storage.archive import CurvePoint
from agents.storage.files import write_atomically
from bjapp.reports import charts, figures
from bjapp.reports.charts import strategy_card
from bjapp.reports.figures import MoneyOptions, swept_fields
from bjenv.game.money import bets_text
from bjenv.game.rules import describe_rules

_USUAL_PURSE = MoneyOptions()


def write_report(
    path: Path,
    tables: Sequence[tuple[Sequence[Agent], Sequence[Evaluation]]],
    money_options: MoneyOptions = _USUAL_PURSE,
    advisor_gaps: Mapping[int, AdvisorGap] = {},
    trained: bool = False,
) -> None:
    """`shortfalls` go by the agent's place. `trained` says that it closes a training run."""
    players, results = tables[0]
    first = results[0]
    parts: dict[str, Any] = {
        "first": first,
        "rules": describe_rules(first.rules),
        "bets": bets_text(first.bets),
        "trained": trained,
        "method": figures.other_players_text(first) + " " + figures.method(first),
        "off_the_top": figures.off_the_top(first.rules),
    }
    if len(tables) > 1:
        everything = [result for _, each in tables for result in each]
        parts |= {
            "sweep": figures.sweep_table(everything, money_options),
            "sweep_plot": _plot_sweep(everything),
        }
    else:
        parts |= {
            "results": results,
            "comparison": figures.comparison(results, money_options, first.agent),
            "curves": {
                player.name: _plot_learning_curve(player.curve, results[-1])
                for player in players
                if isinstance(player, TrainedAgent)
                and player.curve
                and (trained or player.name not in agents.NAMES)
            },
            "by_count": _plot_by_true_count(results),
            "fans": _plot_bankrolls(results, money_options),
            "trips": trips_of(first) and f"trips from a bankroll of {money_options.bankroll:,}",
            "shortfalls": [
                (
                    figures.advisor_gap_text(results[place], each, money_options),
                    figures.costliest_table(each, money_options),
                )
                for place, each in advisor_gaps.items()
            ],
            "strategies": [chart for player in players if (chart := _strategy(player))],
        }
    source = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    html = template.render(parts, ups=charts.UP_NAMES)
    write_atomically(path, html.encode(errors="replace"))


def _strategy(agent: Agent) -> dict[str, Any] | None:
    try:
        card = strategy_card(agent, None)
    except NeedsHistoryError:
        return None
    return vars(card) | {
        "counting": charts.counting_text(card.strategy.counting, card.rules),
        "plays": charts.play_lines(card.strategy),
        "ramp": charts.ramp_lines(card.strategy),
    }


_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_MARKERS = "osD^vPX"


def _plot_by_true_count(results: Sequence[Evaluation]) -> str:
    figure, (edges, bets) = _figure(2)
    for place, result in enumerate(results):
        bins = result.by_true_count
        played, look = [b for b in bins if b.average_bet], _look(place, result.agent)
        counts, errors = [b.true_count for b in played], [100 * b.stderr for b in played]
        edges.errorbar(counts, [100 * b.edge for b in played], errors, **look)
        bets.errorbar([b.true_count for b in bins], [b.average_bet for b in bins], **look)
    edges.axhline(0, color="#444", linewidth=0.8)
    for axes, label in ((edges, "Edge (% of the bet)"), (bets, "Average bet")):
        axes.set(
            xlabel="True count before the deal, rounded down; ±10 hold all beyond", ylabel=label
        )
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _legend(edges)
    return _embedded(figure)


def _plot_bankrolls(results: Sequence[Evaluation], money_options: MoneyOptions) -> str:
    """Of trips, where the results know of any, and else of winnings over long runs."""
    figure, panels = _figure(len(results), share=True)
    for place, (axes, result) in enumerate(zip(panels, results, strict=True)):
        if trips := trips_of(result):
            _, rounds, paths = trips.play(money_options.bankroll)
            along, labels = rounds / money_options.rounds_per_hour, ("Hours", "Bankroll")
        else:
            paths, labels = np.pad(np.array(result.paths), [(0, 0), (1, 0)]), ("Rounds", "Won")
            along = np.linspace(0, result.path_rounds, paths.shape[1])
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        colour = _COLOURS[place % 7]
        for band in ([5, 95], [25, 75]):
            low, high = np.percentile(paths, band, axis=0)
            axes.fill_between(along, low, high, color=colour, alpha=0.15, linewidth=0)
        axes.plot(along, paths[:20].T, color=colour, alpha=0.3, linewidth=0.6)
        axes.plot(along, np.median(paths, axis=0), color=colour, linewidth=2.2)
        axes.axhline(paths[0, 0], color="#444", linewidth=0.8)
        axes.set_title(_literal(result.agent))
        axes.set(xlabel=labels[0], ylabel="" if place else labels[1])
        axes.yaxis.set_major_formatter("{x:,.0f}")
    return _embedded(figure)


def _plot_learning_curve(curve: Sequence[CurvePoint], basic: Evaluation) -> str:
    figure, panels = _figure(2)
    for axes, points in zip(panels, (curve, curve[len(curve) // 2 :]), strict=True):
        rounds, errors = [p.rounds for p in points], [100 * p.stderr for p in points]
        axes.errorbar(rounds, [100 * p.mean for p in points], errors, **_look(0, "the learner"))
        axes.axhline(100 * basic.flat_mean, color=_COLOURS[1], linestyle="--", label=basic.agent)
        axes.set(xlabel="Rounds of training", ylabel="Flat-bet return (%)")
    panels[0].set(xscale="log", title="The whole run")
    panels[1].set(title="The later stages")
    panels[1].xaxis.set_major_formatter(EngFormatter(sep=""))
    _legend(panels[0])
    return _embedded(figure)


def _plot_sweep(results: Sequence[Evaluation]) -> str:
    """The first swept rule runs along the axis; each agent and other value has a line."""
    across, *others = swept_fields([result.rules for result in results])
    lines: dict[str, list[Evaluation]] = {}
    for result in results:
        label = ", ".join([result.agent, *(f"{n} {getattr(result.rules, n)}" for n in others)])
        lines.setdefault(label, []).append(result)
    figure, (returns, scores) = _figure(2)
    for place, (label, line) in enumerate(lines.items()):
        line.sort(key=lambda result: getattr(result.rules, across))
        values = [getattr(result.rules, across) for result in line]
        x, look = [str(v) if isinstance(v, bool) else v for v in values], _look(place, label)
        flat, errors = [100 * r.flat_mean for r in line], [100 * r.flat_stderr for r in line]
        returns.errorbar(x, flat, errors, **look)
        scores.errorbar(x, [r.score for r in line], [r.score_stderr for r in line], **look)
    returns.set(xlabel=across, ylabel="Flat-bet return (%)")
    scores.set(xlabel=across, ylabel="SCORE")
    _legend(scores)
    return _embedded(figure)


def _figure(panels: int, share: bool = False) -> tuple[Figure, list[Axes]]:
    figure = Figure((11, 3.8), layout="constrained")
    row = list(figure.subplots(1, panels, sharey=share, squeeze=False)[0])
    for axes in row:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#e6e6e6")
        axes.set_axisbelow(True)
    return figure, row


def _look(place: int, label: str) -> dict[str, Any]:
    marker = _MARKERS[(place + place // 7) % 7]
    return {"color": _COLOURS[place % 7], "marker": marker, "ms": 4, "label": _literal(label)}


def _legend(axes: Axes) -> None:
    axes.legend(frameon=False, fontsize="small")


def _literal(text: str) -> str:
    """Matplotlib reads $...$ as mathematics, and drops a label that begins with _."""
    escaped = text.replace("$", r"\$")
    return f" {escaped}" if text.startswith("_") else escaped


def _embedded(figure: Figure) -> str:
    figure.savefig(content := io.BytesIO(), format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(content.getvalue()).decode()
