"""The running count and the true count, exactly and as a player at the table estimates them."""

import math
from typing import Any

from bjenv.engine.intrinsics import sum_tags_and_cards
from bjenv.engine.jit import Array, Record, inlined, kernel
from bjenv.engine.state import record

COUNTER = record(  # a counting system
    deck_sum="f8",  # the sum of one deck's tags, which is 0 for a balanced system
    pivot="f8",  # the running count once every card has been seen
    tags=("f8", 10),  # [value - 1]
)

# How a player rounds the true count. With RUNNING, the running count is used without dividing.
FLOOR, TRUNCATE, ROUND, EXACT, RUNNING = range(5)
COUNTING_METHOD = record(  # a counting system, and the way that a player arrives at a count
    tags=("f8", 10),
    pivot="f8",
    drift="f8",  # the argument of `true_count`
    deck_estimate="f8",  # the decks left are judged to a multiple of this; 0 is exact
    rounding="u1",
)
# Added to a count, so that a rounding error cannot leave it just below an index that it equals.
# Distinct true counts differ by much more.
_EPSILON = 1e-4


@inlined
def true_count(running: Any, cards: Any, judged_cards: Any, drift: float) -> Any:
    """Return the running count per deck left. From Python, the arguments may be arrays.

    `judged_cards` is the number of unseen `cards` as the player judges it, and must not be 0.
    `drift` is added for each unseen deck, which removes an unbalanced count's expected change.
    """
    return (drift * cards + 52 * running) / judged_cards


@inlined
def rounded_count(count: float, rounding: int) -> float:
    """Round a true count in one of the ways from FLOOR to EXACT."""
    if rounding == EXACT:
        return count
    if rounding == FLOOR:
        return float(math.floor(count + _EPSILON))
    half = 0.5 * (rounding == ROUND)
    return math.copysign(math.floor(abs(count) + half + _EPSILON), count)


@inlined
def counts(counter: Record, unseen_by_value: Array) -> tuple[float, float, float]:
    """Return the running count, the exact true count and the number of unseen cards."""
    unseen_tags, cards = sum_tags_and_cards(counter.tags, unseen_by_value)
    true = true_count(-unseen_tags, cards, cards, counter.deck_sum) if cards else 0.0
    return counter.pivot - unseen_tags, true, cards


@inlined
def estimated_count(method: Record, unseen_by_value: Array) -> float:
    """Return the count that a player with this method plays by, plus `_EPSILON`."""
    unseen_tags, cards = sum_tags_and_cards(method.tags, unseen_by_value)
    running = method.pivot - unseen_tags
    if method.rounding == RUNNING:
        return float(running + _EPSILON)
    step = 52 * method.deck_estimate  # in cards
    judged = max(math.floor(cards / step + 0.5 + _EPSILON), 1) * step if step else cards
    true = true_count(running, cards, judged, method.drift) if cards else 0.0
    return rounded_count(true, method.rounding) + _EPSILON


@kernel
def estimate_counts(methods: Array, unseen_by_value: Array, out: Array) -> None:
    """Write the `estimated_count` of each shoe to `out`. `methods` holds one record."""
    for index in range(len(out)):
        out[index] = estimated_count(methods[0], unseen_by_value[index])
