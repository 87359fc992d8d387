"""The steps of a round, one call each, for the Python classes that run a table."""

from bjenv.engine import round as engine
from bjenv.engine import shoe
from bjenv.engine.jit import Array, kernel


@kernel
def shuffle(tables: Array, index: int) -> None:
    """Clear the table and begin the next shoe, whether or not that is due."""
    engine.open_round(tables[index])
    shoe.shuffle(tables[index].shoe)


@kernel
def open_round(tables: Array, index: int) -> None:
    engine.open_round(tables[index])


@kernel
def place_bet(tables: Array, index: int, seat: int, amount: int) -> None:
    engine.place_bet(tables[index].seats[seat], amount)


@kernel
def deal(tables: Array, index: int) -> None:
    engine.deal(tables[index], None)


@kernel
def make_move(tables: Array, index: int, move: int) -> None:
    engine.make_move(tables[index], move, None)
