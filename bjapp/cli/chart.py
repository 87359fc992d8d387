"""`bjenv chart`."""

import json
from argparse import Namespace
from pathlib import Path

import agents
from agents.storage.files import write_atomically
from bjapp.cli import options
from bjapp.reports import charts, figures
from bjapp.reports.charts import StrategyCard, chart_csv, strategy_card
from bjapp.terminal import console, drawing
from bjenv import checks
from bjenv.game.rules import describe_rules


def run(arguments: Namespace) -> int:
    count = options.given_count(arguments)
    agent = agents.load(arguments.agent, options.given_rules(arguments), seed=arguments.seed)
    out = arguments.out and options.output_file(arguments.out, ".pdf", ".png", ".csv")
    chart = agents.chart(agent, true_count=arguments.true_count or 0, count=count)
    if out:
        _write(out, strategy_card(agent, arguments.true_count, count))
    if arguments.json:
        print(json.dumps(chart.to_dict()))
    elif not out:
        _show(strategy_card(agent, arguments.true_count, count))
    return 0


def _write(out: Path, card: StrategyCard) -> None:
    if (kind := out.suffix.lower()[1:]) == "csv":
        write_atomically(out, chart_csv(card))
    else:
        checks.require_extra("plots", f"a {kind.upper()} card", "matplotlib")
        from bjapp.reports.printing import render_card

        write_atomically(out, render_card(card, kind))
    console.note(f"Wrote {out}")


def _show(card: StrategyCard) -> None:
    screen, strategy = console.new_console(), card.strategy
    screen.print(f"{card.title}. Rules: {describe_rules(card.rules)}.", style="bold")
    screen.print(figures.off_the_top(card.rules) + "\n")
    for line in drawing.grid_lines(charts.condensed(card.sections), screen.width):
        screen.print(line)
    screen.print(f"\n{card.legend}\n", style="dim")
    counting = charts.counting_text(strategy.counting, card.rules)
    for part in drawing.play_lists(
        counting, charts.play_lines(strategy), charts.ramp_lines(strategy)
    ):
        screen.print(part)
