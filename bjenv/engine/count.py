"""The running count and the true count."""

from bjenv.engine.jit import Array, Record, inlined
from bjenv.engine.lanes import tagged_and_plain_sum
from bjenv.engine.state import record

COUNTER = record(
    deck_sum="f8",  # of one deck's tags
    pivot="f8",  # the running count once every card is seen
    tags=("f8", 10),
)


@inlined
def counts(counter: Record, unseen_of: Array) -> tuple[float, float, float]:
    """The running count, the true count and the number of unseen cards."""
    to_come, cards = tagged_and_plain_sum(counter.tags, unseen_of)
    true = (counter.deck_sum * cards - 52 * to_come) / cards if cards else 0.0
    return counter.pivot - to_come, true, cards
