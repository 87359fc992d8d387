"""Any agent's strategy chart and index plays, found by asking it about each hand."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from agents.baselines import RandomAgent
from agents.policies.agent import Agent
from agents.policies.decisions import insurance_decisions, new_decisions, unseen_in
from agents.registry import load_agents
from agents.strategy.agent import StrategyAgent
from agents.strategy.model import CountingMethod, Deviation, Strategy, total_row
from agents.strategy.notation import UP_CARDS
from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine import rulebook
from bjenv.engine.hands import BUST, PAIR_ROWS, SOFT_ROWS, TOTAL
from bjenv.engine.jit import Array
from bjenv.engine.state import DOUBLE, HIT, INSURING, SPLIT, STAND, SURRENDER
from bjenv.game import rule_queries
from bjenv.game.actions import MOVES
from bjenv.game.cards import value_name
from bjenv.game.counting import CountingSystem, CountLike
from bjenv.game.rules import Rules, RulesLike
from bjenv.game.situation import typical_shoe

SECTIONS = {  # each maps a total, or a pair's card, to the engine's row number
    "hard": {total: total for total in range(5, 22)},
    "soft": {total: SOFT_ROWS + total for total in range(13, 22)},
    "pairs": {value: PAIR_ROWS + value for value in UP_CARDS},
}
DECISION_ORDER = (SURRENDER, SPLIT, DOUBLE, STAND, HIT)  # as a player considers the moves
_ROWS = [row for section in SECTIONS.values() for row in section.values()]
_MOVE_LETTERS = np.array(list("SHDPU"), object)
_MAX_TRUE_COUNT = 20
# An index is first located between two of these true counts, and then refined by bisection.
_COUNT_GRID = np.arange(-6.0, 10.1, 2)
_BISECTIONS = 6


@dataclass(frozen=True)
class Chart:
    """An agent's strategy chart, as `agents.chart` returns it.

    Each row has a cell for each of `up_cards`. A cell's first letter is the move: S to stand, H to
    hit, D to double, P to split or U to surrender. Its fallbacks follow in lower case, so "Ds"
    means to double if that is allowed, and otherwise to stand.

    Attributes:
        agent: The agent's name.
        rules: The table's rules.
        true_count: The true count of the shoe that the moves are for.
        hard: The rows of the hard totals, by total from 5 to 21.
        soft: The rows of the soft totals, by total from 13 to 21.
        pairs: The rows of the pairs, by card value from 1 (aces) to 10.
        up_cards: The dealer's card in each column, with the ace as 1.
    """

    agent: str
    rules: Rules
    true_count: float
    hard: dict[int, list[str]]
    soft: dict[int, list[str]]
    pairs: dict[int, list[str]]
    up_cards: tuple[int, ...] = UP_CARDS

    def to_dict(self) -> dict[str, Any]:
        """Return the rules, the up cards and the three sections, as `bjenv chart --json` does."""
        sections = {
            section: {str(key): cells for key, cells in getattr(self, section).items()}
            for section in SECTIONS
        }
        return {"rules": dict(vars(self.rules)), "up_cards": list(self.up_cards), **sections}


@dataclass(frozen=True)
class IndexPlay:
    """A move that changes with the true count, as `agents.index_plays` returns it.

    Attributes:
        hand: The hand, such as "hard 16", "soft 18" or "pair 10", or else "insurance".
        up: The dealer's up card, with the ace as 1.
        index: The true count at which the move changes, to one decimal place.
        at_or_above: The name of the move from the index up.
        below: The name of the move below the index.
        later: Whether the play is only for hands of three cards or more, because two cards would
            double, split or surrender.
    """

    hand: str
    up: int
    index: float
    at_or_above: str
    below: str
    later: bool = False


def chart(
    agent: Any = "basic",
    rules: RulesLike | None = None,
    *,
    true_count: float = 0,
    count: CountLike | None = None,
) -> Chart:
    """Make the chart of an agent's moves on a typical shoe at a true count.

    Args:
        agent: Anything that `agents.load` takes, except a policy with a memory.
        rules: The table's rules. The default is the agent's own, or else "standard".
        true_count: The shoe's true count, from -20 to 20.
        count: The counting system of `true_count`. The default is the agent's own, or else Hi-Lo.

    Example:
        >>> agents.chart("basic").hard[12]
        ['H', 'H', 'S', 'S', 'S', 'H', 'H', 'H', 'H', 'H']
    """
    (agent,), config = load_agents([agent], rules=rules, count=count)
    if not (checks.is_number(true_count) and abs(true_count) <= _MAX_TRUE_COUNT):
        raise InputError(f"true_count must be within ±{_MAX_TRUE_COUNT}, not {true_count}")
    decide = functools.partial(_decide_at_counts, agent, config.count, true_counts=true_count)
    return _build_chart(agent, float(true_count), decide)


def chart_for_shoe(agent: Agent, unseen: Sequence[int]) -> Chart:
    """Make the chart of an agent's moves for exactly these unseen cards."""
    (agent,), config = load_agents([agent])

    def decide(decisions: Array) -> Array:
        unseen_in(decisions)[:] = unseen
        return agent.decide(decisions)

    return _build_chart(agent, config.count.true_count(unseen), decide)


def index_plays(
    agent: Any, rules: RulesLike | None = None, *, count: CountLike | None = None
) -> list[IndexPlay]:
    """Find the moves of an agent that change with the true count, between -6 and +10.

    Args:
        agent: Anything that `agents.load` takes, except a policy with a memory.
        rules: The table's rules. The default is the agent's own, or else "standard".
        count: The counting system of the indexes. The default is the agent's own, or else Hi-Lo.

    Returns:
        The index plays, starting with those whose index is nearest to 0. The list is empty for an
        agent that ignores the count.
    """
    (agent,), config = load_agents([agent], rules=rules, count=count)
    if isinstance(agent, RandomAgent):
        return []
    decisions = _chart_decisions(agent.rules)
    # Where two cards double, split or surrender, only a longer hand shows whether it would hit.
    longer = decisions[(decisions["row"] < PAIR_ROWS) & (TOTAL[decisions["row"]] < 21)]
    longer["size"] = 3
    longer["legal"] = rulebook.HIT_OR_STAND
    if rule_queries.offers_insurance(agent.rules):
        decisions = np.concatenate([decisions, insurance_decisions(np.zeros((1, 10)))])
    plays = _find_plays(agent, config.count, decisions)
    with_two_cards = {(play.hand, play.up, play.at_or_above, play.below) for play in plays}
    for play in _find_plays(agent, config.count, longer):
        if (play.hand, play.up, play.at_or_above, play.below) not in with_two_cards:
            plays.append(replace(play, later=True))
    return sorted(plays, key=lambda play: abs(play.index))


def inferred_strategy(agent: Agent, count: CountingSystem | None) -> Strategy:
    """Return an agent's index plays as a strategy, with the indexes rounded to whole numbers."""
    (agent,), config = load_agents([agent], count=count)
    rows_by_name = {row_name(row): row for row in _ROWS}
    plays: dict[tuple[int, int, int], Deviation] = {}
    insure = None
    for found in index_plays(agent, count=count):
        index = round(found.index)
        if found.hand == "insurance":
            insure = float(index)
            continue
        above, below = MOVES.index(found.at_or_above), MOVES.index(found.below)
        move = min(above, below, key=DECISION_ORDER.index)
        low, high = (index, math.inf) if move == above else (-math.inf, index)
        cell_move = rows_by_name[found.hand], found.up, move
        plays.setdefault(cell_move, Deviation(*cell_move, low, high))

    def repeats_total(play: Deviation) -> bool:
        """A total covers its pair, so "5,5 v 10" need not repeat "10 v 10"."""
        total = total_row(play.row)
        return total != play.row and replace(play, row=total) in plays.values()

    deviations = tuple(play for play in plays.values() if not repeats_total(play))
    return Strategy(CountingMethod(config.count), deviations=deviations, insure=insure)


def row_name(row: int) -> str:
    """Return a name such as "hard 16", "soft 18" or "pair 8"."""
    if row > PAIR_ROWS:
        return f"pair {value_name(row - PAIR_ROWS)}"
    return f"soft {row - SOFT_ROWS}" if row > BUST else f"hard {row}"


def cell_name(row: int, up: int) -> str:
    """Return a name such as "hard 16 v 10"."""
    return f"{row_name(row)} v {value_name(up)}"


def _build_chart(agent: Agent, true_count: float, decide: Callable[[Array], Array]) -> Chart:
    """Ask for each cell's move, and ask again without that move until it is a hit or a stand."""
    decisions = _chart_decisions(agent.rules)
    cells = np.full(len(decisions), "", object)
    while decisions["legal"].any():
        pending = np.flatnonzero(decisions["legal"])
        moves = decide(decisions[pending])
        cells[pending] += _MOVE_LETTERS[moves]
        fallbacks = decisions["legal"][pending] & ~(1 << moves)
        # Published charts fall back from a split straight to hitting or standing.
        fallbacks[moves == SPLIT] &= rulebook.HIT_OR_STAND
        decisions["legal"][pending] = np.where(moves <= HIT, 0, fallbacks)
    cells_by_row = dict(zip(_ROWS, cells.reshape(len(_ROWS), -1), strict=True))
    hard, soft, pairs = (
        {key: [cell.capitalize() for cell in cells_by_row[row]] for key, row in section.items()}
        for section in SECTIONS.values()
    )
    return Chart(agent.name, agent.rules, true_count, hard, soft, pairs)


def _find_plays(agent: Agent, count: CountingSystem, decisions: Array) -> list[IndexPlay]:
    # [true count, decision]
    moves = np.array([_decide_at_counts(agent, count, decisions, tc) for tc in _COUNT_GRID])
    steps, columns = np.nonzero(moves[1:] != moves[:-1])
    if not len(columns):
        return []
    changing = decisions[columns]
    moves_below, moves_above = moves[steps, columns], moves[steps + 1, columns]
    low, high = _COUNT_GRID[steps], _COUNT_GRID[steps + 1]
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        is_below = _decide_at_counts(agent, count, changing, middle) == moves_below
        low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
    plays = []
    for decision, bound, above, below in zip(changing, high, moves_above, moves_below, strict=True):
        hand = "insurance" if decision["phase"] == INSURING else row_name(int(decision["row"]))
        index = round(float(bound), 1) or 0.0  # never -0.0
        plays.append(IndexPlay(hand, int(decision["up"]), index, MOVES[above], MOVES[below]))
    return plays


def _decide_at_counts(
    agent: Agent, count: CountingSystem, decisions: Array, true_counts: Array | float
) -> Array:
    """Return the agent's moves on typical shoes, which overwrite the decisions' unseen cards."""
    if isinstance(agent, StrategyAgent):
        counting = agent.strategy.counting
        # A strategy is given the count itself. From a typical shoe, its rough estimate of the
        # decks left would shift its indexes.
        if counting.uses_true_count and counting.system == count:
            return agent.moves_at(
                decisions["row"], decisions["up"], decisions["legal"], true_counts
            )
    unseen_in(decisions)[:] = typical_shoe(agent.rules, count, true_counts)
    return agent.decide(decisions)


def _chart_decisions(rules: Rules) -> Array:
    """Return a two-card decision for each cell of a chart, row by row, with no unseen cards."""
    cells = [
        (row, up, rule_queries.opening_moves(rules, row, up)) for row in _ROWS for up in UP_CARDS
    ]
    decisions = new_decisions(np.zeros((len(cells), 10)))
    decisions["row"], decisions["up"], decisions["legal"] = np.transpose(cells)
    return decisions
