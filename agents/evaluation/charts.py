"""Any agent's strategy chart, read off by asking it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from agents.baselines import RandomAgent
from agents.policies.agent import Agent
from agents.policies.decisions import insurance_decisions, new_decisions, unseen_in
from agents.registry import resolve_policies
from agents.strategy.agent import StrategyAgent
from bjenv import checks
from bjenv.checks import InputError
from bjenv.engine import rulebook
from bjenv.engine.hands import BUST, PAIR_ROWS, SOFT_ROWS, TOTAL
from bjenv.engine.jit import Array
from bjenv.engine.state import HIT, INSURING, SPLIT
from bjenv.game import rule_queries
from bjenv.game.actions import MOVES
from bjenv.game.cards import value_name
from bjenv.game.counting import CountingSystem, CountLike
from bjenv.game.rules import Rules, RulesLike
from bjenv.game.situation import typical_shoe

UP_CARDS = (2, 3, 4, 5, 6, 7, 8, 9, 10, 1)
SECTIONS = {
    "hard": {total: total for total in range(5, 22)},
    "soft": {total: SOFT_ROWS + total for total in range(13, 22)},
    "pairs": {value: PAIR_ROWS + value for value in UP_CARDS},
}
LETTERS = "SHDPU"  # by move
MAX_TRUE_COUNT = 20
_SCAN = np.arange(-6.0, 10.1, 2)
_HALVINGS = 6
_ROWS = [row for section in SECTIONS.values() for row in section.values()]


@dataclass(frozen=True)
class Chart:
    """Cells by section, then by total or pair value, in the order of `up_cards`.

    A cell is S stand, H hit, D double, P split or U surrender, then its fallbacks in lower case.
    """

    agent: str
    rules: Rules
    true_count: float
    hard: dict[int, list[str]]
    soft: dict[int, list[str]]
    pairs: dict[int, list[str]]
    up_cards: tuple[int, ...] = UP_CARDS

    def to_dict(self) -> dict[str, Any]:
        sections = {s: {str(key): row for key, row in getattr(self, s).items()} for s in SECTIONS}
        return {"rules": dict(vars(self.rules)), "up_cards": list(self.up_cards), **sections}


@dataclass(frozen=True)
class IndexPlay:
    hand: str  #: "hard 16", "soft 18", "pair 10" or "insurance"
    up: int
    index: float  #: the true count at which the move changes
    at_or_above: str
    below: str
    later: bool = False  #: for three cards or more, where two would double, split or surrender


def chart(
    agent: Any = "basic",
    rules: RulesLike | None = None,
    *,
    true_count: float = 0,
    count: CountLike | None = None,
) -> Chart:
    """An agent's moves on a typical shoe at this true count."""
    (loaded,), config = resolve_policies([agent], rules=rules, count=count, seed=0)
    if not (checks.is_number(true_count) and abs(true_count) <= MAX_TRUE_COUNT):
        raise InputError(f"true_count must be within ±{MAX_TRUE_COUNT}, not {true_count}")
    return _chart(
        loaded, float(true_count), lambda cells: _decide(loaded, config.count, cells, true_count)
    )


def chart_for_shoe(agent: Agent, unseen: Sequence[int]) -> Chart:
    """An agent's moves on these very cards."""
    (agent,), config = resolve_policies([agent])

    def decide(decisions: Array) -> Array:
        unseen_in(decisions)[:] = unseen
        return agent.decide(decisions)

    return _chart(agent, config.count.true_count(unseen), decide)


def _chart(agent: Agent, true_count: float, decide: Callable[[Array], Array]) -> Chart:
    decisions = _cells(agent.rules)
    cells = np.full(len(decisions), "", object)
    while (todo := np.flatnonzero(decisions["legal"])).size:
        moves = decide(decisions[todo])
        cells[todo] += np.array(list(LETTERS), object)[moves]
        left = decisions["legal"][todo] & ~(1 << moves)
        # Published charts fall back from a split straight to hitting or standing.
        left[moves == SPLIT] &= rulebook.HIT_OR_STAND
        decisions["legal"][todo] = np.where(moves <= HIT, 0, left)
    lines = iter(cells.reshape(len(_ROWS), -1))
    sections = [
        {key: [cell.capitalize() for cell in next(lines)] for key in section}
        for section in SECTIONS.values()
    ]
    return Chart(agent.name, agent.rules, true_count, *sections)  # type: ignore[arg-type]


def index_plays(
    agent: Any, rules: RulesLike | None = None, *, count: CountLike | None = None
) -> list[IndexPlay]:
    """The moves that change with the true count, between -6 and +10, nearest to 0 first."""
    (agent,), config = resolve_policies([agent], rules=rules, count=count, seed=0)
    if isinstance(agent, RandomAgent):
        return []
    cells = _cells(config.rules)
    longer = cells[cells["row"] < PAIR_ROWS]
    longer["size"], longer["legal"] = 3, rulebook.HIT_OR_STAND
    if rule_queries.offers_insurance(config.rules):
        cells = np.concatenate([cells, insurance_decisions(np.zeros((1, 10)))])
    plays = _changes(cells, agent, config.count)
    # A choice between hitting and standing is hidden where two cards do neither.
    shown = {(play.hand, play.up, play.at_or_above, play.below) for play in plays}
    for play in _changes(longer[TOTAL[longer["row"]] < 21], agent, config.count):
        if (play.hand, play.up, play.at_or_above, play.below) not in shown:
            plays.append(play)
    return sorted(plays, key=lambda play: abs(play.index))


def _changes(cells: Array, agent: Agent, count: CountingSystem) -> list[IndexPlay]:
    scan = np.array([_decide(agent, count, cells, true_count) for true_count in _SCAN])
    steps, changing = np.nonzero(scan[1:] != scan[:-1])
    low, high, below = _SCAN[steps], _SCAN[steps + 1], scan[steps, changing]
    for _ in range(_HALVINGS if len(changing) else 0):
        middle = (low + high) / 2
        unchanged = _decide(agent, count, cells[changing], middle) == below
        low, high = np.where(unchanged, middle, low), np.where(unchanged, high, middle)
    return [
        IndexPlay(
            hand="insurance" if cell["phase"] == INSURING else row_name(int(cell["row"])),
            up=int(cell["up"]),
            index=round(float(index), 1) or 0.0,  # never -0.0
            at_or_above=MOVES[after],
            below=MOVES[before],
            later=bool(cell["size"] > 2),
        )
        for cell, index, after, before in zip(
            cells[changing], high, scan[steps + 1, changing], below, strict=True
        )
    ]


def row_name(row: int) -> str:
    if row > PAIR_ROWS:
        return f"pair {value_name(row - PAIR_ROWS)}"
    return f"soft {row - SOFT_ROWS}" if row > BUST else f"hard {row}"


def cell_name(row: int, up: int) -> str:
    return f"{row_name(row)} v {value_name(up)}"


def _decide(
    agent: Agent, count: CountingSystem, decisions: Array, true_counts: Array | float
) -> Array:
    """On the typical shoes at these true counts."""
    if isinstance(agent, StrategyAgent):
        counting = agent.strategy.counting
        # The count is the one that it judges, which a typical shoe's decks would blur.
        if counting.uses_true_count and counting.system == count:
            return agent.moves_at(
                decisions["row"], decisions["up"], decisions["legal"], true_counts
            )
    unseen_in(decisions)[:] = typical_shoe(agent.rules, count, true_counts)
    return agent.decide(decisions)


def _cells(rules: Rules) -> Array:
    cells = [
        (row, up, rule_queries.opening_moves(rules, row, up)) for row in _ROWS for up in UP_CARDS
    ]
    decisions = new_decisions(np.zeros((len(cells), 10)))
    decisions["row"], decisions["up"], decisions["legal"] = np.transpose(cells)
    return decisions
