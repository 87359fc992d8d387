"""Episodes at one-seat tables: the core of the single and the vector environments."""

from bjenv._kernels import round as engine
from bjenv._kernels.jit import Array, Record, inlined, kernel, prefetch
from bjenv._kernels.observe import COUNTER, write_mask, write_seat, write_shoe
from bjenv._kernels.shoe import shuffle_due
from bjenv._kernels.state import (
    BETTING,
    CHIP,
    DECLINE,
    FIRST_BET,
    INSURING,
    SETTLED,
    STAND,
    TABLE,
    offset_of,
    record,
)

ROUND, SHOE, BANKROLL = range(3)

SETUP = record(
    counter=COUNTER,
    bankroll="i8",
    smallest_bet="i8",
    max_rounds="i8",
    episode="u1",
)

OUTCOME = record(  # of the last step or reset
    reward="f8",
    running_count="f8",
    true_count="f8",
    rounds="i8",  # settled in this episode
    phase="u1",
    terminated="?",
    truncated="?",
    illegal="?",
)


@inlined
def _is_legal(table: Record, bets: Array, action: int) -> bool:
    if action < FIRST_BET:
        return bool(table.moves >> action & 1)
    return table.phase == BETTING and engine.can_afford(table.seats[0], bets[action - FIRST_BET])


@inlined
def _reset(table: Record, outcome: Record, setup: Record) -> None:
    engine.open_round(table)
    if not engine.can_afford(table.seats[0], setup.smallest_bet):
        table.seats[0].chips = setup.bankroll
    outcome.reward = outcome.rounds = 0
    outcome.terminated = outcome.truncated = outcome.illegal = False


@inlined
def _step(table: Record, outcome: Record, setup: Record, bets: Array, action: int) -> None:
    seat = table.seats[0]
    legal = _is_legal(table, bets, action)
    if table.phase == BETTING:
        engine.place_bet(seat, bets[action - FIRST_BET] if legal else setup.smallest_bet)
        engine.deal(table)
    else:
        fallback = DECLINE if table.phase == INSURING else STAND
        engine.make_move(table, action if legal else fallback)
    outcome.illegal = not legal
    outcome.reward = 0
    if table.phase != SETTLED:
        return
    outcome.reward = seat.won / CHIP
    outcome.rounds += 1
    outcome.terminated = (
        setup.episode == ROUND
        or (setup.episode == SHOE and shuffle_due(table.shoe))
        or not engine.can_afford(seat, setup.smallest_bet)
    )
    if not outcome.terminated:
        outcome.truncated = setup.episode == BANKROLL and outcome.rounds >= setup.max_rounds
        if not outcome.truncated:
            engine.open_round(table)


@inlined
def _observe(
    table: Record, outcome: Record, setup: Record, bets: Array, out: Array, mask: Array
) -> None:
    for entry in range(len(out)):
        out[entry] = 0
    moves = table.moves
    write_seat(out, table, 0, moves)
    write_mask(mask, table, 0, moves, bets)
    outcome.running_count, outcome.true_count = write_shoe(out, setup.counter, table.shoe.unseen)
    outcome.phase = table.phase


_RULES_AT, _CARDS_AT = offset_of(TABLE, "rules"), offset_of(TABLE["shoe"], "cards")


@inlined
def _fetch_ahead(tables: Array, index: int) -> None:
    """Thousands of tables outgrow the cache, and waiting for memory would double a step's time."""
    later, soon = tables[min(index + 4, len(tables) - 1)], tables[min(index + 2, len(tables) - 1)]
    for offset in (0, 63, _RULES_AT, _RULES_AT + 64, _RULES_AT + 128):
        prefetch(later, offset)
    prefetch(soon, _CARDS_AT + soon.shoe.dealt)


RESET, LOOK = -1, -2  # in place of an action


@kernel
def advance_all(
    tables: Array,  # [env]
    outcomes: Array,  # [env]
    setups: Array,  # [1]
    bets: Array,
    actions: Array,  # [env]; a settled table resets, whatever its action, unless that is LOOK
    observations: Array,  # [env, entry]
    masks: Array,  # [env, action], zeros
) -> None:
    setup = setups[0]
    for index in range(len(tables)):
        _fetch_ahead(tables, index)
        table, outcome, action = tables[index], outcomes[index], actions[index]
        if action != LOOK:
            if action == RESET or table.phase == SETTLED:
                _reset(table, outcome, setup)
            else:
                _step(table, outcome, setup, bets, action)
        _observe(table, outcome, setup, bets, observations[index], masks[index])


@kernel
def advance_one(
    tables: Array, outcomes: Array, setups: Array, bets: Array, action: int, out: Array, mask: Array
) -> tuple[float, bool, bool, int, float, float, bool]:
    """As `advance_all` for one table. It returns the outcome: Python reads records slowly."""
    table, outcome, setup = tables[0], outcomes[0], setups[0]
    if action == RESET:
        _reset(table, outcome, setup)
    elif action != LOOK:
        _step(table, outcome, setup, bets, action)
    _observe(table, outcome, setup, bets, out, mask)
    return (
        outcome.reward,
        outcome.terminated,
        outcome.truncated,
        outcome.phase,
        outcome.running_count,
        outcome.true_count,
        outcome.illegal,
    )


@kernel
def observe_seat(
    tables: Array, seat: int, turn: bool, setups: Array, bets: Array, out: Array, mask: Array
) -> tuple[float, float]:
    """What one of several seats sees. Out of turn, its mask allows stand alone."""
    table = tables[0]
    moves = table.moves + 0 if turn else 0
    write_seat(out, table, seat, moves)
    if turn:
        write_mask(mask, table, seat, moves, bets)
    else:
        mask[STAND] = 1
    return write_shoe(out, setups[0].counter, table.shoe.unseen)
