"""The running count and the true count."""

from bjenv.engine.jit import Array, Record, inlined
from bjenv.engine.state import record

COUNTER = record(
    deck_sum="f8",  # of one deck's tags, and so the running count once every card is seen
    tags=("f8", 10),
)


@inlined
def counts(counter: Record, unseen_of: Array) -> tuple[float, float, int]:
    """The running count, the true count and the number of unseen cards."""
    to_come, cards = 0.0, 0
    for value in range(1, 11):
        to_come += counter.tags[value - 1] * unseen_of[value]
        cards += unseen_of[value]
    true = (counter.deck_sum * cards - 52 * to_come) / cards if cards else 0.0
    return counter.deck_sum - to_come, true, cards
