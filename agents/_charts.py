"""Any agent's strategy chart, read off by asking it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from agents import _decisions
from agents._baselines import RandomAgent
from agents._players import Player, Terms, seat_players
from agents._trained import TrainedAgent
from bjenv import _checks
from bjenv._actions import MOVES
from bjenv._cards import value_name
from bjenv._counting import CountLike
from bjenv._kernels import rulebook
from bjenv._kernels.hands import BUST, PAIR_ROWS, SOFT_ROWS
from bjenv._kernels.jit import Array
from bjenv._kernels.state import HIT, INSURING, SPLIT
from bjenv._rules import Rules, RulesLike, compiled_rules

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


def chart(
    agent: Any = "basic",
    rules: RulesLike | None = None,
    *,
    true_count: float = 0,
    count: CountLike | None = None,
) -> Chart:
    """An agent's moves on a typical shoe at this true count."""
    player, terms = _seated(agent, rules, count)
    if not (_checks.is_number(true_count) and abs(true_count) <= MAX_TRUE_COUNT):
        raise ValueError(f"true_count must be within ±{MAX_TRUE_COUNT}, not {true_count}")
    decisions = _cells(terms.rules)
    decisions["unseen"][:, 1:] = _decisions.typical_shoe(terms.rules, terms.count, true_count)
    cells = np.full(len(decisions), "", object)
    while (todo := np.flatnonzero(decisions["legal"])).size:
        moves = terms.decide(player, decisions[todo])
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
    return Chart(player.name, terms.rules, float(true_count), *sections)  # type: ignore[arg-type]


def index_plays(
    agent: Any, rules: RulesLike | None = None, *, count: CountLike | None = None
) -> list[IndexPlay]:
    """The first moves that change with the true count, between -6 and +10, nearest to 0 first."""
    player, terms = _seated(agent, rules, count)
    if isinstance(player, RandomAgent):
        return []
    cells = _cells(terms.rules)
    if compiled_rules(terms.rules).insurance:
        cells = np.concatenate([cells, _decisions.insurance_decisions(np.zeros((1, 10)))])

    def moves_at(decisions: Array, true_counts: Array | float) -> Array:
        decisions["unseen"][:, 1:] = _decisions.typical_shoe(terms.rules, terms.count, true_counts)
        return terms.decide(player, decisions)

    scan = np.array([moves_at(cells, true_count) for true_count in _SCAN])
    steps, changing = np.nonzero(scan[1:] != scan[:-1])
    low, high, below = _SCAN[steps], _SCAN[steps + 1], scan[steps, changing]
    for _ in range(_HALVINGS if len(changing) else 0):
        middle = (low + high) / 2
        unchanged = moves_at(cells[changing], middle) == below
        low, high = np.where(unchanged, middle, low), np.where(unchanged, high, middle)
    plays = [
        IndexPlay(
            "insurance" if cell["phase"] == INSURING else row_name(int(cell["row"])),
            *(int(cell["up"]), round(float(index), 1) + 0.0, MOVES[after], MOVES[before]),
        )
        for cell, index, after, before in zip(
            cells[changing], high, scan[steps + 1, changing], below, strict=True
        )
    ]
    return sorted(plays, key=lambda play: abs(play.index))


def row_name(row: int) -> str:
    if row > PAIR_ROWS:
        return f"pair {value_name(row - PAIR_ROWS)}"
    return f"soft {row - SOFT_ROWS}" if row > BUST else f"hard {row}"


def _cells(rules: Rules) -> Array:
    record = compiled_rules(rules)
    legal = [rulebook.opening_moves(record, row, row > PAIR_ROWS, 1, False) for row in _ROWS]
    decisions = _decisions.new_decisions(np.zeros((len(_ROWS) * len(UP_CARDS), 10)))
    decisions["row"], decisions["legal"] = np.repeat([_ROWS, legal], len(UP_CARDS), axis=1)
    decisions["up"] = UP_CARDS * len(_ROWS)
    return decisions


def _seated(agent: Any, rules: RulesLike | None, count: CountLike | None) -> tuple[Player, Terms]:
    """A trained agent is charted by the count that it learned on, unless told otherwise."""
    (player,), terms = seat_players([agent], rules, count=count, seed=0)
    if count is None and isinstance(player, TrainedAgent):
        terms = replace(terms, count=player._weights.count)
    return player, terms
