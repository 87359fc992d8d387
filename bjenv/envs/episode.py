"""Episodes: what an action does, and when a seat is done. Every environment runs on this."""

from bjenv.engine import round as engine
from bjenv.engine.count import COUNTER
from bjenv.engine.jit import Array, Record, inlined, kernel, prefetch, widened
from bjenv.engine.shoe import shuffle_due
from bjenv.engine.state import (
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
from bjenv.envs.observe import write_mask, write_seat, write_shoe

ONE_ROUND, ONE_SHOE, UNTIL_RUIN = range(3)  # how long an episode lasts
RESET, LOOK = -1, -2  # in place of an action

SETUP = record(
    counter=COUNTER,
    bankroll="i8",
    smallest_bet="i8",
    max_rounds="i8",
    episode="u1",
)

OUTCOME = record(  # of a seat's last step or reset
    reward="f8",
    running_count="f8",
    true_count="f8",
    luck="i8",  # of the last round that was settled
    rounds="i8",  # settled in this episode
    phase="u1",
    terminated="?",
    truncated="?",
    illegal="?",
)


@inlined
def _is_ruined(seat: Record, setup: Record) -> bool:
    return not engine.can_afford(seat, setup.smallest_bet)


@inlined
def _find_bettor(table: Record, setup: Record) -> bool:
    """Pass the turn over any ruined seats. Returns whether a seat is left to bet."""
    while table.turn < table.seat_count:
        if not _is_ruined(table.seats[table.turn], setup):
            return True
        table.turn += 1
    return False


@inlined
def _begin_episode(seat: Record, outcome: Record, setup: Record) -> None:
    if _is_ruined(seat, setup):
        seat.chips = setup.bankroll
    outcome.reward = outcome.rounds = 0
    outcome.terminated = outcome.truncated = outcome.illegal = False


@inlined
def _act(table: Record, setup: Record, bets: Array, action: int, guesses: Record) -> bool:
    """Act for the seat whose turn it is. Returns False if the action had to be replaced."""
    if table.phase == BETTING:
        seat = table.seats[table.turn]
        legal = action >= FIRST_BET and engine.can_afford(seat, bets[action - FIRST_BET])
        engine.place_bet(seat, bets[action - FIRST_BET] if legal else setup.smallest_bet)
        table.turn += 1
        if not _find_bettor(table, setup):
            engine.deal(table, guesses)
    else:
        legal = action < FIRST_BET and bool(table.moves >> action & 1)
        fallback = DECLINE if table.phase == INSURING else STAND
        engine.make_move(table, action if legal else fallback, guesses)
    return legal


@inlined
def _score_round(table: Record, seat: Record, outcome: Record, setup: Record) -> bool:
    """Note a seat's part in a settled round. Returns whether its episode goes on."""
    outcome.reward, outcome.luck = seat.won / CHIP, seat.luck
    outcome.rounds += 1
    outcome.terminated = (
        setup.episode == ONE_ROUND
        or (setup.episode == ONE_SHOE and shuffle_due(table.shoe))
        or _is_ruined(seat, setup)
    )
    if outcome.terminated:
        return False
    outcome.truncated = setup.episode == UNTIL_RUIN and outcome.rounds >= setup.max_rounds
    return not outcome.truncated


@inlined
def _reset_alone(table: Record, outcome: Record, setup: Record) -> None:
    engine.open_round(table)
    _begin_episode(table.seats[0], outcome, setup)


@inlined
def _step_alone(
    table: Record, outcome: Record, setup: Record, bets: Array, action: int, guesses: Record
) -> None:
    outcome.illegal = not _act(table, setup, bets, action, guesses)
    outcome.reward = 0
    if table.phase == SETTLED and _score_round(table, table.seats[0], outcome, setup):
        engine.open_round(table)


@inlined
def _observe(
    table: Record, seat: int, outcome: Record, setup: Record, bets: Array, out: Array, mask: Array
) -> None:
    """Out of turn, the mask allows stand alone. It starts as zeros."""
    for entry in range(len(out)):
        out[entry] = 0
    if seat == table.turn:
        moves = widened(table.moves)
        write_mask(mask, table, seat, moves, bets)
    else:
        moves, mask[STAND] = 0, 1
    write_seat(out, table, seat, moves)
    running, true = write_shoe(out, setup.counter, table.shoe.unseen_of)
    outcome.running_count, outcome.true_count, outcome.phase = running, true, table.phase


_RULES_AT, _CARDS_AT = offset_of(TABLE, "rules"), offset_of(TABLE["shoe"], "cards")


@inlined
def _fetch_ahead(tables: Array, index: int) -> None:
    """Thousands of tables outgrow the cache, and waiting for memory would double a step's time."""
    later, soon = tables[min(index + 4, len(tables) - 1)], tables[min(index + 2, len(tables) - 1)]
    for offset in (0, 63, _RULES_AT, _RULES_AT + 64, _RULES_AT + 128):
        prefetch(later, offset)
    prefetch(soon, _CARDS_AT + soon.shoe.dealt)


@kernel
def advance_all(
    tables: Array,  # [env]
    outcomes: Array,  # [env]
    setups: Array,  # [1]
    bets: Array,
    actions: Array,  # [env]; a settled table resets, whatever its action, unless that is LOOK
    observations: Array,  # [env, entry]
    masks: Array,  # [env, action], zeros
    guesses: Record,  # or None, to leave the luck out
) -> None:
    """Step many tables of one seat."""
    setup = setups[0]
    for index in range(len(tables)):
        _fetch_ahead(tables, index)
        table, outcome, action = tables[index], outcomes[index], actions[index]
        if action != LOOK:
            if action == RESET or table.phase == SETTLED:
                _reset_alone(table, outcome, setup)
            else:
                _step_alone(table, outcome, setup, bets, action, guesses)
        _observe(table, 0, outcome, setup, bets, observations[index], masks[index])


@kernel
def advance_one(
    tables: Array, outcomes: Array, setups: Array, bets: Array, action: int, out: Array, mask: Array
) -> tuple[float, bool, bool, int, float, float, bool]:
    """As `advance_all` for one table. It returns the outcome: Python reads records slowly."""
    table, outcome, setup = tables[0], outcomes[0], setups[0]
    if action == RESET:
        _reset_alone(table, outcome, setup)
    elif action != LOOK:
        _step_alone(table, outcome, setup, bets, action, None)
    _observe(table, 0, outcome, setup, bets, out, mask)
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
def advance_seats(
    tables: Array,  # [1]
    outcomes: Array,  # [seat]
    setups: Array,  # [1]
    bets: Array,
    action: int,  # of the seat whose turn it is, or RESET
    observations: Array,  # [seat, entry]
    masks: Array,  # [seat, action], zeros
) -> None:
    """Step one table of several seats."""
    table, setup = tables[0], setups[0]
    if action == RESET:
        engine.open_round(table)
        for seat in range(table.seat_count):
            _begin_episode(table.seats[seat], outcomes[seat], setup)
    else:
        mover = outcomes[table.turn]
        mover.illegal = not _act(table, setup, bets, action, None)
        goes_on = False
        for seat in range(table.seat_count):
            outcomes[seat].reward = 0
            if table.phase == SETTLED and table.seats[seat].bet:
                goes_on |= _score_round(table, table.seats[seat], outcomes[seat], setup)
        if goes_on:
            engine.open_round(table)
            _find_bettor(table, setup)
    for seat in range(table.seat_count):
        _observe(table, seat, outcomes[seat], setup, bets, observations[seat], masks[seat])
