"""The cards that a seat has been shown since it last acted, for `observe="cards"`."""

from bjenv.engine.jit import Array, Record, inlined, widened
from bjenv.engine.shoe import PER_DECK
from bjenv.engine.state import record
from bjenv.envs.observe import AT_SEEN, AT_SHUFFLED

# The shoe as it was then. Its number changes with a shuffle, and its end when discards go back in.
MEMORY = record(number="u8", end="u2", unseen_of=("u2", 11))


@inlined
def remember(memory: Record, shoe: Record) -> None:
    if memory is None:
        return
    memory.number, memory.end = shoe.number, shoe.end
    for value in range(1, 11):
        memory.unseen_of[value] = shoe.unseen_of[value]


@inlined
def forget(memory: Record) -> None:
    if memory is not None:
        memory.end = 0


@inlined
def write_cards(out: Array, memory: Record, shoe: Record) -> None:
    anew = memory.number != shoe.number or memory.end != shoe.end
    out[AT_SHUFFLED] = anew
    for value in range(1, 11):
        before = widened(PER_DECK[value] * (shoe.size // 52) if anew else memory.unseen_of[value])
        out[AT_SEEN + value] = before - shoe.unseen_of[value]
