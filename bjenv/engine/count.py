"""The running count and the true count.

The count as a person works it out at the table.
"""

import math

from bjenv.engine.jit import Array, Record, inlined, kernel
from bjenv.engine.simd import sum_tags_and_cards
from bjenv.engine.state import record

COUNTER = record(
    deck_sum="f8",  # of one deck's tags
    pivot="f8",  # the running count once every card is seen
    tags=("f8", 10),
)


@inlined
def counts(counter: Record, unseen_of: Array) -> tuple[float, float, float]:
    """The running count, the true count and the number of unseen cards."""
    to_come, cards = sum_tags_and_cards(counter.tags, unseen_of)
    true = (counter.deck_sum * cards - 52 * to_come) / cards if cards else 0.0
    return counter.pivot - to_come, true, cards


FLOOR, TRUNCATE, ROUND, EXACT, RUNNING = range(5)
_NUDGE = 1e-4  # so that a count at an index has reached it; true counts lie further apart

COUNTING_METHOD = record(
    tags=("f8", 10),
    pivot="f8",  # the running count once every card is seen
    drift="f8",  # what is added to it for each deck to come, before dividing
    deck_estimate="f8",  # 0 is exact
    rounding="u1",
)


@inlined
def estimated_count(reckoning: Record, unseen_of: Array) -> float:
    to_come, cards = sum_tags_and_cards(reckoning.tags, unseen_of)
    running = reckoning.pivot - to_come
    if reckoning.rounding == RUNNING:
        return float(running + _NUDGE)
    decks, step = cards / 52, reckoning.deck_estimate
    judged = max(math.floor(decks / step + 0.5 + _NUDGE), 1) * step if step else decks
    true = (running + reckoning.drift * decks) / judged if cards else 0.0
    if reckoning.rounding == FLOOR:
        true = math.floor(true + _NUDGE)
    elif reckoning.rounding != EXACT:
        half = 0.5 * (reckoning.rounding == ROUND)
        true = math.copysign(math.floor(abs(true) + half + _NUDGE), true)
    return float(true + _NUDGE)


@kernel
def estimate_counts(reckonings: Array, unseen_of: Array, counts: Array) -> None:
    """`unseen_of` is [shoe, value], and `counts` the output."""
    for index in range(len(counts)):
        counts[index] = estimated_count(reckonings[0], unseen_of[index])
