"""Strategy charts, marked up for any medium.

All that a player needs of an agent at the table: its chart, index plays and ramp.

The chart that a player is held to, for the game's two screens.
"""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import agents
from agents import Agent, Chart, IndexPlay
from agents.evaluation.charts import SECTIONS, UP_CARDS, chart_for_shoe, row_name
from agents.registry import resolve_policies
from agents.storage.files import csv_bytes
from agents.strategy.agent import StrategyAgent
from agents.strategy.files import counting_settings
from agents.strategy.model import (
    CountingMethod,
    Deviation,
    Strategy,
    count_text,
    hand_text,
    total_row,
)
from bjapp.coach.coach import Coach
from bjapp.coach.settings import Coaching
from bjenv import CountingSystem, Rules
from bjenv.game import rule_queries
from bjenv.game.actions import MOVES, move_names
from bjenv.game.cards import value_name
from bjenv.game.situation import full_shoe

UP_NAMES = [value_name(up) for up in UP_CARDS]
LETTERS = {"stand": "S", "hit": "H", "double": "D", "split": "P", "surrender": "R"}
COLOURS = {"S": "#f3dd8a", "H": "#eceff1", "D": "#8fd3a8", "P": "#9cc7f2", "R": "#f2a7a0"}
DIFFERS, INDEXED = "* differs from basic strategy.", "* has an index play."
_AS_DECIDED = ("surrender", "split", "double", "stand", "hit")
_ROWS = {row_name(row): row for section in SECTIONS.values() for row in section.values()}


@dataclass(frozen=True)
class DisplayCell:
    text: str
    starred: bool = False

    @property
    def marked(self) -> str:
        return f"{self.text}*" if self.starred else self.text

    @property
    def colour(self) -> str:
        return COLOURS[self.text[0]]


@dataclass(frozen=True)
class DisplayRow:
    label: str
    hands: tuple[str, ...]  # such as "hard 16"
    cells: tuple[DisplayCell, ...]


Sections = dict[str, list[DisplayRow]]


def chart_legend(rules: Rules) -> str:
    moves = move_names(rule_queries.possible_moves(rules))
    letters = ", ".join(f"{LETTERS[move]} {move}" for move in moves)
    falls_back = {"double", "surrender"} & set(moves)
    return letters + ("; a small letter is the move if you cannot." if falls_back else ".")


def chart_sections(chart: Chart) -> Sections:
    """Starred where the first move is not basic strategy's."""
    basic = agents.chart("basic", chart.rules)
    return _sections(
        chart,
        lambda name, key, n: getattr(basic, name)[key][n][0] != getattr(chart, name)[key][n][0],
    )


def shoe_sections(agent: Agent, unseen: Sequence[int]) -> Sections:
    return chart_sections(chart_for_shoe(agent, unseen))


@functools.lru_cache(maxsize=128)
def strategy_sections(strategy: Strategy, rules: Rules) -> Sections:
    """Its chart alone, starred where an index play can change the move."""
    plain = dataclasses.replace(strategy, deviations=(), bets=())
    chart = agents.chart(StrategyAgent("", rules, (1,), plain))
    indexed = {(play.row, play.up) for play in strategy.deviations}
    return _sections(chart, lambda name, key, n: (SECTIONS[name][key], UP_CARDS[n]) in indexed)


def _sections(chart: Chart, is_starred: Callable[[str, int, int], bool]) -> Sections:
    return {
        name: [
            DisplayRow(
                hand_text(SECTIONS[name][key]).replace("10", "T") if name != "hard" else str(key),
                (row_name(SECTIONS[name][key]),),
                tuple(
                    DisplayCell(_as_keyed(c), is_starred(name, key, n)) for n, c in enumerate(cells)
                ),
            )
            for key, cells in getattr(chart, name).items()
        ]
        for name in SECTIONS
    }


def _as_keyed(cell: str) -> str:
    """With the game's letters. A split has no fallback, as most charts mean more by Ph."""
    text = cell.replace("U", "R").replace("u", "r")
    return text[: text.lower().index("p") + 1] if "p" in text.lower() else text


def condensed(full: Sections) -> Sections:
    """Neighbouring lines that are alike become one."""
    return {
        name: [
            _merged(list(run), lines)
            for _, run in itertools.groupby(lines, key=lambda line: line.cells)
        ]
        for name, lines in full.items()
    }


def _merged(run: list[DisplayRow], section: list[DisplayRow]) -> DisplayRow:
    first, last = run[0], run[-1]
    label = first.label
    if len(run) > 1:
        label += "+" if last is section[-1] and last.label != "A,A" else f"-{last.label}"
    return DisplayRow(label, tuple(line.hands[0] for line in run), first.cells)


def in_order(plays: Iterable[Deviation]) -> list[Deviation]:
    """As they are learned: by the move, then down the chart and across it."""
    order = [MOVES.index(move) for move in _AS_DECIDED]
    return sorted(plays, key=lambda p: (order.index(p.move), -p.row, UP_CARDS.index(p.up)))


def play_lines(strategy: Strategy) -> list[str]:
    insurance = [] if strategy.insure is None else [f"insure from {count_text(strategy.insure)}"]
    return insurance + [str(play) for play in in_order(strategy.deviations)]


def ramp_lines(strategy: Strategy) -> list[tuple[str, str]]:
    """The counts, and the bet at them."""
    if len(bets := strategy.bets) < 2:
        return [("every round", str(bet)) for bet in bets]
    first = (f"below {count_text(bets[1].count)}", str(bets[0]))
    return [first, *((f"from {count_text(bet.count)}", str(bet)) for bet in bets[1:])]


def counting_text(counting: CountingMethod, rules: Rules) -> str:
    """How the count of the indexes is arrived at."""
    rounding = {
        "floor": ", rounded down",
        "truncate": ", rounded towards 0",
        "round": ", rounded to the nearest",
    }
    text = f"{counting.system.name} {counting.name}{rounding.get(counting.true_count, '')}"
    if counting.deck_estimate:
        text += f", with the decks judged to the nearest {counting.deck_estimate:g}"
    if first := counting.first(rules.decks):
        text += f", starting at {count_text(first)}"
    return text


def written_strategy(agent: Agent, count: CountingSystem | None) -> Strategy | None:
    """The one that it follows, unless its indexes are wanted in another count."""
    if not isinstance(agent, StrategyAgent):
        return None
    strategy = agent.strategy
    return (
        None if strategy.uses_count and count not in (None, strategy.counting.system) else strategy
    )


def inferred_strategy(agent: Agent, count: CountingSystem | None) -> Strategy:
    """A strategy's own plays, or else those found by asking, with whole-number indexes."""
    if own := written_strategy(agent, count):
        return own
    _, config = resolve_policies([agent], count=count)
    plays, insure = dict[tuple[int, int, int], Deviation](), None
    for found in agents.index_plays(agent, count=count):
        if found.hand == "insurance":
            insure = float(round(found.index))
        else:
            play = _as_play(found)
            plays.setdefault((play.row, play.up, play.move), play)
    # A total covers its pair, so "5,5 v 10" need not repeat "10 v 10".
    distinct = tuple(
        play
        for play in plays.values()
        if (total := total_row(play.row)) == play.row
        or dataclasses.replace(play, row=total) not in plays.values()
    )
    return Strategy(CountingMethod(config.count), deviations=distinct, insure=insure)


def _as_play(found: IndexPlay) -> Deviation:
    """Named for the move that is decided first."""
    move, index = min(found.at_or_above, found.below, key=_AS_DECIDED.index), round(found.index)
    ends = (index, math.inf) if move == found.at_or_above else (-math.inf, index)
    return Deviation(_ROWS[found.hand], found.up, MOVES.index(move), *ends)


@dataclass(frozen=True)
class StrategyCard:
    title: str
    rules: Rules
    sections: Sections
    legend: str
    strategy: Strategy  # for its count, plays and bets


def strategy_card(
    agent: Agent, true_count: float | None, count: CountingSystem | None = None
) -> StrategyCard:
    """A strategy has a chart of its own. Any other agent's is read off at a true count."""
    rules, strategy, legend = (
        agent.rules,
        inferred_strategy(agent, count),
        chart_legend(agent.rules),
    )
    if written_strategy(agent, count) and true_count is None:
        title = "Basic strategy" if agent.name == "basic" else agent.name
        legend += f" {INDEXED}" if strategy.deviations else ""
        return StrategyCard(title, rules, strategy_sections(strategy, rules), legend, strategy)
    chart = agents.chart(agent, true_count=true_count or 0, count=count)
    title = f"{agent.name} at true count {count_text(chart.true_count)}"
    return StrategyCard(title, rules, chart_sections(chart), f"{legend} {DIFFERS}", strategy)


def chart_csv(card: StrategyCard) -> bytes:
    """It reads back as a strategy's chart, or by itself as a strategy with flat bets."""
    lines: list[list[object]] = [
        [name, _key(line.hands[0]), *(cell.text for cell in line.cells)]
        for name, section in card.sections.items()
        for line in section
    ]
    if plays := play_lines(card.strategy):
        for name, value in counting_settings(card.strategy.counting).items():
            text = " ".join(map(str, value)) if isinstance(value, list) else value
            lines.append([name, text])
        lines += [["play", play] for play in plays]
    width = 2 + len(UP_NAMES)
    padded = (line + [""] * (width - len(line)) for line in lines)
    return csv_bytes(["section", "hand", *UP_NAMES], padded)


def _key(hand: str) -> str:
    return hand.split()[1].replace("A", "1")


_PLAIN_SECTIONS = {"hard": "Total", "soft": "With ace", "pairs": "Pair"}


@dataclass(frozen=True)
class LevelChart:
    title: str
    sections: Sections  # by heading
    legend: str
    counting: str = ""
    plays: Sequence[str] = ()
    ramp: Sequence[tuple[str, str]] = ()


def level_chart(coach: Coach, coaching: Coaching, unseen: Sequence[int]) -> LevelChart:
    """Only the chart of perfect play depends on the unseen cards."""
    reference_agent, rules, legend = (
        coach.reference_agent(coaching),
        coach.rules,
        chart_legend(coach.rules),
    )
    if not isinstance(reference_agent, StrategyAgent):
        # The advisor fills a chart at once, and the hand in play is always the solver's.
        shown = coaching.shows_count and any(unseen)
        grid = shoe_sections(coach.advisor, unseen if shown else full_shoe(rules).tolist())
        title = f"Best play on {'the unseen cards' if shown else 'a full shoe'}"
        return LevelChart(title, _headed(grid, coaching), f"{legend} {DIFFERS}")
    strategy = reference_agent.strategy
    grid = _headed(strategy_sections(strategy, rules), coaching)
    title = "Basic strategy"
    if coaching.beginner:
        title = "Your hand at the left, the dealer's card above"
    elif coaching.strategy_file:
        title = f"Your strategy: {reference_agent.name}"
    elif strategy.uses_count:
        title += ", with index plays"
    return LevelChart(
        title,
        grid,
        f"{legend} {INDEXED}" if strategy.deviations else legend,
        counting_text(strategy.counting, rules) if strategy.uses_count else "",
        play_lines(strategy),
        ramp_lines(strategy),
    )


def _headed(sections: Sections, coaching: Coaching) -> Sections:
    return {
        _PLAIN_SECTIONS[name] if coaching.beginner else name.capitalize(): lines
        for name, lines in condensed(sections).items()
    }
