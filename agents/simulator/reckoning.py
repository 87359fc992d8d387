"""The count as a person works it out at the table."""

import math

from bjenv.engine.jit import Array, Record, inlined, kernel
from bjenv.engine.lanes import tagged_and_plain_sum
from bjenv.engine.state import record

FLOOR, TRUNCATE, ROUND, EXACT, RUNNING = range(5)
_NUDGE = 1e-4  # so that a count at an index has reached it; true counts lie further apart

RECKONING = record(
    tags=("f8", 10),
    pivot="f8",  # the running count once every card is seen
    drift="f8",  # what is added to it for each deck to come, before dividing
    deck_estimate="f8",  # 0 is exact
    rounding="u1",
)


@inlined
def reckoned(reckoning: Record, unseen_of: Array) -> float:
    to_come, cards = tagged_and_plain_sum(reckoning.tags, unseen_of)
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
def reckon_each(reckonings: Array, unseen_of: Array, counts: Array) -> None:
    """`unseen_of` is [shoe, value], and `counts` the output."""
    for index in range(len(counts)):
        counts[index] = reckoned(reckonings[0], unseen_of[index])
