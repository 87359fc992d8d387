"""All that a player needs of an agent at the table: its chart, index plays and ramp."""

from dataclasses import dataclass

import agents
from agents import Agent
from agents.strategies.files import counting_settings
from agents.strategies.strategy import Strategy, count_text
from bjapp.reports import charts
from bjapp.reports.charts import Sections
from bjapp.reports.exports import csv_bytes
from bjenv import CountingSystem, Rules


@dataclass(frozen=True)
class Card:
    title: str
    rules: Rules
    sections: Sections
    legend: str
    strategy: Strategy  # for its count, plays and bets


def card_of(agent: Agent, true_count: float | None, count: CountingSystem | None = None) -> Card:
    """A strategy has a chart of its own. Any other agent's is read off at a true count."""
    rules, strategy, legend = (
        agent.rules,
        charts.found_strategy(agent, count),
        charts.legend(agent.rules),
    )
    if charts.own_strategy(agent, count) and true_count is None:
        title = "Basic strategy" if agent.name == "basic" else agent.name
        legend += f" {charts.INDEXED}" if strategy.plays else ""
        return Card(title, rules, charts.strategy_sections(strategy, rules), legend, strategy)
    chart = agents.chart(agent, true_count=true_count or 0, count=count)
    title = f"{agent.name} at true count {count_text(chart.true_count)}"
    return Card(title, rules, charts.sections(chart), f"{legend} {charts.DIFFERS}", strategy)


def chart_csv(card: Card) -> bytes:
    """It reads back as a strategy's chart, or by itself as a strategy with flat bets."""
    lines: list[list[object]] = [
        [name, _key(line.hands[0]), *(cell.text for cell in line.cells)]
        for name, section in card.sections.items()
        for line in section
    ]
    if plays := charts.play_lines(card.strategy):
        for name, value in counting_settings(card.strategy.counting).items():
            text = " ".join(map(str, value)) if isinstance(value, list) else value
            lines.append([name, text])
        lines += [["play", play] for play in plays]
    width = 2 + len(charts.UP_NAMES)
    padded = (line + [""] * (width - len(line)) for line in lines)
    return csv_bytes(["section", "hand", *charts.UP_NAMES], padded)


def _key(hand: str) -> str:
    return hand.split()[1].replace("A", "1")
