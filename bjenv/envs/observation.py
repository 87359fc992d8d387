"""What a seat may see, as the environment's observation and action mask.

The cards that a seat has been shown since it last acted, for `observe="cards"`.

Which entries an observation has.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np
from gymnasium import spaces

from bjenv import checks
from bjenv.engine.count import counts
from bjenv.engine.hands import PAIR_ROWS, ROWS, SOFT, TOTAL, value_of
from bjenv.engine.jit import Array, Record, as_int64, inlined
from bjenv.engine.round import has_split_aces, spare_chips
from bjenv.engine.shoe import PER_DECK
from bjenv.engine.simd import write_scaled
from bjenv.engine.state import (
    BETTING,
    CHIP,
    FIRST_BET,
    HIT,
    INSURING,
    MAX_CARDS,
    MAX_HANDS,
    PLAYING,
    SETTLED,
    STAND,
    SURRENDER,
    record,
)
from bjenv.game.rules import RULE_SPECS, ChoiceRule, NumberRule, Rules

_VALUES = ["ace", *map(str, range(2, 11))]
_PHASES = ["phase_bet", "phase_insurance", "phase_play", "phase_settled"]
_HAND = ["total", "soft", "pair", "two_cards", "split_aces", "hands", "hands_waiting", "insured"]
NAMES = tuple(
    _PHASES
    + [f"total_{total}" for total in range(4, 22)]
    + _HAND
    + [f"up_{value}" for value in _VALUES]
    + ["can_hit", "can_double", "can_split", "can_surrender"]
    + [f"finished_{total}" for total in ("low", 17, 18, 19, 20, 21, "bust")]
    + ["bet", "chips", "unlimited_chips"]
    + ["running_count", "true_count", "cards_left"]
    + [f"share_{value}" for value in _VALUES]
)
# Where each entry is. A run of entries is reached by adding a phase, total, value or move.
AT_PHASE = NAMES.index("phase_bet") - BETTING
AT_TOTALS = NAMES.index("total_4") - 4
AT_UP = NAMES.index("up_ace") - 1
AT_CAN = NAMES.index("can_hit") - HIT
AT_SHARE = NAMES.index("share_ace") - 1
AT_FINISHED = NAMES.index("finished_low") - 16
AT_TOTAL = NAMES.index("total")
AT_SOFT = NAMES.index("soft")
AT_PAIR = NAMES.index("pair")
AT_TWO_CARDS = NAMES.index("two_cards")
AT_SPLIT_ACES = NAMES.index("split_aces")
AT_HANDS = NAMES.index("hands")
AT_WAITING = NAMES.index("hands_waiting")
AT_INSURED = NAMES.index("insured")
AT_BET = NAMES.index("bet")
AT_CHIPS = NAMES.index("chips")
AT_UNLIMITED = NAMES.index("unlimited_chips")
AT_RUNNING = NAMES.index("running_count")
AT_TRUE = NAMES.index("true_count")
AT_CARDS_LEFT = NAMES.index("cards_left")
SHARES = slice(AT_SHARE + 1, AT_SHARE + 11)
SIZES = {"hand": AT_RUNNING, "count": SHARES.start, "shoe": len(NAMES)}
NAMES_OF = {view: NAMES[:size] for view, size in SIZES.items()}
NAMES_OF["cards"] = (*NAMES_OF["hand"], *(f"seen_{value}" for value in _VALUES), "shuffled")
AT_SEEN = NAMES_OF["cards"].index("seen_ace") - 1
AT_SHUFFLED = NAMES_OF["cards"].index("shuffled")

RUNNING_SCALE, TRUE_SCALE, MONEY_SCALE, LIMIT = 20.0, 10.0, 8.0, 10.0
_SMALL_AMOUNTS = np.log2(1 + np.arange(10 * CHIP + 1) / CHIP) / MONEY_SCALE  # spares a logarithm

# Looked up, because a flag stored as a float compiles to a branch that is hard to predict.
_TOTAL, _SOFT, _PAIR = np.array([TOTAL / 21, SOFT, np.arange(ROWS) > PAIR_ROWS], np.float32)
_FLAGS = np.array(np.arange(1 << FIRST_BET)[:, None] >> np.arange(8) & 1, np.int8)  # [moves, move]
_LIVE = np.array(TOTAL <= 21, np.float32)
_TWO_CARDS = np.array(np.arange(32) == 2, np.float32)


@inlined
def write_hand(out: Array, row: int, size: int, up: int, moves: int) -> None:
    total = TOTAL[row]
    out[AT_TOTALS + min(total, 21)] = _LIVE[row]
    out[AT_TOTAL], out[AT_SOFT], out[AT_PAIR] = _TOTAL[row], _SOFT[row], _PAIR[row]
    out[AT_TWO_CARDS] = _TWO_CARDS[size]
    out[AT_UP + up] = 1
    for move in range(HIT, SURRENDER + 1):
        out[AT_CAN + move] = moves >> move & 1


@inlined
def write_shoe(
    out: Array, entries: int, counter: Record, unseen_by_value: Array
) -> tuple[float, float]:
    """As far as the first `entries` of NAMES go. Returns the running and the true count."""
    running, true, cards = counts(counter, unseen_by_value)
    if entries > AT_RUNNING:
        out[AT_RUNNING] = min(max(running * (1 / RUNNING_SCALE), -LIMIT), LIMIT)
        out[AT_TRUE] = min(max(true * (1 / TRUE_SCALE), -LIMIT), LIMIT)
        out[AT_CARDS_LEFT] = cards * (1 / MAX_CARDS)
    if entries > AT_SHARE + 1:
        write_scaled(out, AT_SHARE + 1, unseen_by_value, np.float32(1) / np.float32(max(cards, 1)))
    return running, true


@inlined
def scaled_money(amount: int) -> float:
    if 0 <= amount < len(_SMALL_AMOUNTS):
        return float(_SMALL_AMOUNTS[amount])
    return math.log2(1 + amount / CHIP) / MONEY_SCALE


@inlined
def write_seat(out: Array, table: Record, index: int, moves: int) -> None:
    """Fill in all but the shoe's entries. `out` starts as zeros."""
    seat = table.seats[index]
    out[AT_PHASE + table.phase] = 1
    if seat.unlimited:
        out[AT_UNLIMITED] = 1
    else:
        out[AT_CHIPS] = scaled_money(seat.chips)
    if (table.phase == PLAYING or table.phase == INSURING) and seat.hand_count:
        place = as_int64(table.active_hand) if index == table.turn else seat.hand_count - 1
        hand = seat.hands[place]
        write_hand(out, hand.row, hand.size, value_of(table.dealer.cards[0]), moves)
        out[AT_SPLIT_ACES] = has_split_aces(seat)
        out[AT_HANDS] = seat.hand_count * (1 / MAX_HANDS)
        out[AT_WAITING] = (seat.hand_count - 1 - place) * (1 / MAX_HANDS)
        out[AT_INSURED] = seat.insured
        out[AT_BET] = scaled_money(seat.bet)
        # The reward depends on the split hands already played, so bootstrapping needs them too.
        for earlier in range(place):
            done = seat.hands[earlier]
            out[AT_FINISHED + max(TOTAL[done.row], 16)] += (1 + done.doubled) / (2 * MAX_HANDS)


@inlined
def write_mask(mask: Array, table: Record, index: int, moves: int, bets: Array) -> None:
    """`mask` starts as zeros."""
    if table.phase == BETTING:
        most = spare_chips(table.seats[index])
        for place in range(len(bets)):
            mask[FIRST_BET + place] = bets[place] <= most
    elif table.phase == SETTLED:
        mask[STAND] = 1
    else:
        for move in range(FIRST_BET):
            mask[move] = _FLAGS[moves, move]


# The shoe as it was then. Its number changes with a shuffle, and its end when discards go back in.
SHOE_SNAPSHOT = record(number="u8", end="u2", unseen_by_value=("u2", 11))


@inlined
def take_snapshot(snapshot: Record, shoe: Record) -> None:
    if snapshot is None:
        return
    snapshot.number, snapshot.end = shoe.number, shoe.end
    for value in range(1, 11):
        snapshot.unseen_by_value[value] = shoe.unseen_by_value[value]


@inlined
def clear_snapshot(snapshot: Record) -> None:
    if snapshot is not None:
        snapshot.end = 0


@inlined
def write_seen_cards(out: Array, snapshot: Record, shoe: Record) -> None:
    anew = snapshot.number != shoe.number or snapshot.end != shoe.end
    out[AT_SHUFFLED] = anew
    for value in range(1, 11):
        before = as_int64(
            PER_DECK[value] * (shoe.size // 52) if anew else snapshot.unseen_by_value[value]
        )
        out[AT_SEEN + value] = before - shoe.unseen_by_value[value]


def _rule_entries(rules: Rules) -> dict[str, float]:
    """Encode the rules as numbers from 0 to 1. A choice gets a flag for each non-default value."""
    entries: dict[str, float] = {}
    for name, spec in RULE_SPECS.items():
        value = getattr(rules, name)
        if isinstance(spec, ChoiceRule):
            for choice in spec.choices:
                if choice != spec.default:
                    entries[f"rule_{name}_{choice}".replace("-", "_")] = float(value == choice)
        else:
            scale = math.ceil(spec.high) if isinstance(spec, NumberRule) else 1
            entries[f"rule_{name}"] = value / scale
    return entries


RULE_NAMES = tuple(_rule_entries(Rules()))


@functools.lru_cache(maxsize=256)
def encode_rules(rules: Rules) -> Array:
    return np.array(list(_rule_entries(rules).values()), np.float32)


def append_rules(observations: Array, rules: Rules) -> Array:
    return np.hstack([observations, np.tile(encode_rules(rules), (len(observations), 1))])


@dataclass(frozen=True)
class ObservationLayout:
    view: str = "shoe"  # the `observe` option
    show_rules: bool = False

    def __post_init__(self) -> None:
        checks.one_of("observe", self.view, NAMES_OF)

    @property
    def names(self) -> tuple[str, ...]:
        return NAMES_OF[self.view] + (RULE_NAMES if self.show_rules else ())

    @property
    def shared(self) -> int:
        """How many of its first entries are those of the default observation."""
        return SIZES["hand" if self.view == "cards" else self.view]

    def space(self) -> spaces.Box:
        signed = np.isin(self.names, ["running_count", "true_count"])
        wide = signed | np.isin(self.names, ["bet", "chips", "total"])
        low, high = np.where(signed, -LIMIT, 0), np.where(wide, LIMIT, 1)
        high[[name.startswith("seen_") for name in self.names]] = MAX_CARDS * 4 // 13  # the tens
        return spaces.Box(low.astype(np.float32), high.astype(np.float32))


_ALL = [ObservationLayout(view, shown) for view in NAMES_OF for shown in (False, True)]
LAYOUTS_BY_SIZE = {len(layout.names): layout for layout in _ALL}  # no two have the same
