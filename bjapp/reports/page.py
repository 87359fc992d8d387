"""One self-contained HTML page for an evaluation, a sweep or a training run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

import agents
from agents import Agent, Evaluation, TrainedAgent
from agents.evaluation.results import trips_of
from agents.planning.shortfall import Shortfall
from agents.policies.players import NeedsMemoryError
from agents.storage.files import write_atomically
from bjapp.inputs.bets import bets_text
from bjapp.inputs.rules_text import in_full
from bjapp.reports import charts, figures, money, plots
from bjapp.reports.cards import card_of
from bjapp.reports.money import Purse

_USUAL_PURSE = Purse()


def write_report(
    path: Path,
    tables: Sequence[tuple[Sequence[Agent], Sequence[Evaluation]]],
    purse: Purse = _USUAL_PURSE,
    shortfalls: Mapping[int, Shortfall] = {},
    trained: bool = False,
) -> None:
    """`shortfalls` go by the agent's place. `trained` says that it closes a training run."""
    players, results = tables[0]
    first = results[0]
    parts: dict[str, Any] = {
        "first": first,
        "rules": in_full(first.rules),
        "bets": bets_text(first.bets),
        "trained": trained,
        "method": figures.company(first) + " " + figures.method(first),
        "off_the_top": figures.off_the_top(first.rules),
    }
    if len(tables) > 1:
        everything = [result for _, each in tables for result in each]
        parts |= {
            "sweep": figures.sweep_table(everything, purse),
            "sweep_plot": plots.sweep(everything),
        }
    else:
        parts |= {
            "results": results,
            "comparison": figures.comparison(results, purse, first.agent),
            "curves": {
                player.name: plots.learning_curve(player.curve, results[-1])
                for player in players
                if isinstance(player, TrainedAgent)
                and player.curve
                and (trained or player.name not in agents.NAMES)
            },
            "by_count": plots.by_true_count(results),
            "fans": plots.bankroll_fans(results, purse),
            "trips": trips_of(first) and f"trips from a bankroll of {purse.bankroll:,}",
            "shortfalls": [
                (
                    money.shortfall_text(results[place], each, purse),
                    money.costliest_table(each, purse),
                )
                for place, each in shortfalls.items()
            ],
            "strategies": [chart for player in players if (chart := _strategy(player))],
        }
    source = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    html = template.render(parts, ups=charts.UP_NAMES)
    write_atomically(path, html.encode(errors="replace"))


def _strategy(agent: Agent) -> dict[str, Any] | None:
    try:
        card = card_of(agent, None)
    except NeedsMemoryError:
        return None
    return vars(card) | {
        "counting": charts.counting_text(card.strategy.counting, card.rules),
        "plays": charts.play_lines(card.strategy),
        "ramp": charts.ramp_lines(card.strategy),
    }
