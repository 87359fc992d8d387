"""Strategy charts, index plays and bet ramps, as the terminal, the web and reports show them."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import agents
from agents import Agent, Chart
from agents.evaluation.charts import DECISION_ORDER, SECTIONS, chart_for_shoe, inferred_strategy
from agents.policies.language import TextAgent
from agents.storage.files import write_csv
from agents.strategy.agent import StrategyAgent
from agents.strategy.files import counting_settings
from agents.strategy.model import (
    CountingMethod,
    Deviation,
    Strategy,
    count_text,
    hand_text,
    move_rankings,
    moves_by_count,
    total_row,
)
from agents.strategy.notation import UP_CARDS
from bjapp.coach.coach import Coach
from bjapp.coach.settings import Coaching
from bjenv import CountingSystem, Rules
from bjenv.game import rule_queries
from bjenv.game.actions import move_names
from bjenv.game.cards import value_name
from bjenv.game.situation import full_shoe

UP_NAMES = [value_name(up) for up in UP_CARDS]
LETTERS = {"stand": "S", "hit": "H", "double": "D", "split": "P", "surrender": "R"}
_COLOURS = {"S": "#f3dd8a", "H": "#eceff1", "D": "#8fd3a8", "P": "#9cc7f2", "R": "#f2a7a0"}
_BEGINNER_HEADINGS = {"hard": "Total", "soft": "With ace", "pairs": "Pair"}
_ROUNDING_TEXT = {
    "floor": ", rounded down",
    "truncate": ", rounded towards 0",
    "round": ", rounded to the nearest",
}


@dataclass(frozen=True)
class DisplayCell:
    """A chart cell, such as "Dh": the move's letter, then its fallbacks in lower case."""

    text: str
    starred: bool = False

    @property
    def text_with_star(self) -> str:
        return f"{self.text}*" if self.starred else self.text

    @property
    def colour(self) -> str:
        return _COLOURS[self.text[0]]


@dataclass(frozen=True)
class DisplayRow:
    label: str
    hands: tuple[int, ...]  # the hands that it covers, by their row numbers in `SECTIONS`
    cells: tuple[DisplayCell, ...]


Sections = dict[str, list[DisplayRow]]  # a chart's rows, by the name of their section


@dataclass(frozen=True)
class StrategyCard:
    """Everything that a player needs in order to play like an agent."""

    title: str
    rules: Rules
    sections: Sections
    legend: str
    strategy: Strategy  # supplies the counting method, the index plays and the bets

    @property
    def counting(self) -> str:
        """The count that the plays and the bets refer to, or "" if they use none."""
        return counting_text(self.strategy.counting, self.rules) if self.strategy.uses_count else ""

    @property
    def plays(self) -> list[str]:
        """A line of text for each index play, with insurance first."""
        insure = self.strategy.insure
        insurance = [] if insure is None else [f"insure from {count_text(insure)}"]
        return insurance + self.deviations

    @property
    def deviations(self) -> list[str]:
        """The other index plays, as players learn them: by move, then by hand, then by up card."""

        def key(play: Deviation) -> tuple[int, int, int]:
            return DECISION_ORDER.index(play.move), -play.row, UP_CARDS.index(play.up)

        return [str(play) for play in sorted(self.strategy.deviations, key=key)]

    @property
    def ramp(self) -> list[tuple[str, str]]:
        return ramp_rows(self.strategy)


def strategy_card(
    agent: Agent, true_count: float | None = None, count: CountingSystem | None = None
) -> StrategyCard:
    """Return an agent's card, with its moves at a true count of `count`, or of its own system.

    By default, an agent with a written strategy shows that strategy's chart, and any other is
    charted at 0.
    """
    if isinstance(agent, StrategyAgent):
        strategy = agent.strategy
        if count is not None and not strategy.uses_count:
            strategy = dataclasses.replace(strategy, counting=CountingMethod.default(count))
        if true_count is None:
            title = "Basic strategy" if agent.name == "basic" else agent.name
            return _written_card(title, strategy, agent.rules)
    elif isinstance(agent, TextAgent):  # finding its index plays would take thousands of prompts
        strategy = Strategy()
    else:
        strategy = inferred_strategy(agent, count)
    chart = agents.chart(agent, true_count=true_count or 0, count=count)
    title = f"{agent.name} at true count {count_text(chart.true_count)}"
    return _card_against_basic(title, strategy, chart)


def level_chart(coach: Coach, coaching: Coaching, unseen: Sequence[int]) -> StrategyCard:
    """Return the card of a player's level, merged and headed. Only "perfect" needs `unseen`."""
    agent = coach.reference_agent(coaching)
    if isinstance(agent, StrategyAgent):
        title = "Basic strategy" + (", with index plays" if agent.strategy.uses_count else "")
        if coaching.beginner:
            title = "Your hand at the left, the dealer's card above"
        elif coaching.strategy_file:
            title = f"Your strategy: {agent.name}"
        card = _written_card(title, agent.strategy, coach.rules)
    else:
        # The solver is too slow for a whole chart, so the advisor fills it in. The game still
        # shows the solver's move for the current hand.
        uses_unseen = coaching.shows_count and any(unseen)
        shoe = unseen if uses_unseen else full_shoe(coach.rules).tolist()
        title = f"Best play on {'the unseen cards' if uses_unseen else 'a full shoe'}"
        card = _card_against_basic(title, Strategy(), chart_for_shoe(coach.advisor, shoe))
    sections = {
        _BEGINNER_HEADINGS[name] if coaching.beginner else name.capitalize(): rows
        for name, rows in merge_equal_rows(card.sections).items()
    }
    return dataclasses.replace(card, sections=sections)


def write_chart_csv(path: Path, card: StrategyCard) -> None:
    """Write a card as CSV, which loads as a strategy file's chart or as a flat-bet strategy."""
    rows: list[list[object]] = []
    for name, section in card.sections.items():
        for total_or_pair, row in zip(SECTIONS[name], section, strict=True):
            rows.append([name, total_or_pair, *(cell.text for cell in row.cells)])
    if plays := card.plays:
        for name, value in counting_settings(card.strategy.counting).items():
            rows.append([name, " ".join(map(str, value)) if isinstance(value, list) else value])
        rows += [["play", play] for play in plays]
    header = ["section", "hand", *UP_NAMES]
    write_csv(path, header, (row + [""] * (len(header) - len(row)) for row in rows))


def merge_equal_rows(sections: Sections) -> Sections:
    """Merge neighbouring rows that have the same cells into one, such as "13-16" or "17+"."""
    merged: Sections = {name: [] for name in sections}
    for name, rows in sections.items():
        for cells, group in itertools.groupby(rows, key=lambda row: row.cells):
            equal = list(group)
            label, last = equal[0].label, equal[-1]
            if len(equal) > 1:
                label += "+" if last is rows[-1] and last.label != "A,A" else f"-{last.label}"
            merged[name].append(DisplayRow(label, tuple(row.hands[0] for row in equal), cells))
    return merged


def ramp_rows(strategy: Strategy) -> list[tuple[str, str]]:
    """Return the counts and the bet for each step of the bet ramp, such as ("from +2", "60")."""
    steps = strategy.bets
    if len(steps) < 2:
        return [("every round", str(step)) for step in steps]
    first = (f"below {count_text(steps[1].count)}", str(steps[0]))
    return [first, *((f"from {count_text(step.count)}", str(step)) for step in steps[1:])]


def counting_text(counting: CountingMethod, rules: Rules) -> str:
    """Describe the count that the indexes refer to, such as "hi-lo true count, rounded down"."""
    text = f"{counting.system.name} {counting.name}{_ROUNDING_TEXT.get(counting.true_count, '')}"
    if counting.deck_estimate:
        text += f", with the decks estimated to the nearest {counting.deck_estimate:g}"
    if initial_count := counting.initial_count(rules.decks):
        text += f", starting at {count_text(initial_count)}"
    return text


def _legend(rules: Rules) -> str:
    moves = move_names(rule_queries.possible_moves(rules))
    letters = ", ".join(f"{LETTERS[move]} {move}" for move in moves)
    has_fallbacks = "double" in moves or "surrender" in moves
    return letters + ("; a small letter is the move if you cannot." if has_fallbacks else ".")


def _card_against_basic(title: str, strategy: Strategy, chart: Chart) -> StrategyCard:
    """Return a chart's card, starred where the first move differs from basic strategy's."""
    basic = agents.chart("basic", chart.rules)

    def differs(section: str, key: int, column: int) -> bool:
        move, basic_move = (getattr(c, section)[key][column][0] for c in (chart, basic))
        return bool(move != basic_move)

    legend = f"{_legend(chart.rules)} * differs from basic strategy."
    return StrategyCard(title, chart.rules, _sections(chart, differs), legend, strategy)


@functools.lru_cache(maxsize=128)
def _written_card(title: str, strategy: Strategy, rules: Rules) -> StrategyCard:
    """Return the card of a strategy's base chart, starred where an index play can apply."""
    base_strategy = dataclasses.replace(strategy, deviations=(), bets=())
    chart = agents.chart(StrategyAgent("", rules, (1,), base_strategy))
    indexed_cells = {(play.row, play.up) for play in strategy.deviations}

    def has_index(section: str, key: int, column: int) -> bool:
        row, up = SECTIONS[section][key], UP_CARDS[column]
        if (row, up) in indexed_cells or (total_row(row), up) not in indexed_cells:
            return (row, up) in indexed_cells
        # A total's play is its pair's too, unless the pair is split at every count.
        legal = [rule_queries.opening_moves(rules, row, up)]
        ranking = move_rankings(strategy.chart, rules)[row, up]
        _, moves = moves_by_count(ranking, strategy.deviations, row, up, legal)
        return len({move for (move,) in moves}) > 1

    legend = _legend(rules) + (" * has an index play." if strategy.deviations else "")
    return StrategyCard(title, rules, _sections(chart, has_index), legend, strategy)


def _sections(chart: Chart, is_starred: Callable[[str, int, int], bool]) -> Sections:
    sections: Sections = {section: [] for section in SECTIONS}
    for section, rows in sections.items():
        for key, texts in getattr(chart, section).items():
            row = SECTIONS[section][key]
            label = str(key) if section == "hard" else hand_text(row).replace("10", "T")
            cells = tuple(
                DisplayCell(_display_text(text), is_starred(section, key, column))
                for column, text in enumerate(texts)
            )
            rows.append(DisplayRow(label, (row,), cells))
    return sections


def _display_text(cell: str) -> str:
    """Spell a cell with the game's keys, in which surrender is R instead of U.

    A split's fallback is dropped, because on most published charts "Ph" means "split only if
    doubling after a split is allowed".
    """
    text = cell.replace("U", "R").replace("u", "r")
    return text[: text.lower().index("p") + 1] if "p" in text.lower() else text
