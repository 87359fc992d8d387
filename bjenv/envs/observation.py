"""The observation and the action mask: their layout, and the compiled code that writes them.

They hold only what a seat may see. docs/environment.md describes each entry.
"""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from gymnasium import spaces

from bjenv import checks
from bjenv.engine.count import counts
from bjenv.engine.hands import PAIR_ROWS, ROWS, SOFT, TOTAL, card_value
from bjenv.engine.intrinsics import write_scaled
from bjenv.engine.jit import Array, Record, as_int64, inlined
from bjenv.engine.round import available_chips, has_split_aces
from bjenv.engine.shoe import PER_DECK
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

VALUE_NAMES = ["ace", *map(str, range(2, 11))]
NAMES = (
    *("phase_bet", "phase_insurance", "phase_play", "phase_settled"),
    *(f"total_{total}" for total in range(4, 22)),
    *("total", "soft", "pair", "two_cards", "split_aces", "hands", "hands_waiting", "insured"),
    *(f"up_{value}" for value in VALUE_NAMES),
    *("can_hit", "can_double", "can_split", "can_surrender"),
    *(f"finished_{total}" for total in ("low", 17, 18, 19, 20, 21, "bust")),
    *("bet", "chips", "unlimited_chips"),
    *("running_count", "true_count", "cards_left"),
    *(f"share_{value}" for value in VALUE_NAMES),
)

# The index of each single entry.
TOTAL_INDEX = NAMES.index("total")
SOFT_INDEX = NAMES.index("soft")
PAIR_INDEX = NAMES.index("pair")
TWO_CARDS_INDEX = NAMES.index("two_cards")
SPLIT_ACES_INDEX = NAMES.index("split_aces")
HANDS_INDEX = NAMES.index("hands")
HANDS_WAITING_INDEX = NAMES.index("hands_waiting")
INSURED_INDEX = NAMES.index("insured")
BET_INDEX = NAMES.index("bet")
CHIPS_INDEX = NAMES.index("chips")
UNLIMITED_INDEX = NAMES.index("unlimited_chips")
RUNNING_COUNT_INDEX = NAMES.index("running_count")
TRUE_COUNT_INDEX = NAMES.index("true_count")
CARDS_LEFT_INDEX = NAMES.index("cards_left")

# The offset of each group of entries. Add a phase, a total, a card value or a move to get an index.
PHASE_OFFSET = NAMES.index("phase_bet") - BETTING
TOTAL_OFFSET = NAMES.index("total_4") - 4
UP_OFFSET = NAMES.index("up_ace") - 1
LEGAL_OFFSET = NAMES.index("can_hit") - HIT
FINISHED_OFFSET = NAMES.index("finished_low") - 16
SHARE_OFFSET = NAMES.index("share_ace") - 1
SHARES = slice(SHARE_OFFSET + 1, SHARE_OFFSET + 11)

# Three values of the `observe` option give a prefix of NAMES. "cards" has entries of its own.
SIZES = {"hand": RUNNING_COUNT_INDEX, "count": SHARES.start, "shoe": len(NAMES)}
NAMES_BY_OBSERVE = {observe: NAMES[:size] for observe, size in SIZES.items()}
NAMES_BY_OBSERVE["cards"] = (
    *NAMES_BY_OBSERVE["hand"],
    *(f"seen_{value}" for value in VALUE_NAMES),
    "shuffled",
)
SEEN_OFFSET = NAMES_BY_OBSERVE["cards"].index("seen_ace") - 1
SHUFFLED_INDEX = NAMES_BY_OBSERVE["cards"].index("shuffled")

# `show_rules` encodes this many leading fields of `Rules`. A rule that is added after them is left
# out, because the observation of a released env id must keep its length.
_SHOWN_RULES = 16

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

    observe: str = "shoe"
    show_rules: bool = False

    def __post_init__(self) -> None:
        checks.one_of("observe", self.observe, NAMES_BY_OBSERVE)

    @property
    def names(self) -> tuple[str, ...]:
        return NAMES_BY_OBSERVE[self.observe] + (RULE_NAMES if self.show_rules else ())

    @functools.cached_property
    def shared_size(self) -> int:
        """The number of leading entries that are the same as in the default observation."""
        return SIZES["hand" if self.observe == "cards" else self.observe]

    def space(self) -> spaces.Box:
        is_count = np.isin(self.names, ["running_count", "true_count"])
        exceeds_one = is_count | np.isin(self.names, ["bet", "chips", "total"])
        low = np.where(is_count, -_BOUND, 0)
        high = np.where(exceeds_one, _BOUND, 1)
        max_tens = MAX_CARDS * 4 // 13
        high[[name.startswith("seen_") for name in self.names]] = max_tens
        return spaces.Box(low.astype(np.float32), high.astype(np.float32))

    def standardization(self) -> tuple[Array, Array]:
        """Return a centre to subtract from each entry, and a scale to multiply it by."""
        center, scale = np.array(list(map(_center_and_scale, self.names)), np.float32).T
        return center.copy(), scale.copy()


@functools.lru_cache(maxsize=256)
def encode_rules(rules: Rules) -> Array:
    """Return the entries that `show_rules` appends. The array is shared, so do not change it."""
    return np.array(list(_rule_entries(rules).values()), np.float32)


def decode_rules(entries: Array, base: Rules) -> Rules:
    """Return the rules that `encode_rules` gave these entries. Any others are those of `base`."""
    if np.array_equal(entries, encode_rules(base)):
        return base
    shown, fields = dict(zip(RULE_NAMES, entries.tolist(), strict=True)), {}
    for name, spec in list(RULE_SPECS.items())[:_SHOWN_RULES]:
        value: Any
        if isinstance(spec, ChoiceRule):
            flagged = (choice for choice in spec.choices if shown.get(_choice_entry(name, choice)))
            value = next(flagged, spec.default)
        elif isinstance(spec, NumberRule):
            value = round(shown[f"rule_{name}"] * math.ceil(spec.high), 6)  # it was a float32
        else:
            value = bool(shown[f"rule_{name}"])
        fields[name] = type(spec.default)(value)
    return replace(base, **fields)


def _center_and_scale(entry: str) -> tuple[float, float]:
    """Return constants that give an entry of the observation a spread of about 0.5."""
    if entry == "share_10":
        return 4 / 13, 18
    if entry.startswith("share_"):
        return 1 / 13, 30
    if entry.startswith("finished_"):
        return 0, 8
    return 0, {"true_count": 3, "bet": 4}.get(entry, 1)


def _choice_entry(rule: str, choice: str) -> str:
    return f"rule_{rule}_{choice}".replace("-", "_")


def _rule_entries(rules: Rules) -> dict[str, float]:
    """Encode the rules as numbers from 0 to 1. A choice gets a flag for each non-default value."""
    entries: dict[str, float] = {}
    for name, spec in list(RULE_SPECS.items())[:_SHOWN_RULES]:
        value = getattr(rules, name)
        if isinstance(spec, ChoiceRule):
            for choice in spec.choices:
                if choice != spec.default:
                    entries[_choice_entry(name, choice)] = float(value == choice)
        else:
            scale = math.ceil(spec.high) if isinstance(spec, NumberRule) else 1
            entries[f"rule_{name}"] = value / scale
    return entries


RULE_NAMES = tuple(_rule_entries(Rules()))
_LAYOUTS = [
    ObservationLayout(observe, show) for observe in NAMES_BY_OBSERVE for show in (False, True)
]
LAYOUTS_BY_SIZE = {len(layout.names): layout for layout in _LAYOUTS}  # the sizes all differ


@inlined
def write_seat(out: Array, table: Record, seat_index: int, moves: int) -> None:
    """Write all the entries of `observe="hand"`. `out` must start as zeros."""
    seat = table.seats[seat_index]
    out[PHASE_OFFSET + table.phase] = 1
    if seat.unlimited:
        out[UNLIMITED_INDEX] = 1
    else:
        out[CHIPS_INDEX] = scaled_money(seat.chips)
    if (table.phase == PLAYING or table.phase == INSURING) and seat.hand_count:
        current = as_int64(table.active_hand) if seat_index == table.turn else seat.hand_count - 1
        hand = seat.hands[current]
        write_hand(out, hand.row, hand.size, card_value(table.dealer.cards[0]), moves)
        out[SPLIT_ACES_INDEX] = has_split_aces(seat)
        out[HANDS_INDEX] = seat.hand_count * (1 / MAX_HANDS)
        out[HANDS_WAITING_INDEX] = (seat.hand_count - 1 - current) * (1 / MAX_HANDS)
        out[INSURED_INDEX] = seat.insured
        out[BET_INDEX] = scaled_money(seat.bet)
        # The reward depends on the split hands already played, so bootstrapping needs them too.
        for earlier in range(current):
            done = seat.hands[earlier]
            out[FINISHED_OFFSET + max(TOTAL[done.row], 16)] += (1 + done.doubled) / (2 * MAX_HANDS)


@inlined
def write_hand(out: Array, row: int, size: int, up: int, moves: int) -> None:
    """Write a hand of `size` cards, the up card, and the legal `moves`, which are bits."""
    out[TOTAL_OFFSET + min(TOTAL[row], 21)] = _IS_NOT_BUST[row]
    out[TOTAL_INDEX] = _SCALED_TOTAL[row]
    out[SOFT_INDEX] = _IS_SOFT[row]
    out[PAIR_INDEX] = _IS_PAIR[row]
    out[TWO_CARDS_INDEX] = _IS_TWO_CARDS[size]
    out[UP_OFFSET + up] = 1
    for move in range(HIT, SURRENDER + 1):
        out[LEGAL_OFFSET + move] = moves >> move & 1


@inlined
def write_shoe(
    out: Array, size: int, counter: Record, unseen_by_value: Array
) -> tuple[float, float]:
    """Write the shoe's entries among the first `size`. Return the running and the true count."""
    running, true, cards = counts(counter, unseen_by_value)
    if size > RUNNING_COUNT_INDEX:
        out[RUNNING_COUNT_INDEX] = min(max(running * (1 / RUNNING_SCALE), -_BOUND), _BOUND)
        out[TRUE_COUNT_INDEX] = min(max(true * (1 / TRUE_SCALE), -_BOUND), _BOUND)
        out[CARDS_LEFT_INDEX] = cards * (1 / MAX_CARDS)
    if size > SHARE_OFFSET + 1:
        write_scaled(
            out, SHARE_OFFSET + 1, unseen_by_value, np.float32(1) / np.float32(max(cards, 1))
        )
    return running, true


@inlined
def write_seen_cards(out: Array, snapshot: Record, shoe: Record) -> None:
    """Write how many cards of each value were shown since the snapshot, or since a shuffle."""
    shuffled = snapshot.number != shoe.number or snapshot.end != shoe.end
    out[SHUFFLED_INDEX] = shuffled
    for value in range(1, 11):
        unseen_before = as_int64(
            PER_DECK[value] * (shoe.size // 52) if shuffled else snapshot.unseen_by_value[value]
        )
        out[SEEN_OFFSET + value] = unseen_before - shoe.unseen_by_value[value]


@inlined
def write_mask(mask: Array, table: Record, seat_index: int, moves: int, bets: Array) -> None:
    """Write the action mask of the seat whose turn it is. `mask` must start as zeros."""
    if table.phase == BETTING:
        max_bet = available_chips(table.seats[seat_index])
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
