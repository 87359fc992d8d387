"""Strategy charts, marked up for any medium."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import agents
from agents import Agent, Chart, IndexPlay
from agents.evaluation.charts import SECTIONS, UP_CARDS, chart_on, row_name
from agents.evaluation.seating import seat_players
from agents.strategies.agent import StrategyAgent
from agents.strategies.strategy import Counting, Play, Strategy, count_text, hand_text, total_row
from bjenv import CountingSystem, Rules
from bjenv.game import rulings
from bjenv.game.actions import MOVES, move_names
from bjenv.game.cards import value_name

UP_NAMES = [value_name(up) for up in UP_CARDS]
LETTERS = {"stand": "S", "hit": "H", "double": "D", "split": "P", "surrender": "R"}
COLOURS = {"S": "#f3dd8a", "H": "#eceff1", "D": "#8fd3a8", "P": "#9cc7f2", "R": "#f2a7a0"}
DIFFERS, INDEXED = "* differs from basic strategy.", "* has an index play."
_AS_DECIDED = ("surrender", "split", "double", "stand", "hit")
_ROWS = {row_name(row): row for section in SECTIONS.values() for row in section.values()}


@dataclass(frozen=True)
class Cell:
    text: str
    starred: bool = False

    @property
    def marked(self) -> str:
        return f"{self.text}*" if self.starred else self.text

    @property
    def colour(self) -> str:
        return COLOURS[self.text[0]]


@dataclass(frozen=True)
class Line:
    label: str
    hands: tuple[str, ...]  # such as "hard 16"
    cells: tuple[Cell, ...]


Sections = dict[str, list[Line]]


def legend(rules: Rules) -> str:
    moves = move_names(rulings.table_moves(rules))
    letters = ", ".join(f"{LETTERS[move]} {move}" for move in moves)
    falls_back = {"double", "surrender"} & set(moves)
    return letters + ("; a small letter is the move if you cannot." if falls_back else ".")


def sections(chart: Chart) -> Sections:
    """Starred where the first move is not basic strategy's."""
    basic = agents.chart("basic", chart.rules)
    return _sections(
        chart,
        lambda name, key, n: getattr(basic, name)[key][n][0] != getattr(chart, name)[key][n][0],
    )


def sections_on(agent: Agent, unseen: Sequence[int]) -> Sections:
    return sections(chart_on(agent, unseen))


@functools.lru_cache(maxsize=128)
def strategy_sections(strategy: Strategy, rules: Rules) -> Sections:
    """Its chart alone, starred where an index play can change the move."""
    plain = dataclasses.replace(strategy, plays=(), bets=())
    chart = agents.chart(StrategyAgent("", rules, (1,), plain))
    indexed = {(play.row, play.up) for play in strategy.plays}
    return _sections(chart, lambda name, key, n: (SECTIONS[name][key], UP_CARDS[n]) in indexed)


def _sections(chart: Chart, is_starred: Callable[[str, int, int], bool]) -> Sections:
    return {
        name: [
            Line(
                hand_text(SECTIONS[name][key]).replace("10", "T") if name != "hard" else str(key),
                (row_name(SECTIONS[name][key]),),
                tuple(Cell(_as_keyed(c), is_starred(name, key, n)) for n, c in enumerate(cells)),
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


def _merged(run: list[Line], section: list[Line]) -> Line:
    first, last = run[0], run[-1]
    label = first.label
    if len(run) > 1:
        label += "+" if last is section[-1] and last.label != "A,A" else f"-{last.label}"
    return Line(label, tuple(line.hands[0] for line in run), first.cells)


def in_order(plays: Iterable[Play]) -> list[Play]:
    """As they are learned: by the move, then down the chart and across it."""
    order = [MOVES.index(move) for move in _AS_DECIDED]
    return sorted(plays, key=lambda p: (order.index(p.move), -p.row, UP_CARDS.index(p.up)))


def play_lines(strategy: Strategy) -> list[str]:
    insurance = [] if strategy.insure is None else [f"insure from {count_text(strategy.insure)}"]
    return insurance + [str(play) for play in in_order(strategy.plays)]


def ramp_lines(strategy: Strategy) -> list[tuple[str, str]]:
    """The counts, and the bet at them."""
    if len(bets := strategy.bets) < 2:
        return [("every round", str(bet)) for bet in bets]
    first = (f"below {count_text(bets[1].count)}", str(bets[0]))
    return [first, *((f"from {count_text(bet.count)}", str(bet)) for bet in bets[1:])]


def counting_text(counting: Counting, rules: Rules) -> str:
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


def own_strategy(agent: Agent, count: CountingSystem | None) -> Strategy | None:
    """The one that it follows, unless its indexes are wanted in another count."""
    if not isinstance(agent, StrategyAgent):
        return None
    strategy = agent.strategy
    return None if strategy.counts and count not in (None, strategy.counting.system) else strategy


def found_strategy(agent: Agent, count: CountingSystem | None) -> Strategy:
    """A strategy's own plays, or else those found by asking, with whole-number indexes."""
    if own := own_strategy(agent, count):
        return own
    (_,), terms = seat_players([agent], count=count)
    plays, insure = dict[tuple[int, int, int], Play](), None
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
    return Strategy(Counting(terms.count), plays=distinct, insure=insure)


def _as_play(found: IndexPlay) -> Play:
    """Named for the move that is decided first."""
    move, index = min(found.at_or_above, found.below, key=_AS_DECIDED.index), round(found.index)
    ends = (index, math.inf) if move == found.at_or_above else (-math.inf, index)
    return Play(_ROWS[found.hand], found.up, MOVES.index(move), *ends)
