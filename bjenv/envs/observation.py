"""The observation and the action mask: their layout, and the compiled code that writes them.

They hold only what a seat may see. docs/environment.md describes each entry.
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

_VALUE_NAMES = ["ace", *map(str, range(2, 11))]
NAMES = (
    *("phase_bet", "phase_insurance", "phase_play", "phase_settled"),
    *(f"total_{total}" for total in range(4, 22)),
    *("total", "soft", "pair", "two_cards", "split_aces", "hands", "hands_waiting", "insured"),
    *(f"up_{value}" for value in _VALUE_NAMES),
    *("can_hit", "can_double", "can_split", "can_surrender"),
    *(f"finished_{total}" for total in ("low", 17, 18, 19, 20, 21, "bust")),
    *("bet", "chips", "unlimited_chips"),
    *("running_count", "true_count", "cards_left"),
    *(f"share_{value}" for value in _VALUE_NAMES),
)

# The index of each single entry.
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

# The offset of each group of entries. Add a phase, a total, a card value or a move to get an index.
AT_PHASE = NAMES.index("phase_bet") - BETTING
AT_TOTALS = NAMES.index("total_4") - 4
AT_UP = NAMES.index("up_ace") - 1
AT_CAN = NAMES.index("can_hit") - HIT
AT_FINISHED = NAMES.index("finished_low") - 16
AT_SHARE = NAMES.index("share_ace") - 1
SHARES = slice(AT_SHARE + 1, AT_SHARE + 11)

# Three values of the `observe` option give a prefix of NAMES. "cards" has entries of its own.
SIZES = {"hand": AT_RUNNING, "count": SHARES.start, "shoe": len(NAMES)}
NAMES_OF = {observe: NAMES[:size] for observe, size in SIZES.items()}
NAMES_OF["cards"] = (*NAMES_OF["hand"], *(f"seen_{value}" for value in _VALUE_NAMES), "shuffled")
AT_SEEN = NAMES_OF["cards"].index("seen_ace") - 1
AT_SHUFFLED = NAMES_OF["cards"].index("shuffled")

# The counts, and the logarithm of an amount of money, are divided by these.
RUNNING_SCALE, TRUE_SCALE, MONEY_SCALE = 20.0, 10.0, 8.0
_BOUND = 10.0  # the observation space's bound for the counts, the total and money

# The shoe when a seat last acted, from which `observe="cards"` works out the cards shown since.
# A shuffle changes `number`, and putting the discards back in changes `end`.
SHOE_SNAPSHOT = record(number="u8", end="u2", unseen_by_value=("u2", 11))

# Kernels look these up, because converting a flag to a float compiles to a branch that is hard to
# predict, and a logarithm is slow.
_SCALED_TOTAL = np.array(TOTAL / 21, np.float32)  # [row]
_IS_SOFT = np.array(SOFT, np.float32)  # [row]
_IS_PAIR = np.array(np.arange(ROWS) > PAIR_ROWS, np.float32)  # [row]
_IS_NOT_BUST = np.array(TOTAL <= 21, np.float32)  # [row]
_IS_TWO_CARDS = np.array(np.arange(32) == 2, np.float32)  # [number of cards]
_MASKS = np.array(np.arange(1 << FIRST_BET)[:, None] >> np.arange(8) & 1, np.int8)  # [moves, move]
_SCALED_MONEY = np.log2(1 + np.arange(10 * CHIP + 1) / CHIP) / MONEY_SCALE  # [amount]


@dataclass(frozen=True)
class ObservationLayout:
    """Which entries an observation has, given the env's `observe` and `show_rules` options."""

    view: str = "shoe"
    show_rules: bool = False

    def __post_init__(self) -> None:
        checks.one_of("observe", self.view, NAMES_OF)

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each entry."""
        return NAMES_OF[self.view] + (RULE_NAMES if self.show_rules else ())

    @property
    def shared(self) -> int:
        """The number of leading entries that are the same as in the default observation."""
        return SIZES["hand" if self.view == "cards" else self.view]

    def space(self) -> spaces.Box:
        """Return the observation space."""
        is_count = np.isin(self.names, ["running_count", "true_count"])
        exceeds_one = is_count | np.isin(self.names, ["bet", "chips", "total"])
        low = np.where(is_count, -_BOUND, 0)
        high = np.where(exceeds_one, _BOUND, 1)
        max_tens = MAX_CARDS * 4 // 13
        high[[name.startswith("seen_") for name in self.names]] = max_tens
        return spaces.Box(low.astype(np.float32), high.astype(np.float32))


@functools.lru_cache(maxsize=256)
def encode_rules(rules: Rules) -> Array:
    """Return the entries that `show_rules` appends. The array is shared, so do not change it."""
    return np.array(list(_rule_entries(rules).values()), np.float32)


def append_rules(observations: Array, rules: Rules) -> Array:
    """Return a batch of observations with the entries of `show_rules` appended."""
    return np.hstack([observations, np.tile(encode_rules(rules), (len(observations), 1))])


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
_LAYOUTS = [ObservationLayout(observe, show) for observe in NAMES_OF for show in (False, True)]
LAYOUTS_BY_SIZE = {len(layout.names): layout for layout in _LAYOUTS}  # the sizes all differ


@inlined
def write_seat(out: Array, table: Record, seat_index: int, moves: int) -> None:
    """Write all the entries of `observe="hand"`. `out` must start as zeros."""
    seat = table.seats[seat_index]
    out[AT_PHASE + table.phase] = 1
    if seat.unlimited:
        out[AT_UNLIMITED] = 1
    else:
        out[AT_CHIPS] = scaled_money(seat.chips)
    if (table.phase == PLAYING or table.phase == INSURING) and seat.hand_count:
        current = as_int64(table.active_hand) if seat_index == table.turn else seat.hand_count - 1
        hand = seat.hands[current]
        write_hand(out, hand.row, hand.size, value_of(table.dealer.cards[0]), moves)
        out[AT_SPLIT_ACES] = has_split_aces(seat)
        out[AT_HANDS] = seat.hand_count * (1 / MAX_HANDS)
        out[AT_WAITING] = (seat.hand_count - 1 - current) * (1 / MAX_HANDS)
        out[AT_INSURED] = seat.insured
        out[AT_BET] = scaled_money(seat.bet)
        # The reward depends on the split hands already played, so bootstrapping needs them too.
        for earlier in range(current):
            done = seat.hands[earlier]
            out[AT_FINISHED + max(TOTAL[done.row], 16)] += (1 + done.doubled) / (2 * MAX_HANDS)


@inlined
def write_hand(out: Array, row: int, size: int, up: int, moves: int) -> None:
    """Write a hand of `size` cards, the up card, and the legal `moves`, which are bits."""
    out[AT_TOTALS + min(TOTAL[row], 21)] = _IS_NOT_BUST[row]
    out[AT_TOTAL] = _SCALED_TOTAL[row]
    out[AT_SOFT] = _IS_SOFT[row]
    out[AT_PAIR] = _IS_PAIR[row]
    out[AT_TWO_CARDS] = _IS_TWO_CARDS[size]
    out[AT_UP + up] = 1
    for move in range(HIT, SURRENDER + 1):
        out[AT_CAN + move] = moves >> move & 1


@inlined
def write_shoe(
    out: Array, size: int, counter: Record, unseen_by_value: Array
) -> tuple[float, float]:
    """Write the shoe's entries among the first `size`. Return the running and the true count."""
    running, true, cards = counts(counter, unseen_by_value)
    if size > AT_RUNNING:
        out[AT_RUNNING] = min(max(running * (1 / RUNNING_SCALE), -_BOUND), _BOUND)
        out[AT_TRUE] = min(max(true * (1 / TRUE_SCALE), -_BOUND), _BOUND)
        out[AT_CARDS_LEFT] = cards * (1 / MAX_CARDS)
    if size > AT_SHARE + 1:
        write_scaled(out, AT_SHARE + 1, unseen_by_value, np.float32(1) / np.float32(max(cards, 1)))
    return running, true


@inlined
def write_seen_cards(out: Array, snapshot: Record, shoe: Record) -> None:
    """Write how many cards of each value were shown since the snapshot, or since a shuffle."""
    shuffled = snapshot.number != shoe.number or snapshot.end != shoe.end
    out[AT_SHUFFLED] = shuffled
    for value in range(1, 11):
        unseen_before = as_int64(
            PER_DECK[value] * (shoe.size // 52) if shuffled else snapshot.unseen_by_value[value]
        )
        out[AT_SEEN + value] = unseen_before - shoe.unseen_by_value[value]


@inlined
def write_mask(mask: Array, table: Record, seat_index: int, moves: int, bets: Array) -> None:
    """Write the action mask of the seat whose turn it is. `mask` must start as zeros."""
    if table.phase == BETTING:
        max_bet = spare_chips(table.seats[seat_index])
        for i in range(len(bets)):
            mask[FIRST_BET + i] = bets[i] <= max_bet
    elif table.phase == SETTLED:
        mask[STAND] = 1
    else:
        for move in range(FIRST_BET):
            mask[move] = _MASKS[moves, move]


@inlined
def scaled_money(amount: int) -> float:
    """Return the observation's entry for an amount in hundredths of a chip."""
    if 0 <= amount < len(_SCALED_MONEY):
        return float(_SCALED_MONEY[amount])
    return math.log2(1 + amount / CHIP) / MONEY_SCALE


@inlined
def take_snapshot(snapshot: Record, shoe: Record) -> None:
    """Record the shoe, so that the next observation reports only the cards shown after now."""
    if snapshot is None:
        return
    snapshot.number = shoe.number
    snapshot.end = shoe.end
    for value in range(1, 11):
        snapshot.unseen_by_value[value] = shoe.unseen_by_value[value]


@inlined
def clear_snapshot(snapshot: Record) -> None:
    """Make the next observation report a shuffle, and every card that was shown since."""
    if snapshot is not None:
        snapshot.end = 0  # no shoe ends here
